#include "ladder.h"

KnProduct kn_oriented(KnProduct p) {
    if (!p.bias && p.c.rows > 1 && (p.c.columns == 1 || p.c.down < p.c.across))
        return (KnProduct){kn_transposed(p.c), kn_transposed(p.b), kn_transposed(p.a), p.alpha,
                           .accumulate = p.accumulate};
    return p;
}

void kn_add_row(float *to, int64_t to_step, float weight, const float *from, int64_t from_step,
                int64_t n) {
    for (int64_t j = 0; j < n; j++)
        to[j * to_step] += weight * from[j * from_step];
}

void kn_gemm_rows(const KnProduct *p, KnAddRow *add_row) {
    KnMatrix c = p->c, a = p->a, b = p->b;
    for (int64_t i = 0; i < c.rows; i++) {
        for (int64_t j = 0; !p->accumulate && j < c.columns; j++)
            *kn_element(c, i, j) = 0;
        if (p->bias)
            add_row(kn_element(c, i, 0), c.across, p->alpha, p->bias, 1, c.columns);
        for (int64_t k = 0; k < a.columns; k++)
            add_row(kn_element(c, i, 0), c.across, p->alpha * *kn_element(a, i, k),
                    kn_element(b, k, 0), b.across, c.columns);
    }
}

void kn_gemm_loops(const KnProduct *p) {
    KnProduct oriented = kn_oriented(*p);
    kn_gemm_rows(&oriented, kn_add_row);
}

// Only the first piece in depth may overwrite c. The later ones add to it.
void kn_gemm_blocks(const KnProduct *p, KnBlocks sizes, KnMultiply *next) {
    for (int64_t k = 0; k < p->a.columns; k += sizes.depth)
        for (int64_t i = 0; i < p->c.rows; i += sizes.rows) {
            const KnMatrix c = kn_block(p->c, i, 0, sizes.rows, p->c.columns);
            const KnMatrix b = kn_block(p->b, k, 0, sizes.depth, p->b.columns);
            KnProduct piece = {c, kn_block(p->a, i, k, sizes.rows, sizes.depth), b, p->alpha,
                               .accumulate = p->accumulate || k > 0};
            for (int64_t j = 0; j < c.columns; j += sizes.columns) {
                piece.c.data = kn_element(c, 0, j);
                piece.b.data = kn_element(b, 0, j);
                piece.c.columns = piece.b.columns = kn_min(sizes.columns, c.columns - j);
                piece.bias = p->bias && k == 0 ? p->bias + j : NULL;
                next(&piece);
            }
        }
}

// Write an element's row and lane as one binary number. A round rotates it left by one bit, so
// after log2(KN_LANES) rounds the two have changed places.
KN_INLINE void transpose(KnVec rows[KN_LANES]) {
    KN_UNROLL
    for (int round = 0; round < KN_LOG_LANES; round++) {
        KnVec zipped[KN_LANES];
        KN_UNROLL
        for (int64_t i = 0; i < KN_LANES / 2; i++) {
            zipped[2 * i] = kn_vec_zip_low(rows[i], rows[i + KN_LANES / 2]);
            zipped[2 * i + 1] = kn_vec_zip_high(rows[i], rows[i + KN_LANES / 2]);
        }
        KN_UNROLL
        for (int i = 0; i < KN_LANES; i++)
            rows[i] = zipped[i];
    }
}

void kn_vec_transpose(KnVec rows[KN_LANES]) {
    transpose(rows);
}

// m is a square of KN_LANES or less, whose columns are contiguous.
KN_INLINE void pack_square(float *to, int64_t down, KnMatrix m) {
    KnVec lines[KN_LANES];
    KN_UNROLL
    for (int j = 0; j < KN_LANES; j++)
        lines[j] = j < m.columns ? kn_vec_load_part(kn_element(m, 0, j), m.rows) : (KnVec){0};
    transpose(lines);
    KN_UNROLL
    for (int i = 0; i < KN_LANES; i++)
        if (i < m.rows)
            kn_vec_store(to + i * down, lines[i]);
}

