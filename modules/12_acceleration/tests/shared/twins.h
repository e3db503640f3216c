/// Checks a fast kernel against its plain twin, on the same arguments:
///
///     SEEDED(sliced, "zip agrees with the plain kernel") {
///         use_device(KN_CPU);
///         KnTensor *a = ..., *b = ..., *out = unwritten(shape, KN_FLOAT32, NO_REPEATS);
///         Twins twins = {RESULTS(out), .tolerance = CLOSE, .must_share = shape.size[0] >= 8};
///         expect_twins(twins, zip, KN_ADD, out, a, b);
///     }
///
/// The plain kernel runs once and the fast one twice, each time from the results' first values. The
/// fast one must agree with the plain one, and with itself bit for bit. Its results are emitted.
#pragma once

#include "test.h"

enum { MOST_RESULTS = 5, MOST_INPUTS = 12 };

typedef struct {
    const char *names;               ///< of the results, with ", " between them
    KnTensor *results[MOST_RESULTS]; ///< all that the kernel writes, on the CPU; some may be NULL
    Tolerance tolerance;
    bool must_share; ///< there is enough to share out, so given threads it must use them

    // For a twin on a GPU: see module 19's cuda_twins.h.
    KnTensor *inputs[MOST_INPUTS], *bf16[MOST_INPUTS];
    bool draws_bf16;
    bool unordered; ///< its second run need only be within the tolerance of its first

    // For next_twin.
    bool fast, must_tidy, on_gpu;
    double rounding[MOST_RESULTS]; ///< added to the relative tolerance
    int runs, threads;
    int64_t live_before;
    KnTensor *before[MOST_RESULTS], *wanted[MOST_RESULTS];
} Twins;

#define RESULTS(...) .names = #__VA_ARGS__, .results = {__VA_ARGS__}

/// Checks the last run and readies the next, or returns false. For twins with other names:
///
///     while (next_twin(&twins, SITE(NULL)))
///         (twins.fast ? my_zip : kn_zip_cpu)(KN_ADD, out, a, b);
bool next_twin(Twins *twins, Site site);

/// That loop, for kn_NAME_cpu and kn_fast_NAME_cpu, which must also leave nothing allocated.
#define expect_twins(twins, name, ...)                                                             \
    for ((twins).must_tidy = true; next_twin(&(twins), SITE("kn_fast_" #name "_cpu"));)            \
    ((twins).fast ? kn_fast_##name##_cpu : kn_##name##_cpu)(__VA_ARGS__)

/// Sets the threads for this case of a seeded test, and returns how many kn_threads_for now gives
/// for any work at all. In the first cases there are threads, but no work is large enough for them.
/// Later ones have 2, 3 and 4, unless the build has no OpenMP. next_twin does the same.
int use_case_threads(void);

/// A writable tensor in a drawn layout, which holds NaN or, if it is of integers, 99.
KnTensor *unwritten(KnShape shape, KnDType dtype, Layout layout);
