#include "int8_matmul.h"

enum { VECTORS = KN_PANEL / KN_LANES };

// A panel's first tile would spend its time waiting for memory. So it sends for the codes this many
// bytes early, which runs on into the next panel. The scales are few enough to be worth keeping in
// the cache.
enum { AHEAD = 2048 };

static float plain_element(const KnInt8Panel *p, int64_t r, int64_t j) {
    int64_t blocks = kn_count_blocks(p->n, p->block);
    float total = p->bias ? p->bias[j] : 0;
    for (int64_t b = 0; b < blocks; b++) {
        int32_t dot = 0;
        for (int64_t k = b * p->block; k < kn_min((b + 1) * p->block, p->n); k++)
            dot += p->x[r * p->n + k] * p->w[(k / 4 * KN_PANEL + j) * 4 + k % 4];
        total += (float)dot * p->w_scales[b * KN_PANEL + j] * p->x_scales[r * blocks + b];
    }
    return total;
}

void kn_int8_panel_plain(const KnInt8Panel *p) {
    for (int64_t r = 0; r < p->rows; r++)
        for (int64_t j = 0; j < p->columns; j++)
            p->out[r * p->out_stride + j] = plain_element(p, r, j);
}

// Four columns of x against four of the panel. Each vector that is loaded is used several times.
KN_INLINE void add_step(KnIntVec dots[][VECTORS], int rows, const int8_t *x, int64_t n,
                        const int8_t *w) {
    KnIntVec weights[VECTORS];
    KN_UNROLL
    for (int64_t v = 0; v < VECTORS; v++)
        weights[v] = kn_dot_weights(w + v * KN_LANES * 4);
    KN_UNROLL
    for (int r = 0; r < rows; r++) {
        KnIntVec inputs = kn_dot_inputs(x + r * n);
        KN_UNROLL
        for (int v = 0; v < VECTORS; v++)
            dots[r][v] = kn_dot4(dots[r][v], weights[v], inputs);
    }
}

// Block b of the rows from `top`: summed as integers, then scaled into the float totals.
KN_INLINE void add_block(KnVec totals[][VECTORS], const KnInt8Panel *p, int64_t top, int rows,
                         int64_t b, int64_t blocks) {
    for (int j = 0; top == 0 && j < KN_PANEL; j += 16)
        __builtin_prefetch(p->w_scales + (b + 8) * KN_PANEL + j);
    KnIntVec dots[KN_INT8_ROWS][VECTORS];
    KN_UNROLL
    for (int r = 0; r < rows; r++) {
        KN_UNROLL
        for (int v = 0; v < VECTORS; v++)
            dots[r][v] = p->starts[(top + r) * blocks + b] + (KnIntVec){0};
    }
    for (int64_t k = b * p->block, end = kn_min(k + p->block, p->n); k < end; k += 4) {
        if (top == 0)
            kn_stream_in(p->w + k * KN_PANEL + AHEAD, 4 * KN_PANEL);
        add_step(dots, rows, p->x + top * p->n + k, p->n, p->w + k * KN_PANEL);
    }
    KN_UNROLL
    for (int r = 0; r < rows; r++) {
        float x_scale = p->x_scales[(top + r) * blocks + b];
        KN_UNROLL
        for (int64_t v = 0; v < VECTORS; v++) {
            KnVec w_scales = kn_vec_load(p->w_scales + b * KN_PANEL + v * KN_LANES);
            totals[r][v] += kn_vec_from_ints(dots[r][v]) * w_scales * x_scale;
        }
    }
}

// `rows` is a constant in each caller, so the two arrays of sums can live in registers.
KN_INLINE void tile(const KnInt8Panel *p, int64_t top, int rows) {
    KnVec totals[KN_INT8_ROWS][VECTORS] = {0};
    int64_t blocks = kn_count_blocks(p->n, p->block);
    for (int64_t b = 0; b < blocks; b++)
        add_block(totals, p, top, rows, b, blocks);
    KN_UNROLL
    for (int r = 0; r < rows; r++)
        kn_store_panel_row(p->out + (top + r) * p->out_stride, totals[r], p->bias, p->columns);
}

// There is a tile of every height, so a few rows take one pass over the weight.
void kn_int8_panel(const KnInt8Panel *p) {
    for (int64_t top = 0; top < p->rows; top += KN_INT8_ROWS)
        KN_CALL_TILE(tile, p, top);
}

static void find_starts(int32_t *starts, const KnInt8Panel *p) {
    for (int64_t r = 0; r < p->rows; r++)
        for (int64_t k = 0; k < p->n; k += p->block)
            *starts++ = kn_dot_start(p->x + r * p->n + k, kn_min(p->block, p->n - k));
}

// Moves a description of the first panel on to the one that starts at column j.
static KnInt8Panel panel_at(KnInt8Panel p, int64_t j) {
    p.out += j;
    p.columns = kn_min(KN_PANEL, p.out_stride - j);
    p.w += j * p.n;
    p.w_scales += j * kn_count_blocks(p.n, p.block);
    p.bias = p.bias ? p.bias + j : NULL;
    return p;
}

void kn_int8_matmul_cpu(KnTensor *out, const KnTensor *x, const KnTensor *x_scales,
                        const KnTensor *w, const KnTensor *w_scales, const KnTensor *bias,
                        int64_t block) {
    int32_t *starts = kn_alloc(kn_numel(x_scales->shape) * sizeof *starts);
    KnInt8Panel first = {.out = kn_data(out),
                         .out_stride = out->shape.size[out->shape.ndim - 1],
                         .rows = x->shape.size[0],
                         .n = x->shape.size[1],
                         .block = block,
                         .x = kn_data(x),
                         .x_scales = kn_data(x_scales),
                         .starts = starts,
                         .w = kn_data(w),
                         .w_scales = kn_data(w_scales),
                         .bias = kn_data_or_null(bias)};
    find_starts(starts, &first);
    // The work is reckoned as one float for four codes, and as much again for every four rows.
#pragma omp parallel num_threads(kn_threads_for(kn_numel(w->shape) / 4 * (1 + first.rows / 4)))
    {
        KnRange mine = kn_my_share(first.out_stride, KN_PANEL);
        for (int64_t j = mine.begin; j < mine.end; j += KN_PANEL) {
            KnInt8Panel panel = panel_at(first, j);
            kn_int8_panel(&panel);
        }
    }
    kn_free(starts);
}
