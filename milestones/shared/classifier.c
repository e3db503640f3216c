#include "classifier.h"

#include <stdio.h>

#include "all_ranks.h"
#include "display/plot.h"
#include "display/progress.h"
#include "review.h"

enum { MOST_EPOCHS = 100000, CHECKPOINT_EVERY = 250, TEST_BATCH = 256 };

// Room for what is made once, after the first step. One tensor lost in each step exceeds it.
enum { MEMORY_SLACK = 64 << 10 };

KnModule *mlp_new(KnShape widths) {
    KnModule *layers[2 * KN_MAX_DIMS];
    int count = 0;
    for (int i = 1; i < widths.ndim; i++) {
        layers[count++] = i == 1 ? kn_flatten_new() : kn_activation_new(kn_relu);
        layers[count++] = kn_linear_new(widths.size[i - 1], widths.size[i], true);
    }
    return kn_sequential_new((KnModules){count, layers});
}

KnDataset *dataset_of(Examples examples) {
    return kn_tensor_dataset(kn_from_array(examples.x),
                             kn_cast(kn_from_array(examples.y), KN_INT64));
}

// What this process has seen of a run, which is not all of it after a resume.
typedef struct {
    KnLoader *test;
    KnProgress progress;
    KnAverage loss; // of this epoch so far
    double *epochs, *train_loss, *test_loss, *test_accuracy;
    int count;
    int64_t first_live, last_live;
} History;

static void end_epoch(History *history, KnModule *model, int64_t epoch) {
    KnEvaluation test = kn_evaluate(model, history->test,
                                    (KnEvalOptions){.loss = kn_cross_entropy, .accuracy = true});
    int i = history->count++;
    history->epochs[i] = (double)epoch + 1;
    history->train_loss[i] = kn_average_value(history->loss);
    history->test_loss[i] = test.loss;
    history->test_accuracy[i] = 100 * test.accuracy;
    history->loss = (KnAverage){0};
}

static bool after_step(KnTrainer *trainer, KnStepReport report, void *context) {
    History *history = context;
    history->last_live = kn_memory_stats().live_bytes;
    if (history->first_live == 0) {
        history->first_live = history->last_live;
        if (report.step > 1)
            printf("Carrying on from step %lld of an interrupted run.\n",
                   (long long)report.step - 1);
    }
    kn_average_add(&history->loss, report.result.loss, 1);
    kn_progress_update(&history->progress, report.step, "epoch %lld, loss %.3f",
                       (long long)report.epoch + 1, kn_average_value(history->loss));
    if (report.ends_epoch)
        end_epoch(history, trainer->options.model, report.epoch);
    return true;
}

static void plot_curves(const char *name, const History *h) {
    if (h->count < 2)
        return;
    KnSeries losses[] = {{"training", h->epochs, h->train_loss, .count = h->count},
                         {"test", h->epochs, h->test_loss, .count = h->count}};
    kn_plot_lines((KnLinePlot){"Loss", output_path(name, "loss.png"), .x_label = "epoch",
                               .series = losses, .n_series = 2});
    KnSeries accuracy = {.x = h->epochs, .y = h->test_accuracy, .count = h->count};
    kn_plot_lines((KnLinePlot){"Test accuracy (%)", output_path(name, "accuracy.png"),
                               .x_label = "epoch", .series = &accuracy, .n_series = 1});
}

static int prefetch_depth(void) {
    int depth = (int)kn_option_number("PREFETCH", 0, 0, 64);
    kn_require(!depth || kn_option_stretch(), "PREFETCH",
               "it needs module 08's stretch exercises: add STRETCH=1, or SRC=solutions");
    return depth;
}

// At any moment the thread's queue may be empty or full. It may also hold a batch in the making,
// with its temporaries, and an epoch's order.
static int64_t memory_slack(const Classifier *c) {
    int64_t examples = count_of(c->task.train), depth = prefetch_depth();
    int64_t batch_bytes = c->batch_size * (4 * kn_numel(c->task.train.x->shape) / examples + 8);
    return MEMORY_SLACK + (depth ? (depth + 4) * (batch_bytes + 1024) + 8 * examples : 0);
}

static bool wants_psgd(void) {
    const char *name = kn_option("OPTIMIZER", "adamw");
    bool psgd = strcmp(name, "psgd") == 0;
    kn_require(psgd || strcmp(name, "adamw") == 0, "OPTIMIZER", "got %s, expected adamw or psgd",
               name);
    kn_require(!psgd || kn_option_stretch(), "OPTIMIZER",
               "psgd needs module 07's stretch exercises: add STRETCH=1, or SRC=solutions");
    return psgd;
}

// All of PSGD's steps are about as long as the rate, where most of Adam's are shorter.
static KnOptimizer *optimizer_for(const Classifier *c) {
    KnTensors parameters = kn_parameters(c->model);
    return wants_psgd() ? kn_psgd(parameters, c->lr / 2, KN_PSGD_DEFAULTS)
                        : kn_adamw(parameters, c->lr, KN_ADAMW_DEFAULTS);
}

