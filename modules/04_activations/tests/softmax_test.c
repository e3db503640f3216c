#include "fused.h"

typedef void LineFunction(float *out, const float *x, KnLine line);
typedef void GradLineFunction(float *out, const float *grad, const float *y, KnLine line);

static KnLine line_of(const KnTensor *vector) {
    return (KnLine){vector->shape.size[0], vector->strides[0]};
}

static KnTensor *blank_line(KnLine line) {
    return strided(KN_SHAPE(line.length), KN_FLOAT32, &line.step, 0);
}

static KnTensor *draw_line(KnLine line) {
    return assign(blank_line(line), draw_tensor(.shape = KN_SHAPE(line.length)));
}

static KnTensor *line_from(LineFunction *f, KnTensor *x) {
    forget_given();
    KnTensor *out = writable(blank_line(line_of(shown("x", x))));
    f(kn_data(out), kn_data(x), line_of(x));
    return out;
}

static KnTensor *grad_line_from(GradLineFunction *f, KnTensor *grad, KnTensor *y) {
    forget_given();
    shown("grad", grad);
    KnTensor *out = writable(blank_line(line_of(shown("y", y))));
    f(kn_data(out), kn_data(grad), kn_data(y), line_of(y));
    return out;
}

static KnTensor *softmax_line(KnTensor *x) {
    return line_from(kn_softmax_line, x);
}

static KnTensor *log_softmax_line(KnTensor *x) {
    return line_from(kn_log_softmax_line, x);
}

// Softmax from its definition, in double and so only for small x.
static KnTensor *defined_softmax(const KnTensor *x, int dim, bool take_log) {
    KnTensor *want = copy_of(x);
    for (int64_t i = 0; i < elements(x->shape); i++) {
        Index other = index_of(x->shape, i);
        double total = 0;
        for (other.at[dim] = 0; other.at[dim] < x->shape.size[dim]; other.at[dim]++)
            total += exp(get(x, number_of(x->shape, other)));
        set(want, i, take_log ? get(x, i) - log(total) : exp(get(x, i)) / total);
    }
    return want;
}

// The gradient of x as the whole matrix of derivatives gives it, one entry at a time.
static KnTensor *through_jacobian(const KnTensor *grad, const KnTensor *x, int dim, bool take_log) {
    KnTensor *want = copy_of(x), *p = defined_softmax(x, dim, false);
    for (int64_t i = 0; i < elements(x->shape); i++) {
        Index other = index_of(x->shape, i);
        double total = 0;
        for (other.at[dim] = 0; other.at[dim] < x->shape.size[dim]; other.at[dim]++) {
            int64_t j = number_of(x->shape, other);
            total += get(grad, j) * (take_log ? 1 : get(p, j)) * ((i == j) - get(p, i));
        }
        set(want, i, total);
    }
    return want;
}

static void expect_drawn_line(LineFunction *f, GradLineFunction *grad_f, bool take_log) {
    use_device(KN_CPU);
    KnLine line = {.length = draw_int(1, 2 + case_number() / 2)};
    line.step = draw_int(1, 3);
    KnTensor *x = draw_line(line), *grad = draw_line(line);
    KnTensor *y = emit("y", line_from(f, x));
    expect_tensor(y, defined_softmax(x, 0, take_log));
    KnTensor *grad_of_x = emit("grad", grad_line_from(grad_f, grad, assign(blank_line(line), y)));
    expect_tensor(grad_of_x, through_jacobian(grad, x, 0, take_log));
}

static void expect_nan_lines(LineFunction *f) {
    KnTensor *lines[] = {VECTOR(-INFINITY, -INFINITY), VECTOR(NAN, 1), VECTOR(1, NAN),
                         VECTOR(0, INFINITY)};
    hint("nan-hidden");
    for (int i = 0; i < 4; i++) {
        KnTensor *y = line_from(f, lines[i]);
        expect_tensor(y, VECTOR(NAN, NAN));
    }
}

