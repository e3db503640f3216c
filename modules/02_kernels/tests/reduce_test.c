#include "samples.h"

// reduce

EXAMPLE(reduce, "the reduced dimensions go, or stay with size 1") {
    KnShape shape = KN_SHAPE(2, 3, 4);
    given("shape = (2, 3, 4)");
    expect_shape(kn_reduced_shape("sum", shape, KN_DIMS(1), false), KN_SHAPE(2, 4));
    expect_shape(kn_reduced_shape("sum", shape, KN_DIMS(-1, 0), true), KN_SHAPE(1, 3, 1));
    expect_shape(kn_reduced_shape("sum", shape, KN_ALL_DIMS, false), KN_SCALAR);
    expect_shape(kn_reduced_shape("sum", shape, (KnDims){.count = 0}, false), shape);
}

EXAMPLE(reduce, "a matrix is summed down its columns, along its rows, or as a whole") {
    KnTensor *x = shown("x", counting(KN_SHAPE(2, 3)));
    expect_tensor(kn_raw_reduce(KN_SUM, x, KN_DIMS(0), false), floats(KN_SHAPE(3), 3, 5, 7));
    expect_tensor(kn_raw_reduce(KN_SUM, x, KN_DIMS(1), true), floats(KN_SHAPE(2, 1), 3, 12));
    expect_tensor(kn_raw_reduce(KN_SUM, x, KN_ALL_DIMS, false), scalar(15));
}

EXAMPLE(reduce, "one total may gather several runs") {
    KnTensor *x = shown("x", column_major(counting(KN_SHAPE(2, 3))));
    suspect("run-overwrites-total", scalar(12));
    expect_tensor(kn_raw_reduce(KN_SUM, x, KN_ALL_DIMS, false), scalar(15));
}

EXAMPLE(reduce, "rows with gaps between them add to one total") {
    KnTensor *x = shown("x", kn_raw_slice(counting(KN_SHAPE(2, 3)), 1, 0, 2, 1));
    hint("run-overwrites-total");
    expect_tensor(kn_raw_reduce(KN_SUM, x, KN_ALL_DIMS, false), scalar(8));
}

EXAMPLE(reduce, "a sum keeps small terms beside large ones") {
    KnTensor *x = shown("x", floats(KN_SHAPE(3, 3), 1e8, 1, -1e8, 1, 1, 1, -1e8, 1, 1e8));
    hint("sum-in-float");
    expect_tensor(kn_raw_reduce(KN_SUM, x, KN_DIMS(1), false), floats(KN_SHAPE(3), 1, 3, 1));
    expect_tensor(kn_raw_reduce(KN_SUM, x, KN_DIMS(0), false), floats(KN_SHAPE(3), 1, 3, 1));
    forget_given();
    x = shown("x", column_major(floats(KN_SHAPE(2, 2), 1e8, 1, -1e8, 1)));
    expect_tensor(kn_raw_reduce(KN_SUM, x, KN_ALL_DIMS, false), scalar(2));
}

EXAMPLE(reduce, "the maximum of negative numbers is negative") {
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 2), -3, -2, -INFINITY, -INFINITY));
    hint("max-starts-too-high");
    expect_tensor(kn_raw_reduce(KN_MAX, x, KN_DIMS(1), false), floats(KN_SHAPE(2), -2, -INFINITY));
}

EXAMPLE(reduce, "the maximum is NaN wherever the NaN stands") {
    KnTensor *x = shown("x", floats(KN_SHAPE(3, 3), NAN, 1, 2, 1, NAN, 2, 1, 2, NAN));
    hint("max-skips-nan");
    expect_tensor(kn_raw_reduce(KN_MAX, x, KN_DIMS(1), false), floats(KN_SHAPE(3), NAN, NAN, NAN));
    expect_tensor(kn_raw_reduce(KN_MAX, x, KN_DIMS(0), false), floats(KN_SHAPE(3), NAN, NAN, NAN));
}

