#include "views.h"

KnTensor *kn_alias(const KnTensor *t) {
    KnTensor *view = kn_from_storage(t->storage, t->shape, t->dtype);
    memcpy(view->strides, t->strides, sizeof view->strides);
    view->offset = t->offset;
    return view;
}

KnTensor *kn_raw_permute(const KnTensor *t, KnDims dims) {
    kn_require(dims.count == t->shape.ndim, "permute", "got %d dims for a tensor of shape %s",
               dims.count, kn_shape_text(t->shape).text);
    KnTensor *view = kn_alias(t);
    bool used[KN_MAX_DIMS] = {false};
    for (int d = 0; d < dims.count; d++) {
        int from = kn_wrap_dim("permute", dims.at[d], t->shape.ndim);
        kn_require(!used[from], "permute", "dim %d is listed twice", from);
        used[from] = true;
        view->shape.size[d] = t->shape.size[from];
        view->strides[d] = t->strides[from];
    }
    return view;
}

KnTensor *kn_raw_transpose(const KnTensor *t, int dim0, int dim1) {
    dim0 = kn_wrap_dim("transpose", dim0, t->shape.ndim);
    dim1 = kn_wrap_dim("transpose", dim1, t->shape.ndim);
    KnDims order = {.count = t->shape.ndim};
    for (int d = 0; d < order.count; d++)
        order.at[d] = d == dim0 ? dim1 : d == dim1 ? dim0 : d;
    return kn_raw_permute(t, order);
}

static int64_t clamp_bound(int64_t bound, int64_t size) {
    if (bound < 0)
        bound += size;
    return bound < 0 ? 0 : bound > size ? size : bound;
}

KnTensor *kn_raw_slice(const KnTensor *t, int dim, int64_t start, int64_t end, int64_t step) {
    dim = kn_wrap_dim("slice", dim, t->shape.ndim);
    kn_require(step >= 1, "slice", "step is %lld, expected 1 or more", (long long)step);
    start = clamp_bound(start, t->shape.size[dim]);
    end = clamp_bound(end, t->shape.size[dim]);
    KnTensor *view = kn_alias(t);
    view->shape.size[dim] = end > start ? (end - start - 1) / step + 1 : 0;
    view->offset += start * t->strides[dim];
    if (view->shape.size[dim] > 1) // otherwise the step is never taken, and may be huge
        view->strides[dim] *= step;
    return view;
}

KnTensor *kn_raw_select(const KnTensor *t, int dim, int64_t index) {
    dim = kn_wrap_dim("select", dim, t->shape.ndim);
    int64_t size = t->shape.size[dim];
    kn_require(index >= -size && index < size, "select",
               "index %lld is out of range for dim %d of %s", (long long)index, dim,
               kn_shape_text(t->shape).text);
    KnTensor *view = kn_alias(t);
    view->offset += (index < 0 ? index + size : index) * t->strides[dim];
    view->shape.ndim--;
    for (int d = dim; d < view->shape.ndim; d++) {
        view->shape.size[d] = t->shape.size[d + 1];
        view->strides[d] = t->strides[d + 1];
    }
    return view;
}

KnTensor *kn_raw_unsqueeze(const KnTensor *t, int dim) {
    kn_require(t->shape.ndim < KN_MAX_DIMS, "unsqueeze", "%s already has %d dimensions",
               kn_shape_text(t->shape).text, KN_MAX_DIMS);
    dim = kn_wrap_dim("unsqueeze", dim, t->shape.ndim + 1);
    KnTensor *view = kn_alias(t);
    view->shape.ndim++;
    for (int d = dim; d < t->shape.ndim; d++) {
        view->shape.size[d + 1] = t->shape.size[d];
        view->strides[d + 1] = t->strides[d];
    }
    view->shape.size[dim] = 1;
    view->strides[dim] = 1;
    return view;
}

static void require_expandable(bool ok, const KnTensor *t, KnShape shape) {
    kn_require(ok, "expand", "cannot expand %s to %s", kn_shape_text(t->shape).text,
               kn_shape_text(shape).text);
}

KnTensor *kn_raw_expand(const KnTensor *t, KnShape shape) {
    int added = shape.ndim - t->shape.ndim;
    require_expandable(added >= 0, t, shape);
    KnTensor *view = kn_alias(t);
    view->shape.ndim = shape.ndim;
    for (int d = 0; d < shape.ndim; d++) {
        int64_t old_size = d < added ? 1 : t->shape.size[d - added];
        int64_t size = shape.size[d] == -1 && d >= added ? old_size : shape.size[d];
        require_expandable(size >= 0 && (size == old_size || old_size == 1), t, shape);
        view->shape.size[d] = size;
        view->strides[d] = old_size == 1 ? 0 : t->strides[d - added];
    }
    return view;
}

KnTensor *kn_raw_clone(const KnTensor *t) {
    KnTensor *copy = kn_empty_like(t);
    kn_launch_copy(copy, t);
    return copy;
}

KnTensor *kn_raw_contiguous(const KnTensor *t) {
    return kn_is_contiguous(t) ? kn_alias(t) : kn_raw_clone(t);
}

KnTensor *kn_raw_to(const KnTensor *t, KnDevice device) {
    if (t->device == device)
        return kn_alias(t);
    KnScope scope = kn_scope_open();
    KnTensor *moved = kn_empty(t->shape, t->dtype, device);
    kn_device_copy(kn_data(moved), device, kn_data(kn_raw_contiguous(t)), t->device,
                   moved->storage->bytes);
    return kn_scope_return(scope, moved);
}

void kn_copy(KnTensor *out, const KnTensor *source) {
    kn_require_shape("copy", "the source", source->shape, out->shape);
    kn_require_dtype("copy", "the source", source->dtype, out->dtype);
    KnScope scope = kn_scope_open();
    kn_launch_copy(out, kn_raw_to(source, out->device));
    kn_scope_close(scope);
}

// Replaces the first -1. A second one stays negative, which kn_numel refuses.
static KnShape infer_size(KnShape shape, int64_t numel) {
    for (int d = 0; d < shape.ndim; d++) {
        if (shape.size[d] != -1)
            continue;
        KnShape inferred = shape;
        inferred.size[d] = 1;
        int64_t known = kn_numel(inferred);
        kn_require(known > 0 && numel % known == 0, "reshape",
                   "no one size for the -1 in %s gives %lld elements", kn_shape_text(shape).text,
                   (long long)numel);
        inferred.size[d] = numel / known;
        return inferred;
    }
    return shape;
}

KnTensor *kn_raw_reshape(const KnTensor *t, KnShape shape) {
    shape = infer_size(shape, kn_numel(t->shape));
    kn_require(kn_numel(shape) == kn_numel(t->shape), "reshape", "cannot reshape %s to %s",
               kn_shape_text(t->shape).text, kn_shape_text(shape).text);
    KnTensor *result = kn_raw_contiguous(t);
    result->shape = shape;
    kn_contiguous_strides(shape, result->strides);
    return result;
}
