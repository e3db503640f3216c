#include "samples.h"

// Everything that the two kernels read and write. `mean` is NULL for RMS norm.
typedef struct {
    KnTensor *x, *weight, *bias;
    float eps;
    KnTensor *out, *mean, *rstd;
    KnTensor *grad_x, *grad_weight, *grad_bias;
} Norm;

static KnTensor *unwritten(KnShape shape) {
    return writable(filled(shape, KN_FLOAT32, NAN));
}

static int64_t row_length(const KnTensor *x) {
    return x->shape.size[x->shape.ndim - 1];
}

static Norm normalise(bool centred, KnTensor *x, KnTensor *weight, KnTensor *bias, float eps) {
    KnShape rows = x->shape;
    rows.ndim--;
    Norm norm = {x, weight, bias, eps, .out = unwritten(x->shape), .rstd = unwritten(rows)};
    norm.mean = centred ? unwritten(rows) : NULL;
    given("%s, with eps = %g", centred ? "layer norm" : "RMS norm (mean is NULL)", eps);
    kn_row_norm_cpu(norm.out, norm.mean, norm.rstd, x, weight, bias, eps);
    return norm;
}

enum { GRAD_X = 1, GRAD_WEIGHT = 2, GRAD_BIAS = 4, ALL_GRADS = 7 };

static Norm differentiate(Norm norm, const KnTensor *grad, int wanted) {
    KnShape vector = KN_SHAPE(row_length(norm.x));
    norm.grad_x = wanted & GRAD_X ? unwritten(norm.x->shape) : NULL;
    norm.grad_weight = wanted & GRAD_WEIGHT ? unwritten(vector) : NULL;
    norm.grad_bias = wanted & GRAD_BIAS ? unwritten(vector) : NULL;
    kn_row_norm_backward_cpu(norm.grad_x, norm.grad_weight, norm.grad_bias, grad, norm.x, norm.mean,
                             norm.rstd, norm.weight);
    return norm;
}

static KnTensor *draw_vector(const char *name, int64_t n, Layout layout) {
    return draw_bool() ? shown(name, draw_tensor(.shape = KN_SHAPE(n), .layout = layout)) : NULL;
}

static Norm draw_norm(void) {
    use_device(KN_CPU);
    int64_t n = case_number() % 10 == 9 ? draw_int(17, 40) : draw_size();
    KnTensor *x = shown("x", draw_tensor(.shape = draw_rows(n, 3), .layout = ROW_MAJOR));
    KnTensor *weight = draw_vector("weight", n, ROW_MAJOR);
    KnTensor *bias = draw_vector("bias", n, ROW_MAJOR);
    bool centred = draw_bool();
    return normalise(centred, x, weight, bias, (float)draw_int(1, 4) / 8);
}

static KnTensor *row_major_input(const char *name) {
    return torch_has(name) ? shown(name, torch_tensor(name)) : NULL;
}

static Norm torch_norm(void) {
    use_device(KN_CPU);
    KnTensor *x = row_major_input("x"), *weight = row_major_input("weight");
    return normalise(torch_int("centred"), x, weight, row_major_input("bias"),
                     (float)torch_number("eps"));
}

// norm_kernel

EXAMPLE(norm_kernel, "layer norm gives each row mean 0 and variance 1") {
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 2), 1, 5, 10, 30));
    Norm norm = normalise(true, x, NULL, NULL, 1e-9F);
    expect_tensor(norm.mean, floats(KN_SHAPE(2), 3, 20));
    suspect("sample-variance", floats(KN_SHAPE(2), 0.35355, 0.07071));
    expect_tensor(norm.rstd, floats(KN_SHAPE(2), 0.5, 0.1));
    expect_tensor(norm.out, floats(KN_SHAPE(2, 2), -1, 1, -1, 1));
}

EXAMPLE(norm_kernel, "RMS norm only scales; then come the weight and the bias") {
    KnTensor *x = shown("x", floats(KN_SHAPE(2), 1, 7));
    KnTensor *weight = shown("weight", floats(KN_SHAPE(2), 5, 10));
    Norm norm = normalise(false, x, weight, shown("bias", floats(KN_SHAPE(2), 100, 200)), 1e-9F);
    expect_tensor(norm.rstd, scalar(0.2));
    expect_tensor(norm.out, floats(KN_SHAPE(2), 101, 214));
}

