#include "flash_kernels.h"

// A tile of scores is 16 KB, and the backward pass has two: they stay in the first-level cache.
enum { TILE_QUERIES = 32, TILE_KEYS = 128 };

// Up to this many tokens get their scores just as one does, to the last bit. So a pass that checks
// a draft (module 18) chooses the tokens that plain decoding would.
enum { FEW_TOKENS = 12 };

// The mask of the lanes before `count`, which may be negative.
KN_INLINE KnIntVec lanes_before(int64_t count) {
    return kn_vec_first(count < 0 ? 0 : count);
}

void kn_hide_scores(float *scores, KnRange keys, KnRange visible, const bool *mask, int64_t step) {
    for (int64_t j = keys.begin; j < keys.end; j += KN_LANES) {
        if (j >= visible.begin && j + KN_LANES <= visible.end)
            continue;
        float *at = scores + (j - keys.begin);
        KnIntVec seen = lanes_before(visible.end - j) & ~lanes_before(visible.begin - j);
        KnVec old = kn_vec_load_part(at, keys.end - j);
        kn_vec_store_part(at, kn_vec_select(seen, old, kn_vec_splat(-INFINITY)), keys.end - j);
    }
    for (int64_t j = keys.begin; mask && j < keys.end; j++)
        if (!mask[j * step])
            scores[j - keys.begin] = -INFINITY;
}

// The largest of `floor` and n floats.
KN_INLINE float largest_of(float floor, const float *x, int64_t n) {
    KnVec most = kn_vec_splat(floor);
    int64_t j = 0;
    for (; j + KN_LANES <= n; j += KN_LANES)
        most = kn_vec_max(kn_vec_load(x + j), most);
    if (j < n) {
        KnVec rest = kn_vec_select(kn_vec_first(n - j), kn_vec_load_part(x + j, n - j), most);
        most = kn_vec_max(rest, most);
    }
    return kn_vec_largest(most);
}

// Returns the factor by which it has shrunk the sum.
KN_INLINE float raise_max(KnRunningSoftmax *running, const float *scores, int64_t n) {
    float max = largest_of(running->max, scores, n), shrink = 1;
    if (running->max == -INFINITY)
        shrink = max == -INFINITY ? 1 : 0;
    else if (max != running->max)
        shrink = expf(running->max - max);
    running->sum *= shrink;
    running->max = max;
    return shrink;
}

KN_INLINE void add_exps(KnRunningSoftmax *running, float *scores, int64_t n) {
    float shift = running->max == -INFINITY ? 0 : running->max; // -inf less -inf is NaN
    running->sum += (float)kn_exp_sum(scores, scores, shift, n);
}

float kn_online_softmax(KnRunningSoftmax *running, float *scores, int64_t n) {
    float shrink = raise_max(running, scores, n);
    add_exps(running, scores, n);
    return shrink;
}

// What both kernels are given. The last four are the backward kernel's alone.
typedef struct {
    const KnTensor *q, *k, *v, *mask, *out, *log_sums;
    KnAttentionOptions options;
    KnRandom random;
    const KnTensor *grad, *grad_q, *grad_k, *grad_v;
} Job;

// Up to TILE_QUERIES queries that use one head of keys: the first, and the way to the next. They
// are neighbouring tokens of one head, or, where there is only one token, neighbouring heads. Then
// a long cache is read once for the whole group.
typedef struct {
    int64_t unit, batch, head, token, rows;
    bool by_heads;
} Block;

static int64_t group_size(const Job *job) {
    return job->q->shape.size[1] / job->k->shape.size[1];
}

// A *unit* is one head of keys in one sequence, with all the queries that use it.
static int64_t count_units(const Job *job) {
    return job->k->shape.size[0] * job->k->shape.size[1];
}

static int64_t tiles_in(int64_t count, int64_t size) {
    return kn_round_up(count, size) / size;
}

