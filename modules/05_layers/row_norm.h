/// Layer norm and RMS norm, which bring each *row*, a line along the last dimension, to a fixed
/// scale. For one row x, with averages taken over its n elements:
///
///     mean = average of x                 in RMS norm, 0
///     rstd = 1 / √(average of (x - mean)² + eps)
///     out  = (x - mean) × rstd × weight + bias
///
/// One pair of kernels serves both. Their tensors are all contiguous float32, and none overlap:
///
///     x, out, grad, grad_x                    (..., n), where n >= 1 and there may be no rows
///     mean, rstd                              (...), one number for each row
///     weight, bias, grad_weight, grad_bias    (n)
///
/// A NULL `mean` asks for RMS norm. A NULL `weight` stands for ones, and a NULL `bias` for zeros.
#pragma once

#include <float.h>

#include "module.h"

// Exercise: norm_kernel

/// Kernel: writes `out`, and each row's `mean` and `rstd`.
///
/// It stays accurate when a row's mean is thousands of times its spread. A NaN stays in its row.
void kn_row_norm_cpu(KnTensor *out, KnTensor *mean, KnTensor *rstd, const KnTensor *x,
                     const KnTensor *weight, const KnTensor *bias, float eps);
KN_KERNEL(row_norm);

// Exercise: norm_gradient

/// Kernel: from `grad`, the gradient of out, and the `mean` and `rstd` that the kernel above wrote,
/// it writes the gradients of x, weight and bias, whatever those tensors held.
///
/// Any of the three may be NULL, and is then skipped. With no rows, the last two are zeros.
void kn_row_norm_backward_cpu(KnTensor *grad_x, KnTensor *grad_weight, KnTensor *grad_bias,
                              const KnTensor *grad, const KnTensor *x, const KnTensor *mean,
                              const KnTensor *rstd, const KnTensor *weight);
KN_KERNEL(row_norm_backward);

// Exercise: norm_ops

/// Like torch.nn.functional.layer_norm over the last dimension. `weight` and `bias` may each be
/// NULL, and any of the three may have any strides.
///
/// The graph keeps x, the weight, and at most two numbers for each row, but not the bias. Neither
/// pass copies a tensor that is contiguous. Fails unless all are float32, x has a last dimension
/// n >= 1, weight and bias have the shape (n), and eps > 0.
KnTensor *kn_layer_norm(KnTensor *x, KnTensor *weight, KnTensor *bias, float eps);

/// Likewise, torch.nn.functional.rms_norm.
KnTensor *kn_rms_norm(KnTensor *x, KnTensor *weight, float eps);

/// The rule of both.
void kn_row_norm_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: norm_layers

/// (KnNormOptions){0} gives PyTorch's defaults.
typedef struct {
    float eps;      ///< 0 stands for 1e-5 in layer norm, and FLT_EPSILON in RMS norm
    bool no_affine; ///< no parameters at all
    bool no_bias;   ///< a weight only, as RMS norm has anyway
} KnNormOptions;

typedef struct {
    KnModule module;
    int64_t size;
    float eps; ///< the one in use, so never 0
} KnNorm;

/// A KnNorm of type "LayerNorm" for rows of `size`, with the parameters "weight", which starts as
/// ones, and then "bias", zeros. Like torch.nn.LayerNorm.
///
/// Fails unless size >= 1 and options.eps >= 0. Its forward function fails on rows of another size,
/// with or without parameters.
KnModule *kn_layer_norm_new(int64_t size, KnNormOptions options);

/// Likewise, of type "RMSNorm" and with no bias. Like torch.nn.RMSNorm.
KnModule *kn_rms_norm_new(int64_t size, KnNormOptions options);
