#include "samples.h"

// map

static const char *const map_names[] = {"KN_EXP", "KN_LOG",        "KN_SQRT",
                                        "KN_POW", "KN_ADD_SCALAR", "KN_MUL_SCALAR"};

static KnTensor *mapped(KnMapOp op, KnShape shape, const KnTensor *x, double c) {
    given("op = %s, scalar = %g", map_names[op], c);
    KnTensor *want = filled(shape, KN_FLOAT32, 0);
    for (int64_t i = 0; i < elements(shape); i++) {
        double v = get_expanded(x, shape, i);
        set(want, i, (double[]){exp(v), log(v), sqrt(v), pow(v, c), v + c, v * c}[op]);
    }
    return want;
}

EXAMPLE(map, "each element is mapped on its own") {
    KnTensor *x = shown("x", floats(KN_SHAPE(3), 1, 4, 9));
    expect_tensor(kn_raw_map(KN_SQRT, x, 0), floats(KN_SHAPE(3), 1, 2, 3));
    expect_tensor(kn_raw_map(KN_POW, x, 2), floats(KN_SHAPE(3), 1, 16, 81));
    expect_tensor(kn_raw_map(KN_ADD_SCALAR, x, -1), floats(KN_SHAPE(3), 0, 3, 8));
}

EXAMPLE(map, "the elements of a run need not be neighbours") {
    KnTensor *x = shown("x", column_major(counting(KN_SHAPE(2, 2))));
    KnTensor *out = unwritten(KN_SHAPE(2, 2));
    given("op = KN_MUL_SCALAR, scalar = 10");
    hint("steps-ignored");
    kn_map_cpu(KN_MUL_SCALAR, out, x, 10);
    expect_tensor(out, floats(KN_SHAPE(2, 2), 0, 10, 20, 30));
}

EXAMPLE(map, "every op follows the step of out and the step of x") {
    for (KnMapOp op = KN_EXP; op <= KN_MUL_SCALAR; op++) {
        forget_given();
        KnTensor *out = spaced_out(KN_SHAPE(2));
        KnTensor *x = shown("x", spaced(3, floats(KN_SHAPE(2), 1, 4)));
        KnTensor *want = mapped(op, out->shape, x, 3);
        kn_map_cpu(op, out, x, 3);
        expect_tensor(out, want);
    }
}

EXAMPLE(map, "the common powers follow a step that only one side has") {
    for (int i = 0; i < 6; i++) {
        forget_given();
        KnMapOp op = i < 2 ? KN_SQRT : KN_POW;
        KnTensor *out = i % 2 ? spaced_out(KN_SHAPE(3)) : unwritten(KN_SHAPE(3));
        KnTensor *x = shown("x", spaced(i % 2 ? 1 : 3, floats(KN_SHAPE(3), 1, 4, 9)));
        float exponent = i < 4 ? 1 : 2;
        KnTensor *want = mapped(op, out->shape, x, exponent);
        kn_map_cpu(op, out, x, exponent);
        expect_tensor(out, want);
    }
}

EXAMPLE(map, "the op works on any device") {
    use_device(KN_GUARDED);
    KnTensor *x = shown("x", floats(KN_SHAPE(2), 1, 4));
    hint("kernel-called-directly");
    expect_tensor(kn_raw_map(KN_SQRT, x, 0), floats(KN_SHAPE(2), 1, 2));
}

EXAMPLE(map, "x must be float32") {
    expect_failure(kn_raw_map(KN_EXP, ints(KN_SHAPE(2), 1, 2), 0), "");
}

TORCH(map, "map", "map matches PyTorch, infinities and NaN included") {
    KnTensor *x = torch_input("x");
    KnMapOp op = (KnMapOp)torch_int("op");
    given("op %d is %s", op, map_names[op]);
    expect_torch(kn_raw_map(op, x, (float)torch_number("scalar")), "out");
}

