#include "cuda_cases.h"

static KnTensor *matrix_with(int64_t rows, int64_t columns, int64_t down, int64_t across) {
    return shown("t", strided(KN_SHAPE(rows, columns), KN_FLOAT32, (int64_t[]){down, across}, 0));
}

// `shape`, or one that broadcasts to it.
static KnShape draw_smaller(KnShape shape) {
    if (draw_bool())
        return shape;
    KnShape smaller = {.ndim = draw_int(0, shape.ndim)};
    for (int d = 0; d < smaller.ndim; d++)
        smaller.size[d] = draw_int(0, 3) ? shape.size[d + shape.ndim - smaller.ndim] : 1;
    return smaller;
}

// Odd cases have any layouts. Even ones have rows that can mostly be taken wide.
static bool is_tangled(void) {
    return case_number() % 2 == 1 && case_number() % 20 != 19;
}

static KnShape draw_case_shape(void) {
    use_device(KN_CPU);
    return is_tangled() ? draw_shape_or_empty(0, 4)
                        : draw_rows_of(8 * kn_parts(draw_length(2100), 8));
}

static KnTensor *operand(const char *name, KnShape shape) {
    return is_tangled() ? shown(name, draw_tensor(shape)) : dense(name, shape);
}

static KnTensor *outcome(KnShape shape, KnDType dtype) {
    return unwritten(shape, dtype, is_tangled() ? NO_REPEATS : ROW_MAJOR);
}

static KnDType draw_dtype(void) {
    static const KnDType numbers[] = {KN_FLOAT32, KN_FLOAT32, KN_FLOAT64, KN_INT64, KN_INT32,
                                      KN_INT16,   KN_INT8,    KN_UINT8,   KN_BOOL};
    return numbers[draw_int(0, 8)];
}

// Values that every dtype can hold, once their fractions are dropped.
static KnTensor *numbers(const char *name, KnShape shape, int most) {
    KnDType dtype = draw_dtype();
    KnTensor *t = draw_tensor(shape, dtype, 0, dtype == KN_BOOL ? 1 : most);
    return shown(name, is_tangled() ? t : copy_of(t));
}

static KnTensor *if_floats(KnTensor *t) {
    return t->dtype == KN_FLOAT32 ? t : NULL;
}

EXAMPLE(walk, "(2, 3, 8) and (3, 8) merge to (2, 24), and widen to (2, 3)") {
    use_device(KN_CUDA);
    KnWalk walk = kn_walk(KN_OPERANDS(counting(KN_SHAPE(2, 3, 8)), counting(KN_SHAPE(3, 8))));
    expect_shape(walk.shape, KN_SHAPE(2, 24));
    expect_int(walk.items, 48);
    expect_int(walk.steps[1][0], 0);
    suspect_number("steps-in-elements", 24);
    expect_number((double)walk.steps[0][0], 96);
    expect_bool(kn_widen(&walk, 8), true);
    expect_shape(walk.shape, KN_SHAPE(2, 3));
    expect_int(walk.items, 6);
    expect_int(walk.steps[1][1], 32);
}

static bool widens(const KnTensor *t) {
    KnWalk walk = kn_walk(KN_OPERANDS(t));
    return kn_widen(&walk, 8);
}

EXAMPLE(walk, "rows of 8 floats widen if they are 12 apart, but not 9 apart or with gaps") {
    use_device(KN_CUDA);
    expect_bool(widens(matrix_with(2, 8, 12, 1)), true);
    expect_bool(widens(matrix_with(2, 8, 16, 2)), false);
    expect_bool(widens(matrix_with(2, 6, 12, 1)), false);
    expect_bool(widens(strided(KN_SHAPE(8), KN_FLOAT32, (int64_t[]){1}, 1)), false);
    forget_given();
    hint("only-first-row-aligned");
    expect_bool(widens(matrix_with(2, 8, 9, 1)), false);
}

EXAMPLE(walk, "every step of every operand counts, and there may be four operands") {
    use_device(KN_CUDA);
    KnTensor *fit = matrix_with(2, 8, 12, 1);
    KnWalk walk = kn_walk(KN_OPERANDS(fit, fit, fit, fit));
    expect_bool(kn_widen(&walk, 8), true);
    hint("only-first-row-aligned");
    walk = kn_walk(KN_OPERANDS(fit, matrix_with(2, 8, 9, 1)));
    expect_bool(kn_widen(&walk, 8), false);
    KnTensor *deep = strided(KN_SHAPE(2, 2, 8), KN_FLOAT32, (int64_t[]){20, 9, 1}, 0);
    expect_bool(widens(shown("then t", deep)), false);
}

