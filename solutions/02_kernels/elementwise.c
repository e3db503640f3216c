#include "elementwise.h"

// With the choice of op outside it, each loop is simple enough for the compiler to vectorise.
static void map_run(KnMapOp op, const KnIterator *run, float scalar) {
    float *out = run->data[0];
    const float *x = run->data[1];
    int64_t so = run->step[0], sx = run->step[1];
    switch (op) {
    case KN_EXP: KN_FOR_RUN(run) out[i * so] = expf(x[i * sx]); break;
    case KN_LOG: KN_FOR_RUN(run) out[i * so] = logf(x[i * sx]); break;
    case KN_SQRT: KN_FOR_RUN(run) out[i * so] = sqrtf(x[i * sx]); break;
    case KN_POW: KN_FOR_RUN(run) out[i * so] = powf(x[i * sx], scalar); break;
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
    kn_require_dtype(names[op], "x", x->dtype, KN_FLOAT32);
    KnTensor *out = kn_empty_like(x);
    kn_launch_map(op, out, x, scalar);
    return out;
}

// fmaxf would hide a NaN.
static float maximum(float a, float b) {
    return a > b || isnan(a) ? a : b;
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
    kn_require_dtype(names[op], "a", a->dtype, KN_FLOAT32);
    kn_require_dtype(names[op], "b", b->dtype, KN_FLOAT32);
    KnShape shape = kn_broadcast_shapes(names[op], a->shape, b->shape);
    KnTensor *out = kn_empty(shape, KN_FLOAT32, a->device);
    kn_launch_zip(op, out, a, b);
    return out;
}

// Element i of operand k in the current run, for the kernels that take any dtype.
static void *element(const KnIterator *run, int k, int64_t i, KnDType dtype) {
    return (char *)run->data[k] + i * run->step[k] * kn_dtype_size(dtype);
}

void kn_compare_cpu(KnCompareOp op, KnTensor *out, const KnTensor *a, const KnTensor *b) {
    for (KnIterator it = kn_iterate(KN_OPERANDS(out, a, b)); kn_next_run(&it);) {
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

void kn_where_cpu(KnTensor *out, const KnTensor *condition, const KnTensor *a, const KnTensor *b) {
    for (KnIterator it = kn_iterate(KN_OPERANDS(out, condition, a, b)); kn_next_run(&it);) {
        float *chosen = it.data[0];
        const bool *holds = it.data[1];
        const float *x = it.data[2], *y = it.data[3];
        for (int64_t i = 0; i < it.length; i++)
            chosen[i * it.step[0]] = holds[i * it.step[1]] ? x[i * it.step[2]] : y[i * it.step[3]];
    }
}

KnTensor *kn_raw_where(const KnTensor *condition, const KnTensor *a, const KnTensor *b) {
    kn_require_dtype("where", "the condition", condition->dtype, KN_BOOL);
    kn_require_dtype("where", "a", a->dtype, KN_FLOAT32);
    kn_require_dtype("where", "b", b->dtype, KN_FLOAT32);
    KnShape shape = kn_broadcast_shapes("where", a->shape, b->shape);
    shape = kn_broadcast_shapes("where", condition->shape, shape);
    KnTensor *out = kn_empty(shape, KN_FLOAT32, a->device);
    kn_launch_where(out, condition, a, b);
    return out;
}

// Every batch of images takes this path, so it is spared two calls for each pixel.
static void bytes_to_floats(const KnIterator *run) {
    float *restrict out = run->data[0];
    const uint8_t *x = run->data[1];
    int64_t so = run->step[0], sx = run->step[1];
    KN_FOR_RUN(run) out[i * so] = x[i * sx];
}

void kn_cast_cpu(KnTensor *out, const KnTensor *x) {
    for (KnIterator it = kn_iterate(KN_OPERANDS(out, x)); kn_next_run(&it);) {
        if (x->dtype == KN_UINT8 && out->dtype == KN_FLOAT32)
            bytes_to_floats(&it);
        else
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
