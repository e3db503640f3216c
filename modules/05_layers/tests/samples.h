// What module 05's test files share.
#pragma once

#include "gradients.h"
#include "layers.h"

/// A module with no forward function, and nothing in it yet.
static inline KnModule *box(void) {
    return kn_module_new(sizeof(KnModule), "Box", NULL, NULL);
}

/// "a, b, c". The text goes with the innermost scope.
static inline const char *names_in(const KnDict *dict) {
    expect(dict, "a dict is NULL");
    const char *names = dict->count > 0 ? dict->entries[0].name : "";
    for (int i = 1; i < dict->count; i++)
        names = kn_scope_format("%s, %s", names, dict->entries[i].name);
    return names;
}

/// `shape` with another last size.
static inline KnShape ending_in(KnShape shape, int64_t size) {
    shape.size[shape.ndim - 1] = size;
    return shape;
}

/// Rows of n, under up to three leading dimensions that hold at most `most_rows`, and at times
/// none.
static inline KnShape draw_rows(int64_t n, int64_t most_rows) {
    KnShape shape = draw_shape_or_empty(0, 3);
    for (int d = 0; elements(shape) > most_rows; d = (d + 1) % shape.ndim)
        shape.size[d] = (shape.size[d] + 1) / 2;
    shape.size[shape.ndim++] = n;
    return shape;
}

/// Zeros for the tests that count bytes, which are quicker made than a watched tensor.
static inline KnTensor *large(const char *name, KnShape shape) {
    given("%s is contiguous, of shape %s", name, kn_shape_text(shape).text);
    return kn_zeros(shape);
}

/// Room in a count of bytes for structs, names and nodes.
enum { BOOKKEEPING = 12000 };

/// Fails if `bytes` is more than `floats` numbers and the bookkeeping take.
#define expect_bytes(what, bytes, floats) check_bytes(SITE(what), bytes, floats)
static inline void check_bytes(Site site, int64_t bytes, int64_t floats) {
    int64_t needed = floats * (int64_t)sizeof(float);
    if (bytes > needed + BOOKKEEPING)
        fail_at(site, "expected  about %lld bytes\ngot       %lld", (long long)needed,
                (long long)bytes);
}

/// Starts a new peak, and returns the bytes that are live now, for peak_above.
static inline int64_t begin_peak(void) {
    kn_reset_peak_memory();
    return live_bytes();
}

static inline int64_t peak_above(int64_t before) {
    return kn_memory_stats().peak_bytes - before;
}

/// The result of a fused op on leaves: row-major, with one node that leads straight to them.
static inline void expect_fused(const KnTensor *out) {
    expect(out && out->node, "the result has no node: was it recorded?");
    expect(is_row_major(out), "the result's strides are not row-major");
    for (int i = 0; i < out->node->n_inputs; i++)
        expect(!out->node->inputs[i].node, "the op records a node for %s too; it should record one",
               out->node->inputs[i].node->name);
}

typedef struct {
    double mean, variance, least, most;
} Summary;

static inline Summary summary_of(const KnTensor *t) {
    Summary summary = {.least = INFINITY, .most = -INFINITY};
    int64_t n = elements(t->shape);
    const float *values = kn_data(kn_raw_contiguous(kn_raw_to(t, KN_CPU))); // `get` is slow
    for (int64_t i = 0; i < n; i++) {
        double value = values[i];
        summary.mean += value / (double)n;
        summary.variance += value * value / (double)n;
        summary.least = fmin(summary.least, value);
        summary.most = fmax(summary.most, value);
    }
    summary.variance -= summary.mean * summary.mean;
    return summary;
}

typedef enum { UNIFORM, NORMAL } Bell;

/// t's elements, of which there are 300 or more, look like draws from this distribution.
#define expect_drawn(t, bell, mean, variance) check_drawn(SITE(NULL), t, bell, mean, variance)
static inline void check_drawn(Site site, const KnTensor *t, Bell bell, double mean,
                               double variance) {
    Summary sample = summary_of(t);
    double n = (double)elements(t->shape), bound = sqrt(3 * variance);
    Tolerance of_variance = {0, 6 * sqrt((bell == UNIFORM ? 0.8 : 2) / n)};
    Tolerance of_mean = {6 * sqrt(variance / n), 0};
    site.what = "the variance of the elements";
    check_number(site, sample.variance, variance, of_variance);
    site.what = "the mean of the elements";
    check_number(site, sample.mean, mean, of_mean);
    bool bounded = fmax(sample.most - mean, mean - sample.least) <= bound * (1 + 1e-4);
    expect(bounded == (bell == UNIFORM), "the elements run from %g to %g, but %s %g to %g",
           sample.least, sample.most,
           bell == UNIFORM ? "uniform ones stay within" : "some normal ones would fall outside",
           mean - bound, mean + bound);
}
