/// Ops that fold dimensions away.
#pragma once

#include "elementwise.h"

// Exercise: reduce

typedef enum {
    KN_SUM, ///< added up in double and rounded once; 0 for no elements
    KN_MAX, ///< NaN if any element is NaN
} KnReduceOp;

/// Kernel: folds x into `out`, whatever `out` held. Both are float32. `out` has x's shape, but
/// with size 1 in each dimension that is reduced, and for KN_MAX none of those is empty. A kernel
/// may make tensors for its own use, on the device of `out`, and call other kernels by name. It
/// makes them in a scope of its own, so that they are gone when it returns.
void kn_reduce_cpu(KnReduceOp op, KnTensor *out, const KnTensor *x);
KN_KERNEL(reduce);

/// `shape` with size 1 in each of `dims`, or without those dimensions unless `keepdim`.
///
/// KN_ALL_DIMS stands for all of them, and an empty list for none (in PyTorch it too means all).
/// Fails, naming `op`, if a dim is out of range or listed twice.
KnShape kn_reduced_shape(const char *op, KnShape shape, KnDims dims, bool keepdim);

/// The sum or maximum over `dims`, of the shape that kn_reduced_shape gives. Like torch.sum and
/// torch.amax.
///
/// Fails as kn_reduced_shape does, if x is not float32, or for KN_MAX over a dimension of size 0.
/// An empty dimension that is not reduced is no error, here or in kn_argmax.
KnTensor *kn_raw_reduce(KnReduceOp op, const KnTensor *x, KnDims dims, bool keepdim);

// Exercise: argmax

/// Kernel: `out` (int64) has the shape of x (float32), but size 1 in `dim`. It receives the index
/// along `dim` of the largest element: the first if several tie. NaN is larger than any number,
/// and ties with NaN. The size of x in `dim` is not 0.
void kn_argmax_cpu(KnTensor *out, const KnTensor *x, int dim);
KN_KERNEL(argmax);

/// Like torch.argmax(x, dim, keepdim). Fails if x is not float32 or `dim` has size 0.
KnTensor *kn_argmax(const KnTensor *x, int dim, bool keepdim);
