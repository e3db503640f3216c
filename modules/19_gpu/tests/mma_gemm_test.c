#include "cuda_products.h"

// fragments

static void expect_spot(KnSpot spot, int row, int column) {
    expect(spot.row == row && spot.column == column, "got row %d and column %d, expected %d and %d",
           spot.row, spot.column, row, column);
}

EXAMPLE(fragments, "lane 6 has columns 4 and 5 of rows 1 and 9 of the sums") {
    const KnSpot wanted[] = {{1, 4}, {1, 5}, {9, 4}, {9, 5}};
    for (int index = 0; index < 4; index++) {
        forget_given();
        given("kn_sum_spot(6, %d)", index);
        expect_spot(kn_sum_spot(6, index), wanted[index].row, wanted[index].column);
    }
}

EXAMPLE(fragments, "lane 10 gives the third chunk of block 1, which differs between a and b") {
    given("kn_chunk_spot(10, true, false)");
    expect_spot(kn_chunk_spot(10, true, false), 10, 0);
    given("then kn_chunk_spot(10, true, true)");
    hint("b-blocks-in-a-order");
    expect_spot(kn_chunk_spot(10, true, true), 2, 8);
    given("then kn_chunk_spot(10, false, false)");
    hint(NULL);
    expect_spot(kn_chunk_spot(10, false, false), 8, 2);
}

EXAMPLE(fragments, "chunk 9 of run 11, in runs of 16, goes to place 10 of that run") {
    hint("swizzle-leaves-its-run");
    expect_int(kn_swizzled_chunk(19, 1, 8), 19 * 8 + 2);
    expect_int(kn_swizzled_chunk(11, 9, 16), 11 * 16 + 10);
}

// Which element of the square ldmatrix puts in the low half of this lane's block.
static KnSpot loaded(int lane, int block, bool along_k, bool is_b) {
    int down = lane / 4, across = lane % 4 * 2;
    KnSpot spot = kn_chunk_spot(8 * block + (along_k ? down : across), along_k, is_b);
    return along_k ? (KnSpot){spot.row, spot.column + across}
                   : (KnSpot){spot.row + down, spot.column};
}

EXAMPLE(fragments, "after ldmatrix, every lane has the elements that mma expects of it") {
    static const KnSpot corners[2][4] = {{{0, 0}, {8, 0}, {0, 8}, {8, 8}},
                                         {{0, 0}, {0, 8}, {8, 0}, {8, 8}}};
    for (int n = 0; n < 2 * 2 * 4 * KN_WARP; n++) {
        Index i = index_of(KN_SHAPE(2, 2, 4, KN_WARP), n);
        int along_k = (int)i.at[0], is_b = (int)i.at[1], block = (int)i.at[2], lane = (int)i.at[3];
        forget_given();
        given("along_k = %d, is_b = %d: block %d of lane %d", along_k, is_b, block, lane);
        KnSpot corner = corners[is_b][block], spot = loaded(lane, block, along_k, is_b);
        expect_spot(spot, corner.row + lane / 4, corner.column + lane % 4 * 2);
        if (!along_k) // the high half comes from the next lane's chunk
            expect_spot(kn_chunk_spot(8 * block + lane % 4 * 2 + 1, false, is_b), corner.row,
                        spot.column + 1);
        if (!is_b) // the sums lie as a's first two blocks do
            expect_spot(kn_sum_spot(lane, block), lane / 4 + (block < 2 ? 0 : 8),
                        lane % 4 * 2 + (block & 1));
    }
}

EXAMPLE(fragments, "with runs of 4 chunks, two runs fill the banks, and are swizzled alike") {
    hint("swizzle-leaves-its-run");
    expect_int(kn_swizzled_chunk(1, 0, 4), 1 * 4 + 0);
    expect_int(kn_swizzled_chunk(7, 1, 4), 7 * 4 + 2);
}

SEEDED(fragments, "a chunk stays in its run, and moves by the run's number") {
    int chunks = 4 << draw_int(0, 3), chunk = draw_int(0, chunks - 1), top = 8 * draw_int(0, 15);
    for (int run = top; run < top + 8; run++) {
        forget_given();
        given("kn_swizzled_chunk(%d, %d, %d)", run, chunk, chunks);
        int place = kn_swizzled_chunk(run, chunk, chunks);
        expect_int(place / chunks, run);
        expect_int(place % chunks ^ chunk, (run - top) / (chunks == 4 ? 2 : 1));
        emit_number("the place", place);
    }
}

// fetchable

