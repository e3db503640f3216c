#include "layer_checks.h"

// heads

EXAMPLE(heads, "each head takes a stretch of every token's features") {
    KnTensor *x = shown("x", counting(KN_SHAPE(1, 2, 4)));
    KnTensor *heads = floats(KN_SHAPE(1, 2, 2, 2), 0, 1, 4, 5, 2, 3, 6, 7);
    suspect("split-without-transpose", counting(heads->shape));
    expect_tensor(kn_split_heads(x, 2), heads);
    suspect("split-without-transpose", floats(x->shape, 0, 1, 4, 5, 2, 3, 6, 7));
    expect_tensor(kn_join_heads(heads), x);
    expect_bool(kn_join_heads(kn_split_heads(x, 2))->storage == x->storage, true);
}

EXAMPLE(heads, "the heads must divide the width") {
    expect_int(kn_head_size("test", 6, 2), 3);
    expect_int(kn_head_size("test", 1, 1), 1);
    expect_failure(kn_head_size("my_op", 6, 4), "my_op");
    expect_failure(kn_head_size("test", 6, 0), "6");
    expect_failure(kn_head_size("test", 0, 7), "7");
    KnTensor *x = counting(KN_SHAPE(1, 2, 4));
    expect_failure(kn_split_heads(x, 3), "");
    expect_failure(kn_split_heads(x, 0), "");
    expect_failure(kn_split_heads(counting(KN_SHAPE(1, 2, 4, 1)), 2), "");
    expect_failure(kn_join_heads(counting(KN_SHAPE(1, 2, 2, 2, 1))), "");
    expect_failure(kn_join_heads(x), "");
}

SEEDED(heads, "joining undoes splitting, for values and for gradients") {
    Sizes s = draw_sizes(3);
    KnShape shape = KN_SHAPE(s.batch, s.n_queries, s.heads * s.size);
    KnTensor *x = leaf(shown("x", draw_tensor(.shape = shape)));
    KnTensor *heads = emit("heads", kn_split_heads(x, s.heads));
    expect_shape(heads->shape, KN_SHAPE(s.batch, s.heads, s.n_queries, s.size));
    KnTensor *joined = kn_join_heads(heads), *upstream = draw_tensor(.shape = shape);
    expect_tensor(joined, x);
    backward_from(joined, upstream);
    expect_tensor(gradient_of(x), upstream);
}

// attend

static void show_layer(KnSelfAttentionOptions options) {
    given("kv_heads = %lld, causal = %d, window = %lld, rope_theta = %g, dropout = %g",
          (long long)options.kv_heads, options.causal, (long long)options.window,
          options.rope_theta, options.dropout);
}

static void release_weights(void *self) {
    kn_release(((KnSelfAttention *)self)->weights);
}

// A layer with no children, which is all that kn_attend needs.
static KnSelfAttention *bare_layer(int64_t heads, int64_t size, KnSelfAttentionOptions options) {
    KnSelfAttention *layer = kn_module_new(sizeof *layer, "SelfAttention", NULL, release_weights);
    layer->heads = heads;
    layer->head_size = size;
    layer->options = options;
    show_layer(options);
    return layer;
}

static KnTensor *attended(KnSelfAttention *layer, Problem p, KnExtras extras) {
    const int64_t *size = p.q->shape.size;
    KnTensor *x = filled(KN_SHAPE(size[0], size[2], size[1] * size[3]), KN_FLOAT32, 0);
    return kn_attend(layer, x, p.q, (KnKeysValues){p.k, p.v}, extras);
}

// Two tokens with equal scores, and the values 2 and 4.
static Problem two_tokens(void) {
    KnTensor *zeros = shown("q and the keys", HEAD(2, 1, 0, 0));
    return (Problem){.q = zeros, .k = zeros, .v = shown("the values", HEAD(2, 1, 2, 4))};
}

