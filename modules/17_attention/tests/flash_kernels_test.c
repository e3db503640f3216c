#include "samples.h"

// hide

static KnTensor *after_hiding(KnRange keys, KnRange visible, const KnTensor *mask) {
    given("keys %lld to %lld, of which %lld to %lld are visible", (long long)keys.begin,
          (long long)keys.end, (long long)visible.begin, (long long)visible.end);
    KnTensor *scores = writable(counting(KN_SHAPE(keys.end - keys.begin)));
    kn_hide_scores(kn_data(scores), keys, visible, mask ? kn_data(mask) : NULL,
                   mask ? mask->strides[0] : 0);
    return scores;
}

EXAMPLE(hide, "scores outside the visible range become -inf") {
    KnTensor *scores = after_hiding((KnRange){10, 14}, (KnRange){11, 13}, NULL);
    expect_tensor(scores, floats(KN_SHAPE(4), -INFINITY, 1, 2, -INFINITY));
}

EXAMPLE(hide, "the mask is indexed by the key's number") {
    KnTensor *mask = shown("mask", bools(KN_SHAPE(4), 1, 0, 0, 1));
    KnTensor *scores = after_hiding((KnRange){2, 4}, (KnRange){0, 4}, mask);
    suspect("mask-from-tile-start", floats(KN_SHAPE(2), 0, -INFINITY));
    expect_tensor(scores, floats(KN_SHAPE(2), -INFINITY, 1));
}

static KnRange draw_range(void) {
    int begin = draw_int(0, 40);
    return (KnRange){begin, begin + draw_int(0, 40)};
}

SEEDED(hide, "a score stays only if the range and the mask both allow it") {
    use_device(KN_CPU);
    KnRange keys = draw_range(), visible = draw_range();
    KnTensor *mask = NULL;
    if (draw_bool())
        mask = shown("mask", draw_tensor(.shape = KN_SHAPE(keys.end), KN_BOOL, .high = 1));
    KnTensor *scores = emit("scores", after_hiding(keys, visible, mask));
    KnTensor *want = counting(scores->shape);
    for (int64_t j = keys.begin; j < keys.end; j++)
        if (j < visible.begin || j >= visible.end || (mask && get(mask, j) == 0))
            set(want, j - keys.begin, -INFINITY);
    expect_tensor(scores, want);
}

// online

static float take(KnRunningSoftmax *running, KnTensor *scores) {
    given("running = {%g, %g}", running->max, running->sum);
    return kn_online_softmax(running, kn_data(writable(shown("scores", scores))),
                             scores->shape.size[0]);
}

EXAMPLE(online, "a new largest score shrinks the old sum") {
    KnRunningSoftmax running = {0, 3};
    KnTensor *scores = floats(KN_SHAPE(2), log(2), log(4));
    float factor = take(&running, scores);
    expect_tensor(scores, floats(KN_SHAPE(2), 0.5, 1));
    expect_number(factor, 0.25);
    expect_number(running.max, log(4));
    suspect_number("old-sum-not-shrunk", 4.5);
    expect_number(running.sum, 2.25);
}

EXAMPLE(online, "scores that are all -inf leave no NaN behind") {
    KnRunningSoftmax running = {-INFINITY, 0};
    KnTensor *scores = floats(KN_SHAPE(2), -INFINITY, -INFINITY);
    hint("infinity-less-infinity");
    float factor = take(&running, scores);
    expect_tensor(scores, floats(KN_SHAPE(2), 0, 0));
    expect_number(factor, 1);
    expect_number(running.sum, 0);
    expect_bool(running.max == -INFINITY, true);
    factor = take(&running, floats(KN_SHAPE(1), -500));
    expect_number(factor, 0);
    expect_number(running.sum, 1);
}

