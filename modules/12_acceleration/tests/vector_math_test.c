#include "products.h"

static const char *const names[] = {"KN_RELU", "KN_SIGMOID", "KN_TANH",
                                    "KN_SILU", "KN_GELU",    "KN_GELU_TANH"};

static KnVec draw_vec(double low, double high) {
    KnVec v;
    for (int lane = 0; lane < KN_LANES; lane++)
        v[lane] = (float)draw_real(low, high);
    return v;
}

// Each lane of `got` is checked, and a failure is named after its own x.
static void expect_lanes(const char *function, KnVec x, KnVec got, double (*wanted)(double),
                         double relative) {
    for (int lane = 0; lane < KN_LANES; lane++) {
        double want = wanted(x[lane]);
        if (!(fabs(got[lane] - want) <= relative * fabs(want)))
            fail_at(SITE(NULL), "%s of %.9g is %.9g, expected %.9g", function, x[lane], got[lane],
                    want);
    }
}

static float exp_of(float x) {
    return kn_vec_exp(kn_vec_splat(x))[0];
}

EXAMPLE(exp, "e^0 is 1, and e^1 is 2.71828") {
    expect_number_within(exp_of(0), 1, EXACT);
    expect_number(exp_of(1), M_E);
}

EXAMPLE(exp, "far to the left it is 0, far to the right infinite, and NaN stays NaN") {
    hint("exponent-wraps");
    expect_number_within(exp_of(-86.5F), 0, EXACT);
    expect_number_within(exp_of(-1000), 0, EXACT);
    expect_number_within(exp_of(-INFINITY), 0, EXACT);
    expect_number(exp_of(88.8F), INFINITY);
    for (int quarters = 4 * 89; quarters < 4 * 92; quarters++)
        expect_number(exp_of((float)quarters / 4 + 0.125F), INFINITY);
    expect_number(exp_of(1000), INFINITY);
    expect_number(exp_of(INFINITY), INFINITY);
    hint(NULL);
    expect_number(exp_of(88.7F), expf(88.7F));
    expect_number_within(exp_of(-86), exp(-86), ((Tolerance){0, 5e-7}));
    expect_number(exp_of(NAN), NAN);
}

SEEDED(exp, "every lane is right to 5e-7") {
    for (int round = 0; round < 64 / KN_LANES; round++) {
        KnVec x = case_number() < 10 ? draw_vec(-1, 1) : draw_vec(-86, 88.7);
        expect_lanes("kn_vec_exp", x, kn_vec_exp(x), exp, 5e-7);
    }
    emit_number("one value", exp_of((float)draw_real(-2, 2)));
}

EXAMPLE(exp, "the sum counts no lane past the end") {
    given("x = [0, 0, 0], shift = 0");
    suspect_number("spare-lanes-counted", KN_LANES);
    expect_number(kn_exp_sum(NULL, MATRIX(1, 3, 0, 0, 0).data, 0, 3), 3);
}

EXAMPLE(exp, "a long sum keeps its small terms") {
    enum { N = 1000 * KN_LANES };
    float *x = kn_scope_alloc(N * sizeof *x);
    for (int i = 0; i < N; i++)
        x[i] = i < KN_LANES ? 20 : 3;
    given("%d elements of 20 and then %d of 3, with shift = 20", KN_LANES, N - KN_LANES);
    double sum = kn_exp_sum(NULL, x, 20, N);
    hint("sum-in-float");
    expect_number_within(sum, KN_LANES + (N - KN_LANES) * exp(-17), ((Tolerance){0, 2e-6}));
}

SEEDED(exp, "kn_exp_sum stores and adds up runs of any length") {
    int64_t n = case_number() == 30 ? 40 * KN_LANES + 1 : draw_around(KN_LANES) - 1;
    KnMatrix x = draw_matrix(1, n, BY_ROWS), before = listed_matrix(1, n, x.data);
    float *out = draw_bool() ? x.data : draw_matrix(1, n, BY_ROWS).data;
    float shift = draw_int(0, 3) ? (float)draw_real(-2, 2) : -100;
    for (int64_t i = 0; shift == -100 && i < n; i++)
        before.data[i] = x.data[i] -= 100;
    show_matrix("x", x);
    given("shift = %g, out is %s", shift, out == x.data ? "x" : "another array");
    double sum = kn_exp_sum(out, x.data, shift, n), wanted = 0;
    for (int64_t i = 0; i < n; i++) {
        wanted += exp((double)(before.data[i] - shift));
        expect_number_within(out[i], exp((double)(before.data[i] - shift)), ((Tolerance){0, 1e-6}));
    }
    expect_number_within(sum, wanted, ((Tolerance){0, 2e-6}));
    emit_number("sum", sum);
}

static float tanh_of(float x) {
    return kn_vec_tanh(kn_vec_splat(x))[0];
}

EXAMPLE(tanh, "it levels off at 1 and -1, and NaN stays NaN") {
    expect_number(tanh_of(0.5F), tanh(0.5));
    expect_number_within(tanh_of(0), 0, EXACT);
    hint("tanh-overflows");
    expect_number(tanh_of(100), 1);
    expect_number(tanh_of(-100), -1);
    expect_number_within(tanh_of(INFINITY), 1, EXACT);
    expect_number_within(tanh_of(-INFINITY), -1, EXACT);
    hint(NULL);
    expect_number(tanh_of(NAN), NAN);
}

