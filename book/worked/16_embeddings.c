#include "embeddings.h"
#include "worked.h"

static const char *row(const KnTensor *t, int64_t i, const char *format, const char *separator) {
    return elements(kn_raw_select(t, 0, i), format, separator);
}

static void lookup(void) {
    KnTensor *weight = kn_tensor((float[]){0, 1, 2, 3, 4, 5}, KN_SHAPE(3, 2), KN_FLOAT32);
    KnTensor *ids = kn_tensor((int64_t[]){2, 0, 2}, KN_SHAPE(3), KN_INT64);
    KnTensor *out = kn_embedding(ids, kn_set_requires_grad(weight, true));

    says("out holds %s.", elements(out, "%g", ", "));
    kn_backward_with(out, kn_tensor((float[]){1, 2, 3, 4, 10, 20}, KN_SHAPE(3, 2), KN_FLOAT32));
    says("Row 0 gets (%s). Row 1 was never used, and gets (%s). Row 2 was used twice, and gets the "
         "sum, (%s)",
         row(weight->grad, 0, "%g", ", "), row(weight->grad, 1, "%g", ", "),
         row(weight->grad, 2, "%g", ", "));
}

static void sizes(void) {
    const double vocabulary = 50257, width = 768, context = 1024;
    says("it would be %.0f MB", 1e-6 * context * vocabulary * sizeof(float));
    says("saves GPT-2 %.1f million", 1e-6 * vocabulary * width);
    says("%.1f MB is the table's gradient", 1e-6 * 4096 * 128 * sizeof(float));
    says("Floats near 8,192 are %.3f apart", nextafterf(8192, INFINITY) - 8192);
}

static void sinusoids(void) {
    KnTensor *waves = kn_sinusoids(kn_arange(3), 4, 100);
    for (int p = 0; p < 3; p++)
        says("| %d | %s |", p, row(waves, p, "%.3f", " | "));
}

static KnTensor *turned(int64_t position) {
    KnTensor *waves = kn_sinusoids(kn_tensor(&position, KN_SCALAR, KN_INT64), 2, 100);
    return kn_rotary(kn_tensor((float[]){1, 0}, KN_SHAPE(2), KN_FLOAT32), waves);
}

static void rotary(void) {
    says("q · k is cos 2 = %.3f", kn_item(kn_matmul(turned(5), turned(3))));
    says("At 105 and 103 it is %.3f", kn_item(kn_matmul(turned(105), turned(103))));
}

void work(void) {
    lookup();
    sizes();
    sinusoids();
    rotary();
}
