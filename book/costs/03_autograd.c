#include "autograd.h"
#include "costs.h"

static KnTensor *chain(KnTensor *x, int length) {
    for (int i = 0; i < length; i++)
        x = kn_add_scalar(x, 1);
    return x;
}

// Each layer runs in a scope, so that only what the graph keeps stays alive.
static KnTensor *layers(KnTensor *x, KnTensor *w) {
    for (int i = 0; i < 8; i++) {
        KnScope scope = kn_scope_open();
        x = kn_scope_return(scope, kn_mul_scalar(kn_matmul(x, w), 0.05F));
    }
    return kn_sum(x, KN_ALL_DIMS, false);
}

int main(void) {
    KnTensor *constant = kn_ones(KN_SCALAR), *x = kn_set_requires_grad(kn_ones(KN_SCALAR), true);
    MEASURE("1,000 scalar ops, not recorded", chain(constant, 1000));
    MEASURE("1,000 scalar ops, recorded", chain(x, 1000));
    MEASURE("1,000 scalar ops, and backward", kn_backward(chain(x, 1000)));
    MEASURE("200,000 scalar ops, and backward", kn_backward(chain(x, 200000)));
    KnTensor *input = kn_randn(KN_SHAPE(256, 256)), *w = kn_randn(KN_SHAPE(256, 256));
    kn_set_requires_grad(w, true);
    MEASURE("8 products of (256, 256), recorded", layers(input, w));
    MEASURE("8 products of (256, 256), and backward", kn_backward(layers(input, w)));
}
