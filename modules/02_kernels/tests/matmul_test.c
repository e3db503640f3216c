#include "samples.h"

static KnShape of_matrices(KnShape batch, int64_t rows, int64_t columns) {
    batch.size[batch.ndim] = rows;
    batch.size[batch.ndim + 1] = columns;
    batch.ndim += 2;
    return batch;
}

// Adds to each element of `want` its row of a times its column of b. The batches broadcast.
static KnTensor *plus_product(KnTensor *want, const KnTensor *a, const KnTensor *b) {
    KnShape batch = want->shape;
    batch.ndim -= 2;
    int64_t m = batch.size[batch.ndim], n = batch.size[batch.ndim + 1];
    int64_t depth = a->shape.size[a->shape.ndim - 1];
    KnShape left = of_matrices(batch, m, depth), right = of_matrices(batch, depth, n);
    for (int64_t i = 0; depth > 0 && i < elements(want->shape); i++) {
        int64_t row = number_under(a->shape, left, i / n * depth);
        int64_t column = number_under(b->shape, right, i / (m * n) * depth * n + i % n);
        double sum = get(want, i);
        for (int64_t k = 0; k < depth; k++)
            sum += get(a, row + k) * get(b, column + k * n);
        set(want, i, sum);
    }
    return want;
}

// M, K and N. In a few cases one of them is 0.
static KnShape draw_sizes(void) {
    KnShape sizes = {.ndim = 3};
    for (int d = 0; d < 3; d++)
        sizes.size[d] = draw_int(1, case_number() < 8 ? 2 : 4);
    if (case_number() >= 34)
        sizes.size[case_number() % 3] = 0;
    return sizes;
}

static KnShape draw_batch(void) {
    KnShape batch = {.ndim = draw_int(0, case_number() < 6 ? 0 : case_number() < 24 ? 2 : 3)};
    for (int d = 0; d < batch.ndim; d++)
        batch.size[d] = draw_int(1, batch.ndim < 3 ? 3 : 2);
    if (batch.ndim > 0 && case_number() / 2 == 16)
        batch.size[0] = 0;
    return batch;
}

// matmul

EXAMPLE(matmul, "each element is a row of a times a column of b, whatever out held") {
    KnTensor *a = shown("a", floats(KN_SHAPE(2, 3), 1, 2, 3, 4, 5, 6));
    KnTensor *b = shown("b", floats(KN_SHAPE(3, 2), 1, 0, 0, 1, 10, 10));
    KnTensor *out = shown("out", unwritten(KN_SHAPE(2, 2)));
    kn_matmul_cpu(out, a, b, false);
    suspect("out-not-cleared", filled(KN_SHAPE(2, 2), KN_FLOAT32, NAN));
    expect_tensor(out, floats(KN_SHAPE(2, 2), 31, 32, 64, 65));
}

EXAMPLE(matmul, "with accumulate, the product is added to out") {
    KnTensor *a = shown("a", floats(KN_SHAPE(1, 2), 1, 2));
    KnTensor *b = shown("b", floats(KN_SHAPE(2, 1), 3, 4));
    KnTensor *out = shown("out", writable(floats(KN_SHAPE(1, 1), 100)));
    kn_matmul_cpu(out, a, b, true);
    suspect("accumulate-ignored", floats(KN_SHAPE(1, 1), 11));
    expect_tensor(out, floats(KN_SHAPE(1, 1), 111));
}

EXAMPLE(matmul, "a transposed argument is read through its strides") {
    KnTensor *a = shown("a", column_major(floats(KN_SHAPE(2, 2), 1, 2, 3, 4)));
    KnTensor *b = shown("b", column_major(floats(KN_SHAPE(2, 2), 1, 10, 0, 1)));
    KnTensor *out = unwritten(KN_SHAPE(2, 2));
    hint("matrices-assumed-row-major");
    kn_matmul_cpu(out, a, b, false);
    expect_tensor(out, floats(KN_SHAPE(2, 2), 1, 12, 3, 34));
}

EXAMPLE(matmul, "out is written through its strides, however a and b lie") {
    KnTensor *left = floats(KN_SHAPE(2, 2), 1, 2, 3, 4);
    KnTensor *right = floats(KN_SHAPE(2, 2), 1, 10, 0, 1);
    for (int layouts = 0; layouts < 4; layouts++) {
        forget_given();
        KnTensor *a = shown("a", layouts & 1 ? column_major(left) : left);
        KnTensor *b = shown("b", layouts & 2 ? column_major(right) : right);
        KnTensor *out = spaced_out(KN_SHAPE(2, 2));
        kn_matmul_cpu(out, a, b, false);
        expect_tensor(out, floats(KN_SHAPE(2, 2), 1, 12, 3, 34));
    }
}

