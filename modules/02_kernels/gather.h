/// Ops that move elements without changing them.
#pragma once

#include "iterator.h"

// Exercise: cat

/// The tensors, of any one dtype, joined along `dim`. Like torch.cat. It needs no new kernel.
///
/// Fails if the list is empty, or unless they all have the same dtype, the same number of
/// dimensions and the same size in each but `dim`.
KnTensor *kn_raw_cat(KnTensors tensors, int dim);

// Exercise: gather

/// Kernel: looks x up along `dim`. For matrices and dim 1, out[i][j] = x[i][index[i][j]].
///
/// `out` has the shape of `index` (int64) and the dtype of x, which may be any: elements are
/// copied bit for bit. `index` has as many dimensions as x and, except in `dim`, is no larger. Only
/// the kernel can see the indices, so it is the kernel that fails, with the index in the message,
/// if one is negative or too large.
void kn_gather_cpu(KnTensor *out, const KnTensor *x, int dim, const KnTensor *index);
KN_KERNEL(gather);

/// Like torch.gather, of the shape of `index`. Fails unless `index` is as the kernel needs it.
KnTensor *kn_raw_gather(const KnTensor *x, int dim, const KnTensor *index);

/// A view of the vector `index` that lies along `dim` and repeats along every other dimension of
/// `shape`. So it has `shape`, but the vector's length in `dim`. It is a view whatever the
/// vector's stride. Fails unless `index` is a vector.
KnTensor *kn_spread_index(const KnTensor *index, KnShape shape, int dim);

/// The slices of x along `dim` that the int64 vector `index` lists, in its order. Like
/// torch.index_select. It is a gather with a spread index, and fails as those two do.
KnTensor *kn_raw_index_select(const KnTensor *x, int dim, const KnTensor *index);

// Exercise: scatter

/// Kernel: gather in reverse. For matrices and dim 1, out[i][index[i][j]] += source[i][j].
///
/// It adds to what `out` holds, and an index that repeats adds each time. `out` and `source` are
/// float32. `index` has the shape of `source`, and stands to `out` as it does to x in the gather
/// kernel, failure included.
void kn_scatter_add_cpu(KnTensor *out, int dim, const KnTensor *index, const KnTensor *source);
KN_KERNEL(scatter_add);
