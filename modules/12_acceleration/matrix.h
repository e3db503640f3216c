/// Given: matrices on plain pointers, and the product that every rung of the ladder computes.
///
///     KnMatrix a = kn_matrix(x, 64, 32, 32, 1);        // row-major
///     KnMatrix top = kn_block(a, 0, 0, 8, 32);         // a view of its first 8 rows
#pragma once

#include <stdbool.h>

#include "simd.h"

/// Borrowed memory. Element (i, j) is data[i * down + j * across], and neither stride is negative.
typedef struct {
    float *data;
    int64_t rows, columns, down, across;
} KnMatrix;

/// `data` is const so that inputs need no cast. Only a matrix that is a result is ever written.
KN_INLINE KnMatrix kn_matrix(const float *data, int64_t rows, int64_t columns, int64_t down,
                             int64_t across) {
    return (KnMatrix){(float *)data, rows, columns, down, across};
}

/// The address of element (i, j).
KN_INLINE float *kn_element(KnMatrix m, int64_t i, int64_t j) {
    return m.data + i * m.down + j * m.across;
}

KN_INLINE KnMatrix kn_transposed(KnMatrix m) {
    return (KnMatrix){m.data, m.columns, m.rows, m.across, m.down};
}

/// The view of `rows` by `columns` that starts at (i, j), cut short where m ends.
KN_INLINE KnMatrix kn_block(KnMatrix m, int64_t i, int64_t j, int64_t rows, int64_t columns) {
    return (KnMatrix){kn_element(m, i, j), kn_min(rows, m.rows - i), kn_min(columns, m.columns - j),
                      m.down, m.across};
}

/// A stride for runs of `length` floats in a buffer of your own: an odd number of whole vectors.
/// Runs that are a power of 2 apart would compete for a few sets of the cache.
KN_INLINE int64_t kn_odd_stride(int64_t length) {
    return kn_round_up(length, KN_LANES) | KN_LANES;
}

/// c = alpha a b, or c += alpha a b if `accumulate`, where a is M by K, b is K by N and c is M by
/// N.
///
/// Unless a contract says otherwise: the strides are any, but no two elements of c share an
/// address; c overlaps neither a nor b; and M, N and K are at least 1. Unless `accumulate`, c may
/// hold anything, NaN too. The terms may be added in any order, in float32, and none is skipped for
/// being 0.
///
/// `bias` is NULL or N floats. With one, a b stands for a b + bias in every row: the sums of column
/// j start from bias[j], and not from 0.
typedef struct {
    KnMatrix c, a, b;
    float alpha;
    bool accumulate;
    const float *bias;
} KnProduct;

/// The product that makes kn_block(p->c, i, j, rows, columns), with the whole of K.
KN_INLINE KnProduct kn_part_of(const KnProduct *p, int64_t i, int64_t j, int64_t rows,
                               int64_t columns) {
    return (KnProduct){.c = kn_block(p->c, i, j, rows, columns),
                       .a = kn_block(p->a, i, 0, rows, p->a.columns),
                       .b = kn_block(p->b, 0, j, p->b.rows, columns),
                       .alpha = p->alpha,
                       .accumulate = p->accumulate,
                       .bias = p->bias ? p->bias + j : NULL};
}

/// Any function that carries out a product. A rung cuts its product into smaller ones, and hands
/// them to one of these.
typedef void KnMultiply(const KnProduct *p);

/// The product's work, in the unit of kn_threads_for. Four vectors of multiply-adds count as one,
/// and so do six elements of the three matrices.
KN_INLINE int64_t kn_product_work(const KnProduct *p) {
    int64_t m = p->c.rows, n = p->c.columns, k = p->a.columns;
    return m * n * k / KN_LANES / 4 + (m * k + k * n + m * n) / 6;
}
