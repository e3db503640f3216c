// Yours to write. rows.h says what each function must do,
// and `make check MODULE=12` grades them.
#include "rows.h"

// Exercise: softmax

float kn_largest(const float *x, int64_t n) {
    kn_todo("kn_largest");
}

void kn_fast_softmax_cpu(KnTensor *out, const KnTensor *x, int dim, bool take_log) {
    kn_todo("kn_fast_softmax_cpu");
}

void kn_fast_softmax_backward_cpu(KnTensor *out, const KnTensor *grad, const KnTensor *y, int dim,
                                  bool take_log) {
    kn_todo("kn_fast_softmax_backward_cpu");
}

// Exercise: norms

void kn_fast_row_norm_cpu(KnTensor *out, KnTensor *mean, KnTensor *rstd, const KnTensor *x,
                          const KnTensor *weight, const KnTensor *bias, float eps) {
    kn_todo("kn_fast_row_norm_cpu");
}

void kn_fast_row_norm_backward_cpu(KnTensor *grad_x, KnTensor *grad_weight, KnTensor *grad_bias,
                                   const KnTensor *grad, const KnTensor *x, const KnTensor *mean,
                                   const KnTensor *rstd, const KnTensor *weight) {
    kn_todo("kn_fast_row_norm_backward_cpu");
}

// Exercise: cross_entropy

void kn_fast_cross_entropy_cpu(KnTensor *losses, KnTensor *logsumexps, KnTensor *counted,
                               const KnTensor *logits, const KnTensor *targets,
                               int64_t ignore_index, float smoothing) {
    kn_todo("kn_fast_cross_entropy_cpu");
}

void kn_fast_cross_entropy_backward_cpu(KnTensor *out, const KnTensor *grad,
                                        const KnTensor *logsumexps, const KnTensor *logits,
                                        const KnTensor *targets, int64_t ignore_index,
                                        float smoothing) {
    kn_todo("kn_fast_cross_entropy_backward_cpu");
}