SEEDED(online, "in pieces of any length, the max and sum end as those of the whole") {
    use_device(KN_CPU);
    KnRunningSoftmax running = {-INFINITY, 0};
    double level = 200 * draw_int(-1, 1), sum = 0, max = -INFINITY;
    for (int piece = 0; piece < 3; piece++) {
        KnShape shape = KN_SHAPE(draw_int(1, 40));
        KnTensor *before = draw_tensor(.shape = shape, .low = level - 4, .high = level + 4);
        KnTensor *scores = copy_of(before), *want = copy_of(before);
        double old_max = max, factor = take(&running, scores);
        for (int64_t j = 0; j < shape.size[0]; j++) {
            max = fmax(max, get(before, j));
            sum += exp(get(before, j) - level);
        }
        for (int64_t j = 0; j < shape.size[0]; j++)
            set(want, j, exp(get(before, j) - max));
        expect_tensor(scores, want);
        expect_number(factor, exp(old_max - max));
        expect_number(running.max, max);
        expect_number(running.sum, sum * exp(level - max));
    }
    emit_number("sum", running.sum);
}

// flash_forward

// NaN, token by token or head by head, with gaps after each row and each sequence.
static KnTensor *with_gaps(KnShape shape) {
    int64_t heads = shape.size[1], tokens = shape.size[2], row = shape.size[3] + draw_int(0, 2);
    bool by_token = draw_bool();
    int64_t strides[] = {heads * tokens * row + 1, by_token ? row : tokens * row,
                         by_token ? heads * row : row, 1};
    return writable(strided(shape, KN_FLOAT32, strides, draw_int(0, 3)));
}

static KnTensor *spread_out(const KnTensor *t) {
    KnTensor *spread = with_gaps(t->shape);
    kn_launch_copy(spread, t);
    return spread;
}

// One call of the forward kernel: what it was given, and what it wrote.
typedef struct {
    Problem p;
    KnRandom random;
    KnTensor *out, *log_sums;
} Call;

static Call forward(Problem p) {
    Call call = {.p = p, .random = kn_get_rng_state()};
    KnShape shape = p.q->shape;
    shape.size[3] = p.v->shape.size[3];
    call.out = with_gaps(shape);
    shape.ndim = 3;
    call.log_sums = writable(filled(shape, KN_FLOAT32, NAN));
    call.p.options = kn_check_attention("test", p.q, p.k, p.v, p.mask, p.options);
    call.p.mask = p.mask ? kn_raw_expand(p.mask, kn_weights_shape(p.q, p.k)) : NULL;
    kn_flash_attention_cpu(call.out, call.log_sums, p.q, p.k, p.v, call.p.mask, call.p.options,
                           call.random);
    return call;
}

static KnTensor *kernel_result(KnTensor *q, KnTensor *k, KnTensor *v, KnTensor *mask,
                               KnAttentionOptions options) {
    return forward((Problem){q, k, v, mask, options}).out;
}

static Problem for_kernels(Problem p) {
    p.q = spread_out(p.q);
    p.k = spread_out(p.k);
    p.v = spread_out(p.v);
    return p;
}

static Problem torch_kernel_problem(void) {
    use_device(KN_CPU);
    return for_kernels(torch_problem(torch_input));
}

// Mostly small. Now and then the tokens or their sizes fill several tiles or vectors.
static Problem draw_kernel_problem(void) {
    use_device(KN_CPU);
    Sizes s = draw_sizes(4);
    if (case_number() % 8 == 3) {
        s.size = draw_int(15, 35);
        s.value_size = draw_int(15, 35);
    }
    Problem p = for_kernels(draw_problem(s, ROW_MAJOR));
    p.options.dropout = draw_bool() ? 0 : (float)draw_int(1, 4) / 4;
    return shown_problem(p);
}

enum { LONG_PROBLEMS = 4 };

// More than any sensible tile holds: of keys, of queries, of both, and of heads in a group.
static Problem long_problem(int number) {
    static const Sizes sizes[LONG_PROBLEMS] = {{1, 4, 2, 1, 530, 2, 2},
                                               {1, 1, 1, 270, 9, 2, 2},
                                               {1, 1, 1, 67, 139, 2, 2},
                                               {1, 35, 1, 1, 5, 33, 33}};
    Sizes s = sizes[number];
    Problem p = for_kernels(draw_problem(s, ROW_MAJOR));
    p.options = (KnAttentionOptions){
        .causal = number != 1, .window = number == 2 ? 133 : 0, .dropout = number == 3 ? 0 : 0.25F};
    KnShape mask = KN_SHAPE(s.heads, s.n_queries, s.n_keys);
    p.mask = number == 2 ? NULL : draw_tensor(.shape = mask, KN_BOOL, .high = 1);
    forget_given();
    return shown_problem(p);
}

