#include "fused.h"

#define PROMISED ((Tolerance){1e-5, 1e-5})

typedef struct {
    KnActivation id;
    KnTensor *(*op)(KnTensor *x);
    float (*value)(float x);
    float (*grad)(float grad, float saved);
    double (*definition)(double x); // in double, and with no care for speed or overflow
    bool saves_output;
} Activation;

// The slope of the definition, measured and not derived.
static double slope_at(const Activation *f, double x) {
    double step = 1e-6 * (1 + fabs(x));
    return (f->definition(x + step) - f->definition(x - step)) / (2 * step);
}

static void expect_point(const Activation *f, float x) {
    forget_given();
    given("x = %g, grad = 1", x);
    float value = f->value(x);
    expect_number_within(value, f->definition(x), PROMISED);
    float gradient = f->grad(1, f->saves_output ? value : x);
    expect_number_within(gradient, slope_at(f, x), PROMISED);
}

static void expect_whole_range(const Activation *f) {
    for (int i = 0; i < 48; i++) {
        expect_point(f, 0.125f + (float)i / 4);
        expect_point(f, -0.125f - (float)i / 4);
    }
    hint("exponential-overflows");
    const float far[] = {20, 50, 100, 1e4f, 1e6f};
    for (int i = 0; i < 5; i++) {
        expect_point(f, far[i]);
        expect_point(f, -far[i]);
    }
    forget_given();
    given("x = nan, grad = 1");
    hint("nan-hidden");
    float value = f->value(NAN), gradient = f->grad(1, NAN);
    expect_number(value, NAN);
    if (f->id == KN_RELU)
        hint("nan-stops-gradient");
    expect_number(gradient, f->id == KN_RELU ? 1 : NAN);
}

static void expect_limits(const Activation *f, double left, double right) {
    hint("exponential-overflows");
    const float far[] = {-INFINITY, -3e38f, 3e38f, INFINITY};
    for (int i = 0; i < 4; i++) {
        forget_given();
        given("x = %g", far[i]);
        float value = f->value(far[i]);
        expect_number_within(value, far[i] < 0 ? left : right, PROMISED);
    }
}

// Where a kernel is to write: a tensor of its own, or over the input called `name`.
static KnTensor *draw_out(const char *name, KnTensor *input, bool in_place) {
    if (in_place)
        given("out is the same tensor as %s", name);
    return writable(
        in_place ? input : shown("out", draw_tensor(.shape = input->shape, .layout = NO_REPEATS)));
}

static void expect_value_kernel(const Activation *f, KnShape shape) {
    bool in_place = draw_int(0, 2) == 0;
    KnTensor *x =
        shown("x", draw_tensor(.shape = shape, .layout = in_place ? NO_REPEATS : ANY_LAYOUT));
    KnTensor *want = copy_of(x), *out = draw_out("x", x, in_place);
    for (int64_t i = 0; i < elements(shape); i++)
        set(want, i, f->definition(get(x, i)));
    given("the call is to kn_activation_cpu");
    kn_activation_cpu(f->id, out, x);
    expect_tensor(emit("values", out), want);
}

// Only what a forward pass can leave: no ReLU has a negative output.
static KnTensor *draw_saved(const Activation *f, KnShape shape) {
    KnTensor *saved = draw_tensor(.shape = shape), *x = copy_of(saved);
    for (int64_t i = 0; f->saves_output && i < elements(shape); i++)
        set(saved, i, f->definition(get(x, i)));
    return saved;
}

static void expect_grad_kernel(const Activation *f, KnShape shape) {
    bool in_place = draw_int(0, 2) == 0;
    KnTensor *saved = shown("saved", draw_saved(f, shape));
    KnTensor *grad =
        shown("grad", draw_tensor(.shape = shape, .layout = in_place ? NO_REPEATS : ANY_LAYOUT));
    KnTensor *want = copy_of(grad), *out = draw_out("grad", grad, in_place);
    for (int64_t i = 0; i < elements(shape); i++)
        set(want, i, f->grad((float)get(grad, i), (float)get(saved, i)));
    given("the call is to kn_activation_backward_cpu");
    kn_activation_backward_cpu(f->id, out, grad, saved);
    expect_tensor(emit("gradients", out), want);
}

