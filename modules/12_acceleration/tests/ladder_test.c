#include "products.h"

// [[1, 2], [3, 4]] times [[5, 6], [7, 8]], into a c that holds NaN.
static KnProduct two_by_two(void) {
    return (KnProduct){MATRIX(2, 2, NAN, NAN, NAN, NAN), MATRIX(2, 2, 1, 2, 3, 4),
                       MATRIX(2, 2, 5, 6, 7, 8), .alpha = 1};
}

static void expect_product(KnMultiply *rung, KnProduct p) {
    Answer answer = answer_to(&p);
    rung(&p);
    expect_answer(answer);
}

EXAMPLE(shares, "10 items in bundles of 4 go to 3 threads as 4, 4 and 2") {
    for (int part = 0; part < 3; part++) {
        given("kn_share(10, 4, %d, 3)", part);
        KnRange share = kn_share(10, 4, part, 3);
        expect_int(share.begin, 4L * part);
        if (part == 2)
            hint("share-runs-past-the-end");
        expect_int(share.end, part == 2 ? 10 : 4 * part + 4);
        forget_given();
    }
}

SEEDED(shares, "the shares follow one another, in whole bundles, and are near equal") {
    int64_t count = case_number() % 8 == 7 ? 5000000001 : draw_int(0, 3 * case_number());
    int64_t grain = draw_size(), next = 0, least = INT64_MAX, most = 0;
    int parts = draw_int(1, 9);
    given("count = %lld, grain = %lld, parts = %d", (long long)count, (long long)grain, parts);
    for (int part = 0; part < parts; part++) {
        KnRange share = kn_share(count, grain, part, parts);
        expect(share.begin == next && share.end >= next &&
                   (share.end % grain == 0 || share.end == count),
               "share %d is from %lld to %lld, but should start at %lld and end with a bundle",
               part, (long long)share.begin, (long long)share.end, (long long)next);
        int64_t bundles = (kn_length(share) + grain - 1) / grain;
        least = kn_min(least, bundles);
        most = bundles > most ? bundles : most;
        next = share.end;
    }
    expect(next == count, "the last share ends at %lld", (long long)next);
    hint("last-share-takes-the-rest");
    expect(most - least <= 1, "one share has %lld bundles and another %lld", (long long)most,
           (long long)least);
    emit_number("the most bundles", (double)most);
}

EXAMPLE(shares, "each thread's share is the one with its own number") {
    KnRange mine[3] = {0};
    int team = 1;
#pragma omp parallel num_threads(3)
    {
        mine[kn_thread_number()] = kn_my_share(100, 8);
        if (kn_thread_number() == 0)
            team = kn_team_size();
    }
    given("kn_my_share(100, 8) in a team of %d", team);
    hint("share-of-another-team");
    for (int thread = 0; thread < team; thread++) {
        expect_int(mine[thread].begin, kn_share(100, 8, thread, team).begin);
        expect_int(mine[thread].end, kn_share(100, 8, thread, team).end);
    }
}

EXAMPLE(loops, "a product overwrites whatever c held") {
    hint("c-not-cleared");
    expect_product(kn_gemm_loops, two_by_two());
}

EXAMPLE(loops, "0 times infinity is NaN, so no term may be skipped") {
    expect_product(kn_gemm_loops, (KnProduct){MATRIX(1, 1, 0), MATRIX(1, 1, 0),
                                              MATRIX(1, 1, INFINITY), .alpha = 1});
}

static const KnProduct *watched;
static int64_t calls;

static void watch_row(float *to, int64_t to_step, float weight, const float *from,
                      int64_t from_step, int64_t n) {
    const KnProduct *p = watched;
    kn_add_row(to, to_step, weight, from, from_step, n);
    if (p->bias && from == p->bias)
        return;
    expect(calls < p->c.rows * p->a.columns, "add_row is called more than M × K times");
    long long i = calls / p->a.columns, k = calls % p->a.columns;
    expect(to == kn_element(p->c, i, 0) && from == kn_element(p->b, k, 0) && n == p->c.columns,
           "call %lld of add_row should add the whole of row %lld of b to row %lld of c",
           (long long)calls, k, i);
    calls++;
}

static Plan draw_small_plan(void) {
    Plan plan = {.m = draw_size(), .c = ANY_ORDER, .a = ANY_ORDER, .b = ANY_ORDER};
    plan.n = draw_size();
    plan.k = draw_size();
    return plan;
}

SEEDED(loops, "each row of c is a weighted sum of the rows of b") {
    Plan plan = draw_small_plan();
    plan.k *= case_number() % 8 != 7;
    KnProduct p = draw_product(plan);
    Answer answer = answer_to(&p);
    watched = &p;
    calls = 0;
    kn_gemm_rows(&p, watch_row);
    expect_int(calls, plan.m * plan.k);
    expect_answer(answer);
}

