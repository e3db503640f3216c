/// Stretch: convolution of sequences, of videos, and along up to KN_MAX_AXES axes. Include
/// convolution.h.
///
///     KnConvNdOptions same_size = {.padding = {1, 1, 1}};
///     KnModule *conv = kn_conv3d_new(1, 16, KN_SHAPE(3, 3, 3), same_size, true);
///     KnTensor *y = kn_forward(conv, videos);   // (N, 1, D, H, W) to (N, 16, D, H, W)
///
/// The definition is conv_kernels.h's, with a position and a tap on every axis:
///
///     x        (N, C, in...)
///     weight   (F, C / groups, kernel...)
///     bias     (F), or NULL
///     out      (N, F, out...)
///
/// There is no new kernel. The last two axes are a *plane*, which the table's three conv2d kernels
/// take care of. Any before them are *outer* axes, and only those are unfolded.
#pragma once

#include "conv.h"
#include "unfold.h"

/// (KnConvNdOptions){0} gives PyTorch's defaults. Each list has an entry for each axis, in the
/// order of x's, and then zeros: `.padding = {1}` pads only the first.
typedef struct {
    int stride[KN_MAX_AXES]; ///< each 0 stands for 1
    int padding[KN_MAX_AXES];
    int dilation[KN_MAX_AXES]; ///< each 0 stands for 1
    int groups;                ///< 0 stands for 1
    int chunk;                 ///< the most images to unfold at once; 0 leaves the choice to the op
} KnConvNdOptions;

// Exercise: window_nd

/// The window of a convolution of tensors of these shapes, with no 0 standing for a default.
///
/// Fails, naming `op` and with both shapes in the message, unless they are as above with 1 to
/// KN_MAX_AXES axes, and groups divides C and F. Also fails if an option is negative, if a list has
/// anything but 0 after the last axis, and as kn_window_positions does.
KnWindowNd kn_conv_window(const char *op, KnShape x, KnShape weight, KnConvNdOptions options);

// Exercise: conv_nd

/// The convolution along as many axes as x has after N and C, as a row-major tensor. Fails as
/// kn_conv_window does, and for a bias of another shape.
///
/// It may record several nodes. They keep what kn_conv2d's does, and so no columns. Beyond its
/// results and what the kernels take, either pass holds at most these at a time: the weight and the
/// bias three times, and one chunk's `out` and its columns for the outer axes. With no outer axes,
/// neither pass copies a tensor that is contiguous.
KnTensor *kn_convnd(KnTensor *x, KnTensor *weight, KnTensor *bias, KnConvNdOptions options);

// Exercise: conv_nd_backward

/// The rule of the node that kn_convnd records if there are outer axes. It launches no kernel for a
/// gradient that is not needed.
void kn_convnd_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: conv_nd_layers

/// kn_convnd, which here also fails, with its shape in the message, unless x has one axis, or
/// three. Like torch.nn.functional.conv1d and conv3d of a batch.
KnTensor *kn_conv1d(KnTensor *x, KnTensor *weight, KnTensor *bias, KnConvNdOptions options);
KnTensor *kn_conv3d(KnTensor *x, KnTensor *weight, KnTensor *bias, KnConvNdOptions options);

typedef struct {
    KnModule module;
    KnConvNdOptions options; ///< as they were given
} KnConvNdLayer;

/// A KnConvNdLayer of type "Conv1d" or "Conv3d", and in all else like kn_conv2d_new's layer. Like
/// torch.nn.Conv1d and Conv3d. The second also fails unless `kernel` has three sizes.
KnModule *kn_conv1d_new(int64_t in_channels, int64_t out_channels, int64_t kernel,
                        KnConvNdOptions options, bool bias);
KnModule *kn_conv3d_new(int64_t in_channels, int64_t out_channels, KnShape kernel,
                        KnConvNdOptions options, bool bias);
