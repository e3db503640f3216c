// Yours to write. batch_norm.h says what each function must do,
// and `make check MODULE=10` grades them.
#include "batch_norm.h"

// Exercise: batch_kernels

void kn_batch_stats_cpu(KnTensor *mean, KnTensor *var, KnTensor *running_mean,
                        KnTensor *running_var, const KnTensor *x, float momentum) {
    kn_todo("kn_batch_stats_cpu");
}

void kn_batch_norm_cpu(KnTensor *out, const KnTensor *x, const KnTensor *mean, const KnTensor *var,
                       const KnTensor *weight, const KnTensor *bias, float eps) {
    kn_todo("kn_batch_norm_cpu");
}

// Exercise: batch_gradient

void kn_batch_norm_backward_cpu(KnTensor *grad_x, KnTensor *grad_weight, KnTensor *grad_bias,
                                const KnTensor *grad, const KnTensor *x, const KnTensor *mean,
                                const KnTensor *var, const KnTensor *weight, bool training,
                                float eps) {
    kn_todo("kn_batch_norm_backward_cpu");
}

// Exercise: batch_op

KnTensor *kn_batch_norm(KnTensor *x, KnTensor *running_mean, KnTensor *running_var,
                        KnTensor *weight, KnTensor *bias, bool training, float momentum, float eps) {
    kn_todo("kn_batch_norm");
}

void kn_batch_norm_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_batch_norm_backward");
}

// Exercise: batch_layer

KnModule *kn_batch_norm_new(int64_t channels, KnNormOptions options) {
    kn_todo("kn_batch_norm_new");
}