// The product of a, as bfloat16 on the device, and of matrices that are never touched.
static KnCudaProduct product_of(const KnTensor *a) {
    KnShape b = a->shape, c = a->shape;
    b.size[b.ndim - 2] = a->shape.size[b.ndim - 1];
    b.size[b.ndim - 1] = c.size[c.ndim - 1] = 1;
    KnTensor *out = kn_empty(c, KN_FLOAT32, KN_CUDA);
    return kn_cuda_product(out, bf16_on_gpu(a), kn_empty(b, KN_BFLOAT16, KN_CUDA), false);
}

static bool can_fetch(KnShape shape, const int64_t *strides, int64_t offset) {
    use_device(KN_CPU);
    forget_given();
    KnCudaProduct p = product_of(shown("a", strided(shape, KN_FLOAT32, strides, offset)));
    return kn_can_fetch_a(&p);
}

EXAMPLE(fetchable, "runs must be contiguous, aligned, and whole chunks") {
    expect_bool(can_fetch(KN_SHAPE(3, 8), KN_INDEX(16, 1), 8), true);
    expect_bool(can_fetch(KN_SHAPE(8, 3), KN_INDEX(1, 8), 0), true);
    expect_bool(can_fetch(KN_SHAPE(2, 3, 8), KN_INDEX(0, 8, 1), 0), true);
    expect_bool(can_fetch(KN_SHAPE(2, 3, 8), KN_INDEX(24, 8, 1), 0), true);
    expect_bool(can_fetch(KN_SHAPE(3, 8), KN_INDEX(16, 2), 0), false);
    expect_bool(can_fetch(KN_SHAPE(3, 8), KN_INDEX(12, 1), 0), false);
    expect_bool(can_fetch(KN_SHAPE(3, 8), KN_INDEX(8, 1), 4), false);
    hint("run-ends-within-a-chunk");
    expect_bool(can_fetch(KN_SHAPE(8, 3), KN_INDEX(8, 1), 0), false);
    expect_bool(can_fetch(KN_SHAPE(3, 8), KN_INDEX(1, 8), 0), false);
    hint("batch-not-aligned");
    expect_bool(can_fetch(KN_SHAPE(2, 3, 8), KN_INDEX(28, 8, 1), 0), false);
    expect_bool(can_fetch(KN_SHAPE(2, 2, 3, 8), KN_INDEX(64, 28, 8, 1), 0), false);
}

// Run by run, with the zeros that fill each up.
static KnTensor *padded_runs(const KnTensor *a, bool along_k) {
    KnTensor *runs = along_k ? (KnTensor *)a : kn_raw_transpose(a, -1, -2);
    KnShape shape = runs->shape;
    int64_t length = shape.size[shape.ndim - 1], padded = kn_parts(length, KN_CHUNK) * KN_CHUNK;
    shape.size[shape.ndim - 1] = padded;
    KnTensor *wanted = filled(shape, KN_FLOAT32, 0);
    for (int64_t i = 0, n = elements(a->shape); i < n; i++)
        set(wanted, i / length * padded + i % length, get(runs, i));
    return wanted;
}

static void expect_copy(KnCudaProduct ready, const KnTensor *wanted, bool along_k) {
    KnCudaMatrix runs = along_k ? ready.first.a : kn_flipped(ready.first.a);
    int ndim = wanted->shape.ndim;
    expect(runs.floats.bf16 && runs.across == 1 && runs.down == wanted->strides[ndim - 2],
           "the copy should be bfloat16, in runs of %lld that are its %s",
           (long long)wanted->strides[ndim - 2], along_k ? "rows" : "columns");
    for (int d = 0; d < ndim - 2; d++)
        expect_int(ready.strides[d].a, wanted->strides[d]);
    KnTensor *copy = kn_empty(wanted->shape, KN_BFLOAT16, KN_CPU);
    kn_device_copy(kn_data(copy), KN_CPU, runs.floats.data, KN_CUDA, copy->storage->bytes);
    expect_tensor_within(emit("the copy", widened(copy)), wanted, EXACT);
}

static void expect_fetchable(KnTensor *a) {
    KnCudaProduct p = product_of(shown("a", a)), ready = kn_with_fetchable_a(&p);
    expect(ready.first.m == p.first.m && ready.first.k == p.first.k &&
               ready.first.b.floats.data == p.first.b.floats.data &&
               ready.first.c.floats.data == p.first.c.floats.data,
           "more than a and its strides was changed");
    bool along_k = p.first.a.across <= p.first.a.down;
    if (kn_can_fetch_a(&p))
        expect(ready.first.a.floats.data == p.first.a.floats.data, "a was copied without need");
    else
        expect_copy(ready, padded_runs(a, along_k), along_k);
}

