/// What the safetensors reader and writer share. A file is the length of its header as eight
/// little-endian bytes, the header, and the tensors' data with no gaps. The header is JSON:
///
///     {"__metadata__": {"step": "100"},
///      "w": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}}
#pragma once

#include "dtype.h"

enum { KN_SAFETENSORS_LENGTH_BYTES = 8 };

#define KN_SAFETENSORS_METADATA "__metadata__"

/// The format's name for a dtype: "F32".
const char *kn_safetensors_dtype_name(KnDType dtype);
