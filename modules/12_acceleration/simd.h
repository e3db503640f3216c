/// Given: vectors of floats, as wide as this machine's registers. + - * / and comparisons work on
/// every lane at once, a plain float in an expression stands for itself in each lane, and v[i] is
/// one lane. This doubles n floats, on AVX-512, AVX2, SSE and NEON alike:
///
///     for (int64_t i = 0; i < n; i += KN_LANES)
///         kn_vec_store_part(out + i, 2 * kn_vec_load_part(x + i, n - i), n - i);
///
/// No address needs any alignment.
#pragma once

#include <stdint.h>
#include <string.h>

// A tile of the matrix product is KN_TILE_ROWS by KN_TILE_VECTORS vectors. With one row of b and
// one element of a beside it, that fills 29 of 32 registers, or 15 of 16.
#if defined(__AVX512F__)
#define KN_LANES 16
#define KN_EACH_LANE(f)                                                                            \
    f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), \
        f(15)
#elif defined(__AVX2__)
#define KN_LANES 8
#define KN_EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#else
#define KN_LANES 4
#define KN_EACH_LANE(f) f(0), f(1), f(2), f(3)
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
#define KN_TILE_VECTORS 4
#else
#define KN_TILE_VECTORS 2
#endif

enum { KN_TILE_ROWS = 6, KN_TILE_COLUMNS = KN_TILE_VECTORS * KN_LANES };

/// log2(KN_LANES).
enum { KN_LOG_LANES = KN_LANES == 16 ? 4 : KN_LANES == 8 ? 3 : 2 };

typedef float KnVec __attribute__((vector_size(4 * KN_LANES)));

/// Integer lanes. A comparison gives one of these, with -1 where it holds and 0 elsewhere. A cast
/// between the two types keeps the bits.
typedef int32_t KnIntVec __attribute__((vector_size(4 * KN_LANES)));

/// In place of `static`: an optimised build copies the function into each caller, so that an
/// argument that is a constant there is a constant in its loops.
#ifdef __OPTIMIZE__
#define KN_INLINE static inline __attribute__((always_inline))
#else
#define KN_INLINE static inline
#endif

/// Before a loop of at most 16 turns, known when compiling: writes the turns out. Only then can an
/// array that the loop indexes live in registers.
#if !defined(__OPTIMIZE__)
#define KN_UNROLL
#elif defined(__clang__)
#define KN_UNROLL _Pragma("clang loop unroll(full)")
#else
#define KN_UNROLL _Pragma("GCC unroll 16")
#endif

KN_INLINE int64_t kn_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/// The least multiple of `unit` that is n or more.
KN_INLINE int64_t kn_round_up(int64_t n, int64_t unit) {
    return (n + unit - 1) / unit * unit;
}

/// x in every lane.
KN_INLINE KnVec kn_vec_splat(float x) {
    return x - (KnVec){0};
}

KN_INLINE KnVec kn_vec_load(const float *from) {
    KnVec v;
    memcpy(&v, from, sizeof v);
    return v;
}

KN_INLINE void kn_vec_store(float *to, KnVec v) {
    memcpy(to, &v, sizeof v);
}

/// How many lanes a count stands for: all of them if it is larger, and none if it is negative.
KN_INLINE int kn_lanes_in(int64_t count) {
    return count < 0 ? 0 : (int)kn_min(count, KN_LANES);
}

/// The mask of the first kn_lanes_in(count) lanes.
KN_INLINE KnIntVec kn_vec_first(int64_t count) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    KnIntVec lane;
    memcpy(&lane, numbers, sizeof lane);
    return lane < kn_lanes_in(count);
}

// The sanitizer cannot see a masked instruction, so its builds copy instead.

/// The first kn_lanes_in(count) floats. The other lanes are 0, and their memory is not touched.
KN_INLINE KnVec kn_vec_load_part(const float *from, int64_t count) {
    if (count >= KN_LANES)
        return kn_vec_load(from);
    KnVec v = {0};
#if KN_LANES == 16 && !defined(KN_SANITIZE)
    v = __builtin_ia32_loadups512_mask(from, v, (uint16_t)((1U << kn_lanes_in(count)) - 1));
#elif KN_LANES == 8 && !defined(KN_SANITIZE)
    v = __builtin_ia32_maskloadps256((const KnVec *)from, kn_vec_first(count));
#else
    for (int lane = 0; lane < count; lane++)
        v[lane] = from[lane];
#endif
    return v;
}

/// Stores the first kn_lanes_in(count) lanes.
KN_INLINE void kn_vec_store_part(float *to, KnVec v, int64_t count) {
    if (count >= KN_LANES) {
        kn_vec_store(to, v);
        return;
    }
#if KN_LANES == 16 && !defined(KN_SANITIZE)
    __builtin_ia32_storeups512_mask(to, v, (uint16_t)((1U << kn_lanes_in(count)) - 1));
#elif KN_LANES == 8 && !defined(KN_SANITIZE)
    __builtin_ia32_maskstoreps256((KnVec *)to, kn_vec_first(count), v);
#else
    for (int lane = 0; lane < count; lane++)
        to[lane] = v[lane];
#endif
}

