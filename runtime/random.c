#include "random.h"

#include <math.h>

#include "error.h"

static _Thread_local KnRandom generator;

// Box-Muller, with the two halves of one draw as radius and angle.
float kn_random_normal(KnRandom random, int64_t i) {
    uint64_t bits = kn_random_bits(random, i);
    double radius = sqrt(-2 * log(((double)(bits >> 32) + 1) * 0x1p-32));
    return (float)(radius * cos(2 * M_PI * (double)(uint32_t)bits * 0x1p-32));
}

// The remainder favours small values by bound / 2^64, far below what any run could show.
int64_t kn_random_below(KnRandom random, int64_t i, int64_t bound) {
    kn_require(bound > 0, "random_below", "the bound is %lld, expected 1 or more",
               (long long)bound);
    return (int64_t)(kn_random_bits(random, i) % (uint64_t)bound);
}

KnRandom kn_random_reserve(int64_t count) {
    KnRandom reserved = generator;
    generator.offset += (uint64_t)count;
    return reserved;
}

void kn_manual_seed(uint64_t seed) {
    generator = (KnRandom){.seed = seed};
}

KnRandom kn_get_rng_state(void) {
    return generator;
}

void kn_set_rng_state(KnRandom state) {
    generator = state;
}
