// Trains the student's entry and the baseline on one budget, and reports quality, speed and size.
#include <math.h>
#include <stdlib.h>

#include "budget.h"
#include "corpus.h"
#include "entry.h"
#include "profiling.h"
#include "report.h"

enum { USUAL_GFLOP = 2000, LEAST_GFLOP = 20, MOST_GFLOP = 10000000 };
enum { LONGEST_WINDOW = 1024, DECODED = 256, MOST_SOURCE_BYTES = 1 << 24 };

typedef struct {
    Train *train;
    Contest contest;
    KnLanguageModel model; // its module is retained
    Marks marks;
    Figures figures;
} Runner;

static void train_runner(void *context) {
    Runner *runner = context;
    kn_manual_seed(runner->contest.seed);
    runner->model = runner->train(runner->contest);
    kn_require(runner->model.module, NAME, "the entry handed back no module");
    kn_retain(runner->model.module);
}

// ids is (1, T). A new session remembers nothing of the windows before.
static KnTensor *logits_of(void *model, KnTensor *ids) {
    int64_t length = kn_numel(ids->shape);
    KnSession *session =
        kn_session_new(*(KnLanguageModel *)model, (KnSessionOptions){.chunk = length});
    kn_feed(session, kn_cpu_elements(ids), length);
    return kn_raw_unsqueeze(kn_session_logits(session, length), 0);
}

static Predictor predictor_of(KnLanguageModel *model) {
    bool is_short = model->context > 0 && model->context < LONGEST_WINDOW;
    return (Predictor){logits_of, model, is_short ? model->context : LONGEST_WINDOW, .rows = 1};
}

static void decode(void *model) {
    KnSession *session = kn_session_new(*(KnLanguageModel *)model, (KnSessionOptions){0});
    kn_feed(session, (int64_t[]){0}, 1);
    kn_generate(session, (KnGenerateOptions){.max_tokens = DECODED});
}

static void measure_speed_and_size(KnLanguageModel *model, double *figures) {
    KnSummary seconds =
        kn_benchmark(decode, model, (KnBenchmarkOptions){.warmup = 1, .samples = 11, .calls = 1});
    figures[SPEED] = DECODED / seconds.median;
    figures[SPEED_LOW] = DECODED / seconds.high;
    figures[SPEED_HIGH] = DECODED / seconds.low;
    KnParameterCount size = kn_count_parameters(model->module);
    figures[PARAMETERS] = (double)size.total;
    figures[BYTES] = (double)(size.bytes + size.buffer_bytes);
    figures[DECODING_PEAK] = figures[BYTES] + (double)kn_measure_memory(decode, model).peak_bytes;
}

// A model that breaks a rule ends the run here, and so never reaches the table.
static Runner run(const char *label, Train *train, const Corpus *corpus, int64_t gflop) {
    KnTensor *ids = kn_tensor(corpus->ids, KN_SHAPE(corpus->n_train), KN_INT64);
    Runner runner = {train, .contest = {ids, corpus->vocabulary, kn_option_seed()}};
    double *figures = runner.figures.of;
    open_budget(label, gflop * 1000000000);
    figures[TRAINING_PEAK] = (double)kn_measure_memory(train_runner, &runner).peak_bytes;
    figures[GFLOP] = 1e-9 * (double)close_budget();
    runner.marks = mark_model(predictor_of(&runner.model), corpus);
    figures[LOSS] = runner.marks.loss;
    if (runner.marks.leak >= 0 || !isfinite(runner.marks.loss))
        exit(gate_on_loss(runner.marks, runner.marks.unigram));
    measure_speed_and_size(&runner.model, figures);
    kn_release(runner.model.module);
    return runner;
}

int main(void) {
    int64_t gflop = kn_option_number("BUDGET", USUAL_GFLOP, LEAST_GFLOP, MOST_GFLOP);
    json_t *entries = read_entries(gflop);
    KnError error;
    const KnArray *source = kn_read_file(kn_option("ENTRY", ""), MOST_SOURCE_BYTES, &error);
    if (!source)
        exit_with(&error);
    Corpus corpus = read_corpus(SHAKESPEARE);
    Runner entry = run("your entry", train_entry, &corpus, gflop);
    record_entry(entries, gflop, entry.figures, source->data);
    report_entries(entries, run("baseline", train_baseline, &corpus, gflop).figures);
    json_decref(entries);
    return gate_on_loss(entry.marks, entry.marks.unigram);
}
