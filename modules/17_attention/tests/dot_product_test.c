#include "samples.h"

#define ZEROS(...) filled(KN_SHAPE(__VA_ARGS__), KN_FLOAT32, 0)
#define MASK(...) filled(KN_SHAPE(__VA_ARGS__), KN_BOOL, 1)

// checks

EXAMPLE(checks, "a scale of 0 becomes 1 / √D, and the other options stay") {
    KnTensor *q = ZEROS(1, 2, 3, 16), *k = ZEROS(1, 1, 5, 16), *v = ZEROS(1, 1, 5, 9);
    given("D = 16 and Dv = 9");
    KnAttentionOptions options = {.causal = true, .window = 2, .dropout = 1};
    KnAttentionOptions checked = kn_check_attention("op", q, k, v, NULL, options);
    suspect_number("no-square-root", 1.0 / 16);
    expect_number(checked.scale, 0.25);
    expect_bool(checked.causal && checked.window == 2 && checked.dropout == 1, true);
    expect_shape(kn_weights_shape(q, k), KN_SHAPE(1, 2, 3, 5));
}

EXAMPLE(checks, "any other scale stays, a negative one too") {
    KnTensor *x = ZEROS(1, 1, 2, 16);
    KnAttentionOptions options = {.scale = -2};
    show_options(options);
    KnAttentionOptions checked = kn_check_attention("op", x, x, x, NULL, options);
    hint("scale-replaced");
    expect_number(checked.scale, -2);
}

EXAMPLE(checks, "q, k and v must fit together") {
    KnTensor *q = ZEROS(2, 4, 3, 2), *k = ZEROS(2, 2, 5, 2);
    given("q is (2, 4, 3, 2) and k is (2, 2, 5, 2)");
    KnShape bad_keys[] = {KN_SHAPE(2, 2, 5),    KN_SHAPE(1, 2, 5, 2), KN_SHAPE(2, 3, 5, 2),
                          KN_SHAPE(2, 8, 5, 2), KN_SHAPE(2, 0, 5, 2), KN_SHAPE(2, 2, 5, 1)};
    KnShape bad_values[] = {KN_SHAPE(2, 2, 5),    KN_SHAPE(1, 2, 5, 2), KN_SHAPE(2, 4, 5, 2),
                            KN_SHAPE(2, 2, 3, 2), KN_SHAPE(2, 2, 5, 0), KN_SHAPE(2, 2, 5, 2, 1)};
    for (int i = 0; i < 6; i++) {
        KnShapeText of_k = kn_shape_text(bad_keys[i]), of_v = kn_shape_text(bad_values[i]);
        KnTensor *bad_k = filled(bad_keys[i], KN_FLOAT32, 0);
        KnTensor *bad_v = filled(bad_values[i], KN_FLOAT32, 0);
        forget_given();
        given("q is (2, 4, 3, 2), k is (2, 2, 5, 2), bad_k is %s and bad_v is %s", of_k.text,
              of_v.text);
        expect_failure(kn_check_attention("op", q, bad_k, NULL, NULL, PLAIN), of_k.text);
        expect_failure(kn_check_attention("op", q, k, bad_v, NULL, PLAIN), of_v.text);
    }
    expect_failure(kn_check_attention("my_op", ZEROS(2, 0, 3, 2), k, k, NULL, PLAIN), "my_op");
    expect_failure(kn_check_attention("op", ZEROS(2, 4, 3, 2, 1), k, k, NULL, PLAIN), "");
}

EXAMPLE(checks, "the mask is bool and expands to the weights, and the rest are float32") {
    KnTensor *x = ZEROS(1, 1, 2, 2), *whole_numbers = filled(x->shape, KN_INT64, 0);
    given("x is (1, 1, 2, 2)");
    expect_failure(kn_check_attention("op", x, x, x, MASK(3, 2), PLAIN), "(3, 2)");
    expect_failure(kn_check_attention("op", x, x, x, MASK(3, 2, 2), PLAIN), "(3, 2, 2)");
    expect_failure(kn_check_attention("op", x, x, x, MASK(1, 1, 1, 2, 2), PLAIN), "");
    expect_failure(kn_check_attention("op", x, x, x, x, PLAIN), "");
    expect_failure(kn_check_attention("op", whole_numbers, x, x, NULL, PLAIN), "");
    expect_failure(kn_check_attention("op", x, whole_numbers, x, NULL, PLAIN), "");
    expect_failure(kn_check_attention("op", x, x, whole_numbers, NULL, PLAIN), "");
}

