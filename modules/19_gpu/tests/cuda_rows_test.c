#include "cuda_cases.h"

// Long enough that a team is more than a warp.
enum { LONG_ROW = 1040 };

// Some rows lie far from 0, and some hold a value that is not finite.
static KnTensor *draw_scores(KnShape shape) {
    static const double centres[] = {0, 0, 0, -200, 1e4, 1e9};
    double centre = centres[draw_int(0, 5)];
    KnTensor *x = dense("before it is moved, x", shape);
    for (int64_t i = 0; centre != 0 && i < elements(shape); i++)
        set(x, i, centre + get(x, i));
    given("%g is added to each", centre);
    return spoiled(x);
}

static KnShape draw_scores_shape(void) {
    use_device(KN_CPU);
    return draw_rows_of(draw_length(case_number() % 30 == 9 ? LONG_ROW : 280));
}

// What the softmax of n equal elements gives the last.
static double last_share(int64_t n) {
    forget_given();
    given("x is a row of %d ones", (int)n);
    KnTensor *out = blank(KN_SHAPE(n));
    kn_softmax_cuda(out, filled(out->shape, KN_FLOAT32, 1), 0, false);
    return get(out, n - 1);
}

EXAMPLE(softmax, "a single element gets it all, and equal ones share it, however many") {
    use_device(KN_CUDA);
    expect_number(last_share(1), 1);
    KnTensor *x = shown("then x", floats(KN_SHAPE(2), 0, log(3))), *out = blank(x->shape);
    kn_softmax_cuda(out, x, 0, false);
    expect_number(get(out, 0), 0.25);
    hint("only-lane-zero-has-the-total");
    expect_number(get(out, 1), 0.75);
    hint("shared-totals-reused-too-soon");
    double share = last_share(2048);
    hint(NULL);
    if (share > 1.5 / 2048)
        hint("warps-not-combined");
    expect_number_within(share, 1.0 / 2048, ((Tolerance){0, 1e-5}));
}

EXAMPLE(softmax, "a tensor may have no rows and no columns") {
    KnTensor *x = shown("x", blank(KN_SHAPE(0, 0))), *out = blank(x->shape);
    expect_twin((RESULTS(out), INPUTS(x)), softmax, out, x, 0, false);
}

static int draw_line_dim(KnShape shape) {
    bool last = shape.size[shape.ndim - 1] > 16 || draw_bool();
    int dim = last ? shape.ndim - 1 : draw_int(0, shape.ndim - 1);
    given("dim = %d", dim);
    return dim;
}

SEEDED(softmax, "it agrees with the CPU's, and so does its logarithm") {
    KnShape shape = draw_scores_shape();
    KnTensor *x = draw_scores(shape), *out = dense_blank(shape);
    int dim = draw_line_dim(shape);
    bool take_log = draw_bool();
    given("take_log = %d", take_log);
    expect_twin((RESULTS(out), INPUTS(x), MAYBE_BF16(out, x), .tolerance = {2e-6, 5e-5}), softmax,
                out, x, dim, take_log);
}

EXAMPLE(softmax_gradient, "a gradient of (4, 0) on two halves gives (1, -1)") {
    use_device(KN_CUDA);
    KnTensor *y = shown("y", floats(KN_SHAPE(2), 0.5, 0.5)), *out = blank(y->shape);
    kn_softmax_backward_cuda(out, shown("grad", floats(y->shape, 4, 0)), y, 0, false);
    expect_tensor(out, floats(y->shape, 1, -1));
}

SEEDED(softmax_gradient, "it agrees with the CPU's") {
    KnShape shape = draw_scores_shape();
    KnTensor *y = blank(shape), *out = dense_blank(shape);
    int dim = draw_line_dim(shape);
    bool take_log = draw_bool();
    given("take_log = %d", take_log);
    kn_softmax_cpu(y, draw_tensor(shape, .layout = ROW_MAJOR), dim, take_log);
    KnTensor *grad = dense("grad", shown("y", y)->shape);
    expect_twin((RESULTS(out), INPUTS(grad, y), MAYBE_BF16(out, grad, y), .tolerance = CLOSE),
                softmax_backward, out, grad, y, dim, take_log);
}

static double smoothed_loss_of(KnTensor *row, int target, float smoothing) {
    forget_given();
    given("the target is %d, smoothing = %g", target, smoothing);
    KnTensor *loss = blank(KN_SCALAR);
    kn_cross_entropy_cuda(loss, unwritten(KN_SCALAR, KN_FLOAT64, ROW_MAJOR), blank(KN_SCALAR),
                          shown("logits", row), ints(KN_SCALAR, target), KN_IGNORE_INDEX,
                          smoothing);
    return get(loss, 0);
}

