/// Given: attention's arguments as one struct that a kernel can take, and the way to each row.
///
///     KnHeads job = kn_heads(out, log_sums, q, k, v, mask, options, random);   // on the host
///     float x = kn_get(job.q.floats, kn_row_start(job.q, unit, row) + column);   // in the kernel
///
/// A *unit* is one head of keys in one sequence, with all the queries that use it. Its queries are
/// the rows of one matrix, token by token, and within a token head by head. So a tile of rows holds
/// neighbouring tokens, and heads that share keys share their loads as well.
#pragma once

#include "cuda_product.h"

KN_C_BEGIN

#include "masks.h"

/// A tensor (B, heads, tokens, columns), seen as a matrix for each unit.
typedef struct {
    KnFloats floats; ///< its data is NULL for a NULL tensor
    int64_t strides[4];
    int kv_heads, group; ///< heads = kv_heads * group. The group of k and v is 1
    int rows, columns;   ///< of one unit
} KnUnitRows;

static inline KnUnitRows kn_unit_rows(const KnTensor *t, const KnTensor *k) {
    KnUnitRows x = {.floats = kn_floats(t && t->dtype != KN_BOOL ? t : NULL)};
    if (!t)
        return x;
    x.floats.data = kn_data(t);
    for (int d = 0; d < t->shape.ndim; d++)
        x.strides[d] = t->strides[d];
    x.kv_heads = (int)k->shape.size[1];
    x.group = (int)t->shape.size[1] / x.kv_heads;
    x.rows = (int)t->shape.size[2] * x.group;
    x.columns = t->shape.ndim == 4 ? (int)t->shape.size[3] : 1;
    return x;
}

/// The number in x.floats of the row's first element.
static __device__ __forceinline__ int64_t kn_row_start(KnUnitRows x, int unit, int row) {
    int head = unit % x.kv_heads * x.group + row % x.group;
    return unit / x.kv_heads * x.strides[0] + head * x.strides[1] + row / x.group * x.strides[2];
}

/// What both kernels are given. The data of `mask` is bool.
typedef struct {
    KnUnitRows out, log_sums, q, k, v, mask;
    int64_t units;
    bool causal;
    int window; ///< from 1 to Tk, if there are any keys
    int shift;  ///< token i stands at key i + shift
    float scale, dropout;
    KnCudaRandom random;
} KnHeads;

static inline KnHeads kn_heads(const KnTensor *out, const KnTensor *log_sums, const KnTensor *q,
                               const KnTensor *k, const KnTensor *v, const KnTensor *mask,
                               KnAttentionOptions options, KnRandom random) {
    int64_t keys = k->shape.size[2];
    KnHeads job = {.out = kn_unit_rows(out, k),
                   .log_sums = kn_unit_rows(log_sums, k),
                   .q = kn_unit_rows(q, k),
                   .k = kn_unit_rows(k, k),
                   .v = kn_unit_rows(v, k),
                   .mask = kn_unit_rows(mask, k),
                   .units = k->shape.size[0] * k->shape.size[1],
                   .causal = options.causal,
                   .window = (int)(options.window > 0 ? kn_at_most(options.window, keys) : keys),
                   .shift = (int)(keys - q->shape.size[2]),
                   .scale = options.scale,
                   .dropout = options.dropout,
                   .random = kn_cuda_random(random)};
    return job;
}

/// The rows from `begin` up to `end`. There are none if end <= begin.
typedef struct {
    int begin, end;
} KnRowRange;

static __device__ __forceinline__ KnRowRange kn_clipped(int64_t begin, int64_t end, int count) {
    KnRowRange range = {begin > 0 ? (int)begin : 0, end > 0 ? (int)kn_at_most(end, count) : 0};
    return range;
}

/// The keys that `causal` and the window show to any of the queries in rows `first` to `last`.
static __device__ __forceinline__ KnRowRange kn_keys_seen(const KnHeads *job, int first, int last) {
    int64_t from = (int64_t)(first / job->q.group) + job->shift - job->window + 1;
    int64_t to = (int64_t)(last / job->q.group) + job->shift + 1;
    return kn_clipped(job->causal ? from : 0, job->causal ? to : job->k.rows, job->k.rows);
}

/// The rows of the queries to which they show any of the keys from `first` to `last`.
static __device__ __forceinline__ KnRowRange kn_queries_seeing(const KnHeads *job, int first,
                                                               int last) {
    int64_t from = ((int64_t)first - job->shift) * job->q.group;
    int64_t to = ((int64_t)last - job->shift + job->window) * job->q.group;
    return kn_clipped(job->causal ? from : 0, job->causal ? to : job->q.rows, job->q.rows);
}

/// The place of a query in the row-major order of (B, H, Tq), and so in log_sums.
static __device__ __forceinline__ int64_t kn_query_number(const KnHeads *job, int unit, int row) {
    int group = job->q.group;
    return ((int64_t)unit * group + row % group) * (job->q.rows / group) + row / group;
}

/// What is known of a query before any score is.
typedef struct {
    int64_t number;   ///< from kn_query_number
    KnRowRange keys;  ///< as kn_visible_keys gives them
    const bool *mask; ///< its row of the mask, or NULL
} KnQuery;

/// A row past the last is allowed. Its query sees nothing, and has the number 0.
static __device__ __forceinline__ KnQuery kn_query(const KnHeads *job, int unit, int row) {
    KnQuery query = {0, {0, 0}, NULL};
    if (row >= job->q.rows)
        return query;
    query.number = kn_query_number(job, unit, row);
    query.keys = kn_keys_seen(job, row, row);
    if (job->mask.floats.data)
        query.mask = (const bool *)job->mask.floats.data + kn_row_start(job->mask, unit, row);
    return query;
}

/// Whether the mask, `causal` and the window all let it see this key, which need not exist.
static __device__ __forceinline__ bool kn_sees(const KnHeads *job, KnQuery query, int key) {
    return key >= query.keys.begin && key < query.keys.end &&
           (!query.mask || query.mask[key * job->mask.strides[3]]);
}

KN_C_END
