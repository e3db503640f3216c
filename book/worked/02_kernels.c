#include "kernels.h"
#include "worked.h"

static KnTensor *counting(KnShape shape) {
    return kn_raw_reshape(kn_cast(kn_arange(kn_numel(shape)), KN_FLOAT32), shape);
}

static const char *row(const KnTensor *t, int i) {
    return elements(kn_raw_select(t, 0, i), "%g", " ");
}

static void layer(void) {
    KnTensor *x = kn_tensor((float[]){1, 2, 3}, KN_SHAPE(1, 3), KN_FLOAT32);
    KnTensor *w = kn_tensor((float[]){1, 0, 0, 1, 10, 10}, KN_SHAPE(3, 2), KN_FLOAT32);
    KnTensor *bias = kn_tensor((float[]){-1, -40}, KN_SHAPE(2), KN_FLOAT32);
    KnTensor *sums = kn_raw_zip(KN_ADD, kn_raw_matmul(x, w), bias);
    KnTensor *y = kn_raw_zip(KN_MAXIMUM, sums, kn_zeros(KN_SCALAR));

    says("The product is (%s), adding the vector gives (%s)",
         elements(kn_raw_matmul(x, w), "%g", ", "), elements(sums, "%g", ", "));
    says("by 0 leaves (%s)", elements(y, "%g", ", "));
    says("+ 2 × ( %s) = %s", row(w, 1), row(kn_raw_matmul(x, w), 0));
}

static void broadcasting(void) {
    KnTensor *column = kn_tensor((float[]){10, 20}, KN_SHAPE(2, 1), KN_FLOAT32);
    KnTensor *table =
        kn_raw_zip(KN_ADD, column, kn_tensor((float[]){1, 2, 5}, KN_SHAPE(3), KN_FLOAT32));
    says("%s %s %s fails",
         kn_shape_text(kn_broadcast_shapes("book", KN_SHAPE(2, 3), KN_SHAPE(3))).text,
         kn_shape_text(table->shape).text,
         kn_shape_text(kn_broadcast_shapes("book", KN_SHAPE(5, 1, 4), KN_SHAPE(3, 1))).text);
    says("are added: %s and %s]", row(table, 0), row(table, 1));
}

// The positions in its storage that run number `run` of the walk visits in operand k.
static const char *visited(KnOperands operands, int run, int k) {
    KnIterator it = kn_iterate(operands);
    for (int i = 0; i <= run; i++)
        HOLDS(kn_next_run(&it));
    int64_t first = (float *)it.data[k] - (float *)kn_data(operands.at[k]), step = it.step[k];
    return integers((int64_t[]){first, first + step, first + 2 * step}, 3);
}

static void twice(KnTensor *out, const KnTensor *x) {
    for (KnIterator it = kn_iterate(KN_OPERANDS(out, x)); kn_next_run(&it);) {
        float *to = it.data[0];
        const float *from = it.data[1];
        for (int64_t i = 0; i < it.length; i++)
            to[i * it.step[0]] = 2 * from[i * it.step[1]];
    }
}

static void runs(void) {
    KnTensor *out = kn_zeros(KN_SHAPE(2, 3)), *a = kn_raw_transpose(counting(KN_SHAPE(3, 2)), 0, 1);
    KnOperands all = KN_OPERANDS(out, a, kn_zeros(KN_SHAPE(3)));
    says("Run 0 visits positions %s of out and %s of a; run 1 visits %s and %s; both visit %s of b",
         visited(all, 0, 0), visited(all, 0, 1), visited(all, 1, 0), visited(all, 1, 1),
         visited(all, 1, 2));
    twice(out, a);
    HOLDS(kn_at(out, KN_INDEX(0, 2)) == 2 * kn_at(a, KN_INDEX(0, 2)));
}

static void merging(void) {
    KnTensor *x = kn_zeros(KN_SHAPE(2, 3, 4));
    KnLayout layout = {x->shape, .count = 2};
    kn_broadcast_strides(x, x->shape, layout.strides[0]);
    kn_broadcast_strides(kn_zeros(KN_SHAPE(4)), x->shape, layout.strides[1]);
    KnLayout merged = kn_merge_dims(layout);
    says("| strides | (%s) | (%s) |", integers(layout.strides[0], 3),
         integers(layout.strides[1], 3));
    says("| merged to %s | (%s) | (%s) |", kn_shape_text(merged.shape).text,
         integers(merged.strides[0], 2), integers(merged.strides[1], 2));
    says("one run of %d. With the bias it is %d runs of %d", (int)kn_iterate(KN_OPERANDS(x)).length,
         (int)merged.shape.size[0], (int)merged.shape.size[1]);
}

