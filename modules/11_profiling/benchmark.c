// Yours to write. benchmark.h says what each function must do,
// and `make check MODULE=11` grades them.
#include "benchmark.h"

// Exercise: quantile

double kn_quantile(const double *sorted, int count, double q) {
    kn_todo("kn_quantile");
}

// Exercise: interval

int kn_median_rank(int count) {
    kn_todo("kn_median_rank");
}

// Exercise: summary

KnSummary kn_summarize(const double *samples, int count) {
    kn_todo("kn_summarize");
}

// Exercise: benchmark

KnSummary kn_benchmark(KnWork *work, void *context, KnBenchmarkOptions options) {
    kn_todo("kn_benchmark");
}

// Exercise: pareto

int kn_pareto_front(const double *costs, int count, int n_costs, bool *on_front) {
    kn_todo("kn_pareto_front");
}
