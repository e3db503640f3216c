/// Counting memory in whole tensors, and short vectors, for this module and those that need it.
#pragma once

#include "test.h"

/// The shape to measure with. Its elements take far more bytes than any graph's structs.
#define LARGE KN_SHAPE(64, 64)

/// How many float32 tensors of the shape LARGE there is room for in `bytes`.
static inline int64_t large_tensors_in(int64_t bytes) {
    return bytes / (elements(LARGE) * (int64_t)sizeof(float));
}

/// A row-major float32 vector: VECTOR(1, 2, 3).
#define VECTOR(...) floats(KN_SHAPE(KN_COUNT(double, __VA_ARGS__)), __VA_ARGS__)