// One likely word and many unlikely ones, each too small to change a float total near 1.
static void expect_long_line(LineFunction *f, bool take_log, bool likely_last) {
    enum { LENGTH = 50000 };
    float *x = kn_scope_alloc(LENGTH * sizeof *x), *y = kn_scope_alloc(LENGTH * sizeof *y);
    for (int i = 0; i < LENGTH; i++)
        x[i] = -17;
    x[likely_last ? LENGTH - 1 : 0] = 0;
    forget_given();
    given("x has %d elements: the %s is 0, and the others are -17", LENGTH,
          likely_last ? "last" : "first");
    hint("float-total");
    f(y, x, (KnLine){LENGTH, 1});
    double sum_of_probabilities = 0;
    for (int i = 0; i < LENGTH; i++)
        sum_of_probabilities += take_log ? exp((double)y[i]) : y[i];
    expect_number_within(sum_of_probabilities, 1, ((Tolerance){1e-5, 0}));
}

// line

EXAMPLE(line, "the largest element may be negative") {
    const float x[] = {-3, 9, -1, 9, -2};
    given("x = [-3, 9, -1, 9, -2]");
    expect_number(kn_line_max(x, (KnLine){.length = 5, .step = 1}), 9);
    suspect_number("max-starts-at-zero", 0);
    expect_number(kn_line_max(x, (KnLine){.length = 3, .step = 2}), -1);
    given("masked = [-inf, -inf]");
    const float masked[] = {-INFINITY, -INFINITY};
    hint("max-starts-at-zero");
    expect_number(kn_line_max(masked, (KnLine){.length = 2, .step = 1}), -INFINITY);
}

EXAMPLE(line, "weights of 1, 2 and 5 become eighths") {
    expect_tensor(softmax_line(VECTOR(0, log(2), log(5))), VECTOR(0.125, 0.25, 0.625));
}

EXAMPLE(line, "only the differences between elements matter") {
    hint("no-shift");
    expect_tensor(softmax_line(VECTOR(10000, 10001)), VECTOR(0.268941, 0.731059));
    expect_tensor(softmax_line(VECTOR(-10001, -10000)), VECTOR(0.268941, 0.731059));
    expect_tensor(softmax_line(VECTOR(-3e38, 3e38, 3e38)), VECTOR(0, 0.5, 0.5));
}

EXAMPLE(line, "-inf gets probability 0, unless the line has no answer") {
    KnTensor *y = softmax_line(VECTOR(-INFINITY, 1, 1));
    expect_tensor(y, VECTOR(0, 0.5, 0.5));
    double probability_of_minus_inf = get(y, 0);
    expect_number_within(probability_of_minus_inf, 0, EXACT);
    expect_nan_lines(kn_softmax_line);
}

EXAMPLE(line, "50,000 probabilities add up to 1") {
    expect_long_line(kn_softmax_line, false, false);
    expect_long_line(kn_softmax_line, false, true);
}

EXAMPLE(line, "raising one probability lowers all the others") {
    KnTensor *grad = VECTOR(8, 0, 0), *y = VECTOR(0.125, 0.25, 0.625);
    KnTensor *grad_of_x = grad_line_from(kn_softmax_grad_line, grad, y);
    suspect("diagonal-only", VECTOR(0.875, 0, 0));
    expect_tensor(grad_of_x, VECTOR(0.875, -0.25, -0.625));
}

SEEDED(line, "a line may have any length and step") {
    expect_drawn_line(kn_softmax_line, kn_softmax_grad_line, false);
}

// softmax

typedef KnTensor *SoftmaxOp(KnTensor *x, int dim);

static KnTensor *draw_contiguous(KnShape shape) {
    KnTensor *t = draw_tensor(.shape = shape, .layout = ROW_MAJOR);
    int64_t strides[KN_MAX_DIMS];
    for (int d = 0; d < shape.ndim; d++) // contiguity leaves the stride of a size of 1 open
        strides[d] = shape.size[d] == 1 ? draw_int(0, 9) : t->strides[d];
    return assign(strided(shape, KN_FLOAT32, strides, t->offset), t);
}

