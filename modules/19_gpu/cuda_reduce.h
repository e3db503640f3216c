/// The twins in which many elements make one result, so that threads have to work together.
///
/// Their results are the same from run to run, which rules out atomicAdd. Where one block is not
/// enough for a sum, each of several blocks writes a partial result, and a second launch adds
/// those.
#pragma once

#include "cuda_elementwise.h"

KN_C_BEGIN

// Exercise: argmax

/// Give each line a warp. A tensor that is not contiguous may go through a copy.
void kn_argmax_cuda(KnTensor *out, const KnTensor *x, int dim);

// Exercise: fold

/// Folds the middle dimension of x, which is contiguous (outer, length, inner), into `out`,
/// which is contiguous and has outer × inner elements, in any shape. It leaves nothing allocated.
///
/// Either tensor is float32, bfloat16 or float64, and any size may be 0. The arithmetic is that of
/// kn_reduce_cpu, in double. For KN_MAX, `length` is not 0 if there are any results.
void kn_fold_cuda(KnReduceOp op, KnTensor *out, const KnTensor *x);

// Exercise: reduce

/// Partial results stay in float64, so that a sum is still rounded only once.
void kn_reduce_cuda(KnReduceOp op, KnTensor *out, const KnTensor *x);

// Exercise: sums

void kn_add_squares_cuda(KnTensor *total, const KnTensor *x);

/// The second stage of two sums at once, for the norms. `partials` is contiguous float32
/// (2, parts, n). The rows of its first half add up to `first`, and those of the other to `second`.
/// Each of the two is NULL, and then skipped, or contiguous (n). One launch can do both.
void kn_sum_partials_cuda(KnTensor *first, KnTensor *second, const KnTensor *partials);

KN_C_END
