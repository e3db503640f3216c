#include "layer_checks.h"

#define PATTERN(...) ((KnBlockPattern){__VA_ARGS__})

static KnBlockPattern shown_pattern(KnBlockPattern p) {
    given("block = %lld, local = %lld, global = %lld, stride = %lld", (long long)p.block,
          (long long)p.local, (long long)p.global, (long long)p.stride);
    return p;
}

static KnBlockPattern draw_pattern(void) {
    KnBlockPattern pattern = {.block = draw_int(1, 3)};
    pattern.local = draw_int(1, 2);
    pattern.global = draw_int(0, 2);
    pattern.stride = draw_int(0, 4);
    return shown_pattern(pattern);
}

// The header's rule, for two blocks.
static bool is_named(KnBlockPattern p, int64_t own, int64_t other) {
    bool ends_a_stride = p.stride != 0 && other % p.stride == p.stride - 1;
    return other <= own && (other + p.local > own || other < p.global || ends_a_stride);
}

// pattern

static const char *runs_of(KnBlockPattern pattern, int64_t own) {
    const char *text = "";
    KnRange run = {0, 0};
    for (int i = 0; i < 9 && run.end <= own; i++) {
        run = kn_next_blocks(pattern, own, run.end);
        text = kn_scope_format("%s[%lld, %lld)", text, (long long)run.begin, (long long)run.end);
    }
    return text;
}

EXAMPLE(pattern, "a block sees the first ones, the last of each stride, and its neighbours") {
    KnBlockPattern pattern = shown_pattern(PATTERN(16, 2, 1, 4));
    const char *runs_of_block_9 = runs_of(pattern, 9), *runs_of_block_2 = runs_of(pattern, 2);
    expect_text(runs_of_block_9, "[0, 1)[3, 4)[7, 10)");
    expect_text(runs_of_block_2, "[0, 3)");
}

EXAMPLE(pattern, "a field below its bound is refused") {
    kn_check_pattern("test", PATTERN(1, 1, 0, 0));
    expect_failure(kn_check_pattern("my_op", PATTERN(0, 1, 0, 0)), "my_op");
    expect_failure(kn_check_pattern("test", PATTERN(1, 0, 0, 0)), "");
    expect_failure(kn_check_pattern("test", PATTERN(1, 1, -1, 0)), "-1");
    expect_failure(kn_check_pattern("test", PATTERN(1, 1, 0, -1)), "-1");
}

SEEDED(pattern, "a run skips no block that is seen, holds no other, and cannot be longer") {
    KnBlockPattern pattern = draw_pattern();
    int own = draw_int(0, 12), from = draw_int(0, own);
    given("own = %d, from = %d", own, from);
    KnRange run = kn_next_blocks(pattern, own, from);
    expect(from <= run.begin && run.begin < run.end && run.end <= own + 1,
           "the run is from %lld to %lld", (long long)run.begin, (long long)run.end);
    for (int64_t j = from; j <= run.end; j++)
        expect(is_named(pattern, own, j) == (j >= run.begin && j < run.end),
               "the run from %lld to %lld is wrong about block %lld", (long long)run.begin,
               (long long)run.end, (long long)j);
    emit_number("end", (double)run.end);
}

// merge

static void expect_merged(double first_log_sum, double second_log_sum, double out, double log_sum) {
    given("out = 2 with a log sum of %g, and part = 6 with %g", first_log_sum, second_log_sum);
    KnTensor *merged = writable(HEAD(1, 1, 2));
    KnTensor *log_sums = writable(floats(KN_SHAPE(1, 1, 1), first_log_sum));
    kn_merge_attention_cpu(merged, log_sums, HEAD(1, 1, 6),
                           floats(log_sums->shape, second_log_sum));
    expect_tensor(merged, HEAD(1, 1, out));
    expect_tensor(log_sums, floats(log_sums->shape, log_sum));
    forget_given();
}

EXAMPLE(merge, "each side counts in proportion to its sum") {
    expect_merged(0, log(3), 5, log(4));
    expect_merged(log(3), 0, 3, log(4));
}

EXAMPLE(merge, "log sums far from 0, or far apart, do not overflow") {
    hint("sums-overflow");
    expect_merged(500, 500, 4, 500 + log(2));
    expect_merged(-500, 500, 6, 500);
    expect_merged(-500, -900, 2, -500);
}

typedef struct {
    KnTensor *out, *log_sums;
} Part;

