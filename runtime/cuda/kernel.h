/// What a .cu file is given. The same source builds with nvcc, and as C for the emulator:
///
///     static __global__ void twice(KnFloats x, int64_t n) {
///         int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
///         if (i < n)
///             kn_put(x, i, 2 * kn_get(x, i));
///     }
///
///     KN_LAUNCH(twice, kn_dim3((n + 255) / 256, 1, 1), kn_dim3(256, 1, 1), kn_floats(t), n);
///
/// nvcc reads C++, in which a function has another name for the linker. So a header for a .cu file
/// includes this one first, and puts all else between KN_C_BEGIN and KN_C_END: its prototypes, and
/// its #include of any other module's header. C++ also wants a cast from `void *`, designated
/// initialisers in the order of the fields, and no address of a compound literal (so no KN_INDEX
/// or KN_TENSORS). emulator/language.h lists the parts of CUDA that the emulator has.
#pragma once

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
#define KN_C_BEGIN extern "C" {
#define KN_C_END }
#define _Thread_local __thread
#define _Static_assert static_assert
#define restrict __restrict__
#else
#define KN_C_BEGIN
#define KN_C_END
#endif

KN_C_BEGIN

#include "stream.h"
#include "tensor.h" // for the struct's fields only: the runtime calls no module
#include "touches.h"

#ifdef __CUDACC__

/// Queues `kernel(...)` on the stream, for a grid of blocks, and fails if the launch is refused. A
/// block has at most 1024 threads, a grid's y and z are at most 65535, and no size may be 0.
#define KN_LAUNCH(kernel, grid, block, ...) KN_LAUNCH_AS(false, kernel, grid, block, 0, __VA_ARGS__)

/// Likewise, but from sm_90 on the kernel may start before the one ahead of it has ended, which
/// hides about a microsecond. It must call kn_await_earlier_kernels before it touches global
/// memory. It gets `bytes` of `extern __shared__` memory, which may be over 48 KB and is not
/// emulated.
#define KN_LAUNCH_EARLY(kernel, grid, block, bytes, ...)                                           \
    KN_LAUNCH_AS(kn_cuda_capability() >= 90, kernel, grid, block, bytes, __VA_ARGS__)

/// KN_LAUNCH with such memory.
#define KN_LAUNCH_SHARED(kernel, grid, block, bytes, ...)                                          \
    KN_LAUNCH_AS(false, kernel, grid, block, bytes, __VA_ARGS__)

#define KN_LAUNCH_AS(early, kernel, grid, block, bytes, ...)                                       \
    do {                                                                                           \
        size_t kn_bytes = (bytes);                                                                 \
        if (kn_bytes > 0)                                                                          \
            cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,              \
                                 (int)kn_bytes);                                                   \
        kn_cuda_flush();                                                                           \
        cudaLaunchAttribute kn_early = {cudaLaunchAttributeProgrammaticStreamSerialization};       \
        kn_early.val.programmaticStreamSerializationAllowed = 1;                                   \
        cudaLaunchConfig_t kn_how = {grid, block, kn_bytes, kn_cuda_stream(), &kn_early, early};   \
        cudaLaunchKernelEx(&kn_how, kernel, __VA_ARGS__);                                          \
        kn_cuda_check_launch(#kernel);                                                             \
    } while (0)

/// Fails, naming `op` and the error, unless a call into CUDA's runtime has succeeded.
void kn_cuda_check(cudaError_t error, const char *op);

#ifdef __CUDA_ARCH__ // the stub of a function that is also built for the device
#define kn_todo(function)                                                                          \
    for (;;)                                                                                       \
    __trap()
#endif

#else
#include "emulator/language.h"

#define KN_LAUNCH_EARLY(kernel, grid, block, bytes, ...) KN_LAUNCH(kernel, grid, block, __VA_ARGS__)
#endif

#include "floats.h"

/// Declares kn_below_NAME, which the build writes. It calls the twin that would be in the table if
/// kn_NAME_cuda were not: the next in module.json's list that is written and that the GPU can run.
#define KN_BELOW(name) __typeof__(kn_##name##_cuda) kn_below_##name

static inline KN_HOST_DEVICE unsigned kn_dim3_size(int64_t n) {
    return n < 0 || n > UINT_MAX ? UINT_MAX : (unsigned)n;
}

/// The sizes of a grid or a block. One that does not fit is refused at the launch.
static inline dim3 kn_dim3(int64_t x, int64_t y, int64_t z) {
    dim3 sizes = {kn_dim3_size(x), kn_dim3_size(y), kn_dim3_size(z)};
    return sizes;
}

/// In a kernel: waits until the kernels ahead of this one have ended, and their writes can be seen.
static __device__ __forceinline__ void kn_await_earlier_kernels(void) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Once every block has said this or ended, a kernel from KN_LAUNCH_EARLY may start.
static __device__ __forceinline__ void kn_admit_next_kernel(void) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// Both, as the first line of a short kernel.
static __device__ __forceinline__ void kn_take_turn(void) {
    kn_await_earlier_kernels();
    kn_admit_next_kernel();
}

/// In a kernel: the place in the stream of draws, for the inline functions of random.h.
static __device__ __forceinline__ KnRandom kn_random_here(KnCudaRandom random) {
    KnRandom here = {random.first.seed, random.first.offset + (random.shift ? *random.shift : 0)};
    return here;
}

/// In a kernel: makes the next synchronisation fail, with "op: index I is out of range for size
/// N". `op` is a string literal in the kernel. The thread carries on, so it must skip the access.
static __device__ __forceinline__ void kn_report_index(KnFault *fault, const char *op,
                                                       int64_t index, int64_t size) {
    if (atomicExch(&fault->raised, 1))
        return;
    fault->index = index;
    fault->size = size;
    for (int i = 0; i + 1 < (int)sizeof fault->op && op[i]; i++)
        fault->op[i] = op[i];
}

KN_C_END
