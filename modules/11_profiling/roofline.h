/// A machine's two limits, arithmetic and memory, and the speed that they allow a kernel.
///
///     KnRoofline roof = kn_measure_roofline(KN_ROOFLINE_DEFAULTS);
///     double share = kn_roofline_seconds(roof, row.cost) / row.seconds;
///
/// A plain `#pragma omp parallel for` is enough for the threads. The tests check what the loops
/// compute, but not their speed, vectors or threads. For those, compare
/// `make costs MODULE=11 SRC=modules` with `make costs MODULE=11`.
#pragma once

#include "benchmark.h"

/// The floats in this CPU's widest register, and how many such registers keep it busy.
#if defined(__AVX512F__)
enum { KN_PEAK_WIDTH = 16, KN_PEAK_CHAINS = 16 };
#elif defined(__AVX__)
enum { KN_PEAK_WIDTH = 8, KN_PEAK_CHAINS = 12 };
#elif defined(__aarch64__)
enum { KN_PEAK_WIDTH = 4, KN_PEAK_CHAINS = 24 };
#else
enum { KN_PEAK_WIDTH = 4, KN_PEAK_CHAINS = 12 };
#endif

enum { KN_PEAK_BLOCK = KN_PEAK_WIDTH * KN_PEAK_CHAINS };

/// KN_PEAK_WIDTH floats, on which + and * work element by element, also with a plain float. Fill
/// and empty one with memcpy, which needs no alignment.
typedef float KnPeakVector __attribute__((vector_size(KN_PEAK_WIDTH * sizeof(float))));

// Exercise: loops

/// Replaces each of the KN_PEAK_BLOCK floats of `x` by x + x × rate, `steps` times over, where
/// steps >= 0. It should touch memory only at its start and end. `x` is at any address.
void kn_fma_loop(float *x, float rate, int64_t steps);

/// Adds 1 to each of `count` floats, where count >= 0. Share them among the threads.
void kn_stream_loop(float *x, int64_t count);

// Exercise: peaks

/// The `rate` to measure with: the values change, but stay ordinary floats for 10⁸ steps.
#define KN_PEAK_RATE 0x1p-22F

/// FLOPs a second in the fastest of `runs` runs, each timed as a sample of kn_benchmark is, with no
/// warm-up. A run is kn_fma_loop with KN_PEAK_RATE and `steps` on each of the `blocks` blocks of x,
/// which is (blocks, KN_PEAK_BLOCK). Share the blocks among the threads. All three are at least 1.
double kn_peak_flops(float *x, int blocks, int64_t steps, int runs);

/// Likewise, bytes a second, where a run is kn_stream_loop. Reading and writing both count.
double kn_peak_bandwidth(float *x, int64_t count, int runs);

// Exercise: roofline

typedef struct {
    double flops_per_second, bytes_per_second;
} KnRoofline;

typedef struct {
    int blocks;
    int64_t steps;
    int fma_runs;
    int64_t floats; ///< to stream; several times what the largest cache holds
    int stream_runs;
} KnRooflineOptions;

/// 240 blocks share out evenly among most numbers of threads. The floats take 300 MB, which is
/// also too much for the allocator to keep once they are freed.
#define KN_ROOFLINE_DEFAULTS                                                                       \
    ((KnRooflineOptions){                                                                          \
        .blocks = 240, .steps = 4000, .fma_runs = 200, .floats = 75000000, .stream_runs = 10})

/// kn_peak_flops and then kn_peak_bandwidth, on memory of its own, which it sets to ones first and
/// frees before it returns. Fails unless every option is at least 1.
KnRoofline kn_measure_roofline(KnRooflineOptions options);

/// The most FLOPs a second that are possible at `intensity` FLOPs a byte, from 0 to INFINITY.
double kn_attainable_flops(KnRoofline roof, double intensity);

/// The least time that work of this cost can take, if arithmetic and memory overlap perfectly.
/// Either count may be 0.
double kn_roofline_seconds(KnRoofline roof, KnCost cost);
