#include "cuda_products.h"

typedef struct {
    KnCudaMultiply *multiply;
    int rows, columns; // of its tile
} Rung;

static const Rung naive = {kn_gemm_naive, 32, 8}, coalesced = {kn_gemm_coalesced, 8, 32},
                  shared = {kn_gemm_shared, 16, 16}, registers = {kn_gemm_registers, 64, 64},
                  pipelined = {kn_gemm_pipelined, 128, 128}, warps = {kn_gemm_warps, 1, 8};

static Traffic expect_plan(Rung rung, Plan plan) {
    Traffic t = expect_rung(rung.multiply, problem_for(plan));
    long long tiles =
        elements(plan.batch) * kn_parts(plan.m, rung.rows) * kn_parts(plan.n, rung.columns);
    expect(!t.seen || (t.launches == 1 && t.blocks == tiles),
           "it ran %lld blocks in %lld launches, and should launch one for each of the %lld tiles "
           "of %d by %d",
           (long long)t.blocks, (long long)t.launches, tiles, rung.rows, rung.columns);
    return t;
}

// One side of c is around the tile's and the other is small, or it would take long to emulate.
static void expect_drawn(Rung rung, int64_t depth) {
    bool tall = draw_bool(), small_tile = rung.rows * rung.columns <= 256;
    int64_t m = tall || small_tile ? draw_near(rung.rows > 1 ? rung.rows : 2) : draw_size();
    int64_t n = !tall || small_tile ? draw_near(rung.columns) : draw_size();
    Plan plan = draw_plan(m, n, case_number() % 16 == 15 ? 0 : draw_near(depth));
    allow_seconds(10);
    expect_plan(rung, plan);
}

static void expect_read_once(Traffic t, Plan plan) {
    hint("operands-read-again");
    expect(!t.seen || (t.a.bytes <= 4 * plan.m * plan.k && t.b.bytes <= 4 * plan.k * plan.n),
           "the block read each element of a %.1f times and each of b %.1f times, expected once",
           (double)t.a.bytes / (double)(4 * plan.m * plan.k),
           (double)t.b.bytes / (double)(4 * plan.k * plan.n));
}

static void expect_register_reuse(Traffic t, Plan plan) {
    double floats_each = (double)t.shared_bytes_read / (double)(4 * plan.m * plan.n * plan.k);
    hint("shared-values-not-reused");
    expect(!t.seen || floats_each <= 0.5,
           "it read %.2f floats of shared memory for each multiply-add, expected at most 0.5",
           floats_each);
}

// A term of infinity, and a row of a and a column of b that do not have it.
static void expect_infinity_contained(Rung rung) {
    Problem p = problem_for((Plan){2, 2, 33});
    for (int64_t k = 0; k < 33; k += 8) {
        set(p.a, k, INFINITY);
        set(p.b, 2 * k, INFINITY);
    }
    set(p.b, 1, 0);
    given("every eighth term of a's row 0 and of b's column 0 is then set to infinity, and "
          "b[0][1] to 0");
    expect_rung(rung.multiply, p);
}

// naive

EXAMPLE(naive, "2 by 2, which leaves most of the block without an element") {
    expect_rung(kn_gemm_naive, two_by_two());
}

EXAMPLE(naive, "0 times infinity is NaN, so no term may be skipped") {
    expect_infinity_contained(naive);
}

EXAMPLE(naive, "the threads of a warp have 32 rows and one column") {
    Traffic t = expect_plan(naive, (Plan){32, 8, 2});
    expect(!t.seen || (t.a.span > 2L * 30 && t.b.span == 1),
           "the first warp's first reads span %lld floats of a and %lld of b, expected 63 and 1",
           (long long)t.a.span, (long long)t.b.span);
}

SEEDED(naive, "any product") {
    expect_drawn(naive, 4);
}

// coalesced

EXAMPLE(coalesced, "2 by 2") {
    expect_rung(kn_gemm_coalesced, two_by_two());
}

EXAMPLE(coalesced, "a warp reads one float of a, and 32 neighbours in b") {
    Traffic t = expect_plan(coalesced, (Plan){8, 32, 2});
    hint("warp-goes-down-a-column");
    expect(!t.seen || (t.a.span == 1 && t.b.span == 32),
           "the first warp's first reads span %lld floats of a and %lld of b, expected 1 and 32",
           (long long)t.a.span, (long long)t.b.span);
}

SEEDED(coalesced, "any product") {
    expect_drawn(coalesced, 4);
}

// shared_tiles

EXAMPLE(shared_tiles, "one whole tile, of 16 terms") {
    expect_plan(shared, (Plan){16, 16, 16});
}

EXAMPLE(shared_tiles, "with 96 terms, each element is still read from global memory once") {
    Plan plan = {16, 16, 96};
    hint("slab-overwritten-early");
    expect_read_once(expect_plan(shared, plan), plan);
}

