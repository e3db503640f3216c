// A published model reads one text in float32, in int8 and in 4 bits. The table says what each
// costs in bytes and time, and how far its predictions have moved.
#include <stdio.h>

#include "clock.h"
#include "corpus.h"
#include "display/progress.h"
#include "formats/text_file.h"
#include "speaker.h"

#define NAME "perplexity"

enum { MOST_BYTES = 32 << 20, USUAL_TOKENS = 4096, LONGEST_WINDOW = 1024 };

// The logits of this many positions are held at once, for each model.
enum { CHUNK = 128 };

enum { TIMED_TOKENS = 32, TIMED_RUNS = 3 };

typedef struct {
    KnSession *session;
    double megabytes, streamed_megabytes;
    double loss, divergence, agreements; // sums over the positions so far
} Entrant;

typedef struct {
    Entrant entrants[WEIGHTS_COUNT];
    int count;
    const int64_t *ids; // (length + 1): each but the first is predicted once
    int64_t length, window;
} Trial;

static void read_text(Trial *trial, const Speaker *speaker) {
    const char *path = kn_option("DATA", SHAKESPEARE);
    int64_t wanted = kn_option_number("TOKENS", USUAL_TOKENS, 1, MOST_BYTES);
    KnError error;
    const KnArray *file = kn_read_text_file(path, MOST_BYTES, &error);
    if (!file)
        exit_with(&error);
    const KnTensor *ids = encode_plain(speaker, (KnByteSpan){file->data, (int64_t)file->bytes});
    if (kn_numel(ids->shape) < 2) {
        kn_file_error(&error, path, "has fewer than 2 tokens, so there is nothing to predict");
        exit_with(&error);
    }
    trial->ids = kn_cpu_elements(ids);
    trial->length = kn_min(wanted, kn_numel(ids->shape) - 1);
    trial->window = kn_min(kn_min(speaker->context, LONGEST_WINDOW), trial->length);
}

// The float32 model is the one that met the gate.
static Entrant enter(Speaker speaker, Weights weights, int64_t window) {
    int64_t before = kn_memory_stats().live_bytes;
    if (weights != FLOAT32_WEIGHTS)
        speaker.model = load_weights(&speaker.folder, weights);
    int64_t bytes =
        weights == FLOAT32_WEIGHTS ? speaker.model_bytes : kn_memory_stats().live_bytes - before;
    speaker.context = window;
    return (Entrant){.session = new_session(&speaker),
                     .megabytes = 1e-6 * (double)bytes,
                     .streamed_megabytes = 1e-6 * (double)streamed_bytes(speaker.model)};
}

// (count, vocabulary): the logarithms of the chances of what follows each of these tokens.
static KnTensor *predict(KnSession *session, const int64_t *ids, int64_t count) {
    kn_feed(session, ids, count);
    return kn_log_softmax(kn_session_logits(session, count), 1);
}

static double total(const KnTensor *t) {
    return kn_item(kn_raw_reduce(KN_SUM, t, KN_ALL_DIMS, false));
}

static void mark_chunk(Trial *trial, const int64_t *ids, int64_t count) {
    KnScope scope = kn_scope_open();
    KnTensor *next = kn_tensor(ids + 1, KN_SHAPE(count, 1), KN_INT64);
    KnTensor *exact = predict(trial->entrants[FLOAT32_WEIGHTS].session, ids, count);
    KnTensor *chances = kn_raw_map(KN_EXP, exact, 0), *likeliest = kn_argmax(exact, 1, false);
    for (int i = 0; i < trial->count; i++) {
        KnScope turn = kn_scope_open();
        Entrant *entrant = &trial->entrants[i];
        KnTensor *own = i == FLOAT32_WEIGHTS ? exact : predict(entrant->session, ids, count);
        KnTensor *same = kn_compare(KN_EQ, kn_argmax(own, 1, false), likeliest);
        entrant->loss -= total(kn_raw_gather(own, 1, next));
        entrant->divergence += total(kn_raw_zip(KN_MUL, chances, kn_raw_zip(KN_SUB, exact, own)));
        entrant->agreements += total(kn_cast(same, KN_FLOAT32));
        kn_scope_close(turn);
    }
    kn_scope_close(scope);
}

// The windows do not overlap, and each starts with an empty cache.
static void mark_text(Trial *trial) {
    KnProgress progress = kn_progress_start(NAME, trial->length);
    for (int64_t done = 0, count; done < trial->length; done += count) {
        int64_t within = done % trial->window;
        for (int i = 0; within == 0 && i < trial->count; i++)
            kn_rewind(trial->entrants[i].session, 0);
        count = kn_min(CHUNK, kn_min(trial->window - within, trial->length - done));
        mark_chunk(trial, trial->ids + done, count);
        kn_progress_update(&progress, done + count, "tokens");
    }
    kn_progress_finish(&progress);
}

// The best of a few runs through the text's start, a token at a time, as when the model writes.
static double tokens_a_second(const Trial *trial, KnSession *session) {
    int64_t count = kn_min(TIMED_TOKENS, trial->window);
    double best = INFINITY;
    for (int run = 0; run < TIMED_RUNS; run++) {
        kn_rewind(session, 0);
        double start = kn_now();
        for (int64_t i = 0; i < count; i++) {
            KnScope step = kn_scope_open();
            kn_feed(session, trial->ids + i, 1);
            kn_session_logits(session, 1);
            kn_scope_close(step);
        }
        best = fmin(best, kn_now() - start);
    }
    return (double)count / best;
}

static void print_table(const Trial *trial) {
    double n = (double)trial->length;
    printf("\n%lld tokens, in windows of %lld\n%-8s %10s %9s %9s %10s %12s %9s\n",
           (long long)trial->length, (long long)trial->window, "", "perplexity", "KL", "same top",
           "in memory", "read a token", "tokens/s");
    for (int i = 0; i < trial->count; i++) {
        const Entrant *e = &trial->entrants[i];
        printf("%-8s %10.4f %9.5f %8.1f%% %7.0f MB %9.0f MB %9.0f\n", weights_name((Weights)i),
               exp(e->loss / n), e->divergence / n, 100 * e->agreements / n, e->megabytes,
               e->streamed_megabytes, tokens_a_second(trial, e->session));
    }
    printf("KL is the divergence from float32, in nats a token. Peak memory was %.0f MB.\n",
           peak_megabytes());
    if (trial->count < WEIGHTS_COUNT)
        puts("int4 needs module 14's stretch exercises: add STRETCH=1, or SRC=solutions.");
}

int main(void) {
    kn_require(device_option() == KN_CPU, "DEVICE", "the integer kernels are for the CPU alone");
    Trial trial = {.count = kn_option_stretch() ? WEIGHTS_COUNT : INT4_WEIGHTS};
    Speaker speaker = open_speaker(model_path("openai-community/gpt2"));
    read_text(&trial, &speaker);
    int status = load_and_check(&speaker, FLOAT32_WEIGHTS);
    for (int i = 0; i < trial.count; i++)
        trial.entrants[i] = enter(speaker, (Weights)i, trial.window);
    mark_text(&trial);
    print_table(&trial);
    return status;
}
