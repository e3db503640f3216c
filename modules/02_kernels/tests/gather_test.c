#include "samples.h"

static KnTensor *draw_any_dtype(KnShape shape, KnDType dtype) {
    return draw_tensor(.shape = shape, .dtype = dtype, .high = 49);
}

// cat

EXAMPLE(cat, "matrices are joined by rows or by columns") {
    KnTensor *a = shown("a", floats(KN_SHAPE(1, 2), 1, 2));
    KnTensor *b = shown("b", floats(KN_SHAPE(1, 2), 3, 4));
    expect_tensor(kn_raw_cat(KN_TENSORS(a, b), 0), floats(KN_SHAPE(2, 2), 1, 2, 3, 4));
    expect_tensor(kn_raw_cat(KN_TENSORS(a, b), -1), floats(KN_SHAPE(1, 4), 1, 2, 3, 4));
}

EXAMPLE(cat, "the pieces may have different lengths") {
    KnTensor *a = shown("a", floats(KN_SHAPE(2), 1, 2)), *b = shown("b", floats(KN_SHAPE(1), 3));
    hint("pieces-assumed-equal");
    expect_tensor(kn_raw_cat(KN_TENSORS(a, b, b), 0), floats(KN_SHAPE(4), 1, 2, 3, 3));
}

EXAMPLE(cat, "pieces that do not fit together fail") {
    expect_failure(kn_raw_cat((KnTensors){.count = 0}, 0), "");
    KnTensor *x = shown("x", counting(KN_SHAPE(2, 3)));
    expect_failure(kn_raw_cat(KN_TENSORS(x, x), 2), "");
    expect_failure(kn_raw_cat(KN_TENSORS(x, x, counting(KN_SHAPE(2, 1))), 0), "");
    expect_failure(kn_raw_cat(KN_TENSORS(x, counting(KN_SHAPE(3, 3))), 1), "");
    expect_failure(kn_raw_cat(KN_TENSORS(x, counting(KN_SHAPE(2, 3, 1))), 0), "");
    expect_failure(kn_raw_cat(KN_TENSORS(x, filled(KN_SHAPE(2, 3), KN_INT32, 0)), 0), "");
}

TORCH(cat, "cat", "cat matches PyTorch") {
    KnTensor *a = torch_input("a"), *b = torch_input("b");
    int dim = torch_int("dim");
    expect_torch(kn_raw_cat(KN_TENSORS(a, b), dim), "out");
}

static KnTensor *joined(KnShape shape, KnTensors pieces, int dim) {
    KnTensor *want = filled(shape, pieces.at[0]->dtype, 0);
    for (int64_t i = 0; i < elements(shape); i++) {
        Index index = index_of(shape, i);
        int k = 0;
        while (k < pieces.count - 1 && index.at[dim] >= pieces.at[k]->shape.size[dim])
            index.at[dim] -= pieces.at[k++]->shape.size[dim];
        set(want, i, get(pieces.at[k], number_of(pieces.at[k]->shape, index)));
    }
    return want;
}

SEEDED(cat, "any number of pieces are joined, in any dtype and layout") {
    KnShape shape = draw_shape_or_empty(1, 3), piece = shape;
    KnDType dtype = draw_dtype();
    int dim = draw_int(0, shape.ndim - 1), spelling = draw_spelling(dim, shape.ndim);
    KnTensor *pieces[10] = {NULL};
    KnTensors list = {case_number() == 39 ? 10 : draw_int(1, 3), pieces};
    shape.size[dim] = 0;
    for (int k = 0; k < list.count; k++) {
        piece.size[dim] = draw_int(0, 3);
        shape.size[dim] += piece.size[dim];
        pieces[k] = shown(kn_scope_format("piece %d", k), draw_any_dtype(piece, dtype));
    }
    given("dim = %d", spelling);
    KnTensor *result = kn_raw_cat(list, spelling);
    expect_tensor_within(result, joined(shape, list, dim), EXACT);
    expect_new(emit("result", result), list);
}

// gather

