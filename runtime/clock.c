#include "clock.h"

#include <time.h>

static KnClock *replacement;

double kn_now(void) {
    if (replacement)
        return replacement();
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void kn_set_clock(KnClock *clock) {
    replacement = clock;
}
