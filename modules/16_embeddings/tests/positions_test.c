#include "samples.h"

#define AT(tensor) ((KnExtras){.positions = (tensor)})

static KnTensor *draw_x(int64_t width) {
    int batch = draw_int(case_number() % 8 == 7 ? 0 : 1, 2);
    int tokens = draw_int(case_number() % 4 == 3 ? 0 : 1, 3);
    return shown("x", draw_tensor(.shape = KN_SHAPE(batch, tokens, width)));
}

// NULL, (T) or (B, T).
static KnTensor *draw_positions(const KnTensor *x, int highest) {
    int kind = draw_int(0, 2);
    const int64_t *size = x->shape.size;
    KnShape shape = kind == 1 ? KN_SHAPE(size[1]) : KN_SHAPE(size[0], size[1]);
    return kind ? shown("positions", draw_tensor(.shape = shape, KN_INT64, .high = highest)) : NULL;
}

// The position of the token to which element n of x belongs.
static int64_t position_at(const KnTensor *x, const KnTensor *positions, int64_t n) {
    int64_t token = n / x->shape.size[2];
    return positions ? (int64_t)get(positions, token % elements(positions->shape))
                     : token % x->shape.size[1];
}

// positions

EXAMPLE(positions, "with none given, the tokens stand at 0 to T - 1") {
    given("x is (2, 3, 4)");
    expect_tensor(kn_positions(counting(KN_SHAPE(2, 3, 4)), AT(NULL)), ints(KN_SHAPE(3), 0, 1, 2));
}

EXAMPLE(positions, "positions must fit x, and a cache needs them") {
    KnTensor *x = counting(KN_SHAPE(2, 3, 4));
    given("x is (2, 3, 4)");
    expect_failure(kn_positions(x, AT(ints(KN_SHAPE(1), 7))), "(1)");
    expect_failure(kn_positions(x, AT(filled(KN_SHAPE(3, 3), KN_INT64, 0))), "(3, 3)");
    expect_failure(kn_positions(x, AT(filled(KN_SHAPE(2, 1), KN_INT64, 0))), "(2, 1)");
    expect_failure(kn_positions(x, AT(counting(KN_SHAPE(3)))), "");
    expect_failure(kn_positions(counting(KN_SHAPE(3, 4)), AT(NULL)), "(3, 4)");
    expect_failure(kn_positions(x, (KnExtras){.cache = x}), "");
}

SEEDED(positions, "given positions come back as they are, and the default is on x's device") {
    KnTensor *x = draw_x(2), *positions = draw_positions(x, 9);
    KnExtras extras = {.positions = positions, .cache = positions && draw_bool() ? x : NULL};
    KnTensor *result = emit("result", kn_positions(x, extras));
    if (positions)
        expect_bool(result == positions, true);
    else
        expect_tensor(result, kn_raw_to(kn_arange(x->shape.size[1]), x->device));
}

// learned

static KnModule *learned_with(KnTensor *weight) {
    KnModule *layer = kn_learned_positions_new(1, 1);
    kn_register_parameter(layer, "weight", weight);
    return layer;
}

EXAMPLE(learned, "each token gets the row of its position") {
    KnModule *layer = learned_with(shown("weight", floats(KN_SHAPE(3, 1), 10, 20, 30)));
    KnTensor *x = shown("x", counting(KN_SHAPE(1, 2, 1)));
    expect_tensor(kn_forward(layer, x), floats(x->shape, 10, 21));
    KnExtras extras = AT(shown("then positions", ints(KN_SHAPE(2), 2, 0)));
    suspect("positions-ignored", floats(x->shape, 10, 21));
    expect_tensor(kn_forward_with(layer, x, extras), floats(x->shape, 30, 11));
}

EXAMPLE(learned, "the layer starts with a standard normal table") {
    KnModule *layer = kn_learned_positions_new(50, 40);
    expect_text(layer->type, "LearnedPositions");
    expect_new_table(layer);
}

EXAMPLE(learned, "too many tokens, or another width, are refused") {
    KnModule *layer = kn_learned_positions_new(3, 2);
    given("layer = kn_learned_positions_new(3, 2)");
    expect_failure(kn_forward(layer, counting(KN_SHAPE(1, 4, 2))), "3");
    expect_failure(kn_forward(layer, counting(KN_SHAPE(1, 2, 1))), "");
    expect_failure(kn_learned_positions_new(0, 2), "");
    expect_failure(kn_learned_positions_new(2, 0), "");
}