EXAMPLE(fetchable, "rows of 3 are filled up with five zeros") {
    use_device(KN_CPU);
    expect_fetchable(floats(KN_SHAPE(2, 3), 1, 2, 3, 4, 5, 6));
}

EXAMPLE(fetchable, "a copy may have more chunks than a block has threads") {
    expect_fetchable(drawn_matrices(KN_SCALAR, KN_THREADS + 1, 3, BY_ROWS));
}

SEEDED(fetchable, "any a is copied in the order that it has, unless it needs no copy") {
    int64_t m = draw_near(KN_CHUNK), k = draw_near(KN_CHUNK);
    expect_fetchable(drawn_matrices(draw_plan(m, 1, k).batch, m, k, ANY_ORDER));
}

// mma_gemm

static void expect_mma(Plan plan) {
    allow_seconds(20);
    forget_given();
    plan.types = BF16_OPERANDS;
    expect_rung(kn_gemm_mma, problem_for(plan));
}

EXAMPLE(mma_gemm, "16 by 8 with 16 terms is one instruction") {
    expect_mma((Plan){16, 8, 16, BY_ROWS, BY_COLUMNS});
}

EXAMPLE(mma_gemm, "either operand may lie either way, over more slabs than there are stages") {
    for (int way = 0; way < 4; way++)
        expect_mma((Plan){72, 136, 328, (Order)(way / 2), (Order)(way % 2)});
}

EXAMPLE(mma_gemm, "a vocabulary of 65: the head's product and both of its gradients") {
    expect_mma((Plan){200, 65, 128, BY_ROWS, BY_COLUMNS, .bias = true});
    expect_mma((Plan){200, 128, 65, BY_ROWS, BY_ROWS});
    expect_mma((Plan){65, 16, 2100, BY_COLUMNS, BY_ROWS, .accumulate = true});
}

// Expanded, so that the test has little to make, and the card much to do.
EXAMPLE(mma_gemm, "a batch that fills the card with large tiles") {
    allow_seconds(60);
    for (int way = 0; way < 4; way++) {
        Problem p = problem_for((Plan){200, 88, 264, (Order)(way / 2), (Order)(way % 2)});
        KnTensor *wanted = kn_raw_matmul(p.a, p.b);
        KnTensor *a = kn_raw_expand(bf16_on_gpu(p.a), KN_SHAPE(300, -1, -1));
        KnTensor *b = kn_raw_expand(bf16_on_gpu(p.b), KN_SHAPE(300, -1, -1));
        KnTensor *out = kn_empty(KN_SHAPE(300, 200, 88), KN_FLOAT32, KN_CUDA);
        kn_mma_matmul_cuda(out, a, b, false);
        expect_tensor_within(widened(kn_raw_select(out, 0, 299 - 99 * way)), wanted, EXACT);
        forget_given();
    }
}

// 1 plus three quarters of its last bit. An ordinary addition rounds that up, and the tensor cores
// from sm_80 to sm_90 cut it off. Nothing is assumed about later ones.
EXAMPLE(mma_gemm, "the sums come from the tensor cores, whose rounding gives them away") {
    use_device(KN_CPU);
    KnTensor *a = shown("a", floats(KN_SHAPE(2, 2), 1, 0x3p-25, 1, 0x3p-25));
    KnTensor *b = shown("b", filled(a->shape, KN_FLOAT32, 1));
    KnTensor *out = kn_empty(a->shape, KN_FLOAT32, KN_CUDA);
    kn_mma_matmul_cuda(out, bf16_on_gpu(a), bf16_on_gpu(b), false);
    hint("tensor-cores-not-used");
    Tolerance last_bit = {kn_cuda_capability() <= 90 ? 0 : 0x1p-23, 0};
    expect_tensor_within(widened(out), b, last_bit);
}

EXAMPLE(mma_gemm, "float32 operands are not rounded to bfloat16") {
    Problem p = two_by_two();
    set(p.a, 0, 1025);
    given("a[0][0] is then set to 1025");
    expect_rung(kn_gemm_mma, p);
}

SEEDED(mma_gemm, "matmul and linear agree with the CPU's kernels") {
    int64_t m = draw_near(40), n = draw_near(40);
    Plan plan = draw_plan(m, n, draw_near(64));
    int64_t *may_be_empty[] = {&plan.m, &plan.n, &plan.k};
    if (case_number() % 8 == 7)
        *may_be_empty[case_number() % 3] = 0;
    plan.types = case_number() % 5 ? BF16_OPERANDS : ANY_TYPES;
    allow_seconds(10);
    if (case_number() % 2)
        expect_linear(kn_mma_linear_cuda, plan);
    else
        expect_matmul(kn_mma_matmul_cuda, plan);
}
