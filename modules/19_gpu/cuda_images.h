/// The twins that slide a window over images. Each thread *gathers*: it owns one element of the
/// result and visits whatever goes into it, so that no two threads write to one place.
///
/// A convolution is im2col and a product, as in module 10. But one image is too little work for a
/// GPU, so a batched kn_launch_matmul takes a *bundle* of them: as many as have KN_BUNDLE_FLOATS of
/// scratch memory between them, though at least one and at most KN_BUNDLE_IMAGES.
#pragma once

#include "cuda_reduce.h"

KN_C_BEGIN

#include "conv_kernels.h"
#include "pooling.h"

enum { KN_BUNDLE_FLOATS = 1 << 24, KN_BUNDLE_IMAGES = 64 };

/// A place in a batch of images. `plane` counts through all the channels of all the images.
typedef struct {
    int64_t plane;
    int row, column;
} KnPixel;

/// Counts (u, v) through a window's taps, in the order of their numbers.
#define KN_FOR_TAPS(window)                                                                        \
    for (int u = 0; u < (window).height.kernel; u++)                                               \
        for (int v = 0; v < (window).width.kernel; v++)

// Given: the arithmetic of window.h. A side of an image, with its padding, is below 2^31.

static __device__ __forceinline__ KnPixel kn_pixel(int64_t i, int64_t rows, int64_t columns) {
    KnPixel pixel = {i / columns / rows, (int)(i / columns % rows), (int)(i % columns)};
    return pixel;
}

/// Where element number i of the input lies.
static __device__ __forceinline__ KnPixel kn_input_pixel(KnWindow window, int64_t i) {
    return kn_pixel(i, window.height.in, window.width.in);
}

/// Where element number i of the output lies.
static __device__ __forceinline__ KnPixel kn_output_pixel(KnWindow window, int64_t i) {
    return kn_pixel(i, window.height.out, window.width.out);
}

/// The number of the input's element under tap (u, v) with the window at `out`, or -1 for padding.
static __device__ __forceinline__ int64_t kn_under_tap(KnWindow window, KnPixel out, int u, int v) {
    KnAxis h = window.height, w = window.width;
    int row = out.row * (int)h.stride + u * (int)h.dilation - (int)h.padding;
    int column = out.column * (int)w.stride + v * (int)w.dilation - (int)w.padding;
    bool inside = row >= 0 && row < h.in && column >= 0 && column < w.in;
    return inside ? (out.plane * h.in + row) * w.in + column : -1;
}

static __device__ __forceinline__ int kn_position_over(KnAxis axis, int in, int tap) {
    int moved = in + (int)axis.padding - tap * (int)axis.dilation, stride = (int)axis.stride;
    int out = stride == 1 ? moved : moved / stride;
    return moved >= 0 && out * stride == moved && out < axis.out ? out : -1;
}

/// The number of the output's element whose window has tap (u, v) on `in`, or -1 if none has.
static __device__ __forceinline__ int64_t kn_over_input(KnWindow window, KnPixel in, int u, int v) {
    KnAxis h = window.height, w = window.width;
    int row = kn_position_over(h, in.row, u), column = kn_position_over(w, in.column, v);
    return row >= 0 && column >= 0 ? (in.plane * h.out + row) * w.out + column : -1;
}

// Exercise: max_pool

void kn_max_pool2d_cuda(KnTensor *out, KnTensor *argmax, const KnTensor *x, KnWindow window);
void kn_max_pool2d_backward_cuda(KnTensor *grad_x, const KnTensor *grad, const KnTensor *argmax,
                                 KnWindow window);

// Exercise: conv

/// The bias may be rounded to the dtype of `out` before it is added.
void kn_conv2d_cuda(KnTensor *out, const KnTensor *x, const KnTensor *weight, const KnTensor *bias,
                    KnConvGeometry geometry);

// Exercise: conv_input

void kn_conv2d_grad_input_cuda(KnTensor *grad_x, const KnTensor *grad, const KnTensor *weight,
                               KnConvGeometry geometry);

// Exercise: conv_weight

void kn_conv2d_grad_weight_cuda(KnTensor *grad_weight, KnTensor *grad_bias, const KnTensor *grad,
                                const KnTensor *x, KnConvGeometry geometry);

KN_C_END
