#include "07_optimizers_race.h"

#include <stdio.h>
#include <stdlib.h>

#include "clock.h"
#include "figures.h"
#include "formats/csv.h"
#include "layers.h"
#include "losses.h"
#include "optimizers.h"

enum { STEPS = 500, BATCH = 32, POINTS = 26, SEEDS = 5 };

typedef struct {
    KnTensor *x, *y;
} Examples;

typedef struct {
    const char *figure, *title;
    KnModule *(*new_model)(void);
    KnTensor *(*loss)(KnTensor *output, KnTensor *y);
    Examples train, validation, test; // to learn from, to choose settings by, and to report on
} Problem;

static Examples every_fifth(Examples all, int first) {
    return (Examples){kn_raw_slice(all.x, 0, first, KN_END, 5),
                      kn_raw_slice(all.y, 0, first, KN_END, 5)};
}

static Problem with_examples(Problem p, Examples all) {
    Examples a = every_fifth(all, 0), b = every_fifth(all, 1), c = every_fifth(all, 2);
    p.train.x = kn_raw_cat(KN_TENSORS(a.x, b.x, c.x), 0);
    p.train.y = kn_raw_cat(KN_TENSORS(a.y, b.y, c.y), 0);
    p.validation = every_fifth(all, 3);
    p.test = every_fifth(all, 4);
    return p;
}

static KnModule *one_layer(void) {
    return kn_linear_new(32, 16, false);
}

// The 32 inputs mix 32 independent causes, whose sizes fall from 1 to 0.01. The curvatures of the
// loss are the squares of those. The rows of a cosine transform are at right angles, so they mix
// without stretching.
static Problem valley(void) {
    KnTensor *mixing = kn_zeros(KN_SHAPE(32, 32));
    float *entries = kn_data(mixing);
    for (int i = 0; i < 32; i++)
        for (int j = 0; j < 32; j++)
            entries[32 * i + j] =
                (float)(pow(0.01, i / 31.0) * cos(M_PI * (i + 0.5) * (j + 0.5) / 32) / 4);
    KnTensor *x = kn_matmul(kn_randn(KN_SHAPE(2000, 32)), mixing);
    KnTensor *y = kn_matmul(x, kn_randn(KN_SHAPE(32, 16)));
    Problem p = {"07_valley", "A linear fit in a turned valley", one_layer, .loss = kn_mse_loss};
    return with_examples(p, (Examples){x, y});
}

static KnModule *two_layers(void) {
    KnModule *hidden = kn_linear_new(64, 64, true), *head = kn_linear_new(64, 10, true);
    return kn_sequential_new(KN_MODULES(hidden, kn_activation_new(kn_relu), head));
}

static Problem digits(void) {
    KnError error;
    KnTable *table = kn_read_csv("datasets/digits.csv", (KnCsvOptions){0}, &error);
    kn_require(table, "figures", "%s", error.message);
    KnTensor *pixels = kn_tensor(table->features->data, table->features->shape, KN_FLOAT32);
    KnTensor *x = kn_mul_scalar(kn_sub(pixels, kn_mean(pixels, KN_DIMS(0), true)), 0.25F);
    KnTensor *y = kn_tensor(table->labels->data, table->labels->shape, KN_INT64);
    Problem p = {"07_digits", "A 64-64-10 network on the digits", two_layers,
                 .loss = kn_cross_entropy};
    return with_examples(p, (Examples){x, y});
}

typedef enum { SGD, ADAM, PSGD, METHODS } Method;
static const char *const NAMES[] = {"SGD", "Adam", "PSGD"};

typedef struct {
    Method method;
    double lr, momentum;
    double beta2; // Adam's
} Setting;

static KnOptimizer *optimizer_for(KnTensors parameters, Setting s) {
    KnAdamOptions adam = KN_ADAM_DEFAULTS;
    KnPsgdOptions psgd = KN_PSGD_DEFAULTS;
    adam.beta2 = s.beta2;
    adam.beta1 = psgd.momentum = s.momentum;
    if (s.method == SGD)
        return kn_sgd(parameters, s.lr, (KnSgdOptions){.momentum = s.momentum});
    return s.method == ADAM ? kn_adam(parameters, s.lr, adam) : kn_psgd(parameters, s.lr, psgd);
}

static void take_step(const Problem *p, KnModule *model, KnOptimizer *optimizer, int step) {
    KnScope scope = kn_scope_open();
    KnTensor *places = kn_mul_scalar(kn_rand(KN_SHAPE(BATCH)), (float)p->train.x->shape.size[0]);
    KnTensor *rows = kn_cast(places, KN_INT64);
    KnTensor *output = kn_forward(model, kn_raw_index_select(p->train.x, 0, rows));
    kn_zero_grad(optimizer);
    kn_backward(p->loss(output, kn_raw_index_select(p->train.y, 0, rows)));
    kn_apply_schedule(optimizer, (KnSchedule){STEPS / 20, STEPS, 0}, step);
    kn_step(optimizer);
    kn_scope_close(scope);
}

