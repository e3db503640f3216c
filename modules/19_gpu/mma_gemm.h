/// Stretch: the product of bfloat16 matrices on the tensor cores of sm_80 and later.
///
///     kn_mma_linear_cuda(out, x, weight, bias);   // any arguments that kn_linear_cuda takes
///
/// The first two exercises are graded everywhere. The last needs the instructions of cuda/ptx.h, so
/// put its kernels inside `#ifdef __CUDACC__`.
///
/// An *operand* is a, or b transposed: it has a row for each row or column of c, and a column for
/// each term. A *run* is a line of it that is contiguous in memory, and a *chunk* is 16 bytes of a
/// run. An operand lies *along k* if its runs are its rows.
#pragma once

#include "cuda_matmul.h"

KN_C_BEGIN

enum { KN_CHUNK = 8 }; ///< bfloat16 values

// Exercise: fragments

typedef struct {
    int row, column;
} KnSpot;

/// Which element of a result of 16 by 8 this lane has in sums[index] after kn_mma.
KN_HOST_DEVICE KnSpot kn_sum_spot(int lane, int index);

/// The first element of the chunk whose address this lane gives to ldmatrix, in a square of 16 by
/// 16 of an operand. It is for kn_ldmatrix if `along_k`, and otherwise for kn_ldmatrix_trans.
///
/// Unless `is_b`, the four blocks must arrive as kn_mma's a[0] to a[3]. If `is_b`, they must arrive
/// as b0 and b1 for the operand's rows 0 to 7, and then b0 and b1 for its rows 8 to 15.
KN_HOST_DEVICE KnSpot kn_chunk_spot(int lane, bool along_k, bool is_b);

/// Where a chunk goes in shared memory, counted in chunks, if each run has `chunks` of them, which
/// is 4, 8, 16 or 32. The runs follow one another, and within its run a chunk's number is xored
/// with the run's number modulo 8. Runs of 4 go in pairs: for those, it is half the number,
/// modulo 4.
KN_HOST_DEVICE int kn_swizzled_chunk(int run, int chunk, int chunks);

// Exercise: fetchable

/// Whether cp.async can fetch all of p's a, which is bfloat16. If its `across` is 1, its rows are
/// the runs, and otherwise its columns. In each matrix of the batch, each run must be contiguous,
/// start at a multiple of 16 bytes and be a whole number of chunks. Judge by the first address and
/// the strides, also those of dimensions of size 1.
bool kn_can_fetch_a(const KnCudaProduct *p);

/// p as it is, if kn_can_fetch_a. Otherwise the same product, with a copy of a that belongs to the
/// innermost scope and takes one launch. p is not sliced, and k is at least 1.
///
/// The copy's runs are a's rows if a.across <= a.down, and otherwise its columns. Each is filled up
/// with zeros to whole chunks, and then the next follows. The product's m and k stay as they were.
KnCudaProduct kn_with_fetchable_a(const KnCudaProduct *p);

// Exercise: mma_gemm

/// As kn_gemm_cuda. If a and b are both bfloat16 and the card is sm_80 or later, it runs on the
/// tensor cores, whatever the strides, with at most 99 KB of shared memory for a block. It may
/// leave the rest to kn_gemm_cuda, and also a product with a size of 0, a k of 2^30 or more, or a c
/// of one row or column.
void kn_gemm_mma(const KnCudaProduct *p);

/// As kn_matmul_cuda and kn_linear_cuda, through kn_gemm_mma.
void kn_mma_matmul_cuda(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate);
void kn_mma_linear_cuda(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                        const KnTensor *bias);

KN_C_END
