#include "profile.h"

#include <stdio.h>
#include <stdlib.h>

#include "display/terminal.h"
#include "milestone.h"

#if __has_include("attention.h") // only in a milestone that links module 17
#include "attention.h"
#define HAS_ATTENTION
#endif

enum { TIMELINE_EVENTS = 20000 };

static KnProfiler *profiler; // NULL unless a report is due
static const char *trace_path, *roofline_path;

KnRoofline machine_roofline(void) {
    static KnRoofline roof;
    if (roof.flops_per_second == 0)
        roof = kn_measure_roofline(KN_ROOFLINE_DEFAULTS);
    return roof;
}

bool plot_roofline(const char *title, const char *path, KnRoofline roof, const KnSeries *series,
                   int n_series) {
    double ridge = roof.flops_per_second / roof.bytes_per_second;
    double x[] = {ridge / 16, ridge, ridge * 16}, y[3];
    for (int s = 0; s < n_series; s++)
        for (int i = 0; i < series[s].count; i++)
            if (series[s].x[i] > 0 && isfinite(series[s].x[i])) {
                x[0] = fmin(x[0], series[s].x[i] / 2);
                x[2] = fmax(x[2], series[s].x[i] * 4); // room for a label
            }
    for (int i = 0; i < 3; i++)
        y[i] = kn_attainable_flops(roof, x[i]) / 1e9;
    KnScope scope = kn_scope_open();
    KnSeries *all = kn_scope_alloc((n_series + 1) * sizeof *all);
    const char *name = kn_scope_format("roof: %.0f GFLOP/s, %.0f GB/s", roof.flops_per_second / 1e9,
                                       roof.bytes_per_second / 1e9);
    all[0] = (KnSeries){name, x, y, .count = 3};
    for (int s = 0; s < n_series; s++)
        all[s + 1] = series[s];
    bool saved =
        kn_plot_lines((KnLinePlot){title, path, "FLOPs a byte", "GFLOP/s", .series = all,
                                   .n_series = n_series + 1, .log_x = true, .log_y = true});
    kn_scope_close(scope);
    return saved;
}

