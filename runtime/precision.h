/// Which float type an op takes and makes. On the CPU it is always float32, and an op may simply
/// say so. On a GPU, module 19's mixed precision also has activations in bfloat16. An op lets those
/// through by using these functions in place of KN_FLOAT32:
///
///     kn_require_float("linear", "x", x);
///     KnTensor *out = kn_empty(shape, kn_activation_dtype(x->device), x->device);
#pragma once

#include "device.h"
#include "dtype.h"
#include "launch.h"

/// kn_require_dtype for float32, except that it also accepts bfloat16 on KN_CUDA.
void kn_require_float(const char *op, const char *what, const KnTensor *t);

/// The dtype for the result of a layer whose weights are float32: on KN_CUDA the one that this
/// thread has set, and elsewhere float32.
KnDType kn_activation_dtype(KnDevice device);

/// For kn_autocast: float32, which it starts as, or bfloat16.
void kn_set_activation_dtype(KnDType dtype);

/// The dtype for a result made from two floats: bfloat16 only if both are.
KnDType kn_wider_float(KnDType a, KnDType b);
