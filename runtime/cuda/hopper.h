/// Hopper's instructions, one to a function, for kernels that nvcc compiles for sm_90a. Put device
/// code that uses them inside `#ifdef __CUDA_ARCH_FEAT_SM90_ALL`.
///
/// Shared memory is named by 32-bit addresses, from kn_shared_address. A copy goes like this:
///
///     kn_barrier_expect(full, bytes);                 // one thread
///     kn_tma_load(box, &map, full, column, row, 0);
///     kn_barrier_wait(full, parity);                  // every thread that will read the box
///
/// and a product like this, in all 128 threads of a warpgroup:
///
///     kn_wgmma_fence();
///     kn_wgmma(128, sums, a_descriptor, b_descriptor, false, false);
///     kn_wgmma_commit();
///     kn_wgmma_wait(0);
///     kn_wgmma_pin(sums, 64);
///
/// A parameter that is called constant must be known once the call is inlined.
#pragma once

#include <cuda.h>
#include <stdint.h>

#include "kernel.h"
#include "ptx.h"

/// A stack of matrices in global memory, and the box that one copy moves. A box is one matrix deep
/// and 128 bytes wide, and lies in shared memory with the 128-byte swizzle, at a multiple of 1024.
/// Past the edges, a load gives zeros and a store writes nothing.
typedef struct {
    const void *data; ///< a multiple of 16, as the strides are when counted in bytes
    bool bf16;        ///< or else float32
    int64_t columns, rows, matrices;
    int64_t row_stride, matrix_stride; ///< in elements
    int box_rows;                      ///< 256 at most
} KnBoxes;

/// Pass the map to the kernel by value, in a `const __grid_constant__` parameter. The encoder is
/// the driver's, and is looked up so that a program links without a driver.
static inline CUtensorMap kn_tensor_map(KnBoxes boxes) {
    static void *encode;
    if (!encode)
        cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000,
                                         cudaEnableDefault, NULL);
    kn_require(encode, "tensor_map", "the driver is older than CUDA 12");
    cuuint32_t bytes = boxes.bf16 ? 2 : 4;
    cuuint64_t sizes[] = {(cuuint64_t)boxes.columns, (cuuint64_t)boxes.rows,
                          (cuuint64_t)boxes.matrices};
    cuuint64_t strides[] = {(cuuint64_t)boxes.row_stride * bytes,
                            (cuuint64_t)boxes.matrix_stride * bytes};
    cuuint32_t box[] = {128 / bytes, (cuuint32_t)boxes.box_rows, 1}, steps[] = {1, 1, 1};
    CUtensorMap map;
    CUresult result = ((__typeof__(cuTensorMapEncodeTiled) *)encode)(
        &map, boxes.bf16 ? CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 : CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 3,
        (void *)boxes.data, sizes, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
        CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    kn_require(result == CUDA_SUCCESS, "tensor_map",
               "the driver refused (error %d): are the address and the strides multiples of 16?",
               (int)result);
    return map;
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#define KN_PTX static __device__ __forceinline__

/// True in one lane of a warp whose lanes all call it, and always in the same one.
KN_PTX bool kn_elect(void) {
    uint32_t chosen;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
                 : "=r"(chosen));
    return chosen;
}

/// A whole warpgroup changes its registers a thread to `count`, a literal multiple of 8.
#define KN_SHRINK_REGISTERS(count) asm volatile("setmaxnreg.dec.sync.aligned.u32 " #count ";")
#define KN_GROW_REGISTERS(count) asm volatile("setmaxnreg.inc.sync.aligned.u32 " #count ";")

// Barriers in shared memory, of 8 bytes each. A phase ends when `arrivals` threads have arrived and
// every expected byte has landed. Phases have parities 0, 1, 0...

KN_PTX void kn_barrier_init(uint32_t barrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals)
                 : "memory");
}

KN_PTX void kn_barrier_arrive(uint32_t barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/// Arrives, and makes this phase wait for `bytes` more.
KN_PTX void kn_barrier_expect(uint32_t barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

/// Waits while the phase in progress has this parity. So a new barrier lets parity 1 through.
KN_PTX void kn_barrier_wait(uint32_t barrier, int parity) {
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;"
                 "@!p bra again; }" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}

/// The block's numbered barriers, 1 to 15. `threads` counts those that wait and those that signal.
KN_PTX void kn_named_wait(int number, int threads) {
    asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

KN_PTX void kn_named_signal(int number, int threads) {
    asm volatile("bar.arrive %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

/// Lets the copy engine and the tensor cores see what this thread has written to shared memory,
/// new barriers included. Call it before the barrier that hands the data over.
KN_PTX void kn_async_fence(void) {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// The copy engine (TMA). One thread asks for a whole box, by the position of its first element.

KN_PTX void kn_tma_prefetch_map(const CUtensorMap *map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

/// The box's bytes count towards `barrier`, even those past the edges.
KN_PTX void kn_tma_load(uint32_t box, const CUtensorMap *map, uint32_t barrier, int column, int row,
                        int matrix) {
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1, {%3, %4, %5}], [%2];" ::"r"(box),
                 "l"(map), "r"(barrier), "r"(column), "r"(row), "r"(matrix)
                 : "memory");
}

KN_PTX void kn_tma_store(const CUtensorMap *map, uint32_t box, int column, int row, int matrix) {
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%2, %3, %4}], [%1];"
                 "cp.async.bulk.commit_group;" ::"l"(map),
                 "r"(box), "r"(column), "r"(row), "r"(matrix)
                 : "memory");
}

/// A store that adds to what is there, atomically.
KN_PTX void kn_tma_add(const CUtensorMap *map, uint32_t box, int column, int row, int matrix) {
    asm volatile("cp.reduce.async.bulk.tensor.3d.global.shared::cta.add.bulk_group "
                 "[%0, {%2, %3, %4}], [%1]; cp.async.bulk.commit_group;" ::"l"(map),
                 "r"(box), "r"(column), "r"(row), "r"(matrix)
                 : "memory");
}

/// Waits until all but this thread's last `pending` stores (constant, 0 to 3) have read their
/// boxes. A block must not end before its stores have.
KN_PTX void kn_tma_wait(int pending) {
    switch (pending) {
    case 0: asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); break;
    case 1: asm volatile("cp.async.bulk.wait_group.read 1;" ::: "memory"); break;
    case 2: asm volatile("cp.async.bulk.wait_group.read 2;" ::: "memory"); break;
    default: asm volatile("cp.async.bulk.wait_group.read 3;" ::: "memory"); break;
    }
}

/// The reverse of kn_ldmatrix.
KN_PTX void kn_stmatrix(uint32_t row, const uint32_t *pairs) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
                 "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
                 : "memory");
}

