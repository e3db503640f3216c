#include "cuda_products.h"
#include "matmul.h"
#include "wgmma_matmul.h"

// boxes

EXAMPLE(boxes, "byte 20 of row 11 is in chunk 1, which goes to place 2") {
    expect_int(kn_box_offset(0, 20), 20);
    hint("swizzle-of-bytes");
    expect_int(kn_box_offset(11, 20), 11 * 128 + 2 * 16 + 4);
}

static const char *in_hex(uint64_t bits) {
    return kn_scope_format("%016llx", (unsigned long long)bits);
}

EXAMPLE(boxes, "a quarter of a step is 32 bytes along a row, or 16 rows down") {
    expect_text(in_hex(kn_wgmma_descriptor(1024, 0, false)), "4000004002000040");
    expect_text(in_hex(kn_wgmma_descriptor(1024, 1, false)), "4000004002000042");
    hint("across-steps-along-a-row");
    expect_text(in_hex(kn_wgmma_descriptor(1024, 1, true)), "40000040020000c0");
}

SEEDED(boxes, "a byte stays in its row and its place in a chunk, and the descriptor finds it") {
    int row = draw_int(0, 63), byte = draw_int(0, 127), offset = kn_box_offset(row, byte);
    given("row %d, byte %d", row, byte);
    expect_int(offset / 128, row);
    expect_int(offset % 128 ^ byte, 16 * (int64_t)(row % 8));
    int address = 1024 * draw_int(0, 248), quarter = draw_int(0, 3);
    bool across = draw_bool();
    given("kn_wgmma_descriptor(%d, %d, %d)", address, quarter, across);
    uint64_t descriptor = kn_wgmma_descriptor(address, quarter, across);
    expect_text(in_hex(descriptor >> 14 << 14), "4000004002000000");
    int start = 16 * (int)(descriptor & 0x3fff) - address;
    expect_int(start, across ? kn_box_offset(16 * quarter, 0) : kn_box_offset(0, 32 * quarter));
    emit_number("the offset", offset);
    emit_number("the start", start);
}

// units

static void expect_unit(KnUnits units, int number, KnUnit want) {
    forget_given();
    given("%d by %d tiles, and %d steps in slices of %d: unit %d", units.down, units.across,
          units.steps, units.depth, number);
    KnUnit unit = kn_unit_number(units, number);
    expect_int(unit.row, want.row);
    expect_int(unit.column, want.column);
    expect_int(unit.slice, want.slice);
    expect_int(unit.first_step, want.first_step);
    expect_int(unit.steps, want.steps);
}

EXAMPLE(units, "18 rows of tiles make a strip of 16 and a strip of 2") {
    KnUnits units = {.down = 18, .across = 3, .steps = 5, .depth = 3};
    expect_unit(units, 1, (KnUnit){1, 0, 0, 0, 3});
    expect_unit(units, 17, (KnUnit){1, 1, 0, 0, 3});
    hint("last-strip-is-lower");
    expect_unit(units, 51, (KnUnit){17, 1, 0, 0, 3});
    hint(NULL);
    expect_unit(units, 54, (KnUnit){0, 0, 1, 3, 2});
}

SEEDED(units, "the units walk through every slice of every tile") {
    KnUnits units = {.down = (int)draw_near(KN_PATCH)};
    units.across = draw_int(1, 4);
    units.steps = draw_int(1, 9);
    units.depth = draw_int(1, units.steps);
    int number = 0;
    for (int first = 0, slice = 0; first < units.steps; first += units.depth, slice++) {
        int steps = (int)kn_at_most(units.depth, units.steps - first);
        for (int top = 0; top < units.down; top += KN_PATCH)
            for (int column = 0; column < units.across; column++)
                for (int row = top; row < top + KN_PATCH && row < units.down; row++)
                    expect_unit(units, number++, (KnUnit){row, column, slice, first, steps});
    }
    KnUnit middle = kn_unit_number(units, number / 2);
    emit_number("the middle unit's row", middle.row);
}

