/// A table with a row for each token, of which an id picks one.
///
/// The tensors of both kernels are contiguous, and none overlap:
///
///     ids                    (...)       int64; any shape, a scalar or an empty one too
///     weight, grad_weight    (V, C)      float32; either size may be 0
///     out, grad              (..., C)    float32
#pragma once

#include "layers.h"

// Exercise: lookup

/// Kernel: each row of `out` becomes the row of `weight` that its id names.
///
/// Only the kernel can see the ids, so it is the kernel that fails, with the id and V in the
/// message, unless 0 <= id < V.
void kn_embedding_cpu(KnTensor *out, const KnTensor *ids, const KnTensor *weight);
KN_KERNEL(embedding);

/// Kernel: adds each row of `grad` to the row of `grad_weight` that its id names. It adds to what
/// is there, and an id that repeats adds each time. The ids are in range.
void kn_embedding_backward_cpu(KnTensor *grad_weight, const KnTensor *ids, const KnTensor *grad);
KN_KERNEL(embedding_backward);

// Exercise: embedding

/// The rows of `weight` that `ids` lists, as (..., C). Like torch.nn.functional.embedding. Both may
/// have any strides, and neither pass copies a tensor that is contiguous.
///
/// It saves only the ids, and its rule makes one tensor of the weight's size and no one-hot matrix.
/// Fails as the kernel does, or unless `ids` is int64 with fewer than KN_MAX_DIMS dimensions and
/// `weight` is a float32 matrix.
KnTensor *kn_embedding(KnTensor *ids, KnTensor *weight);
void kn_embedding_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: embedding_layer

/// An "Embedding", whose input is ids. Its one parameter, "weight", is (count, width) and starts
/// normal with mean 0 and variance 1. Like torch.nn.Embedding.
///
/// Fails unless both sizes are at least 1.
KnModule *kn_embedding_new(int64_t count, int64_t width);

// Exercise: tying

/// A "Linear" from C features to V, with no bias, whose "weight" is the very KnTensor that is the
/// "weight" of `embedding`. That stays frozen if it was.
///
/// It never allocates a second table, even for a moment. Fails if `embedding` has no "weight".
KnModule *kn_tied_head_new(KnModule *embedding);
