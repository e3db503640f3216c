#include <stdlib.h>

#include "costs.h"
#include "inference.h"

enum { VOCABULARY = 50257, WIDTH = 128, LAYERS = 4, CONTEXT = 2048 };

static int descending(const void *a, const void *b) {
    float x = *(const float *)a, y = *(const float *)b;
    return (x < y) - (x > y);
}

static void measure_samplers(void) {
    KnTensor *logits = kn_mul_scalar(kn_randn(KN_SHAPE(VOCABULARY)), 3);
    MEASURE("greedy", kn_sample(logits, (KnSampling){0}, kn_random_reserve(1)));
    MEASURE("temperature", kn_sample(logits, (KnSampling){1, 0, 0}, kn_random_reserve(1)));
    MEASURE("and top-k 40", kn_sample(logits, (KnSampling){1, 40, 0}, kn_random_reserve(1)));
    MEASURE("and top-p 0.9", kn_sample(logits, (KnSampling){1, 0, 0.9f}, kn_random_reserve(1)));
    MEASURE("qsort alone",
            qsort(kn_data(kn_raw_clone(logits)), VOCABULARY, sizeof(float), descending));
}

// Layers of attention between an embedding and a head, which is all that the cache affects.
static KnModule *model_new(int64_t window) {
    KnModule *model = kn_module_new(sizeof *model, "Model", NULL, NULL);
    KnModule *tokens = kn_embedding_new(VOCABULARY, WIDTH);
    KnModule *body = kn_register_module(model, "body", kn_sequential_new(KN_MODULES(tokens)));
    KnSelfAttentionOptions options = {.causal = true, .window = window, .rope_theta = 10000};
    for (int i = 1; i <= LAYERS; i++)
        kn_register_module(body, kn_scope_format("%d", i),
                           kn_self_attention_new(WIDTH, 4, options));
    kn_register_module(model, "head", kn_tied_head_new(tokens));
    return kn_eval(model);
}

static KnTensor *predict(KnModule *model, KnTensor *tokens, KnExtras extras, int64_t last) {
    KnTensor *x = kn_forward_with(kn_get_submodule(model, "body"), tokens, extras);
    x = kn_slice(x, 1, x->shape.size[1] - last, KN_END, 1);
    return kn_forward(kn_get_submodule(model, "head"), x);
}

static KnSession *filled_session(KnLanguageModel model, int64_t chunk) {
    KnSession *session = kn_session_new(model, (KnSessionOptions){.chunk = chunk});
    kn_feed(session, kn_data(kn_arange(CONTEXT)), CONTEXT);
    kn_session_logits(session, 1);
    return session;
}

static void measure_model(void) {
    KnLanguageModel model = {.module = model_new(0), .predict = predict, .context = CONTEXT};
    KnLanguageModel windowed = {.module = model_new(256), .predict = predict, .window = 256};
    KnTensor *tokens = kn_raw_unsqueeze(kn_arange(CONTEXT), 0);
    kn_set_grad_enabled(false);
    MEASURE("no cache, all logits", predict(model.module, tokens, (KnExtras){0}, CONTEXT));
    MEASURE("no cache, last logits", predict(model.module, tokens, (KnExtras){0}, 1));
    MEASURE("prefill in one chunk", filled_session(model, CONTEXT));
    MEASURE("prefill in chunks of 256", filled_session(model, 256));
    MEASURE("prefill with a window", filled_session(windowed, 256));
    KnSession *full = filled_session(model, 0), *ring = filled_session(windowed, 0);
    MEASURE("decode", kn_session_logits(full, 1));
    MEASURE("decode with a window", kn_session_logits(ring, 1));
}

int main(void) {
    measure_samplers();
    measure_model();
}
