#include "cuda_attention.h"
#include "cuda_twins.h"
#include "flash_kernels.h"

typedef struct {
    int64_t batch, heads, kv_heads, n_queries, n_keys, size, value_size;
} Sizes;

typedef struct {
    KnTensor *q, *k, *v, *mask;
    KnAttentionOptions options;
    bool mixed; // some of its tensors may be bfloat16
} Call;

static const KnRandom draws = {.seed = 7, .offset = 1000};

// Sums of a few hundred terms, and a GPU's quick exp.
static const Tolerance ROOM = {2e-4, 2e-4};

// NaN, token by token or head by head. The rows are aligned, or have gaps.
static KnTensor *unwritten_heads(KnShape shape) {
    int gap = draw_bool() ? 0 : draw_int(1, 2);
    int64_t heads = shape.size[1], tokens = shape.size[2], row = shape.size[3] + gap;
    bool by_token = draw_bool();
    int64_t strides[] = {heads * tokens * row + gap, by_token ? row : tokens * row,
                         by_token ? heads * row : row, 1};
    use_device(KN_CPU);
    return writable(strided(shape, KN_FLOAT32, strides, gap));
}

static KnTensor *drawn_heads(KnShape shape) {
    KnTensor *t = unwritten_heads(shape);
    for (int64_t i = 0, n = elements(shape); i < n; i++)
        set(t, i, draw_real(-1, 1));
    return t;
}

static Call drawn_call(Sizes s, KnAttentionOptions options, bool masked) {
    Call call = {.options = options};
    call.q = drawn_heads(KN_SHAPE(s.batch, s.heads, s.n_queries, s.size));
    call.k = drawn_heads(KN_SHAPE(s.batch, s.kv_heads, s.n_keys, s.size));
    call.v = drawn_heads(KN_SHAPE(s.batch, s.kv_heads, s.n_keys, s.value_size));
    KnShape weights = KN_SHAPE(s.batch, s.heads, s.n_queries, s.n_keys);
    call.mask = masked ? draw_tensor(.shape = weights, KN_BOOL, .high = 1) : NULL;
    return call;
}

// Mostly small. One case in eight has no sequences, no queries or no keys.
static Call any_call(void) {
    Sizes s = {.batch = draw_int(1, 2)};
    s.kv_heads = draw_int(1, 3 - (int)s.batch);
    s.heads = s.kv_heads * draw_int(1, 3);
    int64_t *sizes[] = {&s.batch, &s.n_queries, &s.n_keys, &s.size, &s.value_size};
    for (int i = 1; i < 5; i++)
        *sizes[i] = case_number() % 5 == i ? 4L * draw_int(2, 5) : draw_size();
    if (case_number() % 8 == 7)
        *sizes[case_number() % 3] = 0;
    KnAttentionOptions options = {.causal = draw_int(0, 2) > 0};
    options.window = options.causal && draw_bool() ? draw_int(1, (int)s.n_keys + 1) : 0;
    options.scale = (float)draw_real(-0.5, 1);
    options.dropout = draw_bool() ? 0 : (float)draw_int(1, 4) / 4;
    Call call = drawn_call(s, options, draw_bool());
    call.mixed = true;
    return call;
}

// More than any sensible tile holds: of keys, of queries, of heads in a group, and of a head.
static Call long_call(int number) {
    static const struct {
        Sizes sizes;
        KnAttentionOptions options;
    } calls[] = {
        {{1, 2, 1, 1, 270, 8, 3}, {.causal = true, .window = INT64_MAX, .scale = 2}},
        {{1, 1, 1, 135, 9, 2, 2}, {.causal = true, .scale = 1, .dropout = 0.25F}},
        {{1, 3, 1, 45, 140, 2, 2}, {.causal = true, .window = 67, .scale = 1, .dropout = 0.25F}},
        {{1, 70, 1, 1, 5, 2, 2}, {.scale = 1}},
        {{1, 1, 1, 3, 3, 133, 264}, {.scale = 0.125F}},
        {{1, 1, 1, 2, 3, 264, 72}, {.scale = 0.125F}},
    };
    forget_given();
    return drawn_call(calls[number].sizes, calls[number].options, number % 2);
}

enum { LONG_CALLS = 6 };

