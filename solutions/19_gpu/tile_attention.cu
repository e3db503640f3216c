#include "tile_attention.h"

#define LOG2_E 1.44269504F

KnBand kn_band(int64_t n_queries, int64_t n_keys, KnAttentionOptions options) {
    KnBand band = {(int)n_queries, (int)n_keys, -KN_FAR, KN_FAR};
    if (options.causal)
        band.high = band.columns - band.rows + 1;
    if (options.window > 0 && options.window < n_keys)
        band.low = band.high - (int)options.window;
    return band;
}

KN_HOST_DEVICE KnBand kn_flipped_band(KnBand band) {
    KnBand flipped = {band.columns, band.rows, 1 - band.high, 1 - band.low};
    return flipped;
}

KN_HOST_DEVICE KnRowRange kn_band_columns(KnBand band, int row) {
    int last = min(row + KN_TILE, band.rows) - 1;
    int begin = max(row + band.low, 0), end = min(last + band.high, band.columns);
    KnRowRange columns = {begin / KN_TILE * KN_TILE, begin < end ? end : 0};
    return columns;
}

KN_HOST_DEVICE bool kn_band_covers(KnBand band, int row, int column) {
    return column >= row + KN_TILE - 1 + band.low &&
           column + KN_TILE <= min(row + band.high, band.columns);
}

// The sums of a thread's upper row that lie less than `reach` columns from its first.
static inline KN_HOST_DEVICE uint32_t bits_before(int reach) {
    int columns = min(max(reach, 0), (int)KN_TILE);
    return (uint32_t)(((uint64_t)1 << (columns / 8 * 4 + min(columns % 8, 2))) - 1) & 0x33333333U;
}

static inline KN_HOST_DEVICE uint32_t row_bits(KnBand band, int row, int column) {
    return bits_before(min(row + band.high, band.columns) - column) &
           ~bits_before(row + band.low - column);
}

KN_HOST_DEVICE uint32_t kn_visible_bits(KnBand band, int row, int column) {
    return row_bits(band, row, column) | row_bits(band, row + 8, column) << 2;
}

// A 64-bit product is dear, so this goes from one draw's state to the next by adding.
KN_HOST_DEVICE uint32_t kn_kept_bits(KnRandom random, uint32_t threshold, int64_t first, int down,
                                     int across) {
    uint64_t state = kn_random_state(random, first);
    uint64_t right = KN_RANDOM_STEP * (uint64_t)across, below = KN_RANDOM_STEP * (uint64_t)down;
    uint32_t bits = 0;
    KN_ROLLED
    for (int i = 0; i < KN_LANE_SUMS; i += 8, state += 16 * right) {
        bits >>= 8;
        KN_UNROLLED
        for (int e = 0; e < 8; e++) {
            uint64_t draw = kn_random_mix(state + kn_sum_row(e) * below + kn_sum_column(e) * right);
            if ((uint32_t)(draw >> 40) >= threshold)
                bits |= 1U << (24 + e);
        }
    }
    return bits;
}

// What the kernels share

// A block's own rows. A head's `number` counts through the whole batch.
typedef struct {
    int batch, head, row;
    int64_t number;
} Place;

// The grid is (heads, tiles, batch). Under a causal mask the last queries have the most to do, so
// they go first.
KN_TILE_CODE Place queries_place(const KnTileJob *job) {
    int row = (int)(gridDim.y - 1 - blockIdx.y) * KN_TILE;
    Place place = {(int)blockIdx.z, (int)blockIdx.x, row,
                   (int64_t)blockIdx.z * job->stacks[KN_Q].heads + blockIdx.x};
    return place;
}

static dim3 grid_for(const KnTileJob *job, KnRole role) {
    return kn_dim3(job->stacks[role].heads, kn_parts(job->stacks[role].rows, KN_TILE), job->batch);
}

// Which of the thread's two rows has sum i.
KN_TILE_CODE int half_of(int i) {
    return kn_sum_row(i) / 8;
}

