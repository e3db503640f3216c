#include "cuda_cases.h"

static int64_t argmax_of(const KnTensor *x) {
    KnTensor *out = unwritten(KN_SHAPE(1), KN_INT64, ROW_MAJOR);
    kn_argmax_cuda(out, x, 0);
    return (int64_t)get(out, 0);
}

EXAMPLE(argmax, "the largest of 32 is found, and of 3, and the first of two that tie") {
    use_device(KN_CUDA);
    expect_int(argmax_of(counting(KN_SHAPE(32))), 31);
    hint("lanes-leave-before-a-shuffle");
    expect_int(argmax_of(shown("x", floats(KN_SHAPE(3), -3, -1, -2))), 1);
    forget_given();
    KnTensor *x = filled(KN_SHAPE(64), KN_FLOAT32, 0);
    set(x, 5, 9);
    set(x, 32, 9);
    given("x has 64 elements: x[5] and x[32] are 9, and the others 0");
    hint("tie-goes-to-any-lane");
    expect_int(argmax_of(x), 5);
    hint(NULL);
    forget_given();
    expect_int(argmax_of(shown("x", floats(KN_SHAPE(2), -INFINITY, -INFINITY))), 0);
    expect_int(argmax_of(shown("x", floats(KN_SHAPE(4), INFINITY, 1, NAN, NAN))), 2);
}

EXAMPLE(argmax, "the lines may run along a middle dimension") {
    use_device(KN_CUDA);
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 2, 2), 9, 1, 2, 8, 3, 7, 6, 4));
    KnTensor *out = unwritten(KN_SHAPE(2, 1, 2), KN_INT64, ROW_MAJOR);
    given("dim = 1");
    kn_argmax_cuda(out, x, 1);
    expect_tensor(out, ints(out->shape, 0, 1, 1, 0));
}

SEEDED(argmax, "it agrees with the CPU's") {
    use_device(KN_CPU);
    KnShape shape = case_number() % 4 ? draw_shape(1, 2) : draw_rows_of(draw_int(30, 99));
    int dim = case_number() % 4 ? draw_int(0, shape.ndim - 1) : shape.ndim - 1;
    KnTensor *x = draw_tensor(shape);
    for (int64_t i = 0; i < elements(shape); i++)
        set(x, i, round(4 * get(x, i)));
    spoiled(shown("x", x));
    given("dim = %d", dim);
    shape.size[dim] = 1;
    KnTensor *out = unwritten(shape, KN_INT64, NO_REPEATS);
    expect_twin((RESULTS(out), INPUTS(x), MAYBE_BF16(x)), argmax, out, x, dim);
}

// Of a line of `length` elements, which are all `rest` but the first and the last.
static double fold_of(KnReduceOp op, int64_t length, double first, double rest, double last) {
    forget_given();
    given("x is (1, %d, 1): %g, then %g again and again, and last %g", (int)length, first, rest,
          last);
    KnTensor *x = filled(KN_SHAPE(1, length, 1), KN_FLOAT32, rest), *out = blank(KN_SHAPE(1));
    set(x, 0, first);
    set(x, length - 1, last);
    kn_fold_cuda(op, out, x);
    return get(out, 0);
}

EXAMPLE(fold, "two rows of three add up to one") {
    use_device(KN_CUDA);
    KnTensor *out = blank(KN_SHAPE(3));
    kn_fold_cuda(KN_SUM, out, shown("x", counting(KN_SHAPE(1, 2, 3))));
    expect_tensor(out, floats(out->shape, 3, 5, 7));
}

EXAMPLE(fold, "a line that takes several threads has its sum, and a negative maximum") {
    use_device(KN_CUDA);
    expect_number(fold_of(KN_SUM, 20, 1, 1, 1), 20);
    hint("round-without-a-barrier");
    double sum = fold_of(KN_SUM, 600, 1, 1, 1);
    hint(NULL);
    expect_number(sum, 600);
    suspect_number("maximum-starts-at-zero", 0);
    expect_number(fold_of(KN_MAX, 600, -3, -2, -1), -1);
    expect_number(fold_of(KN_MAX, 600, NAN, 1, 2), NAN);
}

EXAMPLE(fold, "small terms survive beside large ones, in one stage and in two") {
    use_device(KN_CUDA);
    hint("total-kept-in-a-float");
    expect_number_within(fold_of(KN_SUM, 99, 1e9, 1, -1e9), 97, EXACT);
    expect_number_within(fold_of(KN_SUM, 3001, 1e9, 1, -1e9), 2999, EXACT);
}

EXAMPLE(fold, "the partial results are gone when it returns") {
    use_device(KN_CUDA);
    KnTensor *x = filled(KN_SHAPE(1, 3000, 1), KN_FLOAT32, 1), *out = blank(KN_SHAPE(1));
    int64_t before = live_bytes();
    kn_fold_cuda(KN_SUM, out, x);
    hint("scratch-outlives-the-twin");
    expect_int(live_bytes() - before, 0);
}

static void expect_rows_counted(KnShape shape) {
    forget_given();
    given("x is %s, and all ones", kn_shape_text(shape).text);
    KnTensor *out = blank(KN_SHAPE(shape.size[0], shape.size[2]));
    kn_fold_cuda(KN_SUM, out, filled(shape, KN_FLOAT32, 1));
    expect_tensor(out, filled(out->shape, KN_FLOAT32, (double)shape.size[1]));
}

EXAMPLE(fold, "a long fold may have several lines, or more columns than a block takes") {
    allow_seconds(5);
    use_device(KN_CUDA);
    expect_rows_counted(KN_SHAPE(2, 1025, 16));
    expect_rows_counted(KN_SHAPE(1, 1025, 17));
}