// `shown` leaves out the strides of a contiguous tensor.
static KnTensor *shown_with_strides(const char *name, KnTensor *t) {
    KnShape strides = {.ndim = t->shape.ndim};
    memcpy(strides.size, t->strides, sizeof strides.size);
    shown(name, t);
    given("%s is contiguous, with strides %s", name, kn_shape_text(strides).text);
    return t;
}

static void expect_kernels(bool take_log) {
    use_device(KN_CPU);
    KnShape shape = draw_shape_or_empty(1, 4);
    int dim = draw_int(0, shape.ndim - 1);
    KnTensor *x = shown_with_strides("x", draw_contiguous(shape)),
             *y = writable(draw_contiguous(shape));
    given("dim = %d, take_log = %s", dim, take_log ? "true" : "false");
    kn_softmax_cpu(y, x, dim, take_log);
    expect_tensor(emit("y", y), defined_softmax(x, dim, take_log));
    KnTensor *grad = shown_with_strides("grad", draw_contiguous(shape));
    KnTensor *grad_of_x = writable(draw_contiguous(shape));
    kn_softmax_backward_cpu(grad_of_x, grad, y, dim, take_log);
    expect_tensor(emit("grad", grad_of_x), through_jacobian(grad, x, dim, take_log));
}

typedef struct {
    SoftmaxOp *op;
    int dim;
} Call;

static KnTensor *apply(KnTensors inputs, void *context) {
    const Call *call = context;
    return call->op(inputs.at[0], call->dim);
}

static void expect_op(SoftmaxOp *op) {
    KnShape shape = draw_shape_or_empty(1, 2);
    KnTensor *x = shown("x", draw_tensor(.shape = shape, .layout = NO_REPEATS));
    int dim = draw_int(0, shape.ndim - 1);
    Call call = {op, draw_spelling(dim, shape.ndim)};
    given("dim = %d", call.dim);
    KnTensor *y = op(x, call.dim);
    expect_tensor(y, defined_softmax(x, dim, op == kn_log_softmax));
    expect_gradients(apply, KN_TENSORS(x), &call);
}

static void expect_frugal(SoftmaxOp *op, int dim) {
    KnTensor *x = leaf(filled(LARGE, KN_FLOAT32, 1)), *grad = filled(LARGE, KN_FLOAT32, 1);
    given("x and the result's gradient are contiguous, of shape (64, 64), and dim = %d", dim);
    int64_t start = allocated_bytes();
    KnTensor *out = op(x, dim);
    hint("saves-the-wrong-one");
    expect_one_node(out, x, out);
    kn_backward_with(out, grad);
    hint("needless-copy");
    int64_t tensors_made_by_both_passes = large_tensors_in(allocated_bytes() - start);
    expect_int(tensors_made_by_both_passes, 2);
    forget_given();
}

static void expect_copy_freed(SoftmaxOp *op) {
    KnTensor *x = leaf(column_major(counting(LARGE)));
    given("x is transposed, of shape (64, 64)");
    hint("copy-outlives-op");
    int64_t start = live_bytes();
    KnTensor *out = op(x, 1);
    int64_t tensors_left_alive = large_tensors_in(live_bytes() - start);
    expect_int(tensors_left_alive, 1);
    expect(is_row_major(out), "the result should be row-major");
}

static KnTensor *recorded(KnTensor *y) {
    hint("copy-recorded");
    expect(y->node, "x requires a gradient, but the result has no node");
    hint(NULL);
    return y;
}

