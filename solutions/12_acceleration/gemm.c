#include "gemm.h"

enum {
    BLOCK_ROWS = 192 * KN_TILE_ROWS, // of a, for each packing: about 1 MB of the L2 or L3 cache
    L1_FLOATS = 8192,
    L1_PANEL_DEPTH = L1_FLOATS / KN_TILE_COLUMNS,
    L2_FLOATS = 32 * L1_FLOATS,
    FEW_ROWS = 32,    // up to here, a panel is not used often enough to repay packing
    SHALLOW = 32,     // rows of b that the prefetcher can follow side by side
    DEEP = 64,        // rows of b at a time, if all of b fits in the L2 cache
    NARROW = 12,      // up to here, dot products beat transposing b
    DOT_DEPTH = 4096, // of the runs that stay in the L2 cache while they are multiplied
};

static void packed_tiles(const KnProduct *p) {
    kn_gemm_packed(p, kn_gemm_tile);
}

// The microkernel reads whole vectors, so a b that ends inside one must still be packed.
static void unpacked_tiles(const KnProduct *p) {
    if (p->b.columns % KN_LANES == 0)
        kn_gemm_blocks(p, (KnBlocks){KN_TILE_ROWS, KN_TILE_COLUMNS, p->b.rows}, kn_gemm_tile);
    else if (p->b.columns > KN_TILE_COLUMNS)
        kn_gemm_blocks(p, (KnBlocks){BLOCK_ROWS, KN_TILE_COLUMNS, KN_PANEL_DEPTH}, unpacked_tiles);
    else
        kn_gemm_blocks(p, (KnBlocks){BLOCK_ROWS, KN_TILE_COLUMNS, KN_PANEL_DEPTH}, packed_tiles);
}

static void dot_tiles(const KnProduct *p) {
    kn_gemm_blocks(p, (KnBlocks){KN_DOT_ROWS, KN_DOT_COLUMNS, DOT_DEPTH}, kn_gemm_dots);
}

// Each panel means a pass over c, which a shallow last one would not repay. So they are near equal.
// A transposed a needs a new cache line for every k, and then the panel had better stay in L1.
static int64_t panel_depth(KnMatrix a) {
    int64_t most = a.across == 1 ? KN_PANEL_DEPTH : kn_min(KN_PANEL_DEPTH, L1_PANEL_DEPTH);
    int64_t k = a.columns, panels = kn_round_up(k, most) / most;
    return kn_round_up(k, panels * KN_LANES) / panels;
}

// Adding up the lanes takes a long K to repay, and a longer one where packing b would be cheap.
static bool suits_dots(const KnProduct *p) {
    int64_t m = p->c.rows, n = p->c.columns, k = p->a.columns;
    return p->a.across == 1 && p->b.down == 1 &&
           ((m <= NARROW && k >= 8 * m) || (n <= NARROW && k >= 16 * n));
}

void kn_gemm_chosen(const KnProduct *p) {
    int64_t m = p->c.rows, n = p->c.columns, k = p->a.columns;
    if (m == 0 || n == 0)
        return;
    if (suits_dots(p))
        kn_gemm_blocks(p, (KnBlocks){BLOCK_ROWS, NARROW, DOT_DEPTH}, dot_tiles);
    else if (p->c.across != 1 || k == 0)
        kn_gemm_loops(p);
    else if (p->b.across == 1 && k * p->b.down <= L1_FLOATS)
        unpacked_tiles(p);
    else if (p->b.across == 1 && m <= FEW_ROWS)
        kn_gemm_blocks(p, (KnBlocks){m, KN_TILE_COLUMNS, k * n > L2_FLOATS ? SHALLOW : DEEP},
                       unpacked_tiles);
    else
        kn_gemm_blocks(p, (KnBlocks){BLOCK_ROWS, KN_TILE_COLUMNS, panel_depth(p->a)}, packed_tiles);
}

void kn_gemm(KnMatrix c, KnMatrix a, KnMatrix b, float alpha, bool accumulate) {
    KnProduct p = kn_oriented((KnProduct){c, a, b, alpha, .accumulate = accumulate});
    kn_gemm_chosen(&p);
}

void kn_parallel_gemm(KnMatrix c, KnMatrix a, KnMatrix b, float alpha, bool accumulate) {
    KnProduct p = kn_oriented((KnProduct){c, a, b, alpha, .accumulate = accumulate});
    kn_gemm_threads(&p, kn_gemm_chosen);
}

