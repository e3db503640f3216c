#include "bf16.h"

enum {
    BLOCK_ROWS = 128 * KN_TILE_ROWS, // of a, whose pairs stay in the L2 cache for all the panels
    BLOCK_DEPTH = 2 * KN_PANEL_DEPTH,
};

// With its fraction cleared, x is a power of two, and 1/256 of that is half of a bfloat16's last
// place. Add it, and cutting off the low bits will round. The adder keeps infinity and NaN.
KN_INLINE KnBitsVec nudged(KnVec x) {
    KnVec power = (KnVec)((KnBitsVec)x & 0xff800000U);
    return (KnBitsVec)(x + power * 0x1p-8F);
}

KnVec kn_vec_pair(KnVec first, KnVec second) {
    return (KnVec)(nudged(first) >> 16 | (nudged(second) & KN_TOP_HALF));
}

// Partners are neighbours in memory, and the pairs lie by columns too.
static KnMatrix pair_columns(float *buffer, KnMatrix m) {
    int64_t pairs = (m.rows + 1) / 2;
    KnMatrix to = kn_matrix(buffer, pairs, m.columns, 1, kn_odd_stride(pairs));
    for (int64_t j = 0; j < m.columns; j++)
        for (int64_t k = 0; k < m.rows; k += 2L * KN_LANES) {
            const float *from = kn_element(m, 0, j) + k;
            KnVec low = kn_vec_load_part(from, m.rows - k);
            KnVec high = kn_vec_load_part(from + KN_LANES, m.rows - k - KN_LANES);
            kn_vec_store(kn_element(to, 0, j) + k / 2,
                         kn_vec_pair(kn_vec_evens(low, high), kn_vec_odds(low, high)));
        }
    return to;
}

// A vector of row k from column j on, with zeros wherever m has ended.
KN_INLINE KnVec along_row(KnMatrix m, int64_t k, int64_t j) {
    int64_t count = k < m.rows ? m.columns - j : 0;
    if (m.across == 1)
        return kn_vec_load_part(kn_element(m, k, j), count);
    KnVec gathered = {0};
    for (int lane = 0; lane < kn_lanes_in(count); lane++)
        gathered[lane] = *kn_element(m, k, j + lane);
    return gathered;
}

KnMatrix kn_paired(float *buffer, KnMatrix m) {
    if (m.down == 1)
        return pair_columns(buffer, m);
    KnMatrix to = kn_matrix(buffer, (m.rows + 1) / 2, m.columns, kn_odd_stride(m.columns), 1);
    for (int64_t k = 0; k < m.rows; k += 2)
        for (int64_t j = 0; j < m.columns; j += KN_LANES)
            kn_vec_store(kn_element(to, k / 2, j),
                         kn_vec_pair(along_row(m, k, j), along_row(m, k + 1, j)));
    return to;
}

KN_INLINE void finish_row(const KnProduct *p, float *row, const KnVec *sums, int vectors) {
    KN_UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        int64_t j = v * KN_LANES, left = v + 1 < vectors ? KN_LANES : p->c.columns - j;
        KnVec total = p->bias ? sums[v] + kn_vec_load_part(p->bias + j, left) : sums[v];
        KnVec before = p->accumulate ? kn_vec_load_part(row + j, left) : (KnVec){0};
        kn_vec_store_part(row + j, before + p->alpha * total, left);
    }
}

// Past the bottom of c the last row of a is used again, and its sums are dropped.
KN_INLINE void tile_of(KnProduct p, int vectors) {
    KnVec sums[KN_TILE_ROWS][KN_TILE_VECTORS] = {0};
    for (int64_t k = 0; k < p.a.columns; k++) {
        KN_UNROLL
        for (int i = 0; i < KN_TILE_ROWS; i++) {
            const float *pair = kn_element(p.a, kn_min(i, p.a.rows - 1), k);
            KN_UNROLL
            for (int64_t v = 0; v < vectors; v++)
                sums[i][v] = kn_vec_add_pairs(sums[i][v], pair,
                                              kn_vec_load(kn_element(p.b, k, 0) + v * KN_LANES));
        }
    }
    KN_UNROLL
    for (int i = 0; i < KN_TILE_ROWS; i++)
        if (i < p.c.rows)
            finish_row(&p, kn_element(p.c, i, 0), sums[i], vectors);
}

void kn_pair_tile(const KnProduct *p) {
    switch ((p->c.columns - 1) / KN_LANES) {
    case 0: tile_of(*p, 1); break;
#if KN_TILE_VECTORS == 4
    case 1: tile_of(*p, 2); break;
    case 2: tile_of(*p, 3); break;
#endif
    default: tile_of(*p, KN_TILE_VECTORS);
    }
}

// The block of a is paired once, for all the panels. A tile's c must have its neighbours side by
// side, which any c has if it is taken a column at a time.
static void multiply_block(const KnProduct *p) {
    int64_t depth = p->a.columns, width = p->c.across == 1 ? KN_TILE_COLUMNS : 1;
    int64_t a_floats = kn_round_up(kn_pairs_room(depth, p->a.rows), KN_LANES);
    float *room = kn_alloc((a_floats + kn_pairs_room(depth, width)) * sizeof(float));
    KnMatrix a = kn_transposed(kn_paired(room, kn_transposed(p->a)));
    for (int64_t j = 0; j < p->c.columns; j += width) {
        KnProduct panel = kn_part_of(p, 0, j, p->c.rows, width);
        panel.a = a;
        panel.b = kn_paired(room + a_floats, panel.b);
        panel.c.across = 1;
        kn_gemm_packed(&panel, kn_pair_tile);
    }
    kn_free(room);
}

void kn_bf16_gemm(const KnProduct *p) {
    if (p->a.columns == 0)
        kn_gemm_loops(p);
    else
        kn_gemm_blocks(p, (KnBlocks){BLOCK_ROWS, p->c.columns, BLOCK_DEPTH}, multiply_block);
}

static _Thread_local bool bf16_allowed;

bool kn_allow_bf16(bool allowed) {
    bool before = bf16_allowed;
    bf16_allowed = allowed;
    return before;
}

// It goes by the whole product, so that the number of threads cannot change what is rounded.
static KnMultiply *multiply_for(const KnTensor *out, const KnTensor *a) {
    int last = out->shape.ndim - 1;
    int64_t m = out->shape.size[last - 1], n = out->shape.size[last], k = a->shape.size[last];
    return bf16_allowed && kn_min(kn_min(m, n), k) >= KN_BF16_LEAST ? kn_bf16_gemm : kn_gemm_chosen;
}

void kn_bf16_matmul_cpu(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate) {
    kn_matmul_by(multiply_for(out, a), out, a, b, accumulate);
}

void kn_bf16_linear_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                        const KnTensor *bias) {
    kn_linear_by(multiply_for(out, x), out, x, weight, bias);
}