static int64_t blocks_per_unit(const Job *job) {
    int64_t tokens = job->q->shape.size[2], group = group_size(job);
    return tokens == 1 ? tiles_in(group, TILE_QUERIES) : group * tiles_in(tokens, TILE_QUERIES);
}

// 0, count - 1, 1, count - 2, ... Under a causal mask one end has far more work than the other, and
// in this order every stretch has its fair share.
static int64_t zigzag(int64_t i, int64_t count) {
    return i % 2 == 0 ? i / 2 : count - 1 - i / 2;
}

static Block block_of(const Job *job, int64_t unit, int64_t number) {
    int64_t tokens = job->q->shape.size[2], kv_heads = job->k->shape.size[1];
    int64_t group = group_size(job), per_head = tiles_in(tokens, TILE_QUERIES);
    Block block = {.unit = unit, .batch = unit / kv_heads, .by_heads = tokens == 1};
    int64_t member = block.by_heads ? number * TILE_QUERIES : number / per_head;
    block.head = unit % kv_heads * group + member;
    block.token = zigzag(number % per_head, per_head) * TILE_QUERIES;
    block.rows = kn_min(TILE_QUERIES, block.by_heads ? group - member : tokens - block.token);
    return block;
}

// In elements, for a tensor that starts (B, H, Tq): where the block starts, and its rows' stride.
static int64_t block_start(const KnTensor *t, Block block) {
    return block.batch * t->strides[0] + block.head * t->strides[1] + block.token * t->strides[2];
}

static int64_t block_stride(const KnTensor *t, Block block) {
    return t->strides[block.by_heads ? 1 : 2];
}

// The block's rows of q, out, or a gradient of those.
static KnMatrix query_rows(const KnTensor *t, Block block) {
    return kn_matrix((float *)kn_data(t) + block_start(t, block), block.rows, t->shape.size[3],
                     block_stride(t, block), 1);
}

// Some rows of k, v, or a gradient of those.
static KnMatrix key_rows(const KnTensor *t, int64_t unit, KnRange keys) {
    int64_t heads = t->shape.size[1];
    int64_t start = unit / heads * t->strides[0] + unit % heads * t->strides[1];
    return kn_matrix((float *)kn_data(t) + start + keys.begin * t->strides[2], kn_length(keys),
                     t->shape.size[3], t->strides[2], 1);
}

// The number of the block's first query in row-major order. The others follow it.
static int64_t first_query(const Job *job, Block block) {
    const int64_t *size = job->q->shape.size;
    return (block.batch * size[1] + block.head) * size[2] + block.token;
}

static KnRange visible_to(const Job *job, Block block, int64_t row) {
    return kn_visible_keys(block.token + (block.by_heads ? 0 : row), job->q->shape.size[2],
                           job->k->shape.size[2], job->options);
}

// The keys that any query of the block sees. No other is ever read.
static KnRange keys_of(const Job *job, Block block) {
    return (KnRange){visible_to(job, block, 0).begin, visible_to(job, block, block.rows - 1).end};
}

static bool all_see(const Job *job, Block block, KnRange keys) {
    return visible_to(job, block, block.rows - 1).begin <= keys.begin &&
           visible_to(job, block, 0).end >= keys.end;
}

KN_INLINE float dot(const float *a, const float *b, int64_t n) {
    KnVec sums = {0};
    int64_t j = 0;
    for (; j + KN_LANES <= n; j += KN_LANES)
        sums += kn_vec_load(a + j) * kn_vec_load(b + j);
    if (j < n)
        sums += kn_vec_load_part(a + j, n - j) * kn_vec_load_part(b + j, n - j);
    return kn_vec_sum(sums);
}

// Asks memory for row i, a cache line of 16 floats at a time, without waiting for it.
KN_INLINE void prefetch_row(KnMatrix m, int64_t i) {
    for (int64_t j = 0; i < m.rows && j < m.columns; j += 16)
        __builtin_prefetch(kn_element(m, i, j), 0, 2);
}

