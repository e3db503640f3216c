// Yours to write. strips.h says what each function must do,
// and `make check MODULE=12` grades them.
#include "strips.h"

// Exercise: columns

void kn_faster_softmax_cpu(KnTensor *out, const KnTensor *x, int dim, bool take_log) {
    kn_todo("kn_faster_softmax_cpu");
}

// Exercise: columns_backward

void kn_faster_softmax_backward_cpu(KnTensor *out, const KnTensor *grad, const KnTensor *y, int dim,
                                    bool take_log) {
    kn_todo("kn_faster_softmax_backward_cpu");
}

// Exercise: column_sums

void kn_strip_reduce_cpu(KnReduceOp op, KnTensor *out, const KnTensor *x) {
    kn_todo("kn_strip_reduce_cpu");
}
