/// Fast twins (acceleration.h) of the kernels that work row by row. Threads share out the rows.
#pragma once

#include "layers.h"
#include "losses.h"
#include "slices.h"
#include "vector_math.h"

// Exercise: softmax

/// The largest of n >= 1 floats. If there is a NaN, it is either NaN or one of the others.
float kn_largest(const float *x, int64_t n);

/// Along the last dimension its exponentials come from kn_exp_sum, so an element that is more than
/// 86 below the largest gets a probability of exactly 0. Along another it may use the plain kernel.
///
/// A row here is an index into the dimensions before `dim`.
void kn_fast_softmax_cpu(KnTensor *out, const KnTensor *x, int dim, bool take_log);
void kn_fast_softmax_backward_cpu(KnTensor *out, const KnTensor *grad, const KnTensor *y, int dim,
                                  bool take_log);

// Exercise: norms

void kn_fast_row_norm_cpu(KnTensor *out, KnTensor *mean, KnTensor *rstd, const KnTensor *x,
                          const KnTensor *weight, const KnTensor *bias, float eps);
void kn_fast_row_norm_backward_cpu(KnTensor *grad_x, KnTensor *grad_weight, KnTensor *grad_bias,
                                   const KnTensor *grad, const KnTensor *x, const KnTensor *mean,
                                   const KnTensor *rstd, const KnTensor *weight);

// Exercise: cross_entropy

/// The exponentials of both come from kn_exp_sum: without smoothing, a class other than the target
/// that is more than 86 below the logsumexp, as a float, gets a gradient of exactly 0. A bad target
/// fails on the calling thread.
void kn_fast_cross_entropy_cpu(KnTensor *losses, KnTensor *logsumexps, KnTensor *counted,
                               const KnTensor *logits, const KnTensor *targets,
                               int64_t ignore_index, float smoothing);
void kn_fast_cross_entropy_backward_cpu(KnTensor *out, const KnTensor *grad,
                                        const KnTensor *logsumexps, const KnTensor *logits,
                                        const KnTensor *targets, int64_t ignore_index,
                                        float smoothing);
