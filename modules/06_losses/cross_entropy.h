/// Cross-entropy: the loss of a classifier, and of a language model.
///
///     KnTensor *loss = kn_cross_entropy(logits, targets);
///
///     KnCrossEntropyOptions options = KN_CROSS_ENTROPY_DEFAULTS;
///     options.label_smoothing = 0.1f;
///     KnTensor *smoothed = kn_cross_entropy_with(logits, targets, options);
///
/// The logits are float32 (..., classes) and the targets int64 (...): one *row* of logits for each
/// target. The classes are always last, so a language model's (B, T, classes) needs no reshape.
/// PyTorch has them in dimension 1, as (B, classes, T). For (N, classes) the two agree.
///
/// A row's loss is -sum(q * log_softmax(row)). Each class has q = smoothing / classes, and the
/// target has 1 - smoothing more.
///
///   - A row whose target is `ignore_index` has loss and gradient exactly 0, whatever its logits
///     and the gradient that arrives.
///   - Logits from -1e9 to 1e9 lose no accuracy by being large.
///   - A logit of -inf has probability 0. It adds nothing to the loss if its q is 0, and otherwise
///     makes it +inf (or, with a smoothing of 1, perhaps NaN). The gradient stays finite.
///   - A row that is all -inf, or holds a NaN or +inf, has a NaN loss and gradient.
#pragma once

#include "pairwise.h"

// Exercise: forward

/// Kernel: for each row, writes to three tensors of the targets' shape:
///
///   losses      float32  the row's loss
///   logsumexps  float64  log(sum(exp(row))), or any value for an ignored row
///   counted     float32  1, or 0 for an ignored row
///
/// In both kernels every tensor is contiguous, there is at least one class, and there may be no
/// rows. Only this kernel can see the targets, so it is the one that fails, with the target in the
/// message, if one is neither `ignore_index` nor from 0 to classes - 1.
void kn_cross_entropy_cpu(KnTensor *losses, KnTensor *logsumexps, KnTensor *counted,
                          const KnTensor *logits, const KnTensor *targets, int64_t ignore_index,
                          float smoothing);
KN_KERNEL(cross_entropy);

// Exercise: backward

/// Kernel: out = the gradient of the logits, whatever `out` held. `grad` (float32, of the targets'
/// shape) is the gradient of `losses`, and the rest are as the kernel above had or left them.
void kn_cross_entropy_backward_cpu(KnTensor *out, const KnTensor *grad, const KnTensor *logsumexps,
                                   const KnTensor *logits, const KnTensor *targets,
                                   int64_t ignore_index, float smoothing);
KN_KERNEL(cross_entropy_backward);

// Exercise: cross_entropy

/// Start from KN_CROSS_ENTROPY_DEFAULTS. Options made any other way are refused, because an
/// `ignore_index` that was left out would be 0, and class 0 would never be learned.
typedef struct {
    KnReduction reduction; ///< the mean is over the rows that are not ignored: NaN if none is left
    int64_t ignore_index;  ///< any number, a class or not
    float label_smoothing; ///< from 0 to 1
    bool from_defaults;
} KnCrossEntropyOptions;

/// PyTorch's default `ignore_index`: give it as the target of padding.
enum { KN_IGNORE_INDEX = -100 };

#define KN_CROSS_ENTROPY_DEFAULTS                                                                  \
    ((KnCrossEntropyOptions){                                                                      \
        .reduction = KN_REDUCTION_MEAN, .ignore_index = KN_IGNORE_INDEX, .from_defaults = true})

/// The rows' losses, reduced to a scalar, or in the targets' shape for KN_REDUCTION_NONE. Like
/// torch.nn.functional.cross_entropy.
///
/// It records one node, which keeps alive only the logits, the targets, the logsumexps and the
/// number of rows counted. That number stays in a tensor: neither the op nor its rule reads an
/// element, since on a GPU that would mean waiting for the device. Logits that are not contiguous
/// may be copied. Otherwise the gradient is the only tensor of their size that is ever made.
///
/// Fails as the kernel does, and:
///   - on other dtypes, or logits that are a scalar or have no classes;
///   - with the targets' shape in the message, unless it is the logits' without the last size;
///   - unless the options are from the defaults, the smoothing is from 0 to 1, and the reduction is
///     the mean, the sum or none.
KnTensor *kn_cross_entropy_with(KnTensor *logits, KnTensor *targets, KnCrossEntropyOptions options);
void kn_cross_entropy_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

/// With KN_CROSS_ENTROPY_DEFAULTS.
KnTensor *kn_cross_entropy(KnTensor *logits, KnTensor *targets);
