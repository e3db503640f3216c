#include "products.h"

// Only kn_gemm_chosen takes a bias.
static void expect_gemm(KnProduct p, bool parallel) {
    p.bias = parallel ? NULL : p.bias;
    given("%s", p.bias ? "kn_gemm_chosen" : parallel ? "kn_parallel_gemm" : "kn_gemm");
    Answer answer = answer_to(&p);
    int64_t before = allocated_bytes();
    if (p.bias)
        kn_gemm_chosen(&p);
    else
        (parallel ? kn_parallel_gemm : kn_gemm)(p.c, p.a, p.b, p.alpha, p.accumulate);
    expect(allocated_bytes() == before, "it allocated memory");
    expect_answer(answer);
}

EXAMPLE(gemm, "a sum of no terms is 0") {
    hint("no-terms-no-zeros");
    KnMatrix none = MATRIX(1, 1, 0);
    expect_gemm((KnProduct){MATRIX(1, 2, 7, 7), kn_block(none, 0, 0, 1, 0),
                            kn_matrix(none.data, 0, 2, 2, 1), .alpha = 1},
                false);
}

// 2^24 + 1 is not a float, so ones that are added to c one at a time are lost.
EXAMPLE(gemm, "the microkernels add a whole sum to c at once") {
    hint("ladder-not-used");
    for (int columns = 0; columns < 4; columns++) {
        KnMatrix a = MATRIX(2, 2, 1, 1, 1, 1), c = MATRIX(2, 2, 0x1p24F, 0x1p24F, 0x1p24F, 0x1p24F);
        forget_given();
        expect_gemm((KnProduct){columns / 2 ? kn_transposed(c) : c, a,
                                columns % 2 ? kn_transposed(a) : a, 1, .accumulate = true},
                    false);
    }
}

// One side is long enough to cross the edges of tiles, panels and blocks, and the others are short.
static Plan draw_plan(void) {
    Plan plan = {.m = draw_size(), .c = ANY_ORDER, .a = ANY_ORDER, .b = ANY_ORDER};
    plan.n = draw_size();
    plan.k = draw_size();
    switch (case_number() % 4) {
    case 0: plan.m = draw_around(KN_TILE_ROWS) * (case_number() % 16 != 12); break;
    case 1: plan.n = draw_around(KN_TILE_COLUMNS); break;
    case 2: plan.k = draw_around(KN_PANEL_DEPTH / 2); break;
    default: plan.k *= draw_int(0, 3) > 0; plan.n *= draw_int(0, 7) > 0;
    }
    return plan;
}

EXAMPLE(gemm, "products too large for one panel or block") {
    static const Plan plans[] = {{1, 2, 4100, .b = BY_COLUMNS},
                                 {1160, 3, 2, .a = BY_COLUMNS, .b = BY_COLUMNS},
                                 {2, KN_TILE_COLUMNS + 1, 260, .b = BY_ROWS},
                                 {33, 3, 260, .a = BY_COLUMNS, .b = SCATTERED},
                                 {2, 3, 600, .b = BY_ROWS},
                                 {3, 2 * KN_TILE_COLUMNS + 3, 5, .b = BY_ROWS},
                                 {13, KN_TILE_COLUMNS, 260, .b = BY_COLUMNS},
                                 {2, 3, 40, .a = BY_COLUMNS, .b = BY_COLUMNS}};
    for (size_t i = 0; i < sizeof plans / sizeof *plans; i++) {
        forget_given();
        expect_gemm(draw_product(plans[i]), false);
    }
}

// It is long in K and whole vectors wide, which is what the shortcuts look for.
EXAMPLE(gemm, "any stride of a or b may be 0") {
    for (int i = 0; i < 8; i++) {
        KnProduct p = draw_product((Plan){2, KN_LANES, 20, .b = i / 4 ? BY_COLUMNS : BY_ROWS});
        int64_t *strides[] = {&p.a.down, &p.a.across, &p.b.down, &p.b.across};
        *strides[i % 4] = 0;
        forget_given();
        expect_gemm(p, false);
    }
}

SEEDED(gemm, "any sizes and strides, on the calling thread or shared out") {
    for (int parallel = 0; parallel < 2; parallel++) {
        forget_given();
        int threads = use_case_threads();
        expect_gemm(draw_product(draw_plan()), parallel);
        bool other_threads_were_used = kn_threads_were_used();
        expect_bool(other_threads_were_used, parallel && threads > 1);
    }
}

EXAMPLE(matmul, "each matrix of a batch meets its own partner") {
    KnTensor *a = shown("a", floats(KN_SHAPE(2, 1, 2), 1, 2, 3, 4));
    KnTensor *b = shown("b", floats(KN_SHAPE(2, 2, 1), 1, 10, 100, 1000));
    KnTensor *out = unwritten(KN_SHAPE(2, 1, 1), KN_FLOAT32, ROW_MAJOR);
    kn_fast_matmul_cpu(out, a, b, false);
    expect_tensor(out, floats(KN_SHAPE(2, 1, 1), 21, 4300));
}

TORCH(matmul, "matmul", "matmul matches PyTorch") {
    use_device(KN_CPU);
    KnTensor *a = torch_input("a"), *b = torch_input("b");
    KnTensor *out = unwritten(torch_tensor("out")->shape, KN_FLOAT32, NO_REPEATS);
    kn_fast_matmul_cpu(out, a, b, false);
    expect_torch(out, "out");
}

