#include "costs.h"
#include "layers.h"

static KnTensor *layer_norm_from_parts(KnTensor *x, KnTensor *weight, KnTensor *bias) {
    KnTensor *centred = kn_sub(x, kn_mean(x, KN_DIMS(-1), true));
    KnTensor *variance = kn_mean(kn_mul(centred, centred), KN_DIMS(-1), true);
    KnTensor *normalised = kn_div(centred, kn_sqrt(kn_add_scalar(variance, 1e-5F)));
    return kn_add(kn_mul(normalised, weight), bias);
}

static KnTensor *linear_from_parts(KnTensor *x, KnTensor *weight, KnTensor *bias) {
    return kn_add(kn_matmul(x, kn_transpose(weight, 0, 1)), bias);
}

static KnTensor *new_leaf(const KnTensor *values) {
    return kn_set_requires_grad(kn_detach(values), true);
}

// Forward and backward, on new leaves so that no gradient is left from the run before.
static void both_passes(KnTensor *(*op)(KnTensor *, KnTensor *, KnTensor *), KnTensor *x,
                        const KnTensor *weight, const KnTensor *bias) {
    kn_backward_with(op(new_leaf(x), new_leaf(weight), new_leaf(bias)), x);
}

static KnTensor *layer_norm(KnTensor *x, KnTensor *weight, KnTensor *bias) {
    return kn_layer_norm(x, weight, bias, 1e-5F);
}

int main(void) {
    KnTensor *x = kn_randn(KN_SHAPE(64, 16, 256)), *vector = kn_randn(KN_SHAPE(256));
    KnTensor *matrix = kn_randn(KN_SHAPE(256, 256));
    MEASURE("linear, from parts", both_passes(linear_from_parts, x, matrix, vector));
    MEASURE("linear, fused", both_passes(kn_linear, x, matrix, vector));
    MEASURE("layer norm, from parts", both_passes(layer_norm_from_parts, x, vector, vector));
    MEASURE("layer norm, fused", both_passes(layer_norm, x, vector, vector));
    MEASURE("dropout", kn_backward_with(kn_dropout(new_leaf(x), 0.1F, true), x));
}
