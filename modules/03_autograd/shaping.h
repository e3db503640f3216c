/// Differentiable views and moves, under PyTorch's names. Each op gives the result of the raw op of
/// the same name in module 01 or 02, as a view where that is one, fails as it does, and records a
/// rule. They take any dtype, and none of them saves x.
#pragma once

#include "graph.h"

// Exercise: reshape

KnTensor *kn_reshape(KnTensor *x, KnShape shape);
void kn_reshape_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

KnTensor *kn_unsqueeze(KnTensor *x, int dim);

KnTensor *kn_expand(KnTensor *x, KnShape shape);

KnTensor *kn_contiguous(KnTensor *x);

KnTensor *kn_clone(KnTensor *x);

/// kn_raw_to. The gradient goes back to x's device.
KnTensor *kn_to_device(KnTensor *x, KnDevice device);
void kn_to_device_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: permute

KnTensor *kn_permute(KnTensor *x, KnDims dims);
void kn_permute_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

KnTensor *kn_transpose(KnTensor *x, int dim0, int dim1);
void kn_transpose_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: slice

KnTensor *kn_slice(KnTensor *x, int dim, int64_t start, int64_t end, int64_t step);
void kn_slice_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

KnTensor *kn_select(KnTensor *x, int dim, int64_t index);
void kn_select_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

/// The list may be of any length, and may hold a tensor more than once.
KnTensor *kn_cat(KnTensors tensors, int dim);
void kn_cat_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: gather

/// An element that is picked several times gets the sum of their gradients.
KnTensor *kn_gather(KnTensor *x, int dim, KnTensor *index);
void kn_gather_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

KnTensor *kn_index_select(KnTensor *x, int dim, KnTensor *index);
