#include "costs.h"

#include <stdio.h>

#include "clock.h"

#define SHORTEST_BATCH 0.002
#define SECONDS_IN_ALL 0.3

Measurement begin_measurement(const char *label, double *seconds) {
    kn_reset_peak_memory();
    return (Measurement){.label = label,
                         .seconds = seconds,
                         .scope = kn_scope_open(),
                         .live_before = kn_memory_stats().live_bytes,
                         .batch = 1,
                         .started = kn_now(),
                         .batch_started = kn_now(),
                         .best = INFINITY};
}

// Three figures, in the largest of the three units that leaves at least 1.
static void print_scaled(double value, const char *const units[3]) {
    int unit = value < 999.5 ? 0 : value < 999500 ? 1 : 2;
    double scaled = value / pow(1000, unit);
    printf(scaled < 999.5 ? " %8.3g %s" : " %8.0f %s", scaled, units[unit]);
}

// Ends a batch, and returns whether there is time for another.
static bool end_batch(Measurement *m) {
    double elapsed = kn_now() - m->batch_started;
    if (elapsed < SHORTEST_BATCH)
        m->batch *= 2;
    else
        m->best = fmin(m->best, elapsed / (double)m->runs);
    m->runs = 0;
    m->batch_started = kn_now();
    return isinf(m->best) || m->batch_started - m->started < SECONDS_IN_ALL;
}

bool keep_measuring(Measurement *m) {
    kn_scope_close(m->scope);
    if (m->runs < m->batch || end_batch(m)) {
        m->runs++;
        m->scope = kn_scope_open();
        return true;
    }
    if (m->seconds)
        *m->seconds = m->best;
    printf("%-52s", m->label);
    print_scaled(m->best * 1e9, (const char *[]){"ns", "µs", "ms"});
    print_scaled((double)(kn_memory_stats().peak_bytes - m->live_before),
                 (const char *[]){"B", "kB", "MB"});
    putchar('\n');
    return false;
}
