#include "delta_rule.h"

// The columns of S never meet, so the kernels take a *strip* of KN_LANES of them through the whole
// sequence. A strip is an array of D vectors, which stays in the first-level cache.

enum { Q, K, V, DECAY, BETA, N_INPUTS };

// The backward pass keeps the S before each chunk, and makes the others again a chunk at a time.
enum { CHUNK = 16 };

// One strip of one head of one sequence.
typedef struct {
    int64_t tokens, heads, size, value_size; // T, H, D and Dv
    int64_t first;                           // its first token's place among all B × T × H
    int64_t column;                          // its first
} Strip;

// Where one token's part of each of the five inputs lies, or of their gradients.
typedef struct {
    float *q, *k, *v, *decay, *beta;
} Token;

static Token start_of(const KnTensor *const *t) {
    return (Token){kn_data(t[Q]), kn_data(t[K]), kn_data(t[V]), kn_data(t[DECAY]),
                   kn_data(t[BETA])};
}

// A *unit* is one head of one sequence.
static Strip first_strip(const KnTensor *q, const KnTensor *v, int64_t unit) {
    int64_t tokens = q->shape.size[1], heads = q->shape.size[2];
    return (Strip){tokens, heads, q->shape.size[3], v->shape.size[3],
                   .first = unit / heads * tokens * heads + unit % heads};
}

KN_INLINE int64_t value_at(Strip strip, int64_t t) {
    return (strip.first + t * strip.heads) * strip.value_size + strip.column;
}

KN_INLINE Token token_at(Token start, Strip strip, int64_t t) {
    int64_t n = strip.first + t * strip.heads, row = n * strip.size;
    return (Token){start.q + row, start.k + row, start.v + value_at(strip, t), start.decay + row,
                   start.beta + n};
}

KN_INLINE KnVec load_columns(const float *from, Strip strip) {
    return kn_vec_load_part(from, strip.value_size - strip.column);
}

KN_INLINE void store_columns(float *to, KnVec v, Strip strip) {
    kn_vec_store_part(to, v, strip.value_size - strip.column);
}

// The sum of weights[i] × rows[i]. With four sums, no addition waits for the one before.
KN_INLINE KnVec combine(const KnVec *rows, const float *weights, int64_t n) {
    KnVec sums[4] = {{0}};
    int64_t i = 0;
    for (; i + 4 <= n; i += 4) {
        KN_UNROLL
        for (int j = 0; j < 4; j++)
            sums[j] += weights[i + j] * rows[i + j];
    }
    for (; i < n; i++)
        sums[0] += weights[i] * rows[i];
    return sums[0] + sums[1] + (sums[2] + sums[3]);
}

// One token takes `before` to `after`, which may be the same array. Returns v - Sᵀ k.
KN_INLINE KnVec step(KnVec *after, const KnVec *before, Token token, Strip strip) {
    float faded_k[KN_MAX_KEY_SIZE];
    for (int64_t i = 0; i < strip.size; i += KN_LANES)
        kn_vec_store(faded_k + i, kn_vec_load_part(token.k + i, strip.size - i) *
                                      kn_vec_load_part(token.decay + i, strip.size - i));
    KnVec error = load_columns(token.v, strip) - combine(before, faded_k, strip.size);
    KnVec change = *token.beta * error;
    for (int64_t i = 0; i < strip.size; i++)
        after[i] = token.decay[i] * before[i] + token.k[i] * change;
    return error;
}

// `state` is this unit's matrix, or NULL.
static void forward_strip(float *out, float *state, Token inputs, Strip strip) {
    KnVec s[KN_MAX_KEY_SIZE];
    for (int64_t i = 0; i < strip.size; i++)
        s[i] =
            state ? load_columns(state + i * strip.value_size + strip.column, strip) : (KnVec){0};
    for (int64_t t = 0; t < strip.tokens; t++) {
        Token token = token_at(inputs, strip, t);
        step(s, s, token, strip);
        store_columns(out + value_at(strip, t), combine(s, token.q, strip.size), strip);
    }
    for (int64_t i = 0; state && i < strip.size; i++)
        store_columns(state + i * strip.value_size + strip.column, s[i], strip);
}

static void forward_units(KnTensor *out, KnTensor *state, const KnTensor *const *t, KnRange units) {
    for (int64_t unit = units.begin; unit < units.end; unit++) {
        Strip strip = first_strip(t[Q], t[V], unit);
        float *s = state ? (float *)kn_data(state) + unit * strip.size * strip.value_size : NULL;
        for (; strip.column < strip.value_size; strip.column += KN_LANES)
            forward_strip(kn_data(out), s, start_of(t), strip);
    }
}

static int64_t count_units(const KnTensor *q) {
    return q->shape.size[0] * q->shape.size[2];
}

static int64_t work_of(const KnTensor *q, const KnTensor *v) {
    return kn_numel(q->shape) * v->shape.size[3];
}

void kn_delta_rule_cpu(KnTensor *out, KnTensor *state, const KnTensor *q, const KnTensor *k,
                       const KnTensor *v, const KnTensor *decay, const KnTensor *beta) {
    const KnTensor *t[] = {q, k, v, decay, beta};
    KN_SHARE_OUT(mine, count_units(q), work_of(q, v), forward_units(out, state, t, mine));
}