// With few tokens each key is hardly used, and the time goes in waiting for memory. So the values
// and the later keys are sent for while these keys are multiplied.
static void streamed_scores(KnMatrix scores, const Job *job, Block block, int64_t first_key) {
    KnRange rest = {first_key, job->k->shape.size[2]};
    KnMatrix q = query_rows(job->q, block);
    KnMatrix k = key_rows(job->k, block.unit, rest), v = key_rows(job->v, block.unit, rest);
    float scale = job->options.scale;
    for (int64_t j = 0; j < scores.columns; j++) {
        prefetch_row(k, j + TILE_KEYS / 2);
        prefetch_row(v, j);
        for (int64_t i = 0; i < q.rows; i++)
            *kn_element(scores, i, j) =
                scale * dot(kn_element(q, i, 0), kn_element(k, j, 0), q.columns);
    }
}

// The tile's scores, with the hidden ones at -inf, in a buffer of a whole tile.
static KnMatrix tile_scores(float *buffer, const Job *job, Block block, KnRange keys) {
    int64_t n = kn_length(keys);
    KnMatrix scores = kn_matrix(buffer, block.rows, n, kn_round_up(n, KN_LANES), 1);
    if (job->q->shape.size[2] <= FEW_TOKENS)
        streamed_scores(scores, job, block, keys.begin);
    else
        kn_gemm(scores, query_rows(job->q, block),
                kn_transposed(key_rows(job->k, block.unit, keys)), job->options.scale, false);
    const KnTensor *mask = job->mask;
    if (!mask && all_see(job, block, keys))
        return scores;
    const bool *first = mask ? (bool *)kn_data(mask) + block_start(mask, block) : NULL;
    for (int64_t i = 0; i < block.rows; i++)
        kn_hide_scores(kn_element(scores, i, 0), keys, visible_to(job, block, i),
                       mask ? first + i * block_stride(mask, block) : NULL,
                       mask ? mask->strides[3] : 0);
    return scores;
}

// Dropout, in place, on a tile of weights or of their gradients.
static void drop(KnMatrix tile, const Job *job, Block block, KnRange keys) {
    float p = job->options.dropout, scale = 1 / (1 - p);
    KnRandom random = job->random;
    for (int64_t i = 0; p > 0 && i < tile.rows; i++) {
        int64_t first = (first_query(job, block) + i) * job->k->shape.size[2] + keys.begin;
        float *row = kn_element(tile, i, 0);
        for (int64_t j = 0; j < tile.columns; j++)
            row[j] = kn_random_uniform(random, first + j) < p ? 0 : row[j] * scale;
    }
}

KN_INLINE void scale_row(KnMatrix m, int64_t i, float factor) {
    for (int64_t j = 0; j < m.columns; j += KN_LANES) {
        float *at = kn_element(m, i, j);
        kn_vec_store_part(at, factor * kn_vec_load_part(at, m.columns - j), m.columns - j);
    }
}

static void clear(KnMatrix m) {
    for (int64_t i = 0; i < m.rows; i++)
        for (int64_t j = 0; j < m.columns; j += KN_LANES)
            kn_vec_store_part(kn_element(m, i, j), (KnVec){0}, m.columns - j);
}

// Adds one tile's weighted values to the block's rows of `out`, which are not yet normalised. The
// `first` tile overwrites them. The online softmax comes in its two halves, so that no row's exps
// wait for its maximum.
static void forward_tile(const Job *job, Block block, KnRange keys, bool first,
                         KnRunningSoftmax *running) {
    _Alignas(64) float buffer[TILE_QUERIES * TILE_KEYS];
    KnMatrix weights = tile_scores(buffer, job, block, keys), out = query_rows(job->out, block);
    float shrink[TILE_QUERIES];
    for (int64_t i = 0; i < block.rows; i++)
        shrink[i] = raise_max(&running[i], kn_element(weights, i, 0), weights.columns);
    for (int64_t i = 0; i < block.rows; i++)
        add_exps(&running[i], kn_element(weights, i, 0), weights.columns);
    for (int64_t i = 0; !first && i < block.rows; i++)
        scale_row(out, i, shrink[i]);
    drop(weights, job, block, keys);
    kn_gemm(out, weights, key_rows(job->v, block.unit, keys), 1, !first);
}

