#include "layer_checks.h"

#define LATENT(...) ((KnLatentOptions){__VA_ARGS__})

typedef KnTensor *LatentOp(KnTensor *q, KnTensor *entries, KnTensor *k_up, KnTensor *v_up,
                           KnTensor *mask, KnAttentionOptions options);

typedef struct {
    KnTensor *q, *entries, *k_up, *v_up, *mask;
    KnAttentionOptions options;
} Latent;

static KnTensor *run_latent(LatentOp *op, Latent p) {
    return op(p.q, p.entries, p.k_up, p.v_up, p.mask, p.options);
}

static Latent shown_latent(Latent p) {
    shown("q", p.q);
    shown("entries", p.entries);
    shown("k_up", p.k_up);
    shown("v_up", p.v_up);
    if (p.mask)
        shown("mask", p.mask);
    show_options(p.options);
    return p;
}

// The keys are (2, 0) and (4, log 3 - 2), so the scores differ by log 3. The values are 4 and 8.
static void expect_paper_example(LatentOp *op) {
    Latent p = {HEAD(1, 2, 1, 1), HEAD(2, 2, 1, 0, 2, log(3) - 2), floats(KN_SHAPE(1, 1), 2),
                floats(KN_SHAPE(1, 1), 4), .options = {.scale = 1}};
    KnTensor *out = run_latent(op, shown_latent(p));
    expect_tensor(out, HEAD(1, 1, 7));
}

static void expect_torch_latent(LatentOp *op) {
    Latent p = {.q = torch_leaf("q"), .options = {.causal = torch_int("causal")}};
    p.entries = torch_leaf("entries");
    p.k_up = torch_leaf("k_up");
    p.v_up = torch_leaf("v_up");
    KnTensor *out = run_latent(op, p);
    expect_torch_gradients(out);
}

static Latent draw_latent(void) {
    Sizes s = draw_sizes(3);
    int64_t latent = draw_int(1, 3), rope = draw_int(1, 2);
    Latent p = {.options = draw_options(s.n_keys)};
    p.q = draw_tensor(.shape = KN_SHAPE(s.batch, s.heads, s.n_queries, s.size + rope));
    p.entries = draw_tensor(.shape = KN_SHAPE(s.batch, 1, s.n_keys, latent + rope));
    p.k_up = draw_tensor(.shape = KN_SHAPE(s.heads * s.size, latent), .low = -1, .high = 1);
    p.v_up = draw_tensor(.shape = KN_SHAPE(s.heads * s.value_size, latent), .low = -1, .high = 1);
    p.mask = draw_mask(s);
    return shown_latent(p);
}

// expanded

EXAMPLE(expanded, "keys and values come from the latent, and each key ends in the rotary one") {
    expect_paper_example(kn_expanded_attention);
}

static void check_shapes(KnShape q, KnShape entries, KnShape k_up, KnShape v_up) {
    forget_given();
    given("q is %s, entries %s, k_up %s and v_up %s", kn_shape_text(q).text,
          kn_shape_text(entries).text, kn_shape_text(k_up).text, kn_shape_text(v_up).text);
    kn_check_latent("my_op", counting(q), counting(entries), counting(k_up), counting(v_up));
}

EXAMPLE(expanded, "shapes that do not fit are refused") {
    KnShape q = KN_SHAPE(1, 2, 1, 3), entries = KN_SHAPE(1, 1, 2, 3), up = KN_SHAPE(4, 2);
    check_shapes(q, entries, up, up);
    const KnShape bad[][4] = {
        {KN_SHAPE(1, 2, 1, 3, 1), entries, up, up},
        {q, KN_SHAPE(1, 1, 2, 3, 1), up, up},
        {q, entries, KN_SHAPE(4, 2, 1), up},
        {q, entries, up, KN_SHAPE(4, 2, 1)},
        {KN_SHAPE(1, 0, 1, 3), entries, KN_SHAPE(0, 2), up},
        {q, KN_SHAPE(2, 1, 2, 3), up, up},
        {q, KN_SHAPE(1, 2, 2, 3), up, up},
        {q, KN_SHAPE(1, 1, 2, 1), KN_SHAPE(4, 0), KN_SHAPE(4, 0)},
        {q, KN_SHAPE(1, 1, 2, 2), KN_SHAPE(6, 2), up},
        {KN_SHAPE(1, 2, 1, 1), entries, KN_SHAPE(0, 2), up},
        {q, entries, KN_SHAPE(6, 2), up},
        {q, entries, up, KN_SHAPE(4, 3)},
        {q, entries, up, KN_SHAPE(3, 2)},
        {q, entries, up, KN_SHAPE(0, 2)},
    };
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        expect_failure(check_shapes(bad[i][0], bad[i][1], bad[i][2], bad[i][3]), "my_op");
}

