// Yours to write. images.h says what each function must do,
// and `make check MODULE=12` grades them.
#include "images.h"

// Exercise: patches

void kn_move_patches(KnMatrix columns, float *image, int64_t channels, KnWindow window, bool back) {
    kn_todo("kn_move_patches");
}

// Exercise: conv

void kn_fast_conv2d_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                        const KnTensor *bias, KnConvGeometry geometry) {
    kn_todo("kn_fast_conv2d_cpu");
}

void kn_fast_conv2d_grad_input_cpu(KnTensor *grad_x, const KnTensor *grad, const KnTensor *weight,
                                   KnConvGeometry geometry) {
    kn_todo("kn_fast_conv2d_grad_input_cpu");
}

void kn_fast_conv2d_grad_weight_cpu(KnTensor *grad_weight, KnTensor *grad_bias,
                                    const KnTensor *grad, const KnTensor *x,
                                    KnConvGeometry geometry) {
    kn_todo("kn_fast_conv2d_grad_weight_cpu");
}

// Exercise: pooling

void kn_halve(float *out, uint8_t *argmax, const float *x, int64_t lines, int64_t width) {
    kn_todo("kn_halve");
}

void kn_halve_backward(float *grad_x, const float *grad, const uint8_t *argmax, int64_t lines,
                       int64_t width) {
    kn_todo("kn_halve_backward");
}

void kn_fast_max_pool2d_cpu(KnTensor *out, KnTensor *argmax, const KnTensor *x, KnWindow window) {
    kn_todo("kn_fast_max_pool2d_cpu");
}

void kn_fast_max_pool2d_backward_cpu(KnTensor *grad_x, const KnTensor *grad, const KnTensor *argmax,
                                     KnWindow window) {
    kn_todo("kn_fast_max_pool2d_backward_cpu");
}

void kn_fast_avg_pool2d_cpu(KnTensor *out, const KnTensor *x, KnWindow window) {
    kn_todo("kn_fast_avg_pool2d_cpu");
}

void kn_fast_avg_pool2d_backward_cpu(KnTensor *grad_x, const KnTensor *grad, KnWindow window) {
    kn_todo("kn_fast_avg_pool2d_backward_cpu");
}