typedef struct {
    double loss[POINTS]; // on the test set, from step 0 to the last
    double validation_loss, accuracy, seconds;
} Run;

static double loss_on(const Problem *p, KnModule *model, Examples examples) {
    return kn_item(p->loss(kn_forward(model, examples.x), examples.y));
}

static double accuracy_on(KnModule *model, Examples examples) {
    KnTensor *guesses = kn_argmax(kn_forward(model, examples.x), 1, false);
    KnTensor *right = kn_cast(kn_compare(KN_EQ, guesses, examples.y), KN_FLOAT32);
    return kn_item(kn_mean(right, KN_ALL_DIMS, false));
}

static Run train(const Problem *p, Setting setting, uint64_t seed) {
    KnScope scope = kn_scope_open();
    kn_manual_seed(seed);
    KnModule *model = p->new_model();
    KnOptimizer *optimizer = optimizer_for(kn_parameters(model), setting);
    Run run = {0};
    for (int point = 0, step = 0; point < POINTS; point++) {
        double start = kn_now();
        for (; step < point * STEPS / (POINTS - 1); step++)
            take_step(p, model, optimizer, step);
        run.seconds += kn_now() - start;
        run.loss[point] = loss_on(p, model, p->test);
    }
    run.validation_loss = loss_on(p, model, p->validation);
    run.accuracy = p->test.y->dtype == KN_INT64 ? accuracy_on(model, p->test) : NAN;
    kn_scope_close(scope);
    return run;
}

typedef struct {
    Setting setting;
    double loss;
} Trial;

// The rate doubles until it has done no better three times running. A NaN never wins.
static Trial best_rate(const Problem *p, Setting setting) {
    Trial best = {setting, INFINITY};
    for (int misses = 0; misses < 3; setting.lr *= 2) {
        Trial trial = {setting, train(p, setting, 0).validation_loss};
        misses = trial.loss < best.loss ? 0 : misses + 1;
        best = misses == 0 ? trial : best;
    }
    return best;
}

static Setting tune(const Problem *p, Method method) {
    const double momenta[] = {0, 0.5, 0.9, 0.99}, beta2s[] = {0.999, 0.99, 0.9};
    Trial best = {.loss = INFINITY};
    for (int b = 0; b < (method == ADAM ? 3 : 1); b++) {
        for (int m = 0; m < 4; m++) {
            Trial trial = best_rate(p, (Setting){method, 1.0 / 1024, momenta[m], beta2s[b]});
            best = trial.loss < best.loss ? trial : best;
        }
    }
    return best.setting;
}

static int compare(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : (a > b) - (a < b);
}

static double median(double *values) {
    qsort(values, SEEDS, sizeof *values, compare);
    return values[SEEDS / 2];
}

// On seeds that the tuning did not see.
static Run median_run(const Problem *p, Setting setting) {
    double losses[POINTS][SEEDS], accuracies[SEEDS], seconds[SEEDS];
    for (int s = 0; s < SEEDS; s++) {
        Run run = train(p, setting, 1 + s);
        for (int point = 0; point < POINTS; point++)
            losses[point][s] = run.loss[point];
        accuracies[s] = run.accuracy;
        seconds[s] = run.seconds;
    }
    Run middle = {.accuracy = median(accuracies), .seconds = median(seconds)};
    for (int point = 0; point < POINTS; point++)
        middle.loss[point] = median(losses[point]);
    return middle;
}

static void print_row(Setting s, const Run *run) {
    printf("%-6s %8.3g %9g %10.2g %8.0f µs", NAMES[s.method], s.lr, s.momentum,
           run->loss[POINTS - 1], 1e6 * run->seconds / STEPS);
    if (!isnan(run->accuracy))
        printf("   %.1f%% right", 100 * run->accuracy);
    if (s.method == ADAM)
        printf("   beta2 = %g", s.beta2);
    putchar('\n');
}

static void race(Problem p) {
    double steps[POINTS];
    for (int point = 0; point < POINTS; point++)
        steps[point] = (double)point * STEPS / (POINTS - 1);
    Run runs[METHODS];
    KnSeries curves[METHODS];
    printf("\n%s\n%15s %9s %10s %11s\n", p.title, "lr", "momentum", "test loss", "a step");
    for (Method method = SGD; method < METHODS; method++) {
        Setting best = tune(&p, method);
        runs[method] = median_run(&p, best);
        print_row(best, &runs[method]);
        curves[method] = (KnSeries){NAMES[method], steps, runs[method].loss, .count = POINTS};
    }
    const char *path = figure(p.figure);
    kn_plot_lines((KnLinePlot){p.title, path, "step", "test loss", curves, METHODS, .log_y = true});
}

void race_optimizers(void) {
    kn_manual_seed(0);
    race(valley());
    race(digits());
}