SEEDED(map, "the kernel takes any layouts, broadcasts x to out, and works in place") {
    use_device(KN_CPU);
    KnMapOp op = (KnMapOp)(case_number() % 6);
    KnShape shape = draw_shape_or_empty(0, 4);
    KnTensor *out = shown("out", writable(draw_tensor(.shape = shape, .layout = NO_REPEATS)));
    KnTensor *x = draw_int(0, 3) ? shown("x", draw_tensor(.shape = draw_smaller(shape))) : out;
    if (x == out)
        given("x is out");
    float c = (float)draw_int(-4, 6) / 2;
    KnTensor *want = mapped(op, shape, x, c);
    kn_map_cpu(op, out, x, c);
    expect_tensor(out, want);
}

SEEDED(map, "the op maps any tensor to a new one") {
    KnMapOp op = (KnMapOp)draw_int(0, 5);
    KnTensor *x = shown("x", draw_tensor(.shape = draw_shape_or_empty(0, 3), .low = 1, .high = 3));
    float c = (float)draw_int(-2, 2);
    KnTensor *want = mapped(op, x->shape, x, c), *result = kn_raw_map(op, x, c);
    expect_tensor(result, want);
    expect_new(emit("result", result), KN_TENSORS(x));
}

// zip

static const char *const zip_names[] = {"KN_ADD", "KN_SUB", "KN_MUL", "KN_DIV", "KN_MAXIMUM"};

static KnTensor *zipped(KnZipOp op, KnShape shape, const KnTensor *a, const KnTensor *b) {
    given("op = %s", zip_names[op]);
    KnTensor *want = filled(shape, KN_FLOAT32, 0);
    for (int64_t i = 0; i < elements(shape); i++) {
        double x = get_expanded(a, shape, i), y = get_expanded(b, shape, i);
        set(want, i, (double[]){x + y, x - y, x * y, x / y, fmax(x, y)}[op]);
    }
    return want;
}

// An input of a kernel that writes `out`. One time in four it is `out` itself.
static KnTensor *draw_input(const char *name, KnTensor *out) {
    if (draw_int(0, 3) > 0)
        return shown(name, draw_tensor(.shape = draw_smaller(out->shape)));
    given("%s is out", name);
    return out;
}

EXAMPLE(zip, "a column and a row make a table") {
    KnTensor *a = shown("a", floats(KN_SHAPE(2, 1), 10, 20));
    KnTensor *b = shown("b", floats(KN_SHAPE(3), 1, 2, 5));
    expect_tensor(kn_raw_zip(KN_SUB, a, b), floats(KN_SHAPE(2, 3), 9, 8, 5, 19, 18, 15));
    expect_tensor(kn_raw_zip(KN_DIV, a, b), floats(KN_SHAPE(2, 3), 10, 5, 2, 20, 10, 4));
}

EXAMPLE(zip, "the maximum is NaN if either side is") {
    KnTensor *a = shown("a", floats(KN_SHAPE(3), 1, NAN, 3));
    KnTensor *b = shown("b", floats(KN_SHAPE(3), 2, 2, NAN));
    suspect("maximum-hides-nan", floats(KN_SHAPE(3), 2, 2, 3));
    suspect("maximum-hides-nan", floats(KN_SHAPE(3), 2, 2, NAN));
    suspect("maximum-hides-nan", floats(KN_SHAPE(3), 2, NAN, 3));
    expect_tensor(kn_raw_zip(KN_MAXIMUM, a, b), floats(KN_SHAPE(3), 2, NAN, NAN));
}

EXAMPLE(zip, "every op follows the step of each operand") {
    for (KnZipOp op = KN_ADD; op <= KN_MAXIMUM; op++) {
        forget_given();
        KnTensor *out = spaced_out(KN_SHAPE(3));
        KnTensor *a = shown("a", spaced(3, floats(KN_SHAPE(3), 1, 6, 2)));
        KnTensor *b = shown("b", spaced(4, floats(KN_SHAPE(3), 2, 3, 8)));
        KnTensor *want = zipped(op, out->shape, a, b);
        kn_zip_cpu(op, out, a, b);
        expect_tensor(out, want);
    }
}

EXAMPLE(zip, "the result is on the device of the arguments") {
    use_device(KN_GUARDED);
    KnTensor *a = shown("a", scalar(2));
    expect_tensor(kn_raw_zip(KN_MUL, a, a), scalar(4));
}