TORCH(learned, "learned", "the sum and its gradients are PyTorch's") {
    KnModule *layer = learned_with(torch_leaf("weight"));
    KnTensor *x = torch_leaf("x"), *out = kn_forward_with(layer, x, AT(torch_input("positions")));
    expect_torch_gradients(out);
}

SEEDED(learned, "positions may be left out, shared, or each sequence's own") {
    KnTensor *x = draw_x(2), *positions = draw_positions(x, 4), *want = copy_of(x);
    KnTensor *weight = shown("weight", draw_tensor(.shape = KN_SHAPE(5, 2)));
    for (int64_t n = 0; n < elements(x->shape); n++)
        set(want, n, get(x, n) + get(weight, 2 * position_at(x, positions, n) + n % 2));
    KnTensor *out = emit("out", kn_forward_with(learned_with(weight), x, AT(positions)));
    expect_tensor(out, want);
}

// sinusoids

EXAMPLE(sinusoids, "a row has the sines and then the cosines, fastest first") {
    KnTensor *positions = shown("positions", ints(KN_SHAPE(2), 0, 1));
    given("the kernel, with D = 4 and theta = 100");
    KnTensor *out = writable(filled(KN_SHAPE(2, 4), KN_FLOAT32, NAN));
    kn_sinusoids_cpu(out, positions, 100);
    suspect("exponent-not-doubled",
            floats(out->shape, 0, 0, 1, 1, sin(1), sin(sqrt(0.1)), cos(1), cos(sqrt(0.1))));
    suspect("exponent-in-integers", floats(out->shape, 0, 0, 1, 1, sin(1), sin(1), cos(1), cos(1)));
    expect_tensor(out, floats(out->shape, 0, 0, 1, 1, sin(1), sin(0.1), cos(1), cos(0.1)));
}

EXAMPLE(sinusoids, "far positions are as accurate as near ones") {
    KnTensor *position = shown("position", ints(KN_SCALAR, 999999));
    given("width 4 and theta = 10.1");
    double slow = 999999 / sqrt(10.1);
    hint("angle-in-float");
    KnTensor *waves = kn_sinusoids(position, 4, 10.1);
    expect_tensor_within(waves, VECTOR(sin(999999), sin(slow), cos(999999), cos(slow)),
                         ((Tolerance){.absolute = 1.1e-6}));
}

EXAMPLE(sinusoids, "the width is even, theta is positive, and positions are int64") {
    KnTensor *positions = ints(KN_SHAPE(1), 0);
    expect_int(kn_sinusoids(positions, 2, 0.5)->shape.size[1], 2);
    expect_failure(kn_sinusoids(positions, 3, 10), "");
    expect_failure(kn_sinusoids(positions, 0, 10), "");
    expect_failure(kn_sinusoids(positions, 2, 0), "");
    expect_failure(kn_sinusoids(positions, 2, NAN), "");
    expect_failure(kn_sinusoids(VECTOR(0, 0), 2, 10), "");
    expect_failure(kn_sinusoids(ints(KN_SHAPE(1, 1, 1, 1, 1, 1, 1, 1), 0), 2, 10), "");
}

TORCH(sinusoids, "sinusoids", "the waves are PyTorch's") {
    KnTensor *positions = torch_input("positions");
    expect_torch(kn_sinusoids(positions, torch_int("width"), torch_number("theta")), "out");
}

SEEDED(sinusoids, "the layer adds the waves of theta = 10,000, and has no state") {
    KnModule *layer = kn_sinusoidal_positions_new();
    KnTensor *x = leaf(draw_x(4)), *positions = draw_positions(x, 9000), *want = copy_of(x);
    for (int64_t n = 0; n < elements(x->shape); n++) {
        double angle = (double)position_at(x, positions, n) / (n % 2 ? 100 : 1);
        set(want, n, get(x, n) + (n % 4 < 2 ? sin(angle) : cos(angle)));
    }
    KnTensor *out = emit("out", kn_forward_with(layer, x, AT(positions)));
    expect_tensor(out, want);
    expect_bool(out->requires_grad, true);
    expect_text(layer->type, "SinusoidalPositions");
    expect_text(state_of(layer), "");
}
