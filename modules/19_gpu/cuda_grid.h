/// First kernels: the twins whose tensors are contiguous, and whose elements do not depend on each
/// other. Each is a *grid-stride loop*, in which thread t of T takes items t, t + T, t + 2T, ...
///
///     static __global__ void halve_kernel(KnFloats x, int64_t n) {
///         KN_FOR_GRID(i, n) kn_put(x, i, kn_get(x, i) / 2);
///     }
///
///     KN_LAUNCH(halve_kernel, kn_grid_for(n), KN_FLAT_BLOCK, kn_floats(x), n);
#pragma once

#include "cuda/formulas.h"

KN_C_BEGIN

#include "dropout.h"

enum { KN_WARP = 32, KN_THREADS = 256, KN_BLOCKS_PER_MULTIPROCESSOR = 64 };

#define KN_FLAT_BLOCK kn_dim3(KN_THREADS, 1, 1)

/// The mask of a shuffle in which all of a warp's lanes take part.
#define KN_ALL_LANES 0xffffffffU

/// `#pragma unroll` and its opposite, in a form that a macro can hold. Most threads go round
/// KN_FOR_GRID once, and to unroll it nvcc would first count its turns by dividing.
#ifdef __CUDACC__
#define KN_UNROLLED _Pragma("unroll")
#define KN_ROLLED _Pragma("unroll 1")
#else
#define KN_UNROLLED
#define KN_ROLLED
#endif

/// Counts `i` through this thread's items, of `n` in all.
#define KN_FOR_GRID(i, n)                                                                          \
    KN_ROLLED                                                                                      \
    for (int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; (i) < (n);                    \
         (i) += (int64_t)gridDim.x * blockDim.x)

/// Given: how many parts of `size` it takes to cover `count`.
static __host__ __device__ __forceinline__ int64_t kn_parts(int64_t count, int64_t size) {
    return (count + size - 1) / size;
}

/// Given: the number from `low` to `high` that is nearest to `value`.
static __host__ __device__ __forceinline__ int64_t kn_between(int64_t low, int64_t value,
                                                              int64_t high) {
    return value < low ? low : value > high ? high : value;
}

// Exercise: grid

/// A grid along x with a thread for each of `items`, in blocks of KN_THREADS. It has at least one
/// block, since CUDA refuses an empty grid, and at most KN_BLOCKS_PER_MULTIPROCESSOR times
/// kn_cuda_multiprocessors().
dim3 kn_grid_for(int64_t items);

/// These two give the CPU's values from the same draws.
void kn_uniform_cuda(KnTensor *out, float low, float high, KnRandom random);
void kn_normal_cuda(KnTensor *out, float mean, float std, KnRandom random);

// Exercise: optimizers

/// In both, only `grad` may be bfloat16. Adam's arithmetic is in cuda/formulas.h.
void kn_sgd_cuda(KnTensor *parameter, KnTensor *buffer, const KnTensor *grad, double lr,
                 KnSgdOptions options);
void kn_adam_cuda(KnTensor *parameter, KnTensor *exp_avg, KnTensor *exp_avg_sq,
                  const KnTensor *grad, double lr, int64_t step, KnAdamOptions options);

// Exercise: pieces

/// Up to eight neighbouring elements, which one thread takes together.
typedef struct {
    int64_t first;
    int count;
    bool wide; ///< there are eight, and they start on a 16-byte boundary
} KnPiece;

/// Given: the piece that starts at element `first`, with `left` elements to go in its row. `wide`
/// is what kn_can_go_wide said about the rows.
static __device__ __forceinline__ KnPiece kn_piece(int64_t first, int64_t left, bool wide) {
    KnPiece piece = {first, wide || left > 8 ? 8 : (int)left, wide};
    return piece;
}

/// Given: the piece's elements, and `pad` in the places after them.
static __device__ __forceinline__ KnEight kn_get_piece(KnFloats floats, KnPiece piece, float pad) {
    if (piece.wide)
        return kn_get8(floats, piece.first);
    KnEight values;
    for (int k = 0; k < 8; k++)
        values.at[k] = k < piece.count ? kn_get(floats, piece.first + k) : pad;
    return values;
}

/// Given: writes the piece's elements, and no others.
static __device__ __forceinline__ void kn_put_piece(KnFloats floats, KnPiece piece,
                                                    KnEight values) {
    if (piece.wide)
        kn_put8(floats, piece.first, values);
    for (int k = 0; k < 8; k++)
        if (!piece.wide && k < piece.count)
            kn_put(floats, piece.first + k, values.at[k]);
}

/// Whether contiguous tensors with rows of `length` can be cut into wide pieces: `length` is a
/// multiple of 8, and kn_data of each is a multiple of 16. A NULL among them is passed over.
bool kn_can_go_wide(int64_t length, KnOperands tensors);

/// It drops the very elements that the CPU's drops. Give each thread a piece at a time.
void kn_dropout_cuda(KnTensor *out, const KnTensor *x, float p, KnRandom random);

KN_C_END
