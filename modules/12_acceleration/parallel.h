/// Sharing work among threads. Each thread works out its own share, and writes only there:
///
///     #pragma omp parallel num_threads(kn_threads_for(n))
///     {
///         KnRange mine = kn_my_share(n, KN_LANES);
///         for (int64_t i = mine.begin; i < mine.end; i++)
///             out[i] = 2 * x[i];
///     }
///
/// Nothing inside a parallel block may fail, launch a kernel, or retain or release a tensor that
/// another thread uses.
#pragma once

#include "simd.h"
#include "tensor.h"
#include "threads.h"

// Exercise: shares

/// From `begin` up to, but not including, `end`.
typedef struct {
    int64_t begin, end;
} KnRange;

/// Share number `part`, from 0, when `count` >= 0 items are dealt out to `parts` >= 1 threads.
///
/// The items go in bundles of `grain` >= 1, of which only the last may be short. The shares follow
/// one another from 0 to `count`, and none has two bundles more than another. Some may be empty.
KnRange kn_share(int64_t count, int64_t grain, int part, int parts);

/// The calling thread's share, among the threads of its team (runtime/threads.h).
KnRange kn_my_share(int64_t count, int64_t grain);
