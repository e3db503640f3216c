/// The top of the ladder: one product that picks its rungs, and the kernel that matmul launches.
///
///     kn_gemm(scores, queries, kn_transposed(keys), scale, false);
#pragma once

#include "kernels.h"
#include "ladder.h"
#include "linear.h"

// Exercise: gemm

/// The product, by the rungs that suit it, on the calling thread, for any strides and any sizes, 0
/// too. It allocates nothing, so a kernel may call it on small blocks, inside a parallel block.
///
/// Where c has an `across` of 1 and K > 0, the microkernels do all the arithmetic. So if K <= 8,
/// each element of c is changed once, by the whole sum of its terms.
void kn_gemm_chosen(const KnProduct *p);

/// c = alpha a b, or c += alpha a b: the function above, on the oriented product.
void kn_gemm(KnMatrix c, KnMatrix a, KnMatrix b, float alpha, bool accumulate);

/// Likewise, on all the threads, as kn_gemm_threads shares it out.
void kn_parallel_gemm(KnMatrix c, KnMatrix a, KnMatrix b, float alpha, bool accumulate);

// Exercise: matmul

/// kn_matmul_cpu as a rung, under the rules for a twin (acceleration.h). The threads may share out
/// the batch, or each matrix of it. `next` does all the multiplying, on pieces whose sizes may be
/// 0.
void kn_matmul_by(KnMultiply *next, KnTensor *out, const KnTensor *a, const KnTensor *b,
                  bool accumulate);

/// Likewise kn_linear_cpu. The bias is not copied into `out`: it is the bias of the product.
void kn_linear_by(KnMultiply *next, KnTensor *out, const KnTensor *x, const KnTensor *weight,
                  const KnTensor *bias);

/// The fast twins: those two, by kn_gemm_chosen.
void kn_fast_matmul_cpu(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate);
void kn_fast_linear_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                        const KnTensor *bias);