EXAMPLE(zip, "neither argument is copied") {
    KnTensor *a = strided(KN_SHAPE(64, 64), KN_FLOAT32, KN_INDEX(1, 64), 0);
    KnTensor *b = counting(KN_SHAPE(64));
    given("a is a transposed (64, 64) matrix, and b has shape (64)");
    hint("broadcast-by-copy");
    int64_t before = allocated_bytes();
    expect_no_copy(before, kn_raw_zip(KN_ADD, a, b));
    before = allocated_bytes();
    expect_no_copy(before, kn_raw_zip(KN_ADD, b, a));
}

EXAMPLE(zip, "both must be float32, and they must broadcast") {
    KnTensor *x = shown("x", counting(KN_SHAPE(2, 3)));
    expect_failure(kn_raw_zip(KN_ADD, x, counting(KN_SHAPE(2))), "");
    expect_failure(kn_raw_zip(KN_ADD, x, ints(KN_SCALAR, 1)), "");
    expect_failure(kn_raw_zip(KN_ADD, ints(KN_SCALAR, 1), x), "");
}

TORCH(zip, "zip", "zip matches PyTorch, infinities and NaN included") {
    KnTensor *a = torch_input("a"), *b = torch_input("b");
    KnZipOp op = (KnZipOp)torch_int("op");
    given("op %d is %s", op, zip_names[op]);
    expect_torch(kn_raw_zip(op, a, b), "out");
}

SEEDED(zip, "the kernel takes any layouts, broadcasts to out, and works in place") {
    use_device(KN_CPU);
    KnZipOp op = (KnZipOp)(case_number() % 5);
    KnTensor *out = draw_out(draw_shape_or_empty(0, 4), KN_FLOAT32);
    KnTensor *a = draw_input("a", out), *b = draw_input("b", out);
    KnTensor *want = zipped(op, out->shape, a, b);
    kn_zip_cpu(op, out, a, b);
    expect_tensor(out, want);
}

SEEDED(zip, "the op combines any two tensors that broadcast") {
    KnZipOp op = (KnZipOp)draw_int(0, 4);
    KnShape shape = draw_shape_or_empty(0, 3), parts[2];
    draw_parts(shape, 2, parts);
    KnTensor *a = shown("a", draw_tensor(.shape = parts[0]));
    KnTensor *b = shown("b", draw_tensor(.shape = parts[1]));
    KnTensor *want = zipped(op, shape, a, b), *result = kn_raw_zip(op, a, b);
    expect_tensor(result, want);
    expect_new(emit("result", result), KN_TENSORS(a, b));
}

// masks

static const char *const compare_names[] = {"KN_EQ", "KN_LT", "KN_GT"};

EXAMPLE(masks, "a comparison gives bools, and is false for NaN") {
    KnTensor *a = shown("a", floats(KN_SHAPE(4), 1, 2, 3, NAN)), *b = shown("b", scalar(2));
    expect_tensor(kn_compare(KN_EQ, a, b), bools(KN_SHAPE(4), 0, 1, 0, 0));
    suspect("comparison-negated", bools(KN_SHAPE(4), 1, 0, 0, 1));
    expect_tensor(kn_compare(KN_LT, a, b), bools(KN_SHAPE(4), 1, 0, 0, 0));
    suspect("comparison-negated", bools(KN_SHAPE(4), 0, 0, 1, 1));
    expect_tensor(kn_compare(KN_GT, a, b), bools(KN_SHAPE(4), 0, 0, 1, 0));
    expect_tensor(kn_compare(KN_EQ, a, a), bools(KN_SHAPE(4), 1, 1, 1, 0));
}

EXAMPLE(masks, "both kernels write out through its own step") {
    KnTensor *a = shown("a", floats(KN_SHAPE(3), 1, 2, 3)), *b = shown("b", scalar(2));
    KnTensor *mask = shown("mask", writable(spaced(2, bools(KN_SHAPE(3), 1, 1, 0))));
    given("mask = a > b");
    hint("steps-ignored");
    kn_compare_cpu(KN_GT, mask, a, b);
    expect_tensor(mask, bools(KN_SHAPE(3), 0, 0, 1));
    KnTensor *out = spaced_out(KN_SHAPE(3));
    given("then out = mask ? a : b");
    kn_where_cpu(out, mask, a, b);
    expect_tensor(out, floats(KN_SHAPE(3), 2, 2, 3));
}

