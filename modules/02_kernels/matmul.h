/// The matrix product. It is plain here, and fast in module 12.
#pragma once

#include "iterator.h"

// Exercise: matmul

/// Kernel: out = a b, or out += a b if `accumulate`, for each matrix of a batch.
///
///   a    (..., M, K)
///   b    (..., K, N)
///   out  (..., M, N); it overlaps neither, and unless `accumulate` it may hold anything
///
/// All are float32, with the same batch dimensions "...", of which there may be none. Any size may
/// be 0, and a sum of no terms is 0. A transposed or expanded argument arrives as a view, so follow
/// its strides. The terms may be added in any order, in float32, but none may be skipped: 0 times
/// NaN or infinity is NaN.
void kn_matmul_cpu(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate);
KN_KERNEL(matmul);

// Exercise: batched

/// Like torch.matmul.
///
/// The last two dimensions are the matrices, and those before them broadcast. A vector on the left
/// counts as one row and a vector on the right as one column, and the result then lacks that
/// dimension: so two vectors give a scalar. The op copies neither argument, whatever its strides.
///
/// Fails, with both shapes in the message as the caller gave them, if an argument is a scalar or
/// the two K differ. Also fails unless both are float32 and the batch dimensions broadcast.
KnTensor *kn_raw_matmul(const KnTensor *a, const KnTensor *b);