SEEDED(loops, "a product is turned when c is one column, or its columns lie closer") {
    KnProduct p = draw_product(draw_small_plan());
    Answer answer = answer_to(&p);
    KnProduct got = kn_oriented(p);
    bool turn = !p.bias && p.c.rows > 1 && (p.c.columns == 1 || p.c.down < p.c.across);
    expect(same_view(got.c, turn ? kn_transposed(p.c) : p.c), "c should %s",
           turn ? "be transposed" : "stay as it is");
    hint("transposed-but-not-swapped");
    expect(same_view(got.a, turn ? kn_transposed(p.b) : p.a) &&
               same_view(got.b, turn ? kn_transposed(p.a) : p.b),
           "the product of the oriented a and b is not the oriented c");
    hint(NULL);
    expect(got.alpha == p.alpha && got.accumulate == p.accumulate && got.bias == p.bias,
           "alpha, accumulate or the bias changed");
    kn_gemm_loops(&p);
    expect_answer(answer);
}

static KnBlocks sizes;

static int64_t blocks_in(int64_t size, int64_t block) {
    return kn_round_up(size, block) / block;
}

static void watch_block(const KnProduct *piece) {
    const KnProduct *p = watched;
    int64_t across = blocks_in(p->c.columns, sizes.columns),
            down = blocks_in(p->c.rows, sizes.rows);
    expect(calls < across * down * blocks_in(p->a.columns, sizes.depth),
           "there are too many pieces");
    long long j = calls % across * sizes.columns, i = calls / across % down * sizes.rows;
    long long k = calls / across / down * sizes.depth;
    expect(same_view(piece->c, kn_block(p->c, i, j, sizes.rows, sizes.columns)) &&
               same_view(piece->a, kn_block(p->a, i, k, sizes.rows, sizes.depth)) &&
               same_view(piece->b, kn_block(p->b, k, j, sizes.depth, sizes.columns)),
           "piece %lld should be the one at row %lld, column %lld and depth %lld", (long long)calls,
           i, j, k);
    calls++;
    by_definition(piece);
}

static void expect_blocks(KnProduct p, KnBlocks chosen) {
    Answer answer = answer_to(&p);
    watched = &p;
    sizes = chosen;
    calls = 0;
    given("blocks of %lld rows, %lld columns and depth %lld", (long long)sizes.rows,
          (long long)sizes.columns, (long long)sizes.depth);
    kn_gemm_blocks(&p, sizes, watch_block);
    int64_t pieces = calls;
    expect_int(pieces, blocks_in(p.c.rows, sizes.rows) * blocks_in(p.c.columns, sizes.columns) *
                           blocks_in(p.a.columns, sizes.depth));
    if (p.bias)
        hint("bias-of-a-piece");
    else if (!p.accumulate && p.a.columns > sizes.depth)
        hint("later-blocks-overwrite");
    expect_answer(answer);
}

EXAMPLE(blocks, "with a depth of 1, the second piece adds to the first") {
    expect_blocks(two_by_two(), (KnBlocks){2, 2, 1});
}

EXAMPLE(blocks, "each column gets its own bias, and only once") {
    KnProduct p = two_by_two();
    p.bias = MATRIX(1, 2, 100, 200).data;
    expect_blocks(p, (KnBlocks){1, 1, 1});
}

SEEDED(blocks, "the pieces cover the product once, in order, and are cut short at its edges") {
    Plan plan = draw_small_plan();
    plan.n *= case_number() % 8 != 7;
    KnBlocks chosen = {.rows = draw_int(1, 4)};
    chosen.columns = draw_int(2, 5);
    chosen.depth = draw_int(2, 4);
    expect_blocks(draw_product(plan), chosen);
}

static void expect_transposed(KnMatrix square) {
    KnVec rows[KN_LANES];
    memcpy(rows, square.data, sizeof rows);
    kn_vec_transpose(rows);
    for (int i = 0; i < KN_LANES; i++)
        for (int j = 0; j < KN_LANES; j++)
            expect(rows[i][j] == square.data[j * KN_LANES + i],
                   "lane %d of row %d is %g, but lane %d of row %d was %g", j, i, rows[i][j], i, j,
                   square.data[j * KN_LANES + i]);
    emit_number("lane 1 of row 0", rows[0][1]);
}

EXAMPLE(transpose, "lane j of row i changes places with lane i of row j") {
    float square[KN_LANES * KN_LANES];
    for (int i = 0; i < KN_LANES; i++)
        for (int j = 0; j < KN_LANES; j++)
            square[i * KN_LANES + j] = (float)(100 * i + j);
    given("lane j of row i holds 100 i + j, in %d lanes", KN_LANES);
    expect_transposed(kn_matrix(square, KN_LANES, KN_LANES, KN_LANES, 1));
}

