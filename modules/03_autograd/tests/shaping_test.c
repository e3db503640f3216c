#include "probes.h"

// One call of a shaping op, made by `apply` either as the op or as its raw twin.
typedef struct {
    enum {
        RESHAPE,
        UNSQUEEZE,
        EXPAND,
        CONTIGUOUS,
        CLONE,
        PERMUTE,
        TRANSPOSE,
        SLICE,
        SELECT,
        GATHER,
        INDEX_SELECT
    } op;
    bool raw;
    KnShape shape;
    KnDims dims;
    int dim, other_dim, start, end, step;
    KnTensor *index;
} Move;

static KnTensor *apply(KnTensors inputs, void *context) {
    const Move *m = context;
    KnTensor *x = inputs.at[0];
#define EITHER(name, ...) (m->raw ? kn_raw_##name(__VA_ARGS__) : kn_##name(__VA_ARGS__))
    switch (m->op) {
    case RESHAPE: return EITHER(reshape, x, m->shape);
    case UNSQUEEZE: return EITHER(unsqueeze, x, m->dim);
    case EXPAND: return EITHER(expand, x, m->shape);
    case CONTIGUOUS: return EITHER(contiguous, x);
    case CLONE: return EITHER(clone, x);
    case PERMUTE: return EITHER(permute, x, m->dims);
    case TRANSPOSE: return EITHER(transpose, x, m->dim, m->other_dim);
    case SLICE: return EITHER(slice, x, m->dim, m->start, m->end, m->step);
    case SELECT: return EITHER(select, x, m->dim, m->start);
    case GATHER: return EITHER(gather, x, m->dim, m->index);
    default: return EITHER(index_select, x, m->dim, m->index);
    }
}

static void check_move(Move move, KnTensor *x) {
    KnTensor *result = apply(KN_TENSORS(x), &move);
    Move raw = move;
    raw.raw = true;
    KnTensor *raw_result = apply(KN_TENSORS(x), &raw);
    expect_tensor(result, raw_result);
    expect((result->storage == x->storage) == (raw_result->storage == x->storage),
           "the result should be a view exactly when the raw op's is");
    expect_gradients(apply, KN_TENSORS(x), &move);
    hint("saves-too-much");
    expect(!keeps_input(apply, KN_TENSORS(x), &move, 0), "the op saves x, which it does not need");
}

static KnTensor *draw_x(int least_ndim) {
    KnShape shape = draw_shape(least_ndim, 4);
    while (elements(shape) > 24)
        shape.size[draw_int(0, shape.ndim - 1)] = 2;
    return shown("x", draw_tensor(.shape = shape, .layout = NO_REPEATS));
}

static int draw_dim(int ndim) {
    return draw_int(-ndim, ndim - 1);
}

static int64_t size_along(const KnTensor *x, int dim) {
    return x->shape.size[kn_wrap_dim("test", dim, x->shape.ndim)];
}

// reshape

EXAMPLE(reshape, "a reshape's gradient is the gradient, reshaped back") {
    KnTensor *x = shown("x", leaf(counting(KN_SHAPE(2, 3))));
    backward_from(kn_reshape(x, KN_SHAPE(3, -1)), column_major(counting(KN_SHAPE(3, 2))));
    expect_tensor(x->grad, counting(KN_SHAPE(2, 3)));
}

EXAMPLE(reshape, "a contiguous tensor is still recorded as a new result") {
    KnTensor *x = shown("x", leaf(counting(KN_SHAPE(2))));
    backward_from(kn_contiguous(x), floats(KN_SHAPE(2), 5, 6));
    expect_tensor(x->grad, floats(KN_SHAPE(2), 5, 6));
    expect_tensor(kn_reshape(ints(KN_SHAPE(1, 2), 3, 4), KN_SHAPE(2)), ints(KN_SHAPE(2), 3, 4));
}

EXAMPLE(reshape, "a gradient goes back to the device that the tensor came from") {
    KnTensor *x = shown("x", leaf(counting(KN_SHAPE(2)))), *want = floats(KN_SHAPE(2), 5, 6);
    use_device(KN_GUARDED);
    KnTensor *moved = kn_to_device(x, KN_GUARDED);
    expect_tensor(moved, counting(KN_SHAPE(2)));
    backward_from(moved, floats(KN_SHAPE(2), 5, 6));
    expect_tensor(x->grad, want);
}

