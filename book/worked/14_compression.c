#include "compression.h"
#include "profiling.h"
#include "worked.h"

#define FLOATS(shape, ...) kn_tensor((float[]){__VA_ARGS__}, shape, KN_FLOAT32)

static double megabytes(KnModule *model) {
    const KnDict *state = kn_state_dict(model);
    double bytes = 0;
    for (int i = 0; i < state->count; i++)
        bytes += (double)kn_touched_bytes(state->entries[i].value);
    return bytes / 1e6;
}

static double distance(const KnTensor *a, const KnTensor *b) {
    KnTensor *gap = kn_raw_zip(KN_SUB, a, b);
    return sqrt(kn_item(kn_raw_reduce(KN_SUM, kn_raw_zip(KN_MUL, gap, gap), KN_ALL_DIMS, false)));
}

static void one_call(void) {
    KnModule *model = kn_sequential_new(KN_MODULES(kn_linear_new(768, 256, false)));
    kn_set_grad_enabled(false);
    kn_quantize_model(model, KN_DEFAULT_BLOCK); // 8-bit integers in place of floats
    KnTensor *y = kn_forward(model, kn_randn(KN_SHAPE(1, 768)));

    says("%.2f MB have become %.2f MB", 4e-6 * 768 * (double)kn_numel(y->shape), megabytes(model));
}

static void errors(void) {
    KnTensor *x = kn_randn(KN_SHAPE(8, 256)), *weight = kn_randn(KN_SHAPE(128, 256));
    KnTensor *exact = kn_linear(x, weight, NULL);
    double size = distance(exact, kn_zeros(KN_SCALAR));
    KnModule *int8 = kn_quantized_linear_new(weight, NULL, KN_DEFAULT_BLOCK);
    HOLDS(distance(kn_forward(int8, x), exact) < 0.01 * size);
    double int4 = distance(kn_forward(kn_int4_linear_new(weight, NULL), x), exact) / size;
    HOLDS(int4 > 0.08 && int4 < 0.09);
}

static void halves(void) {
    uint16_t pi = kn_float_to_bfloat16((float)M_PI);
    says("π is `0x%x`, and `0x%x` is %.6f", kn_bits_of((float)M_PI), pi, kn_bfloat16_to_float(pi));
    says("is even → 0x%x", kn_float_to_bfloat16(kn_float_of(0x3f808000)));
    says("is odd → 0x%x", kn_float_to_bfloat16(kn_float_of(0x3f818000)));
    int largest = (int)kn_float16_to_float(0x7bff);
    says("from 2^%g to %d,%d", log2f(kn_float16_to_float(0x0400)), largest / 1000, largest % 1000);
}

static void eight_bits(void) {
    KnQuantized q = kn_quantize(FLOATS(KN_SHAPE(1, 4), 0.5F, -2.54F, 0.013F, -0.055F), 4, 0);
    KnTensor *back = kn_raw_zip(KN_MUL, kn_cast(q.codes, KN_FLOAT32), q.scales);
    says("| code | %s | | code × scale | %s |", elements(q.codes, "%g", " | "),
         elements(back, "%g", " | "));
    says("2.54 / 127 = %g", kn_item(q.scales));
    says("take %g bits for each weight, and one scale for a row of 768 takes %.2f",
         8 + 32.0 / KN_DEFAULT_BLOCK, 8 + 32.0 / 768);

    float out, w_scales[2][KN_PANEL] = {{2}, {10}};
    int8_t w[2][KN_PANEL * 4] = {{1, 0, -1, 2}, {2, 2, 2, -1}};
    kn_int8_panel_plain(&(KnInt8Panel){
        &out, 1, 1, 1, .n = 8, .block = 4, .x = (int8_t[]){1, 2, 3, 4, 1, 1, 1, 1},
        .x_scales = (float[]){0.5F, 1}, .w = (int8_t *)w, .w_scales = (float *)w_scales});
    says("6 × 0.5 × 2 + 5 × 1 × 10 = %g", out);
}

