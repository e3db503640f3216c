#include "probes.h"

typedef KnTensor *Unary(KnTensor *x);
typedef KnTensor *Binary(KnTensor *a, KnTensor *b);

static KnTensor *call_unary(KnTensors inputs, void *op) {
    return (*(Unary **)op)(inputs.at[0]);
}

static KnTensor *call_binary(KnTensors inputs, void *op) {
    return (*(Binary **)op)(inputs.at[0], inputs.at[1]);
}

static KnTensor *draw_input(const char *name, KnShape shape, double low) {
    return shown(name, draw_tensor(.shape = shape, .low = low, .high = 2, .layout = NO_REPEATS));
}

// Checks the value against the raw op, and the gradients against finite differences.
static void check_binary(const char *name, Binary *op, KnZipOp raw) {
    KnShape a_shape, b_shape;
    draw_broadcast_pair(&a_shape, &b_shape);
    given("%s(a, b), where a is input 0 and b is input 1", name);
    KnTensor *a = draw_input("a", a_shape, -2);
    KnTensor *b = draw_input("b", b_shape, raw == KN_DIV ? 0.5 : -2);
    expect_tensor(op(a, b), kn_raw_zip(raw, a, b));
    expect_gradients(call_binary, KN_TENSORS(a, b), &op);
}

static void check_binary_torch(Binary *op) {
    KnTensor *a = torch_leaf("a"), *b = torch_leaf("b");
    expect_torch_gradients(op(a, b));
}

static KnTensor *sum_backward(KnTensor *out, KnTensor *x) {
    backward_from(out, filled(out->shape, KN_FLOAT32, 1));
    return gradient_of(x);
}

// add

EXAMPLE(add, "a sum passes its gradient to both, and a difference flips the second") {
    KnTensor *a = shown("a", leaf(scalar(5))), *b = shown("b", leaf(scalar(3)));
    KnTensor *difference = kn_sub(a, b);
    expect_tensor(difference, scalar(2));
    backward_from(difference, scalar(10));
    expect_tensor(a->grad, scalar(10));
    suspect("sub-keeps-sign", scalar(10));
    expect_tensor(b->grad, scalar(-10));
    given("then backward from a + b");
    backward_from(kn_add(a, b), scalar(1));
    expect_tensor(a->grad, scalar(11));
    expect_tensor(b->grad, scalar(-9));
}

EXAMPLE(add, "a sum keeps neither of its inputs alive") {
    KnTensors inputs = KN_TENSORS(leaf(scalar(1)), leaf(scalar(2)));
    Binary *ops[] = {kn_add, kn_sub};
    hint("saves-too-much");
    for (int i = 0; i < 4; i++)
        expect(!keeps_input(call_binary, inputs, &ops[i / 2], i % 2), "input %d of %s is saved",
               i % 2, i / 2 ? "kn_sub" : "kn_add");
    expect(!keeps_input(call_unary, inputs, &(Unary *){kn_neg}, 0), "kn_neg saves x");
}

TORCH(add, "add", "add matches PyTorch") {
    check_binary_torch(kn_add);
}

TORCH(add, "sub", "sub matches PyTorch") {
    check_binary_torch(kn_sub);
}

SEEDED(add, "add and sub have the right gradients, with broadcasting") {
    if (draw_bool())
        check_binary("kn_add", kn_add, KN_ADD);
    else
        check_binary("kn_sub", kn_sub, KN_SUB);
}

static KnTensor *affine(KnTensors inputs, void *scalars) {
    const float *s = scalars;
    return kn_neg(kn_add_scalar(kn_mul_scalar(inputs.at[0], s[0]), s[1]));
}

SEEDED(add, "the ops with a scalar have the right gradients") {
    KnTensor *x = draw_input("x", draw_shape_or_empty(0, 2), -2);
    float scalars[2];
    for (int i = 0; i < 2; i++)
        scalars[i] = (float)draw_int(-6, 6) / 2;
    given("kn_neg(kn_add_scalar(kn_mul_scalar(x, %g), %g))", scalars[0], scalars[1]);
    expect_tensor(affine(KN_TENSORS(x), scalars),
                  kn_raw_map(KN_ADD_SCALAR, times(x, -scalars[0]), -scalars[1]));
    expect_gradients(affine, KN_TENSORS(x), scalars);
}

