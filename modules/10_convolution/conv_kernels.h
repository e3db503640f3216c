/// The kernels of convolution. The channels of x, and those of out, are cut into `groups` equal
/// runs, and each output channel sees only the run of x with the same number as its own:
///
///     out[n, f, i, j] = bias[f] + the sum, over the C / groups channels c of that run and all taps
///                       (u, v), of  weight[f, c, u, v] × what lies under the tap at (i, j)
///
///     x, grad_x              (N, C, height.in, width.in)
///     weight, grad_weight    (F, C / groups, height.kernel, width.kernel)
///     bias, grad_bias        (F)
///     out, grad              (N, F, height.out, width.out)
///
/// Padding counts as 0. Whether an infinite or NaN factor times padding gives NaN is left open.
///
/// The three kernels of the table each take the whole batch, so that a later module can replace
/// them whole. Yours do their products with kn_launch_matmul, straight into the result wherever
/// they can, and never hold more memory of their own than the columns of one image.
#pragma once

#include "kernels.h"
#include "window.h"

/// Every size of one convolution, with no 0 standing for a default.
typedef struct {
    int64_t batch;        ///< N
    int64_t in_channels;  ///< C
    int64_t out_channels; ///< F, the number of filters
    int64_t groups;       ///< divides C and F
    KnWindow window;
} KnConvGeometry;

// Exercise: direct

/// The definition as it stands, in loops that allocate nothing. `bias` may be NULL, for zeros. It
/// is not in the table: it is what the faster ways are measured against.
void kn_direct_conv2d_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                          const KnTensor *bias, KnConvGeometry geometry);

// Exercise: conv_kernel

/// Kernel: the same, by kn_im2col and a matrix product for each image and group.
void kn_conv2d_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight, const KnTensor *bias,
                   KnConvGeometry geometry);
KN_KERNEL(conv2d);

// Exercise: conv_gradients

/// Kernel: from `grad`, the gradient of out, it writes that of x.
void kn_conv2d_grad_input_cpu(KnTensor *grad_x, const KnTensor *grad, const KnTensor *weight,
                              KnConvGeometry geometry);
KN_KERNEL(conv2d_grad_input);

/// Kernel: likewise those of the weight and the bias, which are zeros if N is 0.
///
/// Either may be NULL, and is then skipped. If `grad_weight` is NULL, x may be NULL too.
void kn_conv2d_grad_weight_cpu(KnTensor *grad_weight, KnTensor *grad_bias, const KnTensor *grad,
                               const KnTensor *x, KnConvGeometry geometry);
KN_KERNEL(conv2d_grad_weight);
