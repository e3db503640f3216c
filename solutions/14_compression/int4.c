#include "int4.h"

#include <float.h>

enum {
    VECTORS = KN_PANEL / KN_LANES,
    STEPS = KN_INT4_BLOCK / 4, // of four columns; two steps share their bytes
    BLOCK_BYTES = KN_PANEL * KN_INT4_BLOCK / 2,
    AHEAD = 4, // how many blocks early the weight is sent for
};

// With the sign moved to the lowest bit, floats are in the order of their magnitudes, a negative
// one wins a tie, and NaN is the largest.
static float extreme_of(const float *x) {
    uint32_t largest = 0;
    for (int i = 0; i < KN_INT4_BLOCK; i++) {
        uint32_t bits = kn_bits_of(x[i]), key = bits << 1 | bits >> 31;
        largest = key > largest ? key : largest;
    }
    return kn_float_of(largest >> 1 | largest << 31);
}

// The extreme gets -8, the one code that has no opposite, so all sixteen are of use.
uint16_t kn_int4_block(uint8_t *codes, const float *x) {
    float extreme = extreme_of(x);
    if (!isfinite(extreme) || fabsf(extreme) < 8 * FLT_MIN) {
        memset(codes, 8, KN_INT4_BLOCK);
        return kn_float_to_bfloat16(isfinite(extreme) ? 0 : NAN);
    }
    uint16_t half = kn_float_to_bfloat16(extreme / -8);
    float scale = kn_bfloat16_to_float(half);
    for (int i = 0; i < KN_INT4_BLOCK; i++) {
        int nearest = (int)rintf(x[i] / scale);
        codes[i] = (uint8_t)(8 + (nearest > 7 ? 7 : nearest));
    }
    return half;
}

// One row's block. Four codes move as one word, and none is large enough to leave its byte.
static void pair_up(uint8_t *to, const uint8_t *codes) {
    uint32_t steps[STEPS];
    memcpy(steps, codes, sizeof steps);
    for (int64_t s = 0; s < STEPS / 2; s++) {
        uint32_t both = steps[2 * s] | steps[2 * s + 1] << 4;
        memcpy(to + s * KN_PANEL * 4, &both, sizeof both);
    }
}

void kn_pack_int4_cpu(KnTensor *codes, KnTensor *scales, const KnTensor *x) {
    int64_t blocks = scales->shape.size[0];
    uint8_t *pairs = kn_data(codes), block[KN_INT4_BLOCK];
    uint16_t *halves = kn_data(scales);
    const float *from = kn_data(x);
    for (int64_t j = 0; j < KN_PANEL; j++)
        for (int64_t b = 0; b < blocks; b++, from += KN_INT4_BLOCK) {
            halves[b * KN_PANEL + j] = kn_int4_block(block, from);
            pair_up(pairs + b * BLOCK_BYTES + 4 * j, block);
        }
}

KnInt4Weight kn_pack_int4(const KnTensor *weight) {
    kn_require(weight->shape.ndim == 2, "pack_int4", "got %s, expected a matrix",
               kn_shape_text(weight->shape).text);
    int64_t panels = kn_count_blocks(weight->shape.size[0], KN_PANEL);
    int64_t blocks = kn_count_blocks(weight->shape.size[1], KN_INT4_BLOCK);
    KnInt4Weight packed = {
        kn_empty(KN_SHAPE(panels, blocks, STEPS / 2, KN_PANEL, 4), KN_UINT8, weight->device),
        kn_empty(KN_SHAPE(panels, blocks, KN_PANEL), KN_BFLOAT16, weight->device)};
    for (int64_t p = 0; p < panels; p++) {
        KnScope turn = kn_scope_open();
        KnTensor *panel =
            kn_convert(kn_raw_slice(weight, 0, p * KN_PANEL, (p + 1) * KN_PANEL, 1), KN_FLOAT32);
        kn_launch_pack_int4(kn_raw_select(packed.codes, 0, p), kn_raw_select(packed.scales, 0, p),
                            kn_pad_matrix(panel, KN_PANEL, blocks * KN_INT4_BLOCK));
        kn_scope_close(turn);
    }
    return packed;
}

// Step s of a block. Its codes are unpacked in registers, once for all the rows of the tile.
KN_INLINE void add_step(KnIntVec sums[][VECTORS], int rows, const int8_t *x, int64_t n,
                        const uint8_t *w, int64_t s) {
    KnIntVec codes[VECTORS];
    KN_UNROLL
    for (int64_t v = 0; v < VECTORS; v++) {
        KnIntVec pairs = kn_nibble_pairs(w + (s / 2 * KN_PANEL + v * KN_LANES) * 4);
        codes[v] = (s % 2 ? pairs >> 4 : pairs) & 0x0f0f0f0f;
    }
    KN_UNROLL
    for (int r = 0; r < rows; r++) {
        KnIntVec four = kn_dot_inputs(x + r * n + 4 * s);
        KN_UNROLL
        for (int v = 0; v < VECTORS; v++)
            sums[r][v] = kn_nibble_dot(sums[r][v], codes[v], four);
    }
}

