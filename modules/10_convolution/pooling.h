/// Pooling, which shrinks each plane by keeping one number for each position of a window.
///
///     x, grad_x              (N, C, height.in, width.in)
///     out, grad, argmax      (N, C, height.out, width.out)
///
/// In a kernel's window the dilation is 1 and the padding is at most half the kernel, so at every
/// position some tap lies on the image. Windows may overlap, or leave gaps.
#pragma once

#include "layers.h"
#include "window.h"

/// The most taps that one byte can number.
enum { KN_BYTE_TAPS = 256 };

/// (KnPoolOptions){0} gives PyTorch's defaults.
typedef struct {
    KnPair stride; ///< each 0 stands for the kernel's size on that axis
    KnPair padding;
} KnPoolOptions;

// Exercise: max_kernels

/// Kernel: `out` is the largest element under the window. Padding never wins, even against -inf.
///
/// `argmax`, unless it is NULL, gets the number of the winning tap (u, v): u × width.kernel + v,
/// where taps on padding count too. As in PyTorch, the lowest number wins a tie, but a NaN beats
/// everything, and of several NaNs the last wins. The dtype of `argmax` is uint8 if the window has
/// at most KN_BYTE_TAPS taps, and otherwise int64.
void kn_max_pool2d_cpu(KnTensor *out, KnTensor *argmax, const KnTensor *x, KnWindow window);
KN_KERNEL(max_pool2d);

/// Kernel: each element of `grad_x` is the sum of `grad` over the windows that it won. If it won
/// none it is exactly 0, even where `grad` is infinite or NaN.
void kn_max_pool2d_backward_cpu(KnTensor *grad_x, const KnTensor *grad, const KnTensor *argmax,
                                KnWindow window);
KN_KERNEL(max_pool2d_backward);

// Exercise: avg_kernels

/// Kernel: `out` is the sum under the window, divided by the number of all its taps. So padding
/// counts, as zeros: PyTorch's default.
void kn_avg_pool2d_cpu(KnTensor *out, const KnTensor *x, KnWindow window);
KN_KERNEL(avg_pool2d);

/// Kernel: from `grad`, the gradient of out, it writes that of x.
void kn_avg_pool2d_backward_cpu(KnTensor *grad_x, const KnTensor *grad, KnWindow window);
KN_KERNEL(avg_pool2d_backward);

// Exercise: pool_ops

/// Like torch.nn.functional.max_pool2d of a batch. The graph keeps only `argmax`, which is not made
/// unless x needs a gradient.
///
/// Fails if twice the padding exceeds the kernel on either axis, and as kn_window_positions does.
KnTensor *kn_max_pool2d(KnTensor *x, KnPair kernel, KnPoolOptions options);
void kn_max_pool2d_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

/// Likewise, torch.nn.functional.avg_pool2d. The graph keeps no tensor.
KnTensor *kn_avg_pool2d(KnTensor *x, KnPair kernel, KnPoolOptions options);
void kn_avg_pool2d_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

/// The mean of each plane, as (N, C, 1, 1). Like torch.nn.functional.adaptive_avg_pool2d(x, 1). It
/// may be made of other ops, and so record several nodes.
KnTensor *kn_global_avg_pool2d(KnTensor *x);

// Exercise: pool_layers

typedef struct {
    KnModule module;
    KnPair kernel;
    KnPoolOptions options; ///< as they were given
} KnPoolLayer;

/// A KnPoolLayer of type "MaxPool2d", with `picks_largest` set. Like torch.nn.MaxPool2d. Bad
/// settings fail here or in the forward function.
KnModule *kn_max_pool2d_new(KnPair kernel, KnPoolOptions options);

/// Likewise, of type "AvgPool2d" and without `picks_largest`.
KnModule *kn_avg_pool2d_new(KnPair kernel, KnPoolOptions options);

/// A "GlobalAvgPool2d". Like torch.nn.AdaptiveAvgPool2d(1).
KnModule *kn_global_avg_pool2d_new(void);