EXAMPLE(masks, "the compare kernel broadcasts to out, and works in place") {
    KnTensor *out = shown("out", writable(bools(KN_SHAPE(3), 1, 0, 1)));
    given("first out = out < 1, then out = 2 > 1");
    hint("input-overwritten");
    kn_compare_cpu(KN_LT, out, out, scalar(1));
    expect_tensor(out, bools(KN_SHAPE(3), 0, 1, 0));
    hint(NULL);
    kn_compare_cpu(KN_GT, out, scalar(2), scalar(1));
    expect_tensor(out, bools(KN_SHAPE(3), 1, 1, 1));
}

EXAMPLE(masks, "integers that a float cannot tell apart are still different") {
    KnTensor *a = shown("a", ints(KN_SHAPE(2), 16777216, 16777217));
    KnTensor *b = shown("b", ints(KN_SHAPE(2), 16777217, 16777216));
    suspect("compared-as-floats", bools(KN_SHAPE(2), 1, 1));
    expect_tensor(kn_compare(KN_EQ, a, b), bools(KN_SHAPE(2), 0, 0));
}

EXAMPLE(masks, "where chooses, and the other value has no effect") {
    KnTensor *condition = shown("condition", bools(KN_SHAPE(3), 1, 0, 1));
    KnTensor *a = shown("a", floats(KN_SHAPE(3), 1, NAN, 3));
    KnTensor *b = shown("b", floats(KN_SHAPE(3), 7, 8, -INFINITY));
    suspect("where-by-arithmetic", floats(KN_SHAPE(3), 1, NAN, NAN));
    expect_tensor(kn_raw_where(condition, a, b), floats(KN_SHAPE(3), 1, 8, 3));
}

EXAMPLE(masks, "the where kernel may write over a or over b") {
    hint("input-overwritten");
    for (int over_a = 0; over_a < 2; over_a++) {
        forget_given();
        KnTensor *condition = shown("condition", bools(KN_SHAPE(2), 1, 0));
        KnTensor *a = shown("a", floats(KN_SHAPE(2), 1, 2));
        KnTensor *b = shown("b", floats(KN_SHAPE(2), 7, 8)), *out = writable(over_a ? a : b);
        given("out is the same tensor as %s", over_a ? "a" : "b");
        kn_where_cpu(out, condition, a, b);
        expect_tensor(out, floats(KN_SHAPE(2), 1, 8));
    }
}

EXAMPLE(masks, "the condition counts towards the shape of the result") {
    KnTensor *condition = shown("condition", bools(KN_SHAPE(3), 1, 0, 1));
    hint("condition-not-broadcast");
    expect_tensor(kn_raw_where(condition, scalar(5), scalar(0)), floats(KN_SHAPE(3), 5, 0, 5));
}

EXAMPLE(masks, "wrong dtypes and shapes fail") {
    KnTensor *mask = shown("mask", bools(KN_SHAPE(2), 1, 0));
    KnTensor *x = shown("x", counting(KN_SHAPE(2))), *y = shown("y", counting(KN_SHAPE(3)));
    expect_failure(kn_compare(KN_EQ, x, y), "");
    expect_failure(kn_raw_where(x, x, x), "");
    expect_failure(kn_raw_where(mask, mask, x), "");
    expect_failure(kn_raw_where(mask, x, mask), "");
    expect_failure(kn_raw_where(mask, y, y), "");
    expect_failure(kn_raw_where(mask, x, y), "");
}

TORCH(masks, "masks", "comparisons and where match PyTorch") {
    KnTensor *a = torch_input("a"), *b = torch_input("b");
    expect_torch(kn_compare(KN_EQ, a, b), "out_eq");
    expect_torch(kn_compare(KN_LT, a, b), "out_lt");
    expect_torch(kn_compare(KN_GT, a, b), "out_gt");
    expect_torch(kn_raw_where(kn_compare(KN_LT, a, b), a, b), "out_where");
}