EXAMPLE(reduce, "long rows and columns have their maxima, at either end and under any step") {
    KnTensor *x = writable(counting(KN_SHAPE(40, 40))), *want = writable(counting(KN_SHAPE(40)));
    given("x is (40, 40) and counts from 0, but its first element is 9999");
    set(x, 0, 9999);
    for (int dim = 0; dim < 2; dim++) {
        for (int i = 0; i < 40; i++)
            set(want, i, i == 0 ? 9999 : get(x, dim == 0 ? 39 * 40 + i : i * 40 + 39));
        expect_tensor(kn_raw_reduce(KN_MAX, x, KN_DIMS(dim), false), want);
        expect_tensor(kn_raw_reduce(KN_MAX, spaced(2, x), KN_DIMS(dim), false), want);
    }
}

EXAMPLE(reduce, "a long row may repeat one element") {
    given("x is one element, expanded to 40");
    KnTensor *x = kn_raw_expand(scalar(3), KN_SHAPE(40));
    expect_tensor(kn_raw_reduce(KN_MAX, x, KN_ALL_DIMS, false), scalar(3));
}

EXAMPLE(reduce, "the totals need not lie in the order of x's elements") {
    KnTensor *x = shown("x", kn_raw_transpose(counting(KN_SHAPE(2, 2, 2)), 0, 2));
    expect_tensor(kn_raw_reduce(KN_SUM, x, KN_DIMS(1), false),
                  floats(KN_SHAPE(2, 2), 2, 10, 4, 12));
}

EXAMPLE(reduce, "x may have KN_MAX_DIMS dimensions") {
    KnTensor *x = shown("x", counting(widest_shape()));
    expect_tensor(kn_raw_reduce(KN_MAX, x, KN_ALL_DIMS, false), scalar(5));
}

EXAMPLE(reduce, "the kernel frees what it makes for its own use") {
    KnTensor *x = shown("x", counting(KN_SHAPE(2, 3))), *out = unwritten(KN_SHAPE(1, 3));
    given("kn_reduce_cpu is called by name, for KN_SUM and for KN_MAX");
    int64_t before = live_bytes();
    kn_reduce_cpu(KN_SUM, out, x);
    kn_reduce_cpu(KN_MAX, out, x);
    hint("totals-left");
    int64_t bytes_left_alive = live_bytes() - before;
    expect_int(bytes_left_alive, 0);
}

EXAMPLE(reduce, "a matrix with no rows has no row maxima, which is no error") {
    KnTensor *x = shown("x", counting(KN_SHAPE(0, 3)));
    hint("empty-refused");
    expect_tensor(kn_raw_reduce(KN_MAX, x, KN_DIMS(1), false), counting(KN_SHAPE(0)));
}

EXAMPLE(reduce, "bad dims, a wrong dtype and the maximum of nothing fail") {
    expect_failure(kn_reduced_shape("my_op", KN_SHAPE(2, 3), KN_DIMS(2), false), "my_op");
    expect_failure(kn_reduced_shape("my_op", KN_SHAPE(2, 3), KN_DIMS(1, -1), true), "my_op");
    expect_failure(kn_raw_reduce(KN_SUM, ints(KN_SHAPE(2), 1, 2), KN_DIMS(0), false), "");
    expect_failure(kn_raw_reduce(KN_MAX, counting(KN_SHAPE(0, 0)), KN_DIMS(1), false), "");
    KnTensor *x = shown("x", counting(KN_SHAPE(0, 3)));
    expect_failure(kn_raw_reduce(KN_SUM, x, KN_DIMS(-3), false), "");
    expect_failure(kn_raw_reduce(KN_MAX, x, KN_DIMS(0), false), "");
    expect_failure(kn_raw_reduce(KN_MAX, x, KN_ALL_DIMS, false), "");
}

TORCH(reduce, "reduce", "sum and amax match PyTorch") {
    KnTensor *x = torch_input("x");
    KnDims dims = torch_dims("dims");
    bool keepdim = torch_int("keepdim");
    expect_torch(kn_raw_reduce(KN_SUM, x, dims, keepdim), "out_sum");
    if (torch_has("out_max"))
        expect_torch(kn_raw_reduce(KN_MAX, x, dims, keepdim), "out_max");
}

// Dims to reduce, and the shapes that are left with and without keepdim.
typedef struct {
    KnDims dims;
    KnShape kept, dropped;
} Reduction;

