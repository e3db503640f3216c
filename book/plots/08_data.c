#include "data.h"
#include "figures.h"
#include "layers.h"
#include "losses.h"
#include "optimizers.h"

enum { BATCH = 32, STEPS = 135, CLASSES = 10, MEANS = 15, VALUES = 10000 };

static KnBatch everything_in(const KnDataset *dataset) {
    return kn_fetch(dataset, kn_arange(dataset->length), (KnRandom){0});
}

// All the zeros, then all the ones, and so on.
static KnDataset *sorted_by_label(KnDataset *dataset) {
    const int64_t *labels = kn_data(everything_in(dataset).y);
    KnTensor *order = kn_arange(dataset->length);
    int64_t *next = kn_data(order);
    for (int label = 0; label < CLASSES; label++)
        for (int64_t i = 0; i < dataset->length; i++)
            if (labels[i] == label)
                *next++ = i;
    return kn_subset(dataset, order);
}

static double percent_right(KnModule *model, KnBatch batch) {
    KnTensor *guesses = kn_argmax(kn_forward(model, batch.x), 1, false);
    KnTensor *right = kn_cast(kn_compare(KN_EQ, guesses, batch.y), KN_FLOAT32);
    return 100 * kn_item(kn_mean(right, KN_ALL_DIMS, false));
}

// Fills `scores`, (STEPS), with the held-out score after each step.
static void train(KnDataset *dataset, bool shuffle, KnBatch held_out, double *scores) {
    kn_manual_seed(0);
    KnModule *model = kn_linear_new(64, CLASSES, true);
    KnOptimizer *optimizer = kn_sgd(kn_parameters(model), 0.002, (KnSgdOptions){0});
    KnLoader *loader = kn_loader(dataset, (KnLoaderOptions){BATCH, .shuffle = shuffle});
    int64_t length = kn_loader_length(loader);
    for (int step = 0; step < STEPS; step++) {
        KnScope scope = kn_scope_open();
        KnBatch batch = kn_batch_at(loader, (KnPosition){step / length, step % length});
        kn_zero_grad(optimizer);
        kn_backward(kn_cross_entropy(kn_forward(model, batch.x), batch.y));
        kn_step(optimizer);
        scores[step] = percent_right(model, held_out);
        kn_scope_close(scope);
    }
}

static void draw_order(void) {
    KnError error;
    KnTable *table = kn_read_csv("datasets/digits.csv", (KnCsvOptions){0}, &error);
    kn_require(table, "figures", "%s", error.message);
    KnSplit split = kn_random_split(kn_table_dataset(table), 359, 0);
    KnDataset *sorted = sorted_by_label(split.train);
    double shuffled[STEPS], in_order[STEPS];
    train(sorted, true, everything_in(split.held_out), shuffled);
    train(sorted, false, everything_in(split.held_out), in_order);
    KnSeries curves[] = {{"shuffled", .y = shuffled, .count = STEPS},
                         {"sorted by label", .y = in_order, .count = STEPS}};
    kn_plot_lines((KnLinePlot){"The same digits in two orders", figure("08_order"), "step",
                               "% right", curves, .n_series = 2});
}

typedef struct {
    double shortcut, merged;
} Errors;

// How far each way of finding `squares` is from two readings of the data, as a fraction.
static Errors errors_near(double mean) {
    KnTensor *x = kn_add_scalar(kn_randn(KN_SHAPE(VALUES, 1)), (float)mean);
    const float *values = kn_data(x);
    double sum = 0, raw_squares = 0, squares = 0;
    for (int i = 0; i < VALUES; i++) {
        sum += values[i];
        raw_squares += (double)values[i] * values[i];
    }
    for (int i = 0; i < VALUES; i++)
        squares += pow(values[i] - sum / VALUES, 2);
    KnTensor *moments = kn_full(KN_SHAPE(1, 3), 0, KN_FLOAT64, KN_CPU);
    kn_launch_moments(moments, x);
    return (Errors){.shortcut = fabs((raw_squares - sum * sum / VALUES) / squares - 1),
                    .merged = fabs(kn_at(moments, KN_INDEX(0, 2)) / squares - 1)};
}

static void draw_cancellation(void) {
    double powers[MEANS], shortcut[MEANS], merged[MEANS];
    for (int i = 0; i < MEANS; i++) {
        powers[i] = i / 2.0;
        Errors errors = errors_near(pow(10, powers[i]));
        shortcut[i] = errors.shortcut;
        merged[i] = errors.merged;
    }
    KnSeries curves[] = {
        {"shortcut", powers, shortcut, .count = MEANS, .marks = KN_LINE_AND_POINTS},
        {"merging", powers, merged, .count = MEANS, .marks = KN_LINE_AND_POINTS}};
    kn_plot_lines((KnLinePlot){"Measuring a spread of 1", figure("08_cancellation"),
                               "mean, as a power of ten", "relative error", curves, 2,
                               .log_y = true});
}

void draw(void) {
    draw_order();
    draw_cancellation();
}
