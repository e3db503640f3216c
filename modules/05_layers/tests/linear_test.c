#include <stdio.h>

#include "samples.h"

static KnTensor *linear_of(KnTensors inputs, void *context) {
    (void)context;
    return kn_linear(inputs.at[0], inputs.at[1], inputs.at[2]);
}

// linear

EXAMPLE(linear, "each output is a row of the weight times x, plus its bias") {
    KnTensor *x = shown("x", floats(KN_SHAPE(1, 2), 1, 2));
    KnTensor *weight = shown("weight", floats(KN_SHAPE(2, 2), 1, 0, 3, -1));
    KnTensor *bias = shown("bias", floats(KN_SHAPE(2), 10, 20));
    suspect("weight-not-transposed", floats(KN_SHAPE(1, 2), 7, -2));
    expect_tensor(kn_linear(x, weight, NULL), floats(KN_SHAPE(1, 2), 1, 1));
    suspect("bias-overwritten", floats(KN_SHAPE(1, 2), 1, 1));
    expect_tensor(kn_linear(x, weight, bias), floats(KN_SHAPE(1, 2), 11, 21));
}

EXAMPLE(linear, "the kernel writes every element, reads any strides and leaves nothing behind") {
    use_device(KN_CPU);
    KnTensor *x = shown("x", kn_raw_transpose(floats(KN_SHAPE(2, 2), 1, 3, 2, 4), 0, 1));
    KnTensor *weight = shown("weight", floats(KN_SHAPE(2, 2), 1, 0, 3, -1));
    KnTensor *bias = shown("bias", kn_raw_slice(floats(KN_SHAPE(3), 10, 0, 20), 0, 0, 3, 2));
    KnTensor *out = writable(filled(KN_SHAPE(2, 2), KN_FLOAT32, NAN));
    kn_linear_cpu(out, x, weight, NULL);
    expect_tensor(out, floats(KN_SHAPE(2, 2), 1, 1, 3, 5));
    int64_t before = live_bytes();
    kn_linear_cpu(out, x, weight, bias);
    int64_t left = live_bytes() - before;
    expect_tensor(out, floats(KN_SHAPE(2, 2), 11, 21, 13, 25));
    hint("temporaries-left");
    expect(left == 0, "kn_linear_cpu left %lld bytes live", (long long)left);
}

enum { NAMES = 80 };

static void note_kernel(void *names, const KnLaunch *launch) {
    size_t used = strlen(names);
    snprintf((char *)names + used, NAMES - used, "%s%s", used ? ", " : "", launch->kernel);
}

EXAMPLE(linear, "the op is one launch, of its own kernel") {
    KnTensor *x = counting(KN_SHAPE(2, 3)), *weight = counting(KN_SHAPE(4, 3));
    KnTensor *bias = counting(KN_SHAPE(4));
    char launched[NAMES] = "";
    KnObserver observer = {.after = note_kernel, .context = launched};
    kn_add_observer(&observer);
    kn_linear(x, weight, bias);
    kn_remove_observer(&observer);
    expect_text(launched, "linear");
}

EXAMPLE(linear, "one node gives all three gradients, summed over the rows") {
    KnTensor *x = leaf(shown("x", floats(KN_SHAPE(2, 1, 3), 1, 2, 3, 4, 5, 6)));
    KnTensor *weight = leaf(shown("weight", floats(KN_SHAPE(2, 3), 1, 0, -1, 2, 1, 0)));
    KnTensor *bias = leaf(shown("bias", floats(KN_SHAPE(2), 10, 20)));
    KnTensor *out = kn_linear(x, weight, bias);
    expect_tensor(out, floats(KN_SHAPE(2, 1, 2), 8, 24, 8, 33));
    expect_fused(out);
    backward_from(out, floats(KN_SHAPE(2, 1, 2), 1, 0, 1, 2));
    expect_tensor(gradient_of(x), floats(KN_SHAPE(2, 1, 3), 1, 0, -1, 5, 2, -1));
    expect_tensor(gradient_of(weight), floats(KN_SHAPE(2, 3), 5, 7, 9, 8, 10, 12));
    expect_tensor(gradient_of(bias), floats(KN_SHAPE(2), 2, 2));
}

EXAMPLE(linear, "the bias's gradient counts every row of a large batch") {
    const KnShape shapes[] = {KN_SHAPE(256, 2), KN_SHAPE(257, 2), KN_SHAPE(3, 256)};
    for (int i = 0; i < 3; i++) {
        int64_t rows = shapes[i].size[0], outputs = shapes[i].size[1];
        forget_given();
        given("the result is %s, and its gradient counts from 0", kn_shape_text(shapes[i]).text);
        KnTensor *bias = leaf(counting(KN_SHAPE(outputs)));
        KnTensor *out =
            kn_linear(counting(KN_SHAPE(rows, 1)), counting(KN_SHAPE(outputs, 1)), bias);
        backward_from(out, counting(shapes[i]));
        KnTensor *want = writable(counting(bias->shape));
        for (int64_t j = 0; j < outputs; j++)
            set(want, j, (double)(rows * (outputs * (rows - 1) + 2 * j)) / 2);
        expect_tensor(gradient_of(bias), want);
    }
}