// Indices into `dim` of `shape`, as many as it likes along `dim` and no more than fit elsewhere.
static KnTensor *draw_index(KnShape shape, int dim) {
    KnShape smaller = shape;
    for (int d = 0; d < shape.ndim; d++)
        smaller.size[d] -= shape.size[d] > 1 && draw_int(0, 3) == 0;
    smaller.size[dim] = shape.size[dim] == 0 ? 0 : draw_int(1, 4);
    double last = shape.size[dim] == 0 ? 0 : (double)shape.size[dim] - 1;
    return shown("index", draw_tensor(.shape = smaller, .dtype = KN_INT64, .high = last));
}

// The number of the element of `shape` that element i of `index` names.
static int64_t named_by(const KnTensor *index, int64_t i, KnShape shape, int dim) {
    Index there = index_of(index->shape, i);
    there.at[dim] = (int64_t)get(index, i);
    return number_of(shape, there);
}

EXAMPLE(gather, "each row gives the elements that its indices name") {
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 3), 10, 11, 12, 20, 21, 22));
    KnTensor *index = shown("index", ints(KN_SHAPE(2, 2), 1, 1, 0, 1));
    expect_tensor(kn_raw_gather(x, 1, index), floats(KN_SHAPE(2, 2), 11, 11, 20, 21));
    expect_tensor(kn_raw_gather(x, 0, index), floats(KN_SHAPE(2, 2), 20, 21, 10, 21));
}

EXAMPLE(gather, "elements of any dtype are moved, with every bit") {
    given("x holds the int64 values 7 and 2^62 + 1, and index is [1, 0]");
    KnTensor *x = writable(ints(KN_SHAPE(2), 7, 0)), *result = writable(ints(KN_SHAPE(2), -1, -1));
    ((int64_t *)x->storage->data)[1] = (1LL << 62) + 1;
    hint("gather-converts");
    kn_gather_cpu(result, x, 0, ints(KN_SHAPE(2), 1, 0));
    const int64_t *out = result->storage->data;
    expect_int(out[0], (1LL << 62) + 1);
    expect_int(out[1], 7);
}

EXAMPLE(gather, "a spread index is a view that repeats the vector") {
    KnTensor *index = shown("index", ints(KN_SHAPE(2), 2, 0));
    KnTensor *spread = kn_spread_index(index, KN_SHAPE(5, 3), 0);
    given("spread = kn_spread_index(index, KN_SHAPE(5, 3), 0)");
    expect_tensor(spread, ints(KN_SHAPE(2, 3), 2, 2, 2, 0, 0, 0));
    expect(spread->storage == index->storage, "spread is a copy; a view shares index's storage");
    KnTensor *x = shown("x", counting(KN_SHAPE(3, 2)));
    expect_tensor(kn_raw_index_select(x, 0, index), floats(KN_SHAPE(2, 2), 4, 5, 0, 1));
}

EXAMPLE(gather, "a vector with gaps is spread without a copy") {
    KnTensor *index = shown("index", spaced(2, ints(KN_SHAPE(2), 2, 0)));
    given("spread = kn_spread_index(index, KN_SHAPE(2, 3), 1)");
    hint("spread-copies");
    KnTensor *spread = kn_spread_index(index, KN_SHAPE(2, 3), 1);
    expect_tensor(spread, ints(KN_SHAPE(2, 2), 2, 0, 2, 0));
    expect(spread->storage == index->storage, "spread is a copy; a view shares index's storage");
}

EXAMPLE(gather, "a whole row is gathered into an out with gaps") {
    KnTensor *out = spaced_out(KN_SHAPE(1, 2)), *x = shown("x", counting(KN_SHAPE(2, 2)));
    KnTensor *index = strided(KN_SHAPE(1, 2), KN_INT64, KN_INDEX(1, 0), 0);
    set(index, 0, 1);
    given("dim = 0");
    kn_gather_cpu(out, x, 0, shown("index", index));
    expect_tensor(out, floats(KN_SHAPE(1, 2), 2, 3));
}