// wgmma_gemm

typedef struct {
    Problem p;
    KnWgmmaPlan plan; // a depth of 0 leaves it to kn_gemm_then
    bool bf16;        // c
    KnEpilogueKind kind;
    KnTensor *out, *other;
    bool keeps_c;
    bool direct; // it goes to kn_launch_wgmma
} Trial;

static Trial trial_of(Plan plan, int tiling, int depth) {
    allow_seconds(30);
    forget_given();
    given("tiling %d, at a depth of %d", tiling, depth);
    Trial t = {problem_for(plan), {tiling, depth}};
    t.p.bias = shown("bias", kn_raw_select(drawn_matrices(KN_SCALAR, 1, plan.n, BY_ROWS), 0, 0));
    return t;
}

static Trial in_one_launch(Plan plan, int tiling) {
    Trial t = trial_of(plan, tiling, (int)kn_parts(plan.k, KN_STEP));
    t.direct = true;
    return t;
}

static void finish_on_cpu(const Trial *t, KnTensor *sums) {
    if (t->kind < KN_THEN_GELU || t->keeps_c)
        assign(t->p.out, sums);
    if (t->kind == KN_THEN_ROW_SUMS)
        kn_reduce_cpu(KN_SUM, t->out, t->p.a);
    else if (t->kind == KN_THEN_GELU)
        kn_activation_cpu(KN_GELU_TANH, t->out, sums);
    else if (t->kind == KN_THEN_GELU_GRAD)
        kn_activation_backward_cpu(KN_GELU_TANH, t->out, sums, t->other);
    else if (t->kind == KN_THEN_ADD)
        kn_zip_cpu(KN_ADD, t->out, sums, t->other);
}

static void run_on_cpu(const Trial *t) {
    KnTensor *sums = writable(copy_of(t->p.out));
    kn_matmul_cpu(sums, t->p.a, t->p.b, t->p.accumulate);
    if (t->p.bias)
        kn_zip_cpu(KN_ADD, sums, sums, kn_raw_expand(t->p.bias, sums->shape));
    finish_on_cpu(t, sums);
}

static void run_on_gpu(const Trial *t) {
    KnTile tile = kn_cuda_product(t->p.out, t->p.a, t->p.b, t->p.accumulate).first;
    tile.bias = (KnCudaMatrix){kn_floats(t->p.bias), 0, 1};
    KnEpilogue epilogue = {t->kind, kn_floats(t->out).data, kn_floats(t->other).data, t->keeps_c};
    if (t->plan.depth)
        (t->direct ? kn_launch_wgmma : kn_gemm_wgmma)(&tile, epilogue, t->plan);
    else
        kn_gemm_then(&tile, epilogue);
}

// The hardware's tanh is good to 11 bits, and a gradient multiplies its error by the sum.
static void expect_trial(Trial t) {
    KnTensor *c = t.p.out, *out = t.out == c ? NULL : t.out;
    bool rough = t.kind == KN_THEN_GELU || t.kind == KN_THEN_GELU_GRAD;
    Twins twins = {
        RESULTS(c, out), INPUTS(t.p.a, t.p.b, t.p.bias, t.other),
        BF16(t.p.a, t.p.b, t.other, t.bf16 ? c : NULL, t.kind >= KN_THEN_GELU ? out : NULL),
        .tolerance = rough ? (Tolerance){0.01, 0.004} : EXACT};
    while (next_cuda_twin(&twins, SITE("the GPU's product")))
        twins.fast ? run_on_gpu(&t) : run_on_cpu(&t);
}

EXAMPLE(wgmma_gemm, "64 by 64 with 16 terms is one instruction") {
    expect_trial(in_one_launch((Plan){64, 64, 16, BY_ROWS, BY_COLUMNS}, 0));
}

EXAMPLE(wgmma_gemm, "either operand may lie either way, over more steps than there are stages") {
    for (int way = 0; way < 4; way++)
        expect_trial(in_one_launch((Plan){72, 72, 584, (Order)(way / 2), (Order)(way % 2)}, 0));
}

