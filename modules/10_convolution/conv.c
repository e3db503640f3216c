// Yours to write. conv.h says what each function must do,
// and `make check MODULE=10` grades them.
#include "conv.h"

// Exercise: conv_op

KnConvGeometry kn_conv_geometry(KnShape x, KnShape weight, KnConvOptions options) {
    kn_todo("kn_conv_geometry");
}

KnTensor *kn_conv2d(KnTensor *x, KnTensor *weight, KnTensor *bias, KnConvOptions options) {
    kn_todo("kn_conv2d");
}

void kn_conv2d_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_conv2d_backward");
}

// Exercise: conv_layer

KnModule *kn_conv2d_new(int64_t in_channels, int64_t out_channels, KnPair kernel,
                        KnConvOptions options, bool bias) {
    kn_todo("kn_conv2d_new");
}