KnMatrix kn_pack(float *buffer, KnMatrix m) {
    KnMatrix to = kn_matrix(buffer, m.rows, m.columns, kn_round_up(m.columns, KN_LANES), 1);
    if (m.across == 1)
        for (int64_t i = 0; i < m.rows; i++)
            for (int64_t j = 0; j < m.columns; j += KN_LANES)
                kn_vec_store(kn_element(to, i, j),
                             kn_vec_load_part(kn_element(m, i, j), m.columns - j));
    else if (m.down == 1)
        for (int64_t j = 0; j < m.columns; j += KN_LANES)
            for (int64_t i = 0; i < m.rows; i += KN_LANES)
                pack_square(kn_element(to, i, j), to.down, kn_block(m, i, j, KN_LANES, KN_LANES));
    else
        for (int64_t i = 0; i < m.rows; i++)
            for (int64_t j = 0; j < to.down; j++)
                *kn_element(to, i, j) = j < m.columns ? *kn_element(m, i, j) : 0;
    return to;
}

// The processor sees the strips go by at a steady step, and fetches c several steps ahead. Past
// the last strip lie another thread's rows, so the last few go upwards, from the bottom.
static int64_t strip_at(int64_t turn, int64_t strips) {
    enum { FETCHED_AHEAD = 16 };
    int64_t downwards = strips - kn_min(strips / 2, FETCHED_AHEAD);
    return turn < downwards ? turn : strips - 1 - (turn - downwards);
}

void kn_gemm_packed(const KnProduct *p, KnMultiply *next) {
    _Alignas(KnVec) float panel[KN_PANEL_DEPTH * KN_TILE_COLUMNS];
    KnProduct strip = *p;
    strip.b = kn_pack(panel, p->b);
    int64_t strips = kn_round_up(p->c.rows, KN_TILE_ROWS) / KN_TILE_ROWS;
    for (int64_t turn = 0; turn < strips; turn++) {
        int64_t top = strip_at(turn, strips) * KN_TILE_ROWS;
        strip.c = kn_block(p->c, top, 0, KN_TILE_ROWS, p->c.columns);
        strip.a = kn_block(p->a, top, 0, KN_TILE_ROWS, p->a.columns);
        next(&strip);
    }
}

KN_INLINE void start_tile(const KnProduct *p, KnVec sums[][KN_TILE_VECTORS], int rows,
                          int vectors) {
    KN_UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        KnVec start = {0};
        if (p->bias)
            start = kn_vec_load_part(p->bias + v * KN_LANES, p->c.columns - v * KN_LANES);
        KN_UNROLL
        for (int i = 0; i < rows; i++)
            sums[i][v] = start;
    }
}

KN_INLINE void store_tile(KnMatrix c, KnVec sums[][KN_TILE_VECTORS], int rows, int vectors,
                          float alpha, bool accumulate) {
    KN_UNROLL
    for (int64_t i = 0; i < rows; i++) {
        KN_UNROLL
        for (int64_t v = 0; v < vectors; v++) {
            float *to = c.data + i * c.down + v * KN_LANES;
            int64_t count = v < vectors - 1 ? KN_LANES : c.columns - v * KN_LANES;
            KnVec scaled = alpha * sums[i][v];
            kn_vec_store_part(to, accumulate ? kn_vec_load_part(to, count) + scaled : scaled,
                              count);
        }
    }
}

// `rows` and `vectors` are constants in each copy of this, so `sums` is a set of registers.
KN_INLINE void tile_of(const KnProduct *p, int rows, int vectors) {
    const KnMatrix a = p->a, b = p->b;
    KnVec sums[KN_TILE_ROWS][KN_TILE_VECTORS];
    start_tile(p, sums, rows, vectors);
    for (int64_t k = 0; k < a.columns; k++) {
        KN_UNROLL
        for (int64_t i = 0; i < rows; i++) {
            KN_UNROLL
            for (int64_t v = 0; v < vectors; v++)
                sums[i][v] +=
                    *kn_element(a, i, k) * kn_vec_load(b.data + k * b.down + v * KN_LANES);
        }
    }
    // With a small K the stores are much of the time, so the usual case has a copy that only
    // stores.
    if (p->alpha == 1 && !p->accumulate)
        store_tile(p->c, sums, rows, vectors, 1, false);
    else
        store_tile(p->c, sums, rows, vectors, p->alpha, p->accumulate);
}

// KN_TILE_VECTORS is 2 or 4, so these are all the widths.
KN_INLINE void tile_of_rows(const KnProduct *p, int rows) {
    int64_t vectors = (p->c.columns + KN_LANES - 1) / KN_LANES;
    if (vectors == KN_TILE_VECTORS)
        tile_of(p, rows, KN_TILE_VECTORS);
    else if (vectors == 1)
        tile_of(p, rows, 1);
    else if (vectors == KN_TILE_VECTORS / 2)
        tile_of(p, rows, KN_TILE_VECTORS / 2);
    else
        tile_of(p, rows, KN_TILE_VECTORS - 1);
}

