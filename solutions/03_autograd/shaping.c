#include "shaping.h"

#include "arithmetic.h"

static KnTensor *record_move(KnTensor *out, const char *name, KnBackward *backward, KnTensor *x,
                             KnArgs args) {
    return kn_record(out, (KnRecord){name, backward, .inputs = KN_TENSORS(x), .args = args});
}

#define NO_ARGS ((KnArgs){0})

KnTensor *kn_reshape(KnTensor *x, KnShape shape) {
    return record_move(kn_raw_reshape(x, shape), "reshape", kn_reshape_backward, x, NO_ARGS);
}

void kn_reshape_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    grads[0] = kn_raw_reshape(grad, node->inputs[0].shape);
}

KnTensor *kn_unsqueeze(KnTensor *x, int dim) {
    return record_move(kn_raw_unsqueeze(x, dim), "unsqueeze", kn_reshape_backward, x, NO_ARGS);
}

// The backward pass unbroadcasts every gradient, which is all that undoing an expand takes.
KnTensor *kn_expand(KnTensor *x, KnShape shape) {
    return record_move(kn_raw_expand(x, shape), "expand", kn_identity_backward, x, NO_ARGS);
}

KnTensor *kn_contiguous(KnTensor *x) {
    return record_move(kn_raw_contiguous(x), "contiguous", kn_identity_backward, x, NO_ARGS);
}

KnTensor *kn_clone(KnTensor *x) {
    return record_move(kn_raw_clone(x), "clone", kn_identity_backward, x, NO_ARGS);
}

KnTensor *kn_to_device(KnTensor *x, KnDevice device) {
    return record_move(kn_raw_to(x, device), "to", kn_to_device_backward, x, KN_ARGS(x->device));
}

void kn_to_device_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    const KnDevice *home = node->args;
    grads[0] = kn_raw_to(grad, *home);
}

KnTensor *kn_permute(KnTensor *x, KnDims dims) {
    return record_move(kn_raw_permute(x, dims), "permute", kn_permute_backward, x, KN_ARGS(dims));
}

void kn_permute_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    const KnDims *dims = node->args;
    KnDims inverse = {.count = dims->count};
    for (int d = 0; d < dims->count; d++)
        inverse.at[kn_wrap_dim("permute", dims->at[d], dims->count)] = d;
    grads[0] = kn_raw_permute(grad, inverse);
}

KnTensor *kn_transpose(KnTensor *x, int dim0, int dim1) {
    int dims[] = {dim0, dim1};
    return record_move(kn_raw_transpose(x, dim0, dim1), "transpose", kn_transpose_backward, x,
                       KN_ARGS(dims));
}

void kn_transpose_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    const int *dims = node->args;
    grads[0] = kn_raw_transpose(grad, dims[0], dims[1]);
}

// An op that picks elements gives 0 to those that it left out.
static KnTensor *zeros_like_input(const KnNode *node, const KnTensor *grad) {
    return kn_full(node->inputs[0].shape, 0, grad->dtype, grad->device);
}

typedef struct {
    int dim;
    int64_t start, end, step;
} Slice;

KnTensor *kn_slice(KnTensor *x, int dim, int64_t start, int64_t end, int64_t step) {
    Slice slice = {dim, start, end, step};
    return record_move(kn_raw_slice(x, dim, start, end, step), "slice", kn_slice_backward, x,
                       KN_ARGS(slice));
}

void kn_slice_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    const Slice *slice = node->args;
    grads[0] = zeros_like_input(node, grad);
    kn_copy(kn_raw_slice(grads[0], slice->dim, slice->start, slice->end, slice->step), grad);
}

KnTensor *kn_select(KnTensor *x, int dim, int64_t index) {
    Slice slice = {.dim = dim, .start = index};
    return record_move(kn_raw_select(x, dim, index), "select", kn_select_backward, x,
                       KN_ARGS(slice));
}

void kn_select_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    const Slice *slice = node->args;
    grads[0] = zeros_like_input(node, grad);
    kn_copy(kn_raw_select(grads[0], slice->dim, slice->start), grad);
}

KnTensor *kn_cat(KnTensors tensors, int dim) {
    return kn_record(kn_raw_cat(tensors, dim),
                     (KnRecord){"cat", kn_cat_backward, .inputs = tensors, .args = KN_ARGS(dim)});
}

void kn_cat_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    int dim = kn_wrap_dim("cat", *(const int *)node->args, grad->shape.ndim);
    int64_t start = 0;
    for (int i = 0; i < node->n_inputs; i++) {
        int64_t end = start + node->inputs[i].shape.size[dim];
        grads[i] = kn_raw_slice(grad, dim, start, end, 1);
        start = end;
    }
}

KnTensor *kn_gather(KnTensor *x, int dim, KnTensor *index) {
    return kn_record(kn_raw_gather(x, dim, index),
                     (KnRecord){"gather", kn_gather_backward, .inputs = KN_TENSORS(x),
                                .saved = KN_TENSORS(index), .args = KN_ARGS(dim)});
}

void kn_gather_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    int dim = kn_wrap_dim("gather", *(const int *)node->args, grad->shape.ndim);
    grads[0] = kn_full(node->inputs[0].shape, 0, KN_FLOAT32, grad->device);
    kn_launch_scatter_add(grads[0], dim, kn_saved(node, 0), grad);
}

KnTensor *kn_index_select(KnTensor *x, int dim, KnTensor *index) {
    return kn_gather(x, dim, kn_spread_index(index, x->shape, dim));
}
