#include "autograd.h"
#include "worked.h"

static KnTensor *variable(double value) {
    return kn_set_requires_grad(kn_full(KN_SCALAR, value, KN_FLOAT32, KN_CPU), true);
}

static void products(void) {
    KnTensor *a = kn_tensor((float[]){1, 2, 3, 4, 5, 6}, KN_SHAPE(2, 3), KN_FLOAT32);
    KnTensor *b = kn_tensor((float[]){1, 4, 0, 0, 2, -1}, KN_SHAPE(3, 2), KN_FLOAT32);
    KnTensor *product = kn_matmul(a, b);
    says("(%s) · (%s) = %g", elements(kn_select(a, 0, 0), "%g", ", "),
         elements(kn_select(b, 1, 1), "%g", ", "), kn_at(product, KN_INDEX(0, 1)));
    says("4 × 1 + 5 × 0 + 6 × 2 = %g", kn_at(product, KN_INDEX(1, 0)));
}

static void slopes(void) {
    says("(3.01² - 2.99²) / 0.02 = %g", (3.01 * 3.01 - 2.99 * 2.99) / 0.02);
    KnTensor *x = variable(2);
    kn_backward(kn_mul(kn_mul_scalar(x, 3), kn_pow(x, 2)));
    says("so dy/dx = %g", kn_item(x->grad));
}

static KnTensor *hill(KnTensor *a, KnTensor *b) {
    return kn_add(kn_pow(a, 2), kn_mul_scalar(b, 3));
}

static void descent(void) {
    KnTensor *a = variable(2), *b = variable(1), *y = hill(a, b);
    kn_backward(y);
    says("the gradient is (%g, %g)", kn_item(a->grad), kn_item(b->grad));
    a = kn_sub(a, kn_mul_scalar(a->grad, 0.1F));
    b = kn_sub(b, kn_mul_scalar(b->grad, 0.1F));
    says("to (%.1f, %.1f), and y from %g to %.2f", kn_item(a), kn_item(b), kn_item(y),
         kn_item(hill(a, b)));
}

static void statistics(void) {
    KnTensor *x = kn_tensor((float[]){1, 3, 5, 7}, KN_SHAPE(4), KN_FLOAT32);
    KnTensor *mean = kn_mean(x, KN_ALL_DIMS, false);
    double variance = kn_item(kn_mean(kn_pow(kn_sub(x, mean), 2), KN_ALL_DIMS, false));
    says("the mean is %g, the variance %g, and σ is %.2f", kn_item(mean), variance, sqrt(variance));
    says("its mean %.0f%% of the time", 100 * erf(sqrt(0.5)));
    says("multiply to %.0e", pow(0.01, 100));
    says("add to a harmless %.1f", 100 * log(0.01));
}

void work(void) {
    products();
    slopes();
    descent();
    statistics();
}
