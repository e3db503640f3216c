#include "matmul.h"

// One matrix of a batch: element (i, j) is at data[i * down + j * across].
typedef struct {
    float *data;
    int64_t rows, columns, down, across;
} Matrix;

static Matrix matrix_at(const KnTensor *t, const KnIterator *batch, int operand, int64_t i) {
    int d = t->shape.ndim - 2;
    return (Matrix){(float *)batch->data[operand] + i * batch->step[operand], t->shape.size[d],
                    t->shape.size[d + 1], t->strides[d], t->strides[d + 1]};
}

// Each element of c is a row of a times a column of b. Fast when those are contiguous.
static void add_dot_products(Matrix c, Matrix a, Matrix b) {
    for (int64_t i = 0; i < c.rows; i++)
        for (int64_t j = 0; j < c.columns; j++) {
            const float *row = a.data + i * a.down, *column = b.data + j * b.across;
            float sum = 0;
#pragma omp simd reduction(+ : sum)
            for (int64_t k = 0; k < a.columns; k++)
                sum += row[k] * column[k];
            c.data[i * c.down + j * c.across] += sum;
        }
}

// Each row of c is a weighted sum of the rows of b. Fast when those are contiguous.
static void add_scaled_rows(Matrix c, Matrix a, Matrix b) {
    for (int64_t i = 0; i < c.rows; i++)
        for (int64_t k = 0; k < a.columns; k++) {
            float *restrict to = c.data + i * c.down;
            const float *from = b.data + k * b.down;
            float weight = a.data[i * a.down + k * a.across];
            for (int64_t j = 0; j < c.columns; j++)
                to[j * c.across] += weight * from[j * b.across];
        }
}

// A view on the stack of each matrix's first element.
static KnTensor corners(const KnTensor *t) {
    KnTensor view = *t;
    view.shape.ndim -= 2;
    return view;
}

void kn_matmul_cpu(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate) {
    if (!accumulate)
        kn_fill_cpu(out, 0);
    KnTensor cs = corners(out), as = corners(a), bs = corners(b);
    for (KnIterator it = kn_iterate(KN_OPERANDS(&cs, &as, &bs)); kn_next_run(&it);)
        for (int64_t i = 0; i < it.length; i++) {
            Matrix left = matrix_at(a, &it, 1, i), right = matrix_at(b, &it, 2, i);
            bool dots = left.across == 1 && right.down == 1;
            (dots ? add_dot_products : add_scaled_rows)(matrix_at(out, &it, 0, i), left, right);
        }
}

static KnShape with_matrix(KnShape batch, int64_t rows, int64_t columns) {
    batch.size[batch.ndim++] = rows;
    batch.size[batch.ndim++] = columns;
    return batch;
}

static KnTensor *multiply_matrices(const KnTensor *a, const KnTensor *b) {
    int64_t m = a->shape.size[a->shape.ndim - 2], n = b->shape.size[b->shape.ndim - 1];
    KnShape batch = kn_broadcast_shapes("matmul", corners(a).shape, corners(b).shape);
    KnTensor *out = kn_empty(with_matrix(batch, m, n), KN_FLOAT32, a->device);
    kn_launch_matmul(out, kn_raw_expand(a, with_matrix(batch, -1, -1)),
                     kn_raw_expand(b, with_matrix(batch, -1, -1)), false);
    return out;
}

KnTensor *kn_raw_matmul(const KnTensor *a, const KnTensor *b) {
    kn_require_float("matmul", "a", a);
    kn_require_float("matmul", "b", b);
    int a_ndim = a->shape.ndim, b_ndim = b->shape.ndim;
    kn_require(a_ndim > 0 && b_ndim > 0 &&
                   a->shape.size[a_ndim - 1] == b->shape.size[b_ndim == 1 ? 0 : b_ndim - 2],
               "matmul", "cannot multiply %s by %s", kn_shape_text(a->shape).text,
               kn_shape_text(b->shape).text);
    KnTensor *out = multiply_matrices(a_ndim == 1 ? kn_raw_unsqueeze(a, 0) : a,
                                      b_ndim == 1 ? kn_raw_unsqueeze(b, 1) : b);
    if (a_ndim == 1)
        out = kn_raw_select(out, -2, 0);
    return b_ndim == 1 ? kn_raw_select(out, -1, 0) : out;
}