static double loss_of(KnTensor *row, int target) {
    return smoothed_loss_of(row, target, 0);
}

EXAMPLE(cross_entropy, "n equal logits lose log n, and a later, larger one outweighs them") {
    use_device(KN_CUDA);
    suspect_number("shift-starts-infinite", NAN);
    expect_number(loss_of(filled(KN_SHAPE(8), KN_FLOAT32, 0), 0), log(8));
    suspect_number("padding-is-a-class", log(8));
    expect_number(loss_of(filled(KN_SHAPE(3), KN_FLOAT32, 0), 0), log(3));
    KnTensor *row = filled(KN_SHAPE(512), KN_FLOAT32, 0);
    set(row, 511, 30);
    hint("sum-not-rescaled");
    expect_number(loss_of(row, 511), 0);
}

EXAMPLE(cross_entropy, "a row may start with many logits of -inf") {
    use_device(KN_CUDA);
    KnTensor *row = filled(KN_SHAPE(512), KN_FLOAT32, -INFINITY);
    set(row, 510, 0);
    set(row, 511, 0);
    suspect_number("shift-starts-infinite", NAN);
    expect_number(loss_of(row, 511), log(2));
}

EXAMPLE(cross_entropy, "a row that is all -inf loses NaN, and a row need not be aligned") {
    use_device(KN_CUDA);
    expect_number(loss_of(filled(KN_SHAPE(3), KN_FLOAT32, -INFINITY), 0), NAN);
    KnTensor *nine = filled(KN_SHAPE(9), KN_FLOAT32, 0);
    expect_number(loss_of(kn_raw_slice(nine, 0, 1, 9, 1), 0), log(8));
}

EXAMPLE(cross_entropy, "smoothing averages over all the classes, though a thread has many") {
    use_device(KN_CUDA);
    KnTensor *row = filled(KN_SHAPE(512), KN_FLOAT32, 0);
    set(row, 511, 32);
    expect_number(smoothed_loss_of(row, 511, 0.5F), 0.5 * 32 * 511 / 512);
}

EXAMPLE(cross_entropy, "a target that is no class is not followed, and fails at the next wait") {
    use_device(KN_CUDA);
    expect_failure(loss_of(counting(KN_SHAPE(7)), 7), "7");
    expect_failure(loss_of(counting(KN_SHAPE(7)), -3), "-3");
}

typedef struct {
    KnTensor *logits, *targets, *losses, *logsumexps, *counted;
    int ignored;
    float smoothing;
} Classes;

static Classes draw_classes(void) {
    KnShape shape = draw_scores_shape(), rows = without_last(shape);
    Classes c = {draw_scores(shape), filled(rows, KN_INT64, 0),
                 blank(rows),        unwritten(rows, KN_FLOAT64, ROW_MAJOR),
                 blank(rows),        .ignored = case_number() % 4 ? KN_IGNORE_INDEX : 0};
    for (int64_t r = 0; r < elements(rows); r++)
        set(c.targets, r, draw_int(0, 4) ? draw_int(0, (int)shape.size[rows.ndim] - 1) : c.ignored);
    shown("targets", c.targets);
    c.smoothing = draw_bool() ? 0 : 0.25F;
    given("ignore_index = %d, smoothing = %g", c.ignored, c.smoothing);
    return c;
}

SEEDED(cross_entropy, "it agrees with the CPU's") {
    Classes c = draw_classes();
    KnTensor *losses = c.losses, *counted = c.counted, *plain = writable(copy_of(c.logsumexps));
    Twins twins = {RESULTS(losses, counted), INPUTS(c.logits, c.targets, c.logsumexps),
                   MAYBE_BF16(c.logits), .tolerance = CLOSE};
    while (next_cuda_twin(&twins, SITE("kn_cross_entropy_cuda")))
        (twins.fast ? kn_cross_entropy_cuda
                    : kn_cross_entropy_cpu)(losses, twins.fast ? c.logsumexps : plain, counted,
                                            c.logits, c.targets, c.ignored, c.smoothing);
    for (int64_t r = 0; r < elements(plain->shape); r++) {
        double logsumexp = get(c.logsumexps, r);
        if (get(c.targets, r) != c.ignored && isfinite(get(plain, r)))
            expect_number_within(logsumexp, get(plain, r), ((Tolerance){5e-5, 0}));
    }
}

static KnTensor *gradient_at(double logit) {
    KnTensor *logits = shown("logits", floats(KN_SHAPE(2), logit, logit)),
             *out = blank(logits->shape);
    KnTensor *logsumexp = filled(KN_SCALAR, KN_FLOAT64, logit + log(2));
    kn_cross_entropy_backward_cuda(out, scalar(1), logsumexp, logits, ints(KN_SCALAR, 0),
                                   KN_IGNORE_INDEX, 0);
    return out;
}

