// `make costs MODULE=18 MODEL=...`: speculative against plain decoding, on a published model. It
// takes WEIGHTS=, DRAFT= and SEED= as the gpt2 milestone does, and ROUNDS=.
#include <stdio.h>

#include "benchmark.h"
#include "clock.h"
#include "drafter.h"
#include "formats/text_file.h"

#define PROMPTS "book/costs/18_inference/prompts"

enum { TOKENS = 100, PROMPTS_OF_A_KIND = 5, MOST_ROUNDS = 15 };

// A text that says this many tokens twice is going round in circles, and is too easy to draft.
enum { LOOP = 10 };

typedef struct {
    const char *name; // its prompts are NAME-1.txt and so on
    KnSampling sampling;
} Kind;

// Prose is sampled, since GPT-2's greedy prose soon loops.
static const Kind EDITS = {.name = "edit"}, PROSE = {"prose", {.temperature = 0.8F, .top_k = 40}};

// Without the newline that ends its file.
static KnTensor *read_prompt(const Speaker *speaker, Kind kind, int number) {
    KnError error;
    const char *path = kn_scope_format(PROMPTS "/%s-%d.txt", kind.name, number);
    const KnArray *file = kn_read_text_file(path, 1 << 16, &error);
    if (!file)
        exit_with(&error);
    int64_t size = (int64_t)file->bytes;
    size -= size > 0 && ((const char *)file->data)[size - 1] == '\n';
    return encode_plain(speaker, (KnByteSpan){file->data, size});
}

static void start_again(KnSession *session, const KnTensor *prompt) {
    kn_rewind(session, 0);
    kn_feed(session, kn_cpu_elements(prompt), kn_numel(prompt->shape));
    kn_session_logits(session, 1);
}

typedef struct {
    KnSession *session;
    int rows;
} Pass;

static void run_pass(void *context) {
    const Pass *pass = context;
    kn_session_logits(pass->session, pass->rows);
}

static void measure_passes(const Speaker *speaker, KnSession *session) {
    start_again(session, read_prompt(speaker, EDITS, 1));
    printf("\nOne pass over the last few of %lld tokens\n", (long long)session->length);
    const int rows[] = {1, 2, 4, 6, 8, KN_LONGEST_DRAFT + 1};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        KnBenchmarkOptions options = {.warmup = 2, .samples = 15, .calls = 1};
        double seconds = kn_benchmark(run_pass, &(Pass){session, rows[i]}, options).median;
        printf("%4d %8.2f ms\n", rows[i], 1e3 * seconds);
    }
}

typedef struct {
    double reading, writing; // seconds
    int64_t tokens[TOKENS];
    KnDraftRecord record;
} Outcome;

// Plain decoding if `drafter` has no `propose`. A helper reads the prompt as part of the writing.
static Outcome write_once(KnSession *session, const KnTensor *prompt, Kind kind,
                          KnDrafter drafter) {
    KnScope scope = kn_scope_open();
    KnGenerateOptions options = {.sampling = kind.sampling, .max_tokens = TOKENS};
    if (drafter.context)
        kn_rewind(drafter.context, 0);
    kn_manual_seed(kn_option_seed());
    double start = kn_now();
    start_again(session, prompt);
    double read = kn_now();
    if (drafter.propose)
        kn_speculate(session, options, &drafter);
    else
        kn_generate(session, options);
    Outcome outcome = {read - start, kn_now() - read, .record = drafter.record};
    memcpy(outcome.tokens, session->tokens + session->length - TOKENS, sizeof outcome.tokens);
    kn_scope_close(scope);
    return outcome;
}

static bool loops(const Outcome *outcome) {
    for (int count = 1; count <= TOKENS; count++)
        if (kn_find_match(outcome->tokens, count).length >= LOOP)
            return true;
    return false;
}

static Outcome quicker(Outcome a, Outcome b) {
    return a.writing < b.writing ? a : b;
}

typedef struct {
    double writing, whole;
} Gain;

// The two ways take turns, so that a busy moment is as likely to slow either.
static Gain measure_prompt(const Speaker *speaker, KnSession *session, Kind kind, int number) {
    const KnTensor *prompt = read_prompt(speaker, kind, number);
    Outcome plain = {.writing = INFINITY}, drafted = plain;
    for (int64_t left = kn_option_number("ROUNDS", 3, 1, MOST_ROUNDS); left > 0; left--) {
        plain = quicker(plain, write_once(session, prompt, kind, (KnDrafter){0}));
        drafted = quicker(drafted, write_once(session, prompt, kind, *speaker->drafter));
    }
    Gain gain = {plain.writing / drafted.writing,
                 (plain.reading + plain.writing) / (drafted.reading + drafted.writing)};
    bool same = memcmp(plain.tokens, drafted.tokens, sizeof plain.tokens) == 0;
    printf("%5s-%d %8.0f %8.0f %7.2f× %7.2f× %7lld %5lld of %3lld  %s%s\n", kind.name, number,
           TOKENS / plain.writing, TOKENS / drafted.writing, gain.writing, gain.whole,
           (long long)drafted.record.passes, (long long)drafted.record.accepted,
           (long long)drafted.record.drafted, same ? "the same" : "another",
           loops(&drafted) ? ", which loops" : "");
    return gain;
}

static void measure_kind(const Speaker *speaker, KnSession *session, Kind kind) {
    double writing[PROMPTS_OF_A_KIND], whole[PROMPTS_OF_A_KIND];
    for (int i = 0; i < PROMPTS_OF_A_KIND; i++) {
        Gain gain = measure_prompt(speaker, session, kind, i + 1);
        writing[i] = gain.writing;
        whole[i] = gain.whole;
    }
    printf(" median %25.2f× %7.2f×\n", kn_summarize(writing, PROMPTS_OF_A_KIND).median,
           kn_summarize(whole, PROMPTS_OF_A_KIND).median);
}

int main(void) {
    Weights weights = weights_option();
    Speaker speaker = open_speaker(model_path(NULL));
    load_and_check(&speaker, weights);
    speaker.drafter = open_drafter(&speaker, kn_option("DRAFT", "prompt"));
    KnSession *session = new_session(&speaker);
    measure_passes(&speaker, session);
    printf("\nWriting %d tokens: tokens a second, and the gain without and with the prompt's time\n"
           " prompt    plain  drafted  without     with  passes     accepted  text\n",
           TOKENS);
    measure_kind(&speaker, session, EDITS);
    measure_kind(&speaker, session, PROSE);
}
