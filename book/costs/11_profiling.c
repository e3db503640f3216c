#include <stdio.h>

#include "costs.h"
#include "losses.h"
#include "optimizers.h"
#include "profiling.h"

typedef struct {
    KnModule *model;
    KnOptimizer *optimizer;
    KnTensor *x, *y;
} Training;

static void step(void *context) {
    Training *training = context;
    KnTensor *loss = kn_cross_entropy(kn_forward(training->model, training->x), training->y);
    kn_zero_grad(training->optimizer);
    kn_backward(loss);
    kn_step(training->optimizer);
}

static Training mlp(int64_t batch, int64_t in, int64_t hidden) {
    KnModule *first = kn_linear_new(in, hidden, true), *second = kn_linear_new(hidden, 10, true);
    KnModule *model = kn_sequential_new(KN_MODULES(first, kn_activation_new(kn_relu), second));
    return (Training){model, kn_adam(kn_parameters(model), 1e-3, KN_ADAM_DEFAULTS),
                      kn_randn(KN_SHAPE(batch, in)), kn_full(KN_SHAPE(batch), 0, KN_INT64, KN_CPU)};
}

static void with_and_without_profiler(const char *name, Training training) {
    KnProfiler *profiler = kn_profiler_new(0);
    MEASURE(name, step(&training));
    kn_profiler_start(profiler);
    MEASURE("    with a profiler watching", step(&training));
    kn_profiler_stop(profiler);
    KnCost cost = kn_measure_cost(step, &training);
    printf("    %lld parameters, %lld FLOPs, %lld bytes\n",
           (long long)kn_count_parameters(training.model).total, (long long)cost.flops,
           (long long)cost.bytes);
}

int main(void) {
    with_and_without_profiler("a step of 2-8-10, batch 4", mlp(4, 2, 8));
    with_and_without_profiler("a step of 784-256-10, batch 128", mlp(128, 784, 256));
    KnRoofline roof = kn_measure_roofline(KN_ROOFLINE_DEFAULTS);
    printf("peaks: %.0f GFLOP/s and %.0f GB/s\n", roof.flops_per_second / 1e9,
           roof.bytes_per_second / 1e9);
}