static Part attend_to(Problem p, int64_t begin, int64_t end) {
    const int64_t *size = p.q->shape.size;
    KnTensor *room = kn_empty_by_token(KN_SHAPE(size[0], size[1], size[2], 4), p.q);
    Part part = {
        kn_raw_slice(draw_bool() ? room : kn_empty_like(room), 3, 0, p.v->shape.size[3], 1),
        nans(KN_SHAPE(size[0], size[1], size[2]))};
    kn_launch_flash_attention(part.out, part.log_sums, p.q, kn_raw_slice(p.k, 2, begin, end, 1),
                              kn_raw_slice(p.v, 2, begin, end, 1), NULL, p.options, (KnRandom){0});
    return part;
}

SEEDED(merge, "the first key and the rest, merged, give attention over them all") {
    use_device(KN_CPU);
    Sizes s = draw_sizes(3);
    s.n_keys += 2;
    Problem p = draw_problem(s, ROW_MAJOR);
    p = shown_problem((Problem){p.q, p.k, p.v, NULL, {.scale = 1}});
    Part merged = attend_to(p, 0, 1), rest = attend_to(p, 1, KN_END), all = attend_to(p, 0, KN_END);
    kn_merge_attention_cpu(merged.out, merged.log_sums, rest.out, rest.log_sums);
    expect_tensor(emit("out", merged.out), all.out);
    expect_tensor(merged.log_sums, all.log_sums);
}

// sparse

static KnTensor *sparse(Problem p, KnBlockPattern pattern) {
    return kn_block_sparse_attention(p.q, p.k, p.v, pattern, p.options);
}

// Equal scores, so each result is the mean of the values that its query sees.
static Problem equal_scores(int64_t n_queries, KnTensor *v) {
    given("%lld queries of 0, and causal", (long long)n_queries);
    KnTensor *q = filled(KN_SHAPE(1, 1, n_queries, 1), KN_FLOAT32, 0);
    return (Problem){q, v, shown("k and v", v), NULL, CAUSAL};
}

EXAMPLE(sparse, "a query sees the first block, and its own block up to itself") {
    Problem p = equal_scores(6, HEAD(6, 1, 0, 6, 12, 2, 24, 10));
    KnTensor *out = sparse(p, shown_pattern(PATTERN(2, 1, 1, 0)));
    suspect("every-run-causal", HEAD(6, 1, 0, 3, 6, 5, 12, 10));
    expect_tensor(out, HEAD(6, 1, 0, 3, 6, 5, 10, 10));
    expect_bool(lies_by_token(out), true);
}

EXAMPLE(sparse, "after earlier tokens, the first query may stand inside a block") {
    Problem p = equal_scores(2, HEAD(5, 1, 100, 100, 2, 4, 9));
    hint("blocks-from-first-query");
    expect_tensor(sparse(p, shown_pattern(PATTERN(2, 1, 0, 0))), HEAD(2, 1, 3, 9));
    forget_given();
    p = equal_scores(6, HEAD(7, 1, 0, 2, 4, 10, 20, 30, 7));
    expect_tensor(sparse(p, shown_pattern(PATTERN(3, 1, 0, 0))), HEAD(6, 1, 1, 2, 10, 15, 20, 7));
}

typedef struct {
    int64_t launches, pairs;
} Work;

static void count_work(void *context, const KnLaunch *launch) {
    if (!strstr(launch->kernel, "flash_attention"))
        return;
    Work *work = context;
    work->launches++;
    work->pairs += kn_tensor_argument(launch, "q")->shape.size[2] *
                   kn_tensor_argument(launch, "k")->shape.size[2];
}

EXAMPLE(sparse, "the blocks that are not seen are not computed, in either pass") {
    given("32 tokens: 8 blocks, which see 21 blocks in 13 runs");
    KnTensor *x = leaf(filled(KN_SHAPE(1, 1, 32, 1), KN_FLOAT32, 1));
    Work both_passes = {0};
    KnObserver observer = {.before = count_work, .context = &both_passes};
    kn_add_observer(&observer);
    KnTensor *out = sparse((Problem){x, x, x, NULL, CAUSAL}, shown_pattern(PATTERN(4, 2, 1, 0)));
    backward_from(out, copy_of(x));
    kn_remove_observer(&observer);
    expect(both_passes.launches >= 2 && both_passes.launches <= 2L * 13,
           "the flash kernels were launched %lld times", (long long)both_passes.launches);
    expect(both_passes.pairs <= 2L * 21 * 16, "they were given %lld pairs of a query and a key",
           (long long)both_passes.pairs);
}

