#include "samples.h"

static void expect_view(const KnTensor *view, const KnTensor *t) {
    expect(view && view != t, "the result should be a new tensor");
    expect(view->storage == t->storage, "the result is a copy; a view shares the storage of t");
    expect_no_history(view);
}

// A tensor of `shape` to be filled with the elements that a view should show.
static KnTensor *blank_like(const KnTensor *t, KnShape shape) {
    return filled(shape, t->dtype, 0);
}

static double element_at(const KnTensor *t, Index index) {
    return get(t, number_of(t->shape, index));
}

// permute

EXAMPLE(permute, "an alias shows the same elements and keeps the storage alive") {
    KnScope scope = kn_scope_open();
    KnTensor *t = shown("t", column_major(counting(KN_SHAPE(2, 3))));
    KnTensor *alias = kn_alias(t);
    expect_view(alias, t);
    given("then t is freed");
    kn_scope_return(scope, alias);
    expect_tensor(alias, counting(KN_SHAPE(2, 3)));
}

EXAMPLE(permute, "an alias has none of the gradient fields") {
    KnTensor *t = counting(KN_SHAPE(2));
    t->requires_grad = true;
    t->grad = kn_retain(counting(KN_SHAPE(2)));
    given("t->requires_grad is true, and t has a grad");
    hint("alias-copies-struct");
    expect_view(kn_alias(t), t);
}

EXAMPLE(permute, "a transpose swaps rows and columns") {
    KnTensor *t = shown("t", counting(KN_SHAPE(2, 3)));
    suspect("strides-not-permuted", floats(KN_SHAPE(2, 2), 0, 1, 2, 3));
    expect_tensor(kn_raw_transpose(counting(KN_SHAPE(2, 2)), 0, 1),
                  floats(KN_SHAPE(2, 2), 0, 2, 1, 3));
    expect_tensor(kn_raw_transpose(t, 0, -1), floats(KN_SHAPE(3, 2), 0, 3, 1, 4, 2, 5));
    expect_tensor(kn_raw_transpose(t, 1, 1), t);
}

EXAMPLE(permute, "dims says where each dimension comes from") {
    KnTensor *t = shown("t", counting(KN_SHAPE(2, 3, 4)));
    hint("inverse-permutation");
    expect_shape(kn_raw_permute(t, KN_DIMS(2, 0, 1))->shape, KN_SHAPE(4, 2, 3));
}

EXAMPLE(permute, "dims must list each dimension once") {
    KnTensor *t = shown("t", counting(KN_SHAPE(2, 3)));
    expect_failure(kn_raw_permute(t, KN_DIMS(0)), "");
    expect_failure(kn_raw_permute(t, KN_DIMS(0, 1, 0)), "");
    expect_failure(kn_raw_permute(t, KN_DIMS(1, -1)), "");
    expect_failure(kn_raw_permute(t, KN_DIMS(0, 2)), "");
    expect_failure(kn_raw_transpose(t, 0, 2), "");
    expect_failure(kn_raw_transpose(t, -3, 0), "");
}

TORCH(permute, "permute", "permute matches PyTorch") {
    KnTensor *t = torch_input("t");
    expect_torch(kn_raw_permute(t, torch_dims("dims")), "out");
}

static KnTensor *rearranged(const KnTensor *t, KnDims order) {
    KnShape shape = t->shape;
    for (int d = 0; d < order.count; d++)
        shape.size[d] = t->shape.size[order.at[d]];
    KnTensor *want = blank_like(t, shape);
    for (int64_t i = 0; i < elements(shape); i++) {
        Index here = index_of(shape, i), there = here;
        for (int d = 0; d < order.count; d++)
            there.at[order.at[d]] = here.at[d];
        set(want, i, element_at(t, there));
    }
    return want;
}

EXAMPLE(permute, "a tensor may have KN_MAX_DIMS dimensions") {
    KnTensor *t = shown("t", counting(widest_shape()));
    expect_tensor(kn_raw_transpose(t, 1, -2), t);
}

SEEDED(permute, "any view can be permuted") {
    KnTensor *t = shown("t", draw_sample(0, ANY_LAYOUT));
    expect_tensor(kn_alias(t), t);
    KnDims order = draw_permutation(t->shape.ndim), dims = order;
    for (int d = 0; d < dims.count; d++)
        dims.at[d] = draw_spelling(order.at[d], dims.count);
    given("dims = %s", dims_text(dims).text);
    KnTensor *permuted = emit("permuted", kn_raw_permute(t, dims));
    expect_tensor(permuted, rearranged(t, order));
    expect_view(permuted, t);
}

