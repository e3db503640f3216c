#include "samples.h"

enum { Q, K, V, DECAY, BETA, N_INPUTS };
static const char *const names[] = {"q", "k", "v", "decay", "beta"};

/// One head of one sequence: TOKENS(2, 1, 5, 6) has two tokens of size 1.
#define TOKENS(tokens, size, ...) floats(KN_SHAPE(1, tokens, 1, size), __VA_ARGS__)
#define BETAS(...) floats(KN_SHAPE(1, KN_COUNT(double, __VA_ARGS__), 1), __VA_ARGS__)

// The five inputs, or their gradients.
typedef struct {
    KnTensor *at[N_INPUTS];
} Five;

static Five shown_five(Five x) {
    for (int i = 0; i < N_INPUTS; i++)
        shown(names[i], x.at[i]);
    return x;
}

static Five torch_five(KnTensor *input(const char *name)) {
    Five x;
    for (int i = 0; i < N_INPUTS; i++)
        x.at[i] = input(names[i]);
    return x;
}

static Five row_major_torch_five(void) {
    use_device(KN_CPU);
    return shown_five(torch_five(torch_tensor));
}

// q's shape is (B, T, H, D). The keys are short enough for S to stay small.
static Five draw_five(KnShape shape, int64_t value_size, Layout layout) {
    double most = 1 / sqrt((double)shape.size[3]);
    Five x = {{draw_tensor(.shape = shape, .low = -1, .high = 1, .layout = layout)}};
    x.at[K] = draw_tensor(.shape = shape, .low = -most, .high = most, .layout = layout);
    x.at[DECAY] = draw_tensor(.shape = shape, .low = 0.6, .high = 1, .layout = layout);
    shape.size[3] = value_size;
    x.at[V] = draw_tensor(.shape = shape, .layout = layout);
    shape.ndim = 3;
    x.at[BETA] = draw_tensor(.shape = shape, .high = 1, .layout = layout);
    return shown_five(x);
}

// Mostly small. Now and then there are several vectors of rows and columns, or several chunks.
static Five draw_kernel_five(void) {
    use_device(KN_CPU);
    Sizes s = draw_sizes(3);
    if (case_number() == 20 || case_number() == 36)
        return draw_five(KN_SHAPE(1, 3, 1, case_number() - 4), case_number() - 3, ROW_MAJOR);
    if (case_number() == 32 || case_number() == 33)
        return draw_five(KN_SHAPE(1, 32L + case_number(), 1, 2), 1, ROW_MAJOR);
    return draw_five(KN_SHAPE(s.batch, s.n_queries, s.kv_heads, s.size), s.value_size, ROW_MAJOR);
}

static KnShape state_shape(Five x) {
    const int64_t *size = x.at[Q]->shape.size;
    return KN_SHAPE(size[0], size[2], size[3], x.at[V]->shape.size[3]);
}

// delta_forward

static KnTensor *forward(Five x, KnTensor *state) {
    KnTensor *out = nans(x.at[V]->shape);
    kn_delta_rule_cpu(out, state, x.at[Q], x.at[K], x.at[V], x.at[DECAY], x.at[BETA]);
    return out;
}

static Five two_writes(double second_decay) {
    KnTensor *ones = TOKENS(2, 1, 1, 1), *decay = TOKENS(2, 1, 1, second_decay);
    return shown_five((Five){{ones, ones, TOKENS(2, 1, 4, 8), decay, BETAS(0.5, 0.5)}});
}

EXAMPLE(delta_forward, "each token moves what is stored for its key towards its value") {
    KnTensor *out = forward(two_writes(1), NULL);
    suspect("only-adds", TOKENS(2, 1, 2, 6));
    expect_tensor(out, TOKENS(2, 1, 2, 5));
}

EXAMPLE(delta_forward, "the matrix fades before it is asked what it holds") {
    KnTensor *out = forward(two_writes(0.5), NULL);
    suspect("fades-too-late", TOKENS(2, 1, 2, 4));
    expect_tensor(out, TOKENS(2, 1, 2, 4.5));
}

