/// Stretch: Kimi delta attention, the layer around the gated delta rule. Its cache does not grow.
///
///     KnModule *layer = kn_delta_attention_new(128, 4);
#pragma once

#include "delta_rule.h"
#include "short_conv.h"

// Exercise: decay

/// Kernel: out = exp(-rate × softplus(z + bias)), where softplus(y) = log(1 + exp(y)).
///
/// z and out are (B, T, C), where any size may be 0. `bias` and `rate` are (C), and no rate is
/// negative. In both kernels all are contiguous float32, and what is written overlaps nothing. For
/// rates up to 100 and any finite z + bias, each result is within 1e-6 of the truth.
void kn_decay_gate_cpu(KnTensor *out, const KnTensor *z, const KnTensor *bias,
                       const KnTensor *rate);
KN_KERNEL(decay_gate);

/// Kernel: writes the three gradients, whatever they held, from `grad`, the gradient of out.
void kn_decay_gate_backward_cpu(KnTensor *grad_z, KnTensor *grad_bias, KnTensor *grad_rate,
                                const KnTensor *grad, const KnTensor *out, const KnTensor *z,
                                const KnTensor *bias, const KnTensor *rate);
KN_KERNEL(decay_gate_backward);

/// `out`, as one node, for any strides. Fails unless the dtypes and shapes are as above.
KnTensor *kn_decay_gate(KnTensor *z, KnTensor *bias, KnTensor *rate);
void kn_decay_gate_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: delta_layer

enum { KN_DELTA_TAPS = 4 };

typedef struct {
    KnModule module;
    int64_t heads, head_size; ///< H and D
} KnDeltaAttention;

/// A KnDeltaAttention of type "DeltaAttention", from (B, T, width) to the same shape, with
/// D = Dv = width / heads. It is causal, and needs no positions. With unit(u) = u / √(u · u + 1e-6)
/// in each head, it computes
///
///     q     = unit(silu(q_conv(q_proj(x)))) / √D
///     k     = unit(silu(k_conv(k_proj(x))))
///     v     = silu(v_conv(v_proj(x)))
///     decay = kn_decay_gate(f_b_proj(f_a_proj(x)), dt_bias, exp(A_log) of each channel's head)
///     beta  = sigmoid(b_proj(x))
///     out   = o_proj(o_norm(kn_delta_rule(q, k, v, decay, beta)) × sigmoid(g_b_proj(g_a_proj(x))))
///
/// Its parameters are "A_log", (H), and then "dt_bias", (width). At first exp(A_log) is uniform
/// from 1 to 16, and the logarithm of softplus(dt_bias) is uniform from log 0.001 to log 0.1. Its
/// children are these, in order, and no Linear has a bias:
///
///     q_proj, q_conv        Linear of width, and ShortConv of KN_DELTA_TAPS
///     k_proj, k_conv        the same
///     v_proj, v_conv        the same
///     f_a_proj, f_b_proj    Linear, width to D, and Linear, D to width
///     g_a_proj, g_b_proj    the same
///     b_proj                Linear, width to H
///     o_norm                RMSNorm of D for every head, eps 1e-5
///     o_proj                Linear of width
///
/// It hands the extras to its children. With extras.cache, it asks that once for a state of
/// (B, H, D, D), and keeps S there.
///
/// Fails unless width >= 1, heads >= 1 divides it, and D <= KN_MAX_KEY_SIZE. Its forward function
/// fails with a mask, or unless x has three dimensions. B or T may be 0.
KnModule *kn_delta_attention_new(int64_t width, int64_t heads);
