#include "samples.h"

static KnTensor *blank(KnShape shape) {
    return kn_empty(shape, KN_FLOAT32, test_device());
}

// random

EXAMPLE(random, "uniform and normal overwrite the tensor that they are given") {
    KnTensor *t = blank(KN_SHAPE(4000));
    given("kn_init_uniform(t, 1, 4), on 4000 elements");
    expect_bool(kn_init_uniform(t, 1, 4) == t, true);
    expect_drawn(t, UNIFORM, 2.5, 0.75);
    given("then kn_init_normal(t, -1, 3)");
    expect_bool(kn_init_normal(t, -1, 3) == t, true);
    expect_drawn(t, NORMAL, -1, 9);
}

EXAMPLE(random, "a leaf stays a leaf, and a spread of 0 is allowed") {
    KnTensor *t = writable(leaf(shown("t", counting(KN_SHAPE(2)))));
    expect_tensor(kn_init_uniform(t, 3, 3), floats(KN_SHAPE(2), 3, 3));
    expect_tensor(kn_init_normal(t, 5, 0), floats(KN_SHAPE(2), 5, 5));
    expect(t->requires_grad && !t->node, "t should still require a gradient, and have no node");
}

EXAMPLE(random, "a wrong range, dtype or layout fails") {
    KnTensor *t = blank(KN_SHAPE(2, 3)), *transposed = kn_raw_transpose(t, 0, 1);
    expect_failure(kn_init_uniform(t, 2, 1), "");
    expect_failure(kn_init_normal(t, 0, -1), "");
    expect_failure(kn_init_uniform(transposed, 0, 1), "");
    expect_failure(kn_init_normal(transposed, 0, 1), "");
    expect_failure(kn_init_uniform(kn_arange(4), 0, 1), "");
    expect_failure(kn_init_normal(kn_arange(4), 0, 1), "");
}

static int count_shared(const KnTensor *a, const KnTensor *b) {
    int shared = 0;
    for (int64_t i = 0; i < elements(a->shape); i++)
        shared += get(a, i) == get(b, 0) || get(a, i) == get(b, 1);
    return shared;
}

SEEDED(random, "each call draws new values, and the same seed brings them back") {
    bool uniform = draw_bool();
    KnTensor *(*init)(KnTensor *, float, float) = uniform ? kn_init_uniform : kn_init_normal;
    KnShape shape = KN_SHAPE(draw_int(3, 9));
    KnTensor *first = writable(draw_tensor(.shape = shape, .layout = ROW_MAJOR));
    given("kn_init_%s(t, 0, 1), twice", uniform ? "uniform" : "normal");
    KnRandom start = kn_get_rng_state();
    shown("first", init(first, 0, 1));
    KnTensor *second = shown("second", init(blank(shape), 0, 1));
    hint("same-draws");
    expect(count_shared(first, second) < 2, "the second call repeats values of the first");
    kn_set_rng_state(start);
    KnTensor *after_reseeding = init(blank(shape), 0, 1);
    expect_tensor_within(after_reseeding, first, EXACT);
    emit_number("elements", (double)elements(after_reseeding->shape));
}

// scaled

EXAMPLE(scaled, "a weight is (out, in), and a window multiplies both fans") {
    hint("fans-swapped");
    expect_int(kn_fan(KN_SHAPE(10, 784), KN_FAN_IN), 784);
    expect_int(kn_fan(KN_SHAPE(10, 784), KN_FAN_OUT), 10);
    hint("window-ignored");
    expect_int(kn_fan(KN_SHAPE(16, 3, 5, 5), KN_FAN_IN), 75);
    expect_int(kn_fan(KN_SHAPE(16, 3, 5, 5), KN_FAN_OUT), 400);
}

EXAMPLE(scaled, "Xavier gives a (40, 120) weight the variance 2 / 160") {
    KnTensor *t = blank(KN_SHAPE(40, 120));
    given("kn_init_xavier_normal(t, 1)");
    expect_bool(kn_init_xavier_normal(t, 1) == t, true);
    expect_drawn(t, NORMAL, 0, 2.0 / 160);
    forget_given();
    given("kn_init_xavier_uniform(t, 1)");
    expect_bool(kn_init_xavier_uniform(t, 1) == t, true);
    hint("bound-is-not-std");
    expect_drawn(t, UNIFORM, 0, 2.0 / 160);
}

EXAMPLE(scaled,
        "Kaiming gives a (20, 50) weight the variance 2 / 50, or a tenth for a slope of 3") {
    KnTensor *t = blank(KN_SHAPE(20, 50));
    given("kn_init_kaiming_normal(t, 0, KN_FAN_IN)");
    expect_drawn(kn_init_kaiming_normal(t, 0, KN_FAN_IN), NORMAL, 0, 2.0 / 50);
    forget_given();
    given("kn_init_kaiming_normal(t, 3, KN_FAN_IN)");
    hint("slope-not-squared");
    expect_drawn(kn_init_kaiming_normal(t, 3, KN_FAN_IN), NORMAL, 0, 2.0 / 500);
}

EXAMPLE(scaled, "a weight may be empty, but needs two dimensions") {
    KnTensor *empty = blank(KN_SHAPE(0, 3)), *vector = blank(KN_SHAPE(7));
    expect_int(kn_fan(empty->shape, KN_FAN_IN), 3);
    expect_int(kn_fan(empty->shape, KN_FAN_OUT), 0);
    expect_bool(kn_init_kaiming_uniform(empty, 0, KN_FAN_OUT) == empty, true);
    expect_bool(kn_init_kaiming_normal(empty, 0, KN_FAN_OUT) == empty, true);
    expect_failure(kn_fan(KN_SHAPE(7), KN_FAN_OUT), "(7");
    expect_failure(kn_init_xavier_uniform(vector, 1), "(7");
    expect_failure(kn_init_xavier_normal(vector, 1), "(7");
    expect_failure(kn_init_kaiming_uniform(vector, 0, KN_FAN_IN), "(7");
    expect_failure(kn_init_kaiming_normal(vector, 0, KN_FAN_IN), "(7");
}

static KnTensor *initialised(KnTensor *t, bool xavier, Bell bell, float setting, KnFanMode mode) {
    if (xavier)
        return (bell == UNIFORM ? kn_init_xavier_uniform : kn_init_xavier_normal)(t, setting);
    return (bell == UNIFORM ? kn_init_kaiming_uniform : kn_init_kaiming_normal)(t, setting, mode);
}

TORCH(scaled, "scaled", "the variances match PyTorch's") {
    bool xavier = torch_has("gain");
    Bell bell = strstr(torch_text("function"), "uniform") ? UNIFORM : NORMAL;
    KnFanMode mode = xavier || strcmp(torch_text("mode"), "fan_in") == 0 ? KN_FAN_IN : KN_FAN_OUT;
    KnTensor *t = blank(torch_shape("shape"));
    initialised(t, xavier, bell, (float)torch_number(xavier ? "gain" : "slope"), mode);
    expect_drawn(t, bell, 0, torch_number("out_variance"));
}

SEEDED(scaled, "the fans count the weights of one output and of one input") {
    KnShape shape = draw_shape(2, 5);
    given("shape = %s", kn_shape_text(shape).text);
    int64_t fan_in = kn_fan(shape, KN_FAN_IN), fan_out = kn_fan(shape, KN_FAN_OUT);
    expect_int(fan_in, elements(shape) / shape.size[0]);
    expect_int(fan_out, elements(shape) / shape.size[1]);
    emit_number("fan in", (double)fan_in);
    emit_number("fan out", (double)fan_out);
}