EXAMPLE(norm_kernel, "eps goes under the root, and a NaN stays in its row") {
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 2), NAN, 1, 3, 3));
    Norm norm = normalise(true, x, NULL, NULL, 0.25F);
    suspect("eps-outside-root", floats(KN_SHAPE(2), NAN, 4));
    expect_tensor(norm.rstd, floats(KN_SHAPE(2), NAN, 2));
    expect_tensor(norm.out, floats(KN_SHAPE(2, 2), NAN, NAN, 0, 0));
}

EXAMPLE(norm_kernel, "a large mean does not bury the spread") {
    KnTensor *x = shown("x", floats(KN_SHAPE(4), 9999, 10001, 9999, 10001));
    hint("squares-before-centring");
    Norm norm = normalise(true, x, NULL, NULL, 1e-5F);
    expect_tensor_within(norm.out, floats(KN_SHAPE(4), -1, 1, -1, 1), ((Tolerance){5e-3, 0}));
}

TORCH(norm_kernel, "norm", "the kernel matches PyTorch") {
    KnTensor *out = torch_norm().out;
    expect_torch(out, "out");
}

SEEDED(norm_kernel, "mean, rstd and out fit their definitions in every row") {
    Norm norm = draw_norm();
    int64_t n = row_length(norm.x);
    for (int64_t row = 0; row < elements(norm.rstd->shape); row++) {
        double mean = norm.mean ? get(norm.mean, row) : 0, rstd = get(norm.rstd, row);
        double offsets = 0, squares = 0;
        for (int64_t j = 0; j < n; j++) {
            double offset = get(norm.x, row * n + j) - mean;
            offsets += offset / (double)n;
            squares += offset * offset / (double)n;
        }
        check_number(SITE("a row's mean"), mean, norm.mean ? mean + offsets : 0, CLOSE);
        check_number(SITE("a row's rstd"), rstd, pow(squares + norm.eps, -0.5), CLOSE);
        int64_t j = draw_int(0, (int)n - 1);
        double scaled =
            (get(norm.x, row * n + j) - mean) * rstd * (norm.weight ? get(norm.weight, j) : 1);
        check_number(SITE(kn_scope_format("out, at row %d and column %d", (int)row, (int)j)),
                     get(norm.out, row * n + j), scaled + (norm.bias ? get(norm.bias, j) : 0),
                     CLOSE);
    }
    emit("out", norm.out);
}

// norm_gradient

EXAMPLE(norm_gradient, "the weight's and the bias's gradients are sums over the rows") {
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 2), 1, 5, 30, 10));
    KnTensor *grad = shown("grad", floats(KN_SHAPE(2, 2), 1, 2, 10, 20));
    Norm norm = normalise(true, x, shown("weight", floats(KN_SHAPE(2), 2, 3)), NULL, 1e-9F);
    given("grad_x is NULL, and the other two start as NaN");
    norm = differentiate(norm, grad, GRAD_WEIGHT | GRAD_BIAS);
    suspect("sums-not-cleared", floats(KN_SHAPE(2), NAN, NAN));
    expect_tensor(norm.grad_bias, floats(KN_SHAPE(2), 11, 22));
    suspect("sums-not-cleared", floats(KN_SHAPE(2), NAN, NAN));
    expect_tensor(norm.grad_weight, floats(KN_SHAPE(2), 9, -18));
}

EXAMPLE(norm_gradient, "x's gradient also flows through the mean and through rstd") {
    KnTensor *x = shown("x", floats(KN_SHAPE(4), 1, 1, 5, 5));
    KnTensor *grad = shown("grad", floats(KN_SHAPE(4), 8, 0, 0, 0));
    Norm norm = differentiate(normalise(true, x, NULL, NULL, 1e-9F), grad, GRAD_X);
    suspect("statistics-held-constant", floats(KN_SHAPE(4), 4, 0, 0, 0));
    suspect("statistics-held-constant", floats(KN_SHAPE(4), 3, -1, -1, -1));
    suspect("statistics-held-constant", floats(KN_SHAPE(4), 3, -1, 1, 1));
    expect_tensor(norm.grad_x, floats(KN_SHAPE(4), 2, -2, 0, 0));
}

