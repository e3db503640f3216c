#include <stdlib.h>

#include "figures.h"
#include "losses.h"
#include "optimizers.h"
#include "profiling.h"
#include "threads.h"

enum { BARS = 6, BATCHES = 5, WIDTH = 4096 };

static int slowest_first(const void *left, const void *right) {
    double a = ((const KnProfileRow *)left)->seconds, b = ((const KnProfileRow *)right)->seconds;
    return (a < b) - (a > b);
}

static KnProfiler *profile_training(void) {
    KnModule *model = kn_sequential_new(KN_MODULES(
        kn_linear_new(784, 256, true), kn_activation_new(kn_relu), kn_linear_new(256, 10, true)));
    KnOptimizer *adam = kn_adam(kn_parameters(model), 1e-3, KN_ADAM_DEFAULTS);
    KnTensor *x = kn_randn(KN_SHAPE(128, 784)), *y = kn_full(KN_SHAPE(128), 0, KN_INT64, KN_CPU);
    KnProfiler *profiler = kn_profiler_new(0);
    kn_profiler_start(profiler);
    for (int step = 0; step < 20; step++) {
        KnScope scope = kn_scope_open();
        kn_zero_grad(adam);
        kn_backward(kn_cross_entropy(kn_forward(model, x), y));
        kn_step(adam);
        kn_scope_close(scope);
    }
    kn_profiler_stop(profiler);
    return profiler;
}

static void draw_table(void) {
    KnProfiler *profiler = profile_training();
    qsort(profiler->rows, profiler->n_rows, sizeof *profiler->rows, slowest_first);
    const char *kernels[BARS];
    double shares[BARS];
    for (int i = 0; i < BARS; i++) {
        kernels[i] = profiler->rows[i].kernel;
        shares[i] = round(1000 * profiler->rows[i].seconds / profiler->total.seconds) / 10;
    }
    kn_plot_bars((KnBarPlot){"Where a training step's time goes", figure("11_table"), "%", kernels,
                             shares, BARS});
}

static void multiply(void *factors) {
    kn_matmul(((KnTensor **)factors)[0], ((KnTensor **)factors)[1]);
}

static void draw_roofline(void) {
    KnRooflineOptions options = KN_ROOFLINE_DEFAULTS;
    options.fma_runs = 50;
    KnRoofline roof = kn_measure_roofline(options);
    double corners[] = {0.25, roof.flops_per_second / roof.bytes_per_second, 256}, limits[3];
    for (int i = 0; i < 3; i++)
        limits[i] = kn_attainable_flops(roof, corners[i]) / 1e9;

    KnTensor *weight = kn_ones(KN_SHAPE(WIDTH, WIDTH));
    double intensities[BATCHES], speeds[BATCHES];
    const char *labels[BATCHES];
    for (int i = 0, batch = 1; i < BATCHES; i++, batch *= 4) {
        KnTensor *factors[] = {kn_ones(KN_SHAPE(batch, WIDTH)), weight};
        KnCost cost = kn_measure_cost(multiply, (void *)factors);
        KnBenchmarkOptions few = {.samples = 3, .calls = 1};
        intensities[i] = (double)cost.flops / (double)cost.bytes;
        speeds[i] = (double)cost.flops / kn_benchmark(multiply, (void *)factors, few).min / 1e9;
        labels[i] = kn_scope_format("%d", batch);
    }
    KnSeries series[] = {{"the roof", corners, limits, .count = 3},
                         {"a product, by batch", intensities, speeds, labels, BATCHES, KN_POINTS}};
    kn_plot_lines((KnLinePlot){"A roofline, measured on one core", figure("11_roofline"),
                               "FLOPs a byte", "GFLOP/s", series, 2, .log_x = true, .log_y = true});
}

void draw(void) {
    kn_set_num_threads(1);
    draw_table();
    draw_roofline();
}
