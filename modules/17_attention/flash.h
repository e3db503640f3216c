/// FlashAttention as an op. The shapes are in attention.h.
#pragma once

#include "dot_product.h"
#include "flash_kernels.h"

// Exercise: flash

/// An uninitialised tensor of `shape`, (B, H, T, D), with the dtype and device of `like`. It lies
/// *token by token*: it is contiguous once dimensions 1 and 2 are swapped.
KnTensor *kn_empty_by_token(KnShape shape, const KnTensor *like);

/// kn_scaled_dot_product_attention as one node, in memory that grows with Tq + Tk and not Tq × Tk.
/// It fails alike and reserves the same draws, so one seed drops the same weights in both.
///
/// The arguments may have any strides. Neither pass copies the mask, or a tensor whose last stride
/// is 1. The result, and each gradient that the rule makes, lies token by token. So joining its
/// heads again costs no copy.
KnTensor *kn_flash_attention(KnTensor *q, KnTensor *k, KnTensor *v, KnTensor *mask,
                             KnAttentionOptions options);
void kn_flash_attention_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);
