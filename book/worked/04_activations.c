#include <float.h>

#include "activations.h"
#include "worked.h"

static void absolute_value(void) {
    KnTensor *x = kn_tensor((float[]){-2, 0, 3}, KN_SHAPE(3, 1), KN_FLOAT32);
    KnTensor *split = kn_tensor((float[]){1, -1}, KN_SHAPE(1, 2), KN_FLOAT32);
    KnTensor *pairs = kn_relu(kn_matmul(x, split));          // (3, 2): x and -x, bent
    KnTensor *y = kn_matmul(pairs, kn_ones(KN_SHAPE(2, 1))); // their sums

    says("y is (%s)", elements(y, "%g", ", "));
}

static void relu(void) {
    KnTensor *x = leaf((float[]){-1, 0, 2}, KN_SHAPE(3)), *y = kn_relu(x);
    KnTensor *grad = kn_tensor((float[]){5, 6, 7}, KN_SHAPE(3), KN_FLOAT32);
    says("| x | %s |", elements(x, "%g", " | "));
    says("| y | %s | | gradient of y | %s |", elements(y, "%g", " | "),
         elements(grad, "%g", " | "));
    kn_backward_with(y, grad);
    says("| gradient of x | %s |", elements(x->grad, "%g", " | "));
}

static void gates(void) {
    float y = kn_sigmoid_value(logf(3)), gate = kn_sigmoid_value(1), gap = 0;
    says("1 / (1 + 1/3) = %.2f, with slope %.2f × %.2f = %.4f", y, y, 1 - y, kn_sigmoid_grad(1, y));
    says("the gate is %.3f, and the slope is %.3f + 1 × %.3f × %.3f = %.3f", gate, gate, gate,
         1 - gate, kn_silu_grad(1, 1));
    for (int i = -1000; i <= 1000; i++)
        gap = fmaxf(gap, fabsf(kn_gelu_value((float)i / 100) - kn_gelu_tanh_value((float)i / 100)));
    says("differs by less than %.4f", ceilf(gap * 1e4F) / 1e4F);
    says("`expf` is infinite above %.1f", logf(FLT_MAX));
}

static void softmax(void) {
    KnTensor *x = leaf((float[]){0, logf(2), logf(5)}, KN_SHAPE(3));
    KnTensor *grad = kn_tensor((float[]){8, 0, 0}, KN_SHAPE(3), KN_FLOAT32), *y = kn_softmax(x, 0);
    says("the probabilities (%s)", elements(kn_mul_scalar(y, 8), "%.3g/8", ", "));
    kn_backward_with(y, grad);
    says("the gradient is (%s)", elements(kn_mul_scalar(x->grad, 8), "%.3g/8", ", "));

    x = kn_set_requires_grad(kn_detach(x), true);
    kn_backward_with(kn_log_softmax(x, 0), grad);
    says("that is (%s)", elements(x->grad, "%.3g", ", "));

    KnTensor *large = kn_softmax(kn_tensor((float[]){10000, 10001}, KN_SHAPE(2), KN_FLOAT32), 0);
    says("(-1, 0) gives (%s)", elements(large, "%.3f", ", "));
    says("the second probability is %.0e", exp(-200));
    says("Floats near a million are %.2f apart", nextafterf(1e6F, INFINITY) - 1e6F);
}

void work(void) {
    absolute_value();
    relu();
    gates();
    softmax();
}
