#include "profile.h"

#include <stdio.h>
#include <stdlib.h>

#include "display/terminal.h"
#include "formulas.h"
#include "milestone.h"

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
    register_formulas();
    profiler = kn_profiler_new(TIMELINE_EVENTS);
    kn_profiler_start(profiler);
    atexit(finish_profile);
}