EXAMPLE(sparse, "each weight has a draw of its own, and the rule drops the same ones") {
    enum { T = 12 };
    given("2 sequences of 2 heads and 12 tokens, equal scores, v = the identity, dropout = 0.5");
    KnTensor *zeros = filled(KN_SHAPE(2, 2, T, 1), KN_FLOAT32, 0);
    KnTensor *v = filled(KN_SHAPE(2, 2, T, T), KN_FLOAT32, 0);
    for (int64_t i = 0; i < 4L * T; i++)
        set(v, i * T + i % T, 1);
    Problem p = {zeros, zeros, leaf(v), NULL, {.causal = true, .dropout = 0.5F}};
    KnBlockPattern pattern = shown_pattern(PATTERN(2, 1, 0, 2));
    KnTensor *weights = sparse(p, pattern);
    backward_from(weights, copy_of(v));
    expect_tensor(gradient_of(v), kn_raw_transpose(weights, 2, 3));
    KnTensor *again = sparse(p, pattern);
    int changed = 0;
    for (int64_t i = 0; i < elements(v->shape); i++)
        changed += get(again, i) != get(weights, i);
    expect(changed > 0, "a second call dropped the very same weights");
}

// The draws that each launch of the forward kernel takes, which must not meet.
typedef struct {
    int count;
    KnRange taken[32];
} Draws;

static void note_draws(void *context, const KnLaunch *launch) {
    Draws *draws = context;
    if (strcmp(launch->kernel, "flash_attention") != 0 || draws->count == 32)
        return;
    int64_t first = (int64_t)((const KnRandom *)kn_value_argument(launch, "random"))->offset;
    KnShape weights =
        kn_weights_shape(kn_tensor_argument(launch, "q"), kn_tensor_argument(launch, "k"));
    draws->taken[draws->count++] = (KnRange){first, first + elements(weights)};
}

static void expect_own_draws(int batch, int heads) {
    given("%d sequences of %d heads and 8 tokens, with a dropout of 0.5", batch, heads);
    KnTensor *x = filled(KN_SHAPE(batch, heads, 8, 1), KN_FLOAT32, 1);
    Draws draws = {0};
    KnObserver observer = {.before = note_draws, .context = &draws};
    int64_t before = (int64_t)kn_get_rng_state().offset;
    kn_add_observer(&observer);
    sparse((Problem){x, x, x, NULL, {true, .dropout = 0.5F}}, shown_pattern(PATTERN(2, 1, 1, 0)));
    kn_remove_observer(&observer);
    hint("draws-reused");
    for (int i = 0; i < draws.count; i++) {
        KnRange own = draws.taken[i];
        expect(own.begin >= before && own.end <= (int64_t)kn_get_rng_state().offset,
               "launch %d takes draws that were not reserved", i);
        for (int j = 0; j < i; j++)
            expect(own.begin >= draws.taken[j].end || own.end <= draws.taken[j].begin,
                   "launches %d and %d share some draws", j, i);
    }
}

EXAMPLE(sparse, "no two pieces use the same draws, and all of those are reserved") {
    expect_own_draws(3, 2);
    expect_own_draws(2, 3);
}

EXAMPLE(sparse, "without dropout, no draw is reserved") {
    int64_t before = (int64_t)kn_get_rng_state().offset;
    sparse(equal_scores(1, HEAD(1, 1, 1)), PATTERN(1, 1, 0, 0));
    int64_t draws_reserved = (int64_t)kn_get_rng_state().offset - before;
    expect_int(draws_reserved, 0);
}

EXAMPLE(sparse, "it needs a valid pattern, causal options, no window, and a key for each query") {
    KnTensor *one = HEAD(1, 1, 1), *two = HEAD(2, 1, 1, 1);
    KnBlockPattern good = PATTERN(1, 1, 0, 0);
    expect_failure(kn_block_sparse_attention(one, one, one, PATTERN(1, 1, -1, 0), CAUSAL), "");
    expect_failure(kn_block_sparse_attention(one, one, one, good, PLAIN), "");
    KnAttentionOptions windowed = {.causal = true, .window = 1};
    expect_failure(kn_block_sparse_attention(one, one, one, good, windowed), "");
    expect_failure(kn_block_sparse_attention(two, one, one, good, CAUSAL), "");
    expect_failure(kn_block_sparse_attention(one, one, two, good, CAUSAL), "");
}

TORCH(sparse, "sparse", "the result and its gradients are PyTorch's under the same mask") {
    Problem p = {.q = torch_leaf("q"), .options = CAUSAL};
    p.k = torch_leaf("k");
    p.v = torch_leaf("v");
    KnTensor *out = sparse(p, PATTERN(torch_int("block"), torch_int("local"), torch_int("global"),
                                      torch_int("stride")));
    expect_torch_gradients(out);
}

static KnTensor *mask_of(KnBlockPattern pattern, int64_t n_queries, int64_t n_keys) {
    KnTensor *mask = filled(KN_SHAPE(n_queries, n_keys), KN_BOOL, 0);
    for (int64_t i = 0; i < n_queries; i++)
        for (int64_t j = 0, own = (i + n_keys - n_queries) / pattern.block; j < n_keys; j++)
            set(mask, i * n_keys + j, is_named(pattern, own, j / pattern.block));
    return mask;
}

