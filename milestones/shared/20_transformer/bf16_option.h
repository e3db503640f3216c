/// PRECISION=bf16: the CPU's large matrix products round their factors to bfloat16.
///
///     if (bf16_option(KN_CPU))
///         kn_allow_bf16(true);
#pragma once

#include "bf16.h"

/// Whether PRECISION is bf16, and not float32 or missing. If so it says what that will do on this
/// processor, or fails if the products on `device` would stay in float32 all the same.
bool bf16_option(KnDevice device);
