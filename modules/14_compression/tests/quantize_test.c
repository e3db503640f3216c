#include "models.h"

#define int8s(shape, ...) LISTED(KN_INT8, shape, __VA_ARGS__)
#define RELATIVE ((Tolerance){0, 1e-6})

static KnQuantized by_kernel(KnTensor *x, int64_t block, float range) {
    given("block = %lld, range = %g", (long long)block, range);
    KnShape blocks = KN_SHAPE(x->shape.size[0], kn_count_blocks(x->shape.size[1], block));
    KnQuantized q = {writable(filled(x->shape, KN_INT8, 99)),
                     writable(filled(blocks, KN_FLOAT32, 99))};
    kn_quantize_cpu(q.codes, q.scales, shown("x", x), block, range);
    return q;
}

EXAMPLE(quantize, "the largest magnitude becomes ±127, and the rest round to the nearest") {
    KnQuantized q = by_kernel(floats(KN_SHAPE(1, 4), 0.5, -2.54, 0.013, -0.055), 4, 0);
    suspect("signed-maximum", floats(KN_SHAPE(1, 1), 0.5 / 127));
    expect_tensor_within(q.scales, floats(KN_SHAPE(1, 1), 0.02), RELATIVE);
    suspect("codes-truncated", int8s(KN_SHAPE(1, 4), 25, -127, 0, -2));
    expect_tensor(q.codes, int8s(KN_SHAPE(1, 4), 25, -127, 1, -3));
}

EXAMPLE(quantize, "ties go to the even code, and a short last block has a scale of its own") {
    KnQuantized q = by_kernel(floats(KN_SHAPE(1, 6), 127, 0.5, 1.5, -2.5, 254, 8), 4, 0);
    expect_tensor_within(q.scales, floats(KN_SHAPE(1, 2), 1, 2), RELATIVE);
    suspect("ties-away-from-zero", int8s(KN_SHAPE(1, 6), 127, 1, 2, -3, 127, 4));
    expect_tensor(q.codes, int8s(KN_SHAPE(1, 6), 127, 0, 2, -2, 127, 4));
}

EXAMPLE(quantize, "a range sets the scale, and what lies beyond it is clamped to ±127") {
    KnQuantized q = by_kernel(floats(KN_SHAPE(1, 5), 300, -300, 1e30, -1e30, 6), 4, 254);
    expect_tensor_within(q.scales, floats(KN_SHAPE(1, 2), 2, 2), RELATIVE);
    hint("not-clamped");
    expect_tensor(q.codes, int8s(KN_SHAPE(1, 5), 127, -127, 127, -127, 3));
}

EXAMPLE(quantize, "a range may be below 1, and what would round to 128 is clamped too") {
    KnQuantized q = by_kernel(floats(KN_SHAPE(1, 3), 0.5, 0.999, -0.999), 4, 127 / 128.0F);
    expect_tensor_within(q.scales, floats(KN_SHAPE(1, 1), 1 / 128.0), RELATIVE);
    hint("not-clamped");
    expect_tensor(q.codes, int8s(KN_SHAPE(1, 3), 64, 127, -127));
}

EXAMPLE(quantize, "zeros and tiny values get a scale of 0, and NaN and infinity one of NaN") {
    hint("special-blocks");
    KnTensor *x = floats(KN_SHAPE(5, 2), 0, 0, 1e-37, 0, NAN, 1, 1, NAN, 1, -INFINITY);
    KnQuantized q = by_kernel(x, 4, 0);
    expect_tensor_within(q.scales, floats(KN_SHAPE(5, 1), 0, 0, NAN, NAN, NAN), EXACT);
    expect_tensor(q.codes, filled(x->shape, KN_INT8, 0));
    forget_given();
    expect_tensor(by_kernel(x, 4, 127).scales, floats(KN_SHAPE(5, 1), 1, 1, NAN, NAN, NAN));
}

EXAMPLE(quantize, "the op passes its range on, and leaves no copy of x") {
    given("x is (50, 50) and transposed, block = 64, range = 254");
    KnTensor *x = kn_raw_transpose(kn_zeros(KN_SHAPE(50, 50)), 0, 1);
    int64_t before = live_bytes();
    KnQuantized q = kn_quantize(x, 64, 254);
    expect_no_leftovers(before, 2700);
    expect_tensor(q.scales, filled(KN_SHAPE(50, 1), KN_FLOAT32, 2));
}

EXAMPLE(quantize, "a wrong x, block or range fails") {
    KnTensor *matrix = counting(KN_SHAPE(1, 4));
    expect_failure(kn_quantize(counting(KN_SHAPE(4)), 4, 0), "");
    expect_failure(kn_quantize(ints(KN_SHAPE(1, 1), 1), 4, 0), "");
    expect_failure(kn_quantize(matrix, 0, 0), "");
    expect_failure(kn_quantize(matrix, 6, 0), "");
    expect_failure(kn_quantize(matrix, 4, -1), "");
    expect_failure(kn_quantize(matrix, 4, NAN), "");
    expect_failure(kn_quantize(matrix, 4, INFINITY), "");
}