SEEDED(permute, "any two dimensions can be swapped") {
    KnTensor *t = shown("t", draw_sample(1, ANY_LAYOUT));
    KnDims order = {.count = t->shape.ndim, .at = {0, 1, 2, 3, 4}};
    int dim0 = draw_int(0, order.count - 1), dim1 = draw_int(0, order.count - 1);
    order.at[dim0] = dim1;
    order.at[dim1] = dim0;
    dim0 = draw_spelling(dim0, order.count);
    dim1 = draw_spelling(dim1, order.count);
    given("dim0 = %d, dim1 = %d", dim0, dim1);
    KnTensor *transposed = emit("transposed", kn_raw_transpose(t, dim0, dim1));
    expect_tensor(transposed, rearranged(t, order));
    expect_view(transposed, t);
}

// slice

EXAMPLE(slice, "t[1:4] starts at 1 and stops before 4") {
    KnTensor *t = shown("t", counting(KN_SHAPE(5)));
    expect_tensor(kn_raw_slice(t, 0, 1, 4, 1), floats(KN_SHAPE(3), 1, 2, 3));
    expect_tensor(kn_raw_slice(t, 0, -2, KN_END, 1), floats(KN_SHAPE(2), 3, 4));
}

EXAMPLE(slice, "a step of 2 takes every other element, the last one too") {
    KnTensor *t = shown("t", counting(KN_SHAPE(5)));
    suspect("slice-rounds-down", floats(KN_SHAPE(2), 0, 2));
    expect_tensor(kn_raw_slice(t, 0, 0, 5, 2), floats(KN_SHAPE(3), 0, 2, 4));
}

EXAMPLE(slice, "a slice of a slice starts from the first one's offset") {
    KnTensor *t = shown("t", counting(KN_SHAPE(6)));
    KnTensor *tail = shown("tail", kn_raw_slice(t, 0, 2, KN_END, 1));
    suspect("offset-replaced", floats(KN_SHAPE(2), 1, 2));
    expect_tensor(kn_raw_slice(tail, 0, 1, 3, 1), floats(KN_SHAPE(2), 3, 4));
}

EXAMPLE(slice, "a huge step takes one element") {
    KnTensor *t = shown("t", counting(KN_SHAPE(3, 2)));
    given("t[0:3:INT64_MAX]");
    hint("step-overflows");
    expect_tensor(kn_raw_slice(t, 0, 0, 3, INT64_MAX), floats(KN_SHAPE(1, 2), 0, 1));
}

EXAMPLE(slice, "selecting a column drops its dimension") {
    KnTensor *t = shown("t", counting(KN_SHAPE(2, 3)));
    expect_tensor(kn_raw_select(t, 1, -1), floats(KN_SHAPE(2), 2, 5));
    expect_tensor(kn_raw_select(kn_raw_select(t, 0, 1), 0, 0), scalar(3));
}

EXAMPLE(slice, "a bad step, index or dim fails") {
    KnTensor *t = shown("t", counting(KN_SHAPE(2, 3)));
    expect_failure(kn_raw_slice(t, 0, 0, 2, 0), "0");
    expect_failure(kn_raw_slice(t, 0, 0, 2, -1), "-1");
    expect_failure(kn_raw_slice(t, 2, 0, 2, 1), "");
    expect_failure(kn_raw_select(t, 0, 2), "2");
    expect_failure(kn_raw_select(t, 1, -4), "");
    expect_failure(kn_raw_select(t, -3, 0), "");
}

TORCH(slice, "slice", "slice matches PyTorch") {
    KnTensor *t = torch_input("t");
    int dim = torch_int("dim"), start = torch_int("start"), end = torch_int("end");
    expect_torch(kn_raw_slice(t, dim, start, end, torch_int("step")), "out");
}

TORCH(slice, "select", "select matches PyTorch") {
    KnTensor *t = torch_input("t");
    expect_torch(kn_raw_select(t, torch_int("dim"), torch_int("index")), "out");
}

// The elements of t whose index along `dim` is in `kept`.
static KnTensor *picked(const KnTensor *t, int dim, const int *kept, int count) {
    KnShape shape = t->shape;
    shape.size[dim] = count;
    KnTensor *want = blank_like(t, shape);
    for (int64_t i = 0; i < elements(shape); i++) {
        Index index = index_of(shape, i);
        index.at[dim] = kept[index.at[dim]];
        set(want, i, element_at(t, index));
    }
    return want;
}

