#include <float.h>

#include "gradients.h"
#include "models.h"

enum { BLOCK = KN_INT4_BLOCK };

// The block is `first` and then zeros. Its codes come back less 8, as many as `first` has.
static KnTensor *signed_codes(KnTensor *first, float *scale) {
    float x[BLOCK] = {0};
    uint8_t codes[BLOCK];
    memset(codes, 99, sizeof codes);
    int64_t count = elements(shown("the block, before its zeros", first)->shape);
    for (int64_t i = 0; i < count; i++)
        x[i] = (float)get(first, i);
    *scale = kn_bfloat16_to_float(kn_int4_block(codes, x));
    KnTensor *out = kn_empty(KN_SHAPE(count), KN_INT64, test_device());
    for (int64_t i = 0; i < count; i++)
        set(out, i, codes[i] - 8);
    expect(count == BLOCK || codes[BLOCK - 1] == 8, "the last zero has code %d", codes[BLOCK - 1]);
    return out;
}

static void expect_block(KnTensor *first, KnTensor *codes_less_8, float want_scale) {
    float scale;
    expect_tensor(signed_codes(first, &scale), codes_less_8);
    expect_number_within(scale, want_scale, EXACT);
    forget_given();
}

EXAMPLE(int4_block, "the extreme gets code 0, which stands for -8, whatever its sign") {
    expect_block(floats(KN_SHAPE(4), 1, -4, 0.3, 3.1), ints(KN_SHAPE(4), 2, -8, 1, 6), 0.5F);
    hint("extreme-loses-its-sign");
    expect_block(floats(KN_SHAPE(4), 1, 4, 0.3, -3.1), ints(KN_SHAPE(4), -2, -8, -1, 6), -0.5F);
}

EXAMPLE(int4_block, "the extreme's opposite is clamped to 7, and the negative one wins a tie") {
    hint("code-sixteen");
    expect_block(floats(KN_SHAPE(2), -8, 7.9), ints(KN_SHAPE(2), -8, 7), 1);
    hint(NULL);
    expect_block(floats(KN_SHAPE(3), 8, -8, 8), ints(KN_SHAPE(3), 7, -8, 7), 1);
}

EXAMPLE(int4_block, "codes come from the scale as it is stored, and ties go to the even one") {
    expect_block(floats(KN_SHAPE(4), -8, 0.5, 1.5, -2.5), ints(KN_SHAPE(4), -8, 0, 2, -2), 1);
    hint("scale-rounded-late");
    expect_block(floats(KN_SHAPE(2), -8.03, 6.51), ints(KN_SHAPE(2), -8, 7), 1);
}

EXAMPLE(int4_block, "a tiny block has a scale of 0, and one with no number a scale of NaN") {
    KnTensor *zeros = ints(KN_SHAPE(2), 0, 0);
    expect_block(floats(KN_SHAPE(2), 0, 7.9 * FLT_MIN), zeros, 0);
    expect_block(floats(KN_SHAPE(2), -8 * FLT_MIN, FLT_MIN), ints(KN_SHAPE(2), -8, 1), FLT_MIN);
    expect_block(floats(KN_SHAPE(2), NAN, 1), zeros, NAN);
    expect_block(floats(KN_SHAPE(2), 1, -INFINITY), zeros, NAN);
}

SEEDED(int4_block, "each element gets the nearest code") {
    use_device(KN_CPU);
    float want = kn_bfloat16_to_float(kn_float_to_bfloat16((float)exp(draw_real(-20, 20)))), scale;
    want *= draw_bool() ? 1 : -1;
    KnTensor *x = kn_empty(KN_SHAPE(BLOCK), KN_FLOAT32, KN_CPU);
    KnTensor *codes = kn_empty(x->shape, KN_INT64, KN_CPU);
    for (int i = 0; i < BLOCK; i++) {
        bool is_extreme = i == case_number() % BLOCK;
        set(codes, i, is_extreme ? -8 : draw_int(-7, 7));
        set(x, i, want * (get(codes, i) + draw_real(-1, 1) * (is_extreme ? 0.007 : 0.45)));
    }
    expect_tensor(emit("codes", signed_codes(x, &scale)), codes);
    expect_number_within(scale, want, EXACT);
}

// A weight that 4 bits hold exactly, beside its packed form.
typedef struct {
    KnTensor *floats;
    KnInt4Weight packed;
} Exact;

// Which of the packed bytes holds element (row, k). Adding a code times 16^(k / 4 % 2) stores it.
static int64_t byte_of(int64_t row, int64_t k, int64_t blocks) {
    return ((row / KN_PANEL * blocks * 4 + k / 8) * KN_PANEL + row % KN_PANEL) * 4 + k % 4;
}

