#include "samples.h"

static KnTensor *kernel_result(const KnTensor *x, const KnTensor *waves, bool inverse) {
    KnTensor *out = writable(filled(x->shape, KN_FLOAT32, NAN));
    kn_rotary_cpu(out, x, waves, inverse);
    return out;
}

// rotary_kernel

EXAMPLE(rotary_kernel, "element i turns with element i + D / 2") {
    KnTensor *x = shown("x", VECTOR(1, 2, 3, 4)), *waves = shown("waves", VECTOR(1, 0, 0, 1));
    given("so pair 0 makes a quarter turn, and pair 1 none");
    KnTensor *out = kernel_result(x, waves, false);
    suspect("neighbours-paired", VECTOR(-2, 1, 3, 4));
    suspect("turned-backwards", VECTOR(3, 2, -1, 4));
    expect_tensor(out, VECTOR(-3, 2, 1, 4));
    KnTensor *inverse_of_x = kernel_result(x, waves, true);
    expect_tensor(inverse_of_x, VECTOR(3, 2, -1, 4));
}

// Rows that lie apart, with the dimensions before them in a drawn order.
static KnTensor *spread_rows(KnShape shape) {
    int last = shape.ndim - 1;
    int64_t strides[KN_MAX_DIMS], step = shape.size[last] + draw_int(0, 2);
    KnDims order = draw_permutation(last);
    for (int d = 0; d < last; d++) {
        strides[order.at[d]] = step;
        step *= shape.size[order.at[d]] + 1;
    }
    strides[last] = 1;
    return writable(strided(shape, KN_FLOAT32, strides, draw_int(0, 2)));
}

static KnTensor *draw_spread_rows(KnShape shape) {
    KnTensor *t = spread_rows(shape);
    return assign(t, draw_tensor(.shape = shape));
}

SEEDED(rotary_kernel, "each pair is multiplied by cos + i sin, wherever its row lies") {
    use_device(KN_CPU);
    int64_t half = case_number() % 8 == 5 ? 17 : draw_int(1, 3);
    KnShape shape = case_number() % 8 == 6 ? KN_SHAPE(2, 2, 3) : draw_tokens();
    shape = rows_of(shape, 2 * half);
    KnTensor *x = shown("x", draw_spread_rows(shape)), *out = spread_rows(shape);
    KnTensor *waves = draw_spread_rows(draw_bool() ? shape : KN_SHAPE(2 * half));
    waves = shown("waves", kn_raw_expand(waves, shape));
    double sign = draw_bool() ? -1 : 1;
    given("inverse = %d", sign < 0);
    KnTensor *want = copy_of(x);
    for (int64_t n = 0; n < elements(shape); n++) {
        int64_t first = n - n / half % 2 * half, second = first + half;
        double a = get(x, first), b = get(x, second);
        double s = sign * get(waves, first), c = get(waves, second);
        double length = hypot(a, b) * hypot(c, s), angle = atan2(b, a) + atan2(s, c);
        set(want, n, length * (n == first ? cos(angle) : sin(angle)));
    }
    kn_rotary_cpu(out, x, waves, sign < 0);
    expect_tensor(out, want);
    emit("out", out);
}

// rotary

EXAMPLE(rotary, "the gradient is turned back") {
    KnTensor *x = leaf(shown("x", VECTOR(1, 2))), *waves = leaf(shown("waves", VECTOR(1, 0)));
    KnTensor *out = kn_rotary(x, waves);
    expect_tensor(out, VECTOR(-2, 1));
    backward_from(out, VECTOR(10, 20));
    suspect("gradient-turned-on", VECTOR(-20, 10));
    expect_tensor(gradient_of(x), VECTOR(20, -10));
    expect_tensor(gradient_of(waves), VECTOR(0, 0));
}

