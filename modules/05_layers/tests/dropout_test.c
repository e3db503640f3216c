#include "samples.h"

// What the header says becomes of x under these draws.
static KnTensor *as_masked(const KnTensor *x, float p, KnRandom random) {
    KnTensor *out = filled(x->shape, KN_FLOAT32, 0);
    for (int64_t i = 0; i < elements(x->shape); i++)
        if (kn_random_uniform(random, i) >= p)
            set(out, i, get(x, i) / (1 - p));
    return out;
}

// Which elements were dropped depends on the draws, so they are emitted as if they had been kept.
static void emit_as_kept(const KnTensor *out, const KnTensor *x, float p) {
    KnTensor *kept = copy_of(out);
    for (int64_t i = 0; i < elements(x->shape); i++)
        if (get(out, i) == 0)
            set(kept, i, get(x, i) / (1 - p));
    emit("out, with the dropped elements put back", kept);
}

static KnTensor *kernel_result(const KnTensor *x, float p, KnRandom random) {
    KnTensor *out = writable(filled(x->shape, KN_FLOAT32, NAN));
    kn_dropout_cpu(out, x, p, random);
    return out;
}

// dropout

EXAMPLE(dropout, "the kernel zeroes where the draw is below p, and scales up the rest") {
    KnTensor *x = shown("x", floats(KN_SHAPE(4), 3, 6, 9, 12));
    KnRandom random = {.seed = 0};
    given("p = 0.25, and the draws are %.2f, %.2f, %.2f, %.2f", kn_random_uniform(random, 0),
          kn_random_uniform(random, 1), kn_random_uniform(random, 2), kn_random_uniform(random, 3));
    KnTensor *out = kernel_result(x, 0.25F, random);
    suspect("dropout-not-scaled", floats(KN_SHAPE(4), 3, 6, 0, 12));
    suspect("p-is-keep", floats(KN_SHAPE(4), 0, 0, 36, 0));
    suspect("p-is-keep", floats(KN_SHAPE(4), 0, 0, 12, 0));
    expect_tensor(out, floats(KN_SHAPE(4), 4, 8, 0, 16));
}

EXAMPLE(dropout, "a draw that equals p is kept") {
    KnRandom random = {.seed = 0};
    float p = kn_random_uniform(random, 0);
    given("the kernel, with x = 1, and both p and the draw exactly %.9g", p);
    KnTensor *out = kernel_result(scalar(1), p, random);
    suspect("equal-draw-dropped", scalar(0));
    expect_tensor(out, scalar(1 / (1 - p)));
}

EXAMPLE(dropout, "what is dropped is exactly 0, and p = 1 drops everything") {
    KnTensor *x = shown("x", floats(KN_SHAPE(4), 1, 0, INFINITY, NAN));
    hint("dropped-by-multiplying");
    expect_tensor(kn_dropout(x, 1, true), filled(x->shape, KN_FLOAT32, 0));
    hint(NULL);
    given("the kernel, with p = 0");
    KnTensor *out = kernel_result(x, 0, (KnRandom){0});
    expect_tensor(out, x);
}

EXAMPLE(dropout, "outside training, or with p = 0, the result is x and nothing is drawn") {
    KnTensor *x = shown("x", counting(KN_SHAPE(4)));
    uint64_t before = kn_get_rng_state().offset;
    expect_bool(kn_dropout(x, 0.5F, false) == x, true);
    expect_bool(kn_dropout(x, 0, true) == x, true);
    int64_t draws_reserved = (int64_t)(kn_get_rng_state().offset - before);
    expect_int(draws_reserved, 0);
}

EXAMPLE(dropout, "the gradient passes through the same mask, whatever was drawn since") {
    KnTensor *x = leaf(shown("x", filled(KN_SHAPE(12), KN_FLOAT32, 1)));
    given("p = 0.5");
    kn_manual_seed(0);
    KnTensor *out = shown("the result", kn_dropout(x, 0.5F, true));
    expect_fused(out);
    kn_manual_seed(1);
    hint("mask-drawn-again");
    backward_from(out, filled(x->shape, KN_FLOAT32, 1));
    expect_tensor(gradient_of(x), out);
    expect(kn_get_rng_state().seed == 1 && kn_get_rng_state().offset == 0,
           "the backward pass changed the default generator");
}

