/// Softmax, which turns each *line* of a tensor into probabilities, and its logarithm. A line is
/// the elements whose indices differ only in `dim`: for a matrix and dim 1, a row.
///
///   - Finite elements of any size give finite probabilities, which add up to 1 within 1e-5 even on
///     a line of 50,000.
///   - An element of -inf gets probability exactly 0, and log-probability -inf.
///   - A line that is all -inf, or holds a NaN or +inf, comes out all NaN, as in PyTorch. The other
///     lines are not affected.
#pragma once

#include "autograd.h"

/// Element i of a line is step * i floats after its first. Both numbers are at least 1. The arrays
/// passed to one function are all laid out alike, and `out` overlaps no other.
typedef struct {
    int64_t length, step;
} KnLine;

// Exercise: line

/// The largest element. If there is a NaN, any result will do: the NaN spoils the line anyway.
float kn_line_max(const float *x, KnLine line);

/// out = exp(x) / sum(exp(x)).
void kn_softmax_line(float *out, const float *x, KnLine line);

/// out = the gradient of x, from y = softmax(x) and `grad`, the gradient of y. Here and in
/// kn_log_softmax_grad_line, a total kept in a float is accurate enough.
void kn_softmax_grad_line(float *out, const float *grad, const float *y, KnLine line);

// Exercise: softmax

/// Kernel: out = the softmax of each line of x along `dim`, or its logarithm if `take_log`.
///
/// In both kernels the tensors are float32, contiguous and of one shape, which may have no
/// elements. `out` overlaps no other, and `dim` is from 0 to ndim - 1. This exercise tests them
/// without `take_log`, and the next one with it.
void kn_softmax_cpu(KnTensor *out, const KnTensor *x, int dim, bool take_log);
KN_KERNEL(softmax);

/// Kernel: out = the gradient of x, from the output y of the kernel above and y's gradient.
void kn_softmax_backward_cpu(KnTensor *out, const KnTensor *grad, const KnTensor *y, int dim,
                             bool take_log);
KN_KERNEL(softmax_backward);

/// Softmax along `dim`, which may be negative. Like torch.softmax. It saves only its output, and
/// copies x, or in its rule the gradient, only if that is not contiguous.
///
/// Fails if `dim` is out of range, as every dim is for a scalar.
KnTensor *kn_softmax(KnTensor *x, int dim);

/// The rule of kn_softmax and of kn_log_softmax.
void kn_softmax_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: log_softmax

/// log(sum(exp(x - shift))), where `shift` is the line's largest element. Module 06 uses it too.
double kn_line_log_sum(const float *x, float shift, KnLine line);

/// out = log(softmax(x)). It is right where the probability itself would round to 0, and no less
/// accurate when all of x is large.
void kn_log_softmax_line(float *out, const float *x, KnLine line);

/// out = the gradient of x, from y = log_softmax(x) and `grad`, the gradient of y. Where y is -inf,
/// that is `grad`.
void kn_log_softmax_grad_line(float *out, const float *grad, const float *y, KnLine line);

/// Like torch.log_softmax. It saves, copies and fails as kn_softmax does.
KnTensor *kn_log_softmax(KnTensor *x, int dim);
