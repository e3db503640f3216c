/// Stretch: a transformer whose blocks are not all alike. As in Kimi Linear, three layers of delta
/// attention and then a latent one, over and over:
///
///     KnModule *model = kn_hybrid_new(config, (KnHybridOptions){.layers = "DDDL"});
///
/// It uses module 17's stretch exercises.
#pragma once

#include "mixture.h"
#include "model.h"

// Exercise: hybrid

typedef struct {
    /// A letter for each block's attention, which start again when they run out. NULL is "A".
    ///
    ///     A   kn_block_attention_new of the config
    ///     W   the same, with `window` in place of the config's
    ///     S   the same as A with no window, and with `sparse` laid over it
    ///     L   latent attention, with `latent`, but with the config's dropout
    ///     D   Kimi delta attention
    const char *layers;
    int64_t window;
    KnBlockPattern sparse;
    KnLatentOptions latent;
    int64_t experts, active; ///< of a Mixture in the place of each MLP; both 0 keeps the MLPs
} KnHybridOptions;

/// The attention layer for one letter, of the config's width and heads.
///
/// Fails, with the letter in the message, if it is none of the five, or is W with a window under 1.
/// Otherwise it fails as that layer's constructor does.
KnModule *kn_hybrid_attention_new(KnTransformerConfig config, KnHybridOptions options, char letter);

/// A KnTransformer with those layers in its blocks, ready to train. It has the starting values of
/// kn_init_transformer, except that each "ShortConv" has those of a new one.
///
/// Fails if `layers` is empty or has more letters than there are blocks, and as the layers do.
KnModule *kn_hybrid_new(KnTransformerConfig config, KnHybridOptions options);
