#include "elements.h"

// t, or a copy in the current scope.
static const KnTensor *contiguous(const KnTensor *t) {
    if (kn_is_contiguous(t))
        return t;
    KnTensor *copy = kn_empty_like(t);
    kn_fast_copy_cpu(copy, t);
    return copy;
}

// If only `out` is contiguous it is not x, so it has room for a copy.
void kn_faster_activation_cpu(KnActivation activation, KnTensor *out, const KnTensor *x) {
    if (kn_is_contiguous(out) && !kn_is_contiguous(x)) {
        kn_fast_copy_cpu(out, x);
        x = out;
    }
    kn_fast_activation_cpu(activation, out, x);
}

// The gradient of a sum or a mean is one element repeated, and so not contiguous. `out` may be an
// input here, so the copies need room of their own.
void kn_faster_activation_backward_cpu(KnActivation activation, KnTensor *out, const KnTensor *grad,
                                       const KnTensor *saved) {
    KnScope scope = kn_scope_open();
    if (kn_is_contiguous(out)) {
        grad = contiguous(grad);
        saved = contiguous(saved);
    }
    kn_fast_activation_backward_cpu(activation, out, grad, saved);
    kn_scope_close(scope);
}

// log(1 + e) for e from 0 to 1. It is 2 atanh(s), and s is at most 1/3.
KN_INLINE KnVec log_one_plus(KnVec e) {
    KnVec s = e / (2 + e), q = s * s;
    KnVec high = 1 / 7.0F + q * (1 / 9.0F + q * (1 / 11.0F + q * (1 / 13.0F)));
    return 2 * s * (1 + q * (1 / 3.0F + q * (1 / 5.0F + q * high)));
}

static void write_bce(float *out, const float *logits, const float *targets, KnRange range) {
    for (int64_t i = range.begin; i < range.end; i += KN_LANES) {
        int64_t left = range.end - i;
        KnVec x = kn_vec_load_part(logits + i, left), t = kn_vec_load_part(targets + i, left);
        KnVec large = kn_vec_max((KnVec){0}, x) - x * t;
        kn_vec_store_part(out + i, large + log_one_plus(kn_vec_exp(-kn_vec_max(-x, x))), left);
    }
}

// A copy costs far less than the plain kernel's two calls for each element.
void kn_faster_bce_cpu(KnTensor *out, const KnTensor *logits, const KnTensor *targets) {
    if (!kn_is_contiguous(out)) {
        kn_bce_cpu(out, logits, targets);
        return;
    }
    KnScope scope = kn_scope_open();
    const float *x = kn_data(contiguous(logits)), *t = kn_data(contiguous(targets));
    int64_t n = kn_numel(out->shape);
    KN_SHARE_OUT(mine, n, 4 * n, write_bce(kn_data(out), x, t, mine));
    kn_scope_close(scope);
}

// t, or a copy if each element of a row is in another vector's worth of memory.
static const KnTensor *with_close_neighbours(const KnTensor *t) {
    return t->shape.ndim > 1 && t->strides[t->shape.ndim - 1] >= KN_LANES ? contiguous(t) : t;
}

// Reading some dtypes fails, which must not happen on a thread.
void kn_faster_compare_cpu(KnCompareOp op, KnTensor *out, const KnTensor *a, const KnTensor *b) {
    if (a->dtype != KN_FLOAT32 || b->dtype != KN_FLOAT32) {
        kn_compare_cpu(op, out, a, b);
        return;
    }
    KnScope scope = kn_scope_open();
    const KnTensor *x = with_close_neighbours(a), *y = with_close_neighbours(b);
    KnCut cut = kn_choose_cut(out->shape);
    KN_SHARE_OUT(
        mine, cut.size, kn_numel(out->shape),
        kn_compare_cpu(op, KN_CUT(out, cut, mine), KN_CUT(x, cut, mine), KN_CUT(y, cut, mine)));
    kn_scope_close(scope);
}

void kn_faster_where_cpu(KnTensor *out, const KnTensor *condition, const KnTensor *a,
                         const KnTensor *b) {
    KnCut cut = kn_choose_cut(out->shape);
    KN_SHARE_OUT(mine, cut.size, kn_numel(out->shape),
                 kn_where_cpu(KN_CUT(out, cut, mine), KN_CUT(condition, cut, mine),
                              KN_CUT(a, cut, mine), KN_CUT(b, cut, mine)));
}

static void cast_on_threads(KnTensor *out, const KnTensor *x) {
    KnCut cut = kn_choose_cut(out->shape);
    KN_SHARE_OUT(mine, cut.size, kn_numel(out->shape) / 2 + 1,
                 kn_cast_cpu(KN_CUT(out, cut, mine), KN_CUT(x, cut, mine)));
}

// A transposed x becomes floats that lie the same way, and the fast copy turns those.
static void cast_and_turn(KnTensor *out, const KnTensor *x) {
    KnScope scope = kn_scope_open();
    KnTensor *along = kn_raw_transpose(x, -1, -2);
    KnTensor *floats = kn_empty(along->shape, KN_FLOAT32, KN_CPU);
    cast_on_threads(floats, along);
    kn_fast_copy_cpu(out, kn_raw_transpose(floats, -1, -2));
    kn_scope_close(scope);
}

// Other casts may fail, which must not happen on a thread.
void kn_faster_cast_cpu(KnTensor *out, const KnTensor *x) {
    int last = x->shape.ndim - 1;
    if (out->dtype != KN_FLOAT32 || x->dtype == KN_FLOAT16 || x->dtype == KN_BFLOAT16)
        kn_cast_cpu(out, x);
    else if (last > 0 && x->strides[last] >= KN_LANES && x->strides[last - 1] == 1 &&
             kn_shape_equal(out->shape, x->shape))
        cast_and_turn(out, x);
    else
        cast_on_threads(out, x);
}

static void sum_share(double *partials, const float *x, KnRange range) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = range.begin; i < range.end; i++)
        sum += x[i];
    partials[kn_thread_number()] = sum;
}

static float total_of(const float *x, int64_t n) {
    double *partials = kn_alloc_zeroed(kn_get_num_threads() * sizeof(double)), total = 0;
    KN_SHARE_OUT(mine, n, (n + 1) / 2, sum_share(partials, x, mine));
    for (int t = 0; t < kn_get_num_threads(); t++)
        total += partials[t];
    kn_free(partials);
    return (float)total;
}

void kn_faster_reduce_cpu(KnReduceOp op, KnTensor *out, const KnTensor *x) {
    if (op == KN_SUM && kn_numel(out->shape) == 1 && kn_is_contiguous(x))
        *(float *)kn_data(out) = total_of(kn_data(x), kn_numel(x->shape));
    else
        kn_fast_reduce_cpu(op, out, x);
}
