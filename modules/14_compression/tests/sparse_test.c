#include "gradients.h"
#include "models.h"

#define int32s(...) LISTED(KN_INT32, KN_SHAPE(KN_COUNT(double, __VA_ARGS__)), __VA_ARGS__)

static KnCsr pictured(void) {
    given("the matrix is [[0, 5, 0, 7], [0, 0, 0, 0], [2, 0, 0, 0]]");
    return (KnCsr){floats(KN_SHAPE(3), 5, 7, 2), int32s(1, 3, 0), int32s(0, 2, 2, 3)};
}

static KnTensor *draw_sparse(int64_t rows, int64_t columns) {
    KnTensor *matrix =
        writable(draw_tensor(.shape = KN_SHAPE(rows, columns), .layout = NO_REPEATS));
    int zeros_in_four = draw_int(0, 4);
    for (int64_t i = 0; i < rows * columns; i++)
        if (draw_int(0, 3) < zeros_in_four)
            set(matrix, i, 0);
    return shown("matrix", matrix);
}

EXAMPLE(csr, "an empty row starts where the next does, NaN is stored, and -0 is not") {
    KnTensor *matrix = floats(KN_SHAPE(3, 4), 0, 5, 0, NAN, 0, -0.0, 0, 0, -2, 0, 0, 0);
    KnCsr csr = kn_to_csr(shown("matrix", matrix));
    expect_tensor(csr.values, floats(KN_SHAPE(3), 5, NAN, -2));
    expect_tensor(csr.columns, int32s(1, 3, 0));
    expect_tensor(csr.row_starts, int32s(0, 2, 2, 3));
}

static void expect_invalid(KnTensor *values, KnTensor *columns, KnTensor *row_starts) {
    forget_given();
    given("the shape is (3, 4)");
    KnCsr csr = {values ? shown("values", values) : NULL,
                 columns ? shown("columns", columns) : NULL,
                 row_starts ? shown("row_starts", row_starts) : NULL};
    expect_bool(kn_csr_is_valid(csr, KN_SHAPE(3, 4)), false);
}

EXAMPLE(csr, "tensors that would send the product astray are not valid") {
    KnCsr good = pictured();
    expect_bool(kn_csr_is_valid(good, KN_SHAPE(3, 4)), true);
    hint("indices-trusted");
    expect_bool(kn_csr_is_valid(good, KN_SHAPE(3, 4, 1)), false);
    KnTensor *columns[] = {int32s(1, 4, 0),
                           int32s(1, 3, -1),
                           int32s(3, 1, 0),
                           int32s(1, 1, 0),
                           int32s(1, 3),
                           ints(KN_SHAPE(3), 1, 3, 0),
                           NULL};
    KnTensor *starts[] = {int32s(1, 2, 2, 3),
                          int32s(0, 2, 2, 2),
                          int32s(0, 2, 1, 3),
                          int32s(0, 9, 9, 3),
                          int32s(0, -1, 2, 3),
                          int32s(0, 2, 3),
                          NULL};
    for (int i = 0; i < 7; i++) {
        expect_invalid(good.values, columns[i], good.row_starts);
        expect_invalid(good.values, int32s(0, 1, 2), starts[i]);
    }
    expect_invalid(NULL, good.columns, good.row_starts);
    expect_invalid(int32s(5, 7, 2), good.columns, good.row_starts);
    expect_invalid(counting(KN_SHAPE(3, 1)), good.columns, good.row_starts);
}

EXAMPLE(csr, "no copy of the dense matrix is left") {
    KnTensor *matrix = kn_raw_transpose(kn_zeros(KN_SHAPE(50, 50)), 0, 1);
    int64_t before = live_bytes();
    kn_to_csr(matrix);
    expect_no_leftovers(before, 204);
}

EXAMPLE(csr, "only a float32 matrix will do") {
    expect_failure(kn_to_csr(counting(KN_SHAPE(4))), "");
    expect_failure(kn_to_csr(ints(KN_SHAPE(1, 1), 1)), "");
}

TORCH(csr, "csr", "it matches Tensor.to_sparse_csr") {
    KnCsr csr = kn_to_csr(torch_input("matrix"));
    expect_torch(csr.values, "out");
    expect_torch(kn_cast(csr.columns, KN_INT64), "out_columns");
    expect_torch(kn_cast(csr.row_starts, KN_INT64), "out_starts");
}

SEEDED(csr, "the entries rebuild the matrix") {
    int64_t rows = draw_int(0, 5), columns = draw_int(0, 6);
    KnTensor *matrix = draw_sparse(rows, columns);
    KnTensor *rebuilt = writable(filled(matrix->shape, KN_FLOAT32, 0));
    KnCsr csr = kn_to_csr(matrix);
    expect_bool(kn_csr_is_valid(csr, matrix->shape), true);
    for (int64_t j = 0; j < rows; j++)
        for (int e = (int)get(csr.row_starts, j); e < get(csr.row_starts, j + 1); e++)
            set(rebuilt, j * columns + (int)get(csr.columns, e), get(csr.values, e));
    expect_tensor(rebuilt, matrix);
    expect_int(emit("columns", csr.columns)->device, matrix->device);
}

