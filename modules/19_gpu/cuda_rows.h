/// The twins that work row by row. A *team* of whole warps takes each row: threadIdx.x is a
/// thread's place in its team, and threadIdx.y the team's place in the block. All of them share
/// one device function, which gives every thread of a team the sum or the maximum of their values.
///
/// Sums are in float32, in an order that is the same from run to run. `mean`, `rstd` and the
/// tensors with one number for each target have the dtypes that they have on the CPU.
#pragma once

#include "cuda_reduce.h"

KN_C_BEGIN

#include "row_norm.h"

/// They may fail on a longer row, so that a place in one fits in an int.
enum { KN_CUDA_ROW_LIMIT = 1 << 30 };

// Exercise: softmax

void kn_softmax_cuda(KnTensor *out, const KnTensor *x, int dim, bool take_log);

// Exercise: softmax_gradient

void kn_softmax_backward_cuda(KnTensor *out, const KnTensor *grad, const KnTensor *y, int dim,
                              bool take_log);

// Exercise: cross_entropy

/// Without smoothing it need read the logits only once. A bad target goes to kn_report_index, and
/// is not followed.
void kn_cross_entropy_cuda(KnTensor *losses, KnTensor *logsumexps, KnTensor *counted,
                           const KnTensor *logits, const KnTensor *targets, int64_t ignore_index,
                           float smoothing);

// Exercise: logit_gradient

/// `out` may be the very same tensor as `logits`.
void kn_cross_entropy_backward_cuda(KnTensor *out, const KnTensor *grad, const KnTensor *logsumexps,
                                    const KnTensor *logits, const KnTensor *targets,
                                    int64_t ignore_index, float smoothing);

// Exercise: norm

void kn_row_norm_cuda(KnTensor *out, KnTensor *mean, KnTensor *rstd, const KnTensor *x,
                      const KnTensor *weight, const KnTensor *bias, float eps);

// Exercise: norm_gradient

/// One pass over `grad` and x can give all three: each block writes its rows of `grad_x` and a
/// partial sum for each parameter, which kn_sum_partials_cuda finishes.
void kn_row_norm_backward_cuda(KnTensor *grad_x, KnTensor *grad_weight, KnTensor *grad_bias,
                               const KnTensor *grad, const KnTensor *x, const KnTensor *mean,
                               const KnTensor *rstd, const KnTensor *weight);

KN_C_END