EXAMPLE(rotary, "kn_dense_rows copies only what has gaps within its rows") {
    KnTensor *some_columns = kn_raw_slice(counting(KN_SHAPE(2, 4)), 1, 0, 2, 1);
    expect_bool(kn_dense_rows(some_columns) == some_columns, true);
    KnTensor *transposed = column_major(some_columns), *copy = kn_dense_rows(transposed);
    expect_tensor(copy, transposed);
    expect_bool(is_row_major(copy), true);
    KnTensor *one_column = kn_raw_slice(counting(KN_SHAPE(2, 1)), 1, 0, 1, 1);
    one_column->strides[1] = 7;
    expect_int(kn_dense_rows(one_column)->strides[1], 1);
}

static KnTensor *turn(KnTensors inputs, void *waves) {
    return kn_rotary(inputs.at[0], waves);
}

EXAMPLE(rotary, "views of heads are not copied, and x is not saved") {
    KnTensor *x = leaf(kn_raw_transpose(kn_zeros(KN_SHAPE(16, 4, 64)), 0, 1));
    KnTensor *waves = kn_zeros(KN_SHAPE(64));
    given("x and the gradient are transposed views of (16, 4, 64), and waves is (64)");
    int64_t before = allocated_bytes();
    kn_backward_with(kn_rotary(x, waves), kn_detach(x));
    int64_t large_tensors_made = large_tensors_in(allocated_bytes() - before);
    hint("view-copied");
    expect_int(large_tensors_made, 2);
    hint(NULL);
    expect(!keeps_input(turn, KN_TENSORS(x), waves, 0), "the graph keeps x alive");
}

EXAMPLE(rotary, "waves with gaps are not copied once for each row of x") {
    KnTensor *x = leaf(kn_zeros(LARGE));
    KnTensor *waves = kn_raw_slice(kn_zeros(KN_SHAPE(128)), 0, 0, KN_END, 2);
    given("x is (64, 64), and waves is (64) with a stride of 2");
    int64_t before = allocated_bytes();
    kn_backward_with(kn_rotary(x, waves), kn_detach(x));
    int64_t large_tensors_made = large_tensors_in(allocated_bytes() - before);
    hint("expanded-waves-copied");
    expect_int(large_tensors_made, 2);
}

EXAMPLE(rotary, "x and waves are float32, and end in one even size") {
    KnTensor *x = counting(KN_SHAPE(3, 4));
    given("x is (3, 4)");
    expect_failure(kn_rotary(x, counting(KN_SHAPE(3, 1))), "");
    expect_failure(kn_rotary(x, counting(KN_SHAPE(2, 4))), "");
    expect_failure(kn_rotary(x, counting(KN_SHAPE(2, 3, 4))), "");
    expect_failure(kn_rotary(x, filled(x->shape, KN_INT64, 0)), "");
    expect_failure(kn_rotary(filled(x->shape, KN_INT64, 0), x), "");
    expect_failure(kn_rotary(VECTOR(1, 2, 3), VECTOR(1, 2, 3)), "");
    expect_failure(kn_rotary(counting(KN_SHAPE(0)), counting(KN_SHAPE(0))), "");
    expect_failure(kn_rotary(scalar(1), scalar(1)), "");
}

TORCH(rotary, "rotary", "the turn and its gradient are PyTorch's, at far positions too") {
    KnTensor *x = torch_leaf("x"), *positions = torch_input("positions");
    int64_t width = x->shape.size[x->shape.ndim - 1];
    KnTensor *out = kn_rotary(x, kn_sinusoids(positions, width, torch_number("theta")));
    expect_torch_gradients(out);
}

SEEDED(rotary, "in any layout, the result is the kernel's and the gradient is right") {
    KnShape shape = case_number() % 8 == 7 ? KN_SHAPE(0, 2) : KN_SHAPE(2, 2L * draw_int(1, 2));
    KnTensor *x = draw_tensor(.shape = shape, .layout = NO_REPEATS);
    KnShape of_waves = draw_bool() ? shape : KN_SHAPE(shape.size[1]);
    KnTensor *waves = shown("waves", draw_tensor(.shape = of_waves, .low = -1, .high = 1));
    expect_gradients(turn, KN_TENSORS(x), waves);
    KnTensor *want = kn_empty_like(x);
    kn_launch_rotary(want, copy_of(x), copy_of(kn_raw_expand(waves, shape)), false);
    expect_tensor(kn_rotary(x, waves), want);
}
