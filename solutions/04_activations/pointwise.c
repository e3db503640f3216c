#include "pointwise.h"

// Asked this way round, a NaN passes through. fmaxf would turn it into 0.
float kn_relu_value(float x) {
    return x < 0 ? 0 : x;
}

float kn_relu_grad(float grad, float y) {
    return y <= 0 ? 0 : grad;
}

// With the switch outside it, each loop has its formula inlined.
static void value_run(KnActivation activation, const KnIterator *run) {
    float *out = run->data[0];
    const float *x = run->data[1];
    int64_t so = run->step[0], sx = run->step[1];
    switch (activation) {
    case KN_RELU: KN_FOR_RUN(run) out[i * so] = kn_relu_value(x[i * sx]); break;
    case KN_SIGMOID: KN_FOR_RUN(run) out[i * so] = kn_sigmoid_value(x[i * sx]); break;
    case KN_TANH: KN_FOR_RUN(run) out[i * so] = kn_tanh_value(x[i * sx]); break;
    case KN_SILU: KN_FOR_RUN(run) out[i * so] = kn_silu_value(x[i * sx]); break;
    case KN_GELU: KN_FOR_RUN(run) out[i * so] = kn_gelu_value(x[i * sx]); break;
    case KN_GELU_TANH: KN_FOR_RUN(run) out[i * so] = kn_gelu_tanh_value(x[i * sx]); break;
    }
}

void kn_activation_cpu(KnActivation activation, KnTensor *out, const KnTensor *x) {
    for (KnIterator it = kn_iterate(KN_OPERANDS(out, x)); kn_next_run(&it);)
        value_run(activation, &it);
}

static void grad_run(KnActivation activation, const KnIterator *run) {
    float *out = run->data[0];
    const float *g = run->data[1], *s = run->data[2];
    int64_t so = run->step[0], sg = run->step[1], ss = run->step[2];
    switch (activation) {
    case KN_RELU: KN_FOR_RUN(run) out[i * so] = kn_relu_grad(g[i * sg], s[i * ss]); break;
    case KN_SIGMOID: KN_FOR_RUN(run) out[i * so] = kn_sigmoid_grad(g[i * sg], s[i * ss]); break;
    case KN_TANH: KN_FOR_RUN(run) out[i * so] = kn_tanh_grad(g[i * sg], s[i * ss]); break;
    case KN_SILU: KN_FOR_RUN(run) out[i * so] = kn_silu_grad(g[i * sg], s[i * ss]); break;
    case KN_GELU: KN_FOR_RUN(run) out[i * so] = kn_gelu_grad(g[i * sg], s[i * ss]); break;
    case KN_GELU_TANH: KN_FOR_RUN(run) out[i * so] = kn_gelu_tanh_grad(g[i * sg], s[i * ss]); break;
    }
}

void kn_activation_backward_cpu(KnActivation activation, KnTensor *out, const KnTensor *grad,
                                const KnTensor *saved) {
    for (KnIterator it = kn_iterate(KN_OPERANDS(out, grad, saved)); kn_next_run(&it);)
        grad_run(activation, &it);
}

// The next op usually saves our output anyway, so saving that costs nothing and lets x go.
static bool saves_output(KnActivation activation) {
    return activation == KN_RELU || activation == KN_SIGMOID || activation == KN_TANH;
}

KnTensor *kn_activate(KnActivation activation, KnTensor *x) {
    static const char *const names[] = {"relu", "sigmoid", "tanh", "silu", "gelu", "gelu_tanh"};
    kn_require_float(names[activation], "x", x);
    KnTensor *out = kn_empty_like(x);
    kn_launch_activation(activation, out, x);
    KnTensor *saved = saves_output(activation) ? out : x;
    return kn_record(out,
                     (KnRecord){names[activation], kn_activate_backward, .inputs = KN_TENSORS(x),
                                .saved = KN_TENSORS(saved), .args = KN_ARGS(activation)});
}

void kn_activate_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    const KnActivation *activation = node->args;
    KnTensor *saved = kn_saved(node, 0);
    grads[0] = kn_recycle(saved);
    kn_launch_activation_backward(*activation, grads[0], grad, saved);
}

KnTensor *kn_relu(KnTensor *x) {
    return kn_activate(KN_RELU, x);
}

KnTensor *kn_sigmoid(KnTensor *x) {
    return kn_activate(KN_SIGMOID, x);
}

// Far to the left the exponential overflows, and 1 / infinity is the 0 that we want.
float kn_sigmoid_value(float x) {
    return 1 / (1 + expf(-x));
}

float kn_sigmoid_grad(float grad, float y) {
    return grad * y * (1 - y);
}

KnTensor *kn_tanh(KnTensor *x) {
    return kn_activate(KN_TANH, x);
}

float kn_tanh_value(float x) {
    return tanhf(x);
}

float kn_tanh_grad(float grad, float y) {
    return grad * (1 - y * y);
}

KnTensor *kn_silu(KnTensor *x) {
    return kn_activate(KN_SILU, x);
}

float kn_silu_value(float x) {
    return x * kn_sigmoid_value(x);
}

// This and the two GELUs are x * gate(x), whose slope is gate + x * (the gate's slope).
float kn_silu_grad(float grad, float x) {
    float gate = kn_sigmoid_value(x);
    return grad * (gate + x * gate * (1 - gate));
}

KnTensor *kn_gelu(KnTensor *x) {
    return kn_activate(KN_GELU, x);
}

// The chance that a standard normal draw is below x.
static float normal_gate(float x) {
    return (1 + erff(x * KN_SQRT_HALF)) / 2;
}

float kn_gelu_value(float x) {
    return x * normal_gate(x);
}

float kn_gelu_grad(float grad, float x) {
    float density = KN_SQRT_2_OVER_PI / 2 * expf(-x * x / 2);
    return grad * (normal_gate(x) + x * density);
}

KnTensor *kn_gelu_tanh(KnTensor *x) {
    return kn_activate(KN_GELU_TANH, x);
}

// (1 + tanh(u)) / 2 is sigmoid(2u), and expf is quicker than tanhf.
static float cubic_gate(float x) {
    float u = KN_SQRT_2_OVER_PI * (x + KN_GELU_CUBIC * x * x * x);
    return kn_sigmoid_value(2 * u);
}

float kn_gelu_tanh_value(float x) {
    return x * cubic_gate(x);
}

float kn_gelu_tanh_grad(float grad, float x) {
    float gate = cubic_gate(x);
    float du_dx = KN_SQRT_2_OVER_PI * (1 + 3 * KN_GELU_CUBIC * x * x);
    return grad * (gate + x * gate * (1 - gate) * 2 * du_dx);
}
