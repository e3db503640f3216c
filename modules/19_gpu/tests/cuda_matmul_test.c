#include "cuda_products.h"

// split_k

EXAMPLE(split_k, "9 tiles and room for 264 blocks cut 16,384 terms into slices of 576") {
    int64_t depth = kn_slice_depth(16384, 9, 264, 256);
    suspect_number("slices-rounded-down", 512);
    expect_number((double)depth, 576);
    expect_int(kn_slice_depth(1000, 9, 264, 256), 256);
    expect_int(kn_slice_depth(1000, 300, 264, 256), 1024);
}

SEEDED(split_k, "a slice is as short as the room and the least allow") {
    int64_t k = case_number() % 8 == 7 ? 5000000001 : draw_int(0, 500 * case_number());
    int64_t tiles = draw_int(1, 40), wanted = draw_int(1, 300);
    int64_t least = (int64_t)KN_SLICE_STEP * draw_int(1, 4);
    given("kn_slice_depth(%lld, %lld, %lld, %lld)", (long long)k, (long long)tiles,
          (long long)wanted, (long long)least);
    int64_t depth = kn_slice_depth(k, tiles, wanted, least),
            room = kn_between(1, wanted / tiles, k + 1);
    expect(depth >= least && depth % KN_SLICE_STEP == 0 && depth * room >= k &&
               (depth == least || (depth - KN_SLICE_STEP) * room < k),
           "%lld is not the shortest slice with which %lld are enough", (long long)depth,
           (long long)room);
    emit_number("depth", (double)depth);
}

static struct {
    const KnCudaProduct *whole;
    int64_t depth, calls;
} cut;

static void watch_slices(const KnCudaProduct *p) {
    const KnCudaProduct *whole = cut.whole;
    long long count = kn_parts(whole->first.k, cut.depth);
    cut.calls++;
    if (count <= 1)
        expect(p->batch.ndim == whole->batch.ndim && p->first.k == whole->first.k &&
                   p->first.c.floats.data == whole->first.c.floats.data,
               "with so few terms, `next` should get the product as it is");
    else
        expect(p->batch.ndim == whole->batch.ndim + 1 &&
                   p->batch.size[whole->batch.ndim] == count && p->first.k == cut.depth &&
                   p->sliced_k == whole->first.k && !p->first.c.floats.bf16,
               "`next` should get a last batch dimension of %lld, a k of `depth`, the whole k in "
               "sliced_k, and a c of float32",
               count);
    kn_gemm_coalesced(p);
}

static void split(const KnCudaProduct *p) {
    cut.whole = p;
    cut.calls = 0;
    kn_gemm_split(p, cut.depth, watch_slices);
    expect(cut.calls == 1, "`next` was called %lld times", (long long)cut.calls);
}

static void expect_split(Problem problem, int64_t depth) {
    given("depth = %lld", (long long)depth);
    cut.depth = depth;
    expect_rung(split, problem);
}

EXAMPLE(split_k, "2 by 2, in slices of one term") {
    expect_split(two_by_two(), 1);
}

EXAMPLE(split_k, "the bias and what c held are added once, however many slices there are") {
    hint("slices-finish-too");
    expect_split(problem_for((Plan){2, 3, 5, .bias = true, .accumulate = true}), 2);
}

EXAMPLE(split_k, "each product of a batch has slices of its own") {
    hint("slices-of-another-product");
    expect_split(problem_for((Plan){9, 33, 3, .batch = KN_SHAPE(2, 3)}), 2);
}

SEEDED(split_k, "any product, in slices of any depth") {
    int64_t m = draw_near(4), n = draw_near(16);
    Problem problem = problem_for(draw_plan(m, n, draw_int(0, 12)));
    allow_seconds(5);
    expect_split(problem, draw_int(2, 6));
}

// matmul

EXAMPLE(matmul, "2 by 2") {
    expect_rung(kn_gemm_cuda, two_by_two());
}

EXAMPLE(matmul, "a product without elements launches nothing, and a sum of no terms is 0") {
    const Plan plans[] = {{0, 3, 2}, {3, 0, 2}, {2, 2, 2, .batch = KN_SHAPE(0)}, {5, 6, 0}};
    hint("empty-grid");
    for (int i = 0; i < 4; i++) {
        forget_given();
        expect_matmul(kn_matmul_cuda, plans[i]);
    }
}

EXAMPLE(matmul, "a row times a matrix, and a matrix times a column, both with a bias") {
    for (int way = 0; way < 4; way++) {
        forget_given();
        Order order = (Order)(way % 2);
        Plan plan = {way < 2 ? 1 : 11, way < 2 ? 11 : 1, 70, order, order, .bias = true};
        expect_linear(kn_linear_cuda, plan);
    }
}

EXAMPLE(matmul, "16 by 16 with 2,048 terms is shared among blocks") {
    allow_seconds(20);
    Traffic t = expect_rung(kn_gemm_cuda, problem_for((Plan){16, 16, 2048, BY_COLUMNS}));
    hint("long-sum-not-split");
    expect(!t.seen || t.launches > 1, "there was one launch, so the terms were not split");
}

EXAMPLE(matmul, "products large enough for the upper rungs") {
    allow_seconds(20);
    expect_matmul(kn_matmul_cuda, (Plan){70, 40, 66, BY_COLUMNS, .accumulate = true});
    forget_given();
    expect_linear(kn_linear_cuda, (Plan){256, 128, 16, BY_ROWS, BY_COLUMNS, .bias = true});
}

EXAMPLE(matmul, "a batch of six dimensions, with a long sum") {
    allow_seconds(10);
    expect_matmul(kn_matmul_cuda, (Plan){1, 2, 200, .batch = KN_SHAPE(1, 2, 1, 1, 2, 1)});
}

static Plan draw_any_plan(void) {
    int64_t m = draw_near(12), n = draw_near(12);
    Plan plan = draw_plan(m, n, draw_near(8));
    int64_t *may_be_empty[] = {&plan.m, &plan.n, &plan.k};
    if (case_number() % 8 == 7)
        *may_be_empty[case_number() % 3] = 0;
    allow_seconds(5);
    return plan;
}

SEEDED(matmul, "matmul agrees with the CPU's kernel") {
    expect_matmul(kn_matmul_cuda, draw_any_plan());
}

SEEDED(matmul, "linear agrees with the CPU's kernel") {
    expect_linear(kn_linear_cuda, draw_any_plan());
}
