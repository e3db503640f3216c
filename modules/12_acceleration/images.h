/// Fast twins (acceleration.h) of module 10's kernels. Threads share out the planes of a pooling,
/// and the images of a convolution, which they may split further by group.
#pragma once

#include "convolution.h"
#include "gemm.h"
#include "slices.h"

// Exercise: patches

/// kn_im2col, or if `back` kn_col2im, a vector at a time where the stride across is 1.
///
/// `columns` has their sizes and an `across` of 1, but any `down`. The elements that stand for
/// padding keep their values and reach no pixel, so a matrix that was zeroed once serves every
/// image.
void kn_move_patches(KnMatrix columns, float *image, int64_t channels, KnWindow window, bool back);

// Exercise: conv

/// Each thread holds one image's columns at a time, in rows of whole vectors, and its partials.
/// They may share one copy of the weight.
void kn_fast_conv2d_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                        const KnTensor *bias, KnConvGeometry geometry);
void kn_fast_conv2d_grad_input_cpu(KnTensor *grad_x, const KnTensor *grad, const KnTensor *weight,
                                   KnConvGeometry geometry);
void kn_fast_conv2d_grad_weight_cpu(KnTensor *grad_weight, KnTensor *grad_bias,
                                    const KnTensor *grad, const KnTensor *x,
                                    KnConvGeometry geometry);

// Exercise: pooling

/// Max pooling where the windows are 2 by 2 and tile the image, a vector of windows at a time.
///
///   x, grad_x             (2 * lines, 2 * width), row-major, with lines >= 0 and width >= 1
///   out, grad, argmax     (lines, width)
///
/// Ties, NaN and a NULL `argmax` are as in kn_max_pool2d_cpu and its backward kernel.
void kn_halve(float *out, uint8_t *argmax, const float *x, int64_t lines, int64_t width);
void kn_halve_backward(float *grad_x, const float *grad, const uint8_t *argmax, int64_t lines,
                       int64_t width);

/// Those two for such windows, and the plain kernels on slices for the rest.
void kn_fast_max_pool2d_cpu(KnTensor *out, KnTensor *argmax, const KnTensor *x, KnWindow window);
void kn_fast_max_pool2d_backward_cpu(KnTensor *grad_x, const KnTensor *grad, const KnTensor *argmax,
                                     KnWindow window);
void kn_fast_avg_pool2d_cpu(KnTensor *out, const KnTensor *x, KnWindow window);
void kn_fast_avg_pool2d_backward_cpu(KnTensor *grad_x, const KnTensor *grad, KnWindow window);
