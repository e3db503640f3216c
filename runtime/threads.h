/// How many threads a kernel uses. OpenMP runs the block after its pragma once on each of them:
///
///     #pragma omp parallel num_threads(kn_threads_for(n))
///     printf("thread %d of %d\n", kn_thread_number(), kn_team_size());
///
/// Built without OpenMP, the same code runs on one thread.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/// The threads that large kernels use: at first OMP_NUM_THREADS, or one for each processor. Like
/// torch.get_num_threads and torch.set_num_threads. Setting it fails unless count >= 1.
int kn_get_num_threads(void);
void kn_set_num_threads(int count);

/// All the threads if `work` repays waking them, and otherwise 1. It is also 1 inside a parallel
/// block. The unit of work is one float read, added to and written back.
int kn_threads_for(int64_t work);

/// Sets the least work that gets threads, and returns the value before. Tests set it to 0.
int64_t kn_set_parallel_threshold(int64_t work);

/// The caller's number, from 0, among the threads of the innermost parallel block, and how many
/// they are, which may be fewer than were asked for. Outside any block they are 0 and 1.
int kn_thread_number(void);
int kn_team_size(void);

/// A barrier: returns once every thread of the team has called it. All of them must.
void kn_wait_for_team(void);

/// For tests: whether any thread but number 0 has asked for its number since the last call.
bool kn_threads_were_used(void);