static void expect_addresses(const KnWalk *walk, int k, const KnTensor *t, int lanes) {
    expect_int(walk->dtype[k], t->dtype);
    for (int64_t i = 0; i < walk->items; i += 1 + i / 8) {
        Index index = index_of(walk->shape, i);
        int64_t got = walk->data[k] - (char *)t->storage->data;
        for (int d = 0; d < walk->shape.ndim; d++)
            got += index.at[d] * walk->steps[k][d];
        int64_t want = position_of(t, i * lanes) * (int64_t)kn_dtype_size(t->dtype);
        expect(got == want, "item %d of operand %d is at byte %d of its storage, expected %d",
               (int)i, k, (int)got, (int)want);
        expect(lanes == 1 || index.at[walk->shape.ndim - 1] > 0 || got % 16 == 0,
               "wide item %d is not aligned", (int)i);
    }
}

SEEDED(walk, "every item is where its element lies, before and after widening") {
    KnShape shape = draw_case_shape();
    KnTensor *a = operand("a", shape), *b = numbers("b", shape, 9);
    KnWalk walk = kn_walk(KN_OPERANDS(a, b));
    expect_int(walk.count, 2);
    expect(walk.shape.ndim >= 1 && !walk.steps[2][0],
           "no dimensions, or steps for a third operand");
    for (int lanes = 1, turn = 0; turn < 2; turn++, lanes = kn_widen(&walk, 8) ? 8 : 1) {
        expect_int(walk.items * lanes, elements(shape));
        expect_int(elements(walk.shape), walk.items);
        expect_addresses(&walk, 0, a, lanes);
        expect_addresses(&walk, 1, b, lanes);
        emit_number("items", (double)walk.items);
    }
}

EXAMPLE(copy, "a row-major matrix arrives in its order, and so does a transposed one") {
    use_device(KN_CUDA);
    KnTensor *source = counting(KN_SHAPE(4, 3)), *out = blank(source->shape);
    kn_copy_cuda(out, source);
    expect_tensor(out, source);
    out = blank(source->shape);
    hint("indices-in-wrong-order");
    kn_copy_cuda(out, shown("source", column_major(source)));
    expect_tensor(out, source);
}

EXAMPLE(copy, "17 bytes all arrive") {
    KnTensor *source = shown("source", filled(KN_SHAPE(17), KN_UINT8, 7));
    KnTensor *out = writable(filled(source->shape, KN_UINT8, 0));
    expect_twin((RESULTS(out), INPUTS(source)), copy, out, source);
}

SEEDED(copy, "it agrees with the CPU's, in any dtype") {
    KnShape shape = draw_case_shape();
    KnTensor *source = numbers("source", shape, 100), *out = outcome(shape, source->dtype);
    bool halves = if_floats(out) && draw_bool();
    expect_twin((RESULTS(out), INPUTS(source), BF16(halves ? out : NULL, halves ? source : NULL)),
                copy, out, source);
}

EXAMPLE(formulas, "a vector is added to each row, and a maximum keeps a NaN") {
    use_device(KN_CUDA);
    KnTensor *a = shown("a", counting(KN_SHAPE(2, 2))), *out = blank(a->shape);
    kn_zip_cuda(KN_ADD, out, a, shown("b", floats(KN_SHAPE(2), 10, 20)));
    expect_tensor(out, floats(out->shape, 10, 21, 12, 23));
    kn_zip_cuda(KN_MAXIMUM, out, a, shown("then b", floats(KN_SHAPE(2), 1, NAN)));
    suspect("fmaxf-drops-nan", floats(out->shape, 1, 1, 2, 3));
    expect_tensor(out, floats(out->shape, 1, NAN, 2, NAN));
}

EXAMPLE(formulas, "in eight aligned elements each has its own result, whatever the op") {
    KnTensor *a = shown("a", floats(KN_SHAPE(8), 2, 3, NAN, -5, 7, 0.5, 4, 1));
    KnTensor *b = shown("b", floats(a->shape, 1, 9, 3, NAN, 2, 6, -8, 5)), *out = blank(a->shape);
    for (int op = KN_ADD; op <= KN_MAXIMUM; op++) {
        given("zip with op = %d", op);
        expect_twin((RESULTS(out), INPUTS(a, b), .tolerance = CLOSE), zip, op, out, a, b);
    }
    for (int power = 2; power <= 3; power++) {
        given("a to the power %d", power);
        expect_twin((RESULTS(out), INPUTS(a), .tolerance = CLOSE), map, KN_POW, out, a,
                    (float)power);
    }
}