// One head, with tokens of size 1.
#define TOKENS(...) floats(KN_SHAPE(1, 1, KN_COUNT(double, __VA_ARGS__), 1), __VA_ARGS__)

static void show(Call c) {
    allow_seconds(20);
    shown("q", c.q);
    shown("k", c.k);
    shown("v", c.v);
    if (c.mask)
        shown("mask", c.mask);
    given("causal = %d, window = %lld, scale = %g, dropout = %g", c.options.causal,
          (long long)c.options.window, c.options.scale, c.options.dropout);
}

static KnShape result_shape(Call c) {
    KnShape shape = c.q->shape;
    shape.size[3] = c.v->shape.size[3];
    return shape;
}

static KnTensor *unwritten_log_sums(Call c) {
    KnShape shape = c.q->shape;
    shape.ndim = 3;
    return unwritten(shape, KN_FLOAT32, ROW_MAJOR);
}

static void allow_bf16(Twins *twins, Call c) {
    twins->draws_bf16 = c.mixed;
    if (!c.mixed)
        memset(twins->bf16, 0, sizeof twins->bf16);
}

// attention_forward

static void expect_forward(Call c) {
    show(c);
    KnTensor *out = unwritten_heads(result_shape(c)), *log_sums = unwritten_log_sums(c);
    Twins twins = {RESULTS(out, log_sums), INPUTS(c.q, c.k, c.v, c.mask), BF16(out, c.q, c.k, c.v),
                   .tolerance = ROOM};
    allow_bf16(&twins, c);
    expect_cuda_twins(twins, flash_attention, out, log_sums, c.q, c.k, c.v, c.mask, c.options,
                      draws);
}

EXAMPLE(attention_forward, "equal scores give the mean of the values") {
    use_device(KN_CPU);
    expect_forward((Call){TOKENS(0), TOKENS(0, 0, 0), TOKENS(6, 12, 0), .options.scale = 1});
}

EXAMPLE(attention_forward,
        "a query that sees no key gets zeros, and large scores do not overflow") {
    use_device(KN_CPU);
    hint("row-without-keys");
    expect_forward((Call){TOKENS(1, 1), TOKENS(500), TOKENS(7), NULL, {true, .scale = 1}});
}

EXAMPLE(attention_forward, "what early tiles gave shrinks when a later one has a higher score") {
    use_device(KN_CPU);
    KnShape shape = KN_SHAPE(1, 1, 300, 1);
    Call call = {TOKENS(1), filled(shape, KN_FLOAT32, -50), counting(shape), .options.scale = 1};
    set(call.k, 1, 0);
    set(call.k, 299, 1);
    given("key 1 is 0, key 299 is 1, and the others are -50");
    hint("sums-not-shrunk");
    expect_forward(call);
}

EXAMPLE(attention_forward, "dropout takes the CPU's draws, and leaves the softmax's sum alone") {
    Call call = drawn_call((Sizes){2, 2, 1, 2, 5, 1, 1}, (KnAttentionOptions){.scale = 1}, false);
    call.options.dropout = 0.5F;
    hint("other-weights-dropped");
    expect_forward(call);
}

EXAMPLE(attention_forward, "many keys, many queries, large groups and wide heads") {
    for (int i = 0; i < LONG_CALLS; i++)
        expect_forward(long_call(i));
}

EXAMPLE(attention_forward, "64 queries fill a tile, and a large score may be at any key") {
    use_device(KN_CPU);
    KnShape keys = KN_SHAPE(1, 1, 33, 1);
    Call call = {filled(KN_SHAPE(1, 1, 64, 1), KN_FLOAT32, 1), filled(keys, KN_FLOAT32, 0),
                 counting(keys), .options.scale = 1};
    set(call.q, 1, -1);
    set(call.k, 16, 500);
    set(call.k, 32, -500);
    given("query 1 is -1 and the others 1; key 16 is 500, key 32 is -500, and the others 0");
    expect_forward(call);
}

EXAMPLE(attention_forward, "a weight whose draw is exactly the dropout is kept") {
    use_device(KN_CPU);
    KnAttentionOptions options = {.scale = 1, .dropout = kn_random_uniform(draws, 0)};
    expect_forward((Call){TOKENS(1), TOKENS(1), TOKENS(7), NULL, options});
}