SEEDED(sparse, "in any layout, the result and gradients are flash attention's under a mask") {
    Sizes s = draw_sizes(3);
    s.n_keys += s.n_queries + draw_int(0, 3) - (s.n_keys > 0);
    KnBlockPattern pattern = draw_pattern();
    Problem p = draw_problem(s, ANY_LAYOUT);
    p = (Problem){p.q, p.k, p.v, NULL, {.causal = true, .scale = p.options.scale}};
    Problem dense = {leaf(kn_alias(p.q)), leaf(kn_alias(p.k)), leaf(kn_alias(p.v)),
                     mask_of(pattern, s.n_queries, s.n_keys), shown_problem(p).options};
    KnTensor *ours[] = {p.q, p.k, p.v}, *theirs[] = {dense.q, dense.k, dense.v};
    int frozen = draw_int(0, 5);
    for (int i = 0; i < 3; i++)
        ours[i]->requires_grad = i != frozen;
    KnTensor *out = emit("out", sparse(p, pattern)), *want = run(kn_flash_attention, dense);
    expect_tensor(out, want);
    expect_bool(lies_by_token(out), true);
    KnTensor *upstream = draw_tensor(.shape = out->shape);
    backward_from(out, upstream);
    kn_backward_with(want, upstream);
    for (int i = 0; i < 3; i++) {
        given("then the gradient of %c", "qkv"[i]);
        if (i != frozen)
            expect_tensor(gradient_of(ours[i]), gradient_of(theirs[i]));
    }
}

// sparse_layer

EXAMPLE(sparse_layer, "it has the dense layer's children and mode, and outlives it") {
    KnScope scope = kn_scope_open();
    KnModule *dense = kn_eval(kn_self_attention_new(4, 2, OPTIONS(.kv_heads = 1, .causal = true)));
    KnModule *layer = kn_block_sparse_new(dense, shown_pattern(PATTERN(2, 1, 0, 0)));
    expect_text(layer->type, "BlockSparseAttention");
    expect_text(names_in(layer), names_in(dense));
    expect_bool(kn_get_submodule(layer, "v_proj") == kn_get_submodule(dense, "v_proj"), true);
    expect_bool(layer->training, false);
    given("the last of two blocks should get what the dense layer gives for that block alone");
    KnTensor *x = kn_mul_scalar(counting(KN_SHAPE(1, 4, 4)), 0.1F);
    KnTensor *alone = kn_detach(kn_forward(dense, kn_raw_slice(x, 1, 2, 4, 1)));
    kn_retain(x), kn_retain(alone);
    kn_scope_return(scope, layer);
    expect_tensor(kn_raw_slice(kn_forward(layer, x), 1, 2, 4, 1), alone);
    kn_release(x), kn_release(alone);
}

EXAMPLE(sparse_layer, "what a pattern cannot be laid over is refused") {
    KnBlockPattern good = PATTERN(1, 1, 0, 0);
    KnModule *dense = kn_self_attention_new(2, 1, OPTIONS(.causal = true));
    KnModule *windowed = kn_self_attention_new(2, 1, OPTIONS(.causal = true, .window = 1));
    expect_failure(kn_block_sparse_new(dense, PATTERN(0, 1, 0, 0)), "");
    expect_failure(kn_block_sparse_new(windowed, good), "");
    expect_failure(kn_block_sparse_new(kn_self_attention_new(2, 1, OPTIONS(0)), good), "");
    expect_failure(kn_block_sparse_new(kn_linear_new(2, 2, false), good), "");
    KnModule *layer = kn_block_sparse_new(dense, good);
    KnTensor *x = counting(KN_SHAPE(1, 1, 2));
    expect_failure(kn_forward_with(layer, x, (KnExtras){.mask = bools(KN_SHAPE(1), 1)}), "");
    ToyCache *forgetful = toy_cache(layer);
    forgetful->cache.forgets = true;
    expect_failure(kn_forward_with(layer, x, (KnExtras){.cache = forgetful}), "");
    ((KnSelfAttention *)layer)->keep_weights = true;
    expect_failure(kn_forward(layer, x), "");
}

SEEDED(sparse_layer, "a few tokens at a time through a cache give the result of all at once") {
    Sizes s = draw_sizes(6);
    KnSelfAttentionOptions options = {.kv_heads = 1, .causal = true, .no_bias = true};
    options.rope_theta = 10 * draw_int(0, 1);
    KnModule *dense = kn_self_attention_new(4, 2, options);
    KnModule *layer = kn_block_sparse_new(dense, draw_pattern());
    KnTensor *x = shown("x", draw_tensor(.shape = KN_SHAPE(s.batch, s.n_queries, 4)));
    expect_same_in_pieces(with_drawn_weights(layer), x);
}
