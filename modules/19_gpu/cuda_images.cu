// Yours to write. cuda_images.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "cuda_images.h"

// Exercise: max_pool

void kn_max_pool2d_cuda(KnTensor *out, KnTensor *argmax, const KnTensor *x, KnWindow window) {
    kn_todo("kn_max_pool2d_cuda");
}

void kn_max_pool2d_backward_cuda(KnTensor *grad_x, const KnTensor *grad, const KnTensor *argmax,
                                 KnWindow window) {
    kn_todo("kn_max_pool2d_backward_cuda");
}

// Exercise: conv

void kn_conv2d_cuda(KnTensor *out, const KnTensor *x, const KnTensor *weight, const KnTensor *bias,
                    KnConvGeometry geometry) {
    kn_todo("kn_conv2d_cuda");
}

// Exercise: conv_input

void kn_conv2d_grad_input_cuda(KnTensor *grad_x, const KnTensor *grad, const KnTensor *weight,
                               KnConvGeometry geometry) {
    kn_todo("kn_conv2d_grad_input_cuda");
}

// Exercise: conv_weight

void kn_conv2d_grad_weight_cuda(KnTensor *grad_weight, KnTensor *grad_bias, const KnTensor *grad,
                                const KnTensor *x, KnConvGeometry geometry) {
    kn_todo("kn_conv2d_grad_weight_cuda");
}
