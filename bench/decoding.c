// A published model that reads a prompt, or writes one token at a time.
#include "milestone.h"
#include "parallel.h"
#include "simd.h"
#include "subject.h"
#include "weights.h"

enum { PROMPT_TOKENS = 128, DECODED_TOKENS = 32 };

typedef struct {
    KnSession *session;
    const int64_t *ids;
    int64_t tokens;
    int64_t at_once;
} Decoding;

// As in llama-bench, the cache starts empty, the tokens are random, and nothing is sampled.
static void run_tokens(void *context) {
    const Decoding *self = context;
    kn_rewind(self->session, 0);
    for (int64_t i = 0; i < self->tokens; i += self->at_once) {
        KnScope scope = kn_scope_open();
        kn_feed(self->session, self->ids + i, self->at_once);
        kn_session_logits(self->session, 1);
        kn_scope_close(scope);
    }
}

typedef struct {
    const float *x;
    int64_t count;
    float total; // so that the compiler cannot leave the reading out
} Reading;

enum { STREAMS = 4 }; // memory serves a few distant streams a little faster than one

static void read_all(void *context) {
    Reading *self = context;
    int64_t length = self->count / STREAMS / KN_LANES * KN_LANES;
    float total = 0;
#pragma omp parallel reduction(+ : total)
    {
        KnRange mine = kn_my_share(length, KN_LANES);
        KnVec sums[STREAMS] = {0};
        for (int64_t i = mine.begin; i < mine.end; i += KN_LANES)
            for (int s = 0; s < STREAMS; s++)
                sums[s] += kn_vec_load(self->x + s * length + i);
        for (int s = 0; s < STREAMS; s++)
            total += kn_vec_sum(sums[s]);
    }
    self->total = total;
}

// Module 11's figure counts reads and writes, which overlap. Decoding can only use the reads.
static double read_bandwidth(void) {
    KnRooflineOptions sizes = KN_ROOFLINE_DEFAULTS;
    KnScope scope = kn_scope_open();
    Reading reading = {.x = kn_data(kn_ones(KN_SHAPE(sizes.floats))), .count = sizes.floats};
    KnBenchmarkOptions options = {.samples = sizes.stream_runs, .calls = 1};
    double seconds = kn_benchmark(read_all, &reading, options).min;
    kn_scope_close(scope);
    return (double)sizes.floats * sizeof(float) / seconds;
}

static KnModule *open_model(const json_t *work) {
    KnModelFolder folder;
    KnError error;
    if (!kn_open_model_folder(text_of(work, "folder"), &folder, &error))
        exit_with(&error);
    return load_weights(&folder, weights_named(text_of(work, "weights")));
}

Subject load_decoding(const json_t *work) {
    KnLanguageModel model = kn_language_model(open_model(work));
    bool prompt = flag_of(work, "prompt");
    int64_t wanted = prompt ? PROMPT_TOKENS : DECODED_TOKENS;
    int64_t tokens = model.context = wanted < model.context ? wanted : model.context;
    KnTensor *ids =
        random_ids(KN_SHAPE(tokens), ((KnTransformer *)model.module)->config.vocabulary);
    Decoding *self = kn_scope_alloc(sizeof *self);
    *self = (Decoding){kn_session_new(model, (KnSessionOptions){0}), kn_data(ids), tokens,
                       prompt ? tokens : 1};
    json_t *facts = json_pack("{s:I}", "tokens", (json_int_t)tokens);
    if (!prompt) {
        json_object_set_new(facts, "bandwidth", json_real(read_bandwidth()));
        json_object_set_new(facts, "bytes_a_token", json_integer(streamed_bytes(model.module)));
    }
    return (Subject){run_tokens, self, facts};
}
