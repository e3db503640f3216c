// Yours to write. conv_nd.h says what each function must do,
// and `make check MODULE=10` grades them.
#include "conv_nd.h"

// Exercise: window_nd

KnWindowNd kn_conv_window(const char *op, KnShape x, KnShape weight, KnConvNdOptions options) {
    kn_todo("kn_conv_window");
}

// Exercise: conv_nd

KnTensor *kn_convnd(KnTensor *x, KnTensor *weight, KnTensor *bias, KnConvNdOptions options) {
    kn_todo("kn_convnd");
}

// Exercise: conv_nd_backward

void kn_convnd_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_convnd_backward");
}

// Exercise: conv_nd_layers

KnTensor *kn_conv1d(KnTensor *x, KnTensor *weight, KnTensor *bias, KnConvNdOptions options) {
    kn_todo("kn_conv1d");
}

KnTensor *kn_conv3d(KnTensor *x, KnTensor *weight, KnTensor *bias, KnConvNdOptions options) {
    kn_todo("kn_conv3d");
}

KnModule *kn_conv1d_new(int64_t in_channels, int64_t out_channels, int64_t kernel,
                        KnConvNdOptions options, bool bias) {
    kn_todo("kn_conv1d_new");
}

KnModule *kn_conv3d_new(int64_t in_channels, int64_t out_channels, KnShape kernel,
                        KnConvNdOptions options, bool bias) {
    kn_todo("kn_conv3d_new");
}