static void pruning(void) {
    KnModule *first = kn_linear_new(2, 3, false), *second = kn_linear_new(3, 1, false);
    KnTensor *w =
        kn_register_parameter(first, "weight", FLOATS(KN_SHAPE(3, 2), 0, -3, 2, 2, 5, -5));
    kn_register_parameter(second, "weight", FLOATS(KN_SHAPE(1, 3), 7, 8, 9));
    const float *squares = kn_data(kn_raw_reduce(KN_SUM, kn_mul(w, w), KN_DIMS(1), false));
    says("squared lengths are %g, %g and %g", squares[0], squares[1], squares[2]);
    kn_prune_neurons(first, second, 1.0 / 3);
    says("→ %s %s", elements(kn_raw_select(kn_get_parameter(first, "weight"), 0, 1), "%g", " "),
         elements(kn_get_parameter(second, "weight"), "%g", " "));

    KnCsr csr = kn_to_csr(FLOATS(KN_SHAPE(3, 4), 0, 5, 0, 7, 0, 0, 0, 0, 2, 0, 0, 0));
    says("values %s", elements(csr.values, "%g", " "));
    says("columns %s", elements(csr.columns, "%g", " "));
    says("row_starts %s", elements(csr.row_starts, "%g", " "));
}

static void distillation(void) {
    KnTensor *teacher = FLOATS(KN_SHAPE(1, 2), logf(9), 0);
    double loss = kn_item(kn_distillation_loss(kn_zeros(teacher->shape), teacher, NULL, 2, 1));
    says("{0.5} = %.3f", loss / 4);
}

static void four_bits(void) {
    uint8_t codes[KN_INT4_BLOCK];
    float scale =
        kn_bfloat16_to_float(kn_int4_block(codes, (float[KN_INT4_BLOCK]){1, 4, 0.3F, -3.1F}));
    KnTensor *stored = kn_cast(kn_tensor(codes, KN_SHAPE(4), KN_UINT8), KN_FLOAT32);
    KnTensor *rounded = kn_add_scalar(stored, -8);
    says("rounded | %s | | the code, 8 more | %s | | it stands for | %s |",
         elements(rounded, "%g", " | "), elements(stored, "%g", " | "),
         elements(kn_mul_scalar(rounded, scale), "%g", " | "));
    says("the scale is %g", scale);
    KnInt4Weight packed = kn_pack_int4(kn_ones(KN_SHAPE(32, 32)));
    says("a weight takes %g bits",
         8.0 * (double)(kn_touched_bytes(packed.codes) + kn_touched_bytes(packed.scales)) / 1024);
}

static void low_rank(void) {
    int whole = 256 * 784, thin = 32 * (256 + 784);
    says("%d,%d weights become %d,%d", whole / 1000, whole % 1000, thin / 1000, thin % 1000);

    KnTensor *a = FLOATS(KN_SHAPE(2, 2), 2, 1, 1, 2);
    const float *s = kn_data(kn_svd(a).s);
    says("Its singular values are %.3g and %.3g", s[0], s[1]);
    KnModule *layer = kn_low_rank_linear_new(a, NULL, 1);
    KnTensor *nearest = kn_forward(layer, FLOATS(a->shape, 1, 0, 0, 1));
    says("has %.3g everywhere, and its error is %.3g", kn_at(nearest, (int64_t[]){0, 1}),
         distance(nearest, a));

    kn_launch_jacobi(a, 2);
    says("become (%s) and (%s)", elements(kn_raw_select(a, 0, 0), "%.2f", ", "),
         elements(kn_raw_select(a, 0, 1), "%.2f", ", "));
    KnTensor *rows = FLOATS(KN_SHAPE(2, 2), 3, 4, 1, 0);
    kn_launch_orthonormalize(rows);
    says("the first becomes (%s)", elements(kn_raw_select(rows, 0, 0), "%.3g", ", "));
    says("scales to (%s)", elements(kn_raw_select(rows, 0, 1), "%.3g", ", "));
}

void work(void) {
    one_call();
    errors();
    halves();
    eight_bits();
    pruning();
    distillation();
    four_bits();
    low_rank();
}
