/// Drawn attention problems, and PyTorch's, for all of this module's tests.
#pragma once

#include "attention.h"
#include "gradients.h"

#define PLAIN ((KnAttentionOptions){0})
#define CAUSAL ((KnAttentionOptions){.causal = true})

/// One head of one sequence: HEAD(2, 1, 5, 6) has two tokens of size 1.
#define HEAD(tokens, size, ...) floats(KN_SHAPE(1, 1, tokens, size), __VA_ARGS__)

typedef struct {
    KnTensor *q, *k, *v, *mask;
    KnAttentionOptions options;
} Problem;

typedef struct {
    int64_t batch, heads, kv_heads, n_queries, n_keys, size, value_size;
} Sizes;

typedef KnTensor *Attention(KnTensor *q, KnTensor *k, KnTensor *v, KnTensor *mask,
                            KnAttentionOptions options);

static inline KnTensor *run(Attention *attention, Problem p) {
    return attention(p.q, p.k, p.v, p.mask, p.options);
}

static inline void show_options(KnAttentionOptions options) {
    given("causal = %d, window = %lld, scale = %g, dropout = %g", options.causal,
          (long long)options.window, options.scale, options.dropout);
}

static inline Problem shown_problem(Problem p) {
    shown("q", p.q);
    shown("k", p.k);
    shown("v", p.v);
    if (p.mask)
        shown("mask", p.mask);
    show_options(p.options);
    return p;
}

/// The current TORCH case, whose gradients are checked if `input` is torch_leaf.
static inline Problem torch_problem(KnTensor *input(const char *name)) {
    Problem p = {.options = {.causal = torch_int("causal"),
                             .window = torch_int("window"),
                             .scale = (float)torch_number("scale")}};
    p.q = input("q");
    p.k = input("k");
    p.v = input("v");
    p.mask = torch_input("mask");
    return p;
}

/// Sizes up to `most`. One case in eight has no sequences, no queries or no keys.
static inline Sizes draw_sizes(int most) {
    Sizes s = {.batch = draw_int(1, 2)};
    s.kv_heads = draw_int(1, 2);
    s.heads = s.kv_heads * draw_int(1, 2);
    s.n_queries = draw_int(1, most);
    s.n_keys = draw_int(1, most);
    s.size = draw_int(1, most);
    s.value_size = draw_int(1, most);
    int64_t *may_be_empty[] = {&s.batch, &s.n_queries, &s.n_keys};
    if (case_number() % 8 == 7)
        *may_be_empty[case_number() % 3] = 0;
    return s;
}

static inline KnAttentionOptions draw_options(int64_t n_keys) {
    KnAttentionOptions options = {.causal = draw_int(0, 2) > 0};
    options.window = options.causal && draw_bool() ? draw_int(1, (int)n_keys + 1) : 0;
    options.scale = draw_bool() ? 0 : (float)draw_int(1, 4) / 8;
    return options;
}

/// NULL, or a mask that lacks some dimensions or has size 1 in them.
static inline KnTensor *draw_mask(Sizes s) {
    if (draw_bool())
        return NULL;
    int64_t full[] = {s.batch, s.heads, s.n_queries, s.n_keys};
    KnShape shape = {.ndim = draw_bool() ? 4 : draw_int(0, 3)};
    for (int d = 0; d < shape.ndim; d++)
        shape.size[d] = draw_int(0, 3) ? full[4 - shape.ndim + d] : 1;
    return draw_tensor(.shape = shape, .dtype = KN_BOOL, .high = 1);
}

static inline Problem draw_problem(Sizes s, Layout layout) {
    Problem p = {.options = draw_options(s.n_keys)};
    p.q = draw_tensor(.shape = KN_SHAPE(s.batch, s.heads, s.n_queries, s.size), .layout = layout);
    p.k = draw_tensor(.shape = KN_SHAPE(s.batch, s.kv_heads, s.n_keys, s.size), .layout = layout);
    p.v = draw_tensor(.shape = KN_SHAPE(s.batch, s.kv_heads, s.n_keys, s.value_size),
                      .layout = layout);
    p.mask = draw_mask(s);
    return p;
}

/// The header's rule, for one query and one key.
static inline bool is_visible(int64_t i, int64_t j, int64_t n_queries, int64_t n_keys,
                              KnAttentionOptions options) {
    int64_t back = (n_keys - j) - (n_queries - i);
    return !options.causal || (back >= 0 && (options.window == 0 || back < options.window));
}

static inline void expect_at_most(const char *what, int64_t bytes, int64_t most) {
    expect(bytes <= most, "%lld bytes were %s, expected at most %lld", (long long)bytes, what,
           (long long)most);
}

static inline void use_threads(int count) {
    given("threads = %d", count);
    kn_set_num_threads(count);
    kn_set_parallel_threshold(0);
}

static inline void use_one_thread(void) {
    kn_set_num_threads(1);
}

static inline bool lies_by_token(const KnTensor *t) {
    return is_row_major(kn_raw_transpose(t, 1, 2));
}

/// For a kernel to write.
static inline KnTensor *nans(KnShape shape) {
    return writable(filled(shape, KN_FLOAT32, NAN));
}

/// Changes the last token's key and value: no other token's result may move by a bit.
static inline void expect_no_peeking(Attention *attention, Problem p) {
    int64_t last = p.k->shape.size[2] - 1;
    given("then the last token's key and value are replaced by 1000s");
    KnTensor *before = kn_raw_slice(run(attention, p), 2, 0, -1, 1);
    p.k = kn_raw_clone(p.k);
    p.v = kn_raw_clone(p.v);
    kn_launch_fill(kn_raw_select(p.k, 2, last), 1000);
    kn_launch_fill(kn_raw_select(p.v, 2, last), 1000);
    KnTensor *earlier_results = kn_raw_slice(run(attention, p), 2, 0, -1, 1);
    expect_tensor_within(earlier_results, before, EXACT);
}
