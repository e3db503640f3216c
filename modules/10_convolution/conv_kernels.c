// Yours to write. conv_kernels.h says what each function must do,
// and `make check MODULE=10` grades them.
#include "conv_kernels.h"

// Exercise: direct

void kn_direct_conv2d_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                          const KnTensor *bias, KnConvGeometry geometry) {
    kn_todo("kn_direct_conv2d_cpu");
}

// Exercise: conv_kernel

void kn_conv2d_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight, const KnTensor *bias,
                   KnConvGeometry geometry) {
    kn_todo("kn_conv2d_cpu");
}

// Exercise: conv_gradients

void kn_conv2d_grad_input_cpu(KnTensor *grad_x, const KnTensor *grad, const KnTensor *weight,
                              KnConvGeometry geometry) {
    kn_todo("kn_conv2d_grad_input_cpu");
}

void kn_conv2d_grad_weight_cpu(KnTensor *grad_weight, KnTensor *grad_bias, const KnTensor *grad,
                               const KnTensor *x, KnConvGeometry geometry) {
    kn_todo("kn_conv2d_grad_weight_cpu");
}
