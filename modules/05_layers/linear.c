// Yours to write. linear.h says what each function must do,
// and `make check MODULE=05` grades them.
#include "linear.h"

// Exercise: linear

void kn_linear_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight, const KnTensor *bias) {
    kn_todo("kn_linear_cpu");
}

KnTensor *kn_linear(KnTensor *x, KnTensor *weight, KnTensor *bias) {
    kn_todo("kn_linear");
}

void kn_linear_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_linear_backward");
}

// Exercise: linear_layer

KnModule *kn_linear_new(int64_t in_features, int64_t out_features, bool bias) {
    kn_todo("kn_linear_new");
}
