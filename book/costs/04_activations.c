#include "activations.h"
#include "costs.h"

static KnTensor *sigmoid_from_ops(KnTensor *x) {
    return kn_div(kn_ones(KN_SCALAR), kn_add_scalar(kn_exp(kn_neg(x)), 1));
}

static KnTensor *softmax_from_ops(KnTensor *x) {
    KnTensor *weights = kn_exp(kn_sub(x, kn_amax(kn_detach(x), KN_DIMS(1), true)));
    return kn_div(weights, kn_sum(weights, KN_DIMS(1), true));
}

static KnTensor *softmax_of_rows(KnTensor *x) {
    return kn_softmax(x, 1);
}

static KnTensor *softmax_of_columns(KnTensor *x) {
    return kn_softmax(x, 0);
}

static void both_passes(KnTensor *(*f)(KnTensor *), const KnTensor *x, KnTensor *grad) {
    kn_backward_with(f(kn_set_requires_grad(kn_detach(x), true)), grad);
}

int main(void) {
    KnTensor *x = kn_randn(KN_SHAPE(1000, 1000)), *grad = kn_randn(x->shape);
    MEASURE("relu", both_passes(kn_relu, x, grad));
    MEASURE("sigmoid", both_passes(kn_sigmoid, x, grad));
    MEASURE("sigmoid from four ops", both_passes(sigmoid_from_ops, x, grad));
    MEASURE("tanh", both_passes(kn_tanh, x, grad));
    MEASURE("silu", both_passes(kn_silu, x, grad));
    MEASURE("gelu", both_passes(kn_gelu, x, grad));
    MEASURE("gelu, tanh form", both_passes(kn_gelu_tanh, x, grad));
    MEASURE("softmax of rows", both_passes(softmax_of_rows, x, grad));
    MEASURE("softmax of rows from five ops", both_passes(softmax_from_ops, x, grad));
    MEASURE("softmax of columns", both_passes(softmax_of_columns, x, grad));
}