/// Sends for `bytes` bytes that will be read just once, and does not wait for them. They push
/// little else out of the caches. It is only a hint, so it is harmless at any address.
KN_INLINE void kn_stream_in(const void *from, int bytes) {
    KN_UNROLL
    for (int line = 0; line < bytes; line += 64)
        __builtin_prefetch((const char *)from + line, 0, 0);
}

/// Sets n floats.
KN_INLINE void kn_fill_floats(float *to, float value, int64_t n) {
    for (int64_t i = 0; i < n; i += KN_LANES)
        kn_vec_store_part(to + i, kn_vec_splat(value), n - i);
}

typedef uint8_t KnByteVec __attribute__((vector_size(KN_LANES)));

/// Like kn_vec_load_part, of bytes, each of which fills a lane.
KN_INLINE KnIntVec kn_vec_load_bytes(const uint8_t *from, int64_t count) {
    uint8_t padded[KN_LANES] = {0};
    if (count < KN_LANES)
        from = (const uint8_t *)memcpy(padded, from, kn_lanes_in(count));
    KnByteVec bytes;
    memcpy(&bytes, from, sizeof bytes);
    return __builtin_convertvector(bytes, KnIntVec);
}

/// Like kn_vec_store_part, of each lane's low byte. Both are much quicker for a whole vector.
KN_INLINE void kn_vec_store_bytes(uint8_t *to, KnIntVec v, int64_t count) {
    KnByteVec bytes = __builtin_convertvector(v, KnByteVec);
    if (count >= KN_LANES)
        memcpy(to, &bytes, sizeof bytes);
    else
        memcpy(to, &bytes, kn_lanes_in(count));
}

/// In each lane, mask ? a : b. `mask` comes from a comparison.
KN_INLINE KnVec kn_vec_select(KnIntVec mask, KnVec a, KnVec b) {
    return (KnVec)((mask & (KnIntVec)a) | (~mask & (KnIntVec)b));
}

/// The mask of the lanes that are NaN, which is the one value that is not even -infinity or more.
KN_INLINE KnIntVec kn_vec_is_nan(KnVec v) {
    return ~(v >= -__builtin_inff());
}

/// In each lane, a > b ? a : b. So it is b where either is NaN.
KN_INLINE KnVec kn_vec_max(KnVec a, KnVec b) {
    return kn_vec_select(a > b, a, b);
}

// Lane i of a shuffle is lane number source(i) of a and b laid end to end.
#ifdef __clang__
#define KN_SHUFFLE(a, b, source) __builtin_shufflevector(a, b, KN_EACH_LANE(source))
#else
#define KN_SHUFFLE(a, b, source) __builtin_shuffle(a, b, (KnIntVec){KN_EACH_LANE(source)})
#endif
#define KN_FROM_LOW(i) ((i) / 2 + (i) % 2 * KN_LANES)
#define KN_FROM_HIGH(i) (KN_FROM_LOW(i) + KN_LANES / 2)
#define KN_FROM_EVEN(i) (2 * (i))
#define KN_FROM_ODD(i) (2 * (i) + 1)

/// The first halves of a and b, taking turns: a[0], b[0], a[1], b[1], ...
KN_INLINE KnVec kn_vec_zip_low(KnVec a, KnVec b) {
    return KN_SHUFFLE(a, b, KN_FROM_LOW);
}

/// Likewise their second halves.
KN_INLINE KnVec kn_vec_zip_high(KnVec a, KnVec b) {
    return KN_SHUFFLE(a, b, KN_FROM_HIGH);
}

/// The way back from those two: a[0], a[2], ... and then b[0], b[2], ...
KN_INLINE KnVec kn_vec_evens(KnVec a, KnVec b) {
    return KN_SHUFFLE(a, b, KN_FROM_EVEN);
}

/// Likewise a[1], a[3], ... and then b[1], b[3], ...
KN_INLINE KnVec kn_vec_odds(KnVec a, KnVec b) {
    return KN_SHUFFLE(a, b, KN_FROM_ODD);
}

/// The sum of the lanes. Each round folds one half onto the other.
KN_INLINE float kn_vec_sum(KnVec v) {
    KN_UNROLL
    for (int round = 0; round < KN_LOG_LANES; round++)
        v = kn_vec_zip_low(v, v) + kn_vec_zip_high(v, v);
    return v[0];
}

/// The sum of n floats.
KN_INLINE float kn_sum_floats(const float *x, int64_t n) {
    KnVec sums = {0};
    for (int64_t i = 0; i < n; i += KN_LANES)
        sums += kn_vec_load_part(x + i, n - i);
    return kn_vec_sum(sums);
}

/// The largest lane. If there is a NaN, it is either NaN or one of the others.
KN_INLINE float kn_vec_largest(KnVec v) {
    KN_UNROLL
    for (int round = 0; round < KN_LOG_LANES; round++)
        v = kn_vec_max(kn_vec_zip_low(v, v), kn_vec_zip_high(v, v));
    return v[0];
}
