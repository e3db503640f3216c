#include "costs.h"
#include "kernels.h"

// The products of one training step of module 09's network, 784-256-128-10, on 128 images.
enum { BATCH = 128, LAYERS = 3 };
static const int64_t widths[LAYERS + 1] = {784, 256, 128, 10};

typedef void Product(KnTensor *out, const KnTensor *a, const KnTensor *b);

// The definition, loop for loop: i, j, then k.
static void textbook_product(KnTensor *out, const KnTensor *a, const KnTensor *b) {
    float *c = kn_data(out);
    const float *x = kn_data(a), *y = kn_data(b);
    for (int64_t i = 0; i < out->shape.size[0]; i++)
        for (int64_t j = 0; j < out->shape.size[1]; j++) {
            float sum = 0;
            for (int64_t k = 0; k < a->shape.size[1]; k++)
                sum += x[i * a->strides[0] + k * a->strides[1]] *
                       y[k * b->strides[0] + j * b->strides[1]];
            *c++ = sum;
        }
}

// The same sums in the order i, k, then j, whatever the strides are.
static void row_product(KnTensor *out, const KnTensor *a, const KnTensor *b) {
    float *c = kn_data(out);
    const float *x = kn_data(a), *y = kn_data(b);
    int64_t n = out->shape.size[1], across = b->strides[1];
    kn_fill_cpu(out, 0);
    for (int64_t i = 0; i < out->shape.size[0]; i++)
        for (int64_t k = 0; k < a->shape.size[1]; k++) {
            float *restrict row = c + i * n;
            float weight = x[i * a->strides[0] + k * a->strides[1]];
            for (int64_t j = 0; j < n; j++)
                row[j] += weight * y[k * b->strides[0] + j * across];
        }
}

static void kernel_product(KnTensor *out, const KnTensor *a, const KnTensor *b) {
    kn_matmul_cpu(out, a, b, false);
}

static void multiply(Product *product, const KnTensor *a, const KnTensor *b) {
    product(kn_empty(KN_SHAPE(a->shape.size[0], b->shape.size[1]), KN_FLOAT32, KN_CPU), a, b);
}

// Layer l maps values[l] to values[l + 1]. A gradient has the shape of its value.
static void step(Product *product, KnTensor *const *values, KnTensor *const *weights) {
    for (int l = 0; l < LAYERS; l++) {
        multiply(product, values[l], kn_raw_transpose(weights[l], 0, 1));
        multiply(product, kn_raw_transpose(values[l + 1], 0, 1), values[l]);
        if (l > 0)
            multiply(product, values[l + 1], weights[l]);
    }
}

static void measure_products(const char *name, Product *product) {
    KnTensor *values[LAYERS + 1], *weights[LAYERS];
    for (int l = 0; l <= LAYERS; l++)
        values[l] = kn_rand(KN_SHAPE(BATCH, widths[l]));
    for (int l = 0; l < LAYERS; l++)
        weights[l] = kn_rand(KN_SHAPE(widths[l + 1], widths[l]));
    KnTensor *transposed = kn_raw_transpose(weights[0], 0, 1), *plain = kn_raw_clone(transposed);
    MEASURE(kn_scope_format("%s: b row-major", name), multiply(product, values[0], plain));
    MEASURE(kn_scope_format("%s: b transposed", name), multiply(product, values[0], transposed));
    MEASURE(kn_scope_format("%s: one training step", name), step(product, values, weights));
}

int main(void) {
    KnTensor *x = kn_rand(KN_SHAPE(1000, 1000)), *y = kn_rand(KN_SHAPE(1000, 1000));
    KnTensor *row = kn_rand(KN_SHAPE(1000)), *one = kn_ones(KN_SCALAR);
    KnTensor *pairs = kn_raw_reshape(x, KN_SHAPE(-1, 2)), *pair = kn_ones(KN_SHAPE(2));
    MEASURE("add two scalars", kn_raw_zip(KN_ADD, one, one));
    MEASURE("add two matrices", kn_raw_zip(KN_ADD, x, y));
    MEASURE("add a row to a matrix", kn_raw_zip(KN_ADD, x, row));
    MEASURE("add a transposed matrix", kn_raw_zip(KN_ADD, x, kn_raw_transpose(y, 0, 1)));
    MEASURE("add (500000, 2) and (2)", kn_raw_zip(KN_ADD, pairs, pair));
    MEASURE("exp", kn_raw_map(KN_EXP, x, 0));
    MEASURE("sum each row", kn_raw_reduce(KN_SUM, x, KN_DIMS(1), false));
    measure_products("i, j, k", textbook_product);
    measure_products("i, k, j", row_product);
    measure_products("kn_matmul_cpu", kernel_product);
}