static void draw_exact_block(Exact *e, int64_t row, int64_t b) {
    int64_t in = e->floats->shape.size[1], blocks = e->packed.scales->shape.size[1];
    int drawn = draw_int(1, 8);
    float scale = (float)(drawn % 2 ? drawn : -drawn) / 64, *values = kn_data(e->floats);
    uint16_t *scales = kn_data(e->packed.scales);
    uint8_t *bytes = kn_data(e->packed.codes);
    scales[(row / KN_PANEL * blocks + b) * KN_PANEL + row % KN_PANEL] = kn_float_to_bfloat16(scale);
    for (int64_t k = b * BLOCK; k < kn_min(in, (b + 1) * BLOCK); k++) {
        int code = k % BLOCK ? draw_int(-8, 7) : -8;
        values[row * in + k] = (float)code * scale;
        bytes[byte_of(row, k, blocks)] += code * (k / 4 % 2 ? 16 : 1);
    }
}

static Exact draw_exact(int64_t out, int64_t in) {
    int64_t panels = kn_count_blocks(out, KN_PANEL), blocks = kn_count_blocks(in, BLOCK);
    Exact e = {kn_empty(KN_SHAPE(out, in), KN_FLOAT32, KN_CPU),
               {kn_empty(KN_SHAPE(panels, blocks, 4, KN_PANEL, 4), KN_UINT8, KN_CPU),
                kn_empty(KN_SHAPE(panels, blocks, KN_PANEL), KN_BFLOAT16, KN_CPU)}};
    memset(kn_data(e.packed.codes), 0x88, elements(e.packed.codes->shape));
    memset(kn_data(e.packed.scales), 0, 2 * elements(e.packed.scales->shape));
    for (int64_t i = 0; i < out * blocks; i++)
        draw_exact_block(&e, i / blocks, i % blocks);
    given("a weight of (%lld, %lld) that 4 bits hold exactly", (long long)out, (long long)in);
    return e;
}

static void expect_packed(KnInt4Weight got, KnInt4Weight want) {
    expect_tensor(kn_raw_to(got.codes, KN_CPU), want.codes);
    expect_int(got.scales->dtype, KN_BFLOAT16);
    KnTensor *scales = kn_raw_to(kn_convert(got.scales, KN_FLOAT32), KN_CPU);
    expect_tensor_within(emit("scales", scales), kn_convert(want.scales, KN_FLOAT32), EXACT);
}

EXAMPLE(int4_pack, "columns 0 and 4 share a byte, and the padding has codes of 8") {
    KnTensor *weight = shown("weight", floats(KN_SHAPE(1, 6), -8, 1, 2, 3, 4, 5));
    KnInt4Weight packed = kn_pack_int4(weight);
    expect_shape(packed.codes->shape, KN_SHAPE(1, 1, 4, KN_PANEL, 4));
    expect_shape(packed.scales->shape, KN_SHAPE(1, 1, KN_PANEL));
    hint("neighbours-paired");
    expect_tensor(kn_raw_slice(kn_raw_reshape(packed.codes, KN_SHAPE(-1)), 0, 0, 5, 1),
                  LISTED(KN_UINT8, KN_SHAPE(5), 0xc0, 0xd9, 0x8a, 0x8b, 0x88));
}

EXAMPLE(int4_pack, "a weight is widened a panel at a time, and only the result is left") {
    KnTensor *weight = kn_convert(kn_ones(KN_SHAPE(512, 32)), KN_BFLOAT16);
    int64_t before = live_bytes(), result = 512 * 32 * 9 / 16;
    kn_reset_peak_memory();
    kn_pack_int4(weight);
    int64_t peak = kn_memory_stats().peak_bytes - before;
    expect(peak < result + 32000, "it took %lld bytes, for a result of %lld", (long long)peak,
           (long long)result);
    expect_no_leftovers(before, result);
}

EXAMPLE(int4_pack, "what is not a matrix of floats fails") {
    expect_failure(kn_pack_int4(counting(KN_SHAPE(40, 1, 2))), "(40, 1, 2)");
    expect_failure(kn_pack_int4(ints(KN_SHAPE(1, 1), 1)), "int64");
}

SEEDED(int4_pack, "every code and scale is in its place") {
    int64_t out = case_number() % 8 == 7 ? draw_int(32, 34) : draw_int(1, 3);
    Exact e = draw_exact(out, draw_int(1, 1 + 2 * case_number()));
    KnTensor *weight = draw_bool() ? draw_layout(kn_raw_to(e.floats, test_device()))
                                   : kn_convert(kn_raw_to(e.floats, test_device()), KN_FLOAT16);
    KnInt4Weight packed = kn_pack_int4(weight);
    expect_int(packed.codes->device, weight->device);
    expect_packed(packed, e.packed);
}

