/// Measures the figures in each chapter's "What it costs". `make costs MODULE=01` runs them.
///
///     MEASURE("transpose", kn_raw_transpose(t, 0, 1));
#pragma once

#include "runtime.h"

typedef struct {
    const char *label;
    double *seconds;
    KnScope scope;
    int64_t live_before, runs, batch;
    double started, batch_started, best;
} Measurement;

Measurement begin_measurement(const char *label, double *seconds);
bool keep_measuring(Measurement *measurement);

/// Runs the statement again and again, each time in a new scope, and prints the time of one run in
/// the fastest batch, and the most memory that was live beyond what was there before.
#define MEASURE(label, ...) MEASURE_INTO(NULL, label, __VA_ARGS__)

/// Likewise, and stores that time in the double at `seconds`.
#define MEASURE_INTO(seconds, label, ...)                                                          \
    for (Measurement measurement = begin_measurement(label, seconds);                              \
         keep_measuring(&measurement);) {                                                          \
        __VA_ARGS__;                                                                               \
    }