// Three keys far apart matter, and each has a higher score than the one before.
static Problem rising_scores(void) {
    Problem p = {.q = HEAD(1, 1, 1), .k = filled(KN_SHAPE(1, 1, 1100, 1), KN_FLOAT32, -50)};
    p.v = filled(p.k->shape, KN_FLOAT32, 1);
    set(p.k, 0, 0);
    set(p.k, 550, log(3));
    set(p.k, 1099, log(4));
    set(p.v, 0, 9);
    given("one query of 1, and 1,100 keys of -50, except that keys 0, 550 and 1,099 are 0, log 3 "
          "and log 4; value 0 is 9 and the others are 1");
    return p;
}

EXAMPLE(flash_forward,
        "equal scores give the mean so far, and the log of how many keys were seen") {
    KnTensor *zeros = HEAD(3, 1, 0, 0, 0);
    Call call = forward(shown_problem((Problem){zeros, zeros, HEAD(3, 1, 6, 12, 0), NULL, CAUSAL}));
    suspect("never-normalised", HEAD(3, 1, 6, 18, 18));
    expect_tensor(call.out, HEAD(3, 1, 6, 9, 6));
    expect_tensor(call.log_sums, floats(KN_SHAPE(1, 1, 3), 0, log(2), log(3)));
}

EXAMPLE(flash_forward, "a query that sees no key gets zeros, and large scores do not overflow") {
    Problem p = {HEAD(2, 1, 1, 1), HEAD(1, 1, 500), HEAD(1, 1, 7), NULL, CAUSAL};
    Call call = forward(shown_problem(p));
    suspect("divided-by-nothing", HEAD(2, 1, NAN, 7));
    expect_tensor(call.out, HEAD(2, 1, 0, 7));
    suspect("log-sum-lacks-max", floats(KN_SHAPE(1, 1, 2), 0, 0));
    expect_tensor(call.log_sums, floats(KN_SHAPE(1, 1, 2), 0, 500));
}

EXAMPLE(flash_forward, "neighbouring query heads share a head of keys and values") {
    KnTensor *q = filled(KN_SHAPE(1, 4, 2, 1), KN_FLOAT32, 0);
    KnTensor *v = floats(KN_SHAPE(1, 2, 1, 1), 5, 7);
    Call call = forward(shown_problem((Problem){q, v, v, NULL, PLAIN}));
    suspect("groups-interleaved", floats(q->shape, 5, 5, 7, 7, 5, 5, 7, 7));
    expect_tensor(call.out, floats(q->shape, 5, 5, 5, 5, 7, 7, 7, 7));
}

EXAMPLE(flash_forward, "what early tiles gave shrinks when a later one has a higher score") {
    Call call = forward(rising_scores());
    hint("output-not-shrunk");
    expect_tensor(call.out, HEAD(1, 1, 2));
    hint(NULL);
    expect_tensor(call.log_sums, floats(KN_SHAPE(1, 1, 1), log(8)));
}

EXAMPLE(flash_forward, "a draw that equals the dropout is not below it") {
    KnTensor *one = HEAD(1, 1, 1);
    float draw = kn_random_uniform(kn_get_rng_state(), 0);
    Call call = forward(shown_problem((Problem){one, one, one, NULL, {.dropout = draw}}));
    expect_tensor(call.out, HEAD(1, 1, 1 / (1 - draw)));
}

// A window of 1, so that each token sees only itself, and NaN at both ends.
static Problem nan_at_both_ends(void) {
    KnTensor *x = kn_ones(KN_SHAPE(1, 1, 1027, 1)), *ends = kn_raw_clone(x);
    set(ends, 0, NAN);
    set(ends, 1026, NAN);
    given("1,027 tokens of 1, with causal and a window of 1; the first and last key and value are "
          "NaN, and only token 513 is checked");
    return (Problem){x, ends, ends, NULL, {.causal = true, .window = 1}};
}