EXAMPLE(norm_gradient, "RMS norm has no mean for the gradient to flow through") {
    KnTensor *x = shown("x", floats(KN_SHAPE(4), -2, -2, 2, 2));
    KnTensor *grad = shown("grad", floats(KN_SHAPE(4), 8, 0, 0, 0));
    Norm norm = differentiate(normalise(false, x, NULL, NULL, 1e-9F), grad, GRAD_X);
    suspect("rms-gradient-centred", floats(KN_SHAPE(4), 2, -2, 0, 0));
    expect_tensor(norm.grad_x, floats(KN_SHAPE(4), 3, -1, 1, 1));
}

EXAMPLE(norm_gradient, "a large mean does not spoil the gradients") {
    KnTensor *x = shown("x", floats(KN_SHAPE(4), 9998, 9998, 10002, 10002));
    KnTensor *grad = shown("grad", floats(KN_SHAPE(4), 0.8, 0, 0, 0));
    Norm norm = differentiate(normalise(true, x, NULL, NULL, 1e-9F), grad, ALL_GRADS);
    const Tolerance roughly = {5e-3, 0};
    expect_tensor_within(norm.grad_x, floats(KN_SHAPE(4), 0.2, -0.2, 0, 0), roughly);
    expect_tensor_within(norm.grad_weight, floats(KN_SHAPE(4), -0.8, 0, 0, 0), roughly);
}

TORCH(norm_gradient, "norm", "the kernel's gradients match PyTorch") {
    Norm norm = torch_norm();
    norm = differentiate(norm, shown("grad", torch_tensor("upstream")), ALL_GRADS);
    if (norm.weight)
        expect_torch(norm.grad_weight, "grad_weight");
    if (norm.bias)
        expect_torch(norm.grad_bias, "grad_bias");
    expect_torch(norm.grad_x, "grad_x");
}

// The slope of sum(grad × out) along element i of x, from the forward kernel.
static double slope_along(Norm norm, const KnTensor *grad, int64_t i) {
    const double step = 1.0 / 128;
    double x = get(norm.x, i), slope = 0;
    for (int side = -1; side <= 1; side += 2) {
        set(norm.x, i, x + side * step);
        kn_row_norm_cpu(norm.out, norm.mean, norm.rstd, norm.x, norm.weight, NULL, norm.eps);
        for (int64_t k = 0; k < elements(grad->shape); k++)
            slope += side * get(grad, k) * get(norm.out, k) / (2 * step);
    }
    set(norm.x, i, x);
    return slope;
}

SEEDED(norm_gradient, "each gradient can be had alone, and x's fits a finite difference") {
    Norm norm = draw_norm();
    KnTensor *grad = shown("grad", draw_tensor(.shape = norm.x->shape, .layout = ROW_MAJOR));
    Norm all = differentiate(norm, grad, ALL_GRADS);
    KnTensor *grad_x_alone = differentiate(norm, grad, GRAD_X).grad_x;
    KnTensor *grad_weight_alone = differentiate(norm, grad, GRAD_WEIGHT).grad_weight;
    KnTensor *grad_bias_alone = differentiate(norm, grad, GRAD_BIAS).grad_bias;
    expect_tensor(grad_x_alone, emit("grad_x", all.grad_x));
    expect_tensor(grad_weight_alone, emit("grad_weight", all.grad_weight));
    expect_tensor(grad_bias_alone, emit("grad_bias", all.grad_bias));
    if (elements(grad->shape) == 0)
        return;
    int i = draw_int(0, (int)elements(grad->shape) - 1);
    check_number(SITE(kn_scope_format("element %d of grad_x", i)), get(all.grad_x, i),
                 slope_along(norm, grad, i), (Tolerance){1e-2, 1e-2});
}

// norm_ops