static void expect_kernels(const Activation *f) {
    use_device(KN_CPU);
    KnShape shape = draw_shape_or_empty(0, 3);
    expect_value_kernel(f, shape);
    forget_given();
    expect_grad_kernel(f, shape);
}

static KnTensor *apply(KnTensors inputs, void *activation) {
    return ((Activation *)activation)->op(inputs.at[0]);
}

static void expect_op(Activation f) {
    KnShape shape = draw_shape_or_empty(0, 2);
    KnTensor *x =
        shown("x", draw_tensor(.shape = shape, .low = -4, .high = 4, .layout = NO_REPEATS));
    expect_gradients(apply, KN_TENSORS(x), &f);
}

// One seeded case in two is for the kernels, and the others alternate between the devices.
static void expect_kernels_or_op(const Activation *f) {
    if (case_number() % 4 < 2)
        expect_kernels(f);
    else
        expect_op(*f);
}

static void expect_what_is_saved(const Activation *f) {
    KnTensor *x = leaf(shown("x", column_major(counting(KN_SHAPE(2, 2)))));
    KnTensor *out = f->op(x);
    hint("saves-the-wrong-one");
    expect_one_node(out, x, f->saves_output ? out : x);
}

// relu

static double relu(double x) {
    return (x + fabs(x)) / 2;
}

static const Activation RELU = {KN_RELU, kn_relu, kn_relu_value, kn_relu_grad, relu, true};

EXAMPLE(relu, "ReLU keeps what is positive, and the gradient passes only there") {
    expect_number(kn_relu_value(-2), 0);
    expect_number(kn_relu_value(1.5f), 1.5);
    suspect_number("grad-ignored", 1);
    expect_number(kn_relu_grad(3, 1.5f), 3);
    hint("relu-open-at-zero");
    expect_number_within(kn_relu_grad(3, 0), 0, EXACT);
    hint("zero-times-infinity");
    expect_number_within(kn_relu_grad(INFINITY, 0), 0, EXACT);
    expect_number_within(kn_relu_grad(NAN, 0), 0, EXACT);
}

EXAMPLE(relu, "ReLU is right for small, huge and NaN inputs") {
    expect_number_within(kn_relu_value(-INFINITY), 0, EXACT);
    expect_number(kn_relu_value(INFINITY), INFINITY);
    expect_number(kn_relu_grad(3, 1e-30f), 3);
    expect_whole_range(&RELU);
}

EXAMPLE(relu, "the kernels follow each tensor's own strides") {
    KnShape shape = KN_SHAPE(2, 2);
    KnTensor *x = shown("x", column_major(floats(shape, 1, -2, 3, 4)));
    KnTensor *y = writable(filled(shape, KN_FLOAT32, NAN));
    suspect("strides-ignored", floats(shape, 1, 3, 0, 4));
    suspect("strides-ignored", floats(shape, 1, 3, 3, 0));
    kn_activation_cpu(KN_RELU, y, x);
    expect_tensor(y, floats(shape, 1, 0, 3, 4));
    KnTensor *grad = shown("grad", column_major(floats(shape, 5, 6, 7, 8)));
    KnTensor *grad_of_x = writable(filled(shape, KN_FLOAT32, NAN));
    suspect("strides-ignored", floats(shape, 5, 0, 6, 8));
    suspect("strides-ignored", floats(shape, 5, 0, 7, 6));
    kn_activation_backward_cpu(KN_RELU, grad_of_x, grad, y);
    expect_tensor(grad_of_x, floats(shape, 5, 0, 7, 8));
}

SEEDED(relu, "the kernels take any shape and strides, and may work in place") {
    expect_kernels(&RELU);
}

// activate

EXAMPLE(activate, "kn_relu passes the gradient back to the positive elements") {
    KnTensor *x = leaf(shown("x", floats(KN_SHAPE(3), -1, 0, 2)));
    expect_tensor(kn_activate(KN_RELU, x), floats(KN_SHAPE(3), 0, 0, 2));
    backward_from(kn_relu(x), floats(KN_SHAPE(3), 5, 6, 7));
    expect_tensor(x->grad, floats(KN_SHAPE(3), 0, 0, 7));
}

EXAMPLE(activate, "kn_relu is one node that saves its output") {
    expect_what_is_saved(&RELU);
}