EXAMPLE(matmul, "a sum of no terms is 0") {
    KnTensor *a = shown("a", counting(KN_SHAPE(2, 0))), *b = shown("b", counting(KN_SHAPE(0, 2)));
    KnTensor *out = shown("out", unwritten(KN_SHAPE(2, 2)));
    kn_matmul_cpu(out, a, b, false);
    expect_tensor(out, filled(KN_SHAPE(2, 2), KN_FLOAT32, 0));
}

EXAMPLE(matmul, "a factor of 0 does not hide a NaN or an infinity") {
    KnTensor *right = floats(KN_SHAPE(2, 2), NAN, 0, 1, 1);
    hint("zeros-skipped");
    for (int transposed = 0; transposed < 2; transposed++) {
        forget_given();
        KnTensor *a = shown("a", floats(KN_SHAPE(2, 2), 0, 1, INFINITY, 1));
        KnTensor *b = shown("b", transposed ? column_major(right) : right);
        KnTensor *out = writable(filled(KN_SHAPE(2, 2), KN_FLOAT32, 0));
        kn_matmul_cpu(out, a, b, false);
        expect_tensor(out, floats(KN_SHAPE(2, 2), NAN, 1, NAN, NAN));
    }
}

TORCH(matmul, "matmul", "the kernel matches PyTorch") {
    use_device(KN_CPU);
    KnTensor *a = torch_input("a"), *b = torch_input("b"), *out = writable(torch_input("before"));
    kn_matmul_cpu(out, a, b, torch_int("accumulate"));
    expect_torch(out, "out");
}

static void expect_kernel_product(KnTensor *out, const KnTensor *a, const KnTensor *b) {
    bool accumulate = draw_bool();
    given("accumulate = %s", accumulate ? "true" : "false");
    KnTensor *want = accumulate ? copy_of(out) : filled(out->shape, KN_FLOAT32, 0);
    kn_matmul_cpu(out, a, b, accumulate);
    expect_tensor(emit("out", out), plus_product(want, a, b));
}

SEEDED(matmul, "any batch is multiplied, in any layouts") {
    use_device(KN_CPU);
    KnShape batch = draw_batch(), sizes = draw_sizes();
    int64_t m = sizes.size[0], k = sizes.size[1], n = sizes.size[2];
    KnTensor *a = shown("a", draw_tensor(.shape = of_matrices(batch, m, k)));
    KnTensor *b = shown("b", draw_tensor(.shape = of_matrices(batch, k, n)));
    expect_kernel_product(draw_out(of_matrices(batch, m, n), KN_FLOAT32), a, b);
}

static KnTensor *draw_matrix(int64_t rows, int64_t columns, bool transposed) {
    KnTensor *matrix = draw_tensor(.shape = KN_SHAPE(rows, columns), .layout = ROW_MAJOR);
    return transposed ? column_major(matrix) : matrix;
}

// These are the layouts that get loops of their own, and the lengths that leave a remainder.
SEEDED(matmul, "row-major and transposed matrices are multiplied, with one long side") {
    use_device(KN_CPU);
    KnShape sizes = KN_SHAPE(2, 3, 2);
    sizes.size[case_number() % 3] = draw_int(2, 3 + case_number());
    KnTensor *a = shown("a", draw_matrix(sizes.size[0], sizes.size[1], case_number() & 1));
    KnTensor *b = shown("b", draw_matrix(sizes.size[1], sizes.size[2], case_number() & 2));
    expect_kernel_product(draw_out(KN_SHAPE(sizes.size[0], sizes.size[2]), KN_FLOAT32), a, b);
}

// batched

EXAMPLE(batched, "one matrix multiplies each matrix of a batch") {
    KnTensor *a = shown("a", floats(KN_SHAPE(2, 1, 2), 1, 2, 3, 4));
    KnTensor *b = shown("b", floats(KN_SHAPE(2, 2), 1, 10, 0, 1));
    expect_tensor(kn_raw_matmul(a, b), floats(KN_SHAPE(2, 1, 2), 1, 12, 3, 34));
}