EXAMPLE(logit_gradient, "two equal logits get -1/2 and 1/2, however large they are") {
    use_device(KN_CUDA);
    given("the target is 0");
    expect_tensor(gradient_at(0), floats(KN_SHAPE(2), -0.5, 0.5));
    hint("logsumexp-as-one-float");
    expect_tensor(gradient_at(1e9), floats(KN_SHAPE(2), -0.5, 0.5));
}

SEEDED(logit_gradient, "it agrees with the CPU's, in place of the logits too") {
    Classes c = draw_classes();
    bool halves = draw_bool();
    if (halves)
        assign(c.logits, widened(bf16_on_gpu(c.logits)));
    kn_cross_entropy_cpu(c.losses, c.logsumexps, c.counted, c.logits, c.targets, c.ignored,
                         c.smoothing);
    KnTensor *grad = drawn("grad", c.targets->shape);
    KnTensor *out = draw_int(0, 3) ? dense_blank(c.logits->shape) : writable(c.logits);
    expect_twin((RESULTS(out), INPUTS(grad, c.logsumexps, c.logits, c.targets),
                 BF16(halves ? out : NULL, halves ? c.logits : NULL), .tolerance = CLOSE),
                cross_entropy_backward, out, grad, c.logsumexps, c.logits, c.targets, c.ignored,
                c.smoothing);
}

EXAMPLE(norm, "4 and 6 have mean 5, and become -1 and 1") {
    use_device(KN_CUDA);
    KnTensor *x = shown("x", floats(KN_SHAPE(2), 4, 6)), *out = blank(x->shape);
    KnTensor *mean = blank(KN_SCALAR), *rstd = blank(KN_SCALAR);
    kn_row_norm_cuda(out, mean, rstd, x, NULL, NULL, 1e-9F);
    expect_tensor(mean, scalar(5));
    suspect("padding-in-the-variance", scalar(1 / sqrt(76)));
    expect_tensor(rstd, scalar(1));
    expect_tensor(out, floats(x->shape, -1, 1));
}

EXAMPLE(norm, "a mean of 10,000 does not bury a spread of 1") {
    use_device(KN_CUDA);
    KnTensor *x = shown("x", floats(KN_SHAPE(2), 9999, 10001)), *out = blank(x->shape);
    kn_row_norm_cuda(out, blank(KN_SCALAR), blank(KN_SCALAR), x, NULL, NULL, 1e-9F);
    expect_tensor(out, floats(x->shape, -1, 1));
    KnTensor *rstd = blank(KN_SCALAR);
    x = shown("then x, whose mean no float holds", floats(KN_SHAPE(3), 10000, 10001, 10003));
    kn_row_norm_cuda(blank(x->shape), blank(KN_SCALAR), rstd, x, NULL, NULL, 1e-9F);
    expect_number_within(get(rstd, 0), 3 / sqrt(14), ((Tolerance){0, 1e-2}));
}

EXAMPLE(norm, "the bias may be bfloat16 where the weight is float32") {
    KnShape row = KN_SHAPE(8);
    KnTensor *x = aligned("x", row), *weight = aligned("weight", row), *bias = aligned("bias", row);
    KnTensor *out = blank(row), *rstd = blank(KN_SCALAR);
    expect_twin(
        (RESULTS(out, rstd), INPUTS(x, weight, bias), BF16(out, x, bias), .tolerance = CLOSE),
        row_norm, out, NULL, rstd, x, weight, bias, 0.1F);
}

// Every third case is as mixed precision has it: aligned, with bfloat16 only for what has x's
// shape.
static bool is_usual(void) {
    return case_number() % 3 == 1;
}

static KnTensor *norm_input(const char *name, KnShape shape) {
    return (is_usual() ? aligned : dense)(name, shape);
}

static KnTensor *unless_usual(KnTensor *t) {
    return is_usual() ? NULL : t;
}

static KnShape draw_norm_shape(int large) {
    use_device(KN_CPU);
    int64_t n = draw_length(large);
    return draw_rows_of(is_usual() ? 8 * kn_parts(n, 8) : n);
}