EXAMPLE(activate, "the rule refuses a saved output that has been overwritten") {
    hint("saved-read-directly");
    expect_overwrite_noticed(kn_relu(leaf(shown("x", VECTOR(1, 2)))));
}

EXAMPLE(activate, "each pass makes one tensor, whatever the strides") {
    KnTensor *x = leaf(column_major(counting(LARGE))), *grad = column_major(counting(LARGE));
    given("x and the result's gradient are transposed, of shape (64, 64)");
    hint("needless-copy");
    int64_t start = allocated_bytes();
    KnTensor *out = kn_relu(x);
    int64_t tensors_made_by_forward = large_tensors_in(allocated_bytes() - start);
    expect_int(tensors_made_by_forward, 1);
    start = allocated_bytes();
    kn_backward_with(out, grad);
    int64_t tensors_made_by_backward = large_tensors_in(allocated_bytes() - start);
    expect_int(tensors_made_by_backward, 1);
}

EXAMPLE(activate, "only float32 can be activated") {
    KnTensor *x = shown("x", ints(KN_SHAPE(2), 1, -1));
    hint("dtype-unchecked");
    expect_failure(kn_relu(x), "int64");
    expect_failure(kn_activate(KN_RELU, x), "int64");
}

TORCH(activate, "relu", "kn_relu and its gradient match PyTorch") {
    expect_torch_gradients(kn_relu(torch_leaf("x")));
}

SEEDED(activate, "the gradient of kn_relu matches finite differences") {
    expect_op(RELU);
}

// sigmoid

static double sigmoid(double x) {
    return (1 + tanh(x / 2)) / 2;
}

static const Activation SIGMOID = {KN_SIGMOID,      kn_sigmoid, kn_sigmoid_value,
                                   kn_sigmoid_grad, sigmoid,    true};

EXAMPLE(sigmoid, "odds of 3 to 1 are a probability of 0.75, where the slope is 3/16") {
    expect_number(kn_sigmoid_value(0), 0.5);
    expect_number(kn_sigmoid_value(logf(3)), 0.75);
    suspect_number("grad-ignored", 0.1875);
    suspect_number("activated-twice", 0.43579);
    expect_number(kn_sigmoid_grad(2, 0.75f), 0.375);
}

EXAMPLE(sigmoid, "kn_sigmoid is one node that saves its output") {
    expect_what_is_saved(&SIGMOID);
}

EXAMPLE(sigmoid, "each node remembers its own activation") {
    KnTensor *x = leaf(shown("x", VECTOR(-1, 2))), *y = kn_relu(x);
    kn_sigmoid(x);
    given("y = kn_relu(x), then kn_sigmoid(x) is called, and then backward runs from y");
    hint("args-in-a-static");
    backward_from(y, VECTOR(5, 7));
    expect_tensor(gradient_of(x), VECTOR(0, 7));
}

EXAMPLE(sigmoid, "sigmoid is right for small, huge and NaN inputs") {
    expect_whole_range(&SIGMOID);
    expect_limits(&SIGMOID, 0, 1);
}

TORCH(sigmoid, "sigmoid", "kn_sigmoid and its gradient match PyTorch") {
    expect_torch_gradients(kn_sigmoid(torch_leaf("x")));
}

SEEDED(sigmoid, "sigmoid works through the kernels and the op, in any layout") {
    expect_kernels_or_op(&SIGMOID);
}

// tanh

static const Activation TANH = {KN_TANH, kn_tanh, kn_tanh_value, kn_tanh_grad, tanh, true};

EXAMPLE(tanh, "tanh of log 2 is 0.6, where the slope is 0.64") {
    expect_number(kn_tanh_value(logf(2)), 0.6);
    suspect_number("grad-ignored", 0.64);
    suspect_number("activated-twice", 1.42316);
    expect_number(kn_tanh_grad(2, 0.6f), 1.28);
}

EXAMPLE(tanh, "kn_tanh is one node that saves its output") {
    expect_what_is_saved(&TANH);
}

EXAMPLE(tanh, "tanh is right for small, huge and NaN inputs") {
    expect_whole_range(&TANH);
    expect_limits(&TANH, -1, 1);
}