static KnTensor *product(const KnTensor *x, KnCsr w, const KnTensor *bias) {
    KnShape shape = KN_SHAPE(x->shape.size[0], w.row_starts->shape.size[0] - 1);
    KnTensor *out = writable(filled(shape, KN_FLOAT32, NAN));
    kn_sparse_matmul_cpu(out, x, w.values, w.columns, w.row_starts, bias);
    return out;
}

EXAMPLE(sparse_matmul, "only stored entries count, and an empty row gives its bias") {
    KnTensor *x = shown("x", floats(KN_SHAPE(1, 4), 1, 2, NAN, 4));
    KnTensor *out = product(x, pictured(), shown("bias", floats(KN_SHAPE(3), 100, 200, 300)));
    expect_tensor(out, floats(KN_SHAPE(1, 3), 138, 200, 302));
}

EXAMPLE(sparse_matmul, "a matrix of a billion zeros and one 2 is never made dense") {
    enum { SIZE = 32000 };
    KnCsr w = {floats(KN_SHAPE(1), 2), int32s(5), kn_full(KN_SHAPE(SIZE + 1), 1, KN_INT32, KN_CPU)};
    set(w.row_starts, 0, 0);
    KnTensor *out = kn_empty(KN_SHAPE(SIZE), KN_FLOAT32, KN_CPU);
    kn_sparse_matmul_cpu(out, kn_ones(KN_SHAPE(1, SIZE)), w.values, w.columns, w.row_starts, NULL);
    expect_number(get(out, 0), 2);
    expect_number(get(out, SIZE - 1), 0);
}

SEEDED(sparse_matmul, "it equals the dense product, for few rows and for many") {
    use_device(KN_CPU);
    static const int many[] = {64, 17, 67, 135};
    int64_t rows = case_number() % 10 == 9 ? many[case_number() / 10] : draw_int(0, 8);
    int64_t out = draw_int(1, 1 + case_number()), in = draw_int(1, rows > 8 ? 5 : 19);
    use_threads(case_number() >= SEEDED_CASES - 2 ? 2 : 1);
    KnTensor *matrix = draw_sparse(out, in), *bias = draw_bias(out);
    KnTensor *x = shown("x", draw_tensor(.shape = KN_SHAPE(rows, in), .layout = ROW_MAJOR));
    KnTensor *result = product(x, kn_to_csr(matrix), bias ? copy_of(bias) : NULL);
    expect_tensor(emit("out", result), kn_linear(x, matrix, bias));
}

EXAMPLE(sparse_layer, "the layer has its own copy of the three tensors") {
    KnCsr csr = pictured();
    KnModule *layer = kn_sparse_linear_new(csr, KN_SHAPE(3, 4), NULL);
    expect_frozen(layer, "SparseLinear", 3);
    given("the caller's three are overwritten once the layer is made");
    spoil(csr.values);
    spoil(csr.columns);
    spoil(csr.row_starts);
    expect_tensor(kn_get_buffer(layer, "columns"), int32s(1, 3, 0));
    expect_tensor(kn_get_buffer(layer, "row_starts"), int32s(0, 2, 2, 3));
    expect_tensor(kn_forward(layer, counting(KN_SHAPE(4))), floats(KN_SHAPE(3), 26, 0, 0));
}

EXAMPLE(sparse_layer, "a model that is pruned by 90% keeps a tenth of each weight") {
    KnModule *model = two_layers(10, 10, 3);
    expect_int(kn_prune_model(model, 0.9), 2);
    expect_shape(kn_get_buffer(model, "0.values")->shape, KN_SHAPE(10));
    expect_shape(kn_get_buffer(model, "2.0.values")->shape, KN_SHAPE(3));
}

EXAMPLE(sparse_layer, "a weight that is pruned is not stored, even if it is infinite") {
    KnTensor *weight = shown("weight", floats(KN_SHAPE(1, 2), INFINITY, -INFINITY));
    given("amount = 0.5");
    KnModule *model = kn_sequential_new(KN_MODULES(linear_of(weight, NULL)));
    kn_prune_model(model, 0.5);
    hint("pruned-by-multiplying");
    expect_tensor(kn_get_buffer(model, "0.values"), floats(KN_SHAPE(1), -INFINITY));
}

EXAMPLE(sparse_layer, "tensors of another matrix, and an x that needs a gradient, fail") {
    KnCsr csr = pictured();
    expect_failure(kn_sparse_linear_new(csr, KN_SHAPE(3, 3), NULL), "");
    KnModule *layer = kn_sparse_linear_new(csr, KN_SHAPE(3, 4), NULL);
    expect_failure(kn_forward(layer, leaf(counting(KN_SHAPE(4)))), "");
}

SEEDED(sparse_layer, "a pruned layer is kn_linear with the masked weight") {
    int64_t out = draw_size(), in = draw_size();
    KnTensor *weight = draw_sparse(out, in), *bias = draw_bias(out);
    KnTensor *x = shown("x", draw_tensor(.shape = draw_rows_of(in)));
    double amount = draw_int(0, 4) / 4.0;
    given("amount = %g", amount);
    KnModule *model = kn_sequential_new(KN_MODULES(linear_of(weight, bias)));
    kn_prune_model(model, amount);
    expect_tensor(emit("out", kn_forward(model, x)),
                  kn_linear(x, kn_mul(weight, kn_magnitude_mask(weight, amount)), bias));
}
