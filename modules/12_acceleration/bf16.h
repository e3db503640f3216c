/// Stretch: products whose factors are rounded to bfloat16, and whose sums are float32. Every
/// tensor stays float32, so no op changes. pairs.h says what a pair is.
///
///     bool before = kn_allow_bf16(true);
///     kn_backward(kn_cross_entropy(kn_forward(model, x), y));
///     kn_allow_bf16(before);
#pragma once

#include "gemm.h"
#include "pairs.h"

// Exercise: pairs

/// In each lane, the pair of those two floats, each rounded to the nearest bfloat16. A tie may go
/// either way. What rounds past the largest is infinite, and infinity and NaN stay what they are.
/// A float below FLT_MIN in size may become anything that is no larger than FLT_MIN, 0 too.
KnVec kn_vec_pair(KnVec first, KnVec second);

/// Given: the floats that kn_paired may use for a matrix of these sizes.
static inline int64_t kn_pairs_room(int64_t rows, int64_t columns) {
    return (rows / 2 + 2L * KN_LANES) * (columns + 2L * KN_LANES);
}

/// Pairs up the rows of m, which has any strides and at least one element. It returns a matrix in
/// `buffer` with half as many rows, rounded up, whose element (k, j) is the pair of m's (2k, j) and
/// (2k + 1, j). A last row that has no partner gets zeros. The result's strides are yours to
/// choose.
KnMatrix kn_paired(float *buffer, KnMatrix m);

// Exercise: pair_tile

/// The microkernel, where a and b hold pairs, so that K counts pairs and each is two terms. c is at
/// most KN_TILE_ROWS by KN_TILE_COLUMNS. c and b have an `across` of 1, and each row of b may be
/// read to the end of its last vector. c and the bias are plain floats, and K has no limit.
void kn_pair_tile(const KnProduct *p);

// Exercise: bf16_gemm

/// The product of plain floats, with each element of a and b rounded as by kn_vec_pair. Neither c,
/// alpha nor the bias is rounded. The strides and sizes are any, 0 too.
///
/// It runs on the calling thread, and several threads may call it at once. Whatever it
/// allocates is gone when it returns.
void kn_bf16_gemm(const KnProduct *p);

// Exercise: bf16_matmul

/// Says whether the kernels below may round, for launches from this thread, and returns what it was
/// before. It starts as false. True is like torch.set_float32_matmul_precision("medium").
bool kn_allow_bf16(bool allowed);

/// Rounding an element does not pay unless it is used about this often.
enum { KN_BF16_LEAST = 16 };

/// Faster twins (acceleration.h). If it is allowed, and M, N and K are all KN_BF16_LEAST or more,
/// they multiply by kn_bf16_gemm. Otherwise they round nothing, like the fast twins.
void kn_bf16_matmul_cpu(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate);
void kn_bf16_linear_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                        const KnTensor *bias);
