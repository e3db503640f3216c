/// Given: attention in bfloat16 as one struct that a kernel can take, and which calls suit it.
///
///     KnTileJob job = kn_tile_job(out, log_sums, q, k, v, options, random);   // on the host
///     KnHead keys = kn_head(job, KN_K, batch, head / job->group);             // in the kernel
#pragma once

#include "cuda_attention.h"

KN_C_BEGIN

/// A tile has 64 rows. Its *notes* are two floats for each of them.
enum { KN_TILE = 64, KN_TILE_NOTES = 2 * KN_TILE };

/// The most queries or keys, and a distance from the diagonal that no two of them reach.
enum { KN_MOST_TOKENS = 1 << 20, KN_FAR = 1 << 28 };

/// What is visible in a matrix of scores: row r sees the columns c with low <= c - r < high.
typedef struct {
    int rows, columns;
    int low, high; ///< within KN_FAR + 1 of 0, and low < high
} KnBand;

/// The first four can be fetched as tiles.
typedef enum { KN_Q, KN_K, KN_V, KN_GRAD, KN_OUT, KN_GRAD_Q, KN_GRAD_K, KN_GRAD_V } KnRole;
enum { KN_FETCHED_ROLES = KN_GRAD + 1, KN_ROLES = KN_GRAD_V + 1 };

/// A tensor (B, heads, rows, size) of bfloat16.
typedef struct {
    uint16_t *data; ///< NULL for a NULL tensor
    int64_t batch_stride, head_stride;
    int row_stride, heads, rows;
    bool side_by_side; ///< a token's heads follow one another, as in (B, T, H, D)
} KnStack;

typedef struct {
    KnStack stacks[KN_ROLES];
    float *log_sums;
    float *notes; ///< the backward pass's scratch: see kn_tile_grad_q
    KnBand band;  ///< its rows are queries, and its columns keys
    int batch, size;
    int group;          ///< how many heads of queries share a head of keys
    float scale;        ///< above 0
    float kept, boost;  ///< 1 - dropout, and its inverse, or 0 if nothing is kept
    uint32_t threshold; ///< a weight is dropped if the top 24 bits of its draw are less than this
    KnCudaRandom random;
    __align__(64) uint64_t maps[KN_FETCHED_ROLES][16]; ///< on Hopper, the launch fills these
} KnTileJob;

/// Whether t is NULL, or is bfloat16 and not empty, with each row on a multiple of 16 bytes.
static inline bool kn_is_tileable(const KnTensor *t) {
    return !t || (t->dtype == KN_BFLOAT16 && kn_numel(t->shape) > 0 &&
                  kn_rows_aligned(kn_cuda_matrix(t)) && t->strides[0] % 8 == 0 &&
                  t->strides[1] % 8 == 0 && t->strides[2] <= INT_MAX / KN_TILE &&
                  t->shape.size[2] <= KN_MOST_TOKENS);
}

/// Whether tiles can do this forward pass. Its backward pass also needs tileable gradients.
static inline bool kn_suits_tiles(const KnTensor *out, const KnTensor *q, const KnTensor *k,
                                  const KnTensor *v, const KnTensor *mask,
                                  KnAttentionOptions options) {
    int64_t size = q->shape.size[3];
    return (kn_cuda_capability() >= 80 || kn_cuda_is_emulated()) && !mask && options.scale > 0 &&
           (size == 32 || size == 64) && v->shape.size[3] == size &&
           q->shape.size[0] <= UINT16_MAX && kn_is_tileable(out) && kn_is_tileable(q) &&
           kn_is_tileable(k) && kn_is_tileable(v);
}

/// t is tileable.
static inline KnStack kn_stack(const KnTensor *t) {
    KnStack stack = {.data = (uint16_t *)kn_floats(t).data};
    if (!t)
        return stack;
    stack.batch_stride = t->strides[0];
    stack.head_stride = t->strides[1];
    stack.row_stride = (int)t->strides[2];
    stack.heads = (int)t->shape.size[1];
    stack.rows = (int)t->shape.size[2];
    stack.side_by_side = t->strides[1] == t->shape.size[3];
    return stack;
}

/// All but the band, the notes and the four gradients, for a call that suits tiles.
static inline KnTileJob kn_tile_job(const KnTensor *out, const KnTensor *log_sums,
                                    const KnTensor *q, const KnTensor *k, const KnTensor *v,
                                    KnAttentionOptions options, KnRandom random) {
    KnTileJob job = {
        .stacks = {kn_stack(q), kn_stack(k), kn_stack(v), kn_stack(NULL), kn_stack(out)},
        .log_sums = (float *)kn_floats(log_sums).data,
        .batch = (int)q->shape.size[0],
        .size = (int)q->shape.size[3],
        .group = (int)(q->shape.size[1] / k->shape.size[1]),
        .scale = options.scale,
        .kept = 1 - options.dropout,
        .boost = options.dropout < 1 ? 1 / (1 - options.dropout) : 0,
        .threshold = (uint32_t)ceilf(options.dropout * 0x1p24F),
        .random = kn_cuda_random(random)};
    return job;
}

/// One matrix of a stack.
typedef struct {
    uint16_t *data;
    int stride, rows;
    const void *map; ///< these three are how Hopper's copy engine finds it
    int column, matrix;
} KnHead;

static __device__ __forceinline__ KnHead kn_head(const KnTileJob *job, KnRole role, int batch,
                                                 int head) {
    const KnStack *s = &job->stacks[role];
    KnHead found = {.data = s->data + batch * s->batch_stride + head * s->head_stride,
                    .stride = s->row_stride,
                    .rows = s->rows,
                    .map = job->maps[(int)role % KN_FETCHED_ROLES],
                    .column = s->side_by_side ? head * KN_TILE : 0,
                    .matrix = s->side_by_side ? batch : batch * s->heads + head};
    return found;
}

KN_C_END