static KnTensor *norm_of(KnTensors inputs, void *centred) {
    return *(bool *)centred ? kn_layer_norm(inputs.at[0], inputs.at[1], inputs.at[2], 0.25F)
                            : kn_rms_norm(inputs.at[0], inputs.at[1], 0.25F);
}

EXAMPLE(norm_ops, "each op is one node") {
    KnTensor *x = leaf(shown("x", floats(KN_SHAPE(2), 1, 7)));
    KnTensor *weight = leaf(shown("weight", floats(KN_SHAPE(2), 5, 10)));
    KnTensor *bias = leaf(shown("bias", floats(KN_SHAPE(2), 100, 200)));
    expect_tensor(kn_layer_norm(x, weight, bias, 1e-9F), floats(KN_SHAPE(2), 95, 210));
    expect_tensor(kn_rms_norm(x, weight, 1e-9F), floats(KN_SHAPE(2), 1, 14));
    expect_fused(kn_layer_norm(x, weight, bias, 1e-9F));
    expect_fused(kn_rms_norm(x, weight, 1e-9F));
}

EXAMPLE(norm_ops, "x and the gradient may have any strides") {
    KnTensor *x = leaf(shown("x", column_major(floats(KN_SHAPE(2, 4), 1, 1, 5, 5, 0, 2, 0, 2))));
    hint("strides-reach-kernel");
    KnTensor *out = kn_layer_norm(x, NULL, NULL, 1e-9F);
    expect_tensor(out, floats(KN_SHAPE(2, 4), -1, -1, 1, 1, -1, 1, -1, 1));
    backward_from(out, column_major(floats(KN_SHAPE(2, 4), 8, 0, 0, 0, 2, 0, 0, 0)));
    expect_tensor(gradient_of(x), floats(KN_SHAPE(2, 4), 2, -2, 0, 0, 1, 0, -1, 0));
}

static KnTensor *with_gaps(const KnTensor *vector) {
    return assign(strided(vector->shape, KN_FLOAT32, KN_INDEX(2), 0), vector);
}

EXAMPLE(norm_ops, "the weight and the bias may have any strides too, in both passes") {
    KnShape shape = KN_SHAPE(2, 4);
    KnTensor *x = leaf(shown("x", column_major(floats(shape, 1, 1, 5, 5, 0, 2, 0, 2))));
    KnTensor *weight = shown("weight", with_gaps(floats(KN_SHAPE(4), 2, 4, 1, 3)));
    KnTensor *bias = shown("bias", with_gaps(floats(KN_SHAPE(4), 10, 20, 30, 40)));
    hint("strides-reach-kernel");
    KnTensor *out = kn_layer_norm(x, weight, bias, 1e-9F);
    expect_tensor(out, floats(shape, 8, 16, 31, 43, 8, 24, 29, 43));
    backward_from(out, floats(shape, 0, 2, 0, 0, 1, 0, 0, 0));
    expect_tensor(gradient_of(x), floats(shape, -2, 2, 0, 0, 1, 0, -1, 0));
}

EXAMPLE(norm_ops, "the ops copy nothing contiguous, and make only the gradients that are needed") {
    KnTensor *x = large("x", KN_SHAPE(100, 80)), *weight = leaf(large("weight", KN_SHAPE(80)));
    given("only the weight requires a gradient");
    int64_t before = begin_peak();
    KnTensor *out = kn_layer_norm(x, weight, NULL, 1e-5F);
    expect_bytes("the most that kn_layer_norm added", peak_above(before), 8200);
    hint("needless-gradient");
    before = begin_peak();
    kn_backward_with(out, x);
    expect_bytes("the most that the backward pass added", peak_above(before), 80);
}

EXAMPLE(norm_ops, "the graph keeps neither the result nor the bias") {
    KnTensor *x = leaf(large("x", KN_SHAPE(100, 80)));
    given("each op's result is freed, but its node is kept");
    hint("norm-saves-too-much");
    int64_t before = live_bytes();
    for (int i = 0; i < 2; i++) {
        KnScope scope = kn_scope_open();
        kn_scope_return(scope, norm_of(KN_TENSORS(x, NULL, NULL), &(bool){i == 0})->node);
    }
    expect_bytes("live in the two nodes", live_bytes() - before, 400);
    forget_given();
    KnTensor *vector = leaf(counting(KN_SHAPE(3)));
    expect(!keeps_input(norm_of, KN_TENSORS(vector, vector, vector), &(bool){true}, 2),
           "kn_layer_norm's node keeps the bias");
}