static int slowest_first(const void *left, const void *right) {
    const KnProfileRow *a = left, *b = right;
    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

// In thousands of millions a second, or a dash where there is nothing to divide.
static void print_rate(int64_t count, double seconds) {
    if (count > 0 && seconds > 0)
        printf(" %8.2f", (double)count / seconds / 1e9);
    else
        printf(" %8s", "-");
}

static void print_row(const char *name, KnProfileRow row) {
    double all = profiler->total.seconds;
    printf("  %-23s %9lld %10.2f %5.1f%% %8.2f", name, (long long)row.calls, 1e3 * row.seconds,
           all > 0 ? 100 * row.seconds / all : 0, 1e6 * row.seconds / (double)row.calls);
    print_rate(row.cost.flops, row.seconds);
    print_rate(row.cost.bytes, row.seconds);
    putchar('\n');
}

static void print_table(double elapsed) {
    printf("\n%sProfile%s: kernels took %.0f%% of the run's %.3g s\n", kn_style(KN_BOLD),
           kn_style(KN_PLAIN), 100 * profiler->total.seconds / elapsed, elapsed);
    printf("  %-23s %9s %10s %6s  µs each %8s %8s\n", "kernel", "calls", "ms", "share", "GFLOP/s",
           "GB/s");
    for (int i = 0; i < profiler->n_rows; i++)
        print_row(profiler->rows[i].kernel, profiler->rows[i]);
    print_row("all", profiler->total);
}

// A kernel with no FLOPs has no place on logarithmic axes.
static void plot_rows(void) {
    int most = profiler->n_rows, count = 0;
    double *x = kn_scope_alloc(most * sizeof *x), *y = kn_scope_alloc(most * sizeof *y);
    const char **labels = kn_scope_alloc(most * sizeof *labels);
    for (int i = 0; i < most; i++) {
        KnProfileRow row = profiler->rows[i];
        if (row.cost.flops == 0)
            continue;
        x[count] = (double)row.cost.flops / (double)row.cost.bytes;
        y[count] = (double)row.cost.flops / row.seconds / 1e9;
        labels[count++] = row.kernel;
    }
    KnSeries kernels = {"kernels", x, y, labels, count, KN_POINTS};
    plot_roofline("Roofline", roofline_path, machine_roofline(), &kernels, 1);
}

static void save_trace(void) {
    KnError error;
    if (kn_export_chrome_trace(profiler, trace_path, &error))
        printf("Saved %s, for Perfetto: the first %d of %lld launches\n", trace_path,
               profiler->n_events, (long long)profiler->total.calls);
    else
        fprintf(stderr, "%s\n", error.message);
}

static void finish_profile(void) {
    if (!profiler || profiler->total.calls == 0)
        return;
    kn_profiler_stop(profiler);
    KnScope scope = kn_scope_open();
    qsort(profiler->rows, profiler->n_rows, sizeof *profiler->rows, slowest_first);
    print_table(kn_now() - profiler->origin);
    plot_rows();
    save_trace();
    kn_scope_close(scope);
}

void cancel_profile(void) {
    profiler = NULL;
}

static void fail_without_report(const char *message) {
    KnError error;
    snprintf(error.message, sizeof error.message, "kindling: %s", message);
    exit_with(&error);
}

// The usual rule would charge each batch for the whole dataset that it is picked from.
static KnCost gather_cost(const KnLaunch *launch, KnCost usual) {
    usual.bytes = 2 * kn_touched_bytes(kn_tensor_argument(launch, "out")) +
                  kn_touched_bytes(kn_tensor_argument(launch, "index"));
    return usual;
}

// Likewise, only the elements that the index names are touched.
static KnCost scatter_add_cost(const KnLaunch *launch, KnCost usual) {
    const KnTensor *index = kn_tensor_argument(launch, "index");
    usual.bytes += kn_numel(index->shape) * (int64_t)sizeof(float) -
                   kn_touched_bytes(kn_tensor_argument(launch, "out"));
    return usual;
}

// Module 14's products. Each output of this one is a sum over a whole row of codes.
static KnCost int8_matmul_cost(const KnLaunch *launch, KnCost usual) {
    int64_t terms = kn_tensor_argument(launch, "x")->shape.size[1];
    usual.flops = 2 * kn_numel(kn_tensor_argument(launch, "out")->shape) * terms;
    return usual;
}

// Each row of x meets each stored entry once. The zeros that are skipped count for nothing.
static KnCost sparse_matmul_cost(const KnLaunch *launch, KnCost usual) {
    int64_t rows = kn_tensor_argument(launch, "x")->shape.size[0];
    usual.flops = 2 * rows * kn_numel(kn_tensor_argument(launch, "values")->shape);
    return usual;
}

// Module 16's lookup reads only the rows that the ids name, and its backward adds only to those.
static KnCost embedding_cost(const KnLaunch *launch, KnCost usual) {
    usual.bytes += kn_touched_bytes(kn_tensor_argument(launch, "out")) -
                   kn_touched_bytes(kn_tensor_argument(launch, "weight"));
    return usual;
}

static KnCost embedding_backward_cost(const KnLaunch *launch, KnCost usual) {
    usual.bytes += kn_touched_bytes(kn_tensor_argument(launch, "grad")) -
                   kn_touched_bytes(kn_tensor_argument(launch, "grad_weight"));
    return usual;
}

#ifdef HAS_ATTENTION
// A query meets each key that `causal` and `window` let it see, and that key's value.
static KnCost flash_attention_cost(const KnLaunch *launch, KnCost usual) {
    const int64_t *q = kn_tensor_argument(launch, "q")->shape.size;
    const int64_t *v = kn_tensor_argument(launch, "v")->shape.size;
    const KnAttentionOptions *options = kn_value_argument(launch, "options");
    int64_t pairs = 0;
    for (int64_t query = 0; query < q[2]; query++)
        pairs += kn_length(kn_visible_keys(query, q[2], v[2], *options));
    usual.flops = 2 * q[0] * q[1] * pairs * (q[3] + v[3]);
    return usual;
}

// Two products for each of the forward pass's. Making the scores again counts for nothing.
static KnCost flash_attention_backward_cost(const KnLaunch *launch, KnCost usual) {
    usual.flops = 2 * flash_attention_cost(launch, usual).flops;
    return usual;
}
#endif

// Whatever can stop the program, or needs threads, is done here: an exit handler may not exit.
__attribute__((constructor)) static void start_profile(void) {
    if (!kn_option_number("PROFILE", 0, 0, 1))
        return;
    const char *name = kn_option("NAME", "profile");
    trace_path = output_path(name, "trace.json");
    roofline_path = output_path(name, "roofline.png");
    machine_roofline();
    kn_reset_peak_memory(); // the streaming loop's memory is not the milestone's
    kn_set_fail_handler(fail_without_report);
    kn_register_cost("gather", gather_cost);
    kn_register_cost("scatter_add", scatter_add_cost);
    kn_register_cost("int8_matmul", int8_matmul_cost);
    kn_register_cost("sparse_matmul", sparse_matmul_cost);
    kn_register_cost("embedding", embedding_cost);
    kn_register_cost("embedding_backward", embedding_backward_cost);
#ifdef HAS_ATTENTION
    kn_register_cost("flash_attention", flash_attention_cost);
    kn_register_cost("flash_attention_backward", flash_attention_backward_cost);
#endif
    profiler = kn_profiler_new(TIMELINE_EVENTS);
    kn_profiler_start(profiler);
    atexit(finish_profile);
}
