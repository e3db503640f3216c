/// Module 10: layers for images. The chapter is book/10_convolution.md.
///
///     KnConvOptions same_size = {.padding = {1, 1}};
///     KnModule *conv = kn_conv2d_new(1, 16, KN_SQUARE(3), same_size, true);
///     KnTensor *y = kn_relu(kn_forward(conv, images));          // (N, 1, H, W) to (N, 16, H, W)
///     y = kn_max_pool2d(y, KN_SQUARE(2), (KnPoolOptions){0});   // (N, 16, H / 2, W / 2)
///
/// A batch of images has the shape (N, C, H, W): images, channels, rows, columns. A *plane* is one
/// channel of one image. The rules at the top of tensor.h and layers.h hold, and:
///   - N may be 0, and every other size is at least 1. An op fails otherwise, or if a tensor is not
///     float32. If a tensor has the wrong number of dimensions or channels, its shape is in the
///     message.
///   - An op takes any strides, and neither pass copies a tensor that is contiguous.
///   - A kernel's tensors are contiguous, though perhaps at an offset, and none overlap. It
///     overwrites its results, whatever they held, and leaves nothing in the caller's scope.
///   - Sums may be taken in any order, in float32 or better.
#pragma once

#include "layers.h"

#include "window.h"

#include "conv_kernels.h"

#include "conv.h"

#include "pooling.h"

#include "batch_norm.h"

#include "residual.h"

#include "conv_nd.h"

#include "pooling_nd.h"