EXAMPLE(attend, "the layer's options and extras.mask both reach the op") {
    KnSelfAttention *layer = bare_layer(1, 1, OPTIONS(.kv_heads = 1, .causal = true));
    Problem p = two_tokens();
    expect_tensor(attended(layer, p, NO_EXTRAS), HEAD(2, 1, 2, 3));
    KnExtras extras = {.mask = shown("extras.mask", bools(KN_SHAPE(2), 0, 1))};
    expect_tensor(attended(layer, p, extras), HEAD(2, 1, 0, 4));
    expect_bool(layer->weights == NULL, true);
}

EXAMPLE(attend, "weights are dropped in training only") {
    KnSelfAttention *layer = bare_layer(1, 1, OPTIONS(.kv_heads = 1, .dropout = 1));
    Problem p = two_tokens();
    expect_tensor(attended(layer, p, NO_EXTRAS), HEAD(2, 1, 0, 0));
    given("then kn_eval");
    kn_eval(&layer->module);
    hint("drops-in-eval");
    expect_tensor(attended(layer, p, NO_EXTRAS), HEAD(2, 1, 3, 3));
}

EXAMPLE(attend, "keep_weights holds the last call's weights, with no graph") {
    KnSelfAttention *layer = bare_layer(1, 1, OPTIONS(.kv_heads = 1, .causal = true));
    layer->keep_weights = true;
    Problem p = two_tokens();
    leaf(p.q);
    attended(layer, p, NO_EXTRAS);
    expect_tensor(layer->weights, HEAD(2, 2, 1, 0, 0.5, 0.5));
    expect_bool(layer->weights->requires_grad, false);
    attended(layer, p, (KnExtras){.mask = shown("then extras.mask", bools(KN_SHAPE(2), 0, 1))});
    suspect("kept-weights-unmasked", HEAD(2, 2, 1, 0, 0.5, 0.5));
    expect_tensor(layer->weights, HEAD(2, 2, 0, 0, 0, 1));
}

EXAMPLE(attend, "keep_weights leaves recording as it found it") {
    KnSelfAttention *layer = bare_layer(1, 1, OPTIONS(.kv_heads = 1));
    layer->keep_weights = true;
    Problem p = two_tokens();
    attended(layer, p, NO_EXTRAS);
    bool recording_afterwards = kn_set_grad_enabled(false);
    hint("recording-turned-on");
    expect_bool(recording_afterwards, true);
    given("then again, with recording off");
    attended(layer, p, NO_EXTRAS);
    recording_afterwards = kn_set_grad_enabled(true);
    expect_bool(recording_afterwards, false);
}

EXAMPLE(attend, "the cache is given the keys after their turn, and the values as they are") {
    KnSelfAttention *layer = bare_layer(1, 2, OPTIONS(.kv_heads = 1, .rope_theta = 0.5));
    KnTensor *x = shown("q, the keys and the values", HEAD(1, 2, 1, 0));
    ToyCache *toy = toy_cache(&layer->module);
    KnExtras extras = {.positions = shown("positions", ints(KN_SHAPE(1), 2)), .cache = toy};
    attended(layer, (Problem){.q = x, .k = x, .v = x}, extras);
    int calls_of_update = toy->calls;
    expect_int(calls_of_update, 1);
    KnTensor *cached_keys = toy->held.keys, *cached_values = toy->held.values;
    suspect("keys-not-turned", x);
    expect_tensor(cached_keys, HEAD(1, 2, cos(2), sin(2)));
    suspect("values-turned", cached_keys);
    expect_tensor(cached_values, x);
}

EXAMPLE(attend, "the queries attend over all that the cache returns") {
    KnSelfAttention *layer = bare_layer(1, 1, OPTIONS(.kv_heads = 1, .causal = true));
    layer->keep_weights = true;
    KnExtras extras = {.cache = toy_cache(&layer->module)};
    attended(layer, two_tokens(), extras);
    given("then one more token through the same cache, with q and key 0 and value 9");
    Problem next = {.q = HEAD(1, 1, 0), .k = HEAD(1, 1, 0), .v = HEAD(1, 1, 9)};
    expect_tensor(attended(layer, next, extras), HEAD(1, 1, 5));
    expect_tensor(layer->weights, filled(KN_SHAPE(1, 1, 1, 3), KN_FLOAT32, 1.0 / 3));
}

