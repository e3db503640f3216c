/// A dataset that shows what was asked of it, and other helpers for this module's tests.
#pragma once

#include "data.h"
#include "test.h"

#define NO_RANDOM ((KnRandom){0})

/// Example i has x = [i], and a y that is that example's own random draw.
typedef struct {
    KnDataset base;
    int fetches;
    KnRandom random;  ///< of the last fetch
    int64_t examples; ///< fetched so far
    int64_t largest;  ///< the most in one fetch
} Probe;

/// Each fetch of a probe leaves this many bytes in its scope.
enum { LITTER = 20000 };

Probe *probe(int64_t length);

/// The dataset of a probe that nobody needs to look into.
KnDataset *numbered(int64_t length);

/// The dataset of these examples, all with the label 0.
KnDataset *unlabelled(KnTensor *x);

/// The example numbers in a batch from a probe, as an int64 vector on the CPU.
KnTensor *numbers_in(KnBatch batch);

/// An int64 vector on the CPU, whatever the test's device is.
#define indices_of(...) on_cpu(ints(KN_SHAPE(KN_COUNT(double, __VA_ARGS__)), __VA_ARGS__))

/// A row-major copy on the CPU.
KnTensor *on_cpu(const KnTensor *t);

/// 0 to n - 1, as an int64 vector on the CPU.
KnTensor *first_indices(int64_t n);

/// Up to 7 indices below `length`, on the CPU, in a drawn layout.
KnTensor *draw_indices(int64_t length);

KnRandom draw_random(void);

/// A batch of all the examples, in order.
KnBatch everything_in(const KnDataset *dataset);

bool same_values(const KnTensor *a, const KnTensor *b);

/// The vectors' entries together must be 0 to n - 1, once each. `more` may be NULL.
void expect_each_once(const KnTensor *numbers, const KnTensor *more, int64_t n);

/// Whether `count` of `trials` is within six standard errors of this chance.
bool is_plausible(int64_t count, int64_t trials, double chance);

/// The default generator must stand where it stood at `before`.
void expect_generator_at(KnRandom before);
