/// Stretch: multi-head latent attention, as in DeepSeek-V2. All of a token's keys and values are
/// made from one short *latent* vector, so that is all a cache need hold, with one rotary key.
///
///     KnModule *layer = kn_latent_attention_new(128, 4, (KnLatentOptions){.latent = 32});
///
/// The two ops compute one function. With L numbers in a latent and R in the rotary key:
///
///     q        (B, H, Tq, D + R)    in each head, D numbers of content and then R turned ones
///     entries  (B, 1, Tk, L + R)    for each token, its latent c and then its turned key r
///     k_up     (H × D, L)           head h's key is its D rows of k_up times c, followed by r
///     v_up     (H × Dv, L)          head h's value is its Dv rows of v_up times c
///     result   (B, H, Tq, Dv)       kn_flash_attention of q and those keys and values
///
/// All are float32, with any strides. B, Tq and Tk may be 0, and the other sizes are at least 1.
/// Both ops are differentiable in all four, and a scale of 0 stands for 1 / √(D + R).
#pragma once

#include "self_attention.h"

// Exercise: expanded

/// Fails, naming `op` and the shapes, unless they fit together as above.
void kn_check_latent(const char *op, const KnTensor *q, const KnTensor *entries,
                     const KnTensor *k_up, const KnTensor *v_up);

/// The result, by making every head's keys and values. Fails as kn_check_latent and
/// kn_flash_attention do.
KnTensor *kn_expanded_attention(KnTensor *q, KnTensor *entries, KnTensor *k_up, KnTensor *v_up,
                                KnTensor *mask, KnAttentionOptions options);

// Exercise: absorbed

/// The result, with k_up applied to the queries and v_up to the weighted sums. It fails alike. If
/// the last stride of `entries` is 1, the forward pass makes no tensor that grows with Tk.
KnTensor *kn_absorbed_attention(KnTensor *q, KnTensor *entries, KnTensor *k_up, KnTensor *v_up,
                                KnTensor *mask, KnAttentionOptions options);

// Exercise: latent

typedef struct {
    int64_t latent;    ///< L; 0 stands for width / 4, rounded up
    int64_t rope_size; ///< R, which is even; 0 stands for D / 2, rounded up to an even number
    double rope_theta; ///< 0 stands for 10,000
    float dropout;     ///< of the weights, while the layer's `training` is true
} KnLatentOptions;

typedef struct {
    KnModule module;
    int64_t heads;
    KnLatentOptions options; ///< with its zeros filled in
} KnLatentAttention;

/// A causal KnLatentAttention of type "LatentAttention", from (B, T, width) to the same shape, with
/// D = Dv = width / heads. Its parameters are "k_up" and then "v_up", which start as the weights of
/// Linear layers do. Its children are these, in order, and no Linear has a bias:
///
///     q_proj       Linear, width to H × D      the queries' content
///     q_rope_proj  Linear, width to H × R      their other part, turned by kn_positions
///     kv_proj      Linear, width to L
///     kv_norm      RMSNorm of L, eps 1e-6      c is kv_norm(kv_proj(x))
///     k_rope_proj  Linear, width to R          r, turned likewise
///     o_proj       Linear, H × D to width      of the joined heads
///
/// It uses extras.mask as kn_attend does. With extras.cache, it calls `update` once, with the
/// entries as keys and values of size 0, and never expands what comes back.
///
/// Fails unless width >= 1, heads >= 1 divides it, no option is negative, R is even and the dropout
/// is valid. Its forward function fails as kn_positions does, or on a cache that `forgets`.
KnModule *kn_latent_attention_new(int64_t width, int64_t heads, KnLatentOptions options);
