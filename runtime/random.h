/// Random numbers from a counter: draw number i is a function of the seed and i alone. So any
/// draw can be made again, in any order and on any thread or device.
///
///     KnRandom random = kn_random_reserve(n);   // in an op: claim the next n draws
///     out[i] = kn_random_uniform(random, i);    // in its kernel: the i-th of them
#pragma once

#include <math.h>
#include <stdint.h>

/// Marks a function that a CUDA kernel may call too.
#ifdef __CUDACC__
#define KN_HOST_DEVICE __host__ __device__
#else
#define KN_HOST_DEVICE
#endif

/// A place in the stream of draws.
typedef struct {
    uint64_t seed;
    uint64_t offset;
} KnRandom;

/// SplitMix64's finaliser: each bit of the result depends on every bit of x.
static inline KN_HOST_DEVICE uint64_t kn_random_mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

#define KN_RANDOM_STEP UINT64_C(0x9e3779b97f4a7c15)

/// What is mixed to make draw number `i`. Each draw's is KN_RANDOM_STEP more than the one before.
static inline KN_HOST_DEVICE uint64_t kn_random_state(KnRandom random, int64_t i) {
    uint64_t counter = random.offset + (uint64_t)i + 1;
    return kn_random_mix(random.seed) + counter * KN_RANDOM_STEP;
}

/// Draw number `i` after `random`, as 64 bits.
static inline KN_HOST_DEVICE uint64_t kn_random_bits(KnRandom random, int64_t i) {
    return kn_random_mix(kn_random_state(random, i));
}

/// Draw number `i`, uniform in [0, 1).
static inline KN_HOST_DEVICE float kn_random_uniform(KnRandom random, int64_t i) {
    return (float)(int32_t)(kn_random_bits(random, i) >> 40) * 0x1p-24F;
}

/// Draw number `i`, normal with mean 0 and variance 1: Box-Muller, with the two halves of the draw
/// as radius and angle.
static inline KN_HOST_DEVICE float kn_random_normal(KnRandom random, int64_t i) {
    const double turn = 6.283185307179586;
    uint64_t bits = kn_random_bits(random, i);
    double radius = sqrt(-2 * log(((double)(bits >> 32) + 1) * 0x1p-32));
    return (float)(radius * cos(turn * (double)(uint32_t)bits * 0x1p-32));
}

/// Draw number `i`, uniform over the integers 0 to bound - 1. `bound` is at least 1.
int64_t kn_random_below(KnRandom random, int64_t i, int64_t bound);

/// Claims the next `count` draws of this thread's default generator.
KnRandom kn_random_reserve(int64_t count);

/// Restarts the default generator. Like torch.manual_seed; the seed starts as 0.
void kn_manual_seed(uint64_t seed);

/// The default generator's whole state, for checkpoints.
KnRandom kn_get_rng_state(void);
void kn_set_rng_state(KnRandom state);
