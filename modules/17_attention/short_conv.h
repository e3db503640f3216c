/// Stretch: the short convolution, which mixes each channel of a token with the same channel of the
/// K - 1 tokens before it. Tokens before the first count as zeros.
///
///     out[b, t, c] = the sum over j of weight[j, c] × x[b, t - (K - 1) + j, c]
///
/// x and out are (B, T, C), and weight is (K, C). All are float32. B and T may be 0, and K and C
/// are at least 1. It is torch.nn.functional.conv1d with groups = C and K - 1 zeros in front, but
/// with the channels last. The kernels' tensors are contiguous, and what they write overlaps
/// nothing.
#pragma once

#include "self_attention.h"
#include "slices.h"

// Exercise: short_conv

/// Kernel: writes `out`.
void kn_short_conv_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight);
KN_KERNEL(short_conv);

/// Kernel: writes both gradients, whatever they held, from `grad`, the gradient of out.
void kn_short_conv_backward_cpu(KnTensor *grad_x, KnTensor *grad_weight, const KnTensor *grad,
                                const KnTensor *x, const KnTensor *weight);
KN_KERNEL(short_conv_backward);

/// `out`, as one node, for any strides. Fails unless the dtypes and shapes are as above.
KnTensor *kn_short_conv(KnTensor *x, KnTensor *weight);
void kn_short_conv_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: short_conv_layer

/// A "ShortConv", whose one parameter, "weight", starts uniform between -1/√K and 1/√K.
///
/// With extras.cache, the tokens before the first are those of earlier calls. It asks the cache
/// once for a state of (B, K - 1, C), and keeps the latest of them there, oldest first.
///
/// Fails unless both sizes are at least 1. Its forward function fails as kn_short_conv does.
KnModule *kn_short_conv_new(int64_t channels, int64_t taps);