// Whole numbers from 0 to 2 in any dtype, so that many are equal.
static KnTensor *draw_whole_numbers(KnShape shape) {
    KnDType dtype = draw_int(0, 5) ? draw_dtype() : KN_BOOL;
    KnTensor *t = draw_tensor(.shape = shape, .dtype = dtype, .high = 2);
    for (int64_t i = 0; i < elements(shape); i++)
        set(t, i, round(get(t, i)));
    return t;
}

EXAMPLE(masks, "every comparison of floats follows the step of each operand") {
    for (KnCompareOp op = KN_EQ; op <= KN_GT; op++) {
        forget_given();
        given("op = %s", compare_names[op]);
        KnTensor *out = shown("out", writable(spaced(2, bools(KN_SHAPE(3), 1, 1, 1))));
        KnTensor *a = shown("a", spaced(3, floats(KN_SHAPE(3), 1, 2, 9)));
        kn_compare_cpu(op, out, a, shown("b", spaced(4, floats(KN_SHAPE(3), 1, 5, 3))));
        expect_tensor(out, bools(KN_SHAPE(3), op == KN_EQ, op == KN_LT, op == KN_GT));
    }
}

SEEDED(masks, "any two dtypes are compared, by the op and by the kernel into any layout") {
    KnCompareOp op = (KnCompareOp)(case_number() % 3);
    KnShape shape = draw_shape_or_empty(0, 3), parts[2];
    draw_parts(shape, 2, parts);
    KnTensor *a = shown("a", draw_whole_numbers(parts[0]));
    KnTensor *b = shown("b", draw_whole_numbers(parts[1])), *want = filled(shape, KN_BOOL, 0);
    given("op = %s", compare_names[op]);
    for (int64_t i = 0; i < elements(shape); i++) {
        double x = get_expanded(a, shape, i), y = get_expanded(b, shape, i);
        set(want, i, (bool[]){x == y, (x < y), (x > y)}[op]);
    }
    if (test_device() == KN_CPU) {
        KnTensor *out = draw_out(shape, KN_BOOL);
        kn_compare_cpu(op, out, a, b);
        expect_tensor(out, want);
    }
    KnTensor *result = kn_compare(op, a, b);
    expect_tensor(result, want);
    expect_new(emit("result", result), KN_TENSORS(a, b));
}

static KnTensor *chosen(KnShape shape, const KnTensor *condition, const KnTensor *a,
                        const KnTensor *b) {
    KnTensor *want = filled(shape, KN_FLOAT32, 0);
    for (int64_t i = 0; i < elements(shape); i++)
        set(want, i, get_expanded(get_expanded(condition, shape, i) != 0 ? a : b, shape, i));
    return want;
}

SEEDED(masks, "the where kernel takes any layouts, broadcasts to out, and works in place") {
    use_device(KN_CPU);
    KnTensor *out = draw_out(draw_shape_or_empty(0, 3), KN_FLOAT32);
    KnTensor *condition = draw_tensor(.shape = draw_smaller(out->shape), .dtype = KN_BOOL);
    shown("condition", condition);
    KnTensor *a = draw_input("a", out), *b = draw_input("b", out);
    KnTensor *want = chosen(out->shape, condition, a, b);
    kn_where_cpu(out, condition, a, b);
    expect_tensor_within(out, want, EXACT);
}

SEEDED(masks, "where broadcasts all three arguments") {
    KnShape shape = draw_shape_or_empty(0, 3), parts[3];
    draw_parts(shape, 3, parts);
    KnTensor *condition = shown("condition", draw_tensor(.shape = parts[0], .dtype = KN_BOOL));
    KnTensor *a = shown("a", draw_tensor(.shape = parts[1]));
    KnTensor *b = shown("b", draw_tensor(.shape = parts[2]));
    KnTensor *result = kn_raw_where(condition, a, b);
    expect_tensor_within(result, chosen(shape, condition, a, b), EXACT);
    expect_new(emit("result", result), KN_TENSORS(condition, a, b));
}

// cast

