#include "random.h"

#include "error.h"

static _Thread_local KnRandom generator;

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
