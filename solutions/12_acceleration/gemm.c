#include "gemm.h"

static void transpose_square(KnVec v[KN_LANES]) {
    KN_UNROLL
    for (int round = 0; round < __builtin_ctz(KN_LANES); round++) {
        KnVec w[KN_LANES];
        KN_UNROLL
        for (int64_t i = 0; i < KN_LANES / 2; i++) {
            w[2 * i] = kn_vec_zip_low(v[i], v[i + KN_LANES / 2]);
            w[2 * i + 1] = kn_vec_zip_high(v[i], v[i + KN_LANES / 2]);
        }
        memcpy(v, w, sizeof w);
    }
}

static KnMatrix pack(float *buffer, KnMatrix m) {
    KnMatrix to = kn_matrix(buffer, m.rows, m.columns, kn_round_up(m.columns, KN_LANES), 1);
    if (m.across == 1) {
        for (int64_t i = 0; i < m.rows; i++)
            for (int64_t j = 0; j < m.columns; j += KN_LANES)
                kn_vec_store(kn_element(to, i, j),
                             kn_vec_load_part(kn_element(m, i, j), m.columns - j));
    } else if (m.down == 1) {
        for (int64_t j = 0; j < m.columns; j += KN_LANES)
            for (int64_t i = 0; i < m.rows; i += KN_LANES) {
                KnVec v[KN_LANES];
                KN_UNROLL
                for (int l = 0; l < KN_LANES; l++)
                    v[l] = j + l < m.columns ? kn_vec_load_part(kn_element(m, i, j + l), m.rows - i)
                                             : (KnVec){0};
                transpose_square(v);
                KN_UNROLL
                for (int l = 0; l < KN_LANES; l++)
                    if (i + l < m.rows)
                        kn_vec_store(kn_element(to, i + l, j), v[l]);
            }
    } else {
        for (int64_t i = 0; i < m.rows; i++)
            for (int64_t j = 0; j < to.down; j++)
                *kn_element(to, i, j) = j < m.columns ? *kn_element(m, i, j) : 0;
    }
    return to;
}

KN_INLINE void tile_of(const KnProduct *p, int rows, int vectors) {
    KnVec sums[KN_TILE_ROWS][KN_TILE_VECTORS] = {0};
    KnMatrix a = p->a, b = p->b, c = p->c;
    for (int64_t k = 0; k < a.columns; k++) {
        KN_UNROLL
        for (int64_t i = 0; i < rows; i++) {
            KN_UNROLL
            for (int64_t v = 0; v < vectors; v++)
                sums[i][v] +=
                    *kn_element(a, i, k) * kn_vec_load(b.data + k * b.down + v * KN_LANES);
        }
    }
    KN_UNROLL
    for (int64_t i = 0; i < rows; i++) {
        KN_UNROLL
        for (int64_t v = 0; v < vectors; v++) {
            float *to = c.data + i * c.down + v * KN_LANES;
            int64_t count = v < vectors - 1 ? KN_LANES : c.columns - v * KN_LANES;
            KnVec old = p->accumulate ? kn_vec_load_part(to, count) : (KnVec){0};
            kn_vec_store_part(to, old + p->alpha * sums[i][v], count);
        }
    }
}

KN_INLINE void tile_of_rows(const KnProduct *p, int rows) {
    KN_UNROLL
    for (int vectors = 1; vectors <= KN_TILE_VECTORS; vectors++)
        if (vectors == (p->c.columns + KN_LANES - 1) / KN_LANES)
            tile_of(p, rows, vectors);
}

static void tile(const KnProduct *p) {
    KN_UNROLL
    for (int rows = 1; rows <= KN_TILE_ROWS; rows++)
        if (rows == p->c.rows)
            tile_of_rows(p, rows);
}

static void by_elements(KnMatrix c, KnMatrix a, KnMatrix b, float alpha, bool accumulate) {
    for (int64_t i = 0; i < c.rows; i++)
        for (int64_t j = 0; j < c.columns; j++) {
            float sum = 0;
            for (int64_t k = 0; k < a.columns; k++)
                sum += *kn_element(a, i, k) * *kn_element(b, k, j);
            *kn_element(c, i, j) = alpha * sum + (accumulate ? *kn_element(c, i, j) : 0);
        }
}

void kn_gemm(KnMatrix c, KnMatrix a, KnMatrix b, float alpha, bool accumulate) {
    _Alignas(64) float buffer[KN_PANEL_DEPTH * KN_TILE_COLUMNS];
    if (c.across != 1 && c.down == 1) {
        kn_gemm(kn_transposed(c), kn_transposed(b), kn_transposed(a), alpha, accumulate);
        return;
    }
    if (c.across != 1 || a.columns == 0) {
        by_elements(c, a, b, alpha, accumulate);
        return;
    }
    for (int64_t k = 0; k < a.columns; k += KN_PANEL_DEPTH)
        for (int64_t j = 0; j < c.columns; j += KN_TILE_COLUMNS) {
            KnMatrix panel = pack(buffer, kn_block(b, k, j, KN_PANEL_DEPTH, KN_TILE_COLUMNS));
            for (int64_t i = 0; i < c.rows; i += KN_TILE_ROWS)
                tile(&(KnProduct){kn_block(c, i, j, KN_TILE_ROWS, KN_TILE_COLUMNS),
                                  kn_block(a, i, k, KN_TILE_ROWS, KN_PANEL_DEPTH), panel, alpha,
                                  accumulate || k > 0});
        }
}