KN_PTX void kn_store_floats(uint32_t address, float first, float second) {
    asm volatile("st.shared.v2.f32 [%0], {%1, %2};" ::"r"(address), "f"(first), "f"(second)
                 : "memory");
}

// The tensor cores.

/// Before a batch of products, so that they see what the thread has put in their registers.
KN_PTX void kn_wgmma_fence(void) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

/// Ends a batch.
KN_PTX void kn_wgmma_commit(void) {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits for all but the last `pending` batches (constant, 0 or 1).
KN_PTX void kn_wgmma_wait(int pending) {
    if (pending)
        asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
    else
        asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
}

/// No instruction. It stops the compiler from moving a use of the sums across a fence or a wait.
KN_PTX void kn_wgmma_pin(float *sums, int count) {
#pragma unroll
    for (int i = 0; i < count; i++)
        asm volatile("" : "+f"(sums[i])::"memory");
}

// The instruction names every one of its registers, and its options must be literals.
#define KN_NAMES_32                                                                                \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "                       \
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define KN_NAMES_64                                                                                \
    KN_NAMES_32 ", "                                                                               \
                "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
                "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define KN_NAMES_96                                                                                \
    KN_NAMES_64 ", "                                                                               \
                "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, " \
                "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define KN_NAMES_128                                                                               \
    KN_NAMES_96 ", "                                                                               \
                "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, "                   \
                "%107, %108, %109, %110, %111, %112, %113, %114, %115, %116, %117, "               \
                "%118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define KN_SUMS_4(d) "+f"((d)[0]), "+f"((d)[1]), "+f"((d)[2]), "+f"((d)[3])
#define KN_SUMS_16(d) KN_SUMS_4(d), KN_SUMS_4(d + 4), KN_SUMS_4(d + 8), KN_SUMS_4(d + 12)
#define KN_SUMS_32(d) KN_SUMS_16(d), KN_SUMS_16(d + 16)
#define KN_SUMS_64(d) KN_SUMS_32(d), KN_SUMS_32(d + 32)
#define KN_SUMS_96(d) KN_SUMS_64(d), KN_SUMS_32(d + 64)
#define KN_SUMS_128(d) KN_SUMS_96(d), KN_SUMS_32(d + 96)
#define KN_NAMES_4 "%0, %1, %2, %3"
#define KN_WGMMA_ONE(n, count, descriptors, majors)                                                \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32.bf16.bf16 {" KN_NAMES_##count     \
                 "}, " descriptors ", 1, 1, 1, " majors ";"                                        \
                 : KN_SUMS_##count(sums)                                                           \
                 : "l"(a), "l"(b))
#define KN_WGMMA_ANY(n, count, descriptors)                                                        \
    if (a_across && b_across)                                                                      \
        KN_WGMMA_ONE(n, count, descriptors, "1, 1");                                               \
    else if (a_across)                                                                             \
        KN_WGMMA_ONE(n, count, descriptors, "1, 0");                                               \
    else if (b_across)                                                                             \
        KN_WGMMA_ONE(n, count, descriptors, "0, 1");                                               \
    else                                                                                           \
        KN_WGMMA_ONE(n, count, descriptors, "0, 0")

/// Starts sums += a b, for bfloat16 a (64, 16) and b (16, n) in shared memory, given by their
/// descriptors. n is 8, 64, 128, 192 or 256. An operand is `across` if its rows in memory run
/// along M or N, and not along K. These three are constant.
///
/// Each thread has n / 2 sums. In lane l of the warpgroup's warp w, sums[i] is at row
/// 16 w + l / 4 + 8 (i / 2 % 2) and column 8 (i / 4) + 2 (l % 4) + i % 2.
KN_PTX void kn_wgmma(int n, float *sums, uint64_t a, uint64_t b, bool a_across, bool b_across) {
    switch (n) {
    case 8: KN_WGMMA_ANY(8, 4, "%4, %5"); break;
    case 64: KN_WGMMA_ANY(64, 32, "%32, %33"); break;
    case 128: KN_WGMMA_ANY(128, 64, "%64, %65"); break;
    case 192: KN_WGMMA_ANY(192, 96, "%96, %97"); break;
    default: KN_WGMMA_ANY(256, 128, "%128, %129"); break;
    }
}

#endif
