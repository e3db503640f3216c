#include "inference.h"
#include "worked.h"

#define VECTOR(...)                                                                                \
    kn_tensor((float[]){__VA_ARGS__}, KN_SHAPE(KN_COUNT(float, __VA_ARGS__)), KN_FLOAT32)

static int64_t calls[8]; // the tokens in each of the model's latest calls
static int n_calls;

static KnTensor *predict(KnModule *module, KnTensor *tokens, KnExtras extras, int64_t last) {
    calls[n_calls++ % 8] = kn_numel(tokens->shape);
    KnTensor *logits = kn_forward_with(module, tokens, extras);
    return kn_slice(logits, 1, logits->shape.size[1] - last, KN_END, 1);
}

static KnLanguageModel toy_model(int64_t context) {
    return (KnLanguageModel){kn_eval(kn_embedding_new(10, 10)), predict, .context = context};
}

static void in_use(KnLanguageModel model) {
    KnSession *session = kn_session_new(model, (KnSessionOptions){0});
    kn_feed(session, (int64_t[]){3, 1, 4}, 3); // the prompt
    KnSampling sampling = {.temperature = 0.8F, .top_p = 0.9F};
    kn_generate(session, (KnGenerateOptions){.sampling = sampling, .max_tokens = 20});

    says("The session now holds %d tokens", (int)session->length);
    int uncached = 1000 * 1001 / 2;
    says("of them, which is %d,%03d", uncached / 1000, uncached % 1000);
}

static void sampling(void) {
    for (int i = -1; i <= 1; i++) {
        KnSampling bold = {.temperature = ldexpf(1, i)};
        says("| temperature %g | %s |", bold.temperature,
             elements(kn_sampling_probs(VECTOR(2, 1, 0), bold), "%.3f", " | "));
    }
    KnTensor *logits = kn_log(VECTOR(0.5F, 0.3F, 0.15F, 0.05F));
    says("new chance %s",
         elements(kn_sampling_probs(logits, (KnSampling){1, 0, 0.7F}), "%.3g", " "));

    logits = kn_log(VECTOR(0.4F, 0.3F, 0.2F, 0.1F));
    const float *top_k = kn_data(kn_sampling_probs(logits, (KnSampling){1, 2, 0}));
    const float *both = kn_data(kn_sampling_probs(logits, (KnSampling){1, 2, 0.5F}));
    const float *top_p = kn_data(kn_sampling_probs(logits, (KnSampling){1, 0, 0.5F}));
    says("Top-k first leaves %.3f and %.3f", top_k[0], top_k[1]);
    HOLDS(both[1] == 0 && top_p[1] > 0 && top_p[2] == 0);

    says("The answer is %g.", kn_cutoff((float[]){4, 9, 1, 7, 6}, NULL, 5, 3));
    says("lands at %g, which is index %d", 0.3 * 8, (int)kn_pick((float[]){2, 1, 5}, 3, 0.3));
}

static int bytes_a_token(int layers, int64_t heads) {
    static const KnModule layer = {.type = "Layer"};
    KnKvCache *cache = kn_kv_cache_new(1, 0);
    KnTensor *keys = kn_zeros(KN_SHAPE(1, heads, 1, 64));
    kn_layer_cache(cache, &layer, (KnKeysValues){keys, keys});
    return layers * (int)kn_kv_cache_bytes(cache).per_token;
}

static void cache_sizes(void) {
    int gpt2 = bytes_a_token(12, 12), smol = bytes_a_token(30, 3);
    says("that is %d,%03d bytes a token, or %.0f MB for 1,024", gpt2 / 1000, gpt2 % 1000,
         gpt2 * 1024e-6);
    says("needs %d,%03d bytes a token", smol / 1000, smol % 1000);
    says("GPT-2's come to %.0f MB", 1024e-6 * 50257 * sizeof(float));
}