EXAMPLE(gather, "an index out of range fails, and is in the message") {
    KnTensor *x = shown("x", counting(KN_SHAPE(3, 4)));
    hint("unchecked-index");
    expect_failure(kn_raw_gather(x, 1, ints(KN_SHAPE(1, 2), 0, 4)), "4");
    expect_failure(kn_raw_gather(x, 1, ints(KN_SHAPE(2, 1), 0, -1)), "-1");
    expect_failure(kn_raw_gather(x, 0, ints(KN_SHAPE(1, 1), 3)), "3");
    expect_failure(kn_raw_index_select(x, 0, ints(KN_SHAPE(1), 4294967296)), "4294967296");
}

EXAMPLE(gather, "an index of the wrong dtype or shape fails") {
    KnTensor *x = shown("x", counting(KN_SHAPE(2, 3)));
    expect_failure(kn_raw_gather(x, 2, ints(KN_SHAPE(1, 1), 0)), "");
    expect_failure(kn_raw_gather(x, 1, filled(KN_SHAPE(1, 1), KN_FLOAT64, 0)), "");
    expect_failure(kn_raw_gather(x, 0, ints(KN_SHAPE(1), 0)), "");
    expect_failure(kn_raw_gather(x, 0, ints(KN_SHAPE(1, 1, 1), 0)), "");
    expect_failure(kn_raw_gather(x, 1, ints(KN_SHAPE(3, 1), 0, 0, 0)), "");
    expect_failure(kn_spread_index(ints(KN_SHAPE(1, 1), 0), x->shape, 0), "");
    expect_failure(kn_spread_index(ints(KN_SCALAR, 0), x->shape, 0), "");
    expect_failure(kn_spread_index(ints(KN_SHAPE(1), 0), x->shape, 2), "");
    expect_failure(kn_raw_index_select(x, 0, filled(KN_SHAPE(1), KN_FLOAT64, 0)), "");
}

EXAMPLE(gather, "x may have KN_MAX_DIMS dimensions") {
    KnTensor *x = shown("x", counting(widest_shape()));
    KnTensor *index = shown("index", ints(KN_SHAPE(3), 0, 1, 2));
    expect_tensor(kn_raw_index_select(x, -1, index), x);
}

TORCH(gather, "gather", "gather and index_select match PyTorch") {
    KnTensor *x = torch_input("x"), *index = torch_input("index");
    int dim = torch_int("dim");
    if (torch_has("out_gather"))
        expect_torch(kn_raw_gather(x, dim, index), "out_gather");
    else
        expect_torch(kn_raw_index_select(x, dim, index), "out_index_select");
}

static KnTensor *gathered(const KnTensor *x, int dim, const KnTensor *index) {
    KnTensor *want = filled(index->shape, x->dtype, 0);
    for (int64_t i = 0; i < elements(index->shape); i++)
        set(want, i, get(x, named_by(index, i, x->shape, dim)));
    return want;
}

SEEDED(gather, "any dtype is gathered, by the op and by the kernel into any layout") {
    KnShape shape = draw_shape_or_empty(1, 3);
    KnTensor *x = shown("x", draw_any_dtype(shape, draw_dtype()));
    int dim = draw_int(0, shape.ndim - 1), spelling = draw_spelling(dim, shape.ndim);
    KnTensor *index = draw_index(shape, dim), *want = gathered(x, dim, index);
    given("dim = %d (written %d for the op)", dim, spelling);
    if (test_device() == KN_CPU) {
        KnTensor *out = draw_out(index->shape, x->dtype);
        kn_gather_cpu(out, x, dim, index);
        expect_tensor_within(out, want, EXACT);
    }
    KnTensor *result = kn_raw_gather(x, spelling, index);
    expect_tensor_within(result, want, EXACT);
    expect_new(emit("result", result), KN_TENSORS(x, index));
}