EXAMPLE(cast, "pixels become floats, and floats drop their fractions") {
    KnTensor *pixels = shown("pixels", LISTED(KN_UINT8, KN_SHAPE(3), 0, 128, 255));
    expect_tensor(kn_cast(pixels, KN_FLOAT32), floats(KN_SHAPE(3), 0, 128, 255));
    forget_given();
    KnTensor *x = shown("x", floats(KN_SHAPE(3), -1.75, 0, 0.5));
    expect_tensor(kn_cast(x, KN_INT64), ints(KN_SHAPE(3), -1, 0, 0));
    expect_tensor(kn_cast(x, KN_BOOL), bools(KN_SHAPE(3), 1, 0, 1));
    forget_given();
    KnTensor *large = shown("large", ints(KN_SCALAR, 16777217));
    expect_tensor(kn_cast(large, KN_INT32), LISTED(KN_INT32, KN_SCALAR, 16777217));
}

EXAMPLE(cast, "integers with gaps between them become floats with gaps") {
    KnTensor *out = spaced_out(KN_SHAPE(3));
    kn_cast_cpu(out, shown("x", spaced(3, ints(KN_SHAPE(3), 7, -2, 300))));
    expect_tensor(out, floats(KN_SHAPE(3), 7, -2, 300));
}

EXAMPLE(cast, "each side has its own step and its own element size") {
    KnTensor *out = spaced_out(KN_SHAPE(2));
    kn_cast_cpu(out, shown("x", spaced(3, LISTED(KN_UINT8, KN_SHAPE(2), 7, 200))));
    expect_tensor(out, floats(KN_SHAPE(2), 7, 200));
}

EXAMPLE(cast, "a cast to the same dtype is still a copy") {
    KnTensor *x = shown("x", counting(KN_SHAPE(3)));
    hint("cast-returns-a-view");
    expect_new(kn_cast(x, KN_FLOAT32), KN_TENSORS(x));
}

EXAMPLE(cast, "a value that the dtype cannot hold fails") {
    expect_failure(kn_cast(scalar(256), KN_UINT8), "");
    expect_failure(kn_cast(scalar(NAN), KN_INT64), "");
    expect_failure(kn_cast(scalar(1), KN_FLOAT16), "");
    KnTensor *halves = strided(KN_SHAPE(2), KN_FLOAT16, KN_INDEX(1), 0);
    given("halves is a float16 vector");
    expect_failure(kn_cast(halves, KN_FLOAT16), "");
}

TORCH(cast, "cast", "casts match PyTorch") {
    KnTensor *x = torch_input("x"), *want = torch_tensor("out");
    KnDType dtype = want->dtype;
    given("dtype = %s", kn_dtype_name(dtype));
    expect_tensor(kn_cast(x, dtype), want);
}

static KnTensor *converted(const KnTensor *x, KnShape shape, KnDType dtype) {
    KnTensor *want = filled(shape, dtype, 0);
    for (int64_t i = 0; i < elements(shape); i++)
        set(want, i, get_expanded(x, shape, i));
    return want;
}

SEEDED(cast, "any dtype becomes any other, by the op and by the kernel into any layout") {
    bool pixels = case_number() % 3 == 2;
    KnDType from = pixels ? KN_UINT8 : draw_dtype(), dtype = pixels ? KN_FLOAT32 : draw_dtype();
    KnShape shape = draw_shape_or_empty(0, 3);
    KnTensor *x = shown("x", draw_tensor(.shape = draw_smaller(shape), .dtype = from, .high = 255));
    given("dtype = %s", kn_dtype_name(dtype));
    if (test_device() == KN_CPU) {
        KnTensor *out = draw_out(shape, dtype);
        kn_cast_cpu(out, x);
        expect_tensor_within(out, converted(x, shape, dtype), EXACT);
        kn_cast_cpu(out, out);
        check_tensor(SITE("out, after a cast of out to itself"), out, converted(x, shape, dtype),
                     EXACT);
    }
    KnTensor *result = kn_cast(x, dtype);
    expect_tensor_within(result, converted(x, x->shape, dtype), EXACT);
    expect_new(emit("result", result), KN_TENSORS(x));
}
