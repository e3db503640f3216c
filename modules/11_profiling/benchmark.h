/// Timing that says how far it can be trusted, and choosing among things that were timed.
///
///     KnSummary seconds = kn_benchmark(predict, model, KN_BENCHMARK_DEFAULTS);
///     printf("%g s, between %g and %g\n", seconds.median, seconds.low, seconds.high);
#pragma once

#include "clock.h"
#include "counts.h"

// Exercise: quantile

/// The value a fraction `q` of the way through `count` finite values in ascending order: the one at
/// position q × (count - 1), or on the straight line between its neighbours. Like torch.quantile.
///
/// Fails unless count >= 1 and 0 <= q <= 1.
double kn_quantile(const double *sorted, int count, double q);

// Exercise: interval

/// How far from each end of `count` sorted samples the 95% confidence interval of their median
/// lies: it runs from the k-th smallest to the k-th largest, counting from 1.
///
/// This is the largest k for which `count` tosses of a fair coin give fewer than k heads with a
/// probability of at most 0.025. That is 0 for up to 5 samples. `count` is from 0 to a million.
int kn_median_rank(int count);

// Exercise: summary

typedef struct {
    int count;
    double mean;
    double std;                        ///< dividing by count - 1, like torch.std; NaN for 1 sample
    double min, median, p90, p99, max; ///< the quantiles 0, 0.5, 0.9, 0.99 and 1
    double low, high; ///< the median's interval; -INFINITY and INFINITY if its rank is 0
} KnSummary;

/// Describes samples that come in any order. `std` is right even if they agree in all but their
/// last few digits. Fails unless there is at least one, and all are finite.
KnSummary kn_summarize(const double *samples, int count);

// Exercise: benchmark

typedef struct {
    int warmup;  ///< calls that come first and are not timed
    int samples; ///< timed batches of calls
    int calls;   ///< in each batch; raise it for work that is too short to time
} KnBenchmarkOptions;

#define KN_BENCHMARK_DEFAULTS ((KnBenchmarkOptions){.warmup = 3, .samples = 30, .calls = 1})

/// The seconds that one call of `work` takes. Like torch.utils.benchmark.Timer.
///
/// It makes warmup + samples × calls calls, each in a scope of its own, whose closing is timed too.
/// A sample is the time between a reading of the clock before its batch and the next reading,
/// after it, divided by `calls`.
///
/// Fails, before any call, unless warmup >= 0, samples >= 1 and calls >= 1.
KnSummary kn_benchmark(KnWork *work, void *context, KnBenchmarkOptions options);

// Exercise: pareto

/// Marks the candidates that no other beats, and returns how many they are.
///
///   costs     (count, n_costs), row-major. Lower is better, so pass an error, not an accuracy
///   on_front  (count); every entry is written
///
/// One candidate beats another if it is no worse in any cost and better in at least one. So equal
/// candidates stand or fall together. One with a NaN beats none and is never on the front.
///
/// Fails unless count >= 0 and n_costs >= 1.
int kn_pareto_front(const double *costs, int count, int n_costs, bool *on_front);
