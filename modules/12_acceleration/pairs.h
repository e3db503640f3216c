/// Given: the dot product of pairs. A bfloat16 is a float whose low 16 bits are 0, so two of them
/// fit in the room of one float. That is a *pair*:
///
///     bits 31 to 16: the top half of the second     bits 15 to 0: the top half of the first
///
/// Pairs travel as floats, so that a KnVec or a KnMatrix can hold them and the ladder can cut and
/// pack them. They may be copied, but any arithmetic other than this would spoil them:
///
///     sums = kn_vec_add_pairs(sums, kn_element(a, i, k), kn_vec_load(kn_element(b, k, 0)));
#pragma once

#include "simd.h"

/// Unsigned lanes, which shift zeros in. A cast from or to a KnVec keeps the bits.
typedef uint32_t KnBitsVec __attribute__((vector_size(4 * KN_LANES)));

/// The bits of a float that a bfloat16 keeps.
#define KN_TOP_HALF 0xffff0000U

/// Whether kn_vec_add_pairs is one instruction. If not, it is slower than float32.
#if defined(__AVX512BF16__) || defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
#define KN_NATIVE_PAIRS 1
#else
#define KN_NATIVE_PAIRS 0
#endif

/// In each lane, sums + a's first × b's first + a's second × b's second, added up in float32. `a`
/// is the address of one pair, which every lane uses. A subnormal number may count as 0, and
/// processors differ in how they round the two additions.
KN_INLINE KnVec kn_vec_add_pairs(KnVec sums, const float *a, KnVec b) {
    uint32_t pair;
    memcpy(&pair, a, sizeof pair);
    KnBitsVec x = (KnBitsVec){0} + pair, y = (KnBitsVec)b;
    // The intrinsics for these take other types in each version of each compiler.
#if defined(__AVX512BF16__)
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(x), "v"(y));
#elif KN_NATIVE_PAIRS
    __asm__("bfdot %0.4s, %1.8h, %2.8h" : "+w"(sums) : "w"(x), "w"(y));
#else
    sums += (KnVec)(x << 16) * (KnVec)(y << 16);
    sums += (KnVec)(x & KN_TOP_HALF) * (KnVec)(y & KN_TOP_HALF);
#endif
    return sums;
}
