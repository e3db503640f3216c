/// Stretch: the router of a mixture of experts, which sends each of N tokens to k of E experts.
///
///     KnRouting routing = kn_fused_route(logits, 2);
///     KnTensor *penalty = kn_balance_loss(logits, routing.experts);
///
///     logits    (N, E)   float32: how well each expert suits each token. N may be 0
///     experts   (N, k)   int64: the k with the largest logits, largest first.
///                        In a tie, the lower expert comes first
///     gates     (N, k)   float32: the softmax of those k logits alone, as in Mixtral
///
/// That is promised for logits within ±1e30. With any others, NaN too, each of `experts` is still
/// from 0 to E - 1. The ops take any strides. The kernels' tensors are contiguous, and what they
/// write overlaps nothing.
#pragma once

#include "attention.h"

/// The innermost scope owns both. The gates are differentiable in the logits that were chosen.
typedef struct {
    KnTensor *experts, *gates;
} KnRouting;

// Exercise: route

/// Fails, naming `op`, unless `logits` is a float32 matrix and 1 <= k <= E.
void kn_check_routing(const char *op, const KnTensor *logits, int64_t k);

/// The routing, from ordinary ops. It may leave their results in the caller's scope. Fails as
/// kn_check_routing does.
KnRouting kn_route(KnTensor *logits, int64_t k);

// Exercise: fused_route

/// Kernel: writes `experts` and `gates`, whose shape gives k. It allocates nothing.
void kn_route_cpu(KnTensor *experts, KnTensor *gates, const KnTensor *logits);
KN_KERNEL(route);

/// Kernel: writes all of `grad_logits`, whatever it held, from `grad`, the gradient of the gates.
void kn_route_backward_cpu(KnTensor *grad_logits, const KnTensor *grad, const KnTensor *experts,
                           const KnTensor *gates);
KN_KERNEL(route_backward);

/// What kn_route gives, as one node that does not keep the logits. On contiguous tensors each pass
/// is one launch. It fails alike.
KnRouting kn_fused_route(KnTensor *logits, int64_t k);
void kn_fused_route_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: balance

/// The Switch Transformer's load-balancing loss, a scalar: E × the sum over experts of f × p.
///
///     f   the expert's share of all N × k choices, which has no gradient
///     p   the mean, over the tokens, of its probability in the softmax of all E logits
///
/// It is 1 if the choices are spread evenly, and 0 if N is 0. Hugging Face's is k times this.
///
/// Fails unless `experts` is an int64 matrix of N rows, as kn_check_routing does with its k, and on
/// an expert that is out of range.
KnTensor *kn_balance_loss(KnTensor *logits, const KnTensor *experts);