EXAMPLE(wgmma_gemm, "every tiling fills its tile and a little more, in either type") {
    for (int i = 0; i < 2 * KN_TILINGS; i++) {
        KnTiling tiling = kn_tiling(i / 2);
        Plan plan = {kn_tile_rows(tiling) + 8, tiling.columns + 8, 72, (Order)(i % 2), BY_ROWS};
        Trial t = in_one_launch(plan, i / 2);
        t.bf16 = i % 2 == 0;
        expect_trial(t);
    }
}

EXAMPLE(wgmma_gemm, "with 400 slices of 3 steps, each block does several units") {
    enum { SLICES = 400, TERMS = 3 * KN_STEP };
    allow_seconds(30);
    KnTensor *a = drawn_matrices(KN_SCALAR, (int64_t)SLICES * TERMS, 8, BY_ROWS);
    KnTensor *slabs = kn_raw_reshape(a, KN_SHAPE(SLICES, TERMS, 8)), *b = bf16_on_gpu(a);
    KnTensor *wanted = kn_raw_matmul(kn_raw_transpose(slabs, 1, 2), slabs);
    for (int tiling = 0; tiling < KN_TILINGS; tiling++) {
        forget_given();
        given("tiling %d: a is b transposed, and c is 8 by 8 for each slice", tiling);
        KnTensor *c = kn_full(wanted->shape, NAN, KN_FLOAT32, KN_CUDA);
        KnTile t =
            kn_cuda_product(kn_raw_select(c, 0, 0), kn_raw_transpose(b, 0, 1), b, false).first;
        kn_launch_wgmma(&t, (KnEpilogue){0}, (KnWgmmaPlan){tiling, 3});
        expect_tensor_within(widened(c), wanted, EXACT);
    }
}

// Rows with gaps, from which a result may be cut.
static KnTensor *with_gaps(const KnTensor *t) {
    int64_t strides[] = {t->shape.size[1] + 8 * (int64_t)draw_int(0, 1), 1};
    return writable(assign(strided(t->shape, KN_FLOAT32, strides, 8), t));
}

static Plan drawn_sizes(void) {
    Plan plan = {.m = draw_near(KN_BAND), .a = ALIGNED, .b = ALIGNED};
    plan.n = 8 * draw_near(12);
    plan.k = draw_near(KN_STEP);
    return plan;
}

static Trial drawn_trial(bool sliced) {
    Plan plan = drawn_sizes();
    plan.accumulate = draw_int(0, 2) == 0;
    int tiling = case_number() % KN_TILINGS;
    Trial t = sliced ? trial_of(plan, tiling, draw_int(1, 2)) : in_one_launch(plan, tiling);
    t.p.out = with_gaps(t.p.out);
    t.p.bias = draw_bool() ? t.p.bias : NULL;
    t.bf16 = !plan.accumulate && draw_bool();
    return t;
}

SEEDED(wgmma_gemm, "any tiling agrees with the CPU's kernel, at the edges too") {
    expect_trial(drawn_trial(false));
}

// wgmma_matmul

EXAMPLE(wgmma_matmul, "one slice takes one launch, and three take two and add the bias once") {
    for (int launches = 1; launches <= 2; launches++) {
        Trial t = trial_of((Plan){8, 8, 3L * KN_STEP}, 0, launches == 1 ? 3 : 1);
        int64_t before = kn_cuda_stalls().launches;
        hint(NULL);
        if (launches == 2)
            hint("bias-in-every-slice");
        expect_trial(t);
        hint(NULL);
        expect_int((kn_cuda_stalls().launches - before) / 2, launches); // it runs twice
    }
}

