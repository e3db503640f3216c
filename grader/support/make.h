/// Tensors for tests, made and read without any module's code.
///
/// Each is watched: when it is freed, its shape, strides and storage must be as the test left
/// them. Mark one that the code under test may write with `writable`.
#pragma once

#include "tensor.h"

/// Where the functions below put tensors. Each case starts on the device that its kind of test
/// gives it. A test that calls a _cpu kernel by name starts with use_device(KN_CPU).
KnDevice test_device(void);
void use_device(KnDevice chosen);

/// Row-major tensors: floats(KN_SHAPE(2, 2), 1, 2, 3, 4).
#define floats(shape, ...) LISTED(KN_FLOAT32, shape, __VA_ARGS__)
#define ints(shape, ...) LISTED(KN_INT64, shape, __VA_ARGS__)
#define bools(shape, ...) LISTED(KN_BOOL, shape, __VA_ARGS__)
#define scalar(value) floats(KN_SCALAR, value)

#define LISTED(dtype, shape, ...)                                                                  \
    listed(dtype, shape, (const double[]){__VA_ARGS__}, KN_COUNT(double, __VA_ARGS__))
KnTensor *listed(KnDType dtype, KnShape shape, const double *values, int64_t count);

/// Row-major, with every element `value`.
KnTensor *filled(KnShape shape, KnDType dtype, double value);

/// Row-major float32: 0, 1, 2, ...
KnTensor *counting(KnShape shape);

/// Any layout, on a storage that is just large enough and whose bytes are all 0xff: NaN.
KnTensor *strided(KnShape shape, KnDType dtype, const int64_t *strides, int64_t offset);

/// A row-major copy of t's values.
KnTensor *copy_of(const KnTensor *t);

/// The values of a matrix, stored column by column: what a transposed view looks like.
KnTensor *column_major(const KnTensor *matrix);

/// Lets the code under test write t's elements, though not the gaps between them. Returns t.
KnTensor *writable(KnTensor *t);

/// (2, 1, ..., 1, 3), with KN_MAX_DIMS dimensions.
KnShape widest_shape(void);

/// The number of elements.
int64_t elements(KnShape shape);

/// Element number `i` in row-major order, of any tensor on any device.
double get(const KnTensor *t, int64_t i);
void set(KnTensor *t, int64_t i, double value);

/// Sets each element of `to` from the element of `from` with the same number. Returns `to`.
KnTensor *assign(KnTensor *to, const KnTensor *from);

/// An element's indices.
typedef struct {
    int64_t at[KN_MAX_DIMS];
} Index;

/// The indices of element number `i`, and back.
Index index_of(KnShape shape, int64_t i);
int64_t number_of(KnShape shape, Index index);

/// Where element number `i` lies in t's storage, in elements.
int64_t position_of(const KnTensor *t, int64_t i);

/// Whether element number i lies i elements after the first, for every i.
bool is_row_major(const KnTensor *t);

/// The counting allocator's live bytes, and all the bytes that it has ever given out.
int64_t live_bytes(void);
int64_t allocated_bytes(void);
