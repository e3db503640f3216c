/// Matrices that store only what is not zero, as compressed sparse rows (CSR):
///
///     0 5 0 7      values       5 7 2
///     0 0 0 0      columns      1 3 0
///     2 0 0 0      row_starts   0 2 2 3    row j is entries row_starts[j] up to row_starts[j + 1]
#pragma once

#include "parallel.h"
#include "prune.h"
#include "replace.h"

// Exercise: csr

typedef struct {
    KnTensor *values;     ///< float32 (entries)
    KnTensor *columns;    ///< int32 (entries), ascending within each row
    KnTensor *row_starts; ///< int32 (rows + 1)
} KnCsr;

/// The elements that do not equal 0, so NaN too. Like Tensor.to_sparse_csr. It may do its work on
/// the CPU. Fails unless `matrix` is a float32 matrix of at most INT32_MAX elements.
KnCsr kn_to_csr(const KnTensor *matrix);

/// Whether these tensors, which may come from a file and may be NULL, describe a matrix of `shape`:
/// they have the dtypes and shapes above, the starts go from 0 to `entries` and never fall, and
/// each row's columns rise strictly and lie within the matrix. It reads nothing outside them.
bool kn_csr_is_valid(KnCsr csr, KnShape shape);

// Exercise: sparse_matmul

/// Kernel: out = x wᵀ + bias, where the three tensors of a valid KnCsr describe w, (out, in).
///
///   out    float32 (..., out): as many rows as x, perhaps none
///   x      float32 (rows, in); out and in are at least 1
///   bias   float32 (out), or NULL
///
/// Only the stored entries are multiplied, so a NaN in x reaches only the outputs that have an
/// entry in its column. The terms may be added in any order, in float32. It never makes w dense.
void kn_sparse_matmul_cpu(KnTensor *out, const KnTensor *x, const KnTensor *values,
                          const KnTensor *columns, const KnTensor *row_starts,
                          const KnTensor *bias);
KN_KERNEL(sparse_matmul);

// Exercise: sparse_layer

/// A KnFrozenLinear of type "SparseLinear" for a weight of `shape`. Its buffers "values", "columns"
/// and "row_starts" are copies of csr's tensors, on their device.
///
/// Fails as kn_frozen_linear_new does, or unless kn_csr_is_valid.
KnModule *kn_sparse_linear_new(KnCsr csr, KnShape shape, const KnTensor *bias);

/// See replace.h. Each layer stores the elements of its weight where kn_magnitude_mask is 1, less
/// any zeros, and no others. So an amount of 0 suits a model that was pruned while it trained.
int kn_prune_model(KnModule *model, double amount);
