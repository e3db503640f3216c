// Yours to write. slices.h says what each function must do,
// and `make check MODULE=12` grades them.
#include "slices.h"

// Exercise: slices

int64_t kn_count_rows(const KnTensor *t, int leading) {
    kn_todo("kn_count_rows");
}

KnTensor *kn_row_slice(KnSlice *room, const KnTensor *t, int leading, KnRange range) {
    kn_todo("kn_row_slice");
}

KnCut kn_choose_cut(KnShape shape) {
    kn_todo("kn_choose_cut");
}

KnTensor *kn_cut_slice(KnSlice *room, const KnTensor *t, KnCut cut, KnRange range) {
    kn_todo("kn_cut_slice");
}

// Exercise: sliced

void kn_fast_map_cpu(KnMapOp op, KnTensor *out, const KnTensor *x, float scalar) {
    kn_todo("kn_fast_map_cpu");
}

void kn_fast_zip_cpu(KnZipOp op, KnTensor *out, const KnTensor *a, const KnTensor *b) {
    kn_todo("kn_fast_zip_cpu");
}

void kn_fast_reduce_cpu(KnReduceOp op, KnTensor *out, const KnTensor *x) {
    kn_todo("kn_fast_reduce_cpu");
}

void kn_fast_copy_cpu(KnTensor *out, const KnTensor *source) {
    kn_todo("kn_fast_copy_cpu");
}

void kn_fast_fill_cpu(KnTensor *out, double value) {
    kn_todo("kn_fast_fill_cpu");
}

void kn_fast_sgd_cpu(KnTensor *parameter, KnTensor *buffer, const KnTensor *grad, double lr,
                     KnSgdOptions options) {
    kn_todo("kn_fast_sgd_cpu");
}

void kn_fast_adam_cpu(KnTensor *parameter, KnTensor *exp_avg, KnTensor *exp_avg_sq,
                      const KnTensor *grad, double lr, int64_t step, KnAdamOptions options) {
    kn_todo("kn_fast_adam_cpu");
}

// Exercise: partials

KnTensor *kn_partials_new(const KnTensor *total) {
    kn_todo("kn_partials_new");
}

KnTensor *kn_my_partial(KnSlice *room, const KnTensor *partials) {
    kn_todo("kn_my_partial");
}

void kn_sum_partials(KnTensor *total, const KnTensor *partials) {
    kn_todo("kn_sum_partials");
}