EXAMPLE(checks, "a window needs causal, and dropout is a probability") {
    KnTensor *x = ZEROS(1, 1, 2, 2);
    KnAttentionOptions bad[] = {{.window = 2},
                                {.causal = true, .window = -1},
                                {.dropout = 1.5F},
                                {.dropout = -0.5F},
                                {.dropout = NAN}};
    for (int i = 0; i < 5; i++) {
        KnAttentionOptions options = bad[i];
        forget_given();
        show_options(options);
        expect_failure(kn_check_attention_options("my_op", options), "my_op");
        expect_failure(kn_check_attention("my_op", x, x, x, NULL, options), "my_op");
    }
}

SEEDED(checks, "all that attention.h allows is accepted") {
    Sizes sizes = draw_sizes(3);
    Problem p = shown_problem(draw_problem(sizes, ANY_LAYOUT));
    float scale = kn_check_attention("op", p.q, p.k, p.v, p.mask, p.options).scale;
    expect_number(scale, p.options.scale != 0 ? p.options.scale : pow((double)sizes.size, -0.5));
    emit_number("scale", scale);
}

// weights

EXAMPLE(weights, "scores of 0 and log 3 give weights of 1/4 and 3/4") {
    KnTensor *q = shown("q", HEAD(1, 4, 2, 0, 0, 0));
    KnTensor *k = shown("k", HEAD(2, 4, 0, 0, 0, 0, log(3), 0, 0, 0));
    suspect("scores-not-scaled", HEAD(1, 2, 0.1, 0.9));
    suspect("softmax-over-queries", HEAD(1, 2, 1, 1));
    expect_tensor(kn_attention_weights(q, k, NULL, PLAIN), HEAD(1, 2, 0.25, 0.75));
}

EXAMPLE(weights, "the keys that are seen share all the weight, however low their scores") {
    KnTensor *q = shown("q", HEAD(2, 1, 1, 1)), *k = shown("k", HEAD(2, 1, -1e20, -1e20));
    show_options(CAUSAL);
    hint("hidden-not-low-enough");
    expect_tensor(kn_attention_weights(q, k, NULL, CAUSAL), HEAD(2, 2, 1, 0, 0.5, 0.5));
}

EXAMPLE(weights, "a query that sees no key has weights and a gradient of zeros") {
    KnTensor *q = leaf(shown("q", HEAD(2, 1, 1, 1))), *k = leaf(shown("k", HEAD(2, 1, 1, 1)));
    KnTensor *mask = shown("mask", bools(KN_SHAPE(2, 2), 0, 0, 1, 1));
    hint("row-sees-nothing");
    KnTensor *weights = kn_attention_weights(q, k, mask, PLAIN);
    expect_tensor(weights, HEAD(2, 2, 0, 0, 0.5, 0.5));
    backward_from(weights, HEAD(2, 2, 1, 2, 0, 0));
    expect_tensor(gradient_of(q), HEAD(2, 1, 0, 0));
    expect_tensor(gradient_of(k), HEAD(2, 1, 0, 0));
}

EXAMPLE(weights, "the arguments are checked") {
    KnTensor *x = ZEROS(1, 1, 2, 2);
    expect_failure(kn_attention_weights(x, x, MASK(3, 2, 2), PLAIN), "(3, 2, 2)");
}

TORCH(weights, "attention", "the weights are PyTorch's") {
    Problem p = torch_problem(torch_input);
    expect_torch(kn_attention_weights(p.q, p.k, p.mask, p.options), "out_weights");
}

static bool sees(Problem p, KnShape shape, int64_t n) {
    Index at = index_of(shape, n);
    return is_visible(at.at[2], at.at[3], shape.size[2], shape.size[3], p.options) &&
           (!p.mask || get(kn_raw_expand(p.mask, shape), n) != 0);
}

