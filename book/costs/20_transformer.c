#include <stdio.h>

#include "costs.h"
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

int main(void) {
    measure_training();
    kn_set_grad_enabled(false);
    MEASURE("a blank GPT-2", kn_blank_transformer(GPT2));
    KnModule *model = kn_eval(kn_transformer_new(GPT2));
    measure_writing("GPT-2 in float32", model);
    kn_quantize_model(model, KN_DEFAULT_BLOCK);
    measure_writing("GPT-2 in int8", model);
    return 0;
}
