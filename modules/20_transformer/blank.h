/// Weights that have a shape and no memory yet. A model is first built of these, and then gets its
/// numbers once, from a generator or from a file. PyTorch has the "meta" device for this.
///
///     KnModule *layer = kn_blank_linear(768, 3072, true);   // under 2 KB
///     kn_set_data(kn_get_parameter(layer, "weight"), values);
#pragma once

#include "layers.h"

// Exercise: blank

/// Float32 zeros of `shape` on the CPU, on a storage of one element.
KnTensor *kn_blank(KnShape shape);

/// What kn_linear_new gives, but with blank parameters. Its time and memory do not grow with its
/// sizes, which are at least 1.
KnModule *kn_blank_linear(int64_t in_features, int64_t out_features, bool bias);

/// Makes t show the elements of `values`, with no copy: t takes their storage, strides, offset and
/// device, and lets go of its old storage. Like `t.data = values` in PyTorch.
///
/// It stays the same KnTensor, so ties hold, and its gradient fields stay as they are. `values` may
/// be t, or a view of it. Fails, with both in the message, if the shapes or the dtypes differ.
void kn_set_data(KnTensor *t, const KnTensor *values);
