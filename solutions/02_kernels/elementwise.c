#include "elementwise.h"

// A square and its gradient are by far the commonest powers, and need no call.
static void power_run(const KnIterator *run, float exponent) {
    float *out = run->data[0];
    const float *x = run->data[1];
    int64_t so = run->step[0], sx = run->step[1];
    if (exponent == 2)
        KN_FOR_RUN(run) out[i * so] = x[i * sx] * x[i * sx];
    else if (exponent == 1)
        KN_FOR_RUN(run) out[i * so] = x[i * sx];
    else
        KN_FOR_RUN(run) out[i * so] = powf(x[i * sx], exponent);
}

// GCC does not try steps of 1 by itself here, as it does for plain arithmetic.
static void sqrt_run(const KnIterator *run) {
    float *out = run->data[0];
    const float *x = run->data[1];
    if (run->step[0] == 1 && run->step[1] == 1)
        KN_FOR_RUN(run) out[i] = sqrtf(x[i]);
    else
        KN_FOR_RUN(run) out[i * run->step[0]] = sqrtf(x[i * run->step[1]]);
}

// With the choice of op outside it, each loop is simple enough for the compiler to vectorise.
static void map_run(KnMapOp op, const KnIterator *run, float scalar) {
    float *out = run->data[0];
    const float *x = run->data[1];
    int64_t so = run->step[0], sx = run->step[1];
    switch (op) {
    case KN_EXP: KN_FOR_RUN(run) out[i * so] = expf(x[i * sx]); break;
    case KN_LOG: KN_FOR_RUN(run) out[i * so] = logf(x[i * sx]); break;
    case KN_SQRT: sqrt_run(run); break;
    case KN_POW: power_run(run, scalar); break;
    case KN_ADD_SCALAR: KN_FOR_RUN(run) out[i * so] = x[i * sx] + scalar; break;
    case KN_MUL_SCALAR: KN_FOR_RUN(run) out[i * so] = x[i * sx] * scalar; break;
    }
}

void kn_map_cpu(KnMapOp op, KnTensor *out, const KnTensor *x, float scalar) {
    for (KnIterator it = kn_iterate(KN_OPERANDS(out, x)); kn_next_run(&it);)
        map_run(op, &it, scalar);
}

KnTensor *kn_raw_map(KnMapOp op, const KnTensor *x, float scalar) {
    static const char *const names[] = {"exp", "log", "sqrt", "pow", "add_scalar", "mul_scalar"};
    kn_require_float(names[op], "x", x);
    KnTensor *out = kn_empty_like(x);
    kn_launch_map(op, out, x, scalar);
    return out;
}

// fmaxf would hide a NaN. The first choice is one instruction, where a branch would be a guess.
static float maximum(float a, float b) {
    float larger = a > b ? a : b;
    return isnan(a) ? a : larger;
}

static void zip_run(KnZipOp op, const KnIterator *run) {
    float *out = run->data[0];
    const float *a = run->data[1], *b = run->data[2];
    int64_t so = run->step[0], sa = run->step[1], sb = run->step[2];
    switch (op) {
    case KN_ADD: KN_FOR_RUN(run) out[i * so] = a[i * sa] + b[i * sb]; break;
    case KN_SUB: KN_FOR_RUN(run) out[i * so] = a[i * sa] - b[i * sb]; break;
    case KN_MUL: KN_FOR_RUN(run) out[i * so] = a[i * sa] * b[i * sb]; break;
    case KN_DIV: KN_FOR_RUN(run) out[i * so] = a[i * sa] / b[i * sb]; break;
    case KN_MAXIMUM: KN_FOR_RUN(run) out[i * so] = maximum(a[i * sa], b[i * sb]); break;
    }
}

void kn_zip_cpu(KnZipOp op, KnTensor *out, const KnTensor *a, const KnTensor *b) {
    for (KnIterator it = kn_iterate(KN_OPERANDS(out, a, b)); kn_next_run(&it);)
        zip_run(op, &it);
}

KnTensor *kn_raw_zip(KnZipOp op, const KnTensor *a, const KnTensor *b) {
    static const char *const names[] = {"add", "sub", "mul", "div", "maximum"};
    kn_require_float(names[op], "a", a);
    kn_require_float(names[op], "b", b);
    KnShape shape = kn_broadcast_shapes(names[op], a->shape, b->shape);
    KnTensor *out = kn_empty(shape, kn_wider_float(a->dtype, b->dtype), a->device);
    kn_launch_zip(op, out, a, b);
    return out;
}

// Element i of operand k in the current run, for the kernels that take any dtype.
static void *element(const KnIterator *run, int k, int64_t i, KnDType dtype) {
    return (char *)run->data[k] + i * run->step[k] * kn_dtype_size(dtype);
}