EXAMPLE(int4_pack, "the kernel overwrites what its results held") {
    Exact e = draw_exact(KN_PANEL, 2L * BLOCK);
    KnInt4Weight got = {writable(filled(e.packed.codes->shape, KN_UINT8, 255)),
                        kn_convert(kn_ones(e.packed.scales->shape), KN_BFLOAT16)};
    kn_pack_int4_cpu(kn_raw_select(got.codes, 0, 0), kn_raw_select(got.scales, 0, 0), e.floats);
    expect_packed(got, e.packed);
}

// One output, of one block in which x is all `input`, every byte is `pair`, and the scales are 0.5
// for x and 2 for w.
static float one_output(int8_t input, uint8_t pair, bool with_start) {
    int8_t x[BLOCK];
    uint8_t w[KN_PANEL * BLOCK / 2];
    memset(x, input, sizeof x);
    memset(w, pair, sizeof w);
    given("x's codes are all %d and w's bytes all 0x%02x; the scales are 0.5 and 2", input, pair);
    float out = NAN;
    int32_t start = with_start ? kn_nibble_start(x) : 0;
    kn_int4_panel(&(KnInt4Panel){&out, 1, 1, 1, 1, x, (float[]){0.5F}, &start, w,
                                 (uint16_t[KN_PANEL]){kn_float_to_bfloat16(2)}, NULL});
    return out;
}

EXAMPLE(int4_tile, "a byte of 0xb9 is the weights 1 and 3") {
    float out = one_output(1, 0xb9, true);
    suspect_number("offset-left-in", 16 * (9 + 11));
    expect_number(out, 16 * (1 + 3));
}

EXAMPLE(int4_tile, "the largest sums fit, and each begins at its entry of starts") {
    expect_number(one_output(127, 0x00, true), -8 * 127 * BLOCK);
    expect_number(one_output(-127, 0xff, true), -7 * 127 * BLOCK);
    forget_given();
    given("the start is 0, and not kn_nibble_start");
    expect_number(one_output(1, 0xb9, false), 16 * (9 + 11));
}

typedef struct {
    Exact w;
    KnQuantized x;
    KnTensor *bias, *want;
} Problem;

static Problem draw_problem(int64_t rows, int64_t out, int64_t blocks) {
    use_device(KN_CPU);
    Problem p = {.w = draw_exact(out, blocks * BLOCK)};
    given("%lld rows of x, with drawn codes and scales", (long long)rows);
    p.x.codes = draw_tensor(.shape = KN_SHAPE(rows, blocks * BLOCK), .dtype = KN_INT8, .low = -127,
                            .high = 127, .layout = ROW_MAJOR);
    p.x.scales = draw_tensor(.shape = KN_SHAPE(rows, blocks), .low = 0.0002, .high = 0.001,
                             .layout = ROW_MAJOR);
    p.bias = draw_bool() ? draw_tensor(.shape = KN_SHAPE(out), .layout = ROW_MAJOR) : NULL;
    KnTensor *codes = kn_raw_reshape(kn_cast(p.x.codes, KN_FLOAT32), KN_SHAPE(rows, blocks, BLOCK));
    KnTensor *x = kn_raw_zip(KN_MUL, codes, kn_raw_unsqueeze(p.x.scales, 2));
    p.want = kn_linear(kn_raw_reshape(x, p.x.codes->shape), p.w.floats, p.bias);
    return p;
}

SEEDED(int4_tile, "any number of rows, blocks and columns is right, and nothing is allocated") {
    int64_t rows = (case_number() + 1) % 14;
    int64_t columns = case_number() % 5 == 4 ? KN_PANEL : draw_int(1, 1 + case_number() / 2);
    int64_t blocks = draw_int(1, 3);
    Problem p = draw_problem(rows, columns, blocks);
    const int8_t *x = kn_data(p.x.codes);
    int32_t *starts = kn_scope_alloc(rows * blocks * sizeof *starts);
    for (int64_t i = 0; i < rows * blocks; i++)
        starts[i] = kn_nibble_start(x + i * BLOCK);
    KnTensor *wider = writable(filled(KN_SHAPE(rows, columns + 1), KN_FLOAT32, NAN));
    int64_t before = allocated_bytes();
    kn_int4_panel(&(KnInt4Panel){kn_data(wider), columns + 1, rows, columns, blocks, x,
                                 kn_data(p.x.scales), starts, kn_data(p.w.packed.codes),
                                 kn_data(p.w.packed.scales), p.bias ? kn_data(p.bias) : NULL});
    expect_int(allocated_bytes() - before, 0);
    expect_tensor(emit("out", kn_raw_slice(wider, 1, 0, columns, 1)), p.want);
    expect_tensor(kn_raw_select(wider, 1, -1), filled(KN_SHAPE(rows), KN_FLOAT32, NAN));
}