// mul

EXAMPLE(mul, "each factor's gradient is the other factor") {
    KnTensor *a = shown("a", leaf(scalar(2))), *b = shown("b", leaf(scalar(3)));
    backward_from(kn_mul(a, b), scalar(10));
    suspect("factors-swapped", scalar(20));
    suspect("upstream-forgotten", scalar(3));
    expect_tensor(a->grad, scalar(30));
    expect_tensor(b->grad, scalar(20));
}

EXAMPLE(mul, "a larger divisor makes a smaller quotient") {
    KnTensor *a = shown("a", leaf(scalar(6))), *b = shown("b", leaf(scalar(2)));
    expect_tensor(sum_backward(kn_div(a, b), a), scalar(0.5));
    suspect("divisor-sign", scalar(1.5));
    expect_tensor(b->grad, scalar(-1.5));
}

static void expect_thrifty_product(const char *name, Binary *op) {
    hint("saves-too-much");
    for (int i = 0; i < 2; i++) {
        KnTensor *factors[] = {counting(KN_SHAPE(2, 2)), counting(KN_SHAPE(2, 2))};
        leaf(factors[i]);
        expect(!keeps_input(call_binary, (KnTensors){2, factors}, &op, i),
               "%s saves input %d, though the other needs no gradient", name, i);
    }
}

EXAMPLE(mul, "a factor is saved only for the other's gradient") {
    expect_thrifty_product("kn_mul", kn_mul);
    expect(
        !keeps_input(call_binary, KN_TENSORS(leaf(scalar(1)), scalar(2)), &(Binary *){kn_div}, 0),
        "kn_div saves a, though b needs no gradient");
}

TORCH(mul, "mul", "mul matches PyTorch") {
    check_binary_torch(kn_mul);
}

TORCH(mul, "div", "div matches PyTorch") {
    check_binary_torch(kn_div);
}

SEEDED(mul, "mul and div have the right gradients, with broadcasting") {
    if (draw_bool())
        check_binary("kn_mul", kn_mul, KN_MUL);
    else
        check_binary("kn_div", kn_div, KN_DIV);
}

// exp

EXAMPLE(exp, "the slope of exp is its own value") {
    KnTensor *x = shown("x", leaf(floats(KN_SHAPE(2), 0, 1)));
    suspect("input-for-output", x);
    expect_tensor(sum_backward(kn_exp(x), x), floats(KN_SHAPE(2), 1, M_E));
}

EXAMPLE(exp, "at 4, log has the slope 1/4, and so has sqrt") {
    KnTensor *x = shown("x", leaf(scalar(4))), *y = shown("y", leaf(scalar(4)));
    expect_tensor(sum_backward(kn_log(x), x), scalar(0.25));
    expect_tensor(sum_backward(kn_sqrt(y), y), scalar(0.25));
}

EXAMPLE(exp, "a power has a slope at 0 too") {
    KnTensor *x = shown("x", leaf(floats(KN_SHAPE(2), 0, -3)));
    hint("power-at-zero");
    expect_tensor(sum_backward(kn_pow(x, 2), x), floats(KN_SHAPE(2), 0, -6));
    KnTensor *y = shown("y", leaf(floats(KN_SHAPE(2), 0, -3)));
    expect_tensor(sum_backward(kn_pow(y, 0), y), floats(KN_SHAPE(2), 0, 0));
}

// How many tensors as large as x the graph of op(x) keeps alive, when x is an op's result.
static int64_t tensors_kept(Unary *op) {
    enum { SIZE = 4000 };
    KnTensor *source = leaf(kn_ones(KN_SHAPE(SIZE)));
    int64_t before = live_bytes();
    KnScope scope = kn_scope_open();
    kn_scope_return(scope, op(kn_add_scalar(source, 1))->node);
    return (live_bytes() - before) / (SIZE * (int64_t)sizeof(float));
}