// Block b of the rows from `top`: summed as integers, then scaled into the float totals.
KN_INLINE void add_block(KnVec totals[][VECTORS], const KnInt4Panel *p, int64_t top, int rows,
                         int64_t b) {
    int64_t first = top * p->blocks + b;
    KnIntVec sums[KN_INT8_ROWS][VECTORS];
    KN_UNROLL
    for (int i = 0; i < rows * VECTORS; i++)
        sums[i / VECTORS][i % VECTORS] = p->starts[first + i / VECTORS * p->blocks] + (KnIntVec){0};
    KN_UNROLL
    for (int s = 0; s < STEPS; s++)
        add_step(sums, rows, p->x + first * KN_INT4_BLOCK, p->blocks * KN_INT4_BLOCK,
                 p->w + b * BLOCK_BYTES, s);
    KN_UNROLL
    for (int64_t v = 0; v < VECTORS; v++) {
        KnVec scales = kn_vec_load_bfloat16(p->w_scales + b * KN_PANEL + v * KN_LANES);
        KN_UNROLL
        for (int r = 0; r < rows; r++)
            totals[r][v] +=
                kn_nibble_total(sums[r][v]) * (scales * p->x_scales[first + r * p->blocks]);
    }
}

// `rows` is a constant in each caller. Only the first tile finds the weight outside the cache.
KN_INLINE void tile(const KnInt4Panel *p, int64_t top, int rows) {
    KnVec totals[KN_INT8_ROWS][VECTORS] = {0};
    for (int64_t b = 0; b < p->blocks; b++) {
        if (top == 0) {
            kn_stream_in(p->w + (b + AHEAD) * BLOCK_BYTES, BLOCK_BYTES);
            __builtin_prefetch(p->w_scales + (b + 2L * AHEAD) * KN_PANEL);
        }
        add_block(totals, p, top, rows, b);
    }
    KN_UNROLL
    for (int r = 0; r < rows; r++)
        kn_store_panel_row(p->out + (top + r) * p->out_stride, totals[r], p->bias, p->columns);
}

void kn_int4_panel(const KnInt4Panel *p) {
    for (int64_t top = 0; top < p->rows; top += KN_INT8_ROWS)
        KN_CALL_TILE(tile, p, top);
}

// `p` describes the first panel, and `columns` starts at a multiple of KN_PANEL.
static void multiply_panels(const KnInt4Panel *p, KnRange columns) {
    for (int64_t j = columns.begin; j < columns.end; j += KN_PANEL) {
        KnInt4Panel panel = *p;
        panel.out += j;
        panel.columns = kn_min(KN_PANEL, columns.end - j);
        panel.w += j / KN_PANEL * p->blocks * BLOCK_BYTES;
        panel.w_scales += j * p->blocks;
        panel.bias = p->bias ? p->bias + j : NULL;
        kn_int4_panel(&panel);
    }
}

void kn_int4_matmul_cpu(KnTensor *out, const KnTensor *x, const KnTensor *x_scales,
                        const KnTensor *w, const KnTensor *w_scales, const KnTensor *bias) {
    int32_t *starts = kn_alloc(kn_numel(x_scales->shape) * sizeof *starts);
    KnInt4Panel p = {.out = kn_data(out),
                     .out_stride = out->shape.size[out->shape.ndim - 1],
                     .rows = x_scales->shape.size[0],
                     .blocks = x_scales->shape.size[1],
                     .x = kn_data(x),
                     .x_scales = kn_data(x_scales),
                     .starts = starts,
                     .w = kn_data(w),
                     .w_scales = kn_data(w_scales),
                     .bias = kn_data_or_null(bias)};
    for (int64_t i = 0; i < p.rows * p.blocks; i++)
        starts[i] = kn_nibble_start(p.x + i * KN_INT4_BLOCK);
#pragma omp parallel num_threads(kn_threads_for(kn_numel(w->shape) / 2 * (1 + p.rows / 4)))
    multiply_panels(&p, kn_my_share(p.out_stride, KN_PANEL));
    kn_free(starts);
}

static KnTensor *int4_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)extras;
    KnFrozenLinear *layer = (KnFrozenLinear *)self;
    KnTensor *rows = kn_frozen_input(layer, x), *out = kn_frozen_output(layer, x);
    int64_t n = kn_round_up(layer->in_features, KN_INT4_BLOCK);
    KnQuantized q = kn_quantize(kn_pad_matrix(rows, rows->shape.size[0], n), KN_INT4_BLOCK, 0);
    kn_launch_int4_matmul(out, q.codes, q.scales, kn_get_buffer(self, "codes"),
                          kn_get_buffer(self, "scales"), kn_dict_get(self->buffers, "bias"));
    return out;
}

KnModule *kn_int4_linear_new(const KnTensor *weight, const KnTensor *bias) {
    KnScope scope = kn_scope_open();
    KnModule *layer = kn_frozen_linear_new(sizeof(KnFrozenLinear), "Int4Linear", int4_forward,
                                           weight->shape, bias);
    KnInt4Weight packed = kn_pack_int4(weight);
    kn_register_buffer(layer, "codes", packed.codes);
    kn_register_buffer(layer, "scales", packed.scales);
    return kn_scope_return(scope, layer);
}

static KnModule *in_four_bits(KnModule *layer, const char *path, void *context) {
    (void)path, (void)context;
    return kn_is_linear(layer) ? kn_int4_linear_new(kn_get_parameter(layer, "weight"),
                                                    kn_dict_get(layer->parameters, "bias"))
                               : NULL;
}

int kn_int4_model(KnModule *model) {
    return kn_replace_layers(model, in_four_bits, NULL);
}
