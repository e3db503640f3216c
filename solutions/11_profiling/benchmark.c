#include "benchmark.h"

#include <stdlib.h>

double kn_quantile(const double *sorted, int count, double q) {
    kn_require(count >= 1, "quantile", "got %d values, expected 1 or more", count);
    kn_require(q >= 0 && q <= 1, "quantile", "q is %g, expected 0 to 1", q);
    double position = q * (count - 1);
    int below = (int)floor(position), above = (int)ceil(position);
    return sorted[below] + (position - below) * (sorted[above] - sorted[below]);
}

// The chance of exactly k heads is kept as a logarithm: that of none, 2^-count, is too small for a
// double from 1,075 samples on.
int kn_median_rank(int count) {
    double log_chance = -count * log(2), at_most_k = 0;
    for (int k = 0;; k++) {
        at_most_k += exp(log_chance);
        if (at_most_k > 0.025)
            return k;
        log_chance += log((double)(count - k) / (k + 1));
    }
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

// Two passes, since the mean of squares less the squared mean cancels to noise on close samples.
static KnSummary mean_and_std(const double *samples, int count) {
    double sum = 0, squares = 0;
    for (int i = 0; i < count; i++) {
        kn_require(isfinite(samples[i]), "summarize", "sample %d is %g", i, samples[i]);
        sum += samples[i];
    }
    double mean = sum / count;
    for (int i = 0; i < count; i++)
        squares += (samples[i] - mean) * (samples[i] - mean);
    double std = count > 1 ? sqrt(squares / (count - 1)) : NAN;
    return (KnSummary){.count = count, .mean = mean, .std = std};
}

KnSummary kn_summarize(const double *samples, int count) {
    kn_require(count >= 1, "summarize", "got %d samples, expected 1 or more", count);
    KnSummary summary = mean_and_std(samples, count);
    double *sorted = kn_memdup(samples, count * sizeof *samples);
    qsort(sorted, count, sizeof *sorted, ascending);
    summary.min = sorted[0];
    summary.median = kn_quantile(sorted, count, 0.5);
    summary.p90 = kn_quantile(sorted, count, 0.9);
    summary.p99 = kn_quantile(sorted, count, 0.99);
    summary.max = sorted[count - 1];
    int rank = kn_median_rank(count);
    summary.low = rank ? sorted[rank - 1] : -INFINITY;
    summary.high = rank ? sorted[count - rank] : INFINITY;
    kn_free(sorted);
    return summary;
}

static void repeat(KnWork *work, void *context, int calls) {
    for (int i = 0; i < calls; i++) {
        KnScope scope = kn_scope_open();
        work(context);
        kn_scope_close(scope);
    }
}

KnSummary kn_benchmark(KnWork *work, void *context, KnBenchmarkOptions options) {
    kn_require(options.warmup >= 0 && options.samples >= 1 && options.calls >= 1, "benchmark",
               "warmup is %d, samples %d and calls %d, expected at least 0, 1 and 1",
               options.warmup, options.samples, options.calls);
    double *seconds = kn_alloc(options.samples * sizeof *seconds);
    repeat(work, context, options.warmup);
    for (int i = 0; i < options.samples; i++) {
        double start = kn_now();
        repeat(work, context, options.calls);
        seconds[i] = (kn_now() - start) / options.calls;
    }
    KnSummary summary = kn_summarize(seconds, options.samples);
    kn_free(seconds);
    return summary;
}

// Every comparison with a NaN is false, so a candidate that has one is never "no worse".
static bool beats(const double *a, const double *b, int n_costs) {
    bool no_worse = true, better = false;
    for (int i = 0; i < n_costs; i++) {
        no_worse &= a[i] <= b[i];
        better |= a[i] < b[i];
    }
    return no_worse && better;
}

static bool is_on_front(const double *candidate, const double *costs, int count, int n_costs) {
    for (int i = 0; i < n_costs; i++)
        if (isnan(candidate[i]))
            return false;
    for (int64_t other = 0; other < count; other++)
        if (beats(&costs[other * n_costs], candidate, n_costs))
            return false;
    return true;
}

int kn_pareto_front(const double *costs, int count, int n_costs, bool *on_front) {
    kn_require(count >= 0 && n_costs >= 1, "pareto_front",
               "got %d candidates with %d costs, expected at least 0 and 1", count, n_costs);
    int size = 0;
    for (int64_t i = 0; i < count; i++) {
        on_front[i] = is_on_front(&costs[i * n_costs], costs, count, n_costs);
        size += on_front[i];
    }
    return size;
}