// Matrix number i of a batch, counted in row-major order.
static KnMatrix matrix_number(const KnTensor *t, int64_t i) {
    int last = t->shape.ndim - 1;
    const float *data = kn_data(t);
    for (int d = last - 2; d >= 0; i /= t->shape.size[d--])
        data += i % t->shape.size[d] * t->strides[d];
    return kn_matrix(data, t->shape.size[last - 1], t->shape.size[last], t->strides[last - 1],
                     t->strides[last]);
}

static void multiply_batch(KnMultiply *next, KnTensor *out, const KnTensor *a, const KnTensor *b,
                           bool accumulate, KnRange range) {
    for (int64_t i = range.begin; i < range.end; i++) {
        KnProduct p = kn_oriented((KnProduct){matrix_number(out, i), matrix_number(a, i),
                                              matrix_number(b, i), 1, .accumulate = accumulate});
        kn_gemm_threads(&p, next);
    }
}

// In a weight's gradient, dyᵀ x, K runs over the batch, whose rows the threads already hold in
// their caches. If c is small beside a and b, it costs less to pass a copy of c between them.
static bool cuts_depth(const KnProduct *p, int64_t threads) {
    int64_t m = p->c.rows, n = p->c.columns, k = p->a.columns;
    return p->a.down < p->a.across && p->b.across == 1 && k * (m + n) >= 2 * m * n * threads &&
           kn_threads_for(kn_product_work(p)) > 1;
}

// Thread 0 multiplies its share of K into c, and thread t into matrix t - 1 of `partials`. Then
// each adds up its own rows, in the order of the threads, so no race decides the rounding.
static void multiply_depth_share(const KnProduct *p, KnMultiply *next, const KnTensor *partials) {
    int64_t m = p->c.rows, n = p->c.columns, me = kn_thread_number();
    KnRange terms = kn_my_share(p->a.columns, 1), rows = kn_my_share(m, 1);
    KnProduct mine = kn_oriented((KnProduct){me == 0 ? p->c : matrix_number(partials, me - 1),
                                             kn_block(p->a, 0, terms.begin, m, kn_length(terms)),
                                             kn_block(p->b, terms.begin, 0, kn_length(terms), n),
                                             p->alpha, .accumulate = me == 0 && p->accumulate});
    next(&mine);
    kn_wait_for_team();
    for (int t = 1; t < kn_team_size(); t++) {
        KnMatrix partial = matrix_number(partials, t - 1);
        for (int64_t i = rows.begin; i < rows.end; i++)
            kn_add_row(kn_element(p->c, i, 0), p->c.across, 1, kn_element(partial, i, 0), 1, n);
    }
}

static void multiply_by_depth(const KnProduct *p, KnMultiply *next) {
    KnScope scope = kn_scope_open();
    KnShape shape = KN_SHAPE(kn_get_num_threads() - 1, p->c.rows, p->c.columns);
    KnTensor *partials = kn_empty(shape, KN_FLOAT32, KN_CPU);
#pragma omp parallel
    multiply_depth_share(p, next, partials);
    kn_scope_close(scope);
}

// With enough matrices each thread takes whole ones, and then no panel is packed twice.
void kn_matmul_by(KnMultiply *next, KnTensor *out, const KnTensor *a, const KnTensor *b,
                  bool accumulate) {
    int64_t results = kn_numel(out->shape), threads = kn_get_num_threads();
    if (results == 0)
        return;
    KnProduct first = {matrix_number(out, 0), matrix_number(a, 0), matrix_number(b, 0), 1,
                       .accumulate = accumulate};
    int64_t count = results / (first.c.rows * first.c.columns);
    if (count == 1 && cuts_depth(&first, threads))
        multiply_by_depth(&first, next);
    else if (count % threads == 0 || count >= 4 * threads)
        KN_SHARE_OUT(mine, count, count * kn_product_work(&first),
                     multiply_batch(next, out, a, b, accumulate, mine));
    else
        multiply_batch(next, out, a, b, accumulate, (KnRange){0, count});
}

void kn_linear_by(KnMultiply *next, KnTensor *out, const KnTensor *x, const KnTensor *weight,
                  const KnTensor *bias) {
    KnScope scope = kn_scope_open();
    KnProduct p = {matrix_number(out, 0), matrix_number(x, 0),
                   kn_transposed(matrix_number(weight, 0)), .alpha = 1};
    p.bias = bias ? kn_data(kn_raw_contiguous(bias)) : NULL;
    kn_gemm_threads(&p, next);
    kn_scope_close(scope);
}

void kn_fast_matmul_cpu(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate) {
    kn_matmul_by(kn_gemm_chosen, out, a, b, accumulate);
}

void kn_fast_linear_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                        const KnTensor *bias) {
    kn_linear_by(kn_gemm_chosen, out, x, weight, bias);
}