TORCH(tanh, "tanh", "kn_tanh and its gradient match PyTorch") {
    expect_torch_gradients(kn_tanh(torch_leaf("x")));
}

SEEDED(tanh, "tanh works through the kernels and the op, in any layout") {
    expect_kernels_or_op(&TANH);
}

// silu

static double silu(double x) {
    return x * sigmoid(x);
}

static const Activation SILU = {KN_SILU, kn_silu, kn_silu_value, kn_silu_grad, silu, false};

EXAMPLE(silu, "SiLU lets 73% of 1 through, and its slope there is 0.928") {
    expect_number(kn_silu_value(1), 0.731059);
    suspect_number("grad-ignored", 0.927671);
    suspect_number("gate-held-constant", 1.462117);
    expect_number(kn_silu_grad(2, 1), 1.855341);
}

EXAMPLE(silu, "kn_silu is one node that saves x") {
    expect_what_is_saved(&SILU);
}

EXAMPLE(silu, "SiLU is right for small, huge and NaN inputs") {
    expect_whole_range(&SILU);
}

TORCH(silu, "silu", "kn_silu and its gradient match PyTorch") {
    expect_torch_gradients(kn_silu(torch_leaf("x")));
}

SEEDED(silu, "SiLU works through the kernels and the op, in any layout") {
    expect_kernels_or_op(&SILU);
}

// gelu

static double gelu(double x) {
    return x * erfc(-x / sqrt(2)) / 2;
}

static const Activation GELU = {KN_GELU, kn_gelu, kn_gelu_value, kn_gelu_grad, gelu, false};

EXAMPLE(gelu, "GELU lets 84% of 1 through, and its slope there is 1.083") {
    suspect_number("erf-unscaled", 0.921350);
    expect_number(kn_gelu_value(1), 0.841345);
    suspect_number("grad-ignored", 1.083315);
    suspect_number("gate-held-constant", 1.682689);
    suspect_number("density-doubled", 2.650572);
    expect_number(kn_gelu_grad(2, 1), 2.166631);
}

EXAMPLE(gelu, "kn_gelu is one node that saves x") {
    expect_what_is_saved(&GELU);
}

EXAMPLE(gelu, "GELU is right for small, huge and NaN inputs") {
    expect_whole_range(&GELU);
}

TORCH(gelu, "gelu", "kn_gelu and its gradient match PyTorch") {
    expect_torch_gradients(kn_gelu(torch_leaf("x")));
}

SEEDED(gelu, "GELU works through the kernels and the op, in any layout") {
    expect_kernels_or_op(&GELU);
}

// gelu_tanh

static double gelu_tanh(double x) {
    return x * (1 + tanh(sqrt(2 / acos(-1)) * (x + 0.044715 * pow(x, 3)))) / 2;
}

static const Activation GELU_TANH = {KN_GELU_TANH,      kn_gelu_tanh, kn_gelu_tanh_value,
                                     kn_gelu_tanh_grad, gelu_tanh,    false};

EXAMPLE(gelu_tanh, "the tanh form differs from the exact GELU in the fourth decimal") {
    suspect_number("gelus-mixed", 0.841345);
    expect_number_within(kn_gelu_tanh_value(1), 0.841192, PROMISED);
    suspect_number("gelus-mixed", 2.166631);
    suspect_number("grad-ignored", 1.082964);
    suspect_number("gate-held-constant", 1.682384);
    suspect_number("inner-slope-wrong", 2.108735);
    suspect_number("inner-slope-wrong", 2.127799);
    expect_number_within(kn_gelu_tanh_grad(2, 1), 2.165928, PROMISED);
}

EXAMPLE(gelu_tanh, "kn_gelu_tanh is one node that saves x") {
    expect_what_is_saved(&GELU_TANH);
}

EXAMPLE(gelu_tanh, "the tanh form is right for small, huge and NaN inputs") {
    expect_whole_range(&GELU_TANH);
}

TORCH(gelu_tanh, "gelu_tanh", "kn_gelu_tanh and its gradient match PyTorch") {
    expect_torch_gradients(kn_gelu_tanh(torch_leaf("x")));
}

SEEDED(gelu_tanh, "the tanh form works through the kernels and the op, in any layout") {
    expect_kernels_or_op(&GELU_TANH);
}