TORCH(reshape, "expand", "expand matches PyTorch") {
    expect_torch_gradients(kn_expand(torch_leaf("x"), torch_shape("shape")));
}

SEEDED(reshape, "reshape, unsqueeze, expand, contiguous and clone have the right gradients") {
    static const char *const names[] = {"reshape", "unsqueeze", "expand", "contiguous", "clone"};
    Move move = {.op = draw_int(RESHAPE, CLONE)};
    KnTensor *x = draw_x(0);
    move.dim = draw_dim(x->shape.ndim + 1);
    move.shape = KN_SHAPE(-1, x->shape.ndim ? x->shape.size[0] : 1);
    if (move.op == EXPAND) {
        move.shape = (KnShape){x->shape.ndim + 1, {2}};
        for (int d = 0; d < x->shape.ndim; d++)
            move.shape.size[d + 1] = x->shape.size[d] == 1 ? 2 : -1;
    }
    given("kn_%s(x%s)", names[move.op],
          move.op == UNSQUEEZE ? kn_scope_format(", %d", move.dim)
          : move.op <= EXPAND  ? kn_scope_format(", %s", kn_shape_text(move.shape).text)
                               : "");
    check_move(move, x);
}

// permute

EXAMPLE(permute, "a transpose's gradient is the gradient, transposed") {
    KnTensor *x = shown("x", leaf(counting(KN_SHAPE(2, 2))));
    backward_from(kn_transpose(x, 0, 1), floats(KN_SHAPE(2, 2), 1, 2, 3, 4));
    expect_tensor(x->grad, floats(KN_SHAPE(2, 2), 1, 3, 2, 4));
}

EXAMPLE(permute, "a permutation is undone by its inverse") {
    KnTensor *x = shown("x", leaf(counting(KN_SHAPE(2, 2, 2))));
    given("dims = (1, 2, 0)");
    backward_from(kn_permute(x, KN_DIMS(1, 2, 0)), counting(KN_SHAPE(2, 2, 2)));
    suspect("permuted-again", floats(KN_SHAPE(2, 2, 2), 0, 4, 1, 5, 2, 6, 3, 7));
    expect_tensor(x->grad, floats(KN_SHAPE(2, 2, 2), 0, 2, 4, 6, 1, 3, 5, 7));
}

TORCH(permute, "permute", "permute matches PyTorch") {
    expect_torch_gradients(kn_permute(torch_leaf("x"), torch_dims("dims")));
}

SEEDED(permute, "permute and transpose have the right gradients") {
    Move move = {.op = draw_int(PERMUTE, TRANSPOSE)};
    KnTensor *x = draw_x(1);
    move.dim = draw_dim(x->shape.ndim);
    move.other_dim = draw_dim(x->shape.ndim);
    move.dims = draw_permutation(x->shape.ndim);
    for (int d = 0; d < x->shape.ndim; d++)
        move.dims.at[d] = draw_spelling(move.dims.at[d], x->shape.ndim);
    if (move.op == PERMUTE)
        given("kn_permute(x, %s)", dims_text(move.dims).text);
    else
        given("kn_transpose(x, %d, %d)", move.dim, move.other_dim);
    check_move(move, x);
}

// slice

EXAMPLE(slice, "what a slice leaves out gets a gradient of 0") {
    KnTensor *x = shown("x", leaf(counting(KN_SHAPE(5))));
    given("x[1:5:2]");
    backward_from(kn_slice(x, 0, 1, 5, 2), floats(KN_SHAPE(2), 7, 8));
    suspect("gradient-not-zeroed", floats(KN_SHAPE(5), NAN, 7, NAN, 8, NAN));
    expect_tensor(x->grad, floats(KN_SHAPE(5), 0, 7, 0, 8, 0));
}

EXAMPLE(slice, "each part of a cat gets its own stretch of the gradient") {
    KnTensor *a = shown("a", floats(KN_SHAPE(1), 0)), *b = shown("b", leaf(counting(KN_SHAPE(2))));
    given("a is a constant");
    backward_from(kn_cat(KN_TENSORS(a, b), 0), floats(KN_SHAPE(3), 7, 8, 9));
    suspect("cat-skips-constants", floats(KN_SHAPE(2), 7, 8));
    expect_tensor(b->grad, floats(KN_SHAPE(2), 8, 9));
}

