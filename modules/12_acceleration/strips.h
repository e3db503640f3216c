/// Stretch: faster twins (acceleration.h) of softmax and sums, along dimensions other than the
/// last.
#pragma once

#include "rows.h"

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

// Exercise: column_sums

/// A twin of kn_reduce_cpu, for sums such as a bias's gradient. If both tensors are contiguous and
/// the sum is along just one dimension, with at least KN_LANES elements behind it, threads share
/// out the strips. Any other case may go to kn_below_strip_reduce, which is kn_faster_reduce_cpu if
/// you have written that, and otherwise kn_fast_reduce_cpu. So may a sum of KN_TALL rows or more.
void kn_strip_reduce_cpu(KnReduceOp op, KnTensor *out, const KnTensor *x);
KN_BELOW_CPU(strip_reduce);