TORCH(quantize, "quantize", "it matches PyTorch's symmetric quantisation") {
    KnQuantized q = kn_quantize(torch_input("x"), torch_int("block"), 0);
    expect_torch(q.scales, "out_scales");
    expect_torch(kn_cast(q.codes, KN_FLOAT32), "out");
}

SEEDED(quantize, "each element is within half a step, and each block uses the whole range") {
    int64_t rows = draw_int(0, 3), n = draw_int(0, 2 + 2 * case_number());
    int64_t block = draw_bool() ? KN_PER_ROW : 4 * draw_int(1, 9),
            blocks = kn_count_blocks(n, block);
    given("block = %lld", (long long)block);
    use_threads(case_number() % 16 == 15 ? 2 : 1);
    KnTensor *x = shown("x", draw_tensor(.shape = KN_SHAPE(rows, n)));
    KnQuantized q = kn_quantize(x, block, 0);
    expect_shape(q.codes->shape, x->shape);
    expect_shape(emit("scales", q.scales)->shape, KN_SHAPE(rows, blocks));
    for (int64_t b = 0; b < rows * blocks; b++) {
        double scale = get(q.scales, b), largest_code = 0;
        for (int64_t k = b % blocks * block; k < kn_min((b % blocks + 1) * block, n); k++) {
            double code = get(q.codes, b / blocks * n + k), value = get(x, b / blocks * n + k);
            expect(fabs(code * scale - value) <= 0.5001 * scale,
                   "%g has the code %g, in a block whose scale is %g", value, code, scale);
            largest_code = fmax(largest_code, fabs(code));
        }
        expect_number(largest_code, scale == 0 ? 0 : 127);
    }
}

EXAMPLE(pack, "padding adds zeros below and to the right, and copies only if it must") {
    KnTensor *matrix = shown("matrix", ints(KN_SHAPE(2, 1), 7, 8));
    expect_tensor(kn_pad_matrix(matrix, 3, 2), ints(KN_SHAPE(3, 2), 7, 0, 8, 0, 0, 0));
    expect(kn_pad_matrix(matrix, 2, 1)->storage == matrix->storage, "it was copied for nothing");
    expect_bool(is_row_major(kn_pad_matrix(column_major(counting(KN_SHAPE(2, 2))), 2, 2)), true);
}

EXAMPLE(pack, "four codes of row 0 come first, then four of row 1") {
    KnTensor *weight = floats(KN_SHAPE(2, 5), 1, 2, 3, 4, 127, 6, 7, 8, 9, -127);
    KnQuantized packed = kn_pack_weight(shown("weight", weight), 8);
    expect_shape(packed.codes->shape, KN_SHAPE(1, 2, KN_PANEL, 4));
    KnTensor *first_three_rows = kn_raw_slice(packed.codes, 2, 0, 3, 1);
    expect_tensor(first_three_rows, int8s(KN_SHAPE(1, 2, 3, 4), 1, 2, 3, 4, 6, 7, 8, 9, 0, 0, 0, 0,
                                          127, 0, 0, 0, -127, 0, 0, 0, 0, 0, 0, 0));
}

EXAMPLE(pack, "a large bfloat16 weight is never all float32") {
    given("the weight is (512, 64), which is 131,072 bytes in float32");
    KnTensor *weight = kn_full(KN_SHAPE(512, 64), 0, KN_BFLOAT16, KN_CPU);
    int64_t before = live_bytes();
    kn_reset_peak_memory();
    hint("whole-weight-widened");
    kn_pack_weight(weight, 64);
    int64_t peak = kn_memory_stats().peak_bytes - before;
    expect(peak < 120000, "%lld more bytes were live at once", (long long)peak);
    expect_no_leftovers(before, 512L * 68);
}

EXAMPLE(pack, "a wrong weight or block fails") {
    expect_failure(kn_pack_weight(counting(KN_SHAPE(4)), 4), "");
    expect_failure(kn_pack_weight(ints(KN_SHAPE(1, 1), 1), 4), "");
    expect_failure(kn_pack_weight(counting(KN_SHAPE(1, 4)), 0), "");
}

SEEDED(pack, "every code and scale is where the header puts it") {
    int64_t out = draw_int(1, 2 * case_number() + 1), in = draw_int(1, 13),
            block = 4L * draw_int(1, 3);
    KnTensor *weight = shown("weight", draw_tensor(.shape = KN_SHAPE(out, in)));
    given("block = %lld", (long long)block);
    KnQuantized packed = kn_pack_weight(weight, block);
    int64_t rows = kn_round_up(out, KN_PANEL), n = kn_round_up(in, 4);
    KnQuantized q = kn_quantize(kn_pad_matrix(weight, rows, n), block, 0);
    KnTensor *codes = kn_raw_reshape(q.codes, KN_SHAPE(-1, KN_PANEL, n / 4, 4));
    KnTensor *scales = kn_raw_reshape(q.scales, KN_SHAPE(rows / KN_PANEL, KN_PANEL, -1));
    expect_tensor(emit("scales", packed.scales), kn_raw_transpose(scales, 1, 2));
    expect_tensor(packed.codes, kn_raw_transpose(codes, 1, 2));
    expect_bool(is_row_major(packed.codes) && is_row_major(packed.scales), true);
}
