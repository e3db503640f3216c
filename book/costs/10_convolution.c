#include "10_convolution_nd.h"
#include "convolution.h"
#include "costs.h"
#include "option.h"

// The second convolution of the fashion_cnn milestone.
static void measure_convolution(void) {
    KnTensor *x = kn_randn(KN_SHAPE(64, 16, 14, 14));
    KnTensor *weight = kn_randn(KN_SHAPE(32, 16, 3, 3));
    KnTensor *grad = kn_randn(KN_SHAPE(64, 32, 14, 14));
    KnTensor *out = kn_empty_like(grad), *grad_x = kn_empty_like(x);
    KnTensor *grad_weight = kn_empty_like(weight);
    KnConvGeometry g =
        kn_conv_geometry(x->shape, weight->shape, (KnConvOptions){.padding = {1, 1}});
    float *columns = kn_data(kn_zeros(KN_SHAPE(16, 9, 14, 14)));
    MEASURE("direct", kn_direct_conv2d_cpu(out, x, weight, NULL, g));
    MEASURE("im2col and a product", kn_launch_conv2d(out, x, weight, NULL, g));
    MEASURE("of which im2col", {
        for (int64_t n = 0; n < 64; n++)
            kn_im2col(columns, kn_address(x, KN_INDEX(n, 0, 0, 0)), 16, g.window);
    });
    MEASURE("gradient of x", kn_launch_conv2d_grad_input(grad_x, grad, weight, g));
    MEASURE("gradient of the weight", kn_launch_conv2d_grad_weight(grad_weight, NULL, grad, x, g));
}

static KnTensor *max_pool(KnTensor *x) {
    return kn_max_pool2d(x, KN_SQUARE(2), (KnPoolOptions){0});
}

static KnTensor *batch_norm(KnTensor *x) {
    return kn_batch_norm(x, NULL, NULL, NULL, NULL, true, 0.1F, 1e-5F);
}

static void measure_both_passes(const char *label, KnUnaryOp *op) {
    KnTensor *x = kn_randn(KN_SHAPE(64, 32, 14, 14)), *grad = op(x);
    MEASURE(label, kn_backward_with(op(kn_set_requires_grad(kn_detach(x), true)), grad));
}

int main(void) {
    if (kn_option("STEPS", NULL))
        return train_in_n_dimensions(kn_option_number("STEPS", 0, 1, 1000000));
    measure_convolution();
    measure_both_passes("max pool, both passes", max_pool);
    measure_both_passes("batch norm, both passes", batch_norm);
    if (kn_option_stretch())
        measure_n_dimensions();
}
