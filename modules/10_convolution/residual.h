/// The block that ResNet-18 and ResNet-34 are stacks of:
///
///     out = relu(bn2(conv2(relu(bn1(conv1(x))))) + shortcut)
#pragma once

#include "batch_norm.h"
#include "conv.h"

// Exercise: residual

/// A "BasicBlock", with the state dict of torchvision's. Its children, in this order, are
///
///   conv1        3×3 from in_channels to out_channels, with padding 1 and this stride
///   bn1
///   conv2        3×3 from out_channels to out_channels, with padding 1 and stride 1
///   bn2
///   downsample   only if the stride is not 1 or the channels differ: a Sequential of a 1×1
///                convolution with this stride and a batch norm
///
/// No convolution has a bias, and the batch norms have their defaults. The shortcut is
/// downsample(x) if the block has such a child at the time, and otherwise x. Every child gets the
/// block's extras, and the block is its only owner. Fails unless all three arguments are at
/// least 1.
KnModule *kn_basic_block_new(int64_t in_channels, int64_t out_channels, int stride);
