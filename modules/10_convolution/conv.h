/// Convolution as an op and as a layer. conv_kernels.h has the definition and the shapes.
#pragma once

#include "conv_kernels.h"
#include "layers.h"

/// (KnConvOptions){0} gives PyTorch's defaults. A pair is {height, width}: `.padding = {1}` pads
/// only the top and bottom.
typedef struct {
    KnPair stride; ///< each 0 stands for 1
    KnPair padding;
    KnPair dilation; ///< each 0 stands for 1
    int groups;      ///< 0 stands for 1
} KnConvOptions;

// Exercise: conv_op

/// The geometry of a convolution of tensors of these shapes.
///
/// Fails unless they are (N, C, H, W) and (F, C / groups, kernel height, kernel width), and groups
/// divides C and F. Also fails if an option is negative, and as kn_window_positions does.
KnConvGeometry kn_conv_geometry(KnShape x, KnShape weight, KnConvOptions options);

/// Like torch.nn.functional.conv2d of a batch. `bias` is (F), or NULL. Fails as kn_conv_geometry
/// does.
///
/// It launches the three kernels of the table, each at most once. It saves x only if the weight
/// needs a gradient, the weight only if x does, and nothing else: no columns.
KnTensor *kn_conv2d(KnTensor *x, KnTensor *weight, KnTensor *bias, KnConvOptions options);
void kn_conv2d_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: conv_layer

typedef struct {
    KnModule module;
    KnConvOptions options; ///< as they were given
} KnConvLayer;

/// A KnConvLayer of type "Conv2d" with the parameters "weight" and then, if `bias`, "bias". Like
/// torch.nn.Conv2d: both start uniform within ±1/√fan, where fan is the weight's KN_FAN_IN.
///
/// It keeps its sizes only in its weight. Fails unless the channels and the kernel's sizes are at
/// least 1, and groups is not negative and divides both counts of channels. Other bad options fail
/// here or in the forward function.
KnModule *kn_conv2d_new(int64_t in_channels, int64_t out_channels, KnPair kernel,
                        KnConvOptions options, bool bias);
