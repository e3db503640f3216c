#include "products.h"

static KnTensor *result(KnShape shape) {
    return unwritten(shape, KN_FLOAT32, ROW_MAJOR);
}

EXAMPLE(straighten, "ReLU of a transposed matrix") {
    KnTensor *x = shown("x", kn_raw_transpose(floats(KN_SHAPE(2, 2), 1, -2, 3, 4), 0, 1));
    KnTensor *out = result(x->shape);
    kn_faster_activation_cpu(KN_RELU, out, x);
    expect_tensor(out, floats(x->shape, 1, 3, 0, 4));
}

SEEDED(straighten, "any layout agrees with the plain kernel, and has the vectors' bits") {
    use_device(KN_CPU);
    KnShape shape = KN_SHAPE(draw_around(KN_LANES), draw_around(KN_LANES));
    KnTensor *x = shown("x", draw_tensor(.shape = shape)), *out = result(shape);
    KnActivation activation = (KnActivation)(case_number() % 6);
    given("activation number %d", (int)activation);
    KnTensor *scattered = unwritten(shape, KN_FLOAT32, NO_REPEATS), *want = result(shape);
    Twins twins = {RESULTS(scattered), .tolerance = CLOSE};
    expect_faster(twins, activation, activation, scattered, x);
    kn_faster_activation_cpu(activation, out, x);
    kn_fast_activation_cpu(activation, want, kn_raw_contiguous(x));
    expect_tensor_within(out, want, EXACT);
}

SEEDED(straighten, "so does the gradient, which may be written over what was saved") {
    use_device(KN_CPU);
    KnShape shape = KN_SHAPE(draw_int(1, 3), draw_around(KN_LANES));
    KnTensor *grad = shown("grad", draw_tensor(.shape = shape)), *want = result(shape);
    KnTensor *saved = shown("saved", draw_tensor(.shape = shape));
    KnActivation activation = (KnActivation)(case_number() % 6);
    given("activation number %d", (int)activation);
    KnTensor *scattered = unwritten(shape, KN_FLOAT32, NO_REPEATS);
    Twins twins = {RESULTS(scattered), .tolerance = CLOSE};
    expect_faster(twins, activation_backward, activation, scattered, grad, saved);
    kn_fast_activation_backward_cpu(activation, want, kn_raw_contiguous(grad),
                                    kn_raw_contiguous(saved));
    KnTensor *straight = result(shape);
    kn_faster_activation_backward_cpu(activation, straight, grad, saved);
    expect_tensor_within(straight, want, EXACT);
    given("then out is a contiguous copy of saved, and is passed as both");
    KnTensor *out = kn_raw_clone(saved);
    kn_faster_activation_backward_cpu(activation, out, grad, out);
    expect_tensor_within(out, want, EXACT);
}

EXAMPLE(bce, "a logit of 0 costs log 2, and a confident mistake costs its logit") {
    KnTensor *logits = shown("logits", floats(KN_SHAPE(4), 0, 200, -200, NAN));
    KnTensor *out = result(logits->shape);
    kn_faster_bce_cpu(out, logits, shown("targets", floats(KN_SHAPE(4), 1, 0, 0, 1)));
    expect_tensor(out, floats(KN_SHAPE(4), M_LN2, 200, 0, NAN));
}

SEEDED(bce, "it agrees with the plain kernel in any layout") {
    use_device(KN_CPU);
    KnShape shape = KN_SHAPE(draw_int(0, 3), draw_around(KN_LANES));
    Layout layout = draw_bool() ? ROW_MAJOR : NO_REPEATS;
    double reach = draw_bool() ? 2 : 100;
    KnTensor *logits = shown(
        "logits", draw_tensor(.shape = shape, .low = -reach, .high = reach, .layout = layout));
    KnTensor *targets = shown("targets", draw_tensor(.shape = shape, .high = 1, .layout = layout));
    KnTensor *out = unwritten(shape, KN_FLOAT32, layout);
    Twins twins = {RESULTS(out), .tolerance = CLOSE,
                   .must_share = layout == ROW_MAJOR && elements(shape) > 1};
    expect_faster(twins, bce, out, logits, targets);
}

EXAMPLE(masks, "the negative elements are found and replaced") {
    KnTensor *x = shown("x", floats(KN_SHAPE(3), -1, 2, -3)), *out = result(x->shape);
    KnTensor *negative = unwritten(x->shape, KN_BOOL, ROW_MAJOR);
    kn_faster_compare_cpu(KN_LT, negative, x, scalar(0));
    expect_tensor(negative, bools(x->shape, 1, 0, 1));
    kn_faster_where_cpu(out, negative, scalar(9), x);
    expect_tensor(out, floats(x->shape, 9, 2, 9));
}

