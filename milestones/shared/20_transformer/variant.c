#include "variant.h"

#include <stdio.h>

#include "clock.h"
#include "option.h"

enum { LONG_TEXT = 2048, BURST = 8, BURSTS = 8 };

static const Variant VARIANTS[] = {
    {.name = "multi-head"},
    {.name = "multi-query", .kv_heads = 1},
    {.name = "grouped-query", .kv_heads = 2},
    {.name = "latent", .hybrid = {.layers = "L"}, .more_bytes_a_token = 8000},
    {.name = "sliding-window", .window = 16},
    {.name = "block-sparse",
     .hybrid = {.layers = "S", .sparse = {.block = 8, .local = 2, .global = 1}}},
    {.name = "delta", .hybrid = {.layers = "D"}, .more_bytes_a_token = 32000},
    {.name = "hybrid", .hybrid = {.layers = "DDDL"}, .more_bytes_a_token = 26000},
    {.name = "experts",
     .hybrid = {.layers = "A", .experts = 8, .active = 2},
     .more_bytes_a_token = 16000},
    {0},
};

const Variant *variant_named(const char *name) {
    const char *choices = "";
    const Variant *variant = VARIANTS;
    for (; variant->name && strcmp(variant->name, name) != 0; variant++)
        choices = kn_scope_format("%s %s", choices, variant->name);
    kn_require(variant->name, "VARIANT", "got \"%s\", expected one of%s", name, choices);
    return variant;
}

const Variant *variant_option(void) {
    const char *name = kn_option("VARIANT", NULL);
    if (!name)
        return NULL;
    const Variant *variant = variant_named(name);
    kn_require(!variant->hybrid.layers || kn_option_stretch(), "VARIANT",
               "%s is made of stretch exercises: add STRETCH=1 once you have written them", name);
    return variant;
}

KnModule *variant_new(const Variant *variant, KnTransformerConfig config) {
    config.rope_theta = 10000;
    config.kv_heads = variant->kv_heads;
    config.window = variant->window;
    if (variant->hybrid.experts) // so that a token meets as many weights as it does in one MLP
        config.hidden = 4 * config.width / variant->hybrid.active;
    return variant->hybrid.layers ? kn_hybrid_new(config, variant->hybrid)
                                  : kn_transformer_new(config);
}

// Rotary positions have no table to run out of, so it can go past the context that it trained on.
static KnSession *long_session(const Variant *variant, KnModule *model) {
    KnLanguageModel language = kn_language_model(model);
    KnSessionOptions options = {.chunk = language.context};
    language.window = variant->window;
    language.context = variant->window ? 0 : LONG_TEXT + BURST * BURSTS;
    return kn_session_new(language, options);
}

// Feeds the text until the session has `length` tokens, and times the fastest of a few bursts.
static double tokens_a_second(KnSession *session, int64_t length, const int64_t *text,
                              int64_t count) {
    while (session->length < length)
        kn_feed(session, text + session->length % count, 1);
    double best = 0;
    for (int i = 0; i < BURSTS; i++) {
        double start = kn_now();
        kn_generate(session,
                    (KnGenerateOptions){.sampling = {.temperature = 0.8F}, .max_tokens = BURST});
        best = fmax(best, BURST / (kn_now() - start));
    }
    return best;
}

static void report_experts(KnModule *model, const int64_t *text, int64_t count) {
    const KnTransformerConfig *config = &((KnTransformer *)model)->config;
    int64_t length = kn_min(config->context, count);
    int64_t rows = kn_min(LONG_TEXT + length - 1, count) / length;
    kn_forward(model, kn_tensor(text, KN_SHAPE(rows, length), KN_INT64));
    for (int i = 0; i < config->layers; i++) {
        const KnMixture *layer =
            (KnMixture *)kn_get_submodule(model, kn_scope_format("blocks.%d.mlp", i));
        const int64_t *counts = kn_cpu_elements(layer->counts);
        printf("Layer %d shares its work among the experts as", i);
        for (int64_t e = 0; e < kn_numel(layer->counts->shape); e++)
            printf(" %.0f%%", 100 * (double)counts[e] / (double)(rows * length * layer->active));
        puts(".");
    }
}

void report_variant(const Variant *variant, KnModule *model, const int64_t *text, int64_t count) {
    KnScope scope = kn_scope_open();
    bool was_recording = kn_set_grad_enabled(false);
    if (variant->hybrid.experts)
        report_experts(model, text, count);
    KnSession *session = long_session(variant, model);
    double early = tokens_a_second(session, 1, text, count);
    double late = tokens_a_second(session, LONG_TEXT, text, count);
    KnCacheBytes bytes = kn_kv_cache_bytes(session->cache);
    int64_t total = bytes.per_token * (variant->window ? variant->window : LONG_TEXT) + bytes.fixed;
    printf("Its cache takes %lld bytes a token and %lld of state: %lld bytes after %d tokens.\n"
           "It writes %.0f tokens a second at first, and %.0f after %d.\n",
           (long long)bytes.per_token, (long long)bytes.fixed, (long long)total, LONG_TEXT, early,
           late, LONG_TEXT);
    kn_set_grad_enabled(was_recording);
    kn_scope_close(scope);
}
