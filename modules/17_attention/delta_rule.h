/// Stretch: the gated delta rule of Kimi Linear. In place of past keys and values, each head of
/// each sequence has one matrix S, (D, Dv), which every token changes and then reads:
///
///     S   = diag(decay) S              each row fades at its own rate
///     S   = S + beta k (v - Sᵀ k)ᵀ     what S holds for k moves towards v
///     out = Sᵀ q
///
/// Here the tokens come before the heads. All are float32:
///
///     q, k, decay   (B, T, H, D)       B and T may be 0, and 1 <= D <= KN_MAX_KEY_SIZE
///     v, out        (B, T, H, Dv)      H and Dv are at least 1
///     beta          (B, T, H)
///     state         (B, H, D, Dv)      S before the first token, and afterwards S after the last
///
/// A decay may be exactly 0. The kernels' tensors are contiguous, and what they write overlaps
/// nothing. They share the heads among threads, and any number of threads gives the same bits.
#pragma once

#include "masks.h"

enum { KN_MAX_KEY_SIZE = 256 };

// Exercise: delta_forward

/// Kernel: writes `out`, and brings `state` up to date. With a NULL `state`, S starts as zeros.
void kn_delta_rule_cpu(KnTensor *out, KnTensor *state, const KnTensor *q, const KnTensor *k,
                       const KnTensor *v, const KnTensor *decay, const KnTensor *beta);
KN_KERNEL(delta_rule);

// Exercise: delta_backward

/// Kernel: writes all five gradients, whatever they held, from `grad`, the gradient of out. S
/// started as zeros. Each thread holds at most 100 + T / 16 matrices of S's size, with Dv rounded
/// up to whole vectors.
void kn_delta_rule_backward_cpu(KnTensor *grad_q, KnTensor *grad_k, KnTensor *grad_v,
                                KnTensor *grad_decay, KnTensor *grad_beta, const KnTensor *grad,
                                const KnTensor *q, const KnTensor *k, const KnTensor *v,
                                const KnTensor *decay, const KnTensor *beta);
KN_KERNEL(delta_rule_backward);

// Exercise: delta_rule

/// `out`, as one node that saves only the five inputs, which may have any strides. `state` is NULL,
/// or is overwritten as by the kernel.
///
/// Fails unless the dtypes and shapes are as above. With a `state` it also fails unless that is
/// contiguous, or if kn_needs_grad is true of any input.
KnTensor *kn_delta_rule(KnTensor *q, KnTensor *k, KnTensor *v, KnTensor *decay, KnTensor *beta,
                        KnTensor *state);
void kn_delta_rule_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);
