#include "slices.h"

#include <float.h>

#include "vector_math.h"

int64_t kn_count_rows(const KnTensor *t, int leading) {
    KnShape rows = t->shape;
    rows.ndim = leading;
    return kn_numel(rows);
}

KnTensor *kn_row_slice(KnSlice *room, const KnTensor *t, int leading, KnRange range) {
    if (!t)
        return NULL;
    KnTensor *slice = kn_whole_slice(room, t);
    for (int d = 0; d < leading; d++)
        slice->shape.size[d] = d == leading - 1 ? kn_length(range) : 1;
    kn_contiguous_strides(slice->shape, slice->strides);
    if (leading > 0)
        slice->offset += range.begin * slice->strides[leading - 1];
    return slice;
}

KnCut kn_choose_cut(KnShape shape) {
    KnCut cut = {.size = 1};
    for (int d = 0; d < shape.ndim && cut.size < KN_PLENTY; d++)
        if (shape.size[d] > cut.size)
            cut = (KnCut){shape.ndim - d, shape.size[d]};
    return cut;
}

KnTensor *kn_cut_slice(KnSlice *room, const KnTensor *t, KnCut cut, KnRange range) {
    KnTensor *slice = kn_whole_slice(room, t);
    int d = t->shape.ndim - cut.back;
    if (cut.back > 0 && d >= 0 && t->shape.size[d] != 1) {
        slice->shape.size[d] = kn_length(range);
        slice->offset += range.begin * t->strides[d];
    }
    return slice;
}

// If `out` has its neighbours along the last dimension and x, of the same shape, along another,
// this is that other one. Otherwise it is -1, as it is if the squares would be mostly empty.
static int crossing_dim(const KnTensor *out, const KnTensor *x) {
    int last = out->shape.ndim - 1;
    if (last < 1 || x->shape.ndim != last + 1 || x->strides[last] <= 1 || out->strides[last] != 1 ||
        x->dtype != KN_FLOAT32 || !kn_shape_equal(out->shape, x->shape))
        return -1;
    for (int d = 0; d < last; d++)
        if (x->strides[d] == 1 && kn_min(x->shape.size[d], x->shape.size[last]) > KN_LANES / 2)
            return d;
    return -1;
}

// At most KN_LANES each way. It loads the columns of `from`, and stores the rows of `to`.
KN_INLINE void copy_square(KnMatrix to, KnMatrix from) {
    KnVec square[KN_LANES];
    for (int j = 0; j < KN_LANES; j++)
        square[j] = kn_vec_load_part(kn_element(from, 0, kn_min(j, to.columns - 1)), to.rows);
    kn_vec_transpose(square);
    for (int i = 0; i < to.rows; i++)
        kn_vec_store_part(kn_element(to, i, 0), square[i], to.columns);
}

static void copy_squares(KnMatrix to, KnMatrix from) {
    for (int64_t i = 0; i < to.rows; i += KN_LANES)
        for (int64_t j = 0; j < to.columns; j += KN_LANES)
            copy_square(kn_block(to, i, j, KN_LANES, KN_LANES),
                        kn_block(from, i, j, KN_LANES, KN_LANES));
}

// Walks the corner of each matrix that `dim` and the last dimension span.
static void copy_crossed(KnTensor *out, const KnTensor *x, int dim) {
    int last = out->shape.ndim - 1;
    int64_t rows = out->shape.size[dim], columns = out->shape.size[last];
    KnTensor to = *out, from = *x;
    to.shape.size[dim] = to.shape.size[last] = 1;
    from.shape = to.shape;
    for (KnIterator it = kn_iterate(KN_OPERANDS(&to, &from)); kn_next_run(&it);) {
        const float *to_corners = it.data[0], *from_corners = it.data[1];
        KN_FOR_RUN(&it) {
            copy_squares(
                kn_matrix(to_corners + i * it.step[0], rows, columns, out->strides[dim], 1),
                kn_matrix(from_corners + i * it.step[1], rows, columns, 1, x->strides[last]));
        }
    }
}

// x, or `out` with x's values if x lies across it. A kernel that may work in place goes on there.
static const KnTensor *straightened(KnTensor *out, const KnTensor *x) {
    int dim = crossing_dim(out, x);
    if (dim < 0)
        return x;
    copy_crossed(out, x, dim);
    return out;
}

