// Yours to write. elements.h says what each function must do,
// and `make check MODULE=12` grades them.
#include "elements.h"

// Exercise: straighten

void kn_faster_activation_cpu(KnActivation activation, KnTensor *out, const KnTensor *x) {
    kn_todo("kn_faster_activation_cpu");
}

void kn_faster_activation_backward_cpu(KnActivation activation, KnTensor *out, const KnTensor *grad,
                                       const KnTensor *saved) {
    kn_todo("kn_faster_activation_backward_cpu");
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

// Exercise: cast

void kn_faster_cast_cpu(KnTensor *out, const KnTensor *x) {
    kn_todo("kn_faster_cast_cpu");
}

// Exercise: total

void kn_faster_reduce_cpu(KnReduceOp op, KnTensor *out, const KnTensor *x) {
    kn_todo("kn_faster_reduce_cpu");
}
