/// VARIANT=: the same small GPT with another kind of attention, or with a mixture of experts.
#pragma once

#include "transformer.h"

typedef struct {
    const char *name;
    int64_t kv_heads, window;   ///< for the config
    KnHybridOptions hybrid;     ///< if it has `layers`, the variant is a stretch exercise
    int64_t more_bytes_a_token; ///< that a training step keeps, beyond the plain model's
} Variant;

/// Fails, with the choices, if there is none.
const Variant *variant_named(const char *name);

/// The one that VARIANT= names, or NULL. Fails on another name, or if it needs files that were not
/// built.
const Variant *variant_option(void);

/// A model to train. Every variant has rotary positions, so that they differ in one thing alone.
KnModule *variant_new(const Variant *variant, KnTransformerConfig config);

/// Prints what the model's cache takes and how fast it writes, and how busy any experts are on the
/// `count` tokens of `text`. The model is in eval mode.
void report_variant(const Variant *variant, KnModule *model, const int64_t *text, int64_t count);
