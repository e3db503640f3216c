#include <stdio.h>

#include "attention.h"
#include "costs.h"
#include "option.h"

typedef KnTensor *Attention(KnTensor *q, KnTensor *k, KnTensor *v, KnTensor *mask,
                            KnAttentionOptions options);

static KnTensor *new_leaf(const KnTensor *values) {
    return kn_set_requires_grad(kn_detach(values), true);
}

// Forward and backward, on new leaves so that no gradient is left from the run before.
static void both_passes(Attention *attention, KnTensor *x, int64_t window) {
    KnTensor *q = kn_split_heads(new_leaf(x), 4), *k = kn_split_heads(new_leaf(x), 4);
    KnTensor *v = kn_split_heads(new_leaf(x), 4);
    KnTensor *out =
        attention(q, k, v, NULL, (KnAttentionOptions){.causal = true, .window = window});
    kn_backward_with(kn_join_heads(out), x);
}

// One new token, in each layer of a model with SmolLM2's heads and 2,048 tokens in its cache.
static void decode(KnTensor *q, const KnTensor *cache) {
    for (int64_t i = 0; i < cache->shape.size[0]; i += 2)
        kn_flash_attention(q, kn_raw_select(cache, 0, i), kn_raw_select(cache, 0, i + 1), NULL,
                           (KnAttentionOptions){.causal = true});
}

static void train_layer(KnModule *layer, KnTensor *x) {
    kn_backward_with(kn_forward(layer, new_leaf(x)), x);
}

static void measure_layers(KnTensor *x, KnBlockPattern pattern) {
    KnSelfAttentionOptions options = {.causal = true, .no_bias = true, .rope_theta = 10000};
    KnModule *dense = kn_self_attention_new(128, 4, options);
    KnModule *layers[] = {dense, kn_latent_attention_new(128, 4, (KnLatentOptions){0}),
                          kn_block_sparse_new(dense, pattern), kn_delta_attention_new(128, 4)};
    for (int i = 0; i < 4; i++) {
        const char *label =
            kn_scope_format("%s, %s", kn_shape_text(x->shape).text, layers[i]->type);
        MEASURE(label, train_layer(layers[i], x));
    }
}

// One new token after 8,192, in one layer with 16 heads of 64.
static void measure_decoding(void) {
    KnAttentionOptions causal = {.causal = true};
    KnTensor *q = kn_randn(KN_SHAPE(1, 16, 1, 64)), *k = kn_rand(KN_SHAPE(1, 16, 8192, 64));
    KnTensor *v = kn_rand(k->shape);
    MEASURE("one token, dense", kn_flash_attention(q, k, v, NULL, causal));
    MEASURE("one token, block-sparse",
            kn_block_sparse_attention(q, k, v, (KnBlockPattern){64, 4, 1, 16}, causal));
    KnTensor *wide = kn_randn(KN_SHAPE(1, 16, 1, 96)), *up = kn_randn(KN_SHAPE(1024, 256));
    KnTensor *entries = kn_rand(KN_SHAPE(1, 1, 8192, 288));
    MEASURE("one token, latent, expanded",
            kn_expanded_attention(wide, entries, up, up, NULL, causal));
    MEASURE("one token, latent, absorbed",
            kn_absorbed_attention(wide, entries, up, up, NULL, causal));
    KnTensor *token = kn_full(KN_SHAPE(1, 1, 16, 64), 0.125, KN_FLOAT32, KN_CPU);
    KnTensor *beta = kn_rand(KN_SHAPE(1, 1, 16)), *state = kn_zeros(KN_SHAPE(1, 16, 64, 64));
    MEASURE("one token, delta rule", kn_delta_rule(token, token, token, token, beta, state));
}

int main(void) {
    KnTensor *batch = kn_randn(KN_SHAPE(12, 64, 128)), *page = kn_randn(KN_SHAPE(1, 2048, 128));
    KnTensor *book = kn_randn(KN_SHAPE(1, 8192, 128));
    KnScope warm_up = kn_scope_open(); // the first use of this much memory mostly times the system
    both_passes(kn_scaled_dot_product_attention, page, 0);
    kn_scope_close(warm_up);
    MEASURE("12 x 64, plain", both_passes(kn_scaled_dot_product_attention, batch, 0));
    MEASURE("12 x 64, flash", both_passes(kn_flash_attention, batch, 0));
    MEASURE("2,048, plain", both_passes(kn_scaled_dot_product_attention, page, 0));
    MEASURE("2,048, flash", both_passes(kn_flash_attention, page, 0));
    MEASURE("8,192, flash", both_passes(kn_flash_attention, book, 0));
    MEASURE("8,192, window 256", both_passes(kn_flash_attention, book, 256));

    KnTensor *q = kn_randn(KN_SHAPE(1, 9, 1, 64)), *cache = kn_rand(KN_SHAPE(60, 1, 3, 2048, 64));
    MEASURE("decoding over 94 MB", decode(q, cache));
    MEASURE("adding up 94 MB", kn_raw_reduce(KN_SUM, cache, KN_ALL_DIMS, false));
    if (!kn_option_stretch())
        return 0;
    measure_layers(batch, (KnBlockPattern){16, 2, 1, 0});
    measure_layers(book, (KnBlockPattern){64, 4, 1, 16});
    measure_decoding();
}