// For a normal x > 0. With x = 2^n m and m within a factor √2 of 1, log(m) = 2 atanh(s).
KN_INLINE KnVec log_of(KnVec x) {
    KnIntVec root_half = (KnIntVec)kn_vec_splat((float)M_SQRT1_2);
    KnIntVec above = ((KnIntVec)x & INT32_MAX) - root_half;
    KnVec n = __builtin_convertvector(above >> 23, KnVec);
    KnVec m = (KnVec)((above & 0x7fffff) + root_half), s = (m - 1) / (m + 1), q = s * s;
    KnVec series = q * (2 / 3.0F + q * (2 / 5.0F + q * (2 / 7.0F + q * (2 / 9.0F))));
    return n * (float)M_LN2 + (2 * s + s * series);
}

// The rare lane that is outside the vector function's range goes to the C library.
KN_INLINE KnVec exp_or_log(KnMapOp op, KnVec x, KnIntVec wanted) {
    KnVec y = op == KN_EXP ? kn_vec_exp(x) : log_of(x);
    KnIntVec usual = op == KN_EXP ? (x >= -86) & (x <= 88) : (x >= FLT_MIN) & (x <= FLT_MAX);
    KnVec rare = kn_vec_select(wanted & ~usual, kn_vec_splat(1), (KnVec){0});
    if (kn_vec_sum(rare) > 0)
        for (int lane = 0; lane < KN_LANES; lane++)
            if (rare[lane] > 0)
                y[lane] = op == KN_EXP ? expf(x[lane]) : logf(x[lane]);
    return y;
}

static void map_slice(KnMapOp op, KnTensor *out, const KnTensor *x, float scalar) {
    x = straightened(out, x);
    if ((op != KN_EXP && op != KN_LOG) || !kn_shape_equal(out->shape, x->shape) ||
        !kn_is_contiguous(out) || !kn_is_contiguous(x)) {
        kn_map_cpu(op, out, x, scalar);
        return;
    }
    float *to = kn_data(out);
    const float *from = kn_data(x);
    for (int64_t i = 0, n = kn_numel(out->shape); i < n; i += KN_LANES) {
        KnVec y = exp_or_log(op, kn_vec_load_part(from + i, n - i), kn_vec_first(n - i));
        kn_vec_store_part(to + i, y, n - i);
    }
}

void kn_fast_map_cpu(KnMapOp op, KnTensor *out, const KnTensor *x, float scalar) {
    KnCut cut = kn_choose_cut(out->shape);
    KN_SHARE_OUT(mine, cut.size, kn_numel(out->shape),
                 map_slice(op, KN_CUT(out, cut, mine), KN_CUT(x, cut, mine), scalar));
}

// `out` has room for one input, unless it is one already.
static void zip_slice(KnZipOp op, KnTensor *out, const KnTensor *a, const KnTensor *b) {
    if (out->storage->data != a->storage->data && out->storage->data != b->storage->data) {
        a = straightened(out, a);
        b = a == out ? b : straightened(out, b);
    }
    kn_zip_cpu(op, out, a, b);
}

// One instruction for a whole vector, so an element is little work.
void kn_fast_zip_cpu(KnZipOp op, KnTensor *out, const KnTensor *a, const KnTensor *b) {
    KnCut cut = kn_choose_cut(out->shape);
    KN_SHARE_OUT(mine, cut.size, (kn_numel(out->shape) + 1) / 2,
                 zip_slice(op, KN_CUT(out, cut, mine), KN_CUT(a, cut, mine), KN_CUT(b, cut, mine)));
}

// Whether x is many contiguous rows, each of which has the shape of `out`.
static bool is_tall(const KnTensor *out, const KnTensor *x) {
    int64_t n = 1;
    for (int d = x->shape.ndim - 1; d >= 0 && out->shape.size[d] == x->shape.size[d]; d--)
        n *= x->shape.size[d];
    return n > 1 && n == kn_numel(out->shape) && kn_numel(x->shape) >= KN_TALL * n &&
           kn_is_contiguous(out) && kn_is_contiguous(x);
}

static void sum_band(double *restrict totals, const float *x, int64_t n, KnRange rows) {
    for (int64_t i = rows.begin; i < rows.end; i++)
        for (int64_t j = 0; j < n; j++)
            totals[j] += x[i * n + j];
}