EXAMPLE(norm_ops, "a copy that was made of x is gone when the op returns") {
    KnTensor *x = kn_raw_transpose(kn_zeros(KN_SHAPE(100, 80)), 0, 1);
    given("x is a transposed (80, 100), and requires no gradient");
    hint("temporaries-left");
    int64_t before = live_bytes();
    kn_layer_norm(x, NULL, NULL, 1e-5F);
    kn_rms_norm(x, NULL, 1e-5F);
    expect_bytes("live after kn_layer_norm and kn_rms_norm", live_bytes() - before, 16000);
}

EXAMPLE(norm_ops, "wrong shapes, dtypes and eps fail") {
    KnTensor *x = shown("x", counting(KN_SHAPE(2, 3))), *whole_numbers = ints(KN_SHAPE(3), 1, 2, 3);
    expect_failure(kn_layer_norm(scalar(1), NULL, NULL, 1e-5F), "");
    expect_failure(kn_layer_norm(counting(KN_SHAPE(2, 0)), NULL, NULL, 1e-5F), "(2, 0)");
    expect_failure(kn_layer_norm(x, counting(KN_SHAPE(2)), NULL, 1e-5F), "");
    expect_failure(kn_layer_norm(x, NULL, counting(KN_SHAPE(1, 3)), 1e-5F), "(1, 3)");
    expect_failure(kn_layer_norm(whole_numbers, NULL, NULL, 1e-5F), "");
    expect_failure(kn_layer_norm(x, whole_numbers, NULL, 1e-5F), "");
    expect_failure(kn_layer_norm(x, NULL, whole_numbers, 1e-5F), "");
    expect_failure(kn_layer_norm(x, NULL, NULL, 0), "");
    expect_failure(kn_rms_norm(scalar(1), NULL, 1e-5F), "");
    expect_failure(kn_rms_norm(x, counting(KN_SHAPE(4)), 1e-5F), "");
    expect_failure(kn_rms_norm(whole_numbers, NULL, 1e-5F), "");
    expect_failure(kn_rms_norm(x, NULL, -1), "");
}

TORCH(norm_ops, "norm", "both ops and their gradients match PyTorch") {
    KnTensor *x = torch_leaf("x"), *weight = torch_leaf("weight"), *bias = torch_leaf("bias");
    float eps = (float)torch_number("eps");
    if (torch_int("centred"))
        expect_torch_gradients(kn_layer_norm(x, weight, bias, eps));
    else
        expect_torch_gradients(kn_rms_norm(x, weight, eps));
}

EXAMPLE(norm_ops, "a large mean that no float holds exactly does not spoil the spread") {
    KnTensor *x = shown("x", floats(KN_SHAPE(3), 4000, 4001, 4003));
    Tolerance loose = {.absolute = 5e-3};
    expect_tensor_within(kn_layer_norm(x, NULL, NULL, 1e-5F),
                         floats(KN_SHAPE(3), -1.069, -0.2673, 1.3363), loose);
}

SEEDED(norm_ops, "any layout gives the kernel's result, and gradients that fit it") {
    bool centred = draw_bool();
    int64_t n = draw_int(1, 4);
    given("kn_%s_norm, with eps = 0.25", centred ? "layer" : "rms");
    KnTensor *x = shown("x", draw_tensor(.shape = draw_rows(n, 2), .layout = NO_REPEATS));
    KnTensor *weight = draw_vector("weight", n, NO_REPEATS);
    KnTensors inputs = KN_TENSORS(x, weight, centred ? draw_vector("bias", n, NO_REPEATS) : NULL);
    KnTensor *copies[3];
    for (int i = 0; i < 3; i++)
        copies[i] = inputs.at[i] ? copy_of(inputs.at[i]) : NULL;
    hint("strides-reach-kernel");
    KnTensor *out = norm_of(inputs, &centred);
    expect_tensor(out, norm_of((KnTensors){3, copies}, &centred));
    hint(NULL);
    if (case_number() % 4 >= 2) // finite differences are slow
        expect_gradients(norm_of, inputs, &centred);
}