EXAMPLE(delta_forward, "each row of a state fades at its own rate") {
    KnTensor *state = writable(shown("state", HEAD(2, 2, 2, 4, 10, 20)));
    Five x = {{TOKENS(1, 2, 1, 1), TOKENS(1, 2, 1, 0), TOKENS(1, 2, 9, 9), TOKENS(1, 2, 0.5, 0),
               BETAS(0)}};
    KnTensor *out = forward(shown_five(x), state);
    expect_tensor(out, TOKENS(1, 2, 1, 2));
    expect_tensor(state, HEAD(2, 2, 1, 2, 0, 0));
}

EXAMPLE(delta_forward, "three threads give the bits of one, for keys of the largest size too") {
    Five x = draw_five(KN_SHAPE(1, 2, 3, KN_MAX_KEY_SIZE), 1, ROW_MAJOR);
    use_one_thread();
    KnTensor *want = forward(x, NULL);
    use_threads(3);
    KnTensor *out = forward(x, NULL);
    expect_tensor_within(out, want, EXACT);
}

TORCH(delta_forward, "delta_rule", "the result follows the paper's recurrence") {
    KnTensor *out = forward(row_major_torch_five(), NULL);
    expect_torch(out, "out");
}

static Five tokens_of(Five x, int64_t begin, int64_t end) {
    for (int i = 0; i < N_INPUTS; i++)
        x.at[i] = kn_raw_contiguous(kn_raw_slice(x.at[i], 1, begin, end, 1));
    return x;
}

SEEDED(delta_forward, "a state carries a sequence on from where it was cut") {
    Five x = draw_kernel_five();
    int cut = draw_int(0, (int)x.at[Q]->shape.size[1]);
    given("the first %d tokens and then the rest, through a state of zeros", cut);
    KnTensor *whole = emit("out", forward(x, NULL));
    KnTensor *state = writable(filled(state_shape(x), KN_FLOAT32, 0));
    KnTensor *first = forward(tokens_of(x, 0, cut), state);
    expect_tensor(first, kn_raw_slice(whole, 1, 0, cut, 1));
    KnTensor *rest = forward(tokens_of(x, cut, KN_END), state);
    expect_tensor(rest, kn_raw_slice(whole, 1, cut, KN_END, 1));
    emit("state", state);
}

// delta_backward

static Five room_for_gradients(Five x) {
    for (int i = 0; i < N_INPUTS; i++)
        x.at[i] = nans(x.at[i]->shape);
    return x;
}

static Five backward_into(Five g, Five x, const KnTensor *grad) {
    kn_delta_rule_backward_cpu(g.at[Q], g.at[K], g.at[V], g.at[DECAY], g.at[BETA], grad, x.at[Q],
                               x.at[K], x.at[V], x.at[DECAY], x.at[BETA]);
    return g;
}

static Five backward(Five x, const KnTensor *grad) {
    return backward_into(room_for_gradients(x), x, grad);
}

EXAMPLE(delta_backward, "two writes to one key: the gradients of the chapter's example") {
    Five grads = backward(two_writes(1), shown("grad", TOKENS(2, 1, 0, 1)));
    expect_tensor(grads.at[Q], TOKENS(2, 1, 0, 5));
    suspect("erasing-passes-nothing", TOKENS(2, 1, 0.5, 0.5));
    expect_tensor(grads.at[V], TOKENS(2, 1, 0.25, 0.5));
    expect_tensor(grads.at[BETA], BETAS(2, 6));
    expect_tensor(grads.at[K], TOKENS(2, 1, 1, 2));
    expect_tensor(grads.at[DECAY], TOKENS(2, 1, 0, 1));
}