SEEDED(tanh, "every lane is right to 2e-6, near 0 too") {
    double reach = 12 / pow(3, case_number() % 10);
    KnVec x = draw_vec(-reach, reach);
    if (reach < 0.5)
        hint("tanh-cancels");
    expect_lanes("kn_vec_tanh", x, kn_vec_tanh(x), tanh, 2e-6);
    emit_number("one value", tanh_of(x[0]));
}

EXAMPLE(activations, "ReLU passes NaN on, and stops even an infinite gradient at 0") {
    KnVec values = kn_vec_activation(KN_RELU, (KnVec){-1, 2, NAN});
    given("x = [-1, 2, nan]");
    expect_tensor(floats(KN_SHAPE(3), values[0], values[1], values[2]),
                  floats(KN_SHAPE(3), 0, 2, NAN));
    KnVec grads = kn_vec_activation_grad(KN_RELU, (KnVec){INFINITY, 5, 7}, values);
    given("grad = [inf, 5, 7]");
    expect_tensor(floats(KN_SHAPE(3), grads[0], grads[1], grads[2]), floats(KN_SHAPE(3), 0, 5, 7));
}

static KnTensor *tensor_of(KnVec v) {
    return values_of(listed_matrix(1, KN_LANES, (const float *)&v));
}

SEEDED(activations, "each lane has the plain activation's value and gradient") {
    use_device(KN_CPU);
    KnActivation activation = (KnActivation)(case_number() % 6);
    double reach = case_number() < 18 ? 5 : case_number() < 30 ? 100 : 1e9;
    KnVec x = draw_vec(-reach, reach), grad = draw_vec(-1, 1);
    if (case_number() >= 12)
        x[0] = NAN, x[1] = 0;
    if (case_number() >= 30 && activation <= KN_TANH)
        x[1] = INFINITY, x[2] = -INFINITY;
    given("%s", names[activation]);
    Tolerance twice = {2e-5, 2e-5};
    KnTensor *wanted = unwritten(KN_SHAPE(1, KN_LANES), KN_FLOAT32, ROW_MAJOR);
    kn_activation_cpu(activation, wanted, shown("x", tensor_of(x)));
    KnVec y = kn_vec_activation(activation, x), saved = activation <= KN_TANH ? y : x;
    KnTensor *values = tensor_of(y);
    expect_tensor_within(values, wanted, twice);
    kn_activation_backward_cpu(activation, wanted, shown("grad", tensor_of(grad)),
                               tensor_of(saved));
    KnTensor *gradients = tensor_of(kn_vec_activation_grad(activation, grad, saved));
    expect_tensor_within(gradients, wanted, twice);
    emit_number("the last lane", y[KN_LANES - 1]);
}

// The first three activations save their output, so only such values reach their gradients.
static KnTensor *as_saved(KnActivation activation, KnTensor *x) {
    if (activation > KN_TANH)
        return x;
    KnTensor *y = unwritten(x->shape, KN_FLOAT32, ROW_MAJOR);
    kn_activation_cpu(activation, y, x);
    return assign(x, y);
}

SEEDED(activations, "both kernels agree with the plain ones") {
    use_device(KN_CPU);
    KnActivation activation = (KnActivation)draw_int(0, 5);
    Layout layout = case_number() % 4 < 2 ? ROW_MAJOR : NO_REPEATS;
    KnShape shape =
        layout == ROW_MAJOR ? KN_SHAPE(draw_around(KN_LANES)) : draw_shape_or_empty(0, 2);
    given("%s", names[activation]);
    bool backward = case_number() % 2;
    KnTensor *x = draw_tensor(.shape = shape, .layout = layout);
    x = backward ? shown("saved", as_saved(activation, x)) : shown("x", x);
    KnTensor *out = draw_int(0, 3) ? unwritten(shape, KN_FLOAT32, draw_bool() ? layout : ROW_MAJOR)
                                   : writable(x);
    Twins twins = {RESULTS(out), .tolerance = CLOSE,
                   .must_share = layout == ROW_MAJOR && elements(shape) > 1};
    KnVec first = kn_vec_splat(elements(shape) ? (float)get(x, elements(shape) - 1) : 0), wanted;
    if (backward) {
        KnTensor *grad = shown("grad", draw_tensor(.shape = shape, .layout = layout));
        expect_twins(twins, activation_backward, activation, out, grad, x);
        float last = elements(shape) ? (float)get(grad, elements(shape) - 1) : 0;
        wanted = kn_vec_activation_grad(activation, kn_vec_splat(last), first);
    } else {
        expect_twins(twins, activation, activation, out, x);
        wanted = kn_vec_activation(activation, first);
    }
    if (layout == ROW_MAJOR)
        expect(
            get(out, elements(shape) - 1) == wanted[0],
            "the last result is close to that of your vector function, but did not come from it");
}
