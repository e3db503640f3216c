#include "models.h"

typedef void Multiply(const KnInt8Panel *p);

// The product for one row of x and one column, whose codes are `w`, with blocks of `block`.
static float one_output(Multiply *multiply, KnInt8Panel p, const int8_t *w, int32_t head_start) {
    int64_t blocks = kn_count_blocks(p.n, p.block);
    int8_t *packed = kn_scope_alloc(p.n * KN_PANEL);
    float out = NAN, *w_scales = kn_scope_alloc(blocks * KN_PANEL * sizeof *w_scales);
    int32_t *starts = kn_scope_alloc(blocks * sizeof *starts);
    for (int64_t k = 0; k < p.n; k += 4)
        memcpy(packed + k * KN_PANEL, w + k, 4);
    for (int64_t b = 0; b < blocks; b++) {
        w_scales[b * KN_PANEL] = p.w_scales[b];
        starts[b] = kn_dot_start(p.x + b * p.block, p.block) + head_start;
    }
    p.out = &out;
    p.out_stride = p.rows = p.columns = 1;
    p.w = packed;
    p.w_scales = w_scales;
    p.starts = starts;
    multiply(&p);
    return out;
}

static float paper_example(Multiply *multiply, int32_t head_start) {
    given("x's codes are [1 2 3 4 | 1 1 1 1], and its scales 0.5 and 1");
    given("w's codes are [1 0 -1 2 | 2 2 2 -1], its scales 2 and 10, and the bias is 100");
    KnInt8Panel p = {.n = 8,
                     .block = 4,
                     .x = (int8_t[]){1, 2, 3, 4, 1, 1, 1, 1},
                     .x_scales = (float[]){0.5F, 1},
                     .w_scales = (float[]){2, 10},
                     .bias = (float[]){100}};
    return one_output(multiply, p, (int8_t[]){1, 0, -1, 2, 2, 2, 2, -1}, head_start);
}

// The sum climbs past 2^24, where a float drops the odd numbers, and comes down again.
static void expect_exact_sum(Multiply *multiply) {
    enum { N = 4096 };
    given("x is 4,096 codes of 127; w is 2,048 of 127, 2,047 of -127 and one of -126; no scaling");
    int8_t *x = memset(kn_scope_alloc(N), 127, N), *w = memset(kn_scope_alloc(N), 127, N);
    memset(w + N / 2, -127, N / 2);
    w[N - 1] = -126;
    KnInt8Panel p = {
        .n = N, .block = N, .x = x, .x_scales = (float[]){1}, .w_scales = (float[]){1}};
    hint("summed-in-floats");
    float out = one_output(multiply, p, w, 0);
    expect_number_within(out, 127, EXACT);
}

typedef struct {
    int64_t rows, outputs, n, block, blocks;
    KnTensor *x, *x_scales, *w, *w_scales, *bias;
} Problem;

static KnTensor *draw_codes(KnShape shape) {
    KnTensor *codes = kn_empty(shape, KN_INT8, KN_CPU);
    int8_t *at = kn_data(codes);
    for (int64_t i = 0, count = elements(shape); i < count; i++)
        at[i] = (int8_t)fmax(-127, fmin(127, draw_int(-160, 160)));
    return codes;
}

static KnTensor *draw_scales(KnShape shape) {
    return draw_tensor(.shape = shape, .low = 0.001, .high = 0.005, .layout = ROW_MAJOR);
}

static Problem draw_problem(int most_rows, int most_outputs) {
    use_device(KN_CPU);
    Problem p = {.rows = (case_number() + 1) % (most_rows + 1)};
    p.outputs = draw_bool() ? most_outputs : draw_int(1, most_outputs);
    p.n = 4L * draw_int(1, 5);
    p.block = draw_int(0, 3) ? 4 * draw_int(1, 3) : KN_PER_ROW;
    p.blocks = kn_count_blocks(p.n, p.block);
    int64_t panels = kn_count_blocks(p.outputs, KN_PANEL);
    p.x = draw_codes(KN_SHAPE(p.rows, p.n));
    p.x_scales = draw_scales(KN_SHAPE(p.rows, p.blocks));
    p.w = draw_codes(KN_SHAPE(panels, p.n / 4, KN_PANEL, 4));
    p.w_scales = draw_scales(KN_SHAPE(panels, p.blocks, KN_PANEL));
    p.bias = draw_bool() ? draw_tensor(.shape = KN_SHAPE(p.outputs), .layout = ROW_MAJOR) : NULL;
    given("%lld rows, %lld columns, n = %lld, block = %lld, %s bias; drawn codes and scales",
          (long long)p.rows, (long long)p.outputs, (long long)p.n, (long long)p.block,
          p.bias ? "a" : "no");
    return p;
}

// Module 02's product of the numbers that the codes stand for.
static KnTensor *in_floats(Problem p) {
    KnTensor *block_of = kn_empty(KN_SHAPE(p.n), KN_INT64, KN_CPU);
    for (int64_t k = 0; k < p.n; k++)
        set(block_of, k, floor((double)k / (double)p.block));
    KnTensor *x =
        kn_raw_zip(KN_MUL, kn_cast(p.x, KN_FLOAT32), kn_raw_index_select(p.x_scales, 1, block_of));
    KnTensor *codes =
        kn_raw_reshape(kn_raw_transpose(kn_cast(p.w, KN_FLOAT32), 1, 2), KN_SHAPE(-1, p.n));
    KnTensor *scales = kn_raw_reshape(kn_raw_transpose(p.w_scales, 1, 2), KN_SHAPE(-1, p.blocks));
    KnTensor *w = kn_raw_zip(KN_MUL, codes, kn_raw_index_select(scales, 1, block_of));
    return kn_linear(x, kn_raw_slice(w, 0, 0, p.outputs, 1), p.bias);
}

