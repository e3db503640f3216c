/// Stretch: from Hopper's kernel to the kernel table.
///
///     kn_wgmma_linear_cuda(out, x, weight, bias);   // any arguments that kn_linear_cuda takes
#pragma once

#include "wgmma_gemm.h"

KN_C_BEGIN

// Exercise: wgmma_matmul

/// As kn_launch_wgmma, but c and the row sums are whole, however many slices there are, and there
/// may be a bias. `shares_rows` is false. It takes at most two launches, and just one if there is
/// one slice and k is at most 2,048. Scratch memory is gone on return.
void kn_gemm_wgmma(const KnTile *t, KnEpilogue epilogue, KnWgmmaPlan plan);

/// As kn_matmul_cuda and kn_linear_cuda: through kn_gemm_wgmma if kn_wgmma_takes the product on
/// this card, and otherwise through kn_gemm_mma.
void kn_wgmma_matmul_cuda(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate);
void kn_wgmma_linear_cuda(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                          const KnTensor *bias);

// Exercise: epilogues

/// kn_gemm_wgmma by the plan that kn_wgmma_plan chooses for this card. Most of this exercise's work
/// is in the two functions that it reaches, which must now take every epilogue.
void kn_gemm_then(const KnTile *t, KnEpilogue epilogue);

KN_C_END