EXAMPLE(slice, "a step counts in a matrix of one row too") {
    KnTensor *t = shown("t", counting(KN_SHAPE(1, 5)));
    expect_tensor(kn_raw_slice(t, 1, 0, 5, 2), floats(KN_SHAPE(1, 3), 0, 2, 4));
}

EXAMPLE(slice, "select takes a tensor of KN_MAX_DIMS dimensions") {
    KnTensor *view = kn_raw_select(shown("t", counting(widest_shape())), 0, 1);
    expect_int(view->shape.ndim, KN_MAX_DIMS - 1);
    expect_number(get(view, 2), 5);
}

SEEDED(slice, "any view can be sliced, with any bounds") {
    KnTensor *t = shown("t", draw_sample(1, ANY_LAYOUT));
    int dim = draw_int(0, t->shape.ndim - 1), size = (int)t->shape.size[dim];
    int start = draw_bool() ? draw_int(0, size / 2) : draw_int(-size - 2, size + 2);
    int end = draw_bool() ? size : draw_int(-size - 2, size + 2), step = draw_int(1, 3);
    int kept[8], count = 0;
    for (int i = 0; i < size; i++)
        if (i >= (start < 0 ? start + size : start) && i < (end < 0 ? end + size : end) &&
            (count == 0 || i == kept[count - 1] + step))
            kept[count++] = i;
    int spelling = draw_spelling(dim, t->shape.ndim);
    given("dim = %d, start = %d, end = %d, step = %d", spelling, start, end, step);
    KnTensor *sliced = emit("sliced", kn_raw_slice(t, spelling, start, end, step));
    expect_tensor(sliced, picked(t, dim, kept, count));
    expect_view(sliced, t);
}

SEEDED(slice, "any index of any view can be selected") {
    KnTensor *t = shown("t", draw_tensor(.shape = draw_shape(1, 5)));
    int dim = draw_int(0, t->shape.ndim - 1), size = (int)t->shape.size[dim];
    int kept = draw_int(0, size - 1), index = draw_spelling(kept, size);
    KnShape shape = {0};
    for (int d = 0; d < t->shape.ndim; d++)
        if (d != dim)
            shape.size[shape.ndim++] = t->shape.size[d];
    int spelling = draw_spelling(dim, t->shape.ndim);
    given("dim = %d, index = %d", spelling, index);
    KnTensor *selected = emit("selected", kn_raw_select(t, spelling, index));
    expect_tensor(selected, assign(blank_like(t, shape), picked(t, dim, &kept, 1)));
    expect_view(selected, t);
}

// expand

EXAMPLE(expand, "unsqueeze adds a dimension, at the end for -1") {
    KnTensor *t = shown("t", counting(KN_SHAPE(2, 3)));
    expect_tensor(kn_raw_unsqueeze(t, 0), counting(KN_SHAPE(1, 2, 3)));
    hint("unsqueeze-wraps-early");
    expect_tensor(kn_raw_unsqueeze(t, -1), counting(KN_SHAPE(2, 3, 1)));
    expect_tensor(kn_raw_unsqueeze(t, 2), counting(KN_SHAPE(2, 3, 1)));
}

EXAMPLE(expand, "a dimension of size 1 repeats") {
    KnTensor *t = shown("t", floats(KN_SHAPE(2, 1), 7, 8));
    hint("expand-keeps-stride");
    expect_tensor(kn_raw_expand(t, KN_SHAPE(2, 3)), floats(KN_SHAPE(2, 3), 7, 7, 7, 8, 8, 8));
}

EXAMPLE(expand, "new dimensions go in front") {
    KnTensor *t = shown("t", floats(KN_SHAPE(2), 7, 8));
    expect_tensor(kn_raw_expand(t, KN_SHAPE(2, -1)), floats(KN_SHAPE(2, 2), 7, 8, 7, 8));
}

EXAMPLE(expand, "only a size of 1 can change") {
    KnTensor *t = shown("t", counting(KN_SHAPE(2, 1)));
    expect_failure(kn_raw_expand(t, KN_SHAPE(4, 1)), "4");
    expect_failure(kn_raw_expand(t, KN_SHAPE(1, 1)), "");
    expect_failure(kn_raw_expand(t, KN_SHAPE(2)), "");
    expect_failure(kn_raw_expand(t, KN_SHAPE(-1, 2, 1)), "");
    expect_failure(kn_raw_expand(t, KN_SHAPE(2, -2)), "");
    expect_failure(kn_raw_expand(counting(KN_SHAPE(0)), KN_SHAPE(3)), "");
    expect_failure(kn_raw_expand(counting(KN_SHAPE(0)), KN_SHAPE(1)), "");
    expect_failure(kn_raw_unsqueeze(t, 3), "");
    expect_failure(kn_raw_unsqueeze(t, -4), "");
    expect_failure(kn_raw_unsqueeze(counting(KN_SHAPE(1, 1, 1, 1, 1, 1, 1, 1)), 0), "");
}