EXAMPLE(flash_forward, "keys far outside the window are never read") {
    hint("tiles-not-skipped");
    double middle_result = get(forward(nan_at_both_ends()).out, 513);
    expect_number(middle_result, 1);
}

EXAMPLE(flash_forward, "a later token changes no bit of an earlier result") {
    Problem p = draw_problem((Sizes){1, 2, 1, 37, 37, 3, 3}, ROW_MAJOR);
    p.options = CAUSAL;
    expect_no_peeking(kernel_result, shown_problem(for_kernels(p)));
}

TORCH(flash_forward, "attention", "the kernel's result is PyTorch's") {
    KnTensor *out = forward(torch_kernel_problem()).out;
    expect_torch(out, "out");
}

static KnTensor *emit_unless_random(const char *name, KnTensor *t, Problem p) {
    return p.options.dropout > 0 ? t : emit(name, t);
}

SEEDED(flash_forward, "the result is plain attention's, with the same weights dropped") {
    Problem p = draw_kernel_problem();
    Call call = forward(p);
    emit("log_sums", call.log_sums);
    expect_tensor(call.out, run(kn_scaled_dot_product_attention, p));
    emit_unless_random("out", call.out, p);
}

EXAMPLE(flash_forward, "many tiles on three threads give plain attention's result") {
    for (int i = 0; i < LONG_PROBLEMS; i++) {
        Problem p = long_problem(i);
        use_threads(3);
        KnTensor *out = forward(p).out;
        use_one_thread();
        expect_tensor(out, run(kn_scaled_dot_product_attention, p));
    }
}

// flash_backward

typedef struct {
    KnTensor *q, *k, *v;
} Grads;

// Bits 0, 1 and 2 of `wanted` ask for the gradients of q, k and v.
static Grads backward(Call call, const KnTensor *grad, int wanted) {
    Problem p = call.p;
    Grads grads = {.q = wanted & 1 ? with_gaps(p.q->shape) : NULL};
    grads.k = wanted & 2 ? with_gaps(p.k->shape) : NULL;
    grads.v = wanted & 4 ? with_gaps(p.v->shape) : NULL;
    kn_flash_attention_backward_cpu(grads.q, grads.k, grads.v, spread_out(grad), call.out,
                                    call.log_sums, p.q, p.k, p.v, p.mask, p.options, call.random);
    return grads;
}

EXAMPLE(flash_backward, "two equal weights: the gradients of the chapter's example") {
    Problem p = {HEAD(1, 1, 2), HEAD(2, 1, 1, 1), HEAD(2, 1, 4, 8), NULL, {.scale = 0.5F}};
    Grads grads = backward(forward(shown_problem(p)), shown("grad", HEAD(1, 1, 1)), 7);
    suspect("gradients-not-cleared", HEAD(2, 1, NAN, NAN));
    expect_tensor(grads.v, HEAD(2, 1, 0.5, 0.5));
    suspect("row-dot-left-out", HEAD(2, 1, 2, 4));
    suspect("gradient-not-scaled", HEAD(2, 1, -2, 2));
    expect_tensor(grads.k, HEAD(2, 1, -1, 1));
    expect_tensor(grads.q, HEAD(1, 1, 0));
}

EXAMPLE(flash_backward, "a value that two heads share gets the sum of their gradients") {
    KnTensor *q = floats(KN_SHAPE(1, 2, 2, 1), 0, 0, 0, 0), *v = HEAD(1, 1, 5);
    Call call = forward(shown_problem((Problem){q, v, v, NULL, PLAIN}));
    Grads grads = backward(call, shown("grad", floats(q->shape, 1, 2, 10, 20)), 7);
    suspect("shared-gradient-overwritten", HEAD(1, 1, 30));
    expect_tensor(grads.v, HEAD(1, 1, 33));
}