SEEDED(formulas, "map agrees with the CPU's, in place too") {
    KnShape shape = draw_case_shape();
    KnTensor *x = spoiled(operand("x", draw_smaller(shape))), *out = outcome(shape, KN_FLOAT32);
    if (case_number() % 5 == 4)
        out = x = writable(copy_of(x));
    KnMapOp op = case_number() / 2 % 6;
    float scalar = (float)draw_int(-2, 6) / 2;
    given("op = %d, scalar = %g%s", op, scalar, out == x ? ", and out is x" : "");
    expect_twin((RESULTS(out), INPUTS(x), MAYBE_BF16(out, x), .tolerance = CLOSE), map, op, out, x,
                scalar);
}

SEEDED(formulas, "zip agrees with the CPU's, in place too") {
    KnShape shape = draw_case_shape();
    KnTensor *a = spoiled(operand("a", draw_smaller(shape)));
    KnTensor *b = spoiled(operand("b", draw_smaller(shape))), *out = outcome(shape, KN_FLOAT32);
    if (case_number() % 5 == 4)
        out = a = writable(dense("in place of a, out", shape));
    KnZipOp op = draw_int(0, 2) ? draw_int(KN_ADD, KN_MAXIMUM) : KN_ADD;
    given("op = %d", op);
    expect_twin((RESULTS(out), INPUTS(a, b), MAYBE_BF16(out, a, b), .tolerance = CLOSE), zip, op,
                out, a, b);
}

EXAMPLE(activations, "ReLU lets the positive values through, and their gradients") {
    use_device(KN_CUDA);
    KnTensor *x = shown("x", floats(KN_SHAPE(3), -1, 0, 2)), *y = blank(x->shape);
    kn_activation_cuda(KN_RELU, y, x);
    expect_tensor(y, floats(x->shape, 0, 0, 2));
    kn_activation_backward_cuda(KN_RELU, y, shown("grad", floats(x->shape, 5, 6, 7)), y);
    expect_tensor(y, floats(x->shape, 0, 0, 7));
}

// The hardware's tanh may be used for a bfloat16 result.
#define ROUGH ((Tolerance){4e-3, 0})

static void expect_activation(KnActivation activation, KnShape shape, bool halves) {
    given("activation = %d", activation);
    Tolerance tolerance = halves && activation == KN_GELU_TANH ? ROUGH : CLOSE;
    KnTensor *x = operand("x", shape), *out = outcome(shape, KN_FLOAT32);
    expect_twin((RESULTS(out), INPUTS(x), BF16(halves ? out : NULL, halves ? x : NULL),
                 .tolerance = tolerance),
                activation, activation, out, x);
    KnTensor *grad = operand("grad", shape), *saved = writable(copy_of(x));
    expect_twin((RESULTS(saved), INPUTS(grad), BF16(halves ? saved : NULL, halves ? grad : NULL),
                 .tolerance = tolerance),
                activation_backward, activation, saved, grad, saved);
}

EXAMPLE(activations, "the tanh GELU of 64 aligned elements is right in float32 and in bfloat16") {
    expect_activation(KN_GELU_TANH, KN_SHAPE(64), false);
    forget_given();
    for (int turn = 0; turn < 4; turn++, forget_given())
        expect_activation(KN_GELU_TANH, KN_SHAPE(64), true);
}

SEEDED(activations, "each agrees with the CPU's, and so does its gradient in place of `saved`") {
    KnShape shape = draw_case_shape();
    expect_activation(case_number() / 2 % 6, shape, draw_bool());
}

SEEDED(activations, "binary cross-entropy agrees with the CPU's") {
    KnShape shape = draw_case_shape();
    KnTensor *logits = shown("logits", draw_tensor(shape, .low = -99, .high = 99));
    KnTensor *targets = shown("targets", draw_tensor(shape, .low = 0, .high = 1));
    KnTensor *out = outcome(shape, KN_FLOAT32);
    expect_twin((RESULTS(out), INPUTS(logits, targets), MAYBE_BF16(out, logits, targets),
                 .tolerance = {1e-4, 1e-4}),
                bce, out, logits, targets);
}