TORCH(expand, "expand", "expand matches PyTorch") {
    KnTensor *t = torch_input("t");
    expect_torch(kn_raw_expand(t, torch_shape("shape")), "out");
}

EXAMPLE(expand, "a result may have KN_MAX_DIMS dimensions") {
    KnShape most = widest_shape(), fewer = most;
    fewer.ndim--;
    KnTensor *t = kn_raw_unsqueeze(shown("t", filled(fewer, KN_FLOAT32, 7)), -1);
    given("it gains a last dimension, which is expanded to 3");
    expect_tensor(kn_raw_expand(t, most), filled(most, KN_FLOAT32, 7));
}

SEEDED(expand, "any view can be unsqueezed") {
    KnTensor *t = shown("t", draw_sample(0, ANY_LAYOUT));
    KnShape shape = {.ndim = t->shape.ndim + 1};
    int dim = draw_int(0, t->shape.ndim), spelling = draw_spelling(dim, shape.ndim);
    for (int d = 0; d < shape.ndim; d++)
        shape.size[d] = d == dim ? 1 : t->shape.size[d - (d > dim)];
    given("dim = %d", spelling);
    KnTensor *unsqueezed = emit("unsqueezed", kn_raw_unsqueeze(t, spelling));
    expect_tensor(unsqueezed, assign(blank_like(t, shape), t));
    expect_view(unsqueezed, t);
}

SEEDED(expand, "any view can be expanded") {
    KnTensor *t = shown("t", draw_tensor(.shape = draw_shape_or_empty(0, 3)));
    int added = draw_int(0, 2);
    KnShape full = {.ndim = added + t->shape.ndim}, shape = full;
    for (int d = 0; d < full.ndim; d++) {
        int64_t size = d < added ? 1 : t->shape.size[d - added];
        full.size[d] = size == 1 ? draw_int(1, 3) : size;
        shape.size[d] = d >= added && full.size[d] == size && draw_bool() ? -1 : full.size[d];
    }
    KnTensor *want = blank_like(t, full);
    for (int64_t i = 0; i < elements(full); i++) {
        Index index = index_of(full, i);
        for (int d = 0; d < t->shape.ndim; d++)
            index.at[d] = index.at[d + added] % t->shape.size[d];
        set(want, i, element_at(t, index));
    }
    given("shape = %s", kn_shape_text(shape).text);
    KnTensor *expanded = emit("expanded", kn_raw_expand(t, shape));
    expect_tensor(expanded, want);
    expect_view(expanded, t);
}

// contiguous

static void expect_fresh_copy(const KnTensor *copy, const KnTensor *t) {
    expect(copy->storage != t->storage, "the result shares the storage of t; it should be a copy");
    expect_row_major(copy);
    expect_no_history(copy);
}

EXAMPLE(contiguous, "a transposed matrix is copied into row-major order") {
    KnTensor *t = shown("t", column_major(counting(KN_SHAPE(2, 3))));
    KnTensor *contiguous = kn_raw_contiguous(t);
    expect_tensor(contiguous, t);
    expect_fresh_copy(contiguous, t);
}

EXAMPLE(contiguous, "a contiguous tensor is not copied") {
    KnTensor *t = shown("t", counting(KN_SHAPE(2, 3)));
    hint("needless-copy");
    expect_view(kn_raw_contiguous(t), t);
    expect_view(kn_raw_to(t, KN_CPU), t);
}

EXAMPLE(contiguous, "kn_copy writes through a view") {
    KnTensor *out = shown("out", writable(column_major(filled(KN_SHAPE(2, 2), KN_FLOAT32, 9))));
    KnTensor *source = shown("source", counting(KN_SHAPE(2, 2)));
    kn_copy(out, source);
    expect_tensor(out, source);
}

EXAMPLE(contiguous, "kn_copy needs the same shape and dtype") {
    KnTensor *out = shown("out", writable(counting(KN_SHAPE(2, 3))));
    expect_failure(kn_copy(out, counting(KN_SHAPE(3, 2))), "");
    expect_failure(kn_copy(out, filled(KN_SHAPE(2, 3), KN_INT32, 0)), "");
}