EXAMPLE(batched, "a vector's extra dimension is not in the result") {
    KnTensor *matrix = shown("matrix", floats(KN_SHAPE(2, 2), 1, 2, 3, 4));
    KnTensor *vector = shown("vector", floats(KN_SHAPE(2), 1, 10));
    suspect("vector-keeps-dimension", floats(KN_SHAPE(1, 2), 31, 42));
    expect_tensor(kn_raw_matmul(vector, matrix), floats(KN_SHAPE(2), 31, 42));
    suspect("vector-keeps-dimension", floats(KN_SHAPE(2, 1), 21, 43));
    expect_tensor(kn_raw_matmul(matrix, vector), floats(KN_SHAPE(2), 21, 43));
    expect_tensor(kn_raw_matmul(vector, vector), scalar(101));
}

EXAMPLE(batched, "a matrix that the whole batch shares is not copied for each") {
    KnTensor *matrix = counting(KN_SHAPE(16, 16));
    KnTensor *rows = counting(KN_SHAPE(32, 1, 16)), *columns = counting(KN_SHAPE(32, 16, 1));
    given("(32, 1, 16) times (16, 16), then (16, 16) times (32, 16, 1)");
    hint("batch-copied");
    int64_t before = allocated_bytes();
    expect_no_copy(before, kn_raw_matmul(rows, matrix));
    before = allocated_bytes();
    expect_no_copy(before, kn_raw_matmul(matrix, columns));
}

EXAMPLE(batched, "neither argument is copied, even if it is transposed") {
    KnTensor *matrix = strided(KN_SHAPE(64, 64), KN_FLOAT32, KN_INDEX(1, 64), 0);
    KnTensor *row = counting(KN_SHAPE(1, 64)), *column = counting(KN_SHAPE(64, 1));
    given("(1, 64) times a transposed (64, 64), then that matrix times (64, 1)");
    hint("arguments-cloned");
    int64_t before = allocated_bytes();
    expect_no_copy(before, kn_raw_matmul(row, matrix));
    before = allocated_bytes();
    expect_no_copy(before, kn_raw_matmul(matrix, column));
}

EXAMPLE(batched, "arguments that cannot be multiplied fail") {
    KnTensor *x = shown("x", counting(KN_SHAPE(2, 3)));
    expect_failure(kn_raw_matmul(x, counting(KN_SHAPE(4, 5))), "(2, 3)");
    expect_failure(kn_raw_matmul(x, counting(KN_SHAPE(1, 5))), "(1, 5)");
    expect_failure(kn_raw_matmul(x, counting(KN_SHAPE(2))), "(2, 3)");
    expect_failure(kn_raw_matmul(counting(KN_SHAPE(3)), x), "(2, 3)");
    expect_failure(kn_raw_matmul(x, scalar(1)), "(2, 3)");
    expect_failure(kn_raw_matmul(scalar(1), x), "(2, 3)");
    expect_failure(kn_raw_matmul(x, filled(KN_SHAPE(3, 2), KN_INT32, 1)), "");
    expect_failure(kn_raw_matmul(filled(KN_SHAPE(3, 2), KN_INT32, 1), x), "");
    forget_given();
    expect_failure(kn_raw_matmul(counting(KN_SHAPE(2, 1, 1)), counting(KN_SHAPE(3, 1, 1))), "");
}

TORCH(batched, "batched", "matmul matches PyTorch") {
    KnTensor *a = torch_input("a"), *b = torch_input("b"), *result = kn_raw_matmul(a, b);
    expect_torch(result, "out");
    expect_new(result, KN_TENSORS(a, b));
}

SEEDED(batched, "any two batches that broadcast are multiplied") {
    KnShape batch = draw_batch(), sizes = draw_sizes(), parts[2];
    int64_t m = sizes.size[0], k = sizes.size[1], n = sizes.size[2];
    draw_parts(batch, 2, parts);
    KnTensor *a = shown("a", draw_tensor(.shape = of_matrices(parts[0], m, k)));
    KnTensor *b = shown("b", draw_tensor(.shape = of_matrices(parts[1], k, n)));
    KnTensor *result = kn_raw_matmul(a, b);
    expect_tensor(result, plus_product(filled(of_matrices(batch, m, n), KN_FLOAT32, 0), a, b));
    expect_new(emit("result", result), KN_TENSORS(a, b));
}