// norm_layers

EXAMPLE(norm_layers, "the weight starts as ones, the bias as zeros, and eps as in PyTorch") {
    KnModule *layer_norm = kn_layer_norm_new(2, (KnNormOptions){0});
    KnModule *rms_norm = kn_rms_norm_new(2, (KnNormOptions){0});
    given("both have size 2 and the default options");
    expect_text(layer_norm->type, "LayerNorm");
    expect_text(rms_norm->type, "RMSNorm");
    expect_text(names_in(layer_norm->parameters), "weight, bias");
    expect_text(names_in(rms_norm->parameters), "weight");
    expect_tensor(kn_get_parameter(layer_norm, "weight"), floats(KN_SHAPE(2), 1, 1));
    expect_tensor(kn_get_parameter(layer_norm, "bias"), floats(KN_SHAPE(2), 0, 0));
    expect_tensor(kn_get_parameter(rms_norm, "weight"), floats(KN_SHAPE(2), 1, 1));
    expect_number_within(((KnNorm *)layer_norm)->eps, 1e-5F, EXACT);
    expect_number_within(((KnNorm *)rms_norm)->eps, FLT_EPSILON, EXACT);
    expect_int(((KnNorm *)layer_norm)->size, 2);
    hint("temporaries-left");
    expect_int(kn_references(kn_get_parameter(layer_norm, "bias")), 1);
    expect_int(kn_references(kn_get_parameter(rms_norm, "weight")), 1);
}

EXAMPLE(norm_layers, "a wrong size or eps fails, even with no parameters") {
    const KnNormOptions defaults = {0}, negative_eps = {.eps = -1}, bare = {.no_affine = true};
    KnTensor *x = shown("x", counting(KN_SHAPE(2, 3)));
    expect_failure(kn_layer_norm_new(0, defaults), "");
    expect_failure(kn_rms_norm_new(0, defaults), "");
    expect_failure(kn_layer_norm_new(2, negative_eps), "");
    expect_failure(kn_rms_norm_new(2, negative_eps), "");
    KnModule *layer_norm_of_2 = kn_layer_norm_new(2, bare),
             *rms_norm_of_2 = kn_rms_norm_new(2, bare);
    expect_failure(kn_forward(layer_norm_of_2, x), "");
    expect_failure(kn_forward(rms_norm_of_2, x), "");
    expect_failure(kn_forward(rms_norm_of_2, scalar(1)), "");
}

// Gives the layer a drawn parameter in place of the one that it has, if it has one.
static KnTensor *replace(KnModule *layer, const char *name, int64_t n) {
    if (!kn_dict_get(layer->parameters, name))
        return NULL;
    return kn_register_parameter(layer, name, shown(name, draw_tensor(.shape = KN_SHAPE(n))));
}

SEEDED(norm_layers, "the layers follow their options, and use the parameters that they have now") {
    bool centred = draw_bool();
    int64_t n = draw_size();
    KnNormOptions options = {.eps = 0.25F, .no_affine = draw_int(0, 2) == 0};
    options.no_bias = draw_bool();
    given("kn_%s_norm_new(%d, {.eps = 0.25, .no_affine = %d, .no_bias = %d})",
          centred ? "layer" : "rms", (int)n, options.no_affine, options.no_bias);
    KnModule *layer = (centred ? kn_layer_norm_new : kn_rms_norm_new)(n, options);
    const char *affine = centred && !options.no_bias ? "weight, bias" : "weight";
    expect_text(names_in(layer->parameters), options.no_affine ? "" : affine);
    KnTensor *weight = replace(layer, "weight", n), *bias = replace(layer, "bias", n);
    KnTensor *x = shown("x", draw_tensor(.shape = draw_rows(n, 2)));
    KnTensor *out = emit("out", kn_forward(layer, x));
    expect_tensor(out, norm_of(KN_TENSORS(x, weight, bias), &centred));
}