EXAMPLE(linear, "the forward pass makes its result and nothing else") {
    KnTensor *x = large("x", KN_SHAPE(2, 1000, 4)), *weight = leaf(large("weight", KN_SHAPE(4, 4)));
    KnTensor *bias = large("bias", KN_SHAPE(4));
    hint("linear-copies");
    int64_t before = allocated_bytes();
    kn_linear(x, weight, bias);
    expect_bytes("allocated by kn_linear", allocated_bytes() - before, 8000);
}

// Checks the bytes that both passes allocate, with a weight that needs a gradient or an x that
// does.
static void expect_one_gradient(KnShape x_shape, int64_t outputs, bool of_weight) {
    KnShape out_shape = ending_in(x_shape, outputs);
    KnTensor *upstream = kn_zeros(out_shape);
    forget_given();
    KnTensor *x = large("x", x_shape),
             *weight = large("weight", KN_SHAPE(outputs, x_shape.size[2]));
    KnTensor *wanted = leaf(of_weight ? weight : x);
    given("only %s requires a gradient", of_weight ? "the weight" : "x");
    int64_t before = allocated_bytes();
    kn_backward_with(kn_linear(x, weight, NULL), upstream);
    expect_bytes("allocated by the forward and backward passes", allocated_bytes() - before,
                 elements(out_shape) + elements(wanted->shape));
}

EXAMPLE(linear, "only the gradients that are needed are made, and each only once") {
    hint("needless-gradient");
    expect_one_gradient(KN_SHAPE(2, 1, 100), 80, false);
    expect_one_gradient(KN_SHAPE(2, 1000, 4), 4, true);
    hint("linear-copies");
    expect_one_gradient(KN_SHAPE(2, 1, 100), 80, true);
    expect_one_gradient(KN_SHAPE(2, 1000, 4), 4, false);
}

EXAMPLE(linear, "a frozen bias costs no gradient") {
    KnTensor *x = leaf(large("x", KN_SHAPE(1, 1))), *weight = large("weight", KN_SHAPE(4000, 1));
    KnTensor *bias = large("bias", KN_SHAPE(4000)), *upstream = kn_zeros(KN_SHAPE(1, 4000));
    given("only x requires a gradient");
    KnTensor *out = kn_linear(x, weight, bias);
    hint("needless-gradient");
    int64_t before = allocated_bytes();
    kn_backward_with(out, upstream);
    expect_bytes("allocated by the backward pass", allocated_bytes() - before, 1);
}

EXAMPLE(linear, "x is saved only for the weight's gradient, and the weight only for x's") {
    KnTensor *x = counting(KN_SHAPE(2, 3)), *weight = counting(KN_SHAPE(4, 3));
    KnTensors inputs = KN_TENSORS(x, weight, leaf(counting(KN_SHAPE(4))));
    hint("saves-too-much");
    x->requires_grad = true;
    expect(!keeps_input(linear_of, inputs, NULL, 0), "the weight is frozen, but x is kept");
    x->requires_grad = false;
    weight->requires_grad = true;
    expect(!keeps_input(linear_of, inputs, NULL, 1), "x needs no gradient, but the weight is kept");
}

EXAMPLE(linear, "a copy that was made of x is gone when the op returns") {
    KnTensor *x = kn_raw_transpose(kn_zeros(KN_SHAPE(2, 1000, 4)), 0, 1);
    KnTensor *weight = kn_zeros(KN_SHAPE(1, 4));
    given("x is a transposed (1000, 2, 4), the weight is (1, 4), and nothing requires a gradient");
    hint("temporaries-left");
    int64_t before = live_bytes();
    kn_linear(x, weight, NULL);
    expect_bytes("live after kn_linear", live_bytes() - before, 2000);
}

EXAMPLE(linear, "shapes that do not fit, and other dtypes, fail") {
    KnTensor *x = shown("x", counting(KN_SHAPE(2, 3)));
    KnTensor *weight = shown("weight", counting(KN_SHAPE(4, 3)));
    expect_failure(kn_linear(x, counting(KN_SHAPE(3, 4)), NULL), "(3, 4)");
    expect_failure(kn_linear(counting(KN_SHAPE(3, 2)), weight, NULL), "(3, 2)");
    expect_failure(kn_linear(x, counting(KN_SHAPE(3, 3, 3)), NULL), "(3, 3, 3)");
    expect_failure(kn_linear(x, counting(KN_SHAPE(3)), NULL), "");
    expect_failure(kn_linear(scalar(1), counting(KN_SHAPE(1, 1)), NULL), "");
    expect_failure(kn_linear(x, weight, counting(KN_SHAPE(1))), "");
    expect_failure(kn_linear(x, weight, counting(KN_SHAPE(1, 4))), "(1, 4)");
    expect_failure(kn_linear(filled(x->shape, KN_INT64, 1), weight, NULL), "");
    expect_failure(kn_linear(x, filled(weight->shape, KN_INT64, 1), NULL), "");
    expect_failure(kn_linear(x, weight, ints(KN_SHAPE(4), 1, 2, 3, 4)), "");
}

