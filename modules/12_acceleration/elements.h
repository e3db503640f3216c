/// Stretch: faster twins (acceleration.h) of kernels that work element by element, for the layouts
/// and the kernels that the core leaves plain.
#pragma once

#include "rows.h"

// Exercise: straighten

/// If `out` is contiguous and x is not, the results are still exactly those of kn_vec_activation.
void kn_faster_activation_cpu(KnActivation activation, KnTensor *out, const KnTensor *x);

/// Likewise those of kn_vec_activation_grad, whatever the strides of `grad` and `saved`.
void kn_faster_activation_backward_cpu(KnActivation activation, KnTensor *out, const KnTensor *grad,
                                       const KnTensor *saved);

// Exercise: bce

/// If the tensors are contiguous, threads share out the elements.
void kn_faster_bce_cpu(KnTensor *out, const KnTensor *logits, const KnTensor *targets);

// Exercise: masks

/// Threads share out a cut of `out`, as in kn_fast_zip_cpu. A comparison needs them only if both
/// sides are float32.
void kn_faster_compare_cpu(KnCompareOp op, KnTensor *out, const KnTensor *a, const KnTensor *b);
void kn_faster_where_cpu(KnTensor *out, const KnTensor *condition, const KnTensor *a,
                         const KnTensor *b);

// Exercise: cast

/// Threads share out a cast to float32, unless it is from one of the 16-bit floats.
void kn_faster_cast_cpu(KnTensor *out, const KnTensor *x);

// Exercise: total

/// Threads share out a sum of a contiguous x that has a single result. It is still added up in
/// double and rounded once.
void kn_faster_reduce_cpu(KnReduceOp op, KnTensor *out, const KnTensor *x);
