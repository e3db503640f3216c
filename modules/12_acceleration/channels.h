/// Fast twins (acceleration.h) of module 10's batch norm. Threads share out the images.
#pragma once

#include "convolution.h"
#include "slices.h"

// Exercise: batch_norm

/// The plain kernels on slices of images, whose statistics and sums are then put together. A batch
/// with fewer than two values in a channel for each thread need not be shared.
void kn_fast_batch_stats_cpu(KnTensor *mean, KnTensor *var, KnTensor *running_mean,
                             KnTensor *running_var, const KnTensor *x, float momentum);
void kn_fast_batch_norm_cpu(KnTensor *out, const KnTensor *x, const KnTensor *mean,
                            const KnTensor *var, const KnTensor *weight, const KnTensor *bias,
                            float eps);
void kn_fast_batch_norm_backward_cpu(KnTensor *grad_x, KnTensor *grad_weight, KnTensor *grad_bias,
                                     const KnTensor *grad, const KnTensor *x, const KnTensor *mean,
                                     const KnTensor *var, const KnTensor *weight, bool training,
                                     float eps);