static void forward_block(const Job *job, Block block) {
    KnMatrix out = query_rows(job->out, block);
    KnRunningSoftmax running[TILE_QUERIES];
    for (int64_t i = 0; i < block.rows; i++)
        running[i] = (KnRunningSoftmax){-INFINITY, 0};
    KnRange keys = keys_of(job, block);
    if (kn_length(keys) <= 0)
        clear(out);
    for (int64_t j = keys.begin; j < keys.end; j += TILE_KEYS)
        forward_tile(job, block, (KnRange){j, kn_min(j + TILE_KEYS, keys.end)}, j == keys.begin,
                     running);
    float *log_sums = (float *)kn_data(job->log_sums) + first_query(job, block);
    for (int64_t i = 0; i < block.rows; i++) {
        bool saw_none = running[i].sum == 0;
        scale_row(out, i, saw_none ? 0 : 1 / running[i].sum);
        log_sums[i] = saw_none ? 0 : running[i].max + logf(running[i].sum);
    }
}

// A vector instruction does a lane's worth of multiplications for about one unit of work.
static int threads_for_job(const Job *job) {
    int64_t rows = job->q->shape.size[2] * group_size(job);
    return kn_threads_for(kn_numel(job->k->shape) * (2 + rows / 4));
}

void kn_flash_attention_cpu(KnTensor *out, KnTensor *log_sums, const KnTensor *q, const KnTensor *k,
                            const KnTensor *v, const KnTensor *mask, KnAttentionOptions options,
                            KnRandom random) {
    Job job = {q, k, v, mask, out, log_sums, .options = options, .random = random};
    int64_t blocks = blocks_per_unit(&job);
#pragma omp parallel num_threads(threads_for_job(&job))
    {
        KnRange mine = kn_my_share(count_units(&job) * blocks, 1);
        for (int64_t i = mine.begin; i < mine.end; i++)
            forward_block(&job, block_of(&job, i / blocks, i % blocks));
    }
}

// Softmax's rule needs each row's sum of weight × its gradient. That equals out · grad, which takes
// no pass over the keys.
static void row_dots(float *dots, KnMatrix a, KnMatrix b) {
    for (int64_t i = 0; i < a.rows; i++)
        dots[i] = dot(kn_element(a, i, 0), kn_element(b, i, 0), a.columns);
}

// In place: `tile` goes from scores to weights, and `grads` from the weights' gradient to the
// scores'. The buffers have room for whole vectors.
static void softmax_again(KnMatrix tile, KnMatrix grads, const float *log_sums, const float *dots) {
    for (int64_t i = 0; i < tile.rows; i++)
        for (int64_t j = 0, n = tile.columns; j < n; j += KN_LANES) {
            float *score = kn_element(tile, i, j), *grad = kn_element(grads, i, j);
            KnVec weight = kn_vec_exp(kn_vec_load_part(score, n - j) - log_sums[i]);
            kn_vec_store(score, weight);
            kn_vec_store(grad, weight * (kn_vec_load_part(grad, n - j) - dots[i]));
        }
}

