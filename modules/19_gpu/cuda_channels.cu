// Yours to write. cuda_channels.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "cuda_channels.h"

// Exercise: avg_pool

void kn_avg_pool2d_cuda(KnTensor *out, const KnTensor *x, KnWindow window) {
    kn_todo("kn_avg_pool2d_cuda");
}

void kn_avg_pool2d_backward_cuda(KnTensor *grad_x, const KnTensor *grad, KnWindow window) {
    kn_todo("kn_avg_pool2d_backward_cuda");
}

// Exercise: batch_stats

void kn_batch_stats_cuda(KnTensor *mean, KnTensor *var, KnTensor *running_mean,
                         KnTensor *running_var, const KnTensor *x, float momentum) {
    kn_todo("kn_batch_stats_cuda");
}

// Exercise: batch_norm

void kn_batch_norm_cuda(KnTensor *out, const KnTensor *x, const KnTensor *mean, const KnTensor *var,
                        const KnTensor *weight, const KnTensor *bias, float eps) {
    kn_todo("kn_batch_norm_cuda");
}

void kn_batch_norm_backward_cuda(KnTensor *grad_x, KnTensor *grad_weight, KnTensor *grad_bias,
                                 const KnTensor *grad, const KnTensor *x, const KnTensor *mean,
                                 const KnTensor *var, const KnTensor *weight, bool training,
                                 float eps) {
    kn_todo("kn_batch_norm_backward_cuda");
}