EXAMPLE(dtypes, "bfloat16 keeps 8 bits, and an int64 all that a double has") {
    use_device(KN_CUDA);
    KnTensor *x = shown("x", floats(KN_SHAPE(3), 257, 259, -0.5)),
             *halves = bf16_on_gpu(blank(x->shape));
    kn_cast_cuda(halves, x);
    expect_tensor(widened(halves), floats(x->shape, 256, 260, -0.5));
    KnTensor *out = unwritten(KN_SCALAR, KN_INT32, ROW_MAJOR);
    kn_cast_cuda(out, shown("then x", ints(KN_SCALAR, 16777217)));
    suspect_number("integers-through-a-float", 16777216);
    expect_number_within(get(out, 0), 16777217, EXACT);
}

EXAMPLE(dtypes, "0 fills float16, and a value that does not fit fails") {
    use_device(KN_CUDA);
    KnTensor *halves = writable(strided(KN_SHAPE(1), KN_FLOAT16, (int64_t[]){1}, 0));
    kn_fill_cuda(halves, 0);
    uint16_t bits = 1;
    kn_device_copy(&bits, KN_CPU, kn_data(halves), KN_CUDA, sizeof bits);
    expect_int(bits, 0);
    KnTensor *bytes = unwritten(KN_SHAPE(1), KN_UINT8, ROW_MAJOR);
    expect_failure(kn_fill_cuda(bytes, 256), "256");
    expect_failure(kn_fill_cuda(halves, 1), "float16");
    expect_failure(kn_cast_cuda(bytes, halves), "float16");
    expect_failure(kn_cast_cuda(halves, bytes), "float16");
    expect_failure(and_wait(kn_cast_cuda(bytes, floats(KN_SHAPE(1), 300))), "300");
}

SEEDED(dtypes, "fill and cast agree with the CPU's") {
    KnShape shape = draw_case_shape();
    bool both_floats = case_number() % 4 == 0;
    KnTensor *out = outcome(shape, both_floats ? KN_FLOAT32 : draw_dtype());
    double value = draw_int(0, 200) / 2.0;
    given("out is %s, value = %g", kn_dtype_name(out->dtype), value);
    expect_twin((RESULTS(out), MAYBE_BF16(if_floats(out))), fill, out, value);
    KnShape from = draw_smaller(shape);
    KnTensor *x = both_floats ? spoiled(operand("x", from)) : numbers("x", from, 100);
    expect_twin((RESULTS(out), INPUTS(x), MAYBE_BF16(if_floats(out), if_floats(x))), cast, out, x);
}

EXAMPLE(masks, "a mask says where a is less, and a `where` picks by it") {
    use_device(KN_CUDA);
    KnTensor *a = shown("a", floats(KN_SHAPE(3), 1, NAN, 3)), *out = blank(a->shape);
    KnTensor *mask = writable(bools(a->shape, 0, 1, 1));
    kn_compare_cuda(KN_LT, mask, a, shown("b", ints(KN_SCALAR, 2)));
    expect_tensor(mask, bools(a->shape, 1, 0, 0));
    kn_where_cuda(out, mask, a, scalar(9));
    expect_tensor(out, floats(a->shape, 1, 9, 9));
}

SEEDED(masks, "compare and where agree with the CPU's") {
    use_device(KN_CPU);
    KnShape shape = case_number() == 19 ? KN_SHAPE(3, 99) : draw_shape_or_empty(0, 4);
    KnTensor *a = numbers("a", draw_smaller(shape), 2), *b = numbers("b", draw_smaller(shape), 2);
    KnTensor *mask = outcome(shape, KN_BOOL);
    KnCompareOp op = draw_int(KN_EQ, KN_GT);
    given("op = %d", op);
    expect_twin((RESULTS(mask), INPUTS(a, b), MAYBE_BF16(if_floats(a), if_floats(b))), compare, op,
                mask, a, b);
    KnTensor *yes = spoiled(operand("yes", draw_smaller(shape)));
    KnTensor *no = spoiled(operand("no", draw_smaller(shape))), *out = outcome(shape, KN_FLOAT32);
    expect_twin((RESULTS(out), INPUTS(mask, yes, no), MAYBE_BF16(out, yes, no)), where, out, mask,
                yes, no);
}

EXAMPLE(scatter, "a gather picks from each row") {
    use_device(KN_CUDA);
    KnTensor *x = shown("x", counting(KN_SHAPE(2, 3))), *out = blank(KN_SHAPE(2, 1));
    kn_gather_cuda(out, x, 1, shown("index", ints(out->shape, 2, 0)));
    expect_tensor(out, floats(out->shape, 2, 3));
}

