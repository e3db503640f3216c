/// The linear layer, in which every output is a weighted sum of all the inputs.
#pragma once

#include "init.h"
#include "module.h"

// Exercise: linear

/// Kernel: out = x weightᵀ + bias, all in float32. Any size may be 0.
///
///   out     (rows, out), contiguous. It may hold anything, and overlaps no other
///   x       (rows, in), with any strides
///   weight  (out, in), with any strides
///   bias    (out), with any stride, or NULL
///
/// Leave the product to kn_launch_matmul, so that a faster one in the table reaches this kernel.
/// Nothing that it makes is left when it returns.
void kn_linear_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight, const KnTensor *bias);
KN_KERNEL(linear);

/// x weightᵀ + bias, by one launch of that kernel. Like torch.nn.functional.linear.
///
///   x        (..., in), with any number of leading dimensions, or none
///   weight   (out, in)
///   bias     (out), or NULL
///   returns  (..., out)
///
/// Any size may be 0. Fails, with the shapes in the message, unless they fit together like this.
/// Also fails unless all are float32.
///
/// Treat the leading dimensions as the rows of one matrix, and make no tensor that is not needed:
///   - The bias is added with no second tensor of the result's size.
///   - Neither pass copies the weight, or an x or a gradient that is contiguous.
///   - The op saves x only if the weight needs a gradient, and the weight only if x does.
///   - The rule makes each gradient once, row-major, so that a leaf takes it without a copy.
KnTensor *kn_linear(KnTensor *x, KnTensor *weight, KnTensor *bias);
void kn_linear_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: linear_layer

/// A "Linear" with the parameters "weight" and then, if `bias`, "bias". Like torch.nn.Linear: both
/// start uniform between -1/√in_features and 1/√in_features.
///
/// It keeps its sizes only in its weight. Fails unless both are at least 1.
KnModule *kn_linear_new(int64_t in_features, int64_t out_features, bool bias);
