// Yours to write. short_conv.h says what each function must do,
// and `make check MODULE=17` grades them.
#include "short_conv.h"

// Exercise: short_conv

void kn_short_conv_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight) {
    kn_todo("kn_short_conv_cpu");
}

void kn_short_conv_backward_cpu(KnTensor *grad_x, KnTensor *grad_weight, const KnTensor *grad,
                                const KnTensor *x, const KnTensor *weight) {
    kn_todo("kn_short_conv_backward_cpu");
}

KnTensor *kn_short_conv(KnTensor *x, KnTensor *weight) {
    kn_todo("kn_short_conv");
}

void kn_short_conv_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_short_conv_backward");
}

// Exercise: short_conv_layer

KnModule *kn_short_conv_new(int64_t channels, int64_t taps) {
    kn_todo("kn_short_conv_new");
}
