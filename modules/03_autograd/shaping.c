// Yours to write. shaping.h says what each function must do,
// and `make check MODULE=03` grades them.
#include "shaping.h"

// Exercise: reshape

KnTensor *kn_reshape(KnTensor *x, KnShape shape) {
    kn_todo("kn_reshape");
}

void kn_reshape_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_reshape_backward");
}

KnTensor *kn_unsqueeze(KnTensor *x, int dim) {
    kn_todo("kn_unsqueeze");
}

KnTensor *kn_expand(KnTensor *x, KnShape shape) {
    kn_todo("kn_expand");
}

KnTensor *kn_contiguous(KnTensor *x) {
    kn_todo("kn_contiguous");
}

KnTensor *kn_clone(KnTensor *x) {
    kn_todo("kn_clone");
}

KnTensor *kn_to_device(KnTensor *x, KnDevice device) {
    kn_todo("kn_to_device");
}

void kn_to_device_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_to_device_backward");
}

// Exercise: permute

KnTensor *kn_permute(KnTensor *x, KnDims dims) {
    kn_todo("kn_permute");
}

void kn_permute_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_permute_backward");
}

KnTensor *kn_transpose(KnTensor *x, int dim0, int dim1) {
    kn_todo("kn_transpose");
}

void kn_transpose_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_transpose_backward");
}

// Exercise: slice

KnTensor *kn_slice(KnTensor *x, int dim, int64_t start, int64_t end, int64_t step) {
    kn_todo("kn_slice");
}

void kn_slice_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_slice_backward");
}

KnTensor *kn_select(KnTensor *x, int dim, int64_t index) {
    kn_todo("kn_select");
}

void kn_select_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_select_backward");
}

KnTensor *kn_cat(KnTensors tensors, int dim) {
    kn_todo("kn_cat");
}

void kn_cat_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_cat_backward");
}

// Exercise: gather

KnTensor *kn_gather(KnTensor *x, int dim, KnTensor *index) {
    kn_todo("kn_gather");
}

void kn_gather_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_gather_backward");
}

KnTensor *kn_index_select(KnTensor *x, int dim, KnTensor *index) {
    kn_todo("kn_index_select");
}
