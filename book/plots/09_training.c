#include <stdio.h>

#include "figures.h"
#include "training.h"

enum { STEPS = 600, EVERY = 10, POINTS = STEPS / EVERY, STOP = 300 };

static const char *const PATH = "build/figures.safetensors";

// The loss on all of one dataset, every few steps.
typedef struct {
    double step[POINTS], loss[POINTS];
    int count;
} Curve;

static KnSeries series(const char *name, const Curve *curve, KnMarks marks) {
    return (KnSeries){name, curve->step, curve->loss, .count = curve->count, .marks = marks};
}

static KnTrainer *new_run(KnDataset *dataset, KnSchedule schedule) {
    kn_manual_seed(0);
    KnModule *hidden = kn_linear_new(64, 64, true), *head = kn_linear_new(64, 10, true);
    KnModule *model = kn_sequential_new(KN_MODULES(hidden, kn_activation_new(kn_relu), head));
    return kn_trainer((KnTrainerOptions){
        .model = model,
        .optimizer = kn_adam(kn_parameters(model), 0.01, KN_ADAM_DEFAULTS),
        .loader = kn_loader(dataset, (KnLoaderOptions){.batch_size = 32, .shuffle = true}),
        .recipe = {.loss = kn_cross_entropy, .schedule = schedule},
        .steps = STEPS});
}

static void advance(KnTrainer *trainer, int steps) {
    for (int i = 0; i < steps; i++)
        kn_advance(trainer);
}

static void add_point(Curve *curve, int step, const KnTrainer *trainer, KnDataset *dataset) {
    KnLoader *loader = kn_loader(dataset, (KnLoaderOptions){.batch_size = 512});
    KnEvalOptions wanted = {.loss = kn_cross_entropy};
    curve->step[curve->count] = step;
    curve->loss[curve->count++] = kn_evaluate(trainer->options.model, loader, wanted).loss;
}

// From `first` steps done to the end, measured on the training data.
static Curve finish(KnTrainer *trainer, int first) {
    Curve curve = {0};
    for (int step = first + EVERY; step <= STEPS; step += EVERY) {
        advance(trainer, EVERY);
        add_point(&curve, step, trainer, trainer->options.loader->dataset);
    }
    return curve;
}

static void draw_resuming(KnDataset *digits) {
    KnSchedule schedule = {.warmup_steps = 20, .total_steps = STEPS};
    KnTrainer *stopped = new_run(digits, schedule);
    KnTrainer *whole = new_run(digits, schedule), *bare = new_run(digits, schedule);
    advance(stopped, STOP);
    KnError error;
    kn_require(kn_save_checkpoint(stopped, PATH, &error) &&
                   kn_load_checkpoint(whole, PATH, &error) &&
                   kn_load_weights(bare->options.model, PATH, &error),
               "figures", "%s", error.message);
    remove(PATH);
    Curve resumed = finish(whole, STOP), restarted = finish(bare, STOP);
    Curve alone = finish(new_run(digits, schedule), 0);
    KnSeries curves[] = {series("left alone", &alone, KN_LINE),
                         series("weights only", &restarted, KN_LINE),
                         series("checkpoint", &resumed, KN_POINTS)};
    kn_plot_lines((KnLinePlot){"A run that is stopped at step 300", figure("09_resuming"), "step",
                               "training loss", curves, 3, .log_y = true});
}

static void draw_held_out(KnDataset *digits) {
    KnSplit split = kn_random_split(digits, digits->length - 128, 0);
    KnTrainer *trainer = new_run(split.train, (KnSchedule){0});
    Curve seen = {0}, unseen = {0};
    for (int step = 4; step <= 4 * POINTS; step += 4) {
        advance(trainer, 4);
        add_point(&seen, step, trainer, split.train);
        add_point(&unseen, step, trainer, split.held_out);
    }
    KnSeries curves[] = {series("training", &seen, KN_LINE), series("held out", &unseen, KN_LINE)};
    kn_plot_lines((KnLinePlot){"Learning 128 digits by heart", figure("09_held_out"), "step",
                               "loss", curves, 2, .log_y = true});
}

void draw(void) {
    KnError error;
    KnTable *table = kn_read_csv("datasets/digits.csv", (KnCsvOptions){0}, &error);
    kn_require(table, "figures", "%s", error.message);
    KnDataset *digits = kn_table_dataset(table);
    draw_held_out(digits);
    draw_resuming(digits);
}