// There is a copy of tile_of for each size, so a tile at an edge costs only what it uses.
void kn_gemm_tile(const KnProduct *p) {
    switch (p->c.rows) {
    case 1: tile_of_rows(p, 1); break;
    case 2: tile_of_rows(p, 2); break;
    case 3: tile_of_rows(p, 3); break;
    case 4: tile_of_rows(p, 4); break;
    case 5: tile_of_rows(p, 5); break;
    default: tile_of_rows(p, KN_TILE_ROWS);
    }
}

// Adds up the lanes of `count` vectors at once, where count is a power of 2. Each round folds two
// vectors into one, so that the total of vector i ends in lane i * KN_LANES / count.
KN_INLINE KnVec totals_of(KnVec *sums, int count) {
    KN_UNROLL
    for (int round = 1; round <= KN_LOG_LANES; round++) {
        int half = count >> round;
        KN_UNROLL
        for (int i = 0; i < (half > 0 ? half : 1); i++)
            sums[i] =
                kn_vec_zip_low(sums[i], sums[i + half]) + kn_vec_zip_high(sums[i], sums[i + half]);
    }
    return sums[0];
}

// Past the edge of c the last row or column is used again, and the result is dropped.
KN_INLINE void add_dots(KnVec *sums, const KnProduct *p, int rows, int64_t k, int64_t count) {
    KN_UNROLL
    for (int n = 0; n < rows * KN_DOT_COLUMNS; n++) {
        const float *row = kn_element(p->a, kn_min(n / KN_DOT_COLUMNS, p->c.rows - 1), 0);
        const float *column = kn_element(p->b, 0, kn_min(n % KN_DOT_COLUMNS, p->c.columns - 1));
        sums[n] += kn_vec_load_part(row + k, count) * kn_vec_load_part(column + k, count);
    }
}

KN_INLINE void dots_of(const KnProduct *p, int rows) {
    KnVec sums[KN_LANES] = {0};
    int64_t rest = p->a.columns % KN_LANES, whole = p->a.columns - rest;
    // In a weight the next tile's columns lie end to end, right after these.
    const float *next = kn_element(p->b, 0, KN_DOT_COLUMNS);
    for (int64_t k = 0; k < whole; k += KN_LANES) {
        kn_stream_in(next + k * KN_DOT_COLUMNS, KN_DOT_COLUMNS * sizeof(KnVec));
        add_dots(sums, p, rows, k, KN_LANES);
    }
    if (rest > 0)
        add_dots(sums, p, rows, whole, rest);
    KnVec totals = totals_of(sums, rows * KN_DOT_COLUMNS);
    for (int64_t i = 0; i < p->c.rows; i++)
        for (int64_t j = 0; j < p->c.columns; j++) {
            float *to = kn_element(p->c, i, j);
            float sum = totals[(i * KN_DOT_COLUMNS + j) * KN_DOT_ROWS / rows];
            *to = (p->accumulate ? *to : 0) + p->alpha * (p->bias ? sum + p->bias[j] : sum);
        }
}

void kn_gemm_dots(const KnProduct *p) {
    if (p->c.rows == 1)
        dots_of(p, 1);
    else
        dots_of(p, KN_DOT_ROWS);
}

// The kernels before and after share out rows too, so a thread finds its rows in its own cache.
// But then every thread packs all of b, which a few rows each do not repay.
static void multiply_share(const KnProduct *p, KnMultiply *next) {
    int64_t m = p->c.rows, n = p->c.columns;
    bool wide = n >= 4 * m || (n > m && m <= 64L * kn_team_size());
    KnRange rows = wide ? (KnRange){0, m} : kn_my_share(m, KN_TILE_ROWS);
    KnRange columns = wide ? kn_my_share(n, KN_LANES) : (KnRange){0, n};
    KnProduct mine = kn_part_of(p, rows.begin, columns.begin, kn_length(rows), kn_length(columns));
    if (mine.c.rows > 0 && mine.c.columns > 0)
        next(&mine);
}

void kn_gemm_threads(const KnProduct *p, KnMultiply *next) {
    if (kn_threads_for(kn_product_work(p)) == 1) {
        next(p);
        return;
    }
#pragma omp parallel
    multiply_share(p, next);
}