static Reduction draw_reduction(KnShape shape) {
    KnDims order = draw_permutation(shape.ndim);
    int count = draw_int(0, shape.ndim);
    Reduction r = {.dims = {.count = count}, .kept = shape};
    bool reduced[KN_MAX_DIMS] = {false};
    for (int i = 0; i < count; i++) {
        r.dims.at[i] = draw_spelling(order.at[i], shape.ndim);
        r.kept.size[order.at[i]] = 1;
        reduced[order.at[i]] = true;
    }
    for (int d = 0; d < shape.ndim; d++)
        if (!reduced[d])
            r.dropped.size[r.dropped.ndim++] = shape.size[d];
    if (count == shape.ndim && draw_bool())
        r.dims = KN_ALL_DIMS;
    return r;
}

static KnTensor *folded(KnReduceOp op, const KnTensor *x, KnShape kept) {
    given("op = %s", op == KN_SUM ? "KN_SUM" : "KN_MAX");
    KnTensor *want = filled(kept, KN_FLOAT32, op == KN_SUM ? 0 : -2); // no draw is below -2
    for (int64_t i = 0; i < elements(x->shape); i++) {
        int64_t at = number_under(kept, x->shape, i);
        set(want, at, op == KN_SUM ? get(want, at) + get(x, i) : fmax(get(want, at), get(x, i)));
    }
    return want;
}

static KnReduceOp draw_op(const KnTensor *x) {
    return elements(x->shape) == 0 || draw_bool() ? KN_SUM : KN_MAX;
}

SEEDED(reduce, "the kernel folds any layout into any other, whatever out held") {
    use_device(KN_CPU);
    KnTensor *x = shown("x", draw_tensor(.shape = draw_shape_or_empty(0, 4)));
    KnTensor *out = draw_out(draw_reduction(x->shape).kept, KN_FLOAT32);
    KnReduceOp op = draw_op(x);
    KnTensor *want = folded(op, x, out->shape);
    kn_reduce_cpu(op, out, x);
    expect_tensor(out, want);
}

SEEDED(reduce, "the op reduces any set of dimensions") {
    KnTensor *x = shown("x", draw_tensor(.shape = draw_shape_or_empty(0, 4)));
    Reduction r = draw_reduction(x->shape);
    KnReduceOp op = draw_op(x);
    bool keepdim = draw_bool();
    given("dims = %s, keepdim = %s", dims_text(r.dims).text, keepdim ? "true" : "false");
    KnTensor *want = filled(keepdim ? r.kept : r.dropped, KN_FLOAT32, 0);
    assign(want, folded(op, x, r.kept));
    KnTensor *result = kn_raw_reduce(op, x, r.dims, keepdim);
    expect_tensor(result, want);
    expect_new(emit("result", result), KN_TENSORS(x));
}

// argmax

EXAMPLE(argmax, "the result is where the largest element is") {
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 3), -9, 9, 2, -7, -8, -3));
    expect_tensor(kn_argmax(x, 1, false), ints(KN_SHAPE(2), 1, 2));
    expect_tensor(kn_argmax(x, 0, true), ints(KN_SHAPE(1, 3), 1, 0, 0));
}

EXAMPLE(argmax, "the first wins a tie") {
    KnTensor *x = shown("x", floats(KN_SHAPE(4), 1, 5, 5, 2));
    suspect("last-tie-wins", ints(KN_SCALAR, 2));
    expect_tensor(kn_argmax(x, 0, false), ints(KN_SCALAR, 1));
}

EXAMPLE(argmax, "NaN is larger than any number, and the first NaN wins") {
    KnTensor *x = shown("x", floats(KN_SHAPE(3, 3), 1, NAN, 2, NAN, INFINITY, 2, 1, NAN, NAN));
    hint("argmax-skips-nan");
    expect_tensor(kn_argmax(x, 1, false), ints(KN_SHAPE(3), 1, 0, 1));
}

EXAMPLE(argmax, "a long line may have gaps, or repeat one element") {
    given("x counts from 0 to 39, with a step of 2");
    expect_tensor(kn_argmax(spaced(2, counting(KN_SHAPE(40))), 0, false), ints(KN_SCALAR, 39));
    given("and then it is one element, expanded to 40");
    expect_tensor(kn_argmax(kn_raw_expand(scalar(1), KN_SHAPE(40)), 0, false), ints(KN_SCALAR, 0));
}