EXAMPLE(scatter, "300 threads add to one element, and none is lost") {
    use_device(KN_CUDA);
    KnTensor *out = writable(shown("out", floats(KN_SHAPE(2), 5, 5)));
    given("300 indices of 1, each with a source of 1");
    hint("sum-is-not-atomic");
    kn_scatter_add_cuda(out, 0, filled(KN_SHAPE(300), KN_INT64, 1),
                        filled(KN_SHAPE(300), KN_FLOAT32, 1));
    expect_tensor(out, floats(out->shape, 5, 305));
}

EXAMPLE(scatter, "a bad index is not followed, and fails at the next wait") {
    use_device(KN_CUDA);
    KnTensor *three = blank(KN_SHAPE(3)), *one = blank(KN_SHAPE(1));
    hint("bad-index-followed");
    expect_failure(and_wait(kn_gather_cuda(one, three, 0, ints(one->shape, 3))), "3");
    expect_failure(and_wait(kn_gather_cuda(one, three, 0, ints(one->shape, -4))), "-4");
    expect_failure(and_wait(kn_scatter_add_cuda(three, 0, ints(one->shape, 5), one)), "5");
    expect_failure(and_wait(kn_scatter_add_cuda(three, 0, ints(one->shape, -1), one)), "-1");
}

SEEDED(scatter, "gather and scatter_add agree with the CPU's") {
    use_device(KN_CPU);
    KnShape whole = draw_shape(1, 3), shape = whole;
    int dim = draw_int(0, whole.ndim - 1), size = (int)whole.size[dim];
    for (int d = 0; d < whole.ndim; d++)
        shape.size[d] = d == dim ? draw_int(0, 9) : draw_int(1, (int)whole.size[d]);
    KnTensor *index =
        size > 1 ? draw_tensor(shape, KN_INT64, 0, size - 1) : filled(shape, KN_INT64, 0);
    shown("index", index);
    given("dim = %d", dim);
    KnTensor *x = numbers("x", whole, 100), *out = outcome(shape, x->dtype);
    expect_twin((RESULTS(out), INPUTS(x, index)), gather, out, x, dim, index);
    KnTensor *totals = writable(shown("totals", draw_tensor(whole, .layout = NO_REPEATS)));
    KnTensor *source = operand("source", shape);
    expect_twin((RESULTS(totals), INPUTS(index, source), MAYBE_BF16(source), .tolerance = CLOSE,
                 .unordered = true),
                scatter_add, totals, dim, index, source);
}

EXAMPLE(rotary, "a quarter turn takes (1, 2) to (-2, 1), and the other way to (2, -1)") {
    use_device(KN_CUDA);
    KnTensor *x = shown("x", floats(KN_SHAPE(2), 1, 2)), *out = blank(x->shape);
    KnTensor *waves = shown("waves", floats(x->shape, 1, 0));
    kn_rotary_cuda(out, x, waves, false);
    expect_tensor(out, floats(x->shape, -2, 1));
    kn_rotary_cuda(out, x, waves, true);
    expect_tensor(out, floats(x->shape, 2, -1));
}

// The last stride is 1. The rows have gaps between them or, if `repeats`, may share their place.
static KnTensor *with_dense_rows(KnShape shape, bool repeats) {
    int64_t strides[KN_MAX_DIMS], reach = 1;
    for (int d = shape.ndim - 1; d >= 0; d--) {
        strides[d] = d < shape.ndim - 1 && repeats && draw_bool() ? 0 : reach;
        reach = reach * shape.size[d] + draw_int(0, 2);
    }
    return strided(shape, KN_FLOAT32, strides, draw_int(0, 1));
}

SEEDED(rotary, "it agrees with the CPU's") {
    use_device(KN_CPU);
    KnShape shape = draw_rows_of(2 * (case_number() % 4 ? draw_length(300) : 1));
    KnTensor *x = with_dense_rows(shape, false), *waves = with_dense_rows(shape, true);
    shown("x", assign(x, draw_tensor(shape)));
    shown("waves", assign(waves, draw_tensor(shape)));
    KnTensor *out = writable(with_dense_rows(shape, false));
    bool inverse = draw_bool();
    given("inverse = %d", inverse);
    expect_twin((RESULTS(out), INPUTS(x, waves), MAYBE_BF16(out, x, waves), .tolerance = CLOSE),
                rotary, out, x, waves, inverse);
}
