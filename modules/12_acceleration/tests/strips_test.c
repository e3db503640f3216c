#include "products.h"

static KnTensor *result(KnShape shape) {
    return unwritten(shape, KN_FLOAT32, ROW_MAJOR);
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

EXAMPLE(column_sums, "a small term survives between two large ones in its column") {
    KnTensor *x = filled(KN_SHAPE(3, KN_LANES), KN_FLOAT32, 1);
    set(x, 0, 1e8);
    set(x, 2L * KN_LANES, -1e8);
    given("x is 3 rows of ones, but its first column is [1e8, 1, -1e8]");
    KnTensor *out = result(KN_SHAPE(1, KN_LANES)), *sums = filled(out->shape, KN_FLOAT32, 3);
    set(sums, 0, 1);
    kn_strip_reduce_cpu(KN_SUM, out, x);
    expect_tensor(out, sums);
}

EXAMPLE(column_sums, "several blocks of several strips, along every choice of dimensions") {
    use_device(KN_CPU);
    for (int i = 0; i < 24; i++) {
        KnShape shape =
            i < 16 ? KN_SHAPE(2, 3, 2L * KN_STRIP + 3) : KN_SHAPE(KN_LANES, 3, KN_LANES);
        KnTensor *x = draw_tensor(.shape = shape, .layout = ROW_MAJOR);
        for (int d = 0; d < 3; d++)
            shape.size[d] = i >> d & 1 ? 1 : shape.size[d];
        KnReduceOp op = i / 8 == 1 ? KN_MAX : KN_SUM;
        forget_given();
        given("%s from %s to %s", op == KN_MAX ? "KN_MAX" : "KN_SUM", kn_shape_text(x->shape).text,
              kn_shape_text(shape).text);
        KnTensor *out = result(shape), *wanted = result(shape);
        kn_strip_reduce_cpu(op, out, x);
        kn_reduce_cpu(op, wanted, x);
        expect_tensor(out, wanted);
    }
}

SEEDED(column_sums, "it agrees with the plain kernel, along any dimensions") {
    use_device(KN_CPU);
    KnShape shape = draw_blocks(), kept = shape;
    KnTensor *x = draw_tensor(.shape = shape);
    x = shown("x", case_number() % 5 ? kn_raw_clone(x) : x);
    KnReduceOp op = case_number() % 7 == 6 ? KN_MAX : KN_SUM;
    given("op number %d", (int)op);
    bool middle_only = case_number() % 3 > 0;
    for (int d = 0; d < shape.ndim; d++)
        if (middle_only ? d == 1 : draw_bool())
            kept.size[d] = 1;
    KnTensor *out = unwritten(kept, KN_FLOAT32, case_number() % 6 == 4 ? NO_REPEATS : ROW_MAJOR);
    bool by_strips = op == KN_SUM && middle_only && shape.size[1] > 1 &&
                     shape.size[2] >= KN_LANES && kn_is_contiguous(x) && kn_is_contiguous(out);
    Twins twins = {RESULTS(out), .tolerance = CLOSE, .must_tidy = true,
                   .must_share = by_strips && (shape.size[0] > 1 || shape.size[2] > KN_STRIP)};
    while (next_twin(&twins, SITE("kn_strip_reduce_cpu")))
        (twins.fast ? kn_strip_reduce_cpu : kn_reduce_cpu)(op, out, x);
}
