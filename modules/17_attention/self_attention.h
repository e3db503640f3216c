/// The layer in which the tokens of one sequence attend to each other. For GPT-2 and for SmolLM2:
///
///     kn_self_attention_new(768, 12, (KnSelfAttentionOptions){.causal = true});
///     kn_self_attention_new(576, 9, (KnSelfAttentionOptions){
///         .causal = true, .kv_heads = 3, .no_bias = true, .rope_theta = 100000});
#pragma once

#include "flash.h"

/// (KnSelfAttentionOptions){0} gives the defaults of torch.nn.MultiheadAttention.
typedef struct {
    int64_t kv_heads;  ///< Hkv; 0 stands for H, and 1 is multi-query attention
    bool no_bias;      ///< in all four projections
    bool causal;       ///< a model that predicts the next token needs this
    int64_t window;    ///< as in KnAttentionOptions
    double rope_theta; ///< turns queries and keys by their positions; 0 does not
    float dropout;     ///< of the weights, while the layer's `training` is true
} KnSelfAttentionOptions;

/// Both are (B, Hkv, tokens, D), with any strides.
typedef struct {
    KnTensor *keys, *values;
} KnKeysValues;

typedef struct KnSelfAttention KnSelfAttention;

/// Another way for a layer's queries to attend over `all` its keys and values.
typedef KnTensor *KnAttentionOp(const KnSelfAttention *layer, KnTensor *q, KnKeysValues all,
                                KnExtras extras, KnAttentionOptions options);

struct KnSelfAttention {
    KnModule module;
    int64_t heads, head_size;       ///< H and D
    KnSelfAttentionOptions options; ///< with kv_heads filled in; read on every call
    bool keep_weights;              ///< starts false; set it to have each call fill `weights`
    KnTensor *weights;              ///< retained, or NULL
    KnAttentionOp *op;              ///< starts NULL
};

typedef struct KnCache KnCache;

/// Stores the keys and values that `layer` has just made, and returns all that its queries should
/// attend over, owned by the innermost scope or by the cache.
///
/// They are oldest first, and end with the fresh ones. A cache for a window may leave out those
/// that no fresh query can see. If there is one query, no mask and no key outside its window, the
/// order does not matter, so a ring buffer can be returned as it lies.
typedef KnKeysValues KnCacheUpdate(KnCache *cache, const KnModule *layer, KnKeysValues fresh);

/// For a layer that sums up the past in a *state* of fixed size, and stores no keys. Counts the
/// tokens of x, the layer's input of (B, T, C), and returns the state for the layer to overwrite.
///
/// That is contiguous float32 of `shape`, on x's device, and the cache owns it. It is zeros if no
/// token came before these. A state cannot be taken back to an earlier token, except to none.
typedef KnTensor *KnCacheState(KnCache *cache, const KnModule *layer, const KnTensor *x,
                               KnShape shape);

/// What KnExtras.cache points to: a counted struct that starts with this. Module 18 builds one. All
/// of a model's layers get the same cache, which tells them apart by their addresses.
struct KnCache {
    KnObject object;
    KnCacheUpdate *update;
    KnCacheState *state;
    bool forgets; ///< it is a cache for a window
};

// Exercise: heads

/// width / heads. Fails, naming `op` and both, unless width >= 1, and heads >= 1 divides it.
int64_t kn_head_size(const char *op, int64_t width, int64_t heads);

/// (B, T, heads × D) as (B, heads, T, D), where head h is features h × D up to (h + 1) × D. It is
/// differentiable, and a view if x is contiguous. B or T may be 0.
///
/// Fails unless x has three dimensions, and heads >= 1 divides the last.
KnTensor *kn_split_heads(KnTensor *x, int64_t heads);

/// The reverse, which is a view if x lies token by token. Fails unless x has four dimensions.
KnTensor *kn_join_heads(KnTensor *x);

// Exercise: attend

/// The middle of the layer: kn_flash_attention of q, which is (B, H, T, D), with extras.mask and
/// the layer's options and mode. `x` is the layer's input, (B, T, width).
///
///   - With a rope_theta, q and the fresh keys are first turned by kn_positions(x, extras). The
///     turned tensors, and the gradients that come back through the turn, lie token by token.
///   - With extras.cache, its `update` is then called once, and the queries attend over what that
///     returns. A mask must cover those keys.
///   - With keep_weights, `weights` is replaced by this call's kn_attention_weights, with no graph.
///   - If the layer has an `op`, that is called in place of kn_flash_attention.
KnTensor *kn_attend(KnSelfAttention *layer, const KnTensor *x, KnTensor *q, KnKeysValues fresh,
                    KnExtras extras);

// Exercise: layer

/// A KnSelfAttention of type "SelfAttention", from (B, T, width) to the same shape, with
/// D = width / heads. Its children are new Linear layers, in this order:
///
///     q_proj    width to H × D          v_proj    width to Hkv × D
///     k_proj    width to Hkv × D        o_proj    H × D to width
///
/// It calls them through kn_forward, so any module may take the place of one. Between them stands
/// kn_attend, and neither pass makes a copy to split or join the heads. Its destructor releases
/// `weights`.
///
/// Fails unless width >= 1, heads >= 1 divides it, kv_heads >= 0 divides heads, the window and
/// dropout are valid, and rope_theta is 0, or positive with an even D. Its forward function fails
/// unless x has three dimensions. B or T may be 0.
KnModule *kn_self_attention_new(int64_t width, int64_t heads, KnSelfAttentionOptions options);