SEEDED(norm, "layer norm and RMS norm agree with the CPU's") {
    KnShape shape = draw_norm_shape(case_number() < 20 ? LONG_ROW : 280),
            rows = without_last(shape);
    KnShape row = KN_SHAPE(shape.size[rows.ndim]);
    KnTensor *x = norm_input("x", shape), *out = is_usual() ? blank(shape) : dense_blank(shape);
    KnTensor *weight = draw_int(0, 2) ? norm_input("weight", row) : NULL;
    KnTensor *bias = draw_int(0, 2) ? norm_input("bias", row) : NULL;
    KnTensor *mean = mostly(blank(rows)), *rstd = blank(rows);
    given("%s norm, eps = 0.1", mean ? "layer" : "RMS");
    expect_twin((RESULTS(out, mean, rstd), INPUTS(x, weight, bias),
                 BF16(out, x, unless_usual(weight), unless_usual(bias)), .draws_bf16 = !is_usual(),
                 .tolerance = CLOSE),
                row_norm, out, mean, rstd, x, weight, bias, 0.1F);
}

// Of rows of ones, whose mean and rstd are given as 0 and 1, and a gradient of ones.
static void expect_bias_counts(int64_t rows, int64_t n) {
    forget_given();
    given("x and grad are %d rows of %d ones", (int)rows, (int)n);
    KnTensor *ones = filled(KN_SHAPE(rows, n), KN_FLOAT32, 1), *grad_bias = blank(KN_SHAPE(n));
    kn_row_norm_backward_cuda(blank(ones->shape), NULL, grad_bias, ones, ones, NULL,
                              filled(KN_SHAPE(rows), KN_FLOAT32, 1), NULL);
    expect_tensor(grad_bias, filled(grad_bias->shape, KN_FLOAT32, (double)rows));
}

EXAMPLE(norm_gradient, "the bias's gradient counts the rows, however they fall among the teams") {
    allow_seconds(5);
    use_device(KN_CUDA);
    expect_bias_counts(2, 3);
    expect_bias_counts(67, 3);
    expect_bias_counts(4, 264);
    hint("team-leaves-before-a-barrier");
    expect_bias_counts(3, 264);
}

static void expect_norm_gradients(KnShape shape, bool all) {
    KnShape rows = without_last(shape), row = KN_SHAPE(shape.size[rows.ndim]);
    KnTensor *x = norm_input("x", shape), *grad = norm_input("grad", shape);
    KnTensor *weight = all || draw_int(0, 2) ? norm_input("weight", row) : NULL;
    KnTensor *mean = all || draw_bool() ? blank(rows) : NULL, *rstd = blank(rows);
    given("%s norm, eps = 0.1", mean ? "layer" : "RMS");
    kn_row_norm_cpu(blank(shape), mean, rstd, x, NULL, NULL, 0.1F);
    KnTensor *grad_x = is_usual() || all ? blank(shape) : mostly(dense_blank(shape));
    KnTensor *grad_weight = all ? blank(row) : mostly(dense_blank(row));
    KnTensor *grad_bias = all ? blank(row) : mostly(dense_blank(row));
    expect_twin((RESULTS(grad_x, grad_weight, grad_bias), INPUTS(grad, x, mean, rstd, weight),
                 BF16(grad_x, grad, x, unless_usual(weight), unless_usual(grad_bias)),
                 .draws_bf16 = !is_usual(), .tolerance = CLOSE),
                row_norm_backward, grad_x, grad_weight, grad_bias, grad, x, mean, rstd, weight);
}

EXAMPLE(norm_gradient,
        "a row may have more pieces than a block has threads, and rows may be many") {
    allow_seconds(10);
    expect_norm_gradients(KN_SHAPE(2, 8 * KN_THREADS + 9), true);
    forget_given();
    expect_norm_gradients(KN_SHAPE(70, 8), true);
}

// Of one row of RMS norm with no weight, in which x and its gradient are bfloat16.
static void expect_bf16_gradient(int64_t n, bool bf16_grad) {
    forget_given();
    KnTensor *x = shown("x", counting(KN_SHAPE(n))), *grad_x = blank(x->shape);
    KnTensor *grad = shown("grad", filled(x->shape, KN_FLOAT32, 1024));
    KnTensor *rstd = shown("rstd", scalar(1 / (double)n));
    expect_twin((RESULTS(grad_x), INPUTS(grad, x, rstd), BF16(grad_x, x, bf16_grad ? grad : NULL),
                 .tolerance = CLOSE),
                row_norm_backward, grad_x, NULL, NULL, grad, x, NULL, rstd, NULL);
}

EXAMPLE(norm_gradient, "a row of bfloat16 may have a float32 gradient, or be very long") {
    allow_seconds(5);
    expect_bf16_gradient(8, false);
    expect_bf16_gradient(8 * KN_THREADS + 8, true);
}

SEEDED(norm_gradient, "all three gradients agree with the CPU's") {
    expect_norm_gradients(draw_norm_shape(case_number() < 20 ? 520 : 264), false);
}
