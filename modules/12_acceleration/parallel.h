/// Sharing work among threads. Each thread works out its own share, and writes only there:
///
///     #pragma omp parallel num_threads(kn_threads_for(n))
///     {
///         KnRange mine = kn_my_share(n, KN_LANES);
///         for (int64_t i = mine.begin; i < mine.end; i++)
///             out[i] = 2 * x[i];
///     }
///
/// KN_SHARE_OUT, below, says the same in one line. Nothing inside a parallel block may fail, and
/// reference counts are not made for threads: pass other kernels a slice (slices.h).
#pragma once

#include "range.h"
#include "threads.h"

// Exercise: shares

/// Share number `part`, from 0, when `count` >= 0 items are dealt out to `parts` >= 1 threads.
///
/// The items go in bundles of `grain` >= 1, of which only the last may be short. The shares follow
/// one another from 0 to `count`, and none has two bundles more than another. Some may be empty.
KnRange kn_share(int64_t count, int64_t grain, int part, int parts);

/// The calling thread's share, among the threads of its team (runtime/threads.h).
KnRange kn_my_share(int64_t count, int64_t grain);

/// Makes `call` on each thread whose share of `count` items is not empty, with that share in a
/// KnRange of the given name. If `work` is too small for threads, or there are not two items, it
/// makes it once for them all, and saves the time that even a block of one thread costs.
///
///     KN_SHARE_OUT(mine, rows, rows * n, scale_rows(x, n, mine));
#define KN_SHARE_OUT(name, count, work, call)                                                      \
    do {                                                                                           \
        if ((count) < 2 || kn_threads_for(work) == 1) {                                            \
            const KnRange name = {0, count};                                                       \
            (call);                                                                                \
        } else {                                                                                   \
            _Pragma("omp parallel") {                                                              \
                const KnRange name = kn_my_share(count, 1);                                        \
                if (kn_length(name) > 0)                                                           \
                    (call);                                                                        \
            }                                                                                      \
        }                                                                                          \
    } while (0)