EXAMPLE(shared_tiles, "2 by 2: the threads without an element still reach the barriers") {
    hint("slab-edges");
    expect_rung(kn_gemm_shared, two_by_two());
}

EXAMPLE(shared_tiles, "nothing of an earlier slab is left in the last") {
    hint("slab-edges");
    expect_infinity_contained(shared);
}

SEEDED(shared_tiles, "any product") {
    expect_drawn(shared, 16);
}

// register_tiles

EXAMPLE(register_tiles, "2 by 2, which is part of one thread's patch") {
    hint("patch-past-the-edge");
    expect_rung(kn_gemm_registers, two_by_two());
}

EXAMPLE(register_tiles, "in a whole tile, each value from shared memory is used four times") {
    Plan plan = {64, 64, 64};
    allow_seconds(10);
    Traffic t = expect_plan(registers, plan);
    expect_read_once(t, plan);
    expect_register_reuse(t, plan);
}

EXAMPLE(register_tiles, "four tiles, of which three are cut short") {
    allow_seconds(10);
    expect_plan(registers, (Plan){67, 65, 17, BY_COLUMNS, BY_COLUMNS, .bias = true});
    forget_given();
    expect_infinity_contained(registers);
}

SEEDED(register_tiles, "any product") {
    expect_drawn(registers, 8);
}

// pipelined

EXAMPLE(pipelined, "2 by 2") {
    expect_rung(kn_gemm_pipelined, two_by_two());
}

static Traffic expect_whole_tile(Plan plan) {
    allow_seconds(20);
    Traffic t = expect_plan(pipelined, plan);
    expect_read_once(t, plan);
    hint("loads-not-vectors");
    expect(!t.seen || t.a.narrow + t.b.narrow == 0,
           "%lld reads of a and %lld of b were of less than a float4", (long long)t.a.narrow,
           (long long)t.b.narrow);
    return t;
}

EXAMPLE(pipelined, "a whole tile is loaded as float4, whichever way its operands lie") {
    for (int way = 0; way < 4; way++) {
        forget_given();
        hint("fours-misplaced");
        expect_whole_tile((Plan){128, 128, 16, (Order)(way / 2), (Order)(way % 2)});
    }
}

EXAMPLE(pipelined, "one buffer is filled while the other is read") {
    Plan plan = {128, 128, 48};
    hint("one-buffer");
    Traffic t = expect_whole_tile(plan);
    hint("one-buffer");
    expect(!t.seen || t.overlaps > 0,
           "between two barriers the block only ever reads shared memory, or only writes it");
    expect_register_reuse(t, plan);
}

EXAMPLE(pipelined, "a whole tile may still be unfit for float4") {
    allow_seconds(20);
    hint("float4-not-allowed");
    Problem shifted = problem_for((Plan){129, 128, 20});
    given("the product is of a's rows 1 to 128 and columns 1 to 16, and b's first 16 rows");
    shifted.a = kn_raw_slice(kn_raw_slice(shifted.a, 0, 1, 129, 1), 1, 1, 17, 1);
    shifted.b = kn_raw_slice(shifted.b, 0, 0, 16, 1);
    shifted.out = unwritten(KN_SHAPE(128, 128), KN_FLOAT32, ROW_MAJOR);
    expect_rung(kn_gemm_pipelined, shifted);
    const Plan plans[] = {{128, 128, 4}, {128, 128, 0}, {128, 128, 16, .types = BF16_OPERANDS}};
    for (int i = 0; i < 3; i++) {
        forget_given();
        expect_plan(pipelined, plans[i]);
    }
}

EXAMPLE(pipelined, "a whole tile beside one that is cut short, with a bias and accumulating") {
    allow_seconds(20);
    expect_plan(pipelined,
                (Plan){128, 132, 16, ALIGNED, ALIGNED, .bias = true, .accumulate = true});
    forget_given();
    expect_infinity_contained(pipelined);
}

SEEDED(pipelined, "any product") {
    expect_drawn(pipelined, 8);
}

// warp_dots

EXAMPLE(warp_dots, "2 by 2, where most lanes have no term") {
    expect_rung(kn_gemm_warps, two_by_two());
}

EXAMPLE(warp_dots, "the lanes share 70 terms, and read neighbours") {
    hint("lanes-not-all-added");
    Traffic t = expect_plan(warps, (Plan){1, 3, 70, BY_ROWS, BY_COLUMNS});
    hint(NULL);
    expect(!t.seen || t.shuffles > 0, "no lane shuffled");
    expect(!t.seen || t.b.span == 32,
           "the first warp's first reads span %lld floats of b, expected 32 neighbours",
           (long long)t.b.span);
}

SEEDED(warp_dots, "any product") {
    expect_drawn(warps, 32);
}