KN_TILE_CODE float row_sum(float x) {
    x += __shfl_xor_sync(KN_ALL_LANES, x, 1);
    return x + __shfl_xor_sync(KN_ALL_LANES, x, 2);
}

KN_TILE_CODE float row_max(float x) {
    x = fmaxf(x, __shfl_xor_sync(KN_ALL_LANES, x, 1));
    return fmaxf(x, __shfl_xor_sync(KN_ALL_LANES, x, 2));
}

KN_TILE_CODE void keep_only(KnSums *sums, uint32_t bits, float otherwise) {
    KN_UNROLLED
    for (int i = 0; i < KN_LANE_SUMS; i++)
        sums->at[i] = bits >> i & 1 ? sums->at[i] : otherwise;
}

KN_TILE_CODE void hide(KnSums *sums, KnBand band, int row, int column, float hidden) {
    if (!kn_band_covers(band, row, column))
        keep_only(sums, kn_visible_bits(band, row + kn_first_row(), column + kn_first_column()),
                  hidden);
}

// For the tile at this query and key of head `number`. If it is `flipped`, its rows are the keys.
KN_TILE_CODE uint32_t kept_bits(const KnTileJob *job, KnVariant variant, int64_t number, int query,
                                int key, bool flipped) {
    if (!variant.dropout)
        return UINT32_MAX;
    int keys = job->band.columns, down = flipped ? 1 : keys, across = flipped ? keys : 1;
    int64_t corner = (number * job->band.rows + query) * keys + key;
    int first = kn_first_row() * down + kn_first_column() * across;
    return kn_kept_bits(kn_random_here(job->random), job->threshold, corner + first, down, across);
}

// Forward

// A softmax for each of the thread's rows, in base 2. `sum` is of this thread's columns alone.
typedef struct {
    float max[2], sum[2];
} Softmax;

// Any number near the largest score prevents overflow. So a row keeps its old one until a score is
// this much higher, and most tiles need no shuffle and shrink nothing.
#define SLACK 8.0F

KN_TILE_CODE void raise_max(Softmax *softmax, KnSums *out, const KnSums *scores, float scale) {
    float top[2] = {scores->at[0], scores->at[2]}, shrink[2];
    KN_UNROLLED
    for (int i = 0; i < KN_LANE_SUMS; i++)
        top[half_of(i)] = fmaxf(top[half_of(i)], scores->at[i]);
    if (!__any_sync(KN_ALL_LANES, top[0] * scale > softmax->max[0] + SLACK ||
                                      top[1] * scale > softmax->max[1] + SLACK))
        return;
    KN_UNROLLED
    for (int half = 0; half < 2; half++) {
        float old = softmax->max[half], highest = row_max(top[half] * scale);
        softmax->max[half] = highest > old + SLACK ? highest : old;
        shrink[half] = kn_exp2(old - softmax->max[half]);
        softmax->sum[half] *= shrink[half];
    }
    KN_UNROLLED
    for (int i = 0; i < KN_LANE_SUMS; i++)
        out->at[i] *= shrink[half_of(i)];
}

KN_TILE_CODE void take_scores(Softmax *softmax, KnSums *out, KnSums *scores, float scale) {
    raise_max(softmax, out, scores, scale);
    KN_UNROLLED
    for (int i = 0; i < KN_LANE_SUMS; i++) {
        scores->at[i] = kn_exp2(scores->at[i] * scale - softmax->max[half_of(i)]);
        softmax->sum[half_of(i)] += scores->at[i];
    }
}

// Writes a row's log sum, and returns what its result must be multiplied by.
KN_TILE_CODE float end_row(const KnTileJob *job, Place place, const Softmax *softmax, int half) {
    int row = place.row + kn_first_row() + 8 * half;
    float sum = row_sum(softmax->sum[half]);
    if (kn_first_column() == 0 && row < job->band.rows)
        job->log_sums[place.number * job->band.rows + row] =
            sum == 0 ? 0 : (softmax->max[half] + __log2f(sum)) * (1 / LOG2_E);
    return sum == 0 ? 0 : __fdividef(job->boost, sum);
}

