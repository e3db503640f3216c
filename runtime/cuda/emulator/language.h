/// The part of CUDA that the emulator has, as C. Include cuda/kernel.h for it.
///
/// A thread runs until it reaches a barrier or a shuffle, and then another has its turn. Blocks run
/// one after another, so `__shared__` is just `static`, and an atomic is a plain update.
#pragma once

#include "emulator.h"

#define __host__
#define __device__
#define __forceinline__ inline
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))

// The build looks for these two in the preprocessed file: see KN_EMULATED_KERNEL.
#ifndef KN_FINDING_KERNELS
#define __global__
#define __launch_bounds__(...)
#endif

#define threadIdx (kn_emulated.thread)
#define blockIdx (kn_emulated.block)
#define blockDim (kn_emulated.block_size)
#define gridDim (kn_emulated.grid_size)
enum { warpSize = 32 };

// Launches

static inline dim3 kn_same_dim3(dim3 sizes) {
    return sizes;
}

static inline dim3 kn_line_dim3(int64_t x) {
    return (dim3){(unsigned)x, 1, 1};
}

#define KN_AS_DIM3(sizes) _Generic((sizes), dim3 : kn_same_dim3, default : kn_line_dim3)(sizes)

#define KN_LAUNCH(kernel, grid, block, ...)                                                        \
    ((__typeof__((void)0, (kernel)))kn_emulator_prepare(                                           \
        (KnAnyFunction *)(kernel), #kernel, KN_AS_DIM3(grid), KN_AS_DIM3(block)))(__VA_ARGS__)

// Vectors, which must lie on a multiple of their size

#define KN_VECTORS(name, type)                                                                     \
    typedef struct __align__(2 * sizeof(type)) {                                                   \
        type x, y;                                                                                 \
    }                                                                                              \
    name##2;                                                                                       \
    typedef struct __align__(4 * sizeof(type)) {                                                   \
        type x, y, z, w;                                                                           \
    }                                                                                              \
    name##4;                                                                                       \
    static inline name##2 make_##name##2(type x, type y) {                                         \
        return (name##2){x, y};                                                                    \
    }                                                                                              \
    static inline name##4 make_##name##4(type x, type y, type z, type w) {                         \
        return (name##4){x, y, z, w};                                                              \
    }

KN_VECTORS(float, float)
KN_VECTORS(int, int)
KN_VECTORS(uint, unsigned)
KN_VECTORS(ushort, unsigned short)
KN_VECTORS(uchar, unsigned char)

// Barriers, votes and shuffles

#define __syncthreads() ((void)kn_emulator_barrier(__LINE__, 0))
#define __syncthreads_count(vote) kn_emulator_barrier(__LINE__, (vote) != 0)
#define __syncthreads_or(vote) (__syncthreads_count(vote) > 0)
#define __syncthreads_and(vote) (__syncthreads_count(!(vote)) == 0)
#define __syncwarp(...) kn_emulator_sync_warp(__VA_ARGS__ + 0U)
#define __threadfence() ((void)0)
#define __threadfence_block() ((void)0)

#define __ballot_sync(mask, vote) kn_emulator_ballot(mask, (vote) != 0)
#define __any_sync(mask, vote) (__ballot_sync(mask, vote) != 0)
#define __all_sync(mask, vote) (__ballot_sync(mask, !(vote)) == 0)

#define __shfl_sync(...) KN_EXCHANGE(KN_FROM_LANE, __VA_ARGS__, warpSize, 0)
#define __shfl_up_sync(...) KN_EXCHANGE(KN_FROM_BELOW, __VA_ARGS__, warpSize, 0)
#define __shfl_down_sync(...) KN_EXCHANGE(KN_FROM_ABOVE, __VA_ARGS__, warpSize, 0)
#define __shfl_xor_sync(...) KN_EXCHANGE(KN_FROM_XOR, __VA_ARGS__, warpSize, 0)

// A union carries any number's bits there and back.
#define KN_BITS_OF(value)                                                                          \
    union {                                                                                        \
        __typeof__((value) + 0) number;                                                            \
        uint64_t bits;                                                                             \
    }
#define KN_EXCHANGE(kind, mask, value, lane, width, ...)                                           \
    ((KN_BITS_OF(value)){.bits = kn_emulator_shuffle(kind, mask, (KN_BITS_OF(value)){value}.bits,  \
                                                     (int)(lane), width)})                         \
        .number

// Atomics. Each returns the value before.

#define KN_ATOMIC(address, value, update)                                                          \
    __extension__({                                                                                \
        __typeof__(&*(address)) kn_target = (address);                                             \
        __typeof__(*kn_target + 0) kn_new = (value), kn_old;                                       \
        kn_emulator_begin_atomic(kn_target, sizeof *kn_target);                                    \
        kn_old = *kn_target;                                                                       \
        *kn_target = (update);                                                                     \
        kn_emulator_end_atomic();                                                                  \
        kn_old;                                                                                    \
    })

#define atomicAdd(address, value) KN_ATOMIC(address, value, kn_old + kn_new)
#define atomicSub(address, value) KN_ATOMIC(address, value, kn_old - kn_new)
#define atomicExch(address, value) KN_ATOMIC(address, value, kn_new)
#define atomicOr(address, value) KN_ATOMIC(address, value, kn_old | kn_new)
#define atomicAnd(address, value) KN_ATOMIC(address, value, (kn_old & kn_new))
// As on a GPU, these three take only integers: | refuses a float.
#define atomicMax(address, value) KN_ATOMIC(address, value, (kn_new > kn_old ? kn_new : kn_old) | 0)
#define atomicMin(address, value) KN_ATOMIC(address, value, (kn_new < kn_old ? kn_new : kn_old) | 0)
#define atomicCAS(address, expected, value)                                                        \
    KN_ATOMIC(address, value, (kn_old == (expected) ? kn_new : kn_old) | 0)

// Arithmetic. All of math.h works too. A GPU's __expf and its like are faster and less exact.

#define KN_PICK(name, type, pick)                                                                  \
    static inline type name(type a, type b) {                                                      \
        return (pick);                                                                             \
    }

KN_PICK(kn_least_signed, int64_t, a < b ? a : b)
KN_PICK(kn_least_unsigned, uint64_t, a < b ? a : b)
KN_PICK(kn_most_signed, int64_t, a > b ? a : b)
KN_PICK(kn_most_unsigned, uint64_t, a > b ? a : b)

// clang-format off
#define KN_EXTREME(which, real, a, b)                                                              \
    ((__typeof__((a) + (b)))_Generic((a) + (b), float: real##f, double: (real),                    \
        unsigned long: which##_unsigned, unsigned long long: which##_unsigned,                     \
        default: which##_signed)((__typeof__((a) + (b)))(a), (__typeof__((a) + (b)))(b)))
// clang-format on
#define min(a, b) KN_EXTREME(kn_least, fmin, a, b)
#define max(a, b) KN_EXTREME(kn_most, fmax, a, b)

#define __expf(x) expf(x)
#define __logf(x) logf(x)
#define __log2f(x) log2f(x)
#define __powf(x, y) powf(x, y)
#define __sinf(x) sinf(x)
#define __cosf(x) cosf(x)
#define __tanhf(x) tanhf(x)
#define __fmaf_rn(x, y, z) fmaf(x, y, z)
#define __fadd_rn(x, y) ((float)(x) + (float)(y))
#define __fmul_rn(x, y) ((float)(x) * (float)(y))
#define __fdividef(x, y) ((float)(x) / (float)(y))
#define __frcp_rn(x) (1 / (float)(x))
#define rsqrtf(x) (1 / sqrtf(x))
#define __popc(x) __builtin_popcount(x)
#define __ffs(x) __builtin_ffs((int)(x))
#define __umulhi(a, b) ((unsigned)((uint64_t)(unsigned)(a) * (unsigned)(b) >> 32))
#define __ldg(address) (*(address))
#define __ldcs(address) (*(address))
#define __stcs(address, value) ((void)(*(address) = (value)))

typedef union {
    float real;
    unsigned bits;
} KnFloatBits;

static inline unsigned __float_as_uint(float x) {
    return (KnFloatBits){.real = x}.bits;
}

static inline float __uint_as_float(unsigned bits) {
    return (KnFloatBits){.bits = bits}.real;
}

#define __float_as_int(x) ((int)__float_as_uint(x))
#define __int_as_float(x) __uint_as_float((unsigned)(x))

#if defined(KN_EMULATED) && defined(KN_SANITIZE)
#include "hooks.h"
#endif