static void ring(void) {
    static const KnModule layer = {.type = "Layer"};
    KnKvCache *cache = kn_kv_cache_new(4, 4);
    KnTensor *keys = kn_reshape(VECTOR(0, 1, 2, 3, 4, 5), KN_SHAPE(1, 1, 6, 1));
    kn_kv_cache_update(&cache->base, &layer, (KnKeysValues){keys, keys});
    HOLDS(strcmp(elements(cache->layers[0].rings.keys, "%g", " "), "4 5 2 3") == 0);
    says("its `oldest`, which is %d here", (int)cache->layers[0].oldest);
    HOLDS(kn_kv_cache_truncate(cache, 5) && !kn_kv_cache_truncate(cache, 4));
}

static void sessions(void) {
    const int64_t *tokens = kn_data(kn_arange(10));
    KnSession *session = kn_session_new(toy_model(8), (KnSessionOptions){.pinned = 2});
    n_calls = 0;
    for (int64_t count = 8; session->length < 10; count = 1) {
        kn_feed(session, tokens + session->length, count);
        kn_session_logits(session, 1);
    }
    HOLDS(session->dropped == 4 && calls[1] == 3 && calls[2] == 1);

    session = kn_session_new(toy_model(16), (KnSessionOptions){.chunk = 4});
    n_calls = 0;
    kn_feed(session, tokens, 9);
    kn_session_logits(session, 1);
    says("9 tokens in chunks of 4 are %s and %d", integers(calls, 2), (int)calls[2]);
}

static void drafts(void) {
    KnSession *session = kn_session_new(toy_model(16), (KnSessionOptions){0});
    const char *const words[] = {"the", "rent", "is", "due", ";"};
    kn_feed(session, (int64_t[]){0, 1, 2, 3, 4, 0, 1}, 7);
    KnMatch match = kn_find_match(session->tokens, session->length);
    KnDraft draft = kn_draft_from_prompt(NULL, session, KN_LONGEST_DRAFT, (KnSampling){0});
    HOLDS(draft.count == 4);
    says("the last %d tokens match those before index %d, and the draft is \"%s %s %s %s\"",
         match.length, (int)match.next, words[draft.tokens[0]], words[draft.tokens[1]],
         words[draft.tokens[2]], words[draft.tokens[3]]);
}

// Evenly spaced values of u and v stand for all.
static void acceptance(void) {
    enum { STEPS = 12 };
    const float p[] = {0.25F, 0.375F, 0.375F}, q[] = {0.75F, 0.25F, 0};
    double kept[3] = {0}, owed[3] = {0};
    for (int drafted = 0; drafted < 2; drafted++)
        for (int i = 0; i < STEPS; i++)
            for (int j = 0; j < STEPS; j++) {
                int64_t token = kn_accept(p, q, 3, drafted, (i + 0.5) / STEPS, (j + 0.5) / STEPS);
                (token == drafted ? kept : owed)[token] += (double)q[drafted] / STEPS / STEPS;
            }
    says("min(p, q) | %g | %g | %g |", kept[0], kept[1], kept[2]);
    says("max(p - q, 0) | %g | %g | %g |", owed[0], owed[1], owed[2]);
    says("the debts add up to %g,", owed[1] + owed[2]);
}

static void lengths(KnDraftRecord record) {
    const int shown[] = {1, 2, 4, 6, KN_LONGEST_DRAFT};
    double rate = (record.hits + 1) / (record.hits + record.misses + 2);
    const char *row = kn_scope_format("| r = %g |", rate);
    for (int i = 0; i < 5; i++) {
        double speed = (1 - pow(rate, shown[i] + 1)) / (1 - rate) / (1 + 0.1 * shown[i]);
        const char *bold = shown[i] == kn_draft_length(record, 0.1) ? "**" : "";
        row = kn_scope_format("%s %s%.2f%s |", row, bold, speed, bold);
    }
    says("%s", row);
}

void work(void) {
    in_use(toy_model(32));
    sampling();
    cache_sizes();
    ring();
    sessions();
    drafts();
    acceptance();
    lengths((KnDraftRecord){.misses = 3});
    lengths((KnDraftRecord){.hits = 3});
}