EXAMPLE(delta_backward, "a decay of 0 cuts off the past, and still has a gradient") {
    Five grads = backward(two_writes(0), shown("grad", TOKENS(2, 1, 0, 1)));
    hint("divided-by-decay");
    expect_tensor(grads.at[DECAY], TOKENS(2, 1, 0, 1));
    expect_tensor(grads.at[V], TOKENS(2, 1, 0, 0.5));
}

EXAMPLE(delta_backward, "far into a sequence, S is still the one that the forward pass had") {
    given("79 tokens with q = k = decay = grad = 1, beta = 1/64 and v = 0, 1, 2, ...");
    KnTensor *ones = filled(KN_SHAPE(1, 79, 1, 1), KN_FLOAT32, 1);
    KnTensor *beta = filled(KN_SHAPE(1, 79, 1), KN_FLOAT32, 1.0 / 64);
    Five x = {{ones, ones, counting(ones->shape), ones, beta}};
    KnTensor *gradient_of_q = backward(x, ones).at[Q];
    expect_tensor(gradient_of_q, forward(x, NULL));
}

EXAMPLE(delta_backward, "it does not keep a matrix for every token") {
    given("one head with D = 2 and Dv = 16, for 600 tokens, on one thread");
    KnTensor *keys = kn_zeros(KN_SHAPE(1, 600, 1, 2)), *v = kn_zeros(KN_SHAPE(1, 600, 1, 16));
    Five x = {{keys, keys, v, keys, kn_zeros(KN_SHAPE(1, 600, 1))}}, grads = x;
    for (int i = 0; i < N_INPUTS; i++)
        grads.at[i] = kn_empty_like(x.at[i]);
    use_one_thread();
    int64_t before = live_bytes();
    kn_reset_peak_memory();
    backward_into(grads, x, v);
    expect_at_most("held", kn_memory_stats().peak_bytes - before, (100 + 600 / 16) * 128 + 4096);
}

EXAMPLE(delta_backward, "three threads give the bits of one, for keys of the largest size too") {
    Five x = draw_five(KN_SHAPE(1, 3, 6, KN_MAX_KEY_SIZE), 1, ROW_MAJOR);
    use_one_thread();
    Five want = backward(x, x.at[V]);
    use_threads(3);
    Five grads = backward(x, x.at[V]);
    for (int i = 0; i < N_INPUTS; i++)
        expect_tensor_within(grads.at[i], want.at[i], EXACT);
}

TORCH(delta_backward, "delta_rule", "the five gradients are PyTorch's") {
    Five x = row_major_torch_five(), grads = backward(x, shown("grad", torch_tensor("upstream")));
    expect_torch(grads.at[Q], "grad_q");
    expect_torch(grads.at[V], "grad_v");
    expect_torch(grads.at[BETA], "grad_beta");
    expect_torch(grads.at[K], "grad_k");
    expect_torch(grads.at[DECAY], "grad_decay");
}

static double dot(const KnTensor *a, const KnTensor *b) {
    const float *x = kn_data(a), *y = kn_data(b);
    double sum = 0;
    for (int64_t i = 0, n = elements(a->shape); i < n; i++)
        sum += (double)x[i] * y[i];
    return sum;
}

// grad · out, after one input has moved `step` along `direction`.
static double moved(Five x, int input, KnTensor *direction, float step, const KnTensor *grad) {
    x.at[input] = kn_add(x.at[input], kn_mul_scalar(direction, step));
    return dot(forward(x, NULL), grad);
}

SEEDED(delta_backward, "each gradient gives the slope of the result in a drawn direction") {
    Five x = draw_kernel_five();
    KnTensor *grad = shown("grad", draw_tensor(.shape = x.at[V]->shape, .layout = ROW_MAJOR));
    Five grads = backward(x, grad);
    for (int i = 0; i < N_INPUTS; i++) {
        KnTensor *way = draw_tensor(.shape = x.at[i]->shape, .low = -1, .high = 1, ROW_MAJOR);
        float step = 1.0F / 512;
        double slope = (moved(x, i, way, step, grad) - moved(x, i, way, -step, grad)) / (2 * step);
        double got = dot(emit(names[i], grads.at[i]), way);
        expect(is_close(got, slope, (Tolerance){0.02, 0.002}),
               "the gradient of %s gives a slope of %g, and finite differences give %g", names[i],
               got, slope);
    }
}

