/// The instructions that feed and drive the tensor cores of sm_80 and later, each as a function.
/// CUDA C has no words for them, so they are written in PTX, NVIDIA's assembly language, and only
/// nvcc compiles this file. Built for an older card, each one stops the kernel: ask
/// kn_cuda_capability() before you launch.
///
///     kn_cp_async(kn_shared_address(&tile[i]), &matrix[j], true);   // global to shared memory
///     kn_cp_async_commit();
///     kn_cp_async_wait(0);
///     __syncthreads();
///     kn_ldmatrix(a, address_in_a);                                 // shared memory to registers
///     kn_ldmatrix(b, address_in_b);
///     kn_mma(sums, a, b[0], b[1]);                                  // sums += a × b
///
/// A warp holds a small matrix as a fragment: a few elements in each lane. They are all made of
/// 8 × 8 blocks, of which lane l holds row l / 4, columns 2 (l % 4) and 2 (l % 4) + 1. Two bfloat16
/// share a register, as kn_pack_bf16 makes it.
#pragma once

#include "kernel.h"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#define KN_ASM_SM80(...) __trap()
#else
#define KN_ASM_SM80(...) asm volatile(__VA_ARGS__)
#endif

/// A pointer into shared memory as the instructions below want it: a count of bytes.
static __device__ __forceinline__ uint32_t kn_shared_address(const void *pointer) {
    return (uint32_t)__cvta_generic_to_shared(pointer);
}

/// Starts to copy 16 bytes from global to shared memory, and does not wait. Both addresses are
/// multiples of 16. Unless `inside`, it reads nothing and writes 16 zeros.
static __device__ __forceinline__ void kn_cp_async(uint32_t to, const void *from, bool inside) {
    KN_ASM_SM80("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                "r"(inside ? 16 : 0)
                : "memory");
}

/// Makes a group of the copies that this thread has started since the last group. It may be empty.
static __device__ __forceinline__ void kn_cp_async_commit(void) {
    KN_ASM_SM80("cp.async.commit_group;" ::: "memory");
}

/// Waits for all this thread's groups but the newest `pending`, a constant. Other threads' copies
/// need a __syncthreads() as well.
#define kn_cp_async_wait(pending) KN_ASM_SM80("cp.async.wait_group %0;" ::"n"(pending) : "memory")

/// The whole warp loads four 8 × 8 blocks of bfloat16 from shared memory, block i to blocks[i].
/// Lane l gives the address of row l % 8 of block l / 8: 16 bytes, at a multiple of 16.
static __device__ __forceinline__ void kn_ldmatrix(uint32_t blocks[4], uint32_t row) {
    KN_ASM_SM80("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                : "=r"(blocks[0]), "=r"(blocks[1]), "=r"(blocks[2]), "=r"(blocks[3])
                : "r"(row)
                : "memory");
}

/// The same, but each block arrives transposed.
static __device__ __forceinline__ void kn_ldmatrix_trans(uint32_t blocks[4], uint32_t row) {
    KN_ASM_SM80("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                : "=r"(blocks[0]), "=r"(blocks[1]), "=r"(blocks[2]), "=r"(blocks[3])
                : "r"(row)
                : "memory");
}

/// The whole warp adds a × b to `sums`. With g = lane / 4 and c = 2 (lane % 4), a lane holds:
///
///   a     16 × 16, bfloat16   a[0]: row g, columns c and c + 1     a[2]: the same, 8 columns on
///                             a[1]: row g + 8, the same columns    a[3]: the same, 8 columns on
///   b     16 × 8, bfloat16    b0: column g, rows c and c + 1       b1: the same, 8 rows on
///   sums  16 × 8, float32     sums[0], sums[1]: row g, columns c and c + 1
///                             sums[2], sums[3]: row g + 8, the same columns
static __device__ __forceinline__ void kn_mma(float sums[4], const uint32_t a[4], uint32_t b0,
                                              uint32_t b1) {
    KN_ASM_SM80("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

/// 2 to the power x, to about 22 bits, in one instruction. It is 0 for x below -126, -inf included.
static __device__ __forceinline__ float kn_exp2(float x) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
}
