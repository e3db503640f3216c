#include "quantize.h"

#include <float.h>

#include "parallel.h"

// Without their signs, floats are in the same order as their bits, and NaN is the largest.
static float largest_magnitude(const float *x, int64_t count) {
    int32_t largest = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t bits = (int32_t)(kn_bits_of(x[i]) & INT32_MAX);
        largest = bits > largest ? bits : largest;
    }
    return kn_float_of(largest);
}

// Floats near 1.5 × 2^23 are 1 apart, so adding that rounds x into the low bits.
static int8_t nearest_code(float x) {
    float limit = copysignf(127, x);
    float clamped = kn_float_of(kn_choose(fabsf(x) > 127, kn_bits_of(limit), kn_bits_of(x)));
    return (int8_t)kn_bits_of(clamped + 0x1.8p23F);
}

// Returns the block's scale.
static float quantize_block(int8_t *restrict codes, const float *x, int64_t count, float range) {
    float largest = largest_magnitude(x, count), scale = (range > 0 ? range : largest) / 127;
    if (!isfinite(largest) || scale < FLT_MIN) {
        memset(codes, 0, count);
        return isfinite(largest) ? 0 : NAN;
    }
    for (int64_t i = 0; i < count; i++)
        codes[i] = nearest_code(x[i] / scale);
    return scale;
}

static void quantize_rows(KnTensor *codes, KnTensor *scales, const KnTensor *x, int64_t block,
                          float range, KnRange rows) {
    int64_t n = x->shape.size[1];
    int8_t *to = kn_data(codes);
    const float *from = kn_data(x);
    float *scale = (float *)kn_data(scales) + rows.begin * scales->shape.size[1];
    for (int64_t r = rows.begin; r < rows.end; r++)
        for (int64_t k = 0; k < n; k += block)
            *scale++ =
                quantize_block(to + r * n + k, from + r * n + k, kn_min(block, n - k), range);
}

void kn_quantize_cpu(KnTensor *codes, KnTensor *scales, const KnTensor *x, int64_t block,
                     float range) {
    KN_SHARE_OUT(mine, x->shape.size[0], kn_numel(x->shape),
                 quantize_rows(codes, scales, x, block, range, mine));
}

static void check_blocks(const char *op, KnShape shape, int64_t block) {
    kn_require(shape.ndim == 2, op, "got %s, expected a matrix", kn_shape_text(shape).text);
    kn_require(kn_is_block(block), op, "the block is %lld, expected a multiple of 4 from 4 to %d",
               (long long)block, KN_PER_ROW);
}

KnQuantized kn_quantize(const KnTensor *x, int64_t block, float range) {
    kn_require_dtype("quantize", "x", x->dtype, KN_FLOAT32);
    check_blocks("quantize", x->shape, block);
    kn_require(isfinite(range) && range >= 0, "quantize",
               "the range is %g, expected a finite number, 0 or more", range);
    KnShape blocks = KN_SHAPE(x->shape.size[0], kn_count_blocks(x->shape.size[1], block));
    KnQuantized q = {kn_empty(x->shape, KN_INT8, x->device),
                     kn_empty(blocks, KN_FLOAT32, x->device)};
    KnScope scope = kn_scope_open();
    kn_launch_quantize(q.codes, q.scales, kn_raw_contiguous(x), block, range);
    kn_scope_close(scope);
    return q;
}

KnTensor *kn_pad_matrix(const KnTensor *matrix, int64_t rows, int64_t columns) {
    if (kn_shape_equal(matrix->shape, KN_SHAPE(rows, columns)))
        return kn_raw_contiguous(matrix);
    KnScope scope = kn_scope_open();
    KnTensor *out = kn_full(KN_SHAPE(rows, columns), 0, matrix->dtype, matrix->device);
    KnTensor *top = kn_raw_slice(out, 0, 0, matrix->shape.size[0], 1);
    kn_copy(kn_raw_slice(top, 1, 0, matrix->shape.size[1], 1), matrix);
    return kn_scope_return(scope, out);
}

// Four codes move as one int32, which makes their layout a transpose, as that of the scales is.
static void pack_panel(KnQuantized packed, int64_t panel, KnQuantized q) {
    int64_t panels = packed.codes->shape.size[0], steps = packed.codes->shape.size[1];
    KnTensor *from = kn_from_storage(q.codes->storage, KN_SHAPE(KN_PANEL, steps), KN_INT32);
    KnTensor *to =
        kn_from_storage(packed.codes->storage, KN_SHAPE(panels, steps, KN_PANEL), KN_INT32);
    kn_copy(kn_raw_select(to, 0, panel), kn_raw_transpose(from, 0, 1));
    kn_copy(kn_raw_select(packed.scales, 0, panel), kn_raw_transpose(q.scales, 0, 1));
}

KnQuantized kn_pack_weight(const KnTensor *weight, int64_t block) {
    check_blocks("pack_weight", weight->shape, block);
    int64_t panels = kn_count_blocks(weight->shape.size[0], KN_PANEL);
    int64_t n = kn_round_up(weight->shape.size[1], 4), blocks = kn_count_blocks(n, block);
    KnQuantized packed = {kn_empty(KN_SHAPE(panels, n / 4, KN_PANEL, 4), KN_INT8, weight->device),
                          kn_empty(KN_SHAPE(panels, blocks, KN_PANEL), KN_FLOAT32, weight->device)};
    for (int64_t p = 0; p < panels; p++) {
        KnScope scope = kn_scope_open();
        KnTensor *rows = kn_raw_slice(weight, 0, p * KN_PANEL, (p + 1) * KN_PANEL, 1);
        KnTensor *padded = kn_pad_matrix(kn_convert(rows, KN_FLOAT32), KN_PANEL, n);
        pack_panel(packed, p, kn_quantize(padded, block, 0));
        kn_scope_close(scope);
    }
    return packed;
}