static KnTensor *doubled_values(const KnSelfAttention *layer, KnTensor *q, KnKeysValues all,
                                KnExtras extras, KnAttentionOptions options) {
    expect(layer->op == doubled_values && q && extras.cache && options.causal,
           "the op was not given the layer, q, the extras and the layer's options");
    return kn_mul_scalar(all.values, 2);
}

EXAMPLE(attend, "a layer's own op takes the place of flash attention") {
    KnSelfAttention *layer = bare_layer(1, 1, OPTIONS(.kv_heads = 1, .causal = true));
    KnExtras extras = {.cache = toy_cache(&layer->module)};
    Problem p = two_tokens();
    attended(layer, p, extras);
    given("then the same again, with an `op` that returns all the values, doubled");
    layer->op = doubled_values;
    expect_tensor(attended(layer, p, extras), HEAD(4, 1, 4, 8, 4, 8));
}

static KnSelfAttentionOptions draw_layer_options(Sizes s) {
    KnSelfAttentionOptions options = {.kv_heads = s.kv_heads, .causal = true};
    options.window = draw_bool() ? 0 : draw_int(1, 3);
    options.rope_theta = draw_int(0, 2) * 10;
    options.no_bias = draw_bool();
    return options;
}

// As many keys as queries, and one even size.
static Sizes draw_self_sizes(void) {
    Sizes s = draw_sizes(4);
    s.n_keys = s.n_queries;
    s.size = s.value_size = 2L * draw_int(1, 2);
    return s;
}

SEEDED(attend, "queries and keys are turned by their own sequence's positions") {
    Sizes s = draw_self_sizes();
    Problem p = draw_problem(s, ANY_LAYOUT);
    KnSelfAttentionOptions options = draw_layer_options(s);
    options.rope_theta += 5;
    p.options = (KnAttentionOptions){.causal = true, .window = options.window};
    KnShape shape = KN_SHAPE(s.batch, s.n_queries);
    KnTensor *positions = shown("positions", draw_tensor(.shape = shape, KN_INT64, .high = 99));
    KnSelfAttention *layer = bare_layer(s.heads, s.size, options);
    KnExtras extras = {.positions = positions, .mask = p.mask};
    KnTensor *out = emit("out", attended(layer, shown_problem(p), extras));
    KnTensor *waves = kn_raw_unsqueeze(kn_sinusoids(positions, s.size, options.rope_theta), 1);
    p.q = kn_rotary(p.q, waves);
    p.k = kn_rotary(p.k, waves);
    expect_tensor(out, run(kn_flash_attention, p));
}

// layer

EXAMPLE(layer, "four projections, with fewer rows for grouped keys and values") {
    KnModule *layer = kn_self_attention_new(6, 3, OPTIONS(.kv_heads = 1, .no_bias = true));
    given("width 6, 3 heads, kv_heads = 1 and no_bias");
    expect_text(layer->type, "SelfAttention");
    expect_text(names_in(layer), "q_proj.weight (6, 6), k_proj.weight (2, 6), "
                                 "v_proj.weight (2, 6), o_proj.weight (6, 6)");
    forget_given();
    given("width 6, 3 heads and the default options");
    const KnSelfAttention *plain = (KnSelfAttention *)kn_self_attention_new(6, 3, OPTIONS(0));
    expect_int(plain->heads, 3);
    expect_int(plain->head_size, 2);
    expect_int(plain->options.kv_heads, 3);
    expect_bool(plain->keep_weights, false);
}

static KnTensor *unchanged(KnTensor *x) {
    return x;
}

static void replace_children(KnModule *layer) {
    given("all four children are replaced by modules that return their input");
    for (const char *name = "qkvo"; *name; name++)
        kn_register_module(layer, kn_scope_format("%c_proj", *name), kn_activation_new(unchanged));
}

EXAMPLE(layer, "any module may replace a child, which is then freed") {
    KnModule *layer = kn_self_attention_new(32, 32, OPTIONS(.causal = true, .window = 1));
    given("width 32, with causal and a window of 1");
    int64_t before = live_bytes();
    replace_children(layer);
    expect(live_bytes() < before - 2L * 4096, "the old children's weights are still alive");
    KnTensor *x = shown("x", counting(KN_SHAPE(1, 2, 32)));
    hint("child-not-called");
    expect_tensor(kn_forward(layer, x), x);
}