SEEDED(weights, "hidden keys get exactly 0, the rest add up to 1, and nothing is dropped") {
    Sizes s = draw_sizes(3);
    Problem p = draw_problem(s, ANY_LAYOUT);
    p.options.dropout = 0.5F;
    shown_problem(p);
    KnTensor *weights = emit("weights", kn_attention_weights(p.q, p.k, p.mask, p.options));
    expect_shape(weights->shape, KN_SHAPE(s.batch, s.heads, s.n_queries, s.n_keys));
    shown("weights", weights);
    for (int64_t first = 0; first < elements(weights->shape); first += s.n_keys) {
        double sum_of_a_row = 0, want = 0;
        for (int64_t n = first; n < first + s.n_keys; n++) {
            bool seen = sees(p, weights->shape, n);
            expect((get(weights, n) != 0) == seen, "weight number %lld is %g, and its key is %s",
                   (long long)n, get(weights, n), seen ? "visible" : "hidden");
            sum_of_a_row += get(weights, n);
            want = seen ? 1 : want;
        }
        expect_number(sum_of_a_row, want);
    }
}

// dot_product

EXAMPLE(dot_product, "equal scores give the mean of the values so far") {
    KnTensor *zeros = shown("q and k", ZEROS(1, 1, 3, 1)), *v = shown("v", HEAD(3, 1, 6, 12, 0));
    show_options(CAUSAL);
    KnTensor *out = kn_scaled_dot_product_attention(zeros, zeros, v, NULL, CAUSAL);
    expect_tensor(out, HEAD(3, 1, 6, 9, 6));
}

EXAMPLE(dot_product, "v is checked too") {
    KnTensor *x = ZEROS(1, 2, 2, 2), *v = ZEROS(1, 1, 2, 2);
    expect_failure(kn_scaled_dot_product_attention(x, x, v, NULL, PLAIN), "(1, 1, 2, 2)");
}

EXAMPLE(dot_product, "dropout falls on the weights, not on the result") {
    KnTensor *zeros = shown("q and k", ZEROS(1, 1, 4, 1)), *v = shown("v", HEAD(4, 1, 1, 2, 4, 8));
    KnAttentionOptions options = {.dropout = 0.5F};
    show_options(options);
    kn_manual_seed(1);
    KnTensor *weights = kn_dropout(filled(KN_SHAPE(1, 1, 4, 4), KN_FLOAT32, 0.25), 0.5F, true);
    shown("the weights after kn_dropout", weights);
    kn_manual_seed(1);
    hint("dropout-misplaced");
    KnTensor *out = kn_scaled_dot_product_attention(zeros, zeros, v, NULL, options);
    expect_tensor(out, kn_raw_matmul(weights, v));
}

EXAMPLE(dot_product, "a later token changes no bit of an earlier result") {
    Problem p = draw_problem((Sizes){1, 2, 1, 5, 5, 3, 3}, ROW_MAJOR);
    p.options = CAUSAL;
    expect_no_peeking(kn_scaled_dot_product_attention, shown_problem(p));
}

TORCH(dot_product, "attention", "the result and its gradients are PyTorch's") {
    Problem p = torch_problem(torch_leaf);
    KnTensor *out = run(kn_scaled_dot_product_attention, p);
    expect_torch_gradients(out);
}

SEEDED(dot_product, "one element of the result is its query's weights times the values") {
    Sizes s = draw_sizes(3);
    Problem p = shown_problem(draw_problem(s, ANY_LAYOUT));
    KnTensor *out = emit("out", run(kn_scaled_dot_product_attention, p));
    expect_shape(out->shape, KN_SHAPE(s.batch, s.heads, s.n_queries, s.value_size));
    if (elements(out->shape) == 0)
        return;
    KnTensor *weights = kn_attention_weights(p.q, p.k, p.mask, p.options);
    int64_t n = draw_int(0, (int)elements(out->shape) - 1);
    Index at = index_of(out->shape, n);
    double want = 0, element = get(out, n);
    for (int64_t j = 0; j < s.n_keys; j++)
        want += get(weights, n / s.value_size * s.n_keys + j) *
                kn_at(p.v, KN_INDEX(at.at[0], at.at[1] * s.kv_heads / s.heads, j, at.at[3]));
    given("element number %lld of the result", (long long)n);
    expect_number(element, want);
}
