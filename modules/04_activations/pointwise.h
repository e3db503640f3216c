/// Six activations that treat each element alone. They share two kernels, one op and one rule, so
/// each comes down to two formulas on plain floats:
///
///     kn_NAME_value(x)            y
///     kn_NAME_grad(grad, saved)   grad * dy/dx, where `saved` is y or x, as its prototype says
///
/// For x from -1e6 to 1e6, y and dy/dx are within 1e-5 * (1 + their size) of the true values.
/// Beyond that only ReLU, sigmoid and tanh promise anything: their limits, at the infinities too.
/// A NaN gives a NaN value and, except in ReLU, a NaN gradient.
#pragma once

#include "autograd.h"

typedef enum { KN_RELU, KN_SIGMOID, KN_TANH, KN_SILU, KN_GELU, KN_GELU_TANH } KnActivation;

// Exercise: relu

/// max(x, 0).
float kn_relu_value(float x);

/// Exactly 0 where y is 0, even if `grad` is infinite or NaN. Otherwise `grad`, even if y is NaN.
float kn_relu_grad(float grad, float y);

/// Kernel: out = the activation's value at each element of x.
///
/// In both kernels the tensors are float32, of one shape, each with its own strides. `out` may be
/// the very same tensor as an input. This exercise tests them with KN_RELU, and each later one with
/// its own activation.
void kn_activation_cpu(KnActivation activation, KnTensor *out, const KnTensor *x);
KN_KERNEL(activation);

/// Kernel: out = the activation's kn_NAME_grad at each element of `grad` and `saved`.
void kn_activation_backward_cpu(KnActivation activation, KnTensor *out, const KnTensor *grad,
                                const KnTensor *saved);
KN_KERNEL(activation_backward);

// Exercise: activate

/// The op behind all six. It saves one tensor: its output for ReLU, sigmoid and tanh, and x for
/// the others. Neither it nor its rule copies a tensor, whatever the strides.
KnTensor *kn_activate(KnActivation activation, KnTensor *x);
void kn_activate_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

/// Like torch.relu.
KnTensor *kn_relu(KnTensor *x);

// Exercise: sigmoid

/// 1 / (1 + exp(-x)). Like torch.sigmoid.
KnTensor *kn_sigmoid(KnTensor *x);
float kn_sigmoid_value(float x);
float kn_sigmoid_grad(float grad, float y);

// Exercise: tanh

/// The hyperbolic tangent. Like torch.tanh.
KnTensor *kn_tanh(KnTensor *x);
float kn_tanh_value(float x);
float kn_tanh_grad(float grad, float y);

// Exercise: silu

/// x * sigmoid(x). Like torch.nn.functional.silu.
KnTensor *kn_silu(KnTensor *x);
float kn_silu_value(float x);
float kn_silu_grad(float grad, float x);

// Exercise: gelu

#define KN_SQRT_HALF 0.70710678f      ///< sqrt(1/2)
#define KN_SQRT_2_OVER_PI 0.79788456f ///< sqrt(2/pi)

/// x * (1 + erf(x / sqrt(2))) / 2. Like torch.nn.functional.gelu.
KnTensor *kn_gelu(KnTensor *x);
float kn_gelu_value(float x);
float kn_gelu_grad(float grad, float x);

// Exercise: gelu_tanh

#define KN_GELU_CUBIC 0.044715f

/// x * (1 + tanh(u)) / 2, where u = sqrt(2/pi) * (x + KN_GELU_CUBIC * x^3). Like
/// torch.nn.functional.gelu(x, approximate="tanh"). Its gradient is this formula's own, not that
/// of the exact GELU.
KnTensor *kn_gelu_tanh(KnTensor *x);
float kn_gelu_tanh_value(float x);
float kn_gelu_tanh_grad(float grad, float x);