EXAMPLE(exp, "each saves its input or its output, not both") {
    hint("saves-too-much");
    expect_int(tensors_kept(kn_exp), 1);
    expect_int(tensors_kept(kn_log), 1);
    expect_int(tensors_kept(kn_sqrt), 1);
}

TORCH(exp, "exp", "exp matches PyTorch") {
    expect_torch_gradients(kn_exp(torch_leaf("x")));
}

TORCH(exp, "log", "log matches PyTorch") {
    expect_torch_gradients(kn_log(torch_leaf("x")));
}

TORCH(exp, "sqrt", "sqrt matches PyTorch") {
    expect_torch_gradients(kn_sqrt(torch_leaf("x")));
}

TORCH(exp, "pow", "pow matches PyTorch") {
    expect_torch_gradients(kn_pow(torch_leaf("x"), (float)torch_number("exponent")));
}

static KnTensor *power(KnTensors inputs, void *exponent) {
    return kn_pow(inputs.at[0], *(float *)exponent);
}

SEEDED(exp, "exp, log, sqrt and pow have the right gradients") {
    static const char *const names[] = {"kn_exp(x)", "kn_log(x)", "kn_sqrt(x)", "kn_pow(x, %g)"};
    Unary *ops[] = {kn_exp, kn_log, kn_sqrt};
    int op = draw_int(0, 3);
    float exponent = (float)draw_int(-3, 6) / 2;
    given(names[op], exponent);
    KnTensor *x = draw_input("x", draw_shape_or_empty(0, 2), op == 0 ? -2 : 0.5);
    if (op == 3)
        expect_gradients(power, KN_TENSORS(x), &exponent);
    else
        expect_gradients(call_unary, KN_TENSORS(x), &ops[op]);
}

// where

EXAMPLE(where, "the one that is not chosen gets exactly 0, even from an infinite gradient") {
    KnTensor *condition = shown("condition", bools(KN_SHAPE(2), true, false));
    KnTensor *a = leaf(floats(KN_SHAPE(2), 1, 2)), *b = leaf(floats(KN_SHAPE(2), 3, 4));
    backward_from(kn_where(condition, a, b), floats(KN_SHAPE(2), 5, INFINITY));
    suspect("mask-multiplied", floats(KN_SHAPE(2), 5, NAN));
    expect_tensor(a->grad, floats(KN_SHAPE(2), 5, 0));
    expect_tensor(b->grad, floats(KN_SHAPE(2), 0, INFINITY));
}

EXAMPLE(where, "maximum sends the gradient to the larger, and splits it in a tie") {
    KnTensor *a = shown("a", leaf(floats(KN_SHAPE(3), 1, 2, 3)));
    KnTensor *b = shown("b", leaf(floats(KN_SHAPE(3), 2, 2, 2)));
    suspect("tie-not-shared", floats(KN_SHAPE(3), 0, 1, 1));
    suspect("tie-not-shared", floats(KN_SHAPE(3), 0, 0, 1));
    expect_tensor(sum_backward(kn_maximum(a, b), a), floats(KN_SHAPE(3), 0, 0.5, 1));
    expect_tensor(b->grad, floats(KN_SHAPE(3), 1, 0.5, 0));
}

EXAMPLE(where, "the smaller gets exactly 0 from maximum, even from an infinite gradient") {
    KnTensor *a = shown("a", leaf(scalar(1))), *b = shown("b", leaf(scalar(2)));
    backward_from(kn_maximum(a, b), scalar(INFINITY));
    suspect("mask-multiplied", scalar(NAN));
    expect_tensor(a->grad, scalar(0));
}

TORCH(where, "where", "where matches PyTorch") {
    KnTensor *condition = torch_input("condition"), *a = torch_leaf("a"), *b = torch_leaf("b");
    expect_torch_gradients(kn_where(condition, a, b));
}

TORCH(where, "maximum", "maximum matches PyTorch") {
    check_binary_torch(kn_maximum);
}

static KnTensor *choose(KnTensors inputs, void *condition) {
    return kn_where(condition, inputs.at[0], inputs.at[1]);
}