SEEDED(contiguous, "a clone is always a copy, and kn_raw_contiguous only when it must be") {
    KnTensor *t = shown("t", draw_sample(0, ANY_LAYOUT));
    KnTensor *clone = emit("clone", kn_raw_clone(t));
    expect_tensor(clone, t);
    expect_fresh_copy(clone, t);
    KnTensor *contiguous = kn_raw_contiguous(t);
    expect_tensor(contiguous, t);
    (is_row_major(t) ? expect_view : expect_fresh_copy)(contiguous, t);
}

SEEDED(contiguous, "any view can be moved or copied to either device") {
    KnTensor *t = shown("t", draw_sample(0, ANY_LAYOUT));
    KnDevice device = draw_bool() ? KN_CPU : KN_GUARDED;
    given("device = %s", kn_device_name(device));
    use_device(device);
    KnTensor *moved = emit("moved", kn_raw_to(t, device));
    expect_tensor(moved, copy_of(t));
    (device == t->device ? expect_view : expect_fresh_copy)(moved, t);
    KnTensor *out = shown("out", writable(draw_layout(filled(t->shape, t->dtype, 100))));
    kn_copy(out, t);
    expect_tensor(out, copy_of(t));
    expect(out->storage->version > 0 || elements(t->shape) == 0,
           "out's storage still has version 0: kn_copy should write with kn_launch_copy");
}

// reshape

EXAMPLE(reshape, "a contiguous tensor is reshaped without a copy") {
    KnTensor *t = shown("t", counting(KN_SHAPE(2, 3)));
    KnTensor *reshaped = kn_raw_reshape(t, KN_SHAPE(3, 2));
    expect_tensor(reshaped, counting(KN_SHAPE(3, 2)));
    expect_view(reshaped, t);
}

EXAMPLE(reshape, "-1 stands for the size that is left") {
    KnTensor *t = shown("t", counting(KN_SHAPE(12)));
    expect_tensor(kn_raw_reshape(t, KN_SHAPE(2, -1, 2)), counting(KN_SHAPE(2, 3, 2)));
}

EXAMPLE(reshape, "a transposed matrix is read by rows, not in the order of its storage") {
    KnTensor *t = shown("t", column_major(counting(KN_SHAPE(2, 3))));
    suspect("reshape-ignores-layout", floats(KN_SHAPE(6), 0, 3, 1, 4, 2, 5));
    expect_tensor(kn_raw_reshape(t, KN_SHAPE(6)), counting(KN_SHAPE(6)));
}

EXAMPLE(reshape, "the number of elements cannot change, nor be ambiguous") {
    KnTensor *t = shown("t", counting(KN_SHAPE(2, 3)));
    expect_failure(kn_raw_reshape(t, KN_SHAPE(5)), "5");
    expect_failure(kn_raw_reshape(t, KN_SHAPE(4, -1)), "4");
    expect_failure(kn_raw_reshape(t, KN_SHAPE(-1, -1)), "");
    expect_failure(kn_raw_reshape(t, KN_SHAPE(-2, -3)), "");
    expect_failure(kn_raw_reshape(counting(KN_SHAPE(0)), KN_SHAPE(0, -1)), "");
}

TORCH(reshape, "reshape", "reshape matches PyTorch") {
    KnTensor *t = torch_input("t");
    expect_torch(kn_raw_reshape(t, torch_shape("shape")), "out");
}

EXAMPLE(reshape, "the new shape may have KN_MAX_DIMS dimensions") {
    KnTensor *t = shown("t", counting(KN_SHAPE(6)));
    expect_tensor(kn_raw_reshape(t, widest_shape()), counting(widest_shape()));
}

SEEDED(reshape, "any view keeps its elements in row-major order") {
    KnTensor *t = shown("t", draw_sample(0, ANY_LAYOUT));
    KnDims order = draw_permutation(t->shape.ndim);
    KnShape full = KN_SHAPE(1);
    for (int d = 0; d < order.count; d++) {
        if (draw_bool())
            full.size[full.ndim++] = 1;
        full.size[full.ndim - 1] *= t->shape.size[order.at[d]];
    }
    KnShape shape = full;
    if (elements(full) > 0 && draw_bool())
        shape.size[draw_int(0, shape.ndim - 1)] = -1;
    given("shape = %s", kn_shape_text(shape).text);
    KnTensor *reshaped = emit("reshaped", kn_raw_reshape(t, shape));
    expect_tensor(reshaped, assign(blank_like(t, full), t));
    if (is_row_major(t))
        expect_view(reshaped, t);
}
