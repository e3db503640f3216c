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