SEEDED(where, "where has the right gradients, and saves neither a nor b") {
    KnShape a_shape, b_shape;
    draw_broadcast_pair(&a_shape, &b_shape);
    KnShape full = kn_broadcast_shapes("test", a_shape, b_shape);
    KnTensor *condition =
        shown("condition", draw_tensor(.shape = draw_narrower(full), .dtype = KN_BOOL));
    KnTensor *a = draw_input("a", a_shape, -2), *b = draw_input("b", b_shape, -2);
    expect_gradients(choose, KN_TENSORS(a, b), condition);
    hint("saves-too-much");
    expect(!keeps_input(choose, KN_TENSORS(a, b), condition, draw_int(0, 1)), "a or b is saved");
}

SEEDED(where, "maximum has the right gradients, with broadcasting") {
    check_binary("kn_maximum", kn_maximum, KN_MAXIMUM);
}

// reductions

EXAMPLE(reductions, "each element of a row gets the gradient of the row's sum") {
    KnTensor *x = shown("x", leaf(counting(KN_SHAPE(2, 2))));
    backward_from(kn_sum(x, KN_DIMS(1), false), floats(KN_SHAPE(2), 10, 20));
    suspect("reduced-dim-not-restored", floats(KN_SHAPE(2, 2), 10, 20, 10, 20));
    expect_tensor(x->grad, floats(KN_SHAPE(2, 2), 10, 10, 20, 20));
}

EXAMPLE(reductions, "a mean divides by the number of elements that it averages") {
    KnTensor *x = shown("x", leaf(counting(KN_SHAPE(2, 4))));
    KnTensor *mean_of_rows = kn_mean(x, KN_DIMS(1), false);
    suspect("mean-over-everything", floats(KN_SHAPE(2), 0.75, 2.75));
    expect_tensor(mean_of_rows, floats(KN_SHAPE(2), 1.5, 5.5));
    expect_tensor(sum_backward(mean_of_rows, x), filled(x->shape, KN_FLOAT32, 0.25));
}

EXAMPLE(reductions, "the mean of nothing is NaN, and no rows have no means") {
    hint("empty-mean");
    expect_tensor(kn_mean(counting(KN_SHAPE(0)), KN_ALL_DIMS, false), scalar(NAN));
    expect_tensor(kn_mean(counting(KN_SHAPE(0, 3)), KN_DIMS(1), false), counting(KN_SHAPE(0)));
}

EXAMPLE(reductions, "elements that tie for the maximum share its gradient") {
    KnTensor *x = shown("x", leaf(floats(KN_SHAPE(3), 7, 1, 7)));
    suspect("tie-not-shared", floats(KN_SHAPE(3), 1, 0, 1));
    suspect("tie-not-shared", floats(KN_SHAPE(3), 1, 0, 0));
    expect_tensor(sum_backward(kn_amax(x, KN_ALL_DIMS, false), x),
                  floats(KN_SHAPE(3), 0.5, 0, 0.5));
}

typedef struct {
    KnTensor *(*op)(KnTensor *x, KnDims dims, bool keepdim);
    KnDims dims;
    bool keepdim;
} Reduction;

static KnTensor *reduce(KnTensors inputs, void *context) {
    const Reduction *reduction = context;
    return reduction->op(inputs.at[0], reduction->dims, reduction->keepdim);
}

TORCH(reductions, "sum", "sum matches PyTorch") {
    expect_torch_gradients(kn_sum(torch_leaf("x"), torch_dims("dims"), torch_int("keepdim")));
}

TORCH(reductions, "mean", "mean matches PyTorch") {
    expect_torch_gradients(kn_mean(torch_leaf("x"), torch_dims("dims"), torch_int("keepdim")));
}

TORCH(reductions, "amax", "amax matches PyTorch") {
    expect_torch_gradients(kn_amax(torch_leaf("x"), torch_dims("dims"), torch_int("keepdim")));
}