static void negated(const KnProduct *p) {
    KnProduct opposite = *p;
    opposite.alpha = -p->alpha;
    by_definition(&opposite);
}

// The second product is shaped like a weight's gradient, whose K the threads may cut.
EXAMPLE(matmul, "all the multiplying is left to `next`") {
    kn_set_num_threads(2);
    kn_set_parallel_threshold(0);
    given("every factor and bias is 1, K is 8, and `next` negates its product");
    KnTensor *wide = filled(KN_SHAPE(2, 8), KN_FLOAT32, 1),
             *tall = filled(KN_SHAPE(8, 2), KN_FLOAT32, 1);
    KnTensor *out = unwritten(KN_SHAPE(2, 2), KN_FLOAT32, ROW_MAJOR);
    for (int turned = 0; turned < 2; turned++) {
        kn_matmul_by(negated, out, turned ? kn_raw_transpose(tall, 0, 1) : wide, tall, false);
        expect_tensor(out, filled(out->shape, KN_FLOAT32, -8));
    }
    kn_linear_by(negated, out, wide, wide, filled(KN_SHAPE(2), KN_FLOAT32, 1));
    expect_tensor(out, filled(out->shape, KN_FLOAT32, -9));
}

static KnShape with_matrix(KnShape batch, int64_t rows, int64_t columns) {
    batch.size[batch.ndim++] = rows;
    batch.size[batch.ndim++] = columns;
    return batch;
}

SEEDED(matmul, "matmul agrees with the plain kernel") {
    use_device(KN_CPU);
    KnShape batch = {.ndim = case_number() % 3};
    for (int d = 0; d < batch.ndim; d++)
        batch.size[d] = draw_int(case_number() % 8 != 7, 3);
    int64_t m = batch.ndim ? draw_int(1, 3) : draw_around(KN_TILE_ROWS);
    int64_t n = draw_int(case_number() % 8 != 5, 3), k = draw_int(0, 4);
    KnTensor *a = shown("a", draw_tensor(.shape = with_matrix(batch, m, k)));
    KnTensor *b = shown("b", draw_tensor(.shape = with_matrix(batch, k, n)));
    KnTensor *out = writable(draw_tensor(.shape = with_matrix(batch, m, n), .layout = NO_REPEATS));
    bool accumulate = draw_bool();
    shown("out before", out);
    given("accumulate = %d", accumulate);
    Twins twins = {RESULTS(out), .tolerance = CLOSE,
                   .must_share = elements(out->shape) > 0 && k > 0 && m > KN_TILE_ROWS};
    expect_twins(twins, matmul, out, a, b, accumulate);
}

SEEDED(matmul, "a weight's gradient, whose K is long beside its result") {
    use_device(KN_CPU);
    int64_t m = draw_int(2, 7), n = draw_int(2, 7), k = draw_int(28, 33);
    int64_t count = case_number() % 4 == 3 ? 2 : 1;
    KnTensor *grad = values_of(draw_matrix(count * k, m, BY_ROWS));
    KnTensor *x = values_of(draw_matrix(count * k, n, BY_ROWS));
    KnTensor *a = shown("a", kn_raw_transpose(kn_raw_reshape(grad, KN_SHAPE(count, k, m)), 1, 2));
    KnTensor *b = shown("b", kn_raw_reshape(x, KN_SHAPE(count, k, n)));
    KnTensor *out = writable(draw_tensor(.shape = KN_SHAPE(count, m, n), .layout = NO_REPEATS));
    bool accumulate = draw_bool();
    shown("out before", out);
    given("accumulate = %d", accumulate);
    Twins twins = {RESULTS(out), .tolerance = CLOSE};
    expect_twins(twins, matmul, out, a, b, accumulate);
}

EXAMPLE(matmul, "a linear layer has a bias for each column") {
    use_device(KN_CPU);
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 2), 1, 2, 3, 4));
    KnTensor *weight = shown("weight", floats(KN_SHAPE(2, 2), 1, 0, 3, -1));
    KnTensor *out = unwritten(KN_SHAPE(2, 2), KN_FLOAT32, ROW_MAJOR);
    kn_fast_linear_cpu(out, x, weight, shown("bias", floats(KN_SHAPE(2), 10, 20)));
    expect_tensor(out, floats(KN_SHAPE(2, 2), 11, 21, 13, 25));
}

SEEDED(matmul, "linear agrees with the plain kernel") {
    use_device(KN_CPU);
    int64_t rows = draw_int(case_number() % 8 != 7, 3), in = draw_int(0, 4);
    int64_t outputs = draw_int(case_number() % 8 != 5, 3);
    if (case_number() % 3 == 1)
        rows = draw_around(KN_TILE_ROWS);
    if (case_number() % 3 == 2)
        outputs = draw_around(KN_LANES);
    KnTensor *x = shown("x", draw_tensor(.shape = KN_SHAPE(rows, in)));
    KnTensor *weight = shown("weight", draw_tensor(.shape = KN_SHAPE(outputs, in)));
    KnTensor *bias = draw_int(0, 3) ? shown("bias", draw_tensor(.shape = KN_SHAPE(outputs))) : NULL;
    KnTensor *out = unwritten(KN_SHAPE(rows, outputs), KN_FLOAT32, ROW_MAJOR);
    Twins twins = {RESULTS(out), .tolerance = CLOSE,
                   .must_share = outputs > 0 && in > 0 && rows > KN_TILE_ROWS};
    expect_twins(twins, linear, out, x, weight, bias);
}
