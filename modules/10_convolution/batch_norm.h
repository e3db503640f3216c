/// Batch norm, which brings each *channel* to a fixed scale. In training, mean and var are taken
/// over the channel's m elements in the whole batch; in evaluation they are kept from training.
///
///     out = (x - mean) / √(var + eps) × weight + bias
///
///     x, out, grad, grad_x     (N, C, ...), with any number of dimensions after C, or none
///     every other tensor       (C)
///
/// A NULL `weight` stands for ones, and a NULL `bias` for zeros. The kernels stay accurate when a
/// channel's mean is a thousand times its spread, and a NaN stays in its channel.
#pragma once

#include "layers.h"

// Exercise: batch_kernels

/// Kernel: writes each channel's `mean`, and as `var` the average of (x - mean)². m is at least 2.
///
/// The running statistics are both NULL, or both are updated in place:
///
///     running_mean = (1 - momentum) × running_mean + momentum × mean
///     running_var  = (1 - momentum) × running_var  + momentum × var × m / (m - 1)
void kn_batch_stats_cpu(KnTensor *mean, KnTensor *var, KnTensor *running_mean,
                        KnTensor *running_var, const KnTensor *x, float momentum);
KN_KERNEL(batch_stats);

/// Kernel: writes `out`, from whatever `mean` and `var` it is given.
void kn_batch_norm_cpu(KnTensor *out, const KnTensor *x, const KnTensor *mean, const KnTensor *var,
                       const KnTensor *weight, const KnTensor *bias, float eps);
KN_KERNEL(batch_norm);

// Exercise: batch_gradient

/// Kernel: from `grad`, the gradient of out, it writes those of x, weight and bias. If `training`,
/// mean and var are those of x, so the gradient flows through them too. Otherwise they are
/// constants.
///
/// Any of the three may be NULL, and is then skipped. If N is 0, the last two are zeros.
void kn_batch_norm_backward_cpu(KnTensor *grad_x, KnTensor *grad_weight, KnTensor *grad_bias,
                                const KnTensor *grad, const KnTensor *x, const KnTensor *mean,
                                const KnTensor *var, const KnTensor *weight, bool training,
                                float eps);
KN_KERNEL(batch_norm_backward);

// Exercise: batch_op

/// Like torch.nn.functional.batch_norm, whose defaults are a momentum of 0.1 and an eps of 1e-5.
///
/// If `training`, it uses the batch's statistics, and updates the running ones unless both are
/// NULL, whether or not gradients are recorded. Otherwise it uses the running ones and changes
/// nothing. They get no gradient, and a later update of them does not disturb this call's backward.
/// The graph keeps x, the weight, and at most two more numbers for each channel.
///
/// Fails unless eps > 0, 0 <= momentum <= 1, and the running statistics are both contiguous or both
/// NULL. Also fails if `training` and m < 2, or if not `training` and they are NULL. These checks,
/// and those of shapes and dtypes, come before anything is changed.
KnTensor *kn_batch_norm(KnTensor *x, KnTensor *running_mean, KnTensor *running_var,
                        KnTensor *weight, KnTensor *bias, bool training, float momentum, float eps);
void kn_batch_norm_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: batch_layer

typedef struct {
    KnModule module;
    float eps;      ///< the one in use, so never 0
    float momentum; ///< starts as 0.1; set it to any value from 0 to 1
} KnBatchNorm;

/// A KnBatchNorm of type "BatchNorm". Like torch.nn.BatchNorm1d, 2d and 3d. `options` mean what
/// they do for kn_layer_norm_new. In this order it has
///
///   parameters   "weight", ones, and "bias", zeros
///   buffers      "running_mean", zeros; "running_var", ones; and "num_batches_tracked", an int64
///                scalar that starts at 0 and is raised in place by each call in training mode.
///                Whether a call that fails counts is left open.
///
/// Its forward function follows the module's mode. Fails unless channels >= 1 and options.eps >= 0.
KnModule *kn_batch_norm_new(int64_t channels, KnNormOptions options);
