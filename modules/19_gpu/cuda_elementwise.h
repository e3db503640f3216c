/// The twins that follow any strides. Each makes a KnWalk, and its threads share one device
/// function that turns an item's number into its address in every operand.
#pragma once

#include "cuda/numbers.h"
#include "cuda_walk.h"

KN_C_BEGIN

#include "losses.h"
#include "rotary.h"

// Exercise: copy

/// Bit for bit, so both have one dtype. Move 16 bytes at a time where kn_widen allows it.
void kn_copy_cuda(KnTensor *out, const KnTensor *source);

// Exercise: formulas

/// The same kernels can serve these and the next exercise's. They load eight elements of each input
/// if the walk could be widened and otherwise one, apply a formula, and store.
void kn_map_cuda(KnMapOp op, KnTensor *out, const KnTensor *x, float scalar);
void kn_zip_cuda(KnZipOp op, KnTensor *out, const KnTensor *a, const KnTensor *b);

// Exercise: activations

/// The arithmetic of the first two is in cuda/formulas.h.
void kn_activation_cuda(KnActivation activation, KnTensor *out, const KnTensor *x);
void kn_activation_backward_cuda(KnActivation activation, KnTensor *out, const KnTensor *grad,
                                 const KnTensor *saved);
void kn_bce_cuda(KnTensor *out, const KnTensor *logits, const KnTensor *targets);

// Exercise: dtypes

/// Here bfloat16 is a number like any other, which the CPU's kernels refuse. Float16 is refused
/// here too, but 0 fills it. A value that an integer type cannot hold fails at once in a fill, and
/// in a cast at the next synchronisation. cuda/numbers.h reads and writes the other dtypes.
void kn_fill_cuda(KnTensor *out, double value);
void kn_cast_cuda(KnTensor *out, const KnTensor *x);

// Exercise: masks

void kn_compare_cuda(KnCompareOp op, KnTensor *out, const KnTensor *a, const KnTensor *b);
void kn_where_cuda(KnTensor *out, const KnTensor *condition, const KnTensor *a, const KnTensor *b);

// Exercise: scatter

/// In both, a bad index goes to kn_report_index and is not followed. The `out` of a scatter is
/// always float32, and its additions may come in any order.
void kn_gather_cuda(KnTensor *out, const KnTensor *x, int dim, const KnTensor *index);
void kn_scatter_add_cuda(KnTensor *out, int dim, const KnTensor *index, const KnTensor *source);

// Exercise: rotary

void kn_rotary_cuda(KnTensor *out, const KnTensor *x, const KnTensor *waves, bool inverse);

KN_C_END
