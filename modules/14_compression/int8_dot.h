/// Given: the instruction that multiplies bytes, on each kind of processor. This adds
/// w[4 j] × x[0] + ... + w[4 j + 3] × x[3] to lane j of `sums`, for all KN_LANES lanes at once:
///
///     sums = kn_dot4(sums, kn_dot_weights(w), kn_dot_inputs(x));
///
/// Except that x86's VNNI wants one side unsigned, and is given w + 128. A sum over `count` inputs
/// then comes out too large by an amount that depends on x alone, so start every lane of it at
/// kn_dot_start(x, count) and not at 0. No input may be -128.
#pragma once

#include "quantize.h"

#if defined(__AVX512VNNI__) || (defined(__AVXVNNI__) && KN_LANES == 8)
#define KN_DOT_OFFSET 128
#else
#define KN_DOT_OFFSET 0
#endif

#ifdef __ARM_FEATURE_DOTPROD
#include <arm_neon.h>
#endif

/// How many rows of x to multiply at once: their sums for one panel fill most of the registers.
enum { KN_INT8_ROWS = KN_LANES == 16 ? 6 : 2 };

/// The 4 × KN_LANES codes at `w`.
KN_INLINE KnIntVec kn_dot_weights(const int8_t *w) {
    KnIntVec v;
    memcpy(&v, w, sizeof v);
    return v ^ (int32_t)(KN_DOT_OFFSET * 0x01010101U);
}

/// The 4 codes at `x`, in every lane.
KN_INLINE KnIntVec kn_dot_inputs(const int8_t *x) {
    int32_t four;
    memcpy(&four, x, sizeof four);
    return four + (KnIntVec){0};
}

KN_INLINE int32_t kn_dot_start(const int8_t *x, int64_t count) {
    int32_t sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += x[i];
    return -KN_DOT_OFFSET * sum;
}

/// Each lane's integer as a float.
KN_INLINE KnVec kn_vec_from_ints(KnIntVec v) {
    return __builtin_convertvector(v, KnVec);
}

// The x86 versions do without <immintrin.h>, which takes longer to compile than this module.
KN_INLINE KnIntVec kn_dot4(KnIntVec sums, KnIntVec w, KnIntVec x) {
    typedef int16_t Shorts __attribute__((vector_size(sizeof w), unused));
#if defined(__AVX512VNNI__)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(w), "v"(x));
    return sums;
#elif KN_DOT_OFFSET
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(w), "x"(x));
    return sums;
#elif KN_LANES == 8
    // AVX2 adds pairs of products in 16 bits, where 2 × 255 × 127 would saturate. So w's signs move
    // over to x, which leaves at most 2 × 128 × 127.
    typedef char Bytes __attribute__((vector_size(sizeof w)));
    Shorts pairs = __builtin_ia32_pmaddubsw256(__builtin_ia32_psignb256((Bytes)w, (Bytes)w),
                                               __builtin_ia32_psignb256((Bytes)x, (Bytes)w));
    return sums + __builtin_ia32_pmaddwd256(pairs, 1 + (Shorts){0});
#elif defined(__ARM_FEATURE_DOTPROD)
    return (KnIntVec)vdotq_s32((int32x4_t)sums, (int8x16_t)w, (int8x16_t)x);
#else
    // Shifts take the low and the high half of each lane, with their signs.
    typedef uint16_t UShorts __attribute__((vector_size(sizeof w)));
    typedef uint32_t UInts __attribute__((vector_size(sizeof w)));
    Shorts low = ((Shorts)((UShorts)w << 8) >> 8) * ((Shorts)((UShorts)x << 8) >> 8);
    Shorts pairs = low + ((Shorts)w >> 8) * ((Shorts)x >> 8);
    return sums + ((KnIntVec)((UInts)pairs << 16) >> 16) + ((KnIntVec)pairs >> 16);
#endif
}

/// One row of a panel's result. Its first `columns` totals go to `out`, each with its bias,
/// unless that is NULL. A narrow panel has lanes, or whole vectors, with no place in either.
KN_INLINE void kn_store_panel_row(float *out, const KnVec totals[KN_PANEL / KN_LANES],
                                  const float *bias, int64_t columns) {
    KN_UNROLL
    for (int64_t j = 0; j < KN_PANEL; j += KN_LANES) {
        if (j >= columns)
            continue;
        KnVec added = bias ? kn_vec_load_part(bias + j, columns - j) : (KnVec){0};
        kn_vec_store_part(out + j, totals[j / KN_LANES] + added, columns - j);
    }
}

/// Calls tile(p, top, rows) once, with as many of p->rows as are left from `top`, up to
/// KN_INT8_ROWS. An optimised build has a copy of the call for each height, in which `rows` is a
/// constant.
#define KN_CALL_TILE(tile, p, top)                                                                 \
    do {                                                                                           \
        KN_UNROLL                                                                                  \
        for (int height = 1; height <= KN_INT8_ROWS; height++)                                     \
            if (height == kn_min((p)->rows - (top), KN_INT8_ROWS))                                 \
                (tile)(p, top, height);                                                            \
    } while (0)
