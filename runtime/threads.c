#include "threads.h"

#include <stdatomic.h>

#include "error.h"

#ifdef _OPENMP
#include <omp.h>
#else
#define omp_get_max_threads() 1
#define omp_set_num_threads(count) ((void)(count))
#define omp_in_parallel() 0
#define omp_get_thread_num() 0
#define omp_get_num_threads() 1
#endif

static int64_t threshold = 16384;
static atomic_bool used;

int kn_get_num_threads(void) {
    return omp_get_max_threads();
}

void kn_set_num_threads(int count) {
    kn_require(count >= 1, "set_num_threads", "got %d, expected 1 or more", count);
    omp_set_num_threads(count);
}

// Never a number in between: GCC's OpenMP ends the threads that a smaller team leaves out, and
// must start them again for the next large one.
int kn_threads_for(int64_t work) {
    return work < threshold || omp_in_parallel() ? 1 : kn_get_num_threads();
}

int64_t kn_set_parallel_threshold(int64_t work) {
    int64_t before = threshold;
    threshold = work;
    return before;
}

// It reads before it writes, so that the cores do not take the flag's line from each other.
int kn_thread_number(void) {
    int number = omp_get_thread_num();
    if (number > 0 && !used)
        used = true;
    return number;
}

int kn_team_size(void) {
    return omp_get_num_threads();
}

void kn_wait_for_team(void) {
#ifdef _OPENMP
#pragma omp barrier
#endif
}

bool kn_threads_were_used(void) {
    return atomic_exchange(&used, false);
}
