/// Losses that pair each element of a prediction with one element of a target.
///
/// Each fails as kn_require_pair does. Either argument may require a gradient, and gets it.
#pragma once

#include "activations.h"

// Exercise: reduction

/// How many losses become one. PyTorch's `reduction`.
typedef enum {
    KN_REDUCTION_MEAN,      ///< their sum over their number: NaN if there are none
    KN_REDUCTION_SUM,       ///< 0 if there are none
    KN_REDUCTION_NONE,      ///< they stay as they are
    KN_REDUCTION_BATCHMEAN, ///< their sum over the size of dimension 0, or over 1 for a scalar
} KnReduction;

/// The float32 `losses`, reduced to a scalar by differentiable ops, or `losses` itself for
/// KN_REDUCTION_NONE. Fails if `reduction` is none of the four.
KnTensor *kn_reduce_loss(KnTensor *losses, KnReduction reduction);

/// Fails, naming `op`, unless both are float32 and have the very same shape. The message then holds
/// the wrong dtype, or both shapes. (N, 1) against (N) would broadcast to N * N wrong pairs.
void kn_require_pair(const char *op, const KnTensor *input, const KnTensor *target);

// Exercise: mse

/// (input - target)^2, reduced. Like torch.nn.functional.mse_loss.
KnTensor *kn_mse_loss_with(KnTensor *input, KnTensor *target, KnReduction reduction);

/// With KN_REDUCTION_MEAN.
KnTensor *kn_mse_loss(KnTensor *input, KnTensor *target);

// Exercise: bce

/// Kernel: out = -t log(p) - (1 - t) log(1 - p), where p = sigmoid(logits) and t = targets.
///
/// The tensors are float32, of one shape, each with its own strides. For every finite logit, even
/// where p rounds to 0 or 1, the result is within 5e-5 * (1 + its size) of the true loss. So for a
/// small loss the accuracy is absolute, and a tiny one may come out as 0. The result is NaN for a
/// NaN, and may be for an infinite logit.
void kn_bce_cpu(KnTensor *out, const KnTensor *logits, const KnTensor *targets);
KN_KERNEL(bce);

/// The kernel's losses, reduced. Like torch.nn.functional.binary_cross_entropy_with_logits, which
/// does not check either that the targets are from 0 to 1. It keeps no elements alive for backward
/// but those of its arguments.
KnTensor *kn_binary_cross_entropy_with_logits_with(KnTensor *logits, KnTensor *targets,
                                                   KnReduction reduction);
void kn_bce_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

/// With KN_REDUCTION_MEAN.
KnTensor *kn_binary_cross_entropy_with_logits(KnTensor *logits, KnTensor *targets);

// Exercise: kl_div

/// target * (log(target) - input), reduced. Like torch.nn.functional.kl_div.
///
///   input      the prediction, as log-probabilities
///   target     probabilities; a negative one gives NaN
///   reduction  for (N, classes), KN_REDUCTION_BATCHMEAN gives the mean KL divergence of the rows.
///              There is no default, since PyTorch's, the mean, also divides by `classes`
///
/// Where the target is 0, the loss and both gradients are exactly 0, even if the input is -inf.
KnTensor *kn_kl_div(KnTensor *input, KnTensor *target, KnReduction reduction);