static KnTensor *product(Problem p, KnShape shape) {
    KnTensor *out = writable(filled(shape, KN_FLOAT32, NAN));
    kn_int4_matmul_cpu(out, p.x.codes, p.x.scales, p.w.packed.codes, p.w.packed.scales, p.bias);
    return out;
}

EXAMPLE(int4_matmul, "70 outputs take three panels, which are never unpacked") {
    Problem p = draw_problem(1, 70, 2);
    int64_t before = allocated_bytes();
    hint("a-byte-for-each-weight");
    KnTensor *out = product(p, KN_SHAPE(1, 70));
    int64_t used = allocated_bytes() - before;
    expect_tensor(out, p.want);
    hint(NULL);
    expect(used < 2000, "it allocated %lld bytes", (long long)used);
}

EXAMPLE(int4_matmul, "two threads share the panels, and give the same bits as one") {
    Problem p = draw_problem(2, 128, 1);
    use_threads(1);
    KnTensor *alone = product(p, KN_SHAPE(2, 1, 128));
    use_threads(2);
    (void)kn_threads_were_used();
    expect_tensor_within(product(p, alone->shape), alone, EXACT);
    hint("panels-not-shared");
    expect(kn_threads_were_used() || kn_threads_for(0) == 1, "only the first thread took a share");
}

SEEDED(int4_matmul, "it is the product of the numbers that the codes stand for") {
    int64_t out = case_number() % 4 == 3 ? draw_int(32, 36) : draw_int(1, 4);
    Problem p = draw_problem((case_number() + 1) % 3, out, draw_int(1, 2));
    expect_tensor(emit("out", product(p, p.want->shape)), p.want);
}

EXAMPLE(int4_layer, "a weight of 3.4 counts as 3, and a NaN fills its own row of the result") {
    KnModule *layer = kn_int4_linear_new(shown("weight", floats(KN_SHAPE(1, 2), -8, 3.4)), NULL);
    expect_frozen(layer, "Int4Linear", 2);
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 2), NAN, 1, 1, 127));
    expect_tensor(kn_forward(layer, x), floats(KN_SHAPE(2, 1), NAN, 373));
}

EXAMPLE(int4_layer, "a model takes a seventh of the bytes, and loads into another like it") {
    int64_t before = live_bytes();
    KnModule *model = two_layers(128, 96, 2);
    expect_int(kn_int4_model(model), 2);
    expect_no_leftovers(before, 16000);
    KnModule *fresh = two_layers(128, 96, 2);
    kn_int4_model(fresh);
    expect_bool(kn_load_state_dict(fresh, kn_state_dict(model), &(KnError){0}), true);
    expect_frozen(kn_get_submodule(model, "0"), "Int4Linear", 3);
    KnTensor *x = kn_randn(KN_SHAPE(128));
    expect_tensor_within(kn_forward(fresh, x), kn_forward(model, x), EXACT);
}

EXAMPLE(int4_layer, "a wrong bias, a wrong x and one that needs a gradient fail") {
    KnTensor *weight = counting(KN_SHAPE(2, 8));
    expect_failure(kn_int4_linear_new(weight, counting(KN_SHAPE(3))), "(3)");
    KnModule *layer = kn_int4_linear_new(weight, NULL);
    expect_failure(kn_forward(layer, counting(KN_SHAPE(7))), "(7)");
    expect_failure(kn_forward(layer, leaf(counting(KN_SHAPE(8)))), "");
}

TORCH(int4_layer, "int4", "it is a linear layer whose weight and input have both been rounded") {
    KnModule *layer = kn_int4_linear_new(torch_input("weight"), torch_input("bias"));
    expect_torch(kn_forward(layer, torch_input("x")), "out");
}

SEEDED(int4_layer, "on values that codes hold exactly, it is kn_linear") {
    int64_t out = draw_int(1, 3), in = draw_int(1, 1 + case_number());
    KnTensor *weight = kn_raw_to(draw_exact(out, in).floats, test_device()), *bias = draw_bias(out);
    KnTensor *x = writable(draw_tensor(.shape = draw_rows_of(in), .layout = NO_REPEATS));
    for (int64_t i = 0; i < elements(x->shape); i++)
        set(x, i, (i % in % BLOCK ? draw_int(-127, 127) : 127) / 128.0);
    KnModule *layer = kn_int4_linear_new(weight, bias);
    expect_tensor(emit("out", kn_forward(layer, shown("x", x))), kn_linear(x, weight, bias));
}
