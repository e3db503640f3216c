#include "models.h"

EXAMPLE(mask, "the smallest magnitudes go, whatever their signs") {
    KnTensor *weight = shown("weight", floats(KN_SHAPE(2, 2), -3, 0.5, -0.25, 2));
    suspect("signs-compared", ints(KN_SHAPE(2), 1, 3));
    expect_tensor(kn_survivors(weight, 0.5), ints(KN_SHAPE(2), 0, 3));
    expect_tensor(kn_magnitude_mask(weight, 0.5), floats(KN_SHAPE(2, 2), 1, 0, 0, 1));
    expect_shape(kn_survivors(weight, 1)->shape, KN_SHAPE(0));
}

EXAMPLE(mask, "of equals the earlier goes, and a NaN goes last") {
    KnTensor *scores = shown("scores", floats(KN_SHAPE(5), NAN, 1, -1, INFINITY, 1));
    hint("ties-at-the-threshold");
    expect_tensor(kn_survivors(scores, 0.4), ints(KN_SHAPE(3), 0, 3, 4));
    expect_tensor(kn_survivors(scores, 0.8), ints(KN_SHAPE(1), 0));
}

EXAMPLE(mask, "40,000 weights take no time, and leave nothing behind") {
    KnTensor *scores = kn_rand(KN_SHAPE(40000));
    int64_t before = live_bytes();
    expect_shape(kn_survivors(scores, 0.5)->shape, KN_SHAPE(20000));
    expect_no_leftovers(before, 160000);
    KnTensor *weight = kn_rand(KN_SHAPE(1000));
    before = live_bytes();
    kn_magnitude_mask(weight, 0.1);
    expect_no_leftovers(before, 4000);
}

EXAMPLE(mask, "a wrong amount or dtype fails") {
    KnTensor *scores = counting(KN_SHAPE(4));
    expect_failure(kn_survivors(scores, 90), "");
    expect_failure(kn_survivors(scores, -0.1), "");
    expect_failure(kn_survivors(scores, NAN), "");
    expect_failure(kn_survivors(ints(KN_SHAPE(1), 1), 0.5), "");
}

TORCH(mask, "mask", "it matches l1_unstructured") {
    expect_torch(kn_magnitude_mask(torch_input("weight"), torch_number("amount")), "out");
}

SEEDED(mask, "the right number go, and none of them outranks one that stays") {
    KnTensor *weight = shown("weight", draw_tensor(.shape = draw_shape_or_empty(0, 3)));
    double amount = draw_int(0, 8) / 8.0, removed = 0, largest_gone = 0, least_kept = INFINITY;
    given("amount = %g", amount);
    KnTensor *mask = emit("mask", kn_magnitude_mask(weight, amount));
    expect_shape(mask->shape, weight->shape);
    expect_int(kn_survivors(weight, amount)->device, weight->device);
    for (int64_t i = 0; i < elements(weight->shape); i++) {
        removed += 1 - get(mask, i);
        if (get(mask, i) == 0)
            largest_gone = fmax(largest_gone, fabs(get(weight, i)));
        else
            least_kept = fmin(least_kept, fabs(get(weight, i)));
    }
    expect_number(removed, rint(amount * (double)elements(weight->shape)));
    expect(largest_gone <= least_kept, "a magnitude of %g went, and one of %g stayed", largest_gone,
           least_kept);
}

EXAMPLE(neurons, "the shortest row goes, with its bias and its column of the next layer") {
    KnTensor *weight = shown("first's weight", floats(KN_SHAPE(3, 2), 0, -3, 2, 2, 5, -5));
    KnModule *first = linear_of(weight, floats(KN_SHAPE(3), 10, 20, 30));
    KnModule *second = linear_of(floats(KN_SHAPE(1, 3), 7, 8, 9), floats(KN_SHAPE(1), 4));
    kn_prune_neurons(first, second, 0.3);
    expect_tensor(kn_get_parameter(first, "weight"), floats(KN_SHAPE(2, 2), 0, -3, 5, -5));
    expect_tensor(kn_get_parameter(second, "weight"), floats(KN_SHAPE(1, 2), 7, 9));
    hint("bias-left-whole");
    expect_tensor(kn_get_parameter(first, "bias"), floats(KN_SHAPE(2), 10, 30));
    expect_tensor(kn_get_parameter(second, "bias"), floats(KN_SHAPE(1), 4));
}

EXAMPLE(neurons, "layers that do not fit, and an amount that leaves nothing, fail") {
    KnModule *square = kn_linear_new(4, 4, true), *next = kn_linear_new(4, 1, true);
    KnModule *norm = kn_layer_norm_new(4, (KnNormOptions){0});
    expect_failure(kn_prune_neurons(square, square, 0.5), "");
    expect_failure(kn_prune_neurons(square, norm, 0.5), "");
    expect_failure(kn_prune_neurons(square, kn_linear_new(5, 1, true), 0.5), "");
    expect_failure(kn_prune_neurons(square, next, 0.95), "");
    expect_shape(kn_get_parameter(square, "weight")->shape, KN_SHAPE(4, 4));
}

TORCH(neurons, "neurons", "the rows that stay are ln_structured's") {
    KnTensor *weight = torch_input("weight");
    KnModule *first = linear_of(weight, NULL);
    KnModule *second = linear_of(counting(KN_SHAPE(1, weight->shape.size[0])), NULL);
    kn_prune_neurons(first, second, torch_number("amount"));
    expect_torch(kn_get_parameter(first, "weight"), "out");
}

SEEDED(neurons, "removing neurons that are all zeros changes no answer") {
    int64_t in = draw_size(), hidden = 2 * draw_size();
    KnTensor *weight = writable(draw_tensor(.shape = KN_SHAPE(hidden, in), .layout = NO_REPEATS));
    for (int64_t j = 0; j < hidden; j += 2)
        kn_launch_fill(kn_raw_select(weight, 0, j + draw_int(0, 1)), 0);
    KnModule *first = linear_of(shown("first's weight", weight), NULL);
    KnModule *second = linear_of(draw_tensor(.shape = KN_SHAPE(2, hidden)), NULL);
    bool learns = draw_bool();
    kn_set_requires_grad(kn_get_parameter(first, "weight"), learns);
    KnModule *model = kn_sequential_new(KN_MODULES(first, second));
    KnTensor *x = draw_tensor(.shape = KN_SHAPE(2, in)), *before = kn_forward(model, x);
    kn_prune_neurons(first, second, 0.5);
    KnTensor *smaller = kn_get_parameter(first, "weight");
    expect_int((int64_t)smaller->storage->bytes, hidden / 2 * in * 4);
    expect_bool(smaller->requires_grad, learns);
    expect_bool(kn_get_parameter(second, "weight")->requires_grad, true);
    expect_tensor(emit("out", kn_forward(model, x)), before);
}