// Two queries at the end of 600 keys, which see only the last few. The first key and value are NaN.
static Call nan_far_behind(void) {
    KnAttentionOptions options = {.causal = true, .window = 3, .scale = 1};
    Call call = drawn_call((Sizes){1, 1, 1, 2, 600, 1, 1}, options, false);
    set(call.k, 0, NAN);
    set(call.v, 0, NAN);
    hint("far-keys-read");
    return call;
}

EXAMPLE(attention_forward, "keys far outside the window are never read") {
    expect_forward(nan_far_behind());
}

EXAMPLE(attention_forward, "keys far in a query's future are never read") {
    use_device(KN_CUDA);
    allow_seconds(20);
    hint("far-keys-read");
    KnTensor *q = filled(KN_SHAPE(1, 1, 513, 1), KN_FLOAT32, 1), *x = copy_of(q);
    set(x, 512, NAN);
    given("513 tokens of 1, with causal and a window of 1; the last key and value are NaN");
    KnTensor *out = writable(copy_of(q)), *log_sums = unwritten_log_sums((Call){.q = q});
    set(out, 0, 0);
    kn_flash_attention_cuda(out, log_sums, q, x, x, NULL, (KnAttentionOptions){true, 1, 1}, draws);
    double first_result = get(out, 0);
    expect_number(first_result, 1);
}

SEEDED(attention_forward, "the forward kernel agrees with the CPU's") {
    expect_forward(any_call());
}

// attention_backward

// Bits 0, 1 and 2 of `wanted` ask for the gradients of q, k and v.
static void expect_backward(Call c, int wanted) {
    show(c);
    KnTensor *out = unwritten_heads(result_shape(c)), *log_sums = unwritten_log_sums(c);
    kn_flash_attention_cpu(out, log_sums, c.q, c.k, c.v, c.mask, c.options, draws);
    KnTensor *grad = shown("grad", drawn_heads(out->shape));
    KnTensor *grad_q = wanted & 1 ? unwritten_heads(c.q->shape) : NULL;
    KnTensor *grad_k = wanted & 2 ? unwritten_heads(c.k->shape) : NULL;
    KnTensor *grad_v = wanted & 4 ? unwritten_heads(c.v->shape) : NULL;
    Twins twins = {RESULTS(grad_v, grad_k, grad_q),
                   INPUTS(c.q, c.k, c.v, c.mask, grad, out, log_sums),
                   BF16(grad_q, grad_k, grad_v, grad, out, c.q, c.k, c.v), .tolerance = ROOM};
    allow_bf16(&twins, c);
    expect_cuda_twins(twins, flash_attention_backward, grad_q, grad_k, grad_v, grad, out, log_sums,
                      c.q, c.k, c.v, c.mask, c.options, draws);
}

EXAMPLE(attention_backward, "one query and two keys") {
    use_device(KN_CPU);
    expect_backward((Call){TOKENS(2), TOKENS(1, 0), TOKENS(4, 8), .options.scale = 1}, 7);
}

EXAMPLE(attention_backward, "the gradients of q and k have the scale in them") {
    use_device(KN_CPU);
    hint("scale-left-out-of-gradient");
    expect_backward((Call){TOKENS(2), TOKENS(1, 0), TOKENS(4, 8), .options.scale = 0.5F}, 7);
}

EXAMPLE(attention_backward, "a score of 1e29 still has a weight of 1") {
    use_device(KN_CPU);
    expect_backward((Call){TOKENS(7e14), TOKENS(5e14, 0), TOKENS(4, 8), .options.scale = 0.3F}, 4);
}

EXAMPLE(attention_backward, "without queries, the gradients of k and v are zeros") {
    hint("unseen-keys-not-written");
    expect_backward(
        drawn_call((Sizes){1, 1, 1, 0, 2, 1, 1}, (KnAttentionOptions){.scale = 1}, false), 7);
}

EXAMPLE(attention_backward, "many keys, many queries, large groups and wide heads") {
    for (int i = 0; i < LONG_CALLS; i++)
        expect_backward(long_call(i), 7);
}

EXAMPLE(attention_backward, "keys far outside the window are never read") {
    expect_backward(nan_far_behind(), 1);
}

SEEDED(attention_backward, "any choice of the gradients agrees with the CPU's") {
    Call call = any_call();
    expect_backward(call, draw_bool() ? 7 : draw_int(1, 6));
}
