#include "products.h"

static KnTensor *result(KnShape shape) {
    return unwritten(shape, KN_FLOAT32, ROW_MAJOR);
}

static KnTensor *input(const char *name, KnShape shape) {
    return shown(name, draw_tensor(.shape = shape, .layout = ROW_MAJOR));
}

// At most 6 rows, and now and then none.
static KnShape draw_rows(void) {
    KnShape rows = {.ndim = case_number() % 3};
    for (int d = 0; d < rows.ndim; d++)
        rows.size[d] = case_number() % 16 == 13 ? 0 : draw_int(1, 3 - d);
    return rows;
}

static KnShape with_length(KnShape rows, int64_t length) {
    rows.size[rows.ndim++] = length;
    return rows;
}

// Some rows lie far from 0, and some hold a value that is not finite.
static KnTensor *draw_logits(KnShape shape) {
    static const double centres[] = {0, 0, -200, 1e4, 1e9},
                        odd[] = {-INFINITY, -INFINITY, INFINITY, NAN};
    double centre = centres[draw_int(0, 4)];
    KnTensor *x =
        draw_tensor(.shape = shape, .low = centre - 3, .high = centre + 3, .layout = ROW_MAJOR);
    if (elements(shape) > 0 && draw_int(0, 2) == 0) {
        int at = draw_int(0, (int)elements(shape) - 1);
        set(x, at, odd[draw_int(0, 3)]);
    }
    return shown("logits", x);
}

EXAMPLE(softmax, "the largest of three negative numbers is negative") {
    given("x = [-3, -1, -2]");
    suspect_number("spare-lanes-win", 0);
    expect_number(kn_largest(MATRIX(1, 3, -3, -1, -2).data, 3), -1);
}

SEEDED(softmax, "the largest may be in any lane of any vector") {
    KnMatrix x = draw_matrix(1, draw_around(KN_LANES), BY_ROWS);
    int at = draw_int(0, (int)x.columns - 1);
    x.data[at] = 9;
    given("x[%d] is 9, the largest of %d", at, (int)x.columns);
    expect_number(kn_largest(x.data, x.columns), 9);
    emit_number("largest", kn_largest(x.data, x.columns));
}

EXAMPLE(softmax, "an element 87 below the largest gets exactly 0") {
    KnTensor *x = shown("x", floats(KN_SHAPE(3), 87, 0, 87)), *out = result(x->shape);
    kn_fast_softmax_cpu(out, x, 0, false);
    expect_tensor(out, floats(x->shape, 0.5, 0, 0.5));
    hint("scalar-exp");
    expect_number_within(get(out, 1), 0, EXACT);
}

TORCH(softmax, "softmax", "softmax and its logarithm match PyTorch") {
    use_device(KN_CPU);
    KnTensor *x = copy_of(torch_input("x")), *out = result(x->shape);
    kn_fast_softmax_cpu(out, x, torch_int("dim"), torch_int("take_log"));
    expect_torch(out, "out");
}

SEEDED(softmax, "both kernels agree with the plain ones") {
    use_device(KN_CPU);
    KnShape rows = draw_rows(),
            shape = with_length(rows, draw_around(KN_LANES / 2) * (case_number() != 22));
    int dim = draw_int(0, 2) ? rows.ndim : draw_int(0, rows.ndim);
    bool take_log = draw_bool();
    given("dim = %d, take_log = %d", dim, take_log);
    KnTensor *x = draw_logits(shape), *out = result(shape);
    rows.ndim = dim;
    Twins forward = {RESULTS(out), .tolerance = CLOSE,
                     .must_share = elements(rows) > 1 && elements(shape) > 0};
    Twins backward = forward;
    expect_twins(forward, softmax, out, x, dim, take_log);
    KnTensor *y = shown("y", copy_of(out)), *grad = input("grad", shape);
    expect_twins(backward, softmax_backward, out, grad, y, dim, take_log);
}

EXAMPLE(norms, "the bias's gradient counts every thread's rows, and leaves no partials behind") {
    kn_set_parallel_threshold(0);
    KnTensor *grad = shown("grad", counting(KN_SHAPE(4, 2))),
             *ones = filled(KN_SHAPE(4), KN_FLOAT32, 1);
    KnTensor *grad_bias = result(KN_SHAPE(2));
    int64_t before = live_bytes();
    hint("threads-share-a-sum");
    kn_fast_row_norm_backward_cpu(NULL, NULL, grad_bias, grad, grad, NULL, ones, NULL);
    int64_t bytes_left_allocated = live_bytes() - before;
    expect_tensor(grad_bias, floats(KN_SHAPE(2), 12, 16));
    hint("partials-outlive-the-kernel");
    expect_int(bytes_left_allocated, 0);
}

