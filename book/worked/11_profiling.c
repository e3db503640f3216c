#include <stdlib.h>

#include "profiling.h"
#include "worked.h"

static void predict(void *model) {
    kn_forward(model, kn_zeros(KN_SHAPE(2, 3)));
}

static void train(void *model) {
    kn_backward(kn_sum(kn_forward(model, kn_zeros(KN_SHAPE(2, 3))), KN_ALL_DIMS, false));
}

static void filter(void *filters) {
    kn_conv2d(kn_zeros(KN_SHAPE(1, 1, 30, 30)), filters, NULL, (KnConvOptions){0});
}

static void counts(KnModule *model) {
    KnParameterCount size = kn_count_parameters(model);
    says("= %d parameters, in %d bytes", (int)size.total, (int)size.bytes);
    KnModule *first = kn_get_submodule(model, "0");
    int one = (int)kn_measure_cost(predict, first).flops;
    int two = (int)kn_measure_cost(predict, model).flops - one;
    says("2 × 8 × 3 = %d", one);
    says("| forward | %d | %d | | weight's gradient | %d | %d | | input's gradient | not needed | "
         "%d |",
         one, two, one, two, two);
    says("%d FLOPs in all", (int)kn_measure_cost(train, model).flops);
    int flops = (int)kn_measure_cost(filter, kn_zeros(KN_SHAPE(16, 1, 3, 3))).flops;
    says("× 9 = %d,%03d FLOPs", flops / 1000, flops % 1000);
}

static void bytes(void) {
    KnTensor *matrix = kn_zeros(KN_SHAPE(100, 3));
    KnTensor *views[] = {matrix, kn_raw_expand(kn_zeros(KN_SHAPE(3)), matrix->shape),
                         kn_raw_slice(matrix, 0, 0, KN_END, 2)};
    for (int i = 0; i < 3; i++)
        says("| %s | (%s) | %d |", kn_shape_text(views[i]->shape).text,
             integers(views[i]->strides, 2), (int)kn_touched_bytes(views[i]));
}

static void allocate(void *kept) {
    kn_free(kn_alloc(1000));
    kn_free(kn_alloc(1000));
    *(void **)kept = kn_alloc(200);
}

static void memory(void) {
    void *kept;
    KnMemoryUse use = kn_measure_memory(allocate, (void *)&kept);
    says("peak is %d bytes, it kept %d, and it allocated %d", (int)use.peak_bytes,
         (int)use.kept_bytes, (int)use.allocated_bytes);
    kn_free(kept);
}

static void profile(KnModule *model) {
    KnProfiler *profiler = kn_profiler_new(10000);
    kn_profiler_start(profiler);
    kn_forward(model, kn_zeros(KN_SHAPE(2, 3)));
    kn_profiler_stop(profiler);

    for (int i = 0; i < profiler->n_rows; i++) {
        KnProfileRow row = profiler->rows[i];
        if (strcmp(row.kernel, "linear") == 0)
            says("`linear` has %d calls and %d FLOPs", (int)row.calls, (int)row.cost.flops);
    }
}

static void json(void) {
    json_t *list = json_array();
    json_array_append_new(list, json_pack("{s:s, s:f}", "city", "Oslo", "degrees", 3.5));
    json_t *root = json_pack("{s:o, s:I}", "readings", list, "count", (json_int_t)1);
    char *text = json_dumps(root, JSON_COMPACT); // from malloc: give it to free, not kn_free
    json_decref(root);                           // and with it, the list

    says("%s", text);
    free(text);
}

static void statistics(void) {
    KnSummary times = kn_summarize((double[]){3, 1, 24, 2, 5, 1}, 6);
    says("The mean is %g,", times.mean);
    says("*median*, %g,", times.median);
    says("from 2 to 3, which is %g", times.median);
    says("from 5 to 24, which is %g", times.p90);
    says("(%g here)", times.std * times.std * (times.count - 1));
    says("the root (%.2f)", times.std);

    double ways = 1, so_far = 0;
    for (int k = 0; k < 3; k++) {
        so_far += ways / 1024;
        says("| %d | %g/1024 | %.1f%% |", k, ways, 100 * so_far);
        ways *= (10.0 - k) / (k + 1);
    }
    says("So k is %d,", kn_median_rank(10));
    says("a chance of %.1f%%, and there is no interval", 100 * pow(0.5, 5));
    HOLDS(kn_median_rank(5) == 0);
}

static void pareto(void) {
    bool front[5];
    char names[6] = "";
    kn_pareto_front((double[]){1, 9, 5, 4, 2, 4, 8, 1, 9, 2}, 5, 2, front);
    for (int i = 0, n = 0; i < 5; i++)
        if (front[i])
            names[n++] = "ABCDE"[i];
    says("Nothing beats %c, %c or %s,", names[0], names[1], names + 2);
}

static void roofline(void) {
    KnRoofline roof = {.flops_per_second = 500e9, .bytes_per_second = 50e9};
    says("at %g FLOPs a byte", roof.flops_per_second / roof.bytes_per_second);
    double n = 1000, flops[] = {2 * n * n, 2 * n * n * n};
    double moved[] = {4 * (n * n + 2 * n), 4 * 3 * n * n};
    double intensity[] = {flops[0] / moved[0], flops[1] / moved[1]};
    says("| MFLOPs | %g | %g |", flops[0] / 1e6, flops[1] / 1e6);
    says("| MB moved | %.0f | %.0f |", moved[0] / 1e6, moved[1] / 1e6);
    says("| FLOPs a byte | %.1f | %.0f |", intensity[0], intensity[1]);
    says("| GFLOP/s at best | %.0f | %.0f |", kn_attainable_flops(roof, intensity[0]) / 1e9,
         kn_attainable_flops(roof, intensity[1]) / 1e9);
}

void work(void) {
    KnModule *first = kn_linear_new(3, 4, true), *second = kn_linear_new(4, 2, true);
    KnModule *model = kn_sequential_new(KN_MODULES(first, second));
    counts(model);
    bytes();
    memory();
    profile(model);
    json();
    statistics();
    pareto();
    roofline();
}
