/// Attention as it is defined, from ordinary ops, whose rules give it its gradients. It holds a
/// number for every pair of a query and a key. The shapes are in attention.h.
#pragma once

#include "masks.h"

// Exercise: checks

/// (B, H, Tq, Tk), for a q and a k that fit together.
KnShape kn_weights_shape(const KnTensor *q, const KnTensor *k);

/// Fails, naming `op`, if the window is negative or is set without `causal`, or unless
/// 0 <= dropout <= 1.
void kn_check_attention_options(const char *op, KnAttentionOptions options);

/// Returns `options`, with a scale of 0 replaced by 1 / √D. `v` and `mask` may be NULL.
///
/// Fails, naming `op`, unless the dtypes and shapes are as attention.h says; the message has the
/// shape that does not fit. Also fails as kn_check_attention_options does.
KnAttentionOptions kn_check_attention(const char *op, const KnTensor *q, const KnTensor *k,
                                      const KnTensor *v, const KnTensor *mask,
                                      KnAttentionOptions options);

// Exercise: weights

/// (B, H, Tq, Tk): for each query, the softmax of scale × q · k over the keys that it sees, and 0
/// for the others. Nothing is dropped. Fails as kn_check_attention does.
KnTensor *kn_attention_weights(KnTensor *q, KnTensor *k, KnTensor *mask,
                               KnAttentionOptions options);

// Exercise: dot_product

/// For each query, the sum of the values times its weights, after those have been through
/// kn_dropout as one (B, H, Tq, Tk) tensor. Like torch.nn.functional.scaled_dot_product_attention
/// with enable_gqa. Fails as kn_check_attention does.
KnTensor *kn_scaled_dot_product_attention(KnTensor *q, KnTensor *k, KnTensor *v, KnTensor *mask,
                                          KnAttentionOptions options);
