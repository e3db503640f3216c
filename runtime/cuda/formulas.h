/// The arithmetic for one element that you wrote in modules 04 and 07, as functions that a CUDA
/// kernel can call. They are in a header because device code is not linked across files.
///
///     kn_put(out, i, kn_activation_formula(KN_GELU_TANH, kn_get(x, i), out.bf16));
///
/// `rough` allows the hardware's tanh, one instruction that is good to 11 bits. Pass true only if
/// the result is stored as bfloat16, which keeps 8. A constant `activation` leaves no switch.
#pragma once

#include "cuda/kernel.h"

KN_C_BEGIN
#include "optimizers.h"
#include "pointwise.h"
KN_C_END

static __device__ __forceinline__ float kn_logistic(float x) {
    return 1 / (1 + expf(-x));
}

/// The share of x that the tanh GELU lets through: (1 + tanh(u)) / 2.
static __device__ __forceinline__ float kn_cubic_gate(float x, bool rough) {
    float u = x * (KN_SQRT_2_OVER_PI + KN_SQRT_2_OVER_PI * KN_GELU_CUBIC * (x * x));
#ifdef __CUDA_ARCH__
    if (rough) {
        asm("tanh.approx.f32 %0, %0;" : "+f"(u));
        return 0.5F + 0.5F * u;
    }
#endif
    (void)rough;
    return kn_logistic(2 * u);
}

static __device__ __forceinline__ float kn_normal_gate(float x) {
    return 0.5F + 0.5F * erff(x * KN_SQRT_HALF);
}

/// The activation's kn_NAME_value(x).
static __device__ __forceinline__ float kn_activation_formula(KnActivation activation, float x,
                                                              bool rough) {
    switch (activation) {
    case KN_RELU: return x < 0 ? 0 : x;
    case KN_SIGMOID: return kn_logistic(x);
    case KN_TANH: return tanhf(x);
    case KN_SILU: return x * kn_logistic(x);
    case KN_GELU: return x * kn_normal_gate(x);
    default: return x * kn_cubic_gate(x, rough);
    }
}

/// The slope of x × sigmoid(v), from that sigmoid and the slope of v.
static __device__ __forceinline__ float kn_gated_slope(float x, float gate, float dv_dx) {
    return gate + (gate - gate * gate) * (x * dv_dx);
}

/// The activation's kn_NAME_grad(grad, saved).
static __device__ __forceinline__ float
kn_activation_grad_formula(KnActivation activation, float grad, float saved, bool rough) {
    const float twice = 2 * KN_SQRT_2_OVER_PI, square = saved * saved;
    switch (activation) {
    case KN_RELU: return saved <= 0 ? 0 : grad;
    case KN_SIGMOID: return grad * saved * (1 - saved);
    case KN_TANH: return grad * (1 - square);
    case KN_SILU: return grad * kn_gated_slope(saved, kn_logistic(saved), 1);
    case KN_GELU: return grad * (kn_normal_gate(saved) + twice / 4 * saved * expf(-square / 2));
    default:
        return grad * kn_gated_slope(saved, kn_cubic_gate(saved, rough),
                                     twice + 3 * KN_GELU_CUBIC * twice * square);
    }
}

/// What is the same for every element in one step of Adam.
typedef struct {
    float decay, shrink;     ///< of the gradient and of the weight; one of the two has no effect
    float keep[2], gain[2];  ///< beta and 1 - beta, for each average
    float rate, unbias, eps; ///< the first two hold the bias corrections
} KnAdamFactors;

/// For the arguments of kn_adam_cpu. It works in double, so call it once and not for each element.
static __host__ __device__ __forceinline__ KnAdamFactors kn_adam_factors(double lr, int64_t step,
                                                                         KnAdamOptions options) {
    double on_weight = options.decoupled_weight_decay ? options.weight_decay : 0;
    KnAdamFactors factors = {
        .decay = (float)(options.weight_decay - on_weight),
        .shrink = (float)(1 - lr * on_weight),
        .keep = {(float)options.beta1, (float)options.beta2},
        .gain = {(float)(1 - options.beta1), (float)(1 - options.beta2)},
        .rate = (float)(lr / (1 - pow(options.beta1, (double)step))),
        .unbias = (float)(1 / sqrt(1 - pow(options.beta2, (double)step))),
        .eps = (float)options.eps,
    };
    return factors;
}

/// One element of a parameter, and of its two averages.
typedef struct {
    float weight, exp_avg, exp_avg_sq;
} KnAdamElement;

/// The element after one step.
static __device__ __forceinline__ KnAdamElement kn_adam_formula(KnAdamFactors f, KnAdamElement e,
                                                                float grad) {
    float g = grad + f.decay * e.weight;
    e.exp_avg = f.keep[0] * e.exp_avg + f.gain[0] * g;
    e.exp_avg_sq = f.keep[1] * e.exp_avg_sq + f.gain[1] * g * g;
    e.weight = f.shrink * e.weight - f.rate * e.exp_avg / (sqrtf(e.exp_avg_sq) * f.unbias + f.eps);
    return e;
}