EXAMPLE(layer, "the kept weights go with the layer") {
    KnModule *layer = kn_self_attention_new(2, 1, OPTIONS(0));
    ((KnSelfAttention *)layer)->keep_weights = true;
    given("keep_weights is set");
    kn_forward(layer, counting(KN_SHAPE(1, 3, 2)));
    const KnTensor *weights = ((KnSelfAttention *)layer)->weights;
    expect(weights, "the layer kept no weights");
    expect_shape(weights->shape, KN_SHAPE(1, 1, 3, 3));
}

static void count_copies(void *count, const KnLaunch *launch) {
    *(int *)count += strcmp(launch->kernel, "copy") == 0 &&
                     !kn_is_contiguous(kn_tensor_argument(launch, "source"));
}

EXAMPLE(layer, "neither pass makes a copy to split or join the heads") {
    KnSelfAttentionOptions options = {.kv_heads = 2, .no_bias = true, .rope_theta = 0.5};
    show_layer(options);
    KnModule *layer = kn_self_attention_new(8, 4, options);
    KnTensor *x = leaf(counting(KN_SHAPE(2, 3, 8))), *upstream = counting(x->shape);
    int copies_of_views = 0;
    KnObserver observer = {.before = count_copies, .context = &copies_of_views};
    kn_add_observer(&observer);
    kn_backward_with(kn_forward(layer, x), upstream);
    kn_remove_observer(&observer);
    hint("heads-copied");
    expect_int(copies_of_views, 0);
}

EXAMPLE(layer, "sizes and options that make no sense are refused") {
    expect_failure(kn_self_attention_new(6, 4, OPTIONS(0)), "");
    expect_failure(kn_self_attention_new(6, 0, OPTIONS(0)), "");
    expect_failure(kn_self_attention_new(0, 1, OPTIONS(0)), "");
    expect_failure(kn_self_attention_new(6, 3, OPTIONS(.kv_heads = 2)), "");
    expect_failure(kn_self_attention_new(6, 3, OPTIONS(.kv_heads = -1)), "");
    expect_failure(kn_self_attention_new(6, 2, OPTIONS(.rope_theta = 10)), "");
    expect_failure(kn_self_attention_new(6, 3, OPTIONS(.rope_theta = -1)), "");
    expect_failure(kn_self_attention_new(6, 3, OPTIONS(.window = 2)), "");
    expect_failure(kn_self_attention_new(6, 3, OPTIONS(.dropout = 2)), "");
    KnModule *layer = kn_self_attention_new(6, 3, OPTIONS(0));
    expect_failure(kn_forward(layer, counting(KN_SHAPE(2, 6))), "");
}

TORCH(layer, "layer", "the result and every gradient are PyTorch's") {
    KnSelfAttentionOptions options = {.kv_heads = torch_int("kv_heads"),
                                      .no_bias = !torch_has("q_proj.bias"),
                                      .causal = true,
                                      .window = torch_int("window"),
                                      .rope_theta = torch_number("rope_theta")};
    KnTensor *x = torch_leaf("x");
    KnModule *layer = kn_self_attention_new(x->shape.size[2], torch_int("heads"), options);
    use_torch_parameters(layer);
    KnTensor *out = kn_forward_with(layer, x, (KnExtras){.positions = torch_input("positions")});
    expect_torch_gradients(out);
}

SEEDED(layer, "a few tokens at a time through a cache give the result of all at once") {
    Sizes s = draw_self_sizes();
    KnSelfAttentionOptions options = draw_layer_options(s);
    show_layer(options);
    KnModule *layer = kn_self_attention_new(s.heads * 2, s.heads, options);
    KnTensor *x = shown("x", draw_tensor(.shape = KN_SHAPE(s.batch, s.n_queries, s.heads * 2)));
    expect_same_in_pieces(with_drawn_weights(layer), x);
}
