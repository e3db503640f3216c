/// Two next-token models: a probe that notes how it is called, and a small real one.
#pragma once

#include "inference.h"
#include "test.h"

enum { VOCABULARY = 10, MOST_CALLS = 8 };

typedef struct {
    int64_t count, last, token, position; ///< the token and the position are the first
    int64_t live_bytes;
} Call;

/// Its likeliest token is the one after the last: after 9, 0. Each key that it caches is a token.
typedef struct {
    KnModule module;
    int n_calls, n_tokens;
    Call calls[MOST_CALLS]; ///< the first few
    int passes;             ///< how often one call uses the cache
    bool ignores_last, returns_nothing, returns_a_batch;
    size_t scratch; ///< bytes that each call leaves in the innermost scope
} Probe;

static inline KnTensor *probe_predict(KnModule *module, KnTensor *tokens, KnExtras extras,
                                      int64_t last) {
    Probe *probe = (Probe *)module;
    int64_t count = elements(tokens->shape);
    expect(count > 0 && extras.positions && extras.cache && !extras.mask,
           "the model needs a token, positions, a cache and no mask");
    expect_shape(tokens->shape, KN_SHAPE(1, count));
    expect_shape(extras.positions->shape, KN_SHAPE(count));
    expect(last >= 0 && last <= count, "the model was asked for the last %lld of %lld tokens",
           (long long)last, (long long)count);
    expect(!kn_is_grad_enabled(), "the model ran with recording on");
    if (probe->n_calls < MOST_CALLS)
        probe->calls[probe->n_calls] = (Call){count, last, (int64_t)get(tokens, 0),
                                              (int64_t)get(extras.positions, 0), live_bytes()};
    probe->n_calls++;
    probe->n_tokens += (int)count;
    kn_scope_alloc(probe->scratch);
    KnTensor *keys = assign(filled(KN_SHAPE(1, 1, count, 1), KN_FLOAT32, 0), tokens);
    KnCache *cache = extras.cache;
    for (int i = 0; i < probe->passes; i++)
        cache->update(cache, module, (KnKeysValues){keys, keys});
    if (probe->returns_nothing)
        return NULL;
    if (probe->returns_a_batch)
        return filled(KN_SHAPE(2, last, VOCABULARY), KN_FLOAT32, 0);
    int64_t rows = probe->ignores_last ? count : last;
    KnTensor *logits = rows ? filled(KN_SHAPE(1, rows, VOCABULARY), KN_FLOAT32, 0) : NULL;
    for (int64_t i = 0; i < rows; i++)
        set(logits, i * VOCABULARY + ((int64_t)get(tokens, count - rows + i) + 1) % VOCABULARY, 1);
    return logits;
}

static inline KnLanguageModel probe_model(int context, int window) {
    given(window ? "window = %d" : "context = %d", window ? window : context);
    Probe *probe = kn_module_new(sizeof *probe, "Probe", NULL, NULL);
    probe->module.training = false;
    probe->passes = 1;
    return (KnLanguageModel){&probe->module, probe_predict, context, window, test_device()};
}

static inline Probe *probe_of(const KnSession *session) {
    return (Probe *)session->model.module;
}

static inline KnTensor *small_predict(KnModule *module, KnTensor *tokens, KnExtras extras,
                                      int64_t last) {
    KnTensor *x = kn_forward_with(kn_get_submodule(module, "embed"), tokens, extras);
    x = kn_add(x, kn_forward_with(kn_get_submodule(module, "first"), x, extras));
    x = kn_add(x, kn_forward_with(kn_get_submodule(module, "second"), x, extras));
    x = kn_slice(x, 1, x->shape.size[1] - last, KN_END, 1);
    return kn_forward(kn_get_submodule(module, "head"), x);
}

/// Two layers of attention with two heads. The positions are learned unless there is a rope_theta.
/// The weights are drawn here, so they do not depend on how any module draws its own.
static inline KnLanguageModel small_model(int context, KnSelfAttentionOptions options) {
    enum { WIDTH = 4 };
    options.causal = options.no_bias = true;
    given("a model of two layers, with %s positions, kv_heads = %d, window = %d, context = %d",
          options.rope_theta > 0 ? "rotary" : "learned", (int)options.kv_heads, (int)options.window,
          context);
    KnModule *module = kn_module_new(sizeof *module, "Small", NULL, NULL);
    KnModule *embed = kn_embedding_new(VOCABULARY, WIDTH);
    if (options.rope_theta == 0)
        embed = kn_sequential_new(KN_MODULES(embed, kn_learned_positions_new(context, WIDTH)));
    kn_register_module(module, "embed", embed);
    kn_register_module(module, "first", kn_self_attention_new(WIDTH, 2, options));
    kn_register_module(module, "second", kn_self_attention_new(WIDTH, 2, options));
    kn_register_module(module, "head", kn_linear_new(WIDTH, VOCABULARY, false));
    KnTensors weights = kn_parameters(module);
    for (int i = 0; i < weights.count; i++)
        for (int64_t j = 0, n = elements(weights.at[i]->shape); j < n; j++)
            ((float *)kn_data(weights.at[i]))[j] = (float)draw_real(-0.8, 0.8);
    if (test_device() != KN_CPU)
        kn_to(module, test_device());
    return (KnLanguageModel){kn_eval(module), small_predict, context, context ? 0 : options.window,
                             test_device()};
}
