#include "reduce.h"

static double sum_of(const float *x, int64_t n, int64_t step) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < n; i++)
        sum += x[i * step];
    return sum;
}

// In a run the totals either stand still, and the whole run folds into one, or move along with x.
static void sum_run(const KnIterator *run) {
    double *total = run->data[0];
    const float *x = run->data[1];
    int64_t n = run->length, st = run->step[0], sx = run->step[1];
    if (st == 0) // given a constant step of 1, the compiler loads whole vectors
        *total += sx == 1 ? sum_of(x, n, 1) : sum_of(x, n, sx);
    else
        for (int64_t i = 0; i < n; i++)
            total[i * st] += x[i * sx];
}

static void max_run(const KnIterator *run) {
    double *largest = run->data[0];
    const float *x = run->data[1];
    for (int64_t i = 0; i < run->length; i++) {
        float value = x[i * run->step[1]];
        if (value > largest[i * run->step[0]] || isnan(value))
            largest[i * run->step[0]] = value;
    }
}

// The totals are broadcast against x, so each meets all the elements that fold into it.
void kn_reduce_cpu(KnReduceOp op, KnTensor *out, const KnTensor *x) {
    KnScope scope = kn_scope_open();
    KnTensor *totals = kn_empty(out->shape, KN_FLOAT64, out->device);
    kn_fill_cpu(totals, op == KN_SUM ? 0 : -INFINITY);
    for (KnIterator it = kn_iterate(KN_OPERANDS(totals, x)); kn_next_run(&it);)
        (op == KN_SUM ? sum_run : max_run)(&it);
    kn_cast_cpu(out, totals);
    kn_scope_close(scope);
}

KnShape kn_reduced_shape(const char *op, KnShape shape, KnDims dims, bool keepdim) {
    bool listed[KN_MAX_DIMS] = {false};
    for (int i = 0; i < dims.count; i++) {
        int dim = kn_wrap_dim(op, dims.at[i], shape.ndim);
        kn_require(!listed[dim], op, "dim %d is listed twice", dim);
        listed[dim] = true;
    }
    KnShape reduced = KN_SCALAR;
    for (int d = 0; d < shape.ndim; d++) {
        if (!dims.all && !listed[d])
            reduced.size[reduced.ndim++] = shape.size[d];
        else if (keepdim)
            reduced.size[reduced.ndim++] = 1;
    }
    return reduced;
}

static void require_candidates(const char *op, KnShape shape, KnShape kept) {
    for (int d = 0; d < shape.ndim; d++)
        kn_require(shape.size[d] > 0 || kept.size[d] == 0, op,
                   "dim %d of %s is empty, so it has no largest element", d,
                   kn_shape_text(shape).text);
}

KnTensor *kn_raw_reduce(KnReduceOp op, const KnTensor *x, KnDims dims, bool keepdim) {
    const char *name = op == KN_SUM ? "sum" : "amax";
    kn_require_dtype(name, "x", x->dtype, KN_FLOAT32);
    KnShape kept = kn_reduced_shape(name, x->shape, dims, true);
    if (op == KN_MAX)
        require_candidates(name, x->shape, kept);
    KnTensor *out = kn_empty(kept, KN_FLOAT32, x->device);
    kn_launch_reduce(op, out, x);
    return kn_raw_reshape(out, kn_reduced_shape(name, x->shape, dims, keepdim));
}

static int64_t index_of_largest(const float *x, int64_t n, int64_t stride) {
    int64_t best = 0;
    for (int64_t i = 1; i < n && !isnan(x[best * stride]); i++)
        if (x[i * stride] > x[best * stride] || isnan(x[i * stride]))
            best = i;
    return best;
}

// Walks the first element of each line along `dim`, and searches the line from there.
void kn_argmax_cpu(KnTensor *out, const KnTensor *x, int dim) {
    KnTensor firsts = *x; // a view on the stack: only its layout is read
    firsts.shape.size[dim] = 1;
    for (KnIterator it = kn_iterate(KN_OPERANDS(out, &firsts)); kn_next_run(&it);) {
        int64_t *best = it.data[0];
        const float *lines = it.data[1];
        for (int64_t i = 0; i < it.length; i++)
            best[i * it.step[0]] =
                index_of_largest(lines + i * it.step[1], x->shape.size[dim], x->strides[dim]);
    }
}

KnTensor *kn_argmax(const KnTensor *x, int dim, bool keepdim) {
    kn_require_dtype("argmax", "x", x->dtype, KN_FLOAT32);
    dim = kn_wrap_dim("argmax", dim, x->shape.ndim);
    KnShape kept = kn_reduced_shape("argmax", x->shape, KN_DIMS(dim), true);
    require_candidates("argmax", x->shape, kept);
    KnTensor *out = kn_empty(kept, KN_INT64, x->device);
    kn_launch_argmax(out, x, dim);
    return keepdim ? out : kn_raw_select(out, dim, 0);
}
