/// Element types. Arithmetic is float32, indices are int64 and masks are bool; the others can be
/// stored, viewed, copied and saved.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum {
    KN_FLOAT32,
    KN_FLOAT64,
    KN_FLOAT16,
    KN_BFLOAT16,
    KN_INT64,
    KN_INT32,
    KN_INT16,
    KN_INT8,
    KN_UINT8,
    KN_BOOL, ///< one byte, 0 or 1
} KnDType;

enum { KN_DTYPE_COUNT = KN_BOOL + 1 };

/// Room for one element of any type.
typedef union {
    int64_t int64; ///< first, so that {0} clears every byte
    double float64;
    float float32;
    int32_t int32;
    int16_t int16;
} KnElement;

/// Bytes in one element.
size_t kn_dtype_size(KnDType dtype);

/// PyTorch's name: "float32".
const char *kn_dtype_name(KnDType dtype);

/// The element at `address`, as a double. Fails for the two 16-bit float types, whose bits are
/// only carried.
double kn_load(const void *address, KnDType dtype);

/// Writes `value` as one element at `address`. An integer type drops the fraction and fails on a
/// value that it cannot hold; bool stores value != 0. Fails for the two 16-bit float types.
void kn_store(void *address, KnDType dtype, double value);

/// kn_fail, naming `op`, the argument (`what`) and both types, unless they are equal.
void kn_require_dtype(const char *op, const char *what, KnDType actual, KnDType wanted);