EXAMPLE(softmax, "dim 1 makes each row add up to 1, and dim 0 each column") {
    KnShape shape = KN_SHAPE(2, 2);
    KnTensor *x = shown("x", floats(shape, 0, log(3), log(4), 0));
    KnTensor *by_rows = floats(shape, 0.25, 0.75, 0.8, 0.2);
    expect_tensor(kn_softmax(x, 1), by_rows);
    suspect("always-last-dim", by_rows);
    expect_tensor(kn_softmax(x, 0), floats(shape, 0.2, 0.75, 0.8, 0.25));
    backward_from(recorded(kn_softmax(leaf(x), 1)), floats(shape, 16, 0, 0, 0));
    expect_tensor(gradient_of(x), floats(shape, 3, -3, 0, 0));
}

EXAMPLE(softmax, "dim -1 is the last, forward and backward") {
    KnTensor *x = leaf(shown("x", VECTOR(0, log(3))));
    hint("dim-not-wrapped");
    KnTensor *y = kn_softmax(x, -1);
    expect_tensor(y, VECTOR(0.25, 0.75));
    backward_from(y, VECTOR(16, 0));
    expect_tensor(gradient_of(x), VECTOR(3, -3));
}

EXAMPLE(softmax, "x and the arriving gradient may be transposed") {
    KnShape shape = KN_SHAPE(2, 2);
    KnTensor *x = leaf(shown("x", column_major(floats(shape, 0, log(3), log(4), 0))));
    hint("not-made-contiguous");
    KnTensor *y = kn_softmax(x, 1);
    expect_tensor(y, floats(shape, 0.25, 0.75, 0.8, 0.2));
    recorded(y);
    hint("not-made-contiguous");
    backward_from(y, column_major(floats(shape, 0, 16, 0, 0)));
    expect_tensor(gradient_of(x), floats(shape, -3, 3, 0, 0));
}

// Contiguous, since nothing ever steps along dim 1.
static KnTensor *oddly_strided(void) {
    return strided(KN_SHAPE(2, 1, 2), KN_FLOAT32, KN_INDEX(2, 7, 1), 0);
}

EXAMPLE(softmax, "a dim of size 1 may have any stride, in both kernels") {
    KnShape shape = KN_SHAPE(2, 1, 2);
    KnTensor *x = shown_with_strides("x", assign(oddly_strided(), counting(shape)));
    KnTensor *y = writable(oddly_strided()), *grad_of_x = writable(oddly_strided());
    given("dim = 1, and all the tensors have these strides; x also serves as the gradient of y");
    hint("step-from-strides");
    kn_softmax_cpu(y, x, 1, false);
    expect_tensor(y, filled(shape, KN_FLOAT32, 1));
    kn_softmax_backward_cpu(grad_of_x, x, y, 1, false);
    expect_tensor(grad_of_x, filled(shape, KN_FLOAT32, 0));
}

EXAMPLE(softmax, "the rule refuses a saved output that has been overwritten") {
    hint("saved-read-directly");
    expect_overwrite_noticed(kn_softmax(leaf(shown("x", VECTOR(1, 2))), 0));
}

EXAMPLE(softmax, "kn_softmax is one node that keeps only its output") {
    expect_frugal(kn_softmax, 1);
    expect_frugal(kn_softmax, 0);
    expect_copy_freed(kn_softmax);
}

EXAMPLE(softmax, "kn_softmax needs float32 and a dim that exists") {
    KnTensor *x = shown("x", counting(KN_SHAPE(2, 3)));
    expect_failure(kn_softmax(x, 2), "2");
    expect_failure(kn_softmax(x, -3), "-3");
    expect_failure(kn_softmax(scalar(1), 0), "");
    hint("dtype-unchecked");
    expect_failure(kn_softmax(ints(KN_SHAPE(2), 1, 2), 0), "int64");
}

TORCH(softmax, "softmax", "kn_softmax and its gradient match PyTorch") {
    expect_torch_gradients(kn_softmax(torch_leaf("x"), torch_int("dim")));
}

SEEDED(softmax, "the kernels work along any dim") {
    expect_kernels(false);
}

SEEDED(softmax, "the gradient of kn_softmax matches finite differences") {
    expect_op(kn_softmax);
}

// log_softmax