SEEDED(masks, "both agree with the plain kernels, on a matrix and a row") {
    use_device(KN_CPU);
    KnShape shape = KN_SHAPE(draw_around(KN_LANES), draw_around(KN_LANES));
    KnTensor *a = draw_tensor(.shape = shape), *b = draw_tensor(.shape = KN_SHAPE(shape.size[1]));
    a = shown("a", draw_bool() ? column_major(a) : a);
    shown("b", b);
    KnCompareOp op = (KnCompareOp)(case_number() % 3);
    given("op number %d", (int)op);
    KnTensor *mask = unwritten(shape, KN_BOOL, NO_REPEATS), *out = result(shape);
    Twins compared = {RESULTS(mask), .must_share = elements(shape) > 1};
    expect_faster(compared, compare, op, mask, a, b);
    Twins chosen = {RESULTS(out), .must_share = elements(shape) > 1};
    expect_faster(chosen, where, out, mask, a, b);
    KnTensor *labels = shown("labels", draw_tensor(.shape = shape, .dtype = KN_INT64, .high = 2));
    Twins mixed = {RESULTS(mask)};
    expect_faster(mixed, compare, op, mask, labels, b);
}

EXAMPLE(cast, "transposed integers become floats in row-major order") {
    KnTensor *x = shown("x", kn_raw_transpose(ints(KN_SHAPE(2, 2), 1, 2, 3, 4), 0, 1));
    KnTensor *out = result(x->shape);
    kn_faster_cast_cpu(out, x);
    expect_tensor(out, floats(x->shape, 1, 3, 2, 4));
}

EXAMPLE(cast, "a scalar, and a vector with a long stride, have no matrix to transpose") {
    KnTensor *matrix = filled(KN_SHAPE(2, KN_LANES), KN_INT64, 7);
    for (KnTensor *x = matrix; x->shape.ndim > 0;) {
        x = shown("x", kn_raw_select(x, -1, 0));
        KnTensor *out = result(x->shape);
        kn_faster_cast_cpu(out, x);
        expect_tensor(out, filled(x->shape, KN_FLOAT32, 7));
    }
}

SEEDED(cast, "it agrees with the plain kernel in any layout") {
    use_device(KN_CPU);
    static const KnDType dtypes[] = {KN_INT64, KN_UINT8, KN_FLOAT32};
    KnShape shape = KN_SHAPE(draw_around(KN_LANES), draw_int(1, 3));
    KnTensor *x = draw_tensor(.shape = shape, .dtype = dtypes[case_number() % 3], .high = 99);
    x = shown("x", draw_bool() ? column_major(x) : x);
    KnTensor *out = unwritten(shape, case_number() % 5 ? KN_FLOAT32 : KN_INT64, NO_REPEATS);
    Twins twins = {RESULTS(out), .must_share = out->dtype == KN_FLOAT32 && elements(shape) > 1};
    expect_faster(twins, cast, out, x);
}

EXAMPLE(total, "a small term survives between two large ones, whichever thread has it") {
    KnTensor *x = shown("x", floats(KN_SHAPE(4), 1e8, 1, -1e8, 2)), *out = result(KN_SHAPE(1));
    kn_set_num_threads(2);
    kn_set_parallel_threshold(0);
    kn_faster_reduce_cpu(KN_SUM, out, x);
    expect_tensor(out, floats(out->shape, 3));
}

SEEDED(total, "it agrees with the plain kernel, for one result or several") {
    use_device(KN_CPU);
    KnShape shape = KN_SHAPE(draw_int(1, 3), draw_around(KN_LANES));
    KnTensor *x = draw_tensor(.shape = shape);
    x = shown("x", case_number() % 4 ? kn_raw_clone(x) : x);
    KnReduceOp op = case_number() % 7 == 6 ? KN_MAX : KN_SUM;
    given("op number %d", (int)op);
    KnTensor *out = result(KN_SHAPE(case_number() % 5 ? 1 : shape.size[0], 1));
    Twins twins = {RESULTS(out), .tolerance = CLOSE,
                   .must_share = op == KN_SUM && kn_is_contiguous(x) && elements(shape) > 1};
    expect_faster(twins, reduce, op, out, x);
}