// Cut by columns, every thread would read every row, though the kernel before has left it only its
// own. So each sums a band of rows, into totals that lie well apart from the next thread's.
static void sum_in_bands(float *out, const float *x, int64_t rows, int64_t n) {
    int64_t threads = kn_get_num_threads(), apart = kn_round_up(n, 64);
    double *totals = kn_alloc_zeroed(threads * apart * sizeof *totals);
    KN_SHARE_OUT(mine, rows, rows * n / 2,
                 sum_band(totals + kn_thread_number() * apart, x, n, mine));
    for (int64_t t = 1; t < threads; t++)
        for (int64_t j = 0; j < n; j++)
            totals[j] += totals[t * apart + j];
    for (int64_t j = 0; j < n; j++)
        out[j] = (float)totals[j];
    kn_free(totals);
}

// It only reads, so an element is little work.
void kn_fast_reduce_cpu(KnReduceOp op, KnTensor *out, const KnTensor *x) {
    if (op == KN_SUM && is_tall(out, x)) {
        int64_t n = kn_numel(out->shape);
        sum_in_bands(kn_data(out), kn_data(x), kn_numel(x->shape) / n, n);
        return;
    }
    KnCut cut = kn_choose_cut(out->shape);
    KN_SHARE_OUT(mine, cut.size, (kn_numel(x->shape) + 1) / 2,
                 kn_reduce_cpu(op, KN_CUT(out, cut, mine), KN_CUT(x, cut, mine)));
}

static void copy_slice(KnTensor *out, const KnTensor *source) {
    if (straightened(out, source) != out)
        kn_copy_cpu(out, source);
}

void kn_fast_copy_cpu(KnTensor *out, const KnTensor *source) {
    KnCut cut = kn_choose_cut(out->shape);
    KN_SHARE_OUT(mine, cut.size, kn_numel(out->shape),
                 copy_slice(KN_CUT(out, cut, mine), KN_CUT(source, cut, mine)));
}

// The plain kernel stores one element at a time. It is also the one to refuse a value that does
// not fit the dtype, which must not happen on a thread.
void kn_fast_fill_cpu(KnTensor *out, double value) {
    if (out->dtype != KN_FLOAT32 || !kn_is_contiguous(out)) {
        kn_fill_cpu(out, value);
        return;
    }
    float *to = kn_data(out), rounded = (float)value;
    int64_t n = kn_numel(out->shape);
    KN_SHARE_OUT(mine, n, n, kn_fill_floats(to + mine.begin, rounded, kn_length(mine)));
}

void kn_fast_sgd_cpu(KnTensor *parameter, KnTensor *buffer, const KnTensor *grad, double lr,
                     KnSgdOptions options) {
    int all = parameter->shape.ndim;
    int64_t n = kn_numel(parameter->shape);
    KN_SHARE_OUT(mine, n, n,
                 kn_sgd_cpu(KN_ROWS(parameter, all, mine), KN_ROWS(buffer, all, mine),
                            KN_ROWS(grad, all, mine), lr, options));
}

void kn_fast_adam_cpu(KnTensor *parameter, KnTensor *exp_avg, KnTensor *exp_avg_sq,
                      const KnTensor *grad, double lr, int64_t step, KnAdamOptions options) {
    int all = parameter->shape.ndim;
    int64_t n = kn_numel(parameter->shape);
    KN_SHARE_OUT(mine, n, 2 * n,
                 kn_adam_cpu(KN_ROWS(parameter, all, mine), KN_ROWS(exp_avg, all, mine),
                             KN_ROWS(exp_avg_sq, all, mine), KN_ROWS(grad, all, mine), lr, step,
                             options));
}

KnTensor *kn_partials_new(const KnTensor *total) {
    if (!total)
        return NULL;
    KnShape shape = KN_SHAPE(kn_get_num_threads(), kn_numel(total->shape));
    KnTensor *partials = kn_empty(shape, KN_FLOAT32, KN_CPU);
    kn_fast_fill_cpu(partials, 0);
    return partials;
}

KnTensor *kn_my_partial(KnSlice *room, const KnTensor *partials) {
    if (!partials)
        return NULL;
    int64_t n = partials->shape.size[1];
    KnTensor *row = kn_whole_slice(room, partials);
    row->shape = KN_SHAPE(n);
    row->strides[0] = 1;
    row->offset += kn_thread_number() * n;
    return row;
}

void kn_sum_partials(KnTensor *total, const KnTensor *partials) {
    if (!total)
        return;
    const float *rows = kn_data(partials);
    int64_t n = partials->shape.size[1];
    kn_fast_fill_cpu(total, 0);
    for (int64_t i = 0; i < partials->shape.size[0]; i++)
        kn_add_row(kn_data(total), 1, 1, rows + i * n, 1, n);
}