SEEDED(transpose, "any square is transposed") {
    expect_transposed(draw_matrix(1, (int64_t)KN_LANES * KN_LANES, BY_ROWS));
}

static void expect_packed(KnMatrix packed, KnMatrix m) {
    expect_int(packed.rows, m.rows);
    expect_int(packed.columns, m.columns);
    expect_int(packed.across, 1);
    expect_int(packed.down, kn_round_up(m.columns, KN_LANES));
    for (long long i = 0; i < m.rows; i++)
        for (long long j = 0; j < packed.down; j++) {
            float got = packed.data[i * packed.down + j];
            float wanted = j < m.columns ? m.data[i * m.down + j * m.across] : 0;
            if (got != wanted && j >= m.columns)
                hint("padding-not-zeroed");
            expect(got == wanted, "row %lld, column %lld of the copy is %g, expected %g", i, j, got,
                   wanted);
        }
}

static void expect_pack(KnMatrix m) {
    show_matrix("m", m);
    size_t bytes = m.rows * kn_round_up(m.columns, KN_LANES) * sizeof(float);
    float *buffer = memset(kn_scope_alloc(bytes), 0xff, bytes);
    KnMatrix packed = kn_pack(buffer, m);
    expect(packed.data == buffer, "the copy does not start at the buffer");
    expect_packed(packed, m);
    emit_number("the first element", buffer[0]);
}

EXAMPLE(pack, "a transposed matrix comes out row by row, each filled up with zeros") {
    expect_pack(kn_transposed(MATRIX(3, 2, 1, 2, 3, 4, 5, 6)));
}

SEEDED(pack, "any matrix is packed") {
    int64_t rows = draw_around(KN_LANES), columns = draw_around(KN_LANES);
    expect_pack(draw_matrix(rows, columns, (Order)(case_number() % 3)));
}

static const float *panel;

static void watch_strip(const KnProduct *piece) {
    const KnProduct *p = watched;
    int64_t i = 0;
    while (i < p->c.rows && piece->c.data != kn_element(p->c, i, 0))
        i += KN_TILE_ROWS;
    expect(i < p->c.rows && same_view(piece->c, kn_block(p->c, i, 0, KN_TILE_ROWS, p->c.columns)) &&
               same_view(piece->a, kn_block(p->a, i, 0, KN_TILE_ROWS, p->a.columns)),
           "piece %lld should be the same strip of rows of c and of a", (long long)calls);
    expect(piece->b.data != p->b.data, "`next` was handed b itself, and not the packed copy");
    if (calls++ == 0) {
        expect_packed(piece->b, p->b);
        panel = piece->b.data;
    }
    expect(piece->b.data == panel, "the pieces do not share one copy of b");
    by_definition(piece);
}

SEEDED(pack, "a panel is packed once, and serves every strip of rows") {
    Plan plan = draw_small_plan();
    plan.m = draw_around(KN_TILE_ROWS);
    if (case_number() == SEEDED_CASES - 2)
        plan.m = 41L * KN_TILE_ROWS - 1;
    if (case_number() == SEEDED_CASES - 1)
        plan = (Plan){1, KN_TILE_COLUMNS, KN_PANEL_DEPTH, .b = BY_ROWS};
    KnProduct p = draw_product(plan);
    Answer answer = answer_to(&p);
    watched = &p;
    calls = 0;
    int64_t before = allocated_bytes();
    kn_gemm_packed(&p, watch_strip);
    int64_t pieces = calls;
    expect_int(pieces, blocks_in(plan.m, KN_TILE_ROWS));
    expect(allocated_bytes() == before, "it allocated memory");
    expect_answer(answer);
}

EXAMPLE(tile, "a tile of 2 by 2") {
    KnProduct p = two_by_two();
    p.b = padded(p.b);
    expect_product(kn_gemm_tile, p);
}

EXAMPLE(tile, "an alpha of 0 gives zeros") {
    KnProduct p = two_by_two();
    p.b = padded(p.b);
    p.alpha = 0;
    expect_product(kn_gemm_tile, p);
}

EXAMPLE(tile, "the sums of each column start from its bias") {
    KnProduct p = two_by_two();
    p.b = padded(p.b);
    p.bias = MATRIX(1, 2, 100, 200).data;
    hint("bias-not-read");
    expect_product(kn_gemm_tile, p);
}

EXAMPLE(tile, "c is written last, so it may be the same memory as b") {
    KnProduct p = two_by_two();
    p.c = p.b = padded(p.b);
    hint("sums-kept-in-memory");
    expect_product(kn_gemm_tile, p);
}