EXAMPLE(argmax, "a matrix with no rows gives no indices, which is no error") {
    KnTensor *x = shown("x", counting(KN_SHAPE(0, 3)));
    hint("empty-refused");
    expect_tensor(kn_argmax(x, 1, false), filled(KN_SHAPE(0), KN_INT64, 0));
}

EXAMPLE(argmax, "a bad dim, a wrong dtype and an empty dim fail") {
    expect_failure(kn_argmax(counting(KN_SHAPE(2, 3)), 2, false), "");
    expect_failure(kn_argmax(ints(KN_SHAPE(2), 1, 2), 0, false), "");
    expect_failure(kn_argmax(counting(KN_SHAPE(2, 0)), 1, false), "");
}

TORCH(argmax, "argmax", "argmax matches PyTorch") {
    KnTensor *x = torch_input("x");
    int dim = torch_int("dim");
    bool keepdim = torch_int("keepdim");
    expect_torch(kn_argmax(x, dim, keepdim), "out");
}

// Draws a winner for each line of x, and makes it the first element to hold the largest value.
static KnTensor *plant_winners(KnTensor *x, int dim) {
    KnShape kept = x->shape;
    kept.size[dim] = 1;
    KnTensor *winners =
        draw_tensor(.shape = kept, .dtype = KN_INT64, .high = (double)x->shape.size[dim] - 1);
    for (int64_t i = 0; i < elements(x->shape); i++) {
        int64_t past = index_of(x->shape, i).at[dim] - (int64_t)get_expanded(winners, x->shape, i);
        set(x, i, past == 0 ? -1 : draw_int(-4, past < 0 ? -2 : -1));
    }
    return winners;
}

SEEDED(argmax, "any dimension is searched, by the op and by the kernel into any layout") {
    KnShape shape = draw_shape_or_empty(1, 4), dropped = {0};
    int dim = draw_int(0, shape.ndim - 1), spelling = draw_spelling(dim, shape.ndim);
    shape.size[dim] += shape.size[dim] == 0;
    KnTensor *x = draw_tensor(.shape = shape, .layout = NO_REPEATS), *want = plant_winners(x, dim);
    shown("x", x);
    bool keepdim = draw_bool();
    given("dim = %d (written %d for the op), keepdim = %d", dim, spelling, keepdim);
    if (test_device() == KN_CPU) {
        KnTensor *out = draw_out(want->shape, KN_INT64);
        kn_argmax_cpu(out, x, dim);
        expect_tensor(out, want);
    }
    for (int d = 0; d < shape.ndim; d++)
        if (d != dim)
            dropped.size[dropped.ndim++] = shape.size[d];
    KnTensor *result = kn_argmax(x, spelling, keepdim);
    expect_tensor(result, keepdim ? want : assign(filled(dropped, KN_INT64, 0), want));
    expect_new(emit("result", result), KN_TENSORS(x));
}

SEEDED(argmax, "in a long row the first of the largest wins, be it negative, infinite or NaN") {
    static const float winners[] = {3, -0.5F, 0, INFINITY, NAN, -NAN};
    float winner = winners[case_number() % 6], values[100];
    int n = draw_int(16, 100), first = draw_int(0, n - 1), second = draw_int(first, n - 1);
    for (int i = 0; i < n; i++)
        values[i] = i % 7 == 3 ? -INFINITY : (float)draw_real(-9, winner < 1 ? -1 : 2);
    values[second] = winner;
    values[first] = winner == 0 ? -0.0F : winner;
    given("x has %d elements, and %g at %d and %d", n, winner, first, second);
    KnTensor *x = kn_raw_to(kn_tensor(values, KN_SHAPE(n), KN_FLOAT32), test_device());
    expect_tensor(emit("place", kn_argmax(x, 0, false)), ints(KN_SCALAR, first));
    expect_tensor(kn_raw_reduce(KN_MAX, x, KN_ALL_DIMS, false), scalar(winner));
}
