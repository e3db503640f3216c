// Yours to write. pointwise.h says what each function must do,
// and `make check MODULE=04` grades them.
#include "pointwise.h"

// Exercise: relu

float kn_relu_value(float x) {
    kn_todo("kn_relu_value");
}

float kn_relu_grad(float grad, float y) {
    kn_todo("kn_relu_grad");
}

void kn_activation_cpu(KnActivation activation, KnTensor *out, const KnTensor *x) {
    kn_todo("kn_activation_cpu");
}

void kn_activation_backward_cpu(KnActivation activation, KnTensor *out, const KnTensor *grad,
                                const KnTensor *saved) {
    kn_todo("kn_activation_backward_cpu");
}

// Exercise: activate

KnTensor *kn_activate(KnActivation activation, KnTensor *x) {
    kn_todo("kn_activate");
}

void kn_activate_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_activate_backward");
}

KnTensor *kn_relu(KnTensor *x) {
    kn_todo("kn_relu");
}

// Exercise: sigmoid

KnTensor *kn_sigmoid(KnTensor *x) {
    kn_todo("kn_sigmoid");
}

float kn_sigmoid_value(float x) {
    kn_todo("kn_sigmoid_value");
}

float kn_sigmoid_grad(float grad, float y) {
    kn_todo("kn_sigmoid_grad");
}

// Exercise: tanh

KnTensor *kn_tanh(KnTensor *x) {
    kn_todo("kn_tanh");
}

float kn_tanh_value(float x) {
    kn_todo("kn_tanh_value");
}

float kn_tanh_grad(float grad, float y) {
    kn_todo("kn_tanh_grad");
}

// Exercise: silu

KnTensor *kn_silu(KnTensor *x) {
    kn_todo("kn_silu");
}

float kn_silu_value(float x) {
    kn_todo("kn_silu_value");
}

float kn_silu_grad(float grad, float x) {
    kn_todo("kn_silu_grad");
}

// Exercise: gelu

KnTensor *kn_gelu(KnTensor *x) {
    kn_todo("kn_gelu");
}

float kn_gelu_value(float x) {
    kn_todo("kn_gelu_value");
}

float kn_gelu_grad(float grad, float x) {
    kn_todo("kn_gelu_grad");
}

// Exercise: gelu_tanh

KnTensor *kn_gelu_tanh(KnTensor *x) {
    kn_todo("kn_gelu_tanh");
}

float kn_gelu_tanh_value(float x) {
    kn_todo("kn_gelu_tanh_value");
}

float kn_gelu_tanh_grad(float grad, float x) {
    kn_todo("kn_gelu_tanh_grad");
}