// The cases go through every number of rows with every number of vectors.
SEEDED(tile, "tiles of every size") {
    int n = case_number();
    Plan plan = {n % KN_TILE_ROWS + 1, n / KN_TILE_ROWS % KN_TILE_VECTORS * (int64_t)KN_LANES,
                 .a = ANY_ORDER};
    plan.n += draw_bool() ? KN_LANES : draw_int(1, KN_LANES - 1);
    plan.k = n == KN_TILE_ROWS * 6 ? KN_PANEL_DEPTH + 1 : draw_size();
    KnProduct p = draw_product(plan);
    p.b = padded(p.b);
    expect_product(kn_gemm_tile, p);
}

EXAMPLE(dots, "a row times two columns") {
    expect_product(kn_gemm_dots,
                   (KnProduct){MATRIX(1, 2, NAN, NAN), MATRIX(1, 3, 1, 2, 3),
                               kn_transposed(MATRIX(2, 3, 1, 1, 1, 4, 5, 6)), .alpha = 1});
}

EXAMPLE(dots, "c is written last, so it may be the same memory as a") {
    KnMatrix row = MATRIX(1, 2, 1, 2);
    hint("sums-kept-in-memory");
    expect_product(kn_gemm_dots,
                   (KnProduct){row, row, kn_transposed(MATRIX(2, 2, 3, 4, 5, 6)), .alpha = 1});
}

SEEDED(dots, "dot products of any length, for every size of c") {
    int n = case_number();
    expect_product(kn_gemm_dots,
                   draw_product((Plan){n / KN_DOT_COLUMNS % KN_DOT_ROWS + 1, n % KN_DOT_COLUMNS + 1,
                                       draw_around(KN_LANES), ANY_ORDER, BY_ROWS, BY_COLUMNS}));
}

enum { MOST_THREADS = 8 };
static KnProduct taken[MOST_THREADS];
static int turns[MOST_THREADS], teams[MOST_THREADS];

static void watch_thread(const KnProduct *piece) {
    int thread = kn_thread_number() % MOST_THREADS;
    taken[thread] = *piece;
    teams[thread] = kn_team_size();
    turns[thread]++;
    by_definition(piece);
}

static bool was_cut(KnMatrix c, int threads, bool by_rows) {
    KnMatrix whole = by_rows ? c : kn_transposed(c);
    for (int t = 0; t < threads; t++) {
        KnRange share = kn_share(whole.rows, by_rows ? KN_TILE_ROWS : KN_LANES, t, threads);
        KnMatrix part = kn_block(whole, share.begin, 0, kn_length(share), whole.columns);
        if (turns[t] != (part.rows * part.columns > 0) ||
            (turns[t] &&
             (teams[t] != threads || !same_view(taken[t].c, by_rows ? part : kn_transposed(part)))))
            return false;
    }
    return true;
}

static void expect_shared(KnProduct p, int threads) {
    Answer answer = answer_to(&p);
    memset(turns, 0, sizeof turns);
    kn_gemm_threads(&p, watch_thread);
    bool tall = p.c.rows >= 4 * p.c.columns, wide = p.c.columns >= 4 * p.c.rows;
    if (threads == 1)
        expect(turns[0] == 1 && teams[0] == 1 && same_view(taken[0].c, p.c),
               "with one thread, `next` should get the whole product once");
    else
        expect((!wide && was_cut(p.c, threads, true)) || (!tall && was_cut(p.c, threads, false)),
               "each thread should call `next` once on its share of the %s, unless that is empty",
               tall   ? "rows"
               : wide ? "columns"
                      : "rows or of the columns");
    expect_answer(answer);
}

EXAMPLE(threads, "a product of 2 by 2 is not worth a second thread") {
    kn_set_num_threads(2);
    hint("threads-for-small-work");
    expect_shared(two_by_two(), 1);
}

EXAMPLE(threads, "a c that is 4 times as wide as it is tall is cut by columns, however tall") {
    kn_set_num_threads(2);
    kn_set_parallel_threshold(0);
    expect_shared(draw_product((Plan){.m = 130, .n = 520, .k = 1}), kn_threads_for(0));
}

SEEDED(threads, "each thread multiplies its own share of c") {
    int threads = use_case_threads();
    Plan plan = draw_small_plan();
    if (case_number() % 2)
        plan.m = draw_int(1, 5 * KN_TILE_ROWS);
    else
        plan.n = draw_int(case_number() % 8 ? 1 : 0, 5 * KN_LANES);
    plan.n *= case_number() % 16 != 15;
    expect_shared(draw_product(plan), threads);
}