// The compiler makes a vector loop for steps of 1 unasked. For a step of 0 it needs a constant.
static inline void compare_floats(KnCompareOp op, const KnIterator *run, int64_t sb) {
    bool *restrict holds = run->data[0];
    const float *a = run->data[1], *b = run->data[2];
    int64_t so = run->step[0], sa = run->step[1];
    switch (op) {
    case KN_EQ: KN_FOR_RUN(run) holds[i * so] = a[i * sa] == b[i * sb]; break;
    case KN_LT: KN_FOR_RUN(run) holds[i * so] = a[i * sa] < b[i * sb]; break;
    case KN_GT: KN_FOR_RUN(run) holds[i * so] = a[i * sa] > b[i * sb]; break;
    }
}

void kn_compare_cpu(KnCompareOp op, KnTensor *out, const KnTensor *a, const KnTensor *b) {
    for (KnIterator it = kn_iterate(KN_OPERANDS(out, a, b)); kn_next_run(&it);) {
        if (a->dtype == KN_FLOAT32 && b->dtype == KN_FLOAT32) {
            if (it.step[2] == 0)
                compare_floats(op, &it, 0);
            else
                compare_floats(op, &it, it.step[2]);
            continue;
        }
        bool *holds = it.data[0];
        for (int64_t i = 0; i < it.length; i++) {
            double x = kn_load(element(&it, 1, i, a->dtype), a->dtype);
            double y = kn_load(element(&it, 2, i, b->dtype), b->dtype);
            holds[i * it.step[0]] = op == KN_EQ ? x == y : op == KN_LT ? x < y : x > y;
        }
    }
}

KnTensor *kn_compare(KnCompareOp op, const KnTensor *a, const KnTensor *b) {
    KnTensor *out =
        kn_empty(kn_broadcast_shapes("compare", a->shape, b->shape), KN_BOOL, a->device);
    kn_launch_compare(op, out, a, b);
    return out;
}

// With both values read first there is no branch, which a random mask would mispredict.
static inline void where_run(const KnIterator *run, int64_t sa, int64_t sb) {
    float *out = run->data[0];
    const uint8_t *holds = run->data[1];
    const float *a = run->data[2], *b = run->data[3];
    int64_t so = run->step[0], sh = run->step[1];
    KN_FOR_RUN(run) {
        float x = a[i * sa], y = b[i * sb];
        out[i * so] = holds[i * sh] ? x : y;
    }
}

void kn_where_cpu(KnTensor *out, const KnTensor *condition, const KnTensor *a, const KnTensor *b) {
    for (KnIterator it = kn_iterate(KN_OPERANDS(out, condition, a, b)); kn_next_run(&it);) {
        int64_t sa = it.step[2], sb = it.step[3];
        if (sa == 0)
            where_run(&it, 0, sb);
        else if (sb == 0)
            where_run(&it, sa, 0);
        else
            where_run(&it, sa, sb);
    }
}

KnTensor *kn_raw_where(const KnTensor *condition, const KnTensor *a, const KnTensor *b) {
    kn_require_dtype("where", "the condition", condition->dtype, KN_BOOL);
    kn_require_float("where", "a", a);
    kn_require_float("where", "b", b);
    KnShape shape = kn_broadcast_shapes("where", a->shape, b->shape);
    shape = kn_broadcast_shapes("where", condition->shape, shape);
    KnTensor *out = kn_empty(shape, KN_FLOAT32, a->device);
    kn_launch_where(out, condition, a, b);
    return out;
}

// Pixels, masks, labels and totals become floats in bulk, and are spared two calls for each
// element. Returns false for any other dtype.
static bool cast_to_floats(const KnIterator *run, KnDType from) {
    float *out = run->data[0];
    const uint8_t *bytes = run->data[1];
    const int64_t *integers = run->data[1];
    const double *doubles = run->data[1];
    int64_t so = run->step[0], sx = run->step[1];
    switch (from) {
    case KN_BOOL:
    case KN_UINT8: KN_FOR_RUN(run) out[i * so] = bytes[i * sx]; return true;
    case KN_INT64: KN_FOR_RUN(run) out[i * so] = (float)(double)integers[i * sx]; return true;
    case KN_FLOAT64: KN_FOR_RUN(run) out[i * so] = (float)doubles[i * sx]; return true;
    default: return false;
    }
}

void kn_cast_cpu(KnTensor *out, const KnTensor *x) {
    for (KnIterator it = kn_iterate(KN_OPERANDS(out, x)); kn_next_run(&it);) {
        if (out->dtype == KN_FLOAT32 && cast_to_floats(&it, x->dtype))
            continue;
        for (int64_t i = 0; i < it.length; i++)
            kn_store(element(&it, 0, i, out->dtype), out->dtype,
                     kn_load(element(&it, 1, i, x->dtype), x->dtype));
    }
}

KnTensor *kn_cast(const KnTensor *x, KnDType dtype) {
    KnTensor *out = kn_empty(x->shape, dtype, x->device);
    kn_launch_cast(out, x);
    return out;
}
