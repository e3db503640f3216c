#include <stdio.h>

#include "costs.h"
#include "option.h"
#include "transformer.h"

static const KnTransformerConfig TINY = {
    .vocabulary = 65, .context = 64, .width = 128, .layers = 4, .heads = 4};
static const KnTransformerConfig GPT2 = {
    .vocabulary = 50257, .context = 1024, .width = 768, .layers = 12, .heads = 12};

static void measure_training(void) {
    KnScope scope = kn_scope_open();
    KnModule *model = kn_transformer_new(TINY);
    KnOptimizer *optimizer = kn_transformer_adamw(model, 1e-3, KN_ADAMW_DEFAULTS);
    KnDataset *windows = kn_text_windows(kn_arange(65), 64, 1);
    KnBatch batch = kn_fetch(windows, kn_full(KN_SHAPE(12), 0, KN_INT64, KN_CPU), (KnRandom){0});
    KnRecipe recipe = {.loss = kn_cross_entropy};
    printf("first loss of the small model: %.2f\n",
           kn_train_step(model, optimizer, KN_BATCHES(batch), recipe, 0).loss);
    MEASURE("  a training step on 12 x 64 tokens",
            kn_train_step(model, optimizer, KN_BATCHES(batch), recipe, 1));
    kn_scope_close(scope);
}

// Asking again for the same logits runs the last token again.
static void measure_writing(const char *label, KnModule *model) {
    KnScope scope = kn_scope_open();
    KnSession *session = kn_session_new(kn_language_model(model), (KnSessionOptions){0});
    KnTensor *prompt = kn_arange(128), *ids = kn_raw_unsqueeze(prompt, 0);
    kn_feed(session, kn_data(prompt), 128);
    kn_session_logits(session, 1);
    puts(label);
    MEASURE("  128 tokens, all logits", kn_forward(model, ids));
    MEASURE("  128 tokens, the last logits", kn_transformer_predict(model, ids, (KnExtras){0}, 1));
    MEASURE("  one more token", kn_session_logits(session, 1));
    kn_scope_close(scope);
}

static void route_both_ways(KnRouting route(KnTensor *, int64_t), KnTensor *logits, int64_t k) {
    KnTensor *gates = route(logits, k).gates;
    kn_backward_with(gates, kn_detach(gates));
}

static void measure_router(int64_t experts, int64_t k) {
    KnTensor *logits = kn_set_requires_grad(kn_randn(KN_SHAPE(768, experts)), true);
    printf("routing 768 tokens to %lld of %lld experts, both passes\n", (long long)k,
           (long long)experts);
    MEASURE("  from ordinary ops", route_both_ways(kn_route, logits, k));
    MEASURE("  fused", route_both_ways(kn_fused_route, logits, k));
}

static void measure_mlp(const char *label, int64_t hidden, int64_t experts, int64_t active) {
    KnTransformerConfig config = TINY;
    config.hidden = hidden;
    KnModule *model =
        kn_hybrid_new(config, (KnHybridOptions){.experts = experts, .active = active});
    KnModule *layer = kn_get_submodule(model, "blocks.0.mlp");
    KnTensor *x = kn_set_requires_grad(kn_randn(KN_SHAPE(768, config.width)), true);
    MEASURE(label, kn_backward_with(kn_forward(layer, x), kn_detach(x)));
}

static void measure_experts(void) {
    KnScope scope = kn_scope_open();
    measure_router(8, 2);
    measure_router(64, 8);
    puts("768 tokens of width 128, both passes");
    measure_mlp("  an MLP of 512", 512, 0, 0);
    measure_mlp("  2 of 8 experts of 256", 256, 8, 2);
    measure_mlp("  8 of 8", 256, 8, 8);
    kn_scope_close(scope);
}

int main(void) {
    if (kn_option_stretch())
        measure_experts();
    measure_training();
    kn_set_grad_enabled(false);
    MEASURE("a blank GPT-2", kn_blank_transformer(GPT2));
    KnModule *model = kn_eval(kn_transformer_new(GPT2));
    measure_writing("GPT-2 in float32", model);
    kn_quantize_model(model, KN_DEFAULT_BLOCK);
    measure_writing("GPT-2 in int8", model);
    return 0;
}
