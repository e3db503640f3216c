/// From the ladder to the kernel table. A card has a hundred multiprocessors, and the top rung
/// gives each of them 128 by 128 elements of c: most products are too small or too thin for that.
/// These exercises find work for the whole card, and choose the rung.
///
///     kn_gemm_split(&p, 512, kn_gemm_registers);   // blocks for each 512 terms of each tile
#pragma once

#include "cuda_ladder.h"

KN_C_BEGIN

// Exercise: warp_dots

/// The rung for a matrix times a vector, where c has too few elements to give each to one thread.
/// A warp for each element shares out its terms, neighbouring ones to neighbouring lanes, and adds
/// the lanes' sums with shuffles. A tile is 1 row by 8 columns. The rest is as in cuda_ladder.h.
void kn_gemm_warps(const KnCudaProduct *p);

// Exercise: split_k

enum { KN_SLICE_STEP = 64 };

/// How many of k terms to put in a slice, so that `tiles` tiles make up to `wanted` blocks.
///
/// There is room for wanted / tiles slices, rounded down, or for 1 if that is 0. The result is the
/// smallest multiple of KN_SLICE_STEP with which k needs no more, but at least `least`, which is
/// such a multiple too. k may be 0, and the others are at least 1.
int64_t kn_slice_depth(int64_t k, int64_t tiles, int64_t wanted, int64_t least);

/// The product, with its terms cut at the multiples of `depth`. p is not itself sliced, and its
/// batch has at most KN_MAX_DIMS - 2 dimensions. If k <= depth, this just hands p to `next`.
///
/// Otherwise it calls `next` once, on a product whose batch has one more dimension, for the slices
/// (see sliced_k), and whose c is float32 scratch memory. A second kernel then adds up the slices
/// and finishes p's c. Two runs give the same bits, and the scratch memory is gone on return.
void kn_gemm_split(const KnCudaProduct *p, int64_t depth, KnCudaMultiply *next);

// Exercise: matmul

/// Any product, by whichever rung suits its shape. Here m, n and the batch's sizes may be 0.
///
/// The choice is yours, except that the terms must be split if c is one matrix of 16 by 16 and k is
/// 2,048 or more. p is as kn_gemm_split wants it.
void kn_gemm_cuda(const KnCudaProduct *p);

/// The twin of kn_matmul_cpu. Each tensor may be float32 or bfloat16.
void kn_matmul_cuda(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate);

/// The twin of kn_linear_cpu, likewise. The bias is added as each element is finished.
void kn_linear_cuda(KnTensor *out, const KnTensor *x, const KnTensor *weight, const KnTensor *bias);

KN_C_END
