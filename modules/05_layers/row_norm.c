// Yours to write. row_norm.h says what each function must do,
// and `make check MODULE=05` grades them.
#include "row_norm.h"

// Exercise: norm_kernel

void kn_row_norm_cpu(KnTensor *out, KnTensor *mean, KnTensor *rstd, const KnTensor *x,
                     const KnTensor *weight, const KnTensor *bias, float eps) {
    kn_todo("kn_row_norm_cpu");
}

// Exercise: norm_gradient

void kn_row_norm_backward_cpu(KnTensor *grad_x, KnTensor *grad_weight, KnTensor *grad_bias,
                              const KnTensor *grad, const KnTensor *x, const KnTensor *mean,
                              const KnTensor *rstd, const KnTensor *weight) {
    kn_todo("kn_row_norm_backward_cpu");
}

// Exercise: norm_ops

KnTensor *kn_layer_norm(KnTensor *x, KnTensor *weight, KnTensor *bias, float eps) {
    kn_todo("kn_layer_norm");
}

KnTensor *kn_rms_norm(KnTensor *x, KnTensor *weight, float eps) {
    kn_todo("kn_rms_norm");
}

void kn_row_norm_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_row_norm_backward");
}

// Exercise: norm_layers

KnModule *kn_layer_norm_new(int64_t size, KnNormOptions options) {
    kn_todo("kn_layer_norm_new");
}

KnModule *kn_rms_norm_new(int64_t size, KnNormOptions options) {
    kn_todo("kn_rms_norm_new");
}