KN_TILE_CODE void forward(const KnTileJob *job, KnVariant variant) {
    Place place = queries_place(job);
    KnHead q = kn_head(job, KN_Q, place.batch, place.head);
    KnTiles tiles = kn_open_tiles(variant, 1, &q, place.row);
    KnHead k = kn_head(job, KN_K, place.batch, place.head / job->group);
    KnHead v = kn_head(job, KN_V, place.batch, place.head / job->group);
    KnRowRange keys = kn_band_columns(job->band, place.row);
    if (keys.begin < keys.end)
        kn_fetch_pair(&tiles, k, v, keys.begin, NULL);
    Softmax softmax = {{-FLT_MAX, -FLT_MAX}, {0, 0}};
    KnSums out = {.at = {0}}, scores;
    for (int key = keys.begin; key < keys.end; key += KN_TILE) {
        KnTilePair pair = kn_await_pair(&tiles);
        kn_start_dots(variant, &scores, kn_own_tile(0), pair.first);
        if (key + KN_TILE < keys.end)
            kn_fetch_pair(&tiles, k, v, key + KN_TILE, NULL);
        kn_finish(variant, &scores, 0);
        hide(&scores, job->band, place.row, key, -INFINITY);
        take_scores(&softmax, &out, &scores, job->scale * LOG2_E);
        keep_only(&scores, kept_bits(job, variant, place.number, place.row, key, false), 0);
        kn_start_mix(variant, &out, &scores, pair.second);
        kn_finish(variant, &out, 0);
    }
    kn_close_tiles(&tiles);
    float upper = end_row(job, place, &softmax, 0), lower = end_row(job, place, &softmax, 1);
    kn_store_sums(variant, kn_head(job, KN_OUT, place.batch, place.head), place.row, &out, 0, upper,
                  lower);
}

KN_TILE_KERNELS(forward, 1, 4, 5)

void kn_tile_attention_cuda(KnTensor *out, KnTensor *log_sums, const KnTensor *q, const KnTensor *k,
                            const KnTensor *v, const KnTensor *mask, KnAttentionOptions options,
                            KnRandom random) {
    if (!kn_suits_tiles(out, q, k, v, mask, options)) {
        kn_flash_attention_cuda(out, log_sums, q, k, v, mask, options, random);
        return;
    }
    KnTileJob job = kn_tile_job(out, log_sums, q, k, v, options, random);
    job.band = kn_band(q->shape.size[2], k->shape.size[2], options);
    launch_forward(job, grid_for(&job, KN_Q));
}

// Backward. One kernel has a row for each query, and the other, flipped, a row for each key.

enum { LOG_SUM, DOT };

// A tile's notes: this thread's, if the queries are its rows, and otherwise all, in shared memory.
typedef struct {
    bool flipped;
    const float *all;
    float mine[2][2];
} Notes;

// The note for sum i's query. Neighbouring columns come in one load.
KN_TILE_CODE float note(const Notes *notes, int which, int i) {
    if (!notes->flipped)
        return notes->mine[which][half_of(i)];
    int first = which * KN_TILE + kn_first_column() + kn_sum_column(i - i % 2);
    float2 two = *(const float2 *)(notes->all + first);
    return i % 2 ? two.y : two.x;
}

// This thread's quarter of the dot product of two rows.
KN_TILE_CODE float quarter_dot(KnHead a, KnHead b, int row, int size) {
    KnFloats left = {a.data + (int64_t)row * a.stride, true};
    KnFloats right = {b.data + (int64_t)row * b.stride, true};
    float dot = 0;
    KN_UNROLLED
    for (int column = 0; column < size; column += 32) {
        int first = column + 4 * kn_first_column();
        KnEight x = kn_get8(left, first), y = kn_get8(right, first);
        KN_UNROLLED
        for (int e = 0; e < 8; e++)
            dot += x.at[e] * y.at[e];
    }
    return dot;
}