EXAMPLE(flash_backward, "a dropped weight passes no gradient to its value") {
    KnTensor *one = HEAD(1, 1, 1);
    Call call = forward(shown_problem((Problem){one, one, one, NULL, {.dropout = 1}}));
    Grads grads = backward(call, shown("grad", one), 7);
    hint("dropout-not-replayed");
    expect_tensor(grads.v, HEAD(1, 1, 0));
    expect_tensor(grads.k, HEAD(1, 1, 0));
}

EXAMPLE(flash_backward, "keys far outside the window are never read") {
    Call call = forward(nan_at_both_ends());
    hint("tiles-not-skipped");
    double middle_gradient_of_q = get(backward(call, call.p.q, 1).q, 513);
    expect_number(middle_gradient_of_q, 0);
}

EXAMPLE(flash_backward, "given only some of the keys, it finds their part of the gradients") {
    Problem p = {HEAD(1, 1, 2), HEAD(2, 1, 1, 1), HEAD(2, 1, 4, 8), NULL, {.scale = 0.5F}};
    Call call = forward(shown_problem(p));
    given("then the backward kernel gets that out and log_sums, but only the last key and value");
    call.p.k = HEAD(1, 1, 1);
    call.p.v = HEAD(1, 1, 8);
    Grads grads = backward(call, shown("grad", HEAD(1, 1, 1)), 7);
    expect_tensor(grads.v, HEAD(1, 1, 0.5));
    expect_tensor(grads.k, HEAD(1, 1, 1));
    expect_tensor(grads.q, HEAD(1, 1, 0.5));
}

static void expect_plain_gradients(Problem p, int wanted, int threads) {
    Call call = forward(p);
    KnTensor *upstream = draw_tensor(.shape = call.out->shape);
    given("asking for the gradients of%s%s%s", wanted & 1 ? " q" : "", wanted & 2 ? " k" : "",
          wanted & 4 ? " v" : "");
    use_threads(threads);
    Grads grads = backward(call, upstream, wanted);
    use_one_thread();
    Problem plain = {leaf(kn_alias(p.q)), leaf(kn_alias(p.k)), leaf(kn_alias(p.v)), p.mask,
                     p.options};
    backward_from(run(kn_scaled_dot_product_attention, plain), upstream);
    if (grads.v)
        expect_tensor(emit_unless_random("grad_v", grads.v, p), gradient_of(plain.v));
    if (grads.k)
        expect_tensor(emit_unless_random("grad_k", grads.k, p), gradient_of(plain.k));
    if (grads.q)
        expect_tensor(emit_unless_random("grad_q", grads.q, p), gradient_of(plain.q));
}

EXAMPLE(flash_backward, "many tiles on three threads give plain attention's gradients") {
    for (int i = 0; i < LONG_PROBLEMS; i++)
        expect_plain_gradients(long_problem(i), 7, 3);
}

EXAMPLE(flash_backward, "threads that share one head can make any one gradient alone") {
    for (int wanted = 1; wanted <= 4; wanted *= 2) {
        Problem p = draw_problem((Sizes){1, 1, 1, 2, 3, 2, 2}, ROW_MAJOR);
        forget_given();
        expect_plain_gradients(shown_problem(for_kernels((Problem){p.q, p.k, p.v, NULL, PLAIN})),
                               wanted, 3);
    }
}

EXAMPLE(flash_backward, "many tiles on one thread give plain attention's gradients") {
    expect_plain_gradients(long_problem(2), 7, 1);
}

TORCH(flash_backward, "attention", "the kernel's gradients are PyTorch's") {
    Call call = forward(torch_kernel_problem());
    Grads grads = backward(call, torch_input("upstream"), 7);
    expect_torch(grads.v, "grad_v");
    expect_torch(grads.k, "grad_k");
    expect_torch(grads.q, "grad_q");
}

SEEDED(flash_backward, "any choice of the gradients equals plain attention's, dropout included") {
    Problem p = draw_kernel_problem();
    int wanted = draw_bool() ? 7 : draw_int(1, 6);
    expect_plain_gradients(p, wanted, case_number() % 10 == 9 ? 2 : 1);
}
