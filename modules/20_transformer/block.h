/// One layer of a transformer, and its parts. Each maps (B, T, C) to the same shape.
///
/// KnTransformerConfig is in runtime/formats/model_config.h: read it first. The functions that take
/// one accept its zeros, fail as kn_complete_config does, and make blank linear layers. So their
/// memory grows with the width, and not with its square.
#pragma once

#include "attention.h"
#include "blank.h"

#include "formats/model_config.h"

// Exercise: config

/// `config` with the zeros of kv_heads, hidden and eps replaced by what they stand for.
///
/// Fails, with the field's name in the message, if one of the five sizes is less than 1, or
/// `hidden` is negative. The layers check the rest.
KnTransformerConfig kn_complete_config(KnTransformerConfig config);

// Exercise: mlp

/// kn_forward_with on the child that `module` has under `name` at this moment.
KnTensor *kn_forward_child(KnModule *module, const char *name, KnTensor *x, KnExtras extras);

/// An "MLP" that computes down(gelu(up(x))), with the tanh form of GELU, on x of (..., width). Its
/// children are the blank linear layers "up", from width to hidden, and then "down".
KnModule *kn_mlp_new(int64_t width, int64_t hidden, bool bias);

// Exercise: swiglu

/// A "SwiGLU" that computes down(silu(gate(x)) × up(x)). Its children are "gate", "up" and "down".
KnModule *kn_swiglu_new(int64_t width, int64_t hidden, bool bias);

// Exercise: parts

/// A layer norm or an RMS norm, with the config's width, eps and no_bias.
KnModule *kn_block_norm_new(KnTransformerConfig config);

/// A causal KnSelfAttention, with the config's width, heads, kv_heads, no_bias, window, rope_theta
/// and dropout. Its four projections are blank, and were never full size.
///
/// Fails where kn_self_attention_new would for these sizes and options.
KnModule *kn_block_attention_new(KnTransformerConfig config);

// Exercise: block

typedef struct {
    KnModule module;
    float dropout;
} KnBlock;

/// A KnBlock of type "Block". Its children are "attention_norm", "attention", "mlp_norm" and "mlp",
/// in that order, and it computes
///
///     h   = x + dropout(attention(attention_norm(x)))
///     out = h + dropout(mlp(mlp_norm(h)))
///
/// It drops only while its `training` is true.
KnModule *kn_block_new(KnTransformerConfig config);