// Lane i of the result is the sum of the lanes of rows[i], which it overwrites. Folding two vectors
// into one at a time takes far fewer steps than adding up each alone.
KN_INLINE KnVec lane_sums(KnVec rows[KN_LANES]) {
    KN_UNROLL
    for (int round = 1; round <= KN_LOG_LANES; round++) {
        KN_UNROLL
        for (int64_t i = 0; i < KN_LANES >> round; i++)
            rows[i] = kn_vec_evens(rows[2 * i], rows[2 * i + 1]) +
                      kn_vec_odds(rows[2 * i], rows[2 * i + 1]);
    }
    return rows[0];
}

// Every strip has a share in the gradients of q, k, decay and beta. The first overwrites them.
KN_INLINE void add_share(float *to, KnVec share, int64_t count, Strip strip) {
    kn_vec_store_part(to, strip.column ? share + kn_vec_load_part(to, count) : share, count);
}

// What the backward pass knows of one token.
typedef struct {
    Token token, grads;
    const KnVec *before, *after; // S
    KnVec error, grad;           // v - Sᵀ k, and the gradient of out
} Moment;

// Rows `first` to first + count - 1, for a count of at most KN_LANES.
KN_INLINE void backward_rows(KnVec *grad_s, const Moment *m, KnVec grad_v, int64_t first,
                             int64_t count, Strip strip) {
    KnVec for_q[KN_LANES], for_k[KN_LANES], for_decay[KN_LANES];
    KnVec change = *m->token.beta * m->error;
    KN_UNROLL
    for (int64_t j = 0; j < KN_LANES; j++) {
        int64_t i = first + j;
        if (j >= count) {
            for_q[j] = for_k[j] = for_decay[j] = (KnVec){0};
            continue;
        }
        KnVec grad_faded = grad_s[i] - m->token.k[i] * grad_v;
        for_q[j] = m->after[i] * m->grad;
        for_k[j] = grad_s[i] * change - m->token.decay[i] * m->before[i] * grad_v;
        for_decay[j] = grad_faded * m->before[i];
        grad_s[i] = m->token.decay[i] * grad_faded;
    }
    add_share(m->grads.q + first, lane_sums(for_q), count, strip);
    add_share(m->grads.k + first, lane_sums(for_k), count, strip);
    add_share(m->grads.decay + first, lane_sums(for_decay), count, strip);
}

// Takes `grad_s` from the gradient of the S after this token to that of the S before it.
KN_INLINE void backward_step(KnVec *grad_s, const Moment *m, Strip strip) {
    for (int64_t i = 0; i < strip.size; i++)
        grad_s[i] += m->token.q[i] * m->grad;
    KnVec grad_change = combine(grad_s, m->token.k, strip.size);
    KnVec grad_v = *m->token.beta * grad_change;
    store_columns(m->grads.v, grad_v, strip);
    add_share(m->grads.beta, kn_vec_splat(kn_vec_sum(grad_change * m->error)), 1, strip);
    int64_t i = 0;
    for (; i + KN_LANES <= strip.size; i += KN_LANES)
        backward_rows(grad_s, m, grad_v, i, KN_LANES, strip);
    if (i < strip.size)
        backward_rows(grad_s, m, grad_v, i, strip.size - i, strip);
}

// What one thread of the backward kernel works with.
typedef struct {
    Token inputs, grads;
    const float *grad;
    KnVec *states; // CHUNK + 1 strips: S before each token of a chunk, and after its last
    KnVec *starts; // a strip for each chunk: S before it
} Job;

static void backward_chunk(const Job *job, KnVec *grad_s, int64_t chunk, Strip strip) {
    int64_t first = chunk * CHUNK, count = kn_min(CHUNK, strip.tokens - first), n = strip.size;
    KnVec errors[CHUNK], *s = job->states;
    memcpy(s, job->starts + chunk * n, (size_t)n * sizeof *s);
    for (int64_t i = 0; i < count; i++)
        errors[i] =
            step(s + (i + 1) * n, s + i * n, token_at(job->inputs, strip, first + i), strip);
    for (int64_t i = count - 1, t = first + i; i >= 0; i--, t--) {
        Moment moment = {.token = token_at(job->inputs, strip, t),
                         .grads = token_at(job->grads, strip, t),
                         .before = s + i * n,
                         .after = s + (i + 1) * n,
                         .error = errors[i],
                         .grad = load_columns(job->grad + value_at(strip, t), strip)};
        backward_step(grad_s, &moment, strip);
    }
}

// Going back by dividing by the decay would need no earlier S, but what has faded is lost.
static void backward_strip(const Job *job, Strip strip) {
    int64_t last = (strip.tokens - 1) / CHUNK, n = strip.size;
    KnVec grad_s[KN_MAX_KEY_SIZE];
    for (int64_t i = 0; i < n; i++)
        grad_s[i] = job->starts[i] = (KnVec){0};
    for (int64_t t = 0; t < last * CHUNK; t++) {
        KnVec *next = job->starts + (t / CHUNK + 1) * n;
        step(next, t % CHUNK == 0 ? next - n : next, token_at(job->inputs, strip, t), strip);
    }
    for (int64_t chunk = last; chunk >= 0; chunk--)
        backward_chunk(job, grad_s, chunk, strip);
}