SEEDED(gather, "any vector selects slices along any dimension") {
    KnShape shape = draw_shape(1, 3), selected = shape;
    KnTensor *x = shown("x", draw_any_dtype(shape, draw_dtype()));
    int dim = draw_int(0, shape.ndim - 1), spelling = draw_spelling(dim, shape.ndim);
    selected.size[dim] = draw_int(0, 4);
    KnTensor *index = draw_tensor(.shape = KN_SHAPE(selected.size[dim]), .dtype = KN_INT64,
                                  .high = (double)shape.size[dim] - 1);
    shown("index", index);
    given("dim = %d", spelling);
    KnTensor *spread = filled(selected, KN_INT64, 0);
    for (int64_t i = 0; i < elements(selected); i++)
        set(spread, i, get(index, index_of(selected, i).at[dim]));
    expect_tensor(kn_spread_index(index, x->shape, spelling), spread);
    KnTensor *result = kn_raw_index_select(x, spelling, index), *want = gathered(x, dim, spread);
    expect_tensor_within(result, want, EXACT);
    expect_new(emit("result", result), KN_TENSORS(x, index));
    if (test_device() == KN_CPU) {
        KnTensor *out = draw_out(selected, x->dtype);
        given("the kernel is called with the spread index");
        kn_gather_cpu(out, x, dim, kn_spread_index(index, shape, dim));
        expect_tensor_within(out, want, EXACT);
    }
}

// scatter

EXAMPLE(scatter, "values are added to what out holds, each time that an index names it") {
    KnTensor *out = shown("out", writable(floats(KN_SHAPE(3), 100, 200, 300)));
    KnTensor *index = shown("index", ints(KN_SHAPE(3), 2, 0, 2));
    KnTensor *source = shown("source", floats(KN_SHAPE(3), 1, 2, 4));
    kn_scatter_add_cpu(out, 0, index, source);
    suspect("scatter-overwrites", floats(KN_SHAPE(3), 2, 200, 4));
    suspect("scatter-overwrites", floats(KN_SHAPE(3), 2, 0, 5));
    expect_tensor(out, floats(KN_SHAPE(3), 102, 200, 305));
}

EXAMPLE(scatter, "an index out of range fails, and is in the message") {
    KnTensor *out = shown("out", writable(counting(KN_SHAPE(2, 3))));
    KnTensor *source = shown("source", counting(KN_SHAPE(2, 1)));
    hint("unchecked-index");
    expect_failure(kn_scatter_add_cpu(out, 1, ints(KN_SHAPE(2, 1), 3, 0), source), "3");
    expect_failure(kn_scatter_add_cpu(out, 1, ints(KN_SHAPE(2, 1), 0, -1), source), "-1");
    expect_failure(kn_scatter_add_cpu(out, 1, ints(KN_SHAPE(2, 1), 0, 4294967296), source),
                   "4294967296");
}

TORCH(scatter, "scatter", "scatter_add matches PyTorch") {
    use_device(KN_CPU);
    KnTensor *out = writable(torch_input("before"));
    KnTensor *index = torch_input("index"), *source = torch_input("source");
    kn_scatter_add_cpu(out, torch_int("dim"), index, source);
    expect_torch(out, "out");
}

EXAMPLE(scatter, "one index may serve a whole row, in either dimension") {
    KnTensor *index = shown("index", kn_raw_expand(ints(KN_SCALAR, 1), KN_SHAPE(1, 3)));
    KnTensor *source = shown("source", floats(KN_SHAPE(1, 3), 1, 2, 3));
    KnTensor *out = spaced_out(KN_SHAPE(2, 3));
    given("dim is 0, and then 1");
    kn_scatter_add_cpu(out, 0, index, source);
    expect_tensor(out, floats(KN_SHAPE(2, 3), 99, 99, 99, 100, 101, 102));
    kn_scatter_add_cpu(out, 1, index, source);
    expect_tensor(out, floats(KN_SHAPE(2, 3), 99, 105, 99, 100, 101, 102));
}

SEEDED(scatter, "any layout is scattered into any other") {
    use_device(KN_CPU);
    KnTensor *out = draw_out(draw_shape_or_empty(1, 3), KN_FLOAT32), *want = copy_of(out);
    int dim = draw_int(0, out->shape.ndim - 1);
    KnTensor *index = draw_index(out->shape, dim);
    KnTensor *source = shown("source", draw_tensor(.shape = index->shape));
    given("dim = %d", dim);
    for (int64_t i = 0; i < elements(index->shape); i++) {
        int64_t at = named_by(index, i, out->shape, dim);
        set(want, at, get(want, at) + get(source, i));
    }
    kn_scatter_add_cpu(out, dim, index, source);
    expect_tensor(emit("out", out), want);
}
