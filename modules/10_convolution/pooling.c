// Yours to write. pooling.h says what each function must do,
// and `make check MODULE=10` grades them.
#include "pooling.h"

// Exercise: max_kernels

void kn_max_pool2d_cpu(KnTensor *out, KnTensor *argmax, const KnTensor *x, KnWindow window) {
    kn_todo("kn_max_pool2d_cpu");
}

void kn_max_pool2d_backward_cpu(KnTensor *grad_x, const KnTensor *grad, const KnTensor *argmax,
                                KnWindow window) {
    kn_todo("kn_max_pool2d_backward_cpu");
}

// Exercise: avg_kernels

void kn_avg_pool2d_cpu(KnTensor *out, const KnTensor *x, KnWindow window) {
    kn_todo("kn_avg_pool2d_cpu");
}

void kn_avg_pool2d_backward_cpu(KnTensor *grad_x, const KnTensor *grad, KnWindow window) {
    kn_todo("kn_avg_pool2d_backward_cpu");
}

// Exercise: pool_ops

KnTensor *kn_max_pool2d(KnTensor *x, KnPair kernel, KnPoolOptions options) {
    kn_todo("kn_max_pool2d");
}

void kn_max_pool2d_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_max_pool2d_backward");
}

KnTensor *kn_avg_pool2d(KnTensor *x, KnPair kernel, KnPoolOptions options) {
    kn_todo("kn_avg_pool2d");
}

void kn_avg_pool2d_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_avg_pool2d_backward");
}

KnTensor *kn_global_avg_pool2d(KnTensor *x) {
    kn_todo("kn_global_avg_pool2d");
}

// Exercise: pool_layers

KnModule *kn_max_pool2d_new(KnPair kernel, KnPoolOptions options) {
    kn_todo("kn_max_pool2d_new");
}

KnModule *kn_avg_pool2d_new(KnPair kernel, KnPoolOptions options) {
    kn_todo("kn_avg_pool2d_new");
}

KnModule *kn_global_avg_pool2d_new(void) {
    kn_todo("kn_global_avg_pool2d_new");
}
