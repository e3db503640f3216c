#include "products.h"

static KnTensor *result(KnShape shape) {
    return unwritten(shape, KN_FLOAT32, ROW_MAJOR);
}

// expect_twins, for a kn_faster_NAME_cpu.
#define expect_faster(twins, name, ...)                                                            \
    for ((twins).must_tidy = true; next_twin(&(twins), SITE("kn_faster_" #name "_cpu"));)          \
    ((twins).fast ? kn_faster_##name##_cpu : kn_##name##_cpu)(__VA_ARGS__)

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

EXAMPLE(columns, "each column adds up to 1, and an element 87 below its largest gets exactly 0") {
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 2), 5, 87, 5, 0)), *out = result(x->shape);
    kn_faster_softmax_cpu(out, x, 0, false);
    expect_tensor(out, floats(x->shape, 0.5, 1, 0.5, 0));
    expect_number_within(get(out, 3), 0, EXACT);
}

// Blocks, lines and columns. Now and then it is empty, or wider than a strip.
static KnShape draw_blocks(void) {
    int64_t columns = case_number() % 4 == 3 ? KN_STRIP + draw_int(0, 3) : draw_around(KN_LANES);
    return KN_SHAPE(draw_int(1, 2), case_number() == 22 ? 0 : draw_int(1, 4),
                    case_number() % 8 == 1 ? 1 : columns);
}

// Some lie far from 0, and some hold a value that is not finite.
static KnTensor *draw_scores(KnShape shape) {
    static const float odd[] = {-INFINITY, INFINITY, NAN};
    double centre = draw_bool() ? 0 : -200;
    KnTensor *x =
        draw_tensor(.shape = shape, .low = centre - 3, .high = centre + 3, .layout = ROW_MAJOR);
    x = assign(result(shape), x);
    if (elements(shape) > 0 && draw_bool())
        ((float *)kn_data(x))[draw_int(0, (int)elements(shape) - 1)] = odd[case_number() % 3];
    return x;
}

static Twins twins_along(KnTensor *out, int dim, bool take_log) {
    given("dim = %d, take_log = %d", dim, take_log);
    bool several = kn_count_rows(out, dim) > 1 || (dim < 2 && out->shape.size[2] > KN_STRIP);
    return (Twins){RESULTS(out), .tolerance = CLOSE,
                   .must_share = several && elements(out->shape) > 0};
}

SEEDED(columns, "it agrees with the plain kernel along any dimension") {
    use_device(KN_CPU);
    KnTensor *x = shown("x", draw_scores(draw_blocks())), *out = result(x->shape);
    int dim = draw_int(0, 2);
    bool take_log = draw_bool();
    Twins twins = twins_along(out, dim, take_log);
    expect_faster(twins, softmax, out, x, dim, take_log);
}

EXAMPLE(columns_backward, "each column has an average of its own") {
    KnTensor *y = shown("y", floats(KN_SHAPE(2, 2), 0.5, 0.25, 0.5, 0.75)), *out = result(y->shape);
    kn_faster_softmax_backward_cpu(out, shown("grad", floats(y->shape, 4, 0, 0, 4)), y, 0, false);
    expect_tensor(out, floats(y->shape, 1, -0.75, -1, 0.75));
}

SEEDED(columns_backward, "it agrees with the plain kernel along any dimension") {
    use_device(KN_CPU);
    KnShape shape = draw_blocks();
    KnTensor *grad = shown("grad", draw_tensor(.shape = shape, .layout = ROW_MAJOR));
    KnTensor *y = result(shape), *out = result(shape);
    int dim = draw_int(0, 2);
    bool take_log = draw_bool();
    kn_softmax_cpu(y, draw_scores(shape), dim, take_log);
    shown("y", y);
    Twins twins = twins_along(out, dim, take_log);
    expect_faster(twins, softmax_backward, out, grad, y, dim, take_log);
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
