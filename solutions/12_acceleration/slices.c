#include "slices.h"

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

void kn_fast_map_cpu(KnMapOp op, KnTensor *out, const KnTensor *x, float scalar) {
    KnCut cut = kn_choose_cut(out->shape);
    KN_SHARE_OUT(mine, cut.size, kn_numel(out->shape),
                 kn_map_cpu(op, KN_CUT(out, cut, mine), KN_CUT(x, cut, mine), scalar));
}

void kn_fast_zip_cpu(KnZipOp op, KnTensor *out, const KnTensor *a, const KnTensor *b) {
    KnCut cut = kn_choose_cut(out->shape);
    KN_SHARE_OUT(
        mine, cut.size, kn_numel(out->shape),
        kn_zip_cpu(op, KN_CUT(out, cut, mine), KN_CUT(a, cut, mine), KN_CUT(b, cut, mine)));
}

void kn_fast_reduce_cpu(KnReduceOp op, KnTensor *out, const KnTensor *x) {
    KnCut cut = kn_choose_cut(out->shape);
    KN_SHARE_OUT(mine, cut.size, kn_numel(x->shape),
                 kn_reduce_cpu(op, KN_CUT(out, cut, mine), KN_CUT(x, cut, mine)));
}

void kn_fast_copy_cpu(KnTensor *out, const KnTensor *source) {
    KnCut cut = kn_choose_cut(out->shape);
    KN_SHARE_OUT(mine, cut.size, kn_numel(out->shape),
                 kn_copy_cpu(KN_CUT(out, cut, mine), KN_CUT(source, cut, mine)));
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