TORCH(slice, "slice", "slice matches PyTorch") {
    KnTensor *x = torch_leaf("x");
    expect_torch_gradients(kn_slice(x, 1, torch_int("start"), torch_int("end"), torch_int("step")));
}

TORCH(slice, "cat", "cat matches PyTorch, with a tensor that is listed twice") {
    KnTensor *a = torch_leaf("a"), *b = torch_leaf("b");
    expect_torch_gradients(kn_cat(KN_TENSORS(a, b, a), -1));
}

SEEDED(slice, "slice and select have the right gradients") {
    Move move = {.op = draw_int(SLICE, SELECT)};
    KnTensor *x = draw_x(1);
    move.dim = draw_dim(x->shape.ndim);
    int size = (int)size_along(x, move.dim);
    move.start = draw_int(-size, size - 1);
    move.end = draw_bool() ? size + 1 : draw_int(-size, size);
    move.step = draw_int(1, 2);
    if (move.op == SLICE)
        given("kn_slice(x, %d, %d, %d, %d)", move.dim, move.start, move.end, move.step);
    else
        given("kn_select(x, %d, %d)", move.dim, move.start);
    check_move(move, x);
}

static KnTensor *join(KnTensors inputs, void *dim) {
    return kn_cat(inputs, *(int *)dim);
}

SEEDED(slice, "cat has the right gradients, for any number of tensors") {
    KnShape shape = {.ndim = draw_int(1, 2), .size = {2, 2}};
    int along = draw_int(0, shape.ndim - 1), dim = draw_spelling(along, shape.ndim);
    KnTensor *parts[10];
    KnTensors list = {draw_int(1, 2 + case_number() / 5), parts};
    given("dim = %d", dim);
    for (int i = 0; i < list.count; i++) {
        shape.size[along] = draw_int(0, 2);
        parts[i] = shown("part", draw_tensor(.shape = shape, .layout = NO_REPEATS));
    }
    expect_gradients(join, list, &dim);
    hint("saves-too-much");
    expect(!keeps_input(join, list, &dim, 0), "kn_cat saves its inputs, which it does not need");
}

// gather

EXAMPLE(gather, "an element that is picked twice gets both gradients") {
    KnTensor *x = shown("x", leaf(counting(KN_SHAPE(3))));
    KnTensor *index = shown("index", ints(KN_SHAPE(3), 2, 0, 2));
    backward_from(kn_gather(x, 0, index), floats(KN_SHAPE(3), 1, 10, 100));
    suspect("gradient-not-zeroed", filled(KN_SHAPE(3), KN_FLOAT32, NAN));
    expect_tensor(x->grad, floats(KN_SHAPE(3), 10, 0, 101));
}

EXAMPLE(gather, "the index outlives the scope of the forward pass") {
    KnTensor *x = shown("x", leaf(counting(KN_SHAPE(2))));
    KnScope scope = kn_scope_open();
    KnTensor *out = kn_scope_return(scope, kn_gather(x, 0, ints(KN_SHAPE(1), 1)));
    hint("tensor-in-args");
    backward_from(out, floats(KN_SHAPE(1), 5));
    expect_tensor(x->grad, floats(KN_SHAPE(2), 0, 5));
}

TORCH(gather, "gather", "gather matches PyTorch") {
    KnTensor *x = torch_leaf("x");
    expect_torch_gradients(kn_gather(x, 1, torch_input("index")));
}

SEEDED(gather, "gather and index_select have the right gradients") {
    Move move = {.op = draw_int(GATHER, INDEX_SELECT)};
    KnTensor *x = draw_x(1);
    int along = draw_int(0, x->shape.ndim - 1);
    move.dim = draw_spelling(along, x->shape.ndim);
    KnShape shape = x->shape;
    shape.size[along] = draw_int(0, 3);
    move.index =
        shown("index", draw_tensor(.shape = move.op == GATHER ? shape : KN_SHAPE(shape.size[along]),
                                   .dtype = KN_INT64, .high = (double)x->shape.size[along] - 1));
    given("kn_%s(x, %d, index)", move.op == GATHER ? "gather" : "index_select", move.dim);
    check_move(move, x);
}
