/// Differentiable arithmetic, under PyTorch's names. Each op gives the result of module 02's raw
/// op, fails as it does, and records a rule. The rules are declared so that each has a stub; the
/// tests reach them only through their ops, so what an op saves for its rule is your choice.
///
/// An op keeps no elements alive that its rule does not read. Where a gradient that is not needed
/// would cost a large tensor, as in matmul, the rule skips it.
#pragma once

#include "graph.h"

// Exercise: add

/// The rule that hands `grad` unchanged to every input. Several ops below and in shaping.h use it.
void kn_identity_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

/// a + b, broadcasting.
KnTensor *kn_add(KnTensor *a, KnTensor *b);

/// x + scalar.
KnTensor *kn_add_scalar(KnTensor *x, float scalar);

/// x * scalar.
KnTensor *kn_mul_scalar(KnTensor *x, float scalar);
void kn_mul_scalar_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

/// -x.
KnTensor *kn_neg(KnTensor *x);

/// a - b, broadcasting.
KnTensor *kn_sub(KnTensor *a, KnTensor *b);
void kn_sub_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: mul

/// a * b, broadcasting. It saves a factor only if the other one needs a gradient.
KnTensor *kn_mul(KnTensor *a, KnTensor *b);
void kn_mul_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

/// a / b, broadcasting.
KnTensor *kn_div(KnTensor *a, KnTensor *b);
void kn_div_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: exp

KnTensor *kn_exp(KnTensor *x);
void kn_exp_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

KnTensor *kn_log(KnTensor *x);
void kn_log_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

KnTensor *kn_sqrt(KnTensor *x);
void kn_sqrt_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

/// x to a constant power. With an exponent of 0 the gradient is 0, even where x is 0.
KnTensor *kn_pow(KnTensor *x, float exponent);
void kn_pow_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: where

/// Like torch.where. The gradient goes to the one that was chosen, and the other gets exactly 0.
KnTensor *kn_where(KnTensor *condition, KnTensor *a, KnTensor *b);
void kn_where_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

/// Like torch.maximum. The gradient goes to the larger, and half to each if they are equal.
/// The smaller gets exactly 0.
KnTensor *kn_maximum(KnTensor *a, KnTensor *b);
void kn_maximum_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: reductions

/// Like torch.sum, with `dims` and `keepdim` as for kn_raw_reduce.
KnTensor *kn_sum(KnTensor *x, KnDims dims, bool keepdim);
void kn_sum_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

/// Like torch.mean. The mean of no elements is NaN.
KnTensor *kn_mean(KnTensor *x, KnDims dims, bool keepdim);

/// Like torch.amax. Elements that tie for the maximum share its gradient equally.
KnTensor *kn_amax(KnTensor *x, KnDims dims, bool keepdim);
void kn_amax_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: matmul

/// Like torch.matmul, vectors and batches included. It saves a factor only if the other one needs a
/// gradient, and its rule transposes with views, not copies.
KnTensor *kn_matmul(KnTensor *a, KnTensor *b);
void kn_matmul_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);
