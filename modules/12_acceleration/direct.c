// Yours to write. direct.h says what each function must do,
// and `make check MODULE=12` grades them.
#include "direct.h"

// Exercise: patch_product

void kn_patch_product(KnMatrix c, KnPatches a, KnMatrix b, bool accumulate) {
    kn_todo("kn_patch_product");
}

// Exercise: direct

void kn_faster_conv2d_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                          const KnTensor *bias, KnConvGeometry geometry) {
    kn_todo("kn_faster_conv2d_cpu");
}

// Exercise: direct_weight

void kn_faster_conv2d_grad_weight_cpu(KnTensor *grad_weight, KnTensor *grad_bias,
                                      const KnTensor *grad, const KnTensor *x,
                                      KnConvGeometry geometry) {
    kn_todo("kn_faster_conv2d_grad_weight_cpu");
}

// Exercise: direct_input

void kn_faster_conv2d_grad_input_cpu(KnTensor *grad_x, const KnTensor *grad, const KnTensor *weight,
                                     KnConvGeometry geometry) {
    kn_todo("kn_faster_conv2d_grad_input_cpu");
}