// Works out the notes of the block's queries, and writes them to `to`. Rows past the last read the
// last, so that no branch holds one load back behind another.
KN_TILE_CODE Notes take_notes(const KnTileJob *job, Place place, int size, float *to) {
    KnHead grad = kn_head(job, KN_GRAD, place.batch, place.head);
    KnHead out = kn_head(job, KN_OUT, place.batch, place.head);
    Notes notes = {.flipped = false};
    KN_UNROLLED
    for (int half = 0; half < 2; half++) {
        int row = min(place.row + kn_first_row() + 8 * half, out.rows - 1);
        notes.mine[LOG_SUM][half] = job->log_sums[place.number * out.rows + row] * LOG2_E;
        notes.mine[DOT][half] = quarter_dot(grad, out, row, size) * job->kept;
    }
    KN_UNROLLED
    for (int half = 0; half < 2; half++) {
        int row = kn_first_row() + 8 * half;
        notes.mine[DOT][half] = row_sum(notes.mine[DOT][half]);
        if (to && kn_first_column() == 0) {
            to[row] = place.row + row < out.rows ? notes.mine[LOG_SUM][half] : 0;
            to[KN_TILE + row] = place.row + row < out.rows ? notes.mine[DOT][half] : 0;
        }
    }
    return notes;
}

KN_TILE_CODE float *notes_at(const KnTileJob *job, int64_t number, int query) {
    int tiles = (job->band.rows + KN_TILE - 1) / KN_TILE;
    return job->notes + (number * tiles + query / KN_TILE) * KN_TILE_NOTES;
}

// A tile of weights, before dropout, and the gradients of their scores.
typedef struct {
    KnSums weights, grads;
} Remade;

// The scores are q kᵀ, and the weights' gradients are grad vᵀ, or both the other way round.
KN_TILE_CODE void start_remaking(KnVariant variant, Remade *tile, KnTilePair pair) {
    kn_start_dots(variant, &tile->weights, kn_own_tile(0), pair.first);
    kn_start_dots(variant, &tile->grads, kn_own_tile(1), pair.second);
}

KN_TILE_CODE void finish_remaking(const KnTileJob *job, KnVariant variant, Remade *tile,
                                  const Notes *notes, int row, int column, uint32_t kept) {
    float *weights = tile->weights.at, *grads = tile->grads.at;
    kn_finish(variant, &tile->weights, 1);
    KN_UNROLLED
    for (int i = 0; i < KN_LANE_SUMS; i++)
        weights[i] = kn_exp2(weights[i] * (job->scale * LOG2_E) - note(notes, LOG_SUM, i));
    kn_finish(variant, &tile->grads, 0);
    hide(&tile->weights, notes->flipped ? kn_flipped_band(job->band) : job->band, row, column, 0);
    keep_only(&tile->grads, kept, 0);
    KN_UNROLLED
    for (int i = 0; i < KN_LANE_SUMS; i++)
        grads[i] = weights[i] * (grads[i] - note(notes, DOT, i));
}

// Dropout's boost is a factor of every gradient, so it waits for the end, as the scale does.
KN_TILE_CODE void store_gradient(const KnTileJob *job, KnVariant variant, KnRole role, Place place,
                                 const KnSums *sums) {
    float factor = role == KN_GRAD_V ? job->boost : job->boost * job->scale;
    if (job->stacks[role].data)
        kn_store_sums(variant, kn_head(job, role, place.batch, place.head), place.row, sums,
                      role == KN_GRAD_V, factor, factor);
}

