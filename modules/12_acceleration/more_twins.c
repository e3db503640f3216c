// Yours to write. more_twins.h says what each function must do,
// and `make check MODULE=12` grades them.
#include "more_twins.h"

// Exercise: straighten

void kn_faster_activation_cpu(KnActivation activation, KnTensor *out, const KnTensor *x) {
    kn_todo("kn_faster_activation_cpu");
}

// Exercise: columns

void kn_faster_softmax_cpu(KnTensor *out, const KnTensor *x, int dim, bool take_log) {
    kn_todo("kn_faster_softmax_cpu");
}

// Exercise: columns_backward

void kn_faster_softmax_backward_cpu(KnTensor *out, const KnTensor *grad, const KnTensor *y, int dim,
                                    bool take_log) {
    kn_todo("kn_faster_softmax_backward_cpu");
}

// Exercise: bce

void kn_faster_bce_cpu(KnTensor *out, const KnTensor *logits, const KnTensor *targets) {
    kn_todo("kn_faster_bce_cpu");
}

// Exercise: masks

void kn_faster_compare_cpu(KnCompareOp op, KnTensor *out, const KnTensor *a, const KnTensor *b) {
    kn_todo("kn_faster_compare_cpu");
}

void kn_faster_where_cpu(KnTensor *out, const KnTensor *condition, const KnTensor *a,
                         const KnTensor *b) {
    kn_todo("kn_faster_where_cpu");
}