EXAMPLE(dropout, "x and the gradient may be transposed") {
    KnTensor *x = leaf(shown("x", column_major(counting(KN_SHAPE(2, 4)))));
    KnTensor *upstream = column_major(counting(x->shape));
    given("p = 0.25");
    kn_manual_seed(0);
    KnTensor *masked = as_masked(x, 0.25F, kn_get_rng_state());
    hint("strides-reach-kernel");
    KnTensor *out = kn_dropout(x, 0.25F, true);
    expect_tensor(out, masked);
    backward_from(out, upstream);
    expect_tensor(gradient_of(x), masked);
}

EXAMPLE(dropout, "no mask is stored, and no copy of x is left behind") {
    KnTensor *x = leaf(kn_raw_transpose(kn_zeros(KN_SHAPE(2, 8000)), 0, 1));
    given("x is a transposed (8000, 2)");
    int64_t before = live_bytes();
    const KnNode *node = kn_dropout(x, 0.5F, true)->node;
    for (int i = 0; node && i < node->n_saved; i++)
        expect(!node->saved[i].tensor, "the node saves a tensor");
    hint("temporaries-left");
    expect_bytes("live after kn_dropout", live_bytes() - before, 16000);
}

EXAMPLE(dropout, "p is a probability and x is float32, in either mode") {
    KnTensor *x = counting(KN_SHAPE(2));
    expect_failure(kn_dropout(x, 1.5F, true), "1.5");
    expect_failure(kn_dropout(x, -0.5F, true), "-0.5");
    expect_failure(kn_dropout(x, NAN, true), "");
    expect_failure(kn_dropout(x, 1.5F, false), "1.5");
    expect_failure(kn_dropout(kn_arange(2), 0.5F, true), "");
    expect_failure(kn_dropout(kn_arange(2), 0.5F, false), "");
}

SEEDED(dropout, "in any layout, element i and its gradient follow draw i") {
    KnTensor *x = leaf(shown("x", draw_tensor(.shape = draw_shape_or_empty(0, 2))));
    KnTensor *upstream = draw_tensor(.shape = x->shape);
    float p = (float)draw_int(1, 9) / 10;
    given("p = %g", p);
    kn_random_reserve(draw_int(0, 99));
    KnRandom random = kn_get_rng_state();
    KnTensor *out = kn_dropout(x, p, true);
    int64_t draws_reserved = (int64_t)(kn_get_rng_state().offset - random.offset);
    expect_int(draws_reserved, elements(x->shape));
    hint("strides-reach-kernel");
    expect_tensor(out, as_masked(x, p, random));
    backward_from(out, upstream);
    expect_tensor(gradient_of(x), as_masked(upstream, p, random));
    emit_as_kept(out, x, p);
}

// dropout_layer

EXAMPLE(dropout_layer, "the layer drops in training, and not after kn_eval") {
    KnModule *layer = kn_dropout_new(1);
    KnTensor *x = shown("x", floats(KN_SHAPE(2), 1, 2));
    given("layer = kn_dropout_new(1)");
    expect_text(layer->type, "Dropout");
    expect_tensor(kn_forward(layer, x), floats(KN_SHAPE(2), 0, 0));
    hint("drops-in-eval");
    expect_tensor(kn_forward(kn_eval(layer), x), x);
}

EXAMPLE(dropout_layer, "p is a probability") {
    expect_failure(kn_dropout_new(1.5F), "1.5");
    expect_failure(kn_dropout_new(-0.5F), "-0.5");
}

SEEDED(dropout_layer, "the layer goes by the p and the mode that it has at the time") {
    KnModule *layer = kn_dropout_new(0.5F);
    expect_number(((KnDropout *)layer)->p, 0.5);
    float p = ((KnDropout *)layer)->p = (float)draw_int(0, 9) / 10;
    bool training = kn_train(layer, draw_bool())->training, recording = draw_bool();
    given("p is set to %g, training is %d, and recording is %d", p, training, recording);
    KnTensor *x = shown("x", draw_tensor(.shape = draw_shape(0, 1)));
    KnRandom random = kn_get_rng_state();
    kn_set_grad_enabled(recording);
    KnTensor *out = kn_forward(layer, x);
    kn_set_grad_enabled(true);
    expect_tensor(out, training ? as_masked(x, p, random) : x);
    emit_as_kept(out, x, training ? p : 0);
}
