/// A model of three tokens whose logits depend on every key that its cache returns. It works in
/// whole numbers, so no rounding can tip a choice.
#pragma once

#include "sessions.h"

enum { FEW = 3, SUMS = 5 };

typedef struct {
    KnModule module;
    int window, twist; ///< models with different twists disagree
    int n_calls, n_tokens;
    bool keeps_a_state;
} Summing;

static inline Summing *summing_of(const KnSession *session) {
    return (Summing *)session->model.module;
}

static inline int key_of(int64_t token, int64_t position) {
    return (int)((token + 1) * (position % 3 + 1));
}

static inline double logit_of(int sum, int twist, int token) {
    static const double rows[SUMS][FEW] = {
        {1.5, 0, 1}, {0, 2, 0.5}, {-1, 0.5, 1}, {0.5, 1, -1}, {2, 0.5, 0}};
    return rows[sum % SUMS][(token + twist) % FEW];
}

static inline KnTensor *summing_predict(KnModule *module, KnTensor *tokens, KnExtras extras,
                                        int64_t last) {
    Summing *self = (Summing *)module;
    int64_t count = elements(tokens->shape);
    self->n_calls++;
    self->n_tokens += (int)count;
    KnTensor *keys = filled(KN_SHAPE(1, 1, count, 1), KN_FLOAT32, 0);
    for (int64_t i = 0; i < count; i++)
        set(keys, i, key_of((int64_t)get(tokens, i), (int64_t)get(extras.positions, i)));
    KnCache *cache = extras.cache;
    if (self->keeps_a_state)
        cache->state(cache, module, tokens, KN_SHAPE(1));
    else
        keys = cache->update(cache, module, (KnKeysValues){keys, keys}).keys;
    KnTensor *logits = filled(KN_SHAPE(1, last, FEW), KN_FLOAT32, 0);
    for (int64_t row = 0; row < last; row++) {
        int64_t end = elements(keys->shape) - last + row + 1;
        int sum = 0;
        for (int64_t i = self->window ? end - kn_min(end, self->window) : 0; i < end; i++)
            sum += (int)get(keys, i);
        for (int token = 0; token < FEW; token++)
            set(logits, row * FEW + token, logit_of(sum, self->twist, token));
    }
    return logits;
}

static inline KnSession *summing(int context, int window, KnSessionOptions options) {
    given(window ? "window = %d" : "context = %d", window ? window : context);
    Summing *self = kn_module_new(sizeof *self, "Summing", NULL, NULL);
    self->module.training = false;
    self->window = window;
    KnLanguageModel model = {&self->module, summing_predict, context, window, test_device()};
    return session_on(model, options);
}

static inline KnSession *with_a_state(void) {
    given("the model keeps a state");
    KnSession *session = summing(16, 0, (KnSessionOptions){0});
    summing_of(session)->keeps_a_state = true;
    feed(session, "1");
    return session;
}

/// Its chances (FEW) after `count` tokens that all fit in its context.
static inline KnTensor *summing_chances(const int64_t *tokens, int64_t count, int twist,
                                        KnSampling sampling) {
    int sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += key_of(tokens[i], i);
    KnTensor *logits = filled(KN_SHAPE(FEW), KN_FLOAT32, 0);
    for (int token = 0; token < FEW; token++)
        set(logits, token, logit_of(sum, twist, token));
    return kn_sampling_probs(logits, sampling);
}

static inline const char *draw_few(int least, int most) {
    int count = draw_int(least, most);
    char *digits = kn_scope_alloc((size_t)count + 1);
    for (int i = 0; i < count; i++)
        digits[i] = (char)('0' + draw_int(0, FEW - 1));
    return digits;
}

static inline KnSampling draw_sampling(void) {
    KnSampling sampling = {.temperature = (float)draw_int(0, 2)};
    sampling.top_k = draw_bool() ? 2 : 0;
    sampling.top_p = draw_bool() ? 0.8F : 0;
    given("temperature = %g, top_k = %d, top_p = %g", (double)sampling.temperature,
          (int)sampling.top_k, (double)sampling.top_p);
    return sampling;
}