EXAMPLE(wgmma_matmul, "the entries are right whether or not wgmma can take the product") {
    allow_seconds(30);
    for (int n = 64; n <= 65; n++) {
        expect_linear(kn_wgmma_linear_cuda,
                      (Plan){40, n, 72, BY_ROWS, BY_COLUMNS, .bias = true, .types = BF16_OPERANDS});
        expect_matmul(kn_wgmma_matmul_cuda,
                      (Plan){40, n, 72, BY_COLUMNS, .accumulate = true, .types = BF16_OPERANDS});
    }
    expect_matmul(kn_wgmma_matmul_cuda, (Plan){16, 16, 16, .types = ALL_FLOAT32});
}

SEEDED(wgmma_matmul, "at any depth, the slices add up to the CPU's product") {
    expect_trial(drawn_trial(true));
}

// epilogues

static Trial with_row_sums(Trial t) {
    given("the epilogue sums the rows of a");
    t.kind = KN_THEN_ROW_SUMS;
    t.out = writable(filled(KN_SHAPE(t.p.a->shape.size[0], 1), KN_FLOAT32, NAN));
    return t;
}

// The terms are scaled down, so that the sums are where the GELU bends.
static Trial with_elementwise(Trial t, KnEpilogueKind kind) {
    given("epilogue %d, with a divided by 32", kind);
    for (int64_t i = 0, n = elements(t.p.a->shape); i < n; i++)
        set(t.p.a, i, get(t.p.a, i) / 32);
    KnShape shape = t.p.out->shape;
    t.kind = kind;
    t.bf16 = true;
    t.keeps_c = kind == KN_THEN_GELU;
    t.out = writable(filled(shape, KN_FLOAT32, NAN));
    if (kind != KN_THEN_GELU)
        t.other = shown("other", drawn_matrices(KN_SCALAR, shape.size[0], shape.size[1], BY_ROWS));
    return t;
}

EXAMPLE(epilogues, "each epilogue, by the plan that the card would choose") {
    for (KnEpilogueKind kind = KN_THEN_GELU; kind <= KN_THEN_ADD; kind++)
        expect_trial(with_elementwise(trial_of((Plan){16, 16, 16}, 0, 0), kind));
    expect_trial(with_row_sums(trial_of((Plan){16, 16, 16, BY_COLUMNS}, 0, 0)));
}

EXAMPLE(epilogues,
        "each term of a row's sum counts once, however many tiles and slices there are") {
    for (int depth = 12; depth <= 34; depth += 22)
        expect_trial(with_row_sums(trial_of((Plan){8, 136, 34 * 64L, BY_COLUMNS}, 0, depth)));
}

EXAMPLE(epilogues, "a group that does a second unit reads the right part of the other matrix") {
    Trial t = trial_of((Plan){128 * (2L * kn_cuda_multiprocessors() + 1), 8, 8}, 3, 1);
    expect_trial(with_elementwise(t, KN_THEN_ADD));
}

static int draw_tiling(KnEpilogueKind kind) {
    int number = draw_int(0, KN_TILINGS - 1);
    return kind >= KN_THEN_GELU_GRAD && kn_tiling(number).slots < 2 ? 3 : number;
}

SEEDED(epilogues, "any epilogue agrees with the CPU's kernels, in place too") {
    KnEpilogueKind kind = KN_THEN_ROW_SUMS + case_number() % 4;
    Plan plan = drawn_sizes();
    int tiling = draw_tiling(kind), way = draw_int(0, 2);
    if (kind == KN_THEN_ROW_SUMS) {
        plan = (Plan){8 * kn_parts(plan.m, 8), plan.n, plan.k, BY_COLUMNS};
        expect_trial(with_row_sums(trial_of(plan, tiling, 1 + way)));
        return;
    }
    Trial t = with_elementwise(trial_of(plan, tiling, (int)kn_parts(plan.k, KN_STEP)), kind);
    given("out is %s", way == 0 ? "c" : way == 1 && t.other ? "other" : "a matrix of its own");
    t.out = way == 0 ? t.p.out : way == 1 && t.other ? writable(t.other) : t.out;
    t.keeps_c &= way == 2;
    expect_trial(t);
}