// `room` is (threads, strips, D, KN_LANES).
static void backward_units(Job job, const KnTensor *room, const KnTensor *const *t, KnRange units) {
    job.states = (KnVec *)((float *)kn_data(room) + kn_thread_number() * room->strides[0]);
    job.starts = job.states + (CHUNK + 1) * room->shape.size[2];
    for (int64_t unit = units.begin; unit < units.end; unit++)
        for (Strip strip = first_strip(t[Q], t[V], unit); strip.column < strip.value_size;
             strip.column += KN_LANES)
            backward_strip(&job, strip);
}

void kn_delta_rule_backward_cpu(KnTensor *grad_q, KnTensor *grad_k, KnTensor *grad_v,
                                KnTensor *grad_decay, KnTensor *grad_beta, const KnTensor *grad,
                                const KnTensor *q, const KnTensor *k, const KnTensor *v,
                                const KnTensor *decay, const KnTensor *beta) {
    const KnTensor *t[] = {q, k, v, decay, beta};
    const KnTensor *grads[] = {grad_q, grad_k, grad_v, grad_decay, grad_beta};
    Job job = {start_of(t), start_of(grads), .grad = kn_data(grad)};
    KnScope scope = kn_scope_open();
    int64_t strips = CHUNK + 2 + q->shape.size[1] / CHUNK;
    KnTensor *room = kn_empty(KN_SHAPE(kn_get_num_threads(), strips, q->shape.size[3], KN_LANES),
                              KN_FLOAT32, KN_CPU);
    KN_SHARE_OUT(mine, count_units(q), work_of(q, v), backward_units(job, room, t, mine));
    kn_scope_close(scope);
}

static void check_inputs(const char *op, KnTensor *const *t) {
    static const char *const names[] = {"q", "k", "v", "decay", "beta"};
    const int64_t *size = t[Q]->shape.size;
    int64_t value_size = t[V]->shape.size[3];
    kn_require(t[Q]->shape.ndim == 4 && t[V]->shape.ndim == 4 && size[2] >= 1 && size[3] >= 1 &&
                   size[3] <= KN_MAX_KEY_SIZE && value_size >= 1,
               op,
               "q is %s and v is %s, expected (batch, tokens, heads, size) with 1 or more "
               "heads and size, and keys of at most %d",
               kn_shape_text(t[Q]->shape).text, kn_shape_text(t[V]->shape).text, KN_MAX_KEY_SIZE);
    for (int i = 0; i < N_INPUTS; i++) {
        KnShape shape = {i == BETA ? 3 : 4,
                         {size[0], size[1], size[2], i == V ? value_size : size[3]}};
        kn_require_dtype(op, names[i], t[i]->dtype, KN_FLOAT32);
        kn_require_shape(op, names[i], t[i]->shape, shape);
    }
}

static void check_state(const char *op, KnTensor *const *t, const KnTensor *state) {
    const int64_t *size = t[Q]->shape.size;
    kn_require_dtype(op, "the state", state->dtype, KN_FLOAT32);
    kn_require_shape(op, "the state", state->shape,
                     KN_SHAPE(size[0], size[2], size[3], t[V]->shape.size[3]));
    kn_require(kn_is_contiguous(state), op, "the state is not contiguous");
    for (int i = 0; i < N_INPUTS; i++)
        kn_require(!kn_needs_grad(t[i]), op,
                   "no gradient can flow through a state: call kn_set_grad_enabled(false) first");
}

KnTensor *kn_delta_rule(KnTensor *q, KnTensor *k, KnTensor *v, KnTensor *decay, KnTensor *beta,
                        KnTensor *state) {
    KnTensor *inputs[] = {q, k, v, decay, beta}, *t[N_INPUTS];
    check_inputs("delta_rule", inputs);
    if (state)
        check_state("delta_rule", inputs, state);
    KnScope scope = kn_scope_open();
    for (int i = 0; i < N_INPUTS; i++)
        t[i] = kn_raw_contiguous(inputs[i]);
    KnTensor *out = kn_empty_like(v);
    kn_launch_delta_rule(out, state, t[Q], t[K], t[V], t[DECAY], t[BETA]);
    kn_record(out, (KnRecord){"delta_rule", kn_delta_rule_backward, .inputs = {N_INPUTS, inputs},
                              .saved = {N_INPUTS, t}});
    return kn_scope_return(scope, out);
}

void kn_delta_rule_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    KnTensor *t[N_INPUTS];
    for (int i = 0; i < N_INPUTS; i++) {
        t[i] = kn_saved(node, i);
        grads[i] = kn_empty_like(t[i]);
    }
    kn_launch_delta_rule_backward(grads[Q], grads[K], grads[V], grads[DECAY], grads[BETA],
                                  kn_raw_contiguous(grad), t[Q], t[K], t[V], t[DECAY], t[BETA]);
}