SEEDED(norms, "both kernels agree with the plain ones") {
    use_device(KN_CPU);
    KnShape rows = case_number() % 10 == 8 ? KN_SHAPE(19) : draw_rows();
    KnShape row = KN_SHAPE(draw_around(KN_LANES)), shape = with_length(rows, row.size[0]);
    KnTensor *x = input("x", shape), *weight = draw_bool() ? input("weight", row) : NULL;
    KnTensor *bias = draw_bool() ? input("bias", row) : NULL;
    KnTensor *out = result(shape), *mean = draw_bool() ? result(rows) : NULL, *rstd = result(rows);
    given("%s norm, eps = 0.1", mean ? "layer" : "RMS");
    Twins forward = {RESULTS(out, mean, rstd), .tolerance = CLOSE,
                     .must_share = elements(rows) > 1};
    expect_twins(forward, row_norm, out, mean, rstd, x, weight, bias, 0.1F);
    KnTensor *grad = input("grad", shape), *grad_x = draw_int(0, 3) ? result(shape) : NULL;
    KnTensor *grad_weight = draw_int(0, 3) ? result(row) : NULL;
    KnTensor *grad_bias = draw_int(0, 3) ? result(row) : NULL;
    Twins backward = {RESULTS(grad_x, grad_weight, grad_bias), .tolerance = CLOSE,
                      .must_share = forward.must_share && grad_x};
    expect_twins(backward, row_norm_backward, grad_x, grad_weight, grad_bias, grad, x, mean, rstd,
                 weight);
}

EXAMPLE(cross_entropy, "two equal logits lose log 2, and one 87 below them gets no gradient") {
    KnTensor *logits = shown("logits", floats(KN_SHAPE(3), 87, 87, 0)),
             *target = shown("target", ints(KN_SCALAR, 0));
    KnTensor *loss = result(KN_SCALAR), *lse = unwritten(KN_SCALAR, KN_FLOAT64, ROW_MAJOR);
    kn_fast_cross_entropy_cpu(loss, lse, result(KN_SCALAR), logits, target, KN_IGNORE_INDEX, 0);
    expect_tensor(loss, scalar(log(2)));
    KnTensor *gradient = result(logits->shape);
    kn_fast_cross_entropy_backward_cpu(gradient, scalar(1), lse, logits, target, KN_IGNORE_INDEX,
                                       0);
    expect_tensor(gradient, floats(logits->shape, -0.5, 0.5, 0));
    hint("scalar-exp");
    expect_number_within(get(gradient, 2), 0, EXACT);
}

static void lose_with_targets(int first, int second) {
    KnShape rows = KN_SHAPE(2);
    kn_set_parallel_threshold(0);
    kn_fast_cross_entropy_cpu(result(rows), unwritten(rows, KN_FLOAT64, ROW_MAJOR), result(rows),
                              counting(KN_SHAPE(2, 7)), ints(rows, first, second), KN_IGNORE_INDEX,
                              0);
}

EXAMPLE(cross_entropy, "a target that is no class fails, before any thread starts") {
    given("2 rows of 7 classes");
    expect_failure(lose_with_targets(0, 7), "7");
    expect_failure(lose_with_targets(-3, 0), "-3");
}

SEEDED(cross_entropy, "both kernels agree with the plain ones") {
    use_device(KN_CPU);
    int classes = (int)draw_around(KN_LANES / 2);
    KnShape rows = draw_rows(), shape = with_length(rows, classes);
    KnTensor *logits = draw_logits(shape), *targets = filled(rows, KN_INT64, 0);
    int ignored = draw_bool() ? KN_IGNORE_INDEX : 0;
    for (int64_t r = 0; r < elements(rows); r++)
        set(targets, r, draw_int(0, 3) ? draw_int(0, classes - 1) : ignored);
    float smoothing = draw_bool() ? 0 : 0.25F;
    shown("targets", targets);
    given("ignore_index = %d, smoothing = %g", ignored, smoothing);
    KnTensor *losses = result(rows), *counted = result(rows), *out = result(shape);
    KnTensor *lse = unwritten(rows, KN_FLOAT64, ROW_MAJOR);
    Twins forward = {RESULTS(losses, counted), .tolerance = CLOSE,
                     .must_share = elements(rows) > 1};
    expect_twins(forward, cross_entropy, losses, lse, counted, logits, targets, ignored, smoothing);
    KnTensor *grad = input("grad", rows), *plain_lse = unwritten(rows, KN_FLOAT64, ROW_MAJOR);
    kn_cross_entropy_cpu(losses, plain_lse, counted, logits, targets, ignored, smoothing);
    for (int64_t r = 0; r < elements(rows); r++) {
        double logsumexp = get(lse, r);
        if (get(targets, r) != ignored && isfinite(get(plain_lse, r)))
            expect_number_within(logsumexp, get(plain_lse, r), ((Tolerance){5e-5, 0}));
    }
    Twins backward = {RESULTS(out), .tolerance = CLOSE, .must_share = forward.must_share};
    if (elements(shape) > 0 && fabs(get(logits, 0)) > 1e3)
        hint("logsumexp-rounded");
    expect_twins(backward, cross_entropy_backward, out, grad, lse, logits, targets, ignored,
                 smoothing);
}