static const char *checkpoint_path(const Classifier *c, int64_t epochs) {
    const KnArray *x = c->task.train.x, *y = c->task.train.y;
    KnBytes data[] = {{x->data, x->bytes}, {y->data, y->bytes}};
    const char *settings =
        kn_scope_format("%lld%s", (long long)epochs, wants_psgd() ? " psgd" : "");
    return unfinished_path(c->name, settings, data, 2);
}

static KnTrainer *make_trainer(const Classifier *c, KnDataset *train, History *history) {
    int64_t epochs = kn_option_number("EPOCHS", c->epochs, 1, MOST_EPOCHS);
    KnLoader *loader = kn_loader(
        train,
        (KnLoaderOptions){.batch_size = c->batch_size, .shuffle = true, .seed = kn_option_seed()});
    if (prefetch_depth())
        kn_prefetch(loader, prefetch_depth());
    double **curves[] = {&history->epochs, &history->train_loss, &history->test_loss,
                         &history->test_accuracy};
    for (int i = 0; i < 4; i++)
        *curves[i] = kn_scope_alloc(epochs * sizeof(double));
    KnSchedule cosine = {.total_steps = epochs * kn_loader_length(loader)};
    return kn_trainer((KnTrainerOptions){
        .model = c->model,
        .optimizer = optimizer_for(c),
        .loader = loader,
        .recipe = {.loss = kn_cross_entropy, .schedule = cosine},
        .epochs = epochs,
        .after_step = after_step,
        .context = history,
        .checkpoint_path = checkpoint_path(c, epochs),
        .checkpoint_every = CHECKPOINT_EVERY,
    });
}

static void fit(const char *name, KnTrainer *trainer, History *history) {
    KnError error;
    history->progress = kn_progress_start("training", trainer->total_steps);
    bool finished = fit_on_all_ranks(trainer, &error);
    kn_progress_finish(&history->progress);
    if (!finished)
        exit_with(&error);
    const char *path = keep_model(name, trainer->options.checkpoint_path);
    printf("Live memory: %.3f MB after the first step, %.3f MB after the last.\nSaved %s\n",
           1e-6 * (double)history->first_live, 1e-6 * (double)history->last_live, path);
}

// The model's logits for the whole test set, as (examples, classes).
static float *test_logits(const Classifier *c, KnLoader *test) {
    size_t row_bytes = c->task.n_classes * sizeof(float);
    char *logits = kn_scope_alloc(count_of(c->task.test) * row_bytes);
    kn_set_grad_enabled(false);
    kn_eval(c->model);
    for (int64_t done = 0; done < count_of(c->task.test); done += TEST_BATCH) {
        KnScope scope = kn_scope_open();
        int64_t left = count_of(c->task.test) - done, rows = left < TEST_BATCH ? left : TEST_BATCH;
        KnTensor *out =
            kn_forward(c->model, kn_batch_at(test, (KnPosition){0, done / TEST_BATCH}).x);
        kn_require_shape(c->name, "the model's output", out->shape,
                         KN_SHAPE(rows, c->task.n_classes));
        memcpy(logits + done * row_bytes, kn_cpu_elements(out), rows * row_bytes);
        kn_scope_close(scope);
    }
    return (float *)logits;
}

static void describe(const Classifier *c) {
    KnTensors parameters = kn_parameters(c->model);
    int64_t weights = 0;
    for (int i = 0; i < parameters.count; i++)
        weights += kn_numel(parameters.at[i]->shape);
    printf("%lld examples to train on and %lld to test on, in %d classes. The model has %lld "
           "weights.\n",
           (long long)count_of(c->task.train), (long long)count_of(c->task.test), c->task.n_classes,
           (long long)weights);
}

Result run_classifier(Classifier c) {
    describe(&c);
    KnDataset *train = dataset_of(c.task.train);
    KnTransforms standard = {.normalize = kn_channel_stats(train)};
    History history = {.test = kn_loader(kn_transformed(dataset_of(c.task.test), standard),
                                         (KnLoaderOptions){.batch_size = TEST_BATCH})};
    kn_evaluate(c.model, history.test, (KnEvalOptions){.max_batches = 1}); // so it is set up now
    fit(c.name, make_trainer(&c, kn_transformed(train, standard), &history), &history);
    plot_curves(c.name, &history);
    return (Result){review_guesses(c.name, c.task, test_logits(&c, history.test)),
                    history.last_live <= history.first_live + memory_slack(&c)};
}

int gate_on_accuracy(Result result, double least) {
    return report_gate(result.accuracy >= least && result.memory_is_flat,
                       "%.2f%% of the test set is right, and it takes %g%%%s", result.accuracy,
                       least, result.memory_is_flat ? "" : "; but memory grew from step to step");
}