static void backward_tile(const Job *job, Block block, KnRange keys, const float *dots) {
    _Alignas(64) float buffers[2][TILE_QUERIES * TILE_KEYS];
    KnMatrix weights = tile_scores(buffers[0], job, block, keys), grads = weights;
    KnMatrix grad = query_rows(job->grad, block);
    grads.data = buffers[1];
    kn_gemm(grads, grad, kn_transposed(key_rows(job->v, block.unit, keys)), 1, false);
    drop(grads, job, block, keys);
    softmax_again(weights, grads, (float *)kn_data(job->log_sums) + first_query(job, block), dots);
    if (job->grad_q)
        kn_gemm(query_rows(job->grad_q, block), grads, key_rows(job->k, block.unit, keys),
                job->options.scale, true);
    if (job->grad_k)
        kn_gemm(key_rows(job->grad_k, block.unit, keys), kn_transposed(grads),
                query_rows(job->q, block), job->options.scale, true);
    if (job->grad_v) {
        drop(weights, job, block, keys);
        kn_gemm(key_rows(job->grad_v, block.unit, keys), kn_transposed(weights), grad, 1, true);
    }
}

// All that passes between one block of queries and those of `among` that it sees.
static void backward_block(const Job *job, Block block, KnRange among) {
    KnRange keys = keys_of(job, block);
    int64_t begin = keys.begin > among.begin ? keys.begin : among.begin;
    int64_t end = kn_min(keys.end, among.end);
    float dots[TILE_QUERIES];
    if (job->grad_q)
        clear(query_rows(job->grad_q, block));
    if (begin < end)
        row_dots(dots, query_rows(job->out, block), query_rows(job->grad, block));
    for (int64_t j = begin; j < end; j += TILE_KEYS)
        backward_tile(job, block, (KnRange){j, kn_min(j + TILE_KEYS, end)}, dots);
}

// The whole gradient of some keys and their values, to which every block of the unit adds.
static void backward_keys(const Job *job, int64_t unit, KnRange keys) {
    if (job->grad_k)
        clear(key_rows(job->grad_k, unit, keys));
    if (job->grad_v)
        clear(key_rows(job->grad_v, unit, keys));
    for (int64_t i = 0, blocks = blocks_per_unit(job); i < blocks; i++)
        backward_block(job, block_of(job, unit, i), keys);
}

// For a thread of a team that shares one unit. No two may add to the same row, so they deal out the
// queries for q's gradient, and then the keys for the other two. The scores are made twice.
static void backward_together(const Job *job, int64_t unit) {
    Job for_queries = *job, for_keys = *job;
    for_queries.grad_k = for_queries.grad_v = for_keys.grad_q = NULL;
    int64_t n_keys = job->k->shape.size[2], tiles = tiles_in(n_keys, TILE_KEYS);
    KnRange mine = kn_my_share(job->grad_q ? blocks_per_unit(job) : 0, 1);
    for (int64_t i = mine.begin; i < mine.end; i++)
        backward_block(&for_queries, block_of(job, unit, i), (KnRange){0, n_keys});
    mine = kn_my_share(job->grad_k || job->grad_v ? tiles : 0, 1);
    for (int64_t i = mine.begin; i < mine.end; i++) {
        int64_t j = zigzag(i, tiles) * TILE_KEYS;
        backward_keys(&for_keys, unit, (KnRange){j, kn_min(j + TILE_KEYS, n_keys)});
    }
}

void kn_flash_attention_backward_cpu(KnTensor *grad_q, KnTensor *grad_k, KnTensor *grad_v,
                                     const KnTensor *grad, const KnTensor *out,
                                     const KnTensor *log_sums, const KnTensor *q, const KnTensor *k,
                                     const KnTensor *v, const KnTensor *mask,
                                     KnAttentionOptions options, KnRandom random) {
    Job job = {q, k, v, mask, out, log_sums, options, random, grad, grad_q, grad_k, grad_v};
    int64_t units = count_units(&job);
#pragma omp parallel num_threads(threads_for_job(&job))
    if (3 * units >= 2L * kn_team_size()) { // with fewer, making the scores twice beats idling
        KnRange mine = kn_my_share(units, 1);
        for (int64_t unit = mine.begin; unit < mine.end; unit++)
            backward_keys(&job, unit, (KnRange){0, k->shape.size[2]});
    } else {
        for (int64_t unit = 0; unit < units; unit++)
            backward_together(&job, unit);
    }
}