static void expect_checked(LatentOp *op) {
    given("q and the entries have no rotary part");
    KnTensor *up = floats(KN_SHAPE(1, 1), 1);
    Latent p = {HEAD(1, 1, 1), HEAD(2, 1, 1, 2), up, .v_up = up};
    expect_failure(run_latent(op, shown_latent(p)), "(1, 1, 2, 1)");
}

EXAMPLE(expanded, "the op checks its arguments") {
    expect_checked(kn_expanded_attention);
}

TORCH(expanded, "latent_ops", "the result and its gradients are PyTorch's") {
    expect_torch_latent(kn_expanded_attention);
}

SEEDED(expanded, "hiding the last entry is the same as leaving it out") {
    Latent p = draw_latent();
    emit("out", run_latent(kn_expanded_attention, p));
    int64_t n_keys = p.entries->shape.size[2];
    given("then with no options, and a mask that hides the last entry");
    p.options = PLAIN;
    p.mask = kn_padding_mask(ints(KN_SHAPE(1), (double)n_keys - 1), n_keys);
    KnTensor *with_mask = run_latent(kn_expanded_attention, p);
    p.mask = NULL;
    p.entries = kn_raw_slice(p.entries, 2, 0, -1, 1);
    expect_tensor(with_mask, run_latent(kn_expanded_attention, p));
}

// absorbed

EXAMPLE(absorbed, "the queries go to the latents, and the weighted latents to the values") {
    expect_paper_example(kn_absorbed_attention);
}

EXAMPLE(absorbed, "the default scale comes from the size of q, and not of the entries") {
    Latent p = {HEAD(1, 2, 0, sqrt(2)), HEAD(2, 4, 4, 0, 0, 0, 8, 0, 0, log(3)),
                floats(KN_SHAPE(1, 3), 0, 0, 0), .v_up = floats(KN_SHAPE(1, 3), 1, 0, 0)};
    KnTensor *out = run_latent(kn_absorbed_attention, shown_latent(p));
    suspect("scale-from-latent", HEAD(1, 1, 8 - 4 / (1 + pow(3, sqrt(0.5)))));
    expect_tensor(out, HEAD(1, 1, 7));
}

EXAMPLE(absorbed, "the op checks its arguments") {
    expect_checked(kn_absorbed_attention);
}

static int64_t peak_to_decode(int64_t n_keys) {
    KnTensor *up = kn_ones(KN_SHAPE(4, 4));
    Latent p = {kn_ones(KN_SHAPE(1, 2, 1, 4)), kn_ones(KN_SHAPE(1, 1, n_keys, 6)), up, .v_up = up};
    int64_t before = live_bytes();
    kn_reset_peak_memory();
    run_latent(kn_absorbed_attention, p);
    return kn_memory_stats().peak_bytes - before;
}

EXAMPLE(absorbed, "the entries are read where they lie") {
    given("one query in 2 heads, over 256 and 512 entries with L = 4 and R = 2");
    hint("latents-expanded");
    int64_t short_run = peak_to_decode(256);
    expect_at_most("added by 256 more entries", peak_to_decode(512) - short_run, 256);
}

TORCH(absorbed, "latent_ops", "the result and its gradients are PyTorch's") {
    expect_torch_latent(kn_absorbed_attention);
}

SEEDED(absorbed, "in any layout, with any mask and options, it equals the expanded form") {
    Latent p = draw_latent();
    KnTensor *out = emit("out", run_latent(kn_absorbed_attention, p));
    expect_tensor(out, run_latent(kn_expanded_attention, p));
}

// latent

EXAMPLE(latent, "the defaults are a quarter of the width, and half a head") {
    given("width 9, one head and the default options");
    KnModule *layer = kn_latent_attention_new(9, 1, LATENT(0));
    expect_text(layer->type, "LatentAttention");
    expect_text(names_in(layer), "k_up (9, 3), v_up (9, 3), q_proj.weight (9, 9), "
                                 "q_rope_proj.weight (6, 9), kv_proj.weight (3, 9), "
                                 "kv_norm.weight (3), k_rope_proj.weight (6, 9), "
                                 "o_proj.weight (9, 9)");
    expect_number_within(((KnLatentAttention *)layer)->options.rope_theta, 10000, EXACT);
    expect_number(((KnNorm *)kn_get_submodule(layer, "kv_norm"))->eps * 1e6, 1);
    given("then width 48 and 3 heads");
    layer = kn_latent_attention_new(48, 3, LATENT(0));
    expect_int(((KnLatentAttention *)layer)->options.latent, 12);
    expect_int(((KnLatentAttention *)layer)->options.rope_size, 8);
    expect_uniform("k_up", kn_get_parameter(layer, "k_up"), -1 / sqrt(12), 1 / sqrt(12));
}

