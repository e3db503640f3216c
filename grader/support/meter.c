#include "meter.h"

#include <time.h>

#include "internal.h"
#include "option.h"

// The fastest of these counts, so neither cold caches nor other programs do.
enum { REPEATS = 3, CLOCK_SAMPLES = 100 };

typedef struct {
    int64_t nanoseconds, peak_bytes, allocations;
} Cost;

static Cost cost; // of this case so far
static KnMemoryStats before;
static int64_t start_time, clock_time;
static _Thread_local bool in_test; // this thread runs the test's own code, and no module's

// Not kn_now, which a test may have replaced.
static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

// What the meter would show for a call that does nothing.
static int64_t time_of_the_clock(void) {
    int64_t least = INT64_MAX;
    for (int i = 0; i < CLOCK_SAMPLES; i++) {
        int64_t start = nanoseconds(), taken = nanoseconds() - start;
        least = taken < least ? taken : least;
    }
    return least;
}

bool start_meter(void) {
    if (!in_test)
        return false;
    in_test = false;
    kn_reset_peak_memory();
    before = kn_memory_stats();
    start_time = nanoseconds();
    return true;
}

void stop_meter(const bool *started) {
    if (!*started)
        return;
    cost.nanoseconds += nanoseconds() - start_time - clock_time;
    KnMemoryStats after = kn_memory_stats();
    cost.allocations += after.allocations - before.allocations;
    if (after.peak_bytes - before.live_bytes > cost.peak_bytes)
        cost.peak_bytes = after.peak_bytes - before.live_bytes;
    in_test = true;
}

static void write_cost(const char *path, Cost least) {
    FILE *file = fopen(path, "a");
    expect(file, "cannot write %s", path);
    fprintf(file, "%lld %lld %lld\n", (long long)least.nanoseconds, (long long)least.peak_bytes,
            (long long)least.allocations);
    fclose(file);
}

bool metered(bool (*run_case)(void)) {
    const char *path = kn_option("METER", NULL);
    if (!path)
        return run_case();
    clock_time = time_of_the_clock();
    Cost least = {.nanoseconds = INT64_MAX};
    for (int i = 0; i < REPEATS; i++) {
        cost = (Cost){0};
        in_test = true;
        run_case();
        if (cost.nanoseconds < least.nanoseconds)
            least = cost;
    }
    write_cost(path, least);
    return false;
}