KN_TILE_CODE void queries_pass(const KnTileJob *job, KnVariant variant, Place place, float *to) {
    KnHead own[] = {kn_head(job, KN_Q, place.batch, place.head),
                    kn_head(job, KN_GRAD, place.batch, place.head)};
    KnTiles tiles = kn_open_tiles(variant, 2, own, place.row);
    KnHead k = kn_head(job, KN_K, place.batch, place.head / job->group);
    KnHead v = kn_head(job, KN_V, place.batch, place.head / job->group);
    KnRowRange keys = kn_band_columns(job->band, place.row);
    if (!job->stacks[KN_GRAD_Q].data)
        keys.end = 0;
    if (keys.begin < keys.end)
        kn_fetch_pair(&tiles, k, v, keys.begin, NULL);
    Notes notes = take_notes(job, place, variant.size, to);
    KnSums grad_q = {.at = {0}};
    Remade tile;
    for (int key = keys.begin; key < keys.end; key += KN_TILE) {
        uint32_t kept = kept_bits(job, variant, place.number, place.row, key, false);
        KnTilePair pair = kn_await_pair(&tiles);
        start_remaking(variant, &tile, pair);
        if (key + KN_TILE < keys.end)
            kn_fetch_pair(&tiles, k, v, key + KN_TILE, NULL);
        finish_remaking(job, variant, &tile, &notes, place.row, key, kept);
        kn_start_mix(variant, &grad_q, &tile.grads, pair.first);
        kn_finish(variant, &grad_q, 0);
    }
    kn_close_tiles(&tiles);
    store_gradient(job, variant, KN_GRAD_Q, place, &grad_q);
}

KN_TILE_CODE void queries(const KnTileJob *job, KnVariant variant) {
    Place place = queries_place(job);
    queries_pass(job, variant, place, notes_at(job, place.number, place.row));
}

KN_TILE_KERNELS(queries, 2, 3, 4)

void kn_tile_grad_q(const KnTileJob *job) {
    launch_queries(*job, grid_for(job, KN_Q));
}

typedef struct {
    KnSums k, v;
} KeyGrads;

KN_TILE_CODE void add_tile(KnVariant variant, KeyGrads *sums, Remade *tile, KnTilePair pair,
                           uint32_t kept) {
    kn_start_mix(variant, &sums->k, &tile->grads, pair.first);
    keep_only(&tile->weights, kept, 0);
    kn_start_mix(variant, &sums->v, &tile->weights, pair.second);
    kn_finish(variant, &sums->k, 0);
    kn_finish(variant, &sums->v, 0);
}

// Adds what one head of queries gives. If the block is `alone`, there is one tile of queries, whose
// notes it works out for itself.
KN_TILE_CODE void add_head(const KnTileJob *job, KnTiles *tiles, KeyGrads *sums, Place keys,
                           int head, bool alone) {
    KnVariant variant = tiles->variant;
    KnRowRange range = kn_band_columns(kn_flipped_band(job->band), keys.row);
    if (range.begin >= range.end)
        return;
    Place first = {keys.batch, head, 0, (int64_t)keys.batch * job->stacks[KN_Q].heads + head};
    KnHead q = kn_head(job, KN_Q, keys.batch, head), grad = kn_head(job, KN_GRAD, keys.batch, head);
    kn_fetch_pair(tiles, q, grad, range.begin,
                  alone ? NULL : notes_at(job, first.number, range.begin));
    if (alone)
        take_notes(job, first, variant.size, kn_free_notes(tiles));
    for (int query = range.begin; query < range.end; query += KN_TILE) {
        uint32_t kept = kept_bits(job, variant, first.number, query, keys.row, true);
        KnTilePair pair = kn_await_pair(tiles);
        Notes notes = {.flipped = true, .all = pair.notes};
        Remade tile;
        start_remaking(variant, &tile, pair);
        if (!alone && query + KN_TILE < range.end)
            kn_fetch_pair(tiles, q, grad, query + KN_TILE,
                          notes_at(job, first.number, query + KN_TILE));
        finish_remaking(job, variant, &tile, &notes, keys.row, query, kept);
        add_tile(variant, sums, &tile, pair, kept);
    }
}