static void count_linears(void *rows, const KnLaunch *launch) {
    if (strcmp(launch->kernel, "linear") == 0 && kn_tensor_argument(launch, "x")->shape.size[0] > 1)
        ++*(int *)rows;
}

EXAMPLE(latent, "the cache holds L + R numbers a token, which are never expanded") {
    given("width 8, 2 heads, L = 3 and R = 2; 4 tokens and then 1, through a cache");
    KnModule *layer = kn_latent_attention_new(8, 2, LATENT(.latent = 3, .rope_size = 2));
    ToyCache *toy = toy_cache(layer);
    kn_set_grad_enabled(false);
    kn_forward_with(layer, counting(KN_SHAPE(1, 4, 8)), (KnExtras){kn_arange(4), .cache = toy});
    int linear_maps_of_old_tokens = 0;
    KnObserver observer = {.before = count_linears, .context = &linear_maps_of_old_tokens};
    kn_add_observer(&observer);
    KnExtras next = {ints(KN_SHAPE(1), 4), .cache = toy};
    kn_forward_with(layer, counting(KN_SHAPE(1, 1, 8)), next);
    kn_remove_observer(&observer);
    expect_int(toy->calls, 2);
    expect_shape(toy->held.keys->shape, KN_SHAPE(1, 1, 5, 5));
    expect_shape(toy->held.values->shape, KN_SHAPE(1, 1, 5, 0));
    hint("latents-expanded");
    expect_int(linear_maps_of_old_tokens, 0);
}

EXAMPLE(latent, "the mask reaches the op, and dropout does in training only") {
    given("width 2, one head, a dropout of 1, and one token");
    KnModule *layer = kn_latent_attention_new(2, 1, LATENT(.dropout = 1));
    KnTensor *x = floats(KN_SHAPE(1, 1, 2), 1, 2), *zeros = filled(x->shape, KN_FLOAT32, 0);
    expect_tensor(kn_forward(layer, x), zeros);
    given("then kn_eval");
    expect(get(kn_forward(kn_eval(layer), x), 0) != 0, "the result is still 0");
    given("then a mask of false");
    expect_tensor(kn_forward_with(layer, x, (KnExtras){.mask = bools(KN_SHAPE(1), 0)}), zeros);
}

EXAMPLE(latent, "bad sizes and options, and a cache that forgets, are refused") {
    expect_failure(kn_latent_attention_new(6, 4, LATENT(0)), "");
    expect_failure(kn_latent_attention_new(6, 2, LATENT(.latent = -1)), "");
    expect_failure(kn_latent_attention_new(6, 2, LATENT(.rope_size = 3)), "");
    expect_failure(kn_latent_attention_new(6, 2, LATENT(.rope_size = -2)), "");
    expect_failure(kn_latent_attention_new(6, 2, LATENT(.rope_theta = -1)), "");
    expect_failure(kn_latent_attention_new(6, 2, LATENT(.dropout = 2)), "");
    KnModule *layer = kn_latent_attention_new(2, 1, LATENT(0));
    ToyCache *toy = toy_cache(layer);
    toy->cache.forgets = true;
    KnExtras forgetful = {kn_arange(1), .cache = toy};
    expect_failure(kn_forward_with(layer, counting(KN_SHAPE(1, 1, 2)), forgetful), "");
}

TORCH(latent, "latent", "the result and every gradient follow DeepSeek-V2's equations") {
    given("2 heads, L = 5, R = 4 and a rope_theta of 50");
    KnModule *layer =
        kn_latent_attention_new(6, 2, LATENT(.latent = 5, .rope_size = 4, .rope_theta = 50));
    KnTensor *x = torch_leaf("x");
    use_torch_parameters(layer);
    KnTensor *out = kn_forward_with(layer, x, (KnExtras){.positions = torch_input("positions")});
    expect_torch_gradients(out);
}

SEEDED(latent, "a few tokens at a time through a cache give the result of all at once") {
    Sizes s = draw_sizes(3);
    KnLatentOptions options = {.latent = draw_int(2, 3)};
    given("%lld heads, and L = %lld", (long long)s.kv_heads, (long long)options.latent);
    KnModule *layer = kn_latent_attention_new(s.kv_heads * s.size, s.kv_heads, options);
    KnShape shape = KN_SHAPE(s.batch, s.n_queries, s.kv_heads * s.size);
    KnTensor *x = shown("x", draw_tensor(.shape = shape));
    expect_same_in_pieces(with_drawn_weights(layer), x);
}
