/// Stretch: fast twins (acceleration.h) for the cases that the core leaves to the plain kernels.
/// Training the course's models does not need them. Each kn_faster_NAME_cpu is a twin of
/// kn_NAME_cpu, and may hand any case that its comment does not name to an earlier kernel.
///
/// `make bench` uses one as soon as it is written. Until then the earlier kernel keeps its place.
#pragma once

#include "rows.h"

// Exercise: straighten

/// If `out` is contiguous and x is not, the results are still exactly those of kn_vec_activation.
void kn_faster_activation_cpu(KnActivation activation, KnTensor *out, const KnTensor *x);

// Exercise: columns

/// The lines that one thread takes side by side.
enum { KN_STRIP = 128 };

/// Along any dimension but the last, threads share out *strips* of up to
/// KN_STRIP neighbouring lines. Along any dimension the exponentials come from kn_vec_exp, so an
/// element that is more than 86 below the largest gets a probability of exactly 0.
void kn_faster_softmax_cpu(KnTensor *out, const KnTensor *x, int dim, bool take_log);

// Exercise: columns_backward

/// Threads share out the same strips, or rows.
void kn_faster_softmax_backward_cpu(KnTensor *out, const KnTensor *grad, const KnTensor *y, int dim,
                                    bool take_log);

// Exercise: bce

/// If the tensors are contiguous, threads share out the elements.
void kn_faster_bce_cpu(KnTensor *out, const KnTensor *logits, const KnTensor *targets);

// Exercise: masks

/// Threads share out a cut of `out`, as in kn_fast_zip_cpu. A comparison needs them only if both
/// sides are float32.
void kn_faster_compare_cpu(KnCompareOp op, KnTensor *out, const KnTensor *a, const KnTensor *b);
void kn_faster_where_cpu(KnTensor *out, const KnTensor *condition, const KnTensor *a,
                         const KnTensor *b);