static void odometer(void) {
    const KnTensor *x = counting(KN_SHAPE(2, 4, 10));
    KnTensor view = *x; // change its shape or strides, and pass &view to kn_iterate
    view.shape = KN_SHAPE(2, 3, 4);
    const char *starts = "start";
    for (KnIterator it = kn_iterate(KN_OPERANDS(&view)); kn_next_run(&it);)
        starts = kn_scope_format("%s %g", starts, *(float *)it.data[0]);
    says("with strides (%s), in which", integers(view.strides, 3));
    says("%s", starts);
}

static void reductions(void) {
    KnTensor *x = counting(KN_SHAPE(2, 3));
    says("across and end as %s; along columns they repeat down and end as %s]",
         elements(kn_raw_reduce(KN_SUM, x, KN_DIMS(1), true), "%g", " and "),
         elements(kn_raw_reduce(KN_SUM, x, KN_DIMS(0), true), "%g", ", "));
    KnTensor *scores = kn_tensor((float[]){1, 7, 3, 9, 2, 9}, KN_SHAPE(2, 3), KN_FLOAT32);
    says("(9, 2, 9) it gives (%s)", elements(kn_argmax(scores, 1, false), "%g", ", "));
}

static void rounding(void) {
    float total = 0, full = 1, large = 1e8F;
    for (int i = 0; i < 1000000; i++)
        total += 0.1F;
    says("come to %d,%03d", (int)total / 1000, (int)total % 1000);
    while (full + 1 != full)
        full *= 2;
    says("2²⁴ = %d,%03d,%03d", (int)full / 1000000, (int)full / 1000 % 1000, (int)full % 1000);
    says("(1e8 + 1) - 1e8 is %g, and (1e8 - 1e8) + 1 is %g", (large + 1) - 1e8F,
         (large - 1e8F) + 1);
}

static void moves(void) {
    KnTensor *x = kn_tensor((float[]){10, 11, 12, 20, 21, 22}, KN_SHAPE(2, 3), KN_FLOAT32);
    KnTensor *index = kn_tensor((int64_t[]){2, 0, 1, 1}, KN_SHAPE(2, 2), KN_INT64);
    KnTensor *source = kn_raw_map(KN_ADD_SCALAR, counting(KN_SHAPE(2, 2)), 1);
    KnTensor *picked = kn_raw_gather(x, 1, index), *added = kn_zeros(x->shape);
    KnTensor *vector = kn_raw_select(index, 0, 0);
    KnTensor *letters = kn_tensor("abcdef", KN_SHAPE(3, 2), KN_UINT8);
    const char *chosen = kn_data(kn_raw_index_select(letters, 0, vector));
    kn_launch_scatter_add(added, 1, index, source);
    for (int i = 0; i < 2; i++, chosen += 2) {
        says("%s %s %s", row(x, i), row(index, i), row(picked, i));
        says("%s %s %s", row(source, i), row(index, i), row(added, i));
        says("%s %c %c", row(kn_spread_index(vector, letters->shape, 0), i), chosen[0], chosen[1]);
    }
    KnTensor *joined = kn_raw_cat(KN_TENSORS(x, kn_zeros(KN_SHAPE(2, 1))), 1);
    says("(2, 3) and (2, 1) along dim 1 give %s", kn_shape_text(joined->shape).text);
}

static float dot(const float *row, const float *column, int n) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int k = 0; k < n; k++)
        sum += row[k] * column[k];
    return sum;
}

static void product(KnShape a, KnShape b, const char *kernel_sees) {
    says("| %s × %s | %s | %s |", kn_shape_text(a).text, kn_shape_text(b).text, kernel_sees,
         kn_shape_text(kn_raw_matmul(kn_ones(a), kn_ones(b))->shape).text);
}

static void products(void) {
    KnTensor *v = counting(KN_SHAPE(6));
    HOLDS(dot(kn_data(v), kn_data(v), 6) == kn_item(kn_raw_matmul(v, v)));
    product(KN_SHAPE(5, 2, 3), KN_SHAPE(3, 4), "(5, 2, 3) × (5, 3, 4)");
    product(KN_SHAPE(3), KN_SHAPE(3, 4), "(1, 3) × (3, 4)");
    product(KN_SHAPE(5, 2, 3), KN_SHAPE(3), "(5, 2, 3) × (5, 3, 1)");
    product(KN_SHAPE(3), KN_SHAPE(3), "(1, 3) × (3, 1)");
}

void work(void) {
    layer();
    broadcasting();
    runs();
    merging();
    odometer();
    reductions();
    rounding();
    moves();
    products();
}