SEEDED(reductions, "sum, mean and amax have the right gradients over any dims") {
    int op = draw_int(0, 2);
    KnShape shape = op == 0 ? draw_shape_or_empty(0, 3) : draw_shape(0, 3);
    Reduction reduction = {op == 0 ? kn_sum : op == 1 ? kn_mean : kn_amax, .keepdim = draw_bool()};
    reduction.dims = draw_permutation(shape.ndim);
    reduction.dims.count = draw_int(0, shape.ndim);
    for (int i = 0; i < reduction.dims.count; i++)
        reduction.dims.at[i] = draw_spelling(reduction.dims.at[i], shape.ndim);
    if (draw_int(0, 4) == 0)
        reduction.dims = KN_ALL_DIMS;
    given("kn_%s(x, %s, %s)",
          op == 0   ? "sum"
          : op == 1 ? "mean"
                    : "amax",
          dims_text(reduction.dims).text, reduction.keepdim ? "true" : "false");
    KnTensor *x = draw_input("x", shape, -2);
    expect_gradients(reduce, KN_TENSORS(x), &reduction);
    hint("saves-too-much");
    expect(op == 2 || !keeps_input(reduce, KN_TENSORS(x), &reduction, 0), "x is saved");
}

// matmul

EXAMPLE(matmul, "the gradient of each factor uses the other, transposed") {
    KnTensor *a = shown("a", leaf(floats(KN_SHAPE(2, 2), 1, 2, 3, 4)));
    KnTensor *b = shown("b", leaf(floats(KN_SHAPE(2, 2), 5, 6, 7, 8)));
    backward_from(kn_matmul(a, b), floats(KN_SHAPE(2, 2), 0, 1, 0, 0));
    suspect("transpose-forgotten", floats(KN_SHAPE(2, 2), 7, 8, 0, 0));
    expect_tensor(a->grad, floats(KN_SHAPE(2, 2), 6, 8, 0, 0));
    suspect("transpose-forgotten", floats(KN_SHAPE(2, 2), 0, 1, 0, 3));
    expect_tensor(b->grad, floats(KN_SHAPE(2, 2), 0, 1, 0, 2));
}

EXAMPLE(matmul, "a factor is saved only for the other's gradient") {
    expect_thrifty_product("kn_matmul", kn_matmul);
}

EXAMPLE(matmul, "a large constant is neither copied nor given a gradient") {
    given("x is (1, 100), and the constant w is (100, 100): 40,000 bytes");
    KnTensor *w = kn_ones(KN_SHAPE(100, 100));
    for (int side = 0; side < 2; side++) {
        KnTensor *x = leaf(counting(side ? KN_SHAPE(100, 1) : KN_SHAPE(1, 100)));
        KnTensor *out = side ? kn_matmul(w, x) : kn_matmul(x, w), *ones = kn_ones(out->shape);
        int64_t before = allocated_bytes();
        hint("needless-gradient");
        kn_backward_with(out, ones);
        expect(allocated_bytes() - before < 30000, "backward from %s allocated %lld bytes",
               side ? "w x" : "x w", (long long)(allocated_bytes() - before));
    }
}

TORCH(matmul, "matmul", "matmul matches PyTorch, for vectors and batches too") {
    check_binary_torch(kn_matmul);
}

static KnShape draw_factor_shape(KnShape batch, int64_t rows, int64_t columns, int64_t inner) {
    KnShape shape = draw_narrower(batch);
    shape.size[shape.ndim++] = rows;
    shape.size[shape.ndim++] = columns;
    return draw_int(0, 3) ? shape : KN_SHAPE(inner);
}

SEEDED(matmul, "matmul has the right gradients, for vectors and batches too") {
    KnShape batch = {.ndim = draw_int(0, 2), .size = {2, 2}};
    int m = draw_int(1, 3), k = draw_int(1, 3), n = draw_int(1, 3);
    KnTensor *a = draw_input("a", draw_factor_shape(batch, m, k, k), -2);
    KnTensor *b = draw_input("b", draw_factor_shape(batch, k, n, k), -2);
    expect_tensor(kn_matmul(a, b), kn_raw_matmul(a, b));
    expect_gradients(call_binary, KN_TENSORS(a, b), &(Binary *){kn_matmul});
}