// delta_rule

static KnTensor *op(Five x, KnTensor *state) {
    return kn_delta_rule(x.at[Q], x.at[K], x.at[V], x.at[DECAY], x.at[BETA], state);
}

EXAMPLE(delta_rule, "the op hands its state to the kernel") {
    KnTensor *state = writable(shown("state", HEAD(1, 1, 4)));
    KnTensor *out = op(two_writes(1), state);
    expect_tensor(out, TOKENS(2, 1, 4, 6));
    expect_tensor(state, HEAD(1, 1, 6));
}

static Five sized(int64_t heads, int64_t size, int64_t value_size) {
    KnTensor *keys = kn_zeros(KN_SHAPE(1, 1, heads, size));
    return (Five){{keys, keys, kn_zeros(KN_SHAPE(1, 1, heads, value_size)), keys,
                   kn_zeros(KN_SHAPE(1, 1, heads))}};
}

EXAMPLE(delta_rule, "inputs that do not fit are refused") {
    op(sized(1, KN_MAX_KEY_SIZE, 1), NULL);
    expect_failure(op(sized(1, KN_MAX_KEY_SIZE + 1, 1), NULL), "257");
    expect_failure(op(sized(0, 1, 1), NULL), "");
    expect_failure(op(sized(1, 0, 1), NULL), "");
    expect_failure(op(sized(1, 1, 0), NULL), "");
    for (int i = 0; i < N_INPUTS; i++) {
        Five longer = sized(2, 2, 3), whole_numbers = longer;
        longer.at[i] = kn_raw_cat(KN_TENSORS(longer.at[i], longer.at[i]), 1);
        whole_numbers.at[i] = filled(whole_numbers.at[i]->shape, KN_INT64, 0);
        forget_given();
        given("%s is the odd one out", names[i]);
        expect_failure(op(longer, NULL), "");
        expect_failure(op(whole_numbers, NULL), "int64");
    }
}

EXAMPLE(delta_rule, "a state must fit and be contiguous, and no gradient may be wanted") {
    Five x = sized(2, 3, 4);
    KnShape shape = KN_SHAPE(1, 2, 3, 4);
    op(x, kn_zeros(shape));
    KnTensor *transposed = kn_raw_transpose(kn_zeros(KN_SHAPE(1, 2, 4, 3)), 2, 3);
    expect_failure(op(x, kn_zeros(KN_SHAPE(1, 2, 4, 3))), "");
    expect_failure(op(x, transposed), "");
    expect_failure(op(x, filled(shape, KN_INT64, 0)), "int64");
    for (int i = 0; i < N_INPUTS; i++) {
        Five with_a_leaf = x;
        with_a_leaf.at[i] = leaf(kn_alias(x.at[i]));
        expect_failure(op(with_a_leaf, kn_zeros(shape)), "");
    }
}

TORCH(delta_rule, "delta_rule", "the result and its gradients are PyTorch's") {
    KnTensor *out = op(torch_five(torch_leaf), NULL);
    expect_torch_gradients(out);
}

static KnTensor *of_inputs(KnTensors x, void *context) {
    (void)context;
    return kn_delta_rule(x.at[Q], x.at[K], x.at[V], x.at[DECAY], x.at[BETA], NULL);
}

SEEDED(delta_rule, "in any layout, the gradients match finite differences") {
    Sizes s = draw_sizes(2);
    Five x = draw_five(KN_SHAPE(s.batch, s.n_queries, 1, s.size), s.value_size, NO_REPEATS);
    expect_gradients(of_inputs, ((KnTensors){N_INPUTS, x.at}), NULL);
}
