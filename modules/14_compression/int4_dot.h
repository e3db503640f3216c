/// Given: int8_dot.h's product, for one block of 4-bit codes. Each code is a byte from 0 to 15 that
/// stands for itself less 8. With w[s] for the codes of step s, four in each lane:
///
///     KnIntVec sums = kn_nibble_start(x) + (KnIntVec){0};
///     for (int s = 0; s < 8; s++)
///         sums = kn_nibble_dot(sums, w[s], kn_dot_inputs(x + 4 * s));
///     KnVec dots = kn_nibble_total(sums);   // in each lane, the sum of (code - 8) × x
///
/// Only the last line gives a number that means the same on every processor.
#pragma once

#include "int8_dot.h"

enum { KN_INT4_BLOCK = 32 };

// A block's products are small enough for 16 bits. So where no instruction adds four of them at
// once, a lane holds two sums of that size, which are only brought together at the end.
#if KN_DOT_OFFSET || defined(__ARM_FEATURE_DOTPROD)
#define KN_NIBBLE_HALVES 0
#else
#define KN_NIBBLE_HALVES 1
#endif

typedef int16_t KnShortVec __attribute__((vector_size(sizeof(KnIntVec))));

/// What makes up for the 8 in each code, for the KN_INT4_BLOCK inputs at `x`. None may be -128.
KN_INLINE int32_t kn_nibble_start(const int8_t *x) {
    int32_t sum = 0;
    for (int i = 0; i < KN_INT4_BLOCK; i++)
        sum += x[i];
    return KN_NIBBLE_HALVES ? (int32_t)((uint16_t)(-4 * sum) * 0x10001U) : -8 * sum;
}

KN_INLINE KnIntVec kn_nibble_dot(KnIntVec sums, KnIntVec w, KnIntVec x) {
#if !KN_NIBBLE_HALVES
    return kn_dot4(sums, w, x);
#elif KN_LANES == 8
    typedef char Bytes __attribute__((vector_size(sizeof w)));
    return (KnIntVec)((KnShortVec)sums + __builtin_ia32_pmaddubsw256((Bytes)w, (Bytes)x));
#else
    typedef uint16_t UShorts __attribute__((vector_size(sizeof w)));
    KnShortVec low = ((KnShortVec)w & 15) * ((KnShortVec)((UShorts)x << 8) >> 8);
    return (KnIntVec)((KnShortVec)sums + low + ((KnShortVec)w >> 8) * ((KnShortVec)x >> 8));
#endif
}

KN_INLINE KnVec kn_nibble_total(KnIntVec sums) {
#if !KN_NIBBLE_HALVES
    return kn_vec_from_ints(sums);
#elif KN_LANES == 8
    return kn_vec_from_ints(__builtin_ia32_pmaddwd256((KnShortVec)sums, 1 + (KnShortVec){0}));
#else
    typedef uint32_t UInts __attribute__((vector_size(sizeof sums)));
    return kn_vec_from_ints(((KnIntVec)((UInts)sums << 16) >> 16) + (sums >> 16));
#endif
}

/// The 4 × KN_LANES bytes at `w`, as they are.
KN_INLINE KnIntVec kn_nibble_pairs(const uint8_t *w) {
    KnIntVec v;
    memcpy(&v, w, sizeof v);
    return v;
}

/// The KN_LANES bfloat16 numbers at `from`, widened.
KN_INLINE KnVec kn_vec_load_bfloat16(const uint16_t *from) {
    typedef uint16_t Halves __attribute__((vector_size(2 * KN_LANES)));
    typedef uint32_t Words __attribute__((vector_size(4 * KN_LANES)));
    Halves halves;
    memcpy(&halves, from, sizeof halves);
#if KN_LANES >= 8 && !defined(__clang__) // GCC would widen each half of the vector by itself
    Words words;
    __asm__("vpmovzxwd %1, %0" : "=v"(words) : "vm"(halves));
    return (KnVec)(words << 16);
#else
    return (KnVec)(__builtin_convertvector(halves, Words) << 16);
#endif
}
