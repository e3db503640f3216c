// Yours to write. cuda_rows.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "cuda_rows.h"

// Exercise: softmax

void kn_softmax_cuda(KnTensor *out, const KnTensor *x, int dim, bool take_log) {
    kn_todo("kn_softmax_cuda");
}

// Exercise: softmax_gradient

void kn_softmax_backward_cuda(KnTensor *out, const KnTensor *grad, const KnTensor *y, int dim,
                              bool take_log) {
    kn_todo("kn_softmax_backward_cuda");
}

// Exercise: cross_entropy

void kn_cross_entropy_cuda(KnTensor *losses, KnTensor *logsumexps, KnTensor *counted,
                           const KnTensor *logits, const KnTensor *targets, int64_t ignore_index,
                           float smoothing) {
    kn_todo("kn_cross_entropy_cuda");
}

// Exercise: logit_gradient

void kn_cross_entropy_backward_cuda(KnTensor *out, const KnTensor *grad, const KnTensor *logsumexps,
                                    const KnTensor *logits, const KnTensor *targets,
                                    int64_t ignore_index, float smoothing) {
    kn_todo("kn_cross_entropy_backward_cuda");
}

// Exercise: norm

void kn_row_norm_cuda(KnTensor *out, KnTensor *mean, KnTensor *rstd, const KnTensor *x,
                      const KnTensor *weight, const KnTensor *bias, float eps) {
    kn_todo("kn_row_norm_cuda");
}

// Exercise: norm_gradient

void kn_row_norm_backward_cuda(KnTensor *grad_x, KnTensor *grad_weight, KnTensor *grad_bias,
                               const KnTensor *grad, const KnTensor *x, const KnTensor *mean,
                               const KnTensor *rstd, const KnTensor *weight) {
    kn_todo("kn_row_norm_backward_cuda");
}