static const int32_t *starts_of(Problem p) {
    int32_t *starts = kn_scope_alloc(p.rows * p.blocks * sizeof *starts);
    for (int64_t i = 0; i < p.rows * p.blocks; i++) {
        int64_t k = i % p.blocks * p.block;
        starts[i] =
            kn_dot_start((int8_t *)kn_data(p.x) + i / p.blocks * p.n + k, kn_min(p.block, p.n - k));
    }
    return starts;
}

static void expect_panel(Multiply *multiply, int most_rows) {
    Problem p = draw_problem(most_rows, KN_PANEL);
    KnTensor *wider = writable(filled(KN_SHAPE(p.rows, p.outputs + 1), KN_FLOAT32, NAN));
    multiply(&(KnInt8Panel){kn_data(wider), p.outputs + 1, p.rows, p.outputs, p.n, p.block,
                            kn_data(p.x), kn_data(p.x_scales),
                            multiply == kn_int8_panel ? starts_of(p) : NULL, kn_data(p.w),
                            kn_data(p.w_scales), p.bias ? kn_data(p.bias) : NULL});
    KnTensor *out = kn_raw_slice(wider, 1, 0, p.outputs, 1), *beyond = kn_raw_select(wider, 1, -1);
    expect_tensor(emit("out", out), in_floats(p));
    expect_tensor(beyond, filled(KN_SHAPE(p.rows), KN_FLOAT32, NAN));
}

EXAMPLE(int8_plain, "each block's integer sum is multiplied by its two scales") {
    float out = paper_example(kn_int8_panel_plain, 0);
    expect_number(out, 156);
}

EXAMPLE(int8_plain, "a block's sum is exact, where a float's would not be") {
    expect_exact_sum(kn_int8_panel_plain);
}

SEEDED(int8_plain, "it is the product of the numbers that the codes stand for") {
    expect_panel(kn_int8_panel_plain, 3);
}

EXAMPLE(int8_tile, "each block's sum begins at its start") {
    float out = paper_example(kn_int8_panel, 0);
    hint("starts-ignored");
    expect_number(out, 156);
    forget_given();
    given("both starts are 1 more than kn_dot_start gives");
    out = paper_example(kn_int8_panel, 1);
    expect_number(out, 167);
}

EXAMPLE(int8_tile, "a block's sum is exact, where a float's would not be") {
    expect_exact_sum(kn_int8_panel);
}

SEEDED(int8_tile, "whole tiles, rows that are left over and narrow panels are all right") {
    expect_panel(kn_int8_panel, 13);
}

static KnTensor *product(Problem p, KnShape shape) {
    KnTensor *out = writable(filled(shape, KN_FLOAT32, NAN));
    kn_int8_matmul_cpu(out, p.x, p.x_scales, p.w, p.w_scales, p.bias, p.block);
    return out;
}

static Problem all_alike(int64_t outputs) {
    int64_t panels = kn_count_blocks(outputs, KN_PANEL);
    return (Problem){.block = 4,
                     .x = filled(KN_SHAPE(1, 4), KN_INT8, 1),
                     .x_scales = filled(KN_SHAPE(1, 1), KN_FLOAT32, 1),
                     .w = filled(KN_SHAPE(panels, 1, KN_PANEL, 4), KN_INT8, 2),
                     .w_scales = filled(KN_SHAPE(panels, 1, KN_PANEL), KN_FLOAT32, 1),
                     .bias = counting(KN_SHAPE(outputs))};
}

EXAMPLE(int8_matmul, "33 outputs take two panels, each with its own part of the bias") {
    given("four codes of x are 1, all of w's are 2, every scale is 1, and the bias is 0, 1, 2...");
    Problem p = all_alike(33);
    KnTensor *out = product(p, KN_SHAPE(33));
    if (get(out, 32) == 8)
        hint("first-panel-again");
    expect_tensor(out, kn_add_scalar(p.bias, 8));
}

EXAMPLE(int8_matmul, "given two threads, each takes a share of the panels") {
    given("one row of four codes, and 128 outputs");
    Problem p = all_alike(128);
    use_threads(2);
    (void)kn_threads_were_used();
    product(p, KN_SHAPE(128));
    hint("panels-not-shared");
    expect(kn_threads_were_used() || kn_threads_for(0) == 1, "only the first thread took a share");
}

SEEDED(int8_matmul, "any number of panels is right, with the same bits on any threads") {
    Problem p = draw_problem(7, 2 + 2 * case_number());
    use_threads(1);
    KnTensor *out = emit("out", product(p, KN_SHAPE(p.rows, p.outputs)));
    expect_tensor(out, in_floats(p));
    if (case_number() < SEEDED_CASES - 2)
        return;
    use_threads(2);
    KnTensor *with_threads = product(p, KN_SHAPE(p.rows, 1, p.outputs));
    expect_tensor_within(with_threads, kn_raw_unsqueeze(out, 1), EXACT);
}
