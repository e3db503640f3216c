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

// A shorter line is searched sooner one element at a time.
enum { LONG_LINE = 16 };

typedef union {
    float value;
    int32_t bits;
} Float;

// Read as integers, the bits of floats are in the floats' order, but backwards among the negative
// ones. This turns those round, and turns them back.
static int32_t in_order(int32_t bits) {
    return bits < 0 ? bits ^ INT32_MAX : bits;
}

// The compiler vectorises a maximum of integers, though not one of floats.
static float largest_of(const float *x, int64_t n) {
    int32_t best = INT32_MIN, has_nan = 0;
    for (int64_t i = 0; i < n; i++) {
        int32_t rank = in_order((Float){x[i]}.bits);
        best = rank > best ? rank : best;
        has_nan |= isnan(x[i]);
    }
    return has_nan ? NAN : (Float){.bits = in_order(best)}.value;
}

static double larger(double largest, double value) {
    return value > largest || isnan(value) ? value : largest;
}

static void max_run(const KnIterator *run) {
    double *largest = run->data[0];
    const float *x = run->data[1];
    int64_t st = run->step[0], sx = run->step[1];
    if (st == 0 && sx == 1 && run->length >= LONG_LINE)
        *largest = larger(*largest, largest_of(x, run->length));
    else
        KN_FOR_RUN(run) largest[i * st] = larger(largest[i * st], x[i * sx]);
}

// A view on the stack, in which `dim` and the last dimension have changed places.
static KnTensor with_last(const KnTensor *t, int dim) {
    KnTensor view = *t;
    int last = t->shape.ndim - 1;
    view.shape.size[dim] = t->shape.size[last];
    view.shape.size[last] = t->shape.size[dim];
    view.strides[dim] = t->strides[last];
    view.strides[last] = t->strides[dim];
    return view;
}

static void fold(KnReduceOp op, const KnTensor *totals, const KnTensor *x) {
    for (KnIterator it = kn_iterate(KN_OPERANDS(totals, x)); kn_next_run(&it);)
        (op == KN_SUM ? sum_run : max_run)(&it);
}

// The order of the walk is free, so the runs go the way that x's neighbours lie in memory.
static void fold_in_memory_order(KnReduceOp op, const KnTensor *totals, const KnTensor *x) {
    int last = x->shape.ndim - 1, dim = last;
    while (dim >= 0 && (x->strides[dim] != 1 || x->shape.size[dim] == 1))
        dim--;
    if (dim < 0 || dim == last) {
        fold(op, totals, x);
        return;
    }
    KnTensor turned_totals = with_last(totals, dim), turned_x = with_last(x, dim);
    fold(op, &turned_totals, &turned_x);
}

// The totals are broadcast against x, so each meets all the elements that fold into it.
void kn_reduce_cpu(KnReduceOp op, KnTensor *out, const KnTensor *x) {
    KnScope scope = kn_scope_open();
    KnTensor *totals = kn_empty(out->shape, KN_FLOAT64, out->device);
    kn_fill_cpu(totals, op == KN_SUM ? 0 : -INFINITY);
    fold_in_memory_order(op, totals, x);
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
    kn_require_float(name, "x", x);
    KnShape kept = kn_reduced_shape(name, x->shape, dims, true);
    if (op == KN_MAX)
        require_candidates(name, x->shape, kept);
    KnTensor *out = kn_empty(kept, KN_FLOAT32, x->device);
    kn_launch_reduce(op, out, x);
    return kn_raw_reshape(out, kn_reduced_shape(name, x->shape, dims, keepdim));
}

// The first place of `value`, or of a NaN. A loop that stopped there would not be vectorised.
static int32_t first_place(const float *x, int32_t n, float value) {
    int32_t first = n;
    for (int32_t i = 0; i < n; i++) {
        int32_t misses = (x[i] != value) & !isnan(x[i]), place = i + misses * (n - i);
        first = place < first ? place : first;
    }
    return first;
}

static int64_t index_of_largest(const float *x, int64_t n, int64_t stride) {
    if (stride == 1 && n >= LONG_LINE && n <= INT32_MAX)
        return first_place(x, (int32_t)n, largest_of(x, n));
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
    kn_require_float("argmax", "x", x);
    dim = kn_wrap_dim("argmax", dim, x->shape.ndim);
    KnShape kept = kn_reduced_shape("argmax", x->shape, KN_DIMS(dim), true);
    require_candidates("argmax", x->shape, kept);
    KnTensor *out = kn_empty(kept, KN_INT64, x->device);
    kn_launch_argmax(out, x, dim);
    return keepdim ? out : kn_raw_select(out, dim, 0);
}
