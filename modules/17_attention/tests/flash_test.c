#include "samples.h"

// flash

EXAMPLE(flash, "the op is one node, and its result lies token by token") {
    KnTensor *zeros = shown("q and k", filled(KN_SHAPE(1, 2, 2, 1), KN_FLOAT32, 0));
    KnTensor *v = leaf(shown("v", floats(zeros->shape, 2, 4, 10, 30)));
    show_options(CAUSAL);
    KnTensor *out = kn_flash_attention(zeros, zeros, v, NULL, CAUSAL);
    expect_tensor(out, floats(zeros->shape, 2, 3, 10, 20));
    expect(out->node, "the result has no node: was it recorded?");
    for (int i = 0; i < out->node->n_inputs; i++)
        expect(!out->node->inputs[i].node, "the op records more than one node");
    hint("heads-apart");
    expect_bool(lies_by_token(out), true);
}

EXAMPLE(flash, "the rule makes only the gradients that are wanted, token by token") {
    KnTensor *x = counting(KN_SHAPE(1, 2, 3, 2));
    for (int wanted = 0; wanted < 3; wanted++) {
        KnTensor *in[] = {x, x, x}, *grads[4] = {0};
        in[wanted] = leaf(copy_of(x));
        forget_given();
        given("only %c requires a gradient", "qkv"[wanted]);
        const KnNode *node = kn_flash_attention(in[0], in[1], in[2], NULL, PLAIN)->node;
        expect(node && node->n_inputs <= 4, "expected one node, with q, k and v as inputs");
        node->backward(node, x, grads);
        int gradients_made = 0;
        for (int i = 0; i < 4; i++) {
            gradients_made += grads[i] != NULL;
            expect(!grads[i] || lies_by_token(grads[i]), "a gradient does not lie token by token");
        }
        expect_int(gradients_made, 1);
    }
}

EXAMPLE(flash, "an empty tensor by token has the dtype that it is given") {
    KnTensor *t = kn_empty_by_token(KN_SHAPE(2, 3, 4, 5), ints(KN_SHAPE(1), 0));
    expect_shape(t->shape, KN_SHAPE(2, 3, 4, 5));
    expect_bool(t->dtype == KN_INT64, true);
    expect_bool(lies_by_token(t), true);
}

EXAMPLE(flash, "the arguments are checked") {
    KnTensor *x = counting(KN_SHAPE(1, 2, 2, 2)), *v = counting(KN_SHAPE(1, 1, 2, 2));
    expect_failure(kn_flash_attention(x, x, v, NULL, PLAIN), "(1, 1, 2, 2)");
}

// The most bytes that both passes hold, beyond their arguments and the gradient of the result.
static int64_t peak_of_both_passes(Problem p) {
    KnScope scope = kn_scope_open();
    KnTensor *upstream = kn_ones(p.q->shape);
    p.q = leaf(kn_detach(p.q));
    p.k = leaf(kn_detach(p.k));
    p.v = leaf(kn_detach(p.v));
    int64_t before = live_bytes();
    kn_reset_peak_memory();
    kn_backward_with(run(kn_flash_attention, p), upstream);
    kn_scope_close(scope);
    return kn_memory_stats().peak_bytes - before;
}

static int64_t peak_for_tokens(int64_t tokens) {
    KnTensor *x = kn_ones(KN_SHAPE(1, 1, tokens, 1));
    KnTensor *mask = kn_full(KN_SHAPE(tokens), true, KN_BOOL, KN_CPU);
    return peak_of_both_passes((Problem){x, x, x, mask, {.causal = true, .window = 2}});
}

EXAMPLE(flash, "neither pass holds a T × T matrix, even of bytes") {
    given("one head of size 1, with a padding mask and a window of 2, for 256 and 512 tokens");
    hint("matrix-held");
    int64_t short_run = peak_for_tokens(256);
    expect_at_most("added by 256 more tokens", peak_for_tokens(512) - short_run, 256L * 64);
}

static int64_t bytes_to_decode(int64_t n_keys) {
    KnTensor *q = kn_ones(KN_SHAPE(1, 4, 1, 16));
    KnTensor *cache = kn_raw_slice(kn_ones(KN_SHAPE(1, 2, 600, 16)), 2, 0, n_keys, 1);
    int64_t before = live_bytes();
    kn_reset_peak_memory();
    kn_flash_attention(q, cache, cache, NULL, CAUSAL);
    return kn_memory_stats().peak_bytes - before;
}

EXAMPLE(flash, "a cache is read where it lies") {
    given("one query in 4 heads of 16, over the first 256 and 512 tokens of a cache with 2 heads");
    hint("cache-copied");
    int64_t short_run = bytes_to_decode(256);
    expect_at_most("added by 256 more keys", bytes_to_decode(512) - short_run, 256L * 32);
}

TORCH(flash, "attention", "the result and its gradients are PyTorch's") {
    Problem p = torch_problem(torch_leaf);
    KnTensor *out = run(kn_flash_attention, p);
    expect_torch_gradients(out);
}

SEEDED(flash, "in any layout, one seed gives plain attention's result and gradients") {
    Problem flash = draw_problem(draw_sizes(3), ANY_LAYOUT);
    flash.options.dropout = draw_bool() ? 0 : 0.25F;
    Problem plain = shown_problem(flash);
    plain.q = leaf(kn_alias(leaf(flash.q)));
    plain.k = leaf(kn_alias(leaf(flash.k)));
    plain.v = leaf(kn_alias(leaf(flash.v)));
    KnRandom start = kn_get_rng_state();
    KnTensor *want = run(kn_scaled_dot_product_attention, plain);
    int64_t plain_draws = (int64_t)(kn_get_rng_state().offset - start.offset);
    kn_set_rng_state(start);
    KnTensor *out = run(kn_flash_attention, flash);
    if (flash.options.dropout == 0)
        emit("out", out);
    expect_tensor(out, want);
    KnTensor *upstream = draw_tensor(.shape = out->shape);
    backward_from(out, upstream);
    int64_t draws_reserved = (int64_t)(kn_get_rng_state().offset - start.offset);
    expect_int(draws_reserved, plain_draws);
    kn_backward_with(want, upstream);
    expect_tensor(gradient_of(flash.v), gradient_of(plain.v));
    expect_tensor(gradient_of(flash.k), gradient_of(plain.k));
    expect_tensor(gradient_of(flash.q), gradient_of(plain.q));
}