EXAMPLE(log_softmax, "weights of 1, 2 and 5 become the logarithms of eighths") {
    const float x[] = {0, 9, logf(2), 9, logf(5)};
    given("x = [0, 9, log 2, 9, log 5]");
    expect_number(kn_line_log_sum(x, logf(5), (KnLine){.length = 3, .step = 2}), log(1.6));
    expect_tensor(log_softmax_line(VECTOR(0, log(2), log(5))),
                  VECTOR(log(0.125), log(0.25), log(0.625)));
}

EXAMPLE(log_softmax, "a probability too small for a float still has a logarithm") {
    hint("log-of-softmax");
    expect_tensor(log_softmax_line(VECTOR(0, -200)), VECTOR(0, -200));
    expect_tensor(log_softmax_line(VECTOR(-10000, 10000)), VECTOR(-20000, 0));
    hint("shift-added-back");
    expect_tensor(log_softmax_line(VECTOR(1e6, 1e6 + 1)), VECTOR(-1.313262, -0.313262));
    expect_tensor(log_softmax_line(VECTOR(-3e38, -3e38)), VECTOR(-log(2), -log(2)));
}

EXAMPLE(log_softmax, "-inf stays -inf, unless the line has no answer") {
    expect_tensor(log_softmax_line(VECTOR(-INFINITY, 1, 1)), VECTOR(-INFINITY, -log(2), -log(2)));
    expect_nan_lines(kn_log_softmax_line);
}

EXAMPLE(log_softmax, "50,000 log-probabilities stand for a total of 1") {
    expect_long_line(kn_log_softmax_line, true, false);
    expect_long_line(kn_log_softmax_line, true, true);
}

EXAMPLE(log_softmax, "each element gives back its probability's share of the total gradient") {
    KnTensor *grad = VECTOR(7, 0, 0, 1), *y = VECTOR(log(0.125), log(0.25), log(0.625), -INFINITY);
    KnTensor *grad_of_x = grad_line_from(kn_log_softmax_grad_line, grad, y);
    suspect("log-taken-for-probability", VECTOR(23.6355, 11.0904, 3.76003, INFINITY));
    expect_tensor(grad_of_x, VECTOR(6, -2, -5, 1));
}

EXAMPLE(log_softmax, "kn_log_softmax is one node that keeps only its output") {
    expect_frugal(kn_log_softmax, 1);
    expect_copy_freed(kn_log_softmax);
}

EXAMPLE(log_softmax, "each node remembers its own dim, and whether it took the logarithm") {
    KnShape shape = KN_SHAPE(2, 2);
    KnTensor *x = leaf(shown("x", floats(shape, 0, log(3), log(4), 0)));
    given("y = kn_softmax(x, 0) + kn_log_softmax(x, 1)");
    KnTensor *by_columns = kn_softmax(x, 0), *y = kn_add(by_columns, kn_log_softmax(x, 1));
    hint("args-in-a-static");
    backward_from(y, floats(shape, 100, 0, 0, 0));
    expect_tensor(gradient_of(x), floats(shape, 91, -75, -16, 0));
}

EXAMPLE(log_softmax, "kn_log_softmax needs float32 and a dim that exists") {
    expect_failure(kn_log_softmax(counting(KN_SHAPE(2, 3)), -3), "-3");
    expect_failure(kn_log_softmax(ints(KN_SHAPE(2), 1, 2), 0), "int64");
}

TORCH(log_softmax, "log_softmax", "kn_log_softmax and its gradient match PyTorch") {
    expect_torch_gradients(kn_log_softmax(torch_leaf("x"), torch_int("dim")));
}

SEEDED(log_softmax, "a line of log-probabilities may have any length and step") {
    expect_drawn_line(kn_log_softmax_line, kn_log_softmax_grad_line, true);
}

SEEDED(log_softmax, "the kernels take the logarithm along any dim") {
    expect_kernels(true);
}

SEEDED(log_softmax, "the gradient of kn_log_softmax matches finite differences") {
    expect_op(kn_log_softmax);
}