static KnShape draw_lines(void) {
    int64_t outer = case_number() == 13 ? 0 : draw_int(1, 2);
    if (case_number() % 20 == 18) { // long enough for two stages
        int64_t length = draw_int(1025, 1100);
        return KN_SHAPE(1, length, case_number() < 20 ? 3 : 8);
    }
    int64_t length = case_number() % 5 == 2 ? draw_int(65, 80) : draw_int(1, 12);
    return KN_SHAPE(outer, length,
                    length < 65 ? draw_length(140) : draw_int(1, 3) * 8 - 7 * (case_number() % 2));
}

SEEDED(fold, "it agrees with the CPU's reduction") {
    use_device(KN_CPU);
    KnShape shape = draw_lines();
    KnReduceOp op = draw_int(0, 2) ? KN_SUM : KN_MAX;
    given("op = %d", op);
    KnTensor *x = spoiled(dense("x", shape));
    KnTensor *out = dense_blank(KN_SHAPE(shape.size[0], 1, shape.size[2]));
    Twins twins = {RESULTS(out), INPUTS(x), MAYBE_BF16(out, x), .tolerance = {1e-9, 2e-7}};
    while (next_cuda_twin(&twins, SITE("kn_fold_cuda")))
        (twins.fast ? kn_fold_cuda : kn_reduce_cpu)(op, out, x);
}

EXAMPLE(fold, "doubles go in and come out whole, and no rows add up to 0") {
    use_device(KN_CUDA);
    KnTensor *out = unwritten(KN_SHAPE(8), KN_FLOAT64, ROW_MAJOR);
    kn_fold_cuda(KN_SUM, out, filled(KN_SHAPE(1, 2, 8), KN_FLOAT64, 1e9 + 0.5));
    expect_tensor_within(out, filled(out->shape, KN_FLOAT64, 2e9 + 1), EXACT);
    kn_fold_cuda(KN_SUM, out, filled(KN_SHAPE(1, 0, 8), KN_FLOAT32, 1));
    expect_tensor(out, filled(out->shape, KN_FLOAT64, 0));
}

EXAMPLE(reduce, "the first and last dimensions fold away together, with one rounding") {
    use_device(KN_CUDA);
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 2, 2), 1e9, 1, 2, 3, -1e9, 4, 5, 6));
    KnTensor *out = blank(KN_SHAPE(1, 2, 1));
    kn_reduce_cuda(KN_SUM, out, x);
    suspect("total-kept-in-a-float", floats(out->shape, 0, 16));
    expect_tensor(out, floats(out->shape, 5, 16));
}

SEEDED(reduce, "it agrees with the CPU's, over any dimensions") {
    use_device(KN_CPU);
    KnShape shape = draw_shape_or_empty(0, 4), kept = shape;
    for (int d = 0; d < shape.ndim; d++)
        kept.size[d] = draw_bool() ? 1 : shape.size[d];
    KnReduceOp op = elements(shape) > 0 && draw_bool() ? KN_MAX : KN_SUM;
    given("op = %d, out is %s", op, kn_shape_text(kept).text);
    KnTensor *x = spoiled(shown("x", draw_tensor(shape)));
    KnTensor *out = unwritten(kept, KN_FLOAT32, NO_REPEATS);
    expect_twin((RESULTS(out), INPUTS(x), MAYBE_BF16(out, x), .tolerance = {1e-9, 2e-7}), reduce,
                op, out, x);
}

EXAMPLE(sums, "3 and 4 add 25 to a total, and 1e30 does not overflow") {
    use_device(KN_CUDA);
    KnTensor *total = writable(shown("total", filled(KN_SCALAR, KN_FLOAT64, 100)));
    kn_add_squares_cuda(total, shown("x", floats(KN_SHAPE(2), 3, 4)));
    suspect_number("total-overwritten", 25);
    expect_number(get(total, 0), 125);
    kn_add_squares_cuda(total, shown("then x", floats(KN_SHAPE(1), 1e30)));
    expect_number(get(total, 0), 1e60);
}

SEEDED(sums, "the sum of squares agrees with the CPU's") {
    use_device(KN_CPU);
    KnTensor *x = dense("x", case_number() == 39 ? KN_SHAPE(2100) : draw_rows_of(draw_length(99)));
    KnTensor *total = writable(filled(KN_SCALAR, KN_FLOAT64, 7));
    expect_twin((RESULTS(total), INPUTS(x), MAYBE_BF16(x), .tolerance = {0, 1e-12}), add_squares,
                total, x);
}

static void sum_half(KnTensor *out, const KnTensor *partials, int half) {
    if (out)
        kn_reduce_cpu(KN_SUM, kn_raw_unsqueeze(out, 0), kn_raw_select(partials, 0, half));
}

SEEDED(sums, "each half of the partials adds up to its own result") {
    use_device(KN_CPU);
    int64_t n = draw_length(16), parts = case_number() % 10 == 9 ? 70 : draw_int(0, 9);
    KnTensor *partials = dense("partials", KN_SHAPE(2, parts, n));
    KnTensor *first = mostly(dense_blank(KN_SHAPE(n))), *second = mostly(dense_blank(KN_SHAPE(n)));
    Twins twins = {RESULTS(first, second), INPUTS(partials), MAYBE_BF16(first, second),
                   .tolerance = CLOSE};
    while (next_cuda_twin(&twins, SITE("kn_sum_partials_cuda")))
        if (twins.fast) {
            kn_sum_partials_cuda(first, second, partials);
        } else {
            sum_half(first, partials, 0);
            sum_half(second, partials, 1);
        }
}