TORCH(linear, "linear", "linear and its gradients match PyTorch") {
    KnTensor *x = torch_leaf("x"), *weight = torch_leaf("weight");
    expect_torch_gradients(kn_linear(x, weight, torch_leaf("bias")));
}

SEEDED(linear, "any layout gives the sums of the definition, and gradients that fit them") {
    int64_t in = draw_int(1, 3), outputs = draw_int(1, 3);
    KnTensor *x = shown("x", draw_tensor(.shape = draw_rows(in, 4), .layout = NO_REPEATS));
    KnTensor *weight =
        shown("weight", draw_tensor(.shape = KN_SHAPE(outputs, in), .layout = NO_REPEATS));
    KnTensor *bias = draw_bool() ? NULL : shown("bias", draw_layout(counting(KN_SHAPE(outputs))));
    KnTensor *sums = filled(ending_in(x->shape, outputs), KN_FLOAT32, 0);
    for (int64_t i = 0; i < elements(sums->shape); i++) {
        double sum = bias ? get(bias, i % outputs) : 0;
        for (int64_t k = 0; k < in; k++)
            sum += get(x, i / outputs * in + k) * get(weight, i % outputs * in + k);
        set(sums, i, sum);
    }
    expect_tensor(kn_linear(x, weight, bias), sums);
    if (case_number() % 8 >= 6 || case_number() < 4) // finite differences are slow
        expect_gradients(linear_of, KN_TENSORS(x, weight, bias), NULL);
}

// linear_layer

EXAMPLE(linear_layer, "the layer has a weight of (out, in), and a bias if asked") {
    KnModule *layer = kn_linear_new(3, 2, true), *without_bias = kn_linear_new(3, 2, false);
    given("kn_linear_new(3, 2, ...)");
    expect_text(layer->type, "Linear");
    expect_text(names_in(layer->parameters), "weight, bias");
    expect_text(names_in(without_bias->parameters), "weight");
    const KnTensor *weight = kn_get_parameter(layer, "weight");
    const KnTensor *bias = kn_get_parameter(layer, "bias");
    expect_shape(weight->shape, KN_SHAPE(2, 3));
    expect_shape(bias->shape, KN_SHAPE(2));
    expect(is_row_major(weight), "the weight's strides are not row-major");
    hint("temporaries-left");
    expect_int(kn_references(weight), 1);
    expect_int(kn_references(bias), 1);
}

EXAMPLE(linear_layer, "weight and bias start uniform within 1 / sqrt(in)") {
    KnModule *layer = kn_linear_new(4, 1000, true);
    given("kn_linear_new(4, 1000, true): the weight");
    expect_drawn(kn_get_parameter(layer, "weight"), UNIFORM, 0, 0.25 / 3);
    given("was right; now the bias");
    expect_drawn(kn_get_parameter(layer, "bias"), UNIFORM, 0, 0.25 / 3);
}

EXAMPLE(linear_layer, "two layers that share a weight add their gradients in it") {
    KnModule *first = kn_linear_new(1, 1, false), *second = kn_linear_new(1, 1, false);
    KnTensor *weight = kn_register_parameter(first, "weight", floats(KN_SHAPE(1, 1), 3));
    kn_register_parameter(second, "weight", weight);
    given("the weight [[3]] is registered in two layers, and x = [2] passes through both");
    hint("parameter-remembered");
    KnTensor *out = kn_forward(second, kn_forward(first, floats(KN_SHAPE(1), 2)));
    expect_tensor(out, floats(KN_SHAPE(1), 18));
    backward_from(out, floats(KN_SHAPE(1), 1));
    expect_tensor(gradient_of(weight), floats(KN_SHAPE(1, 1), 12));
}

EXAMPLE(linear_layer, "a size below 1 fails") {
    expect_failure(kn_linear_new(0, 2, true), "");
    expect_failure(kn_linear_new(2, 0, true), "");
}

SEEDED(linear_layer, "the layer uses whatever weight and bias it has now, of any size") {
    bool had_bias = draw_bool();
    KnModule *layer = kn_linear_new(2, 2, had_bias);
    int64_t in = draw_size(), outputs = draw_int(1, 3);
    given("kn_linear_new(2, 2, %s), in which are registered:", had_bias ? "true" : "false");
    KnTensor *weight = shown("weight", draw_tensor(.shape = KN_SHAPE(outputs, in)));
    KnTensor *bias = shown("bias", draw_tensor(.shape = KN_SHAPE(outputs)));
    kn_register_parameter(layer, "weight", weight);
    kn_register_parameter(layer, "bias", bias); // in place of the layer's own, if it had one
    KnTensor *x = shown("x", draw_tensor(.shape = draw_rows(in, 2)));
    hint("parameter-remembered");
    KnTensor *out = emit("out", kn_forward(layer, x));
    expect_tensor(out, kn_linear(x, weight, bias));
}
