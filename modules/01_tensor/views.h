/// Module 01, second half: views. Include tensor.h, which includes this.
///
/// A view is a new tensor that shares its argument's storage under another shape, strides and
/// offset. It copies no elements, and it keeps the storage alive. These functions are called raw
/// because they record nothing for gradients; module 03 wraps them under PyTorch's names.
///
/// Every `dim` may be negative, and each function fails if it is out of range. The stride of a
/// dimension of size 1 is yours to choose, as are the strides and offset of an empty view.
#pragma once

#include "tensor.h"

// Exercise: permute

/// A view with t's own shape, strides and offset, and none of its gradient fields.
KnTensor *kn_alias(const KnTensor *t);

/// A view whose dimension d is t's dimension dims.at[d]. Like torch.permute.
///
/// Fails unless `dims` lists each of t's dimensions exactly once. KN_ALL_DIMS lists none.
KnTensor *kn_raw_permute(const KnTensor *t, KnDims dims);

/// A view with two dimensions swapped. They may be the same one. Like torch.transpose.
KnTensor *kn_raw_transpose(const KnTensor *t, int dim0, int dim1);

// Exercise: slice

/// For `end`: up to the last element.
#define KN_END INT64_MAX

/// The view that Python writes t[start:end:step], along `dim`.
///
/// A negative `start` or `end` counts from the end, and then both are clamped to 0..size. If end
/// <= start, the view is empty. Fails unless step >= 1; it may be as large as INT64_MAX.
KnTensor *kn_raw_slice(const KnTensor *t, int dim, int64_t start, int64_t end, int64_t step);

/// The view at one `index` along `dim`, without that dimension. Like torch.select.
///
/// A negative index counts from the end. Fails if it is out of range.
KnTensor *kn_raw_select(const KnTensor *t, int dim, int64_t index);

// Exercise: expand

/// A view with a new dimension of size 1, which is number `dim` of the result (so -1 puts it
/// last). Like torch.unsqueeze.
///
/// Fails if t already has KN_MAX_DIMS dimensions.
KnTensor *kn_raw_unsqueeze(const KnTensor *t, int dim);

/// A view of `shape` in which t's dimensions of size 1 repeat. Like Tensor.expand.
///
/// The shapes line up at their last dimensions, and `shape` may add more in front, which repeat
/// too. A size of -1 keeps t's size. Fails if `shape` has fewer dimensions than t, changes a size
/// other than 1, has -1 for an added dimension, or has any other negative size.
KnTensor *kn_raw_expand(const KnTensor *t, KnShape shape);

// Exercise: contiguous

/// A row-major copy on a new storage. Like torch.clone.
KnTensor *kn_raw_clone(const KnTensor *t);

/// An alias of t if it is contiguous, otherwise a clone. Like Tensor.contiguous.
KnTensor *kn_raw_contiguous(const KnTensor *t);

/// t's values on `device`: an alias if t is already there, otherwise a row-major copy.
KnTensor *kn_raw_to(const KnTensor *t, KnDevice device);

/// Overwrites the elements of `out` with those of `source`, which may be on another device. Like
/// Tensor.copy_. They must not overlap, and `out` must not be an expanded view. The write to `out`
/// goes through kn_launch_copy, which raises its version.
///
/// Fails unless they have the same shape and dtype.
void kn_copy(KnTensor *out, const KnTensor *source);

// Exercise: reshape

/// t's elements, read in row-major order, under a new shape. Like torch.reshape.
///
/// One size may be -1, which stands for whatever makes the counts equal. The result is a view if
/// t is contiguous; otherwise it may be a copy. Fails if the counts cannot be made equal, if -1
/// appears twice or beside a 0 (any size would do), or if another size is negative.
KnTensor *kn_raw_reshape(const KnTensor *t, KnShape shape);