KN_TILE_CODE void keys_pass(const KnTileJob *job, KnVariant variant, Place place, bool alone) {
    KnHead own[] = {kn_head(job, KN_K, place.batch, place.head),
                    kn_head(job, KN_V, place.batch, place.head)};
    KnTiles tiles = kn_open_tiles(variant, 2, own, place.row);
    KeyGrads sums = {.k = {.at = {0}}};
    for (int member = 0; member < job->group; member++)
        add_head(job, &tiles, &sums, place, place.head * job->group + member, alone);
    kn_close_tiles(&tiles);
    store_gradient(job, variant, KN_GRAD_K, place, &sums.k);
    store_gradient(job, variant, KN_GRAD_V, place, &sums.v);
}

// It starts with the sequence that the other kernel ended with, which is still in the cache.
KN_TILE_CODE void keys(const KnTileJob *job, KnVariant variant) {
    Place place = {(int)(gridDim.z - 1 - blockIdx.z), (int)blockIdx.x, (int)blockIdx.y * KN_TILE,
                   0};
    keys_pass(job, variant, place, false);
}

KN_TILE_KERNELS(keys, 2, 3, 3)

// For one tile of queries, where a second launch would double the time. The grid has a block for
// them after those for the keys.
KN_TILE_CODE void both(const KnTileJob *job, KnVariant variant) {
    Place place = {(int)blockIdx.z, (int)blockIdx.x, (int)blockIdx.y * KN_TILE, 0};
    if (blockIdx.y == gridDim.y - 1)
        queries_pass(job, variant, queries_place(job), NULL);
    else if (place.head < job->stacks[KN_K].heads)
        keys_pass(job, variant, place, true);
}

KN_TILE_KERNELS(both, 2, 2, 2)

static void launch_backward(KnTileJob job) {
    dim3 by_queries = grid_for(&job, KN_Q), by_keys = grid_for(&job, KN_K);
    if (by_queries.y == 1) {
        launch_both(job, kn_dim3(by_queries.x, by_keys.y + 1, job.batch));
        return;
    }
    KnScope scope = kn_scope_open();
    KnShape notes = {4, {job.batch, by_queries.x, by_queries.y, KN_TILE_NOTES}};
    job.notes = (float *)kn_data(kn_empty(notes, KN_FLOAT32, KN_CUDA));
    kn_tile_grad_q(&job);
    if (job.stacks[KN_GRAD_K].data || job.stacks[KN_GRAD_V].data)
        launch_keys(job, by_keys);
    kn_scope_close(scope);
}

void kn_tile_attention_backward_cuda(KnTensor *grad_q, KnTensor *grad_k, KnTensor *grad_v,
                                     const KnTensor *grad, const KnTensor *out,
                                     const KnTensor *log_sums, const KnTensor *q, const KnTensor *k,
                                     const KnTensor *v, const KnTensor *mask,
                                     KnAttentionOptions options, KnRandom random) {
    if (!kn_suits_tiles(out, q, k, v, mask, options) || !kn_is_tileable(grad) ||
        !kn_is_tileable(grad_q) || !kn_is_tileable(grad_k) || !kn_is_tileable(grad_v)) {
        kn_flash_attention_backward_cuda(grad_q, grad_k, grad_v, grad, out, log_sums, q, k, v, mask,
                                         options, random);
        return;
    }
    KnTileJob job = kn_tile_job(out, log_sums, q, k, v, options, random);
    job.band = kn_band(q->shape.size[2], k->shape.size[2], options);
    job.stacks[KN_GRAD] = kn_stack(grad);
    job.stacks[KN_GRAD_Q] = kn_stack(grad_q);
    job.stacks[KN_GRAD_K] = kn_stack(grad_k);
    job.stacks[KN_GRAD_V] = kn_stack(grad_v);
    launch_backward(job);
}
