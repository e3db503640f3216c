/// Stretch: average pooling and batch norm. They need no new idea, and with them the residual
/// networks of module 10 train on a GPU too.
#pragma once

#include "cuda_images.h"

KN_C_BEGIN

#include "batch_norm.h"

// Exercise: avg_pool

void kn_avg_pool2d_cuda(KnTensor *out, const KnTensor *x, KnWindow window);
void kn_avg_pool2d_backward_cuda(KnTensor *grad_x, const KnTensor *grad, KnWindow window);

// Exercise: batch_stats

/// There are often fewer channels than multiprocessors, so give each *plane* a warp, and add up the
/// planes of a channel with kn_sum_partials_cuda. Means and variances are always float32.
void kn_batch_stats_cuda(KnTensor *mean, KnTensor *var, KnTensor *running_mean,
                         KnTensor *running_var, const KnTensor *x, float momentum);

// Exercise: batch_norm

void kn_batch_norm_cuda(KnTensor *out, const KnTensor *x, const KnTensor *mean, const KnTensor *var,
                        const KnTensor *weight, const KnTensor *bias, float eps);
void kn_batch_norm_backward_cuda(KnTensor *grad_x, KnTensor *grad_weight, KnTensor *grad_bias,
                                 const KnTensor *grad, const KnTensor *x, const KnTensor *mean,
                                 const KnTensor *var, const KnTensor *weight, bool training,
                                 float eps);

KN_C_END
