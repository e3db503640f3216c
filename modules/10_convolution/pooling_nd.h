/// Stretch: pooling along any number of axes, made of pooling.h's ops. Include convolution.h.
///
///     KnTensor *y = kn_max_poolnd(videos, KN_SHAPE(1, 2, 2), (KnPoolNdOptions){0});
///
/// x is (N, C, in...), with an axis for each size in `kernel`, and the result is (N, C, out...).
#pragma once

#include "pooling.h"
#include "unfold.h"

/// (KnPoolNdOptions){0} gives PyTorch's defaults. The lists are like KnConvNdOptions's.
typedef struct {
    int stride[KN_MAX_AXES]; ///< each 0 stands for the kernel's size on that axis
    int padding[KN_MAX_AXES];
} KnPoolNdOptions;

// Exercise: pool_nd

/// Like torch.nn.functional.max_pool1d, 2d and 3d of a batch. Padding, ties and NaN are as in
/// kn_max_pool2d_cpu, with the taps numbered as in unfold.h. It may record several nodes, which
/// keep only the numbers of winning taps.
///
/// Fails, with x's shape in the message, unless `kernel` has 1 to KN_MAX_AXES sizes and x two more.
/// Also fails if a list has anything but 0 after the last axis, if a size of `kernel` is too large
/// for an int, and for any axis as kn_max_pool2d does.
KnTensor *kn_max_poolnd(KnTensor *x, KnShape kernel, KnPoolNdOptions options);

/// Likewise, avg_pool1d, 2d and 3d, in which padding counts as zeros. The graph keeps no tensor.
KnTensor *kn_avg_poolnd(KnTensor *x, KnShape kernel, KnPoolNdOptions options);

// Exercise: pool_nd_layers

typedef struct {
    KnModule module;
    KnShape kernel;
    KnPoolNdOptions options; ///< as they were given
} KnPoolNdLayer;

/// A KnPoolNdLayer of type "MaxPoolNd", with `picks_largest` set. Like torch.nn.MaxPool1d and 3d.
/// Bad settings fail here or in the forward function.
KnModule *kn_max_poolnd_new(KnShape kernel, KnPoolNdOptions options);

/// Likewise, of type "AvgPoolNd" and without `picks_largest`.
KnModule *kn_avg_poolnd_new(KnShape kernel, KnPoolNdOptions options);
