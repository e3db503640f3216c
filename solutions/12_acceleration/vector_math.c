#include "vector_math.h"

// e^r - 1 for |r| <= ln(2) / 2, from its Taylor series. Its two halves do not wait for each other.
KN_INLINE KnVec expm1_near_zero(KnVec r) {
    KnVec square = r * r;
    KnVec low = 0.5F + r * (1 / 6.0F), high = 1 / 24.0F + r * (1 / 120.0F) + square * (1 / 720.0F);
    return (r + square * low) + square * square * high;
}

// With x = n ln(2) + r for a whole n, e^x = 2^n e^r. Adding 1.5 * 2^23 rounds to a whole number,
// and leaves it in the float's low bits. The first part of ln(2) is short, so n times it is exact.
KN_INLINE KnVec exp_of(KnVec x) {
    KnVec shifted = x * (float)M_LOG2E + 0x1.8p23F, n = shifted - 0x1.8p23F;
    KnVec r = x - n * 0.693359375F + n * 2.12194440e-4F;
    // 2^128 is not a float, so this is 2^(n - 1).
    KnVec half_scale = (KnVec)(((KnIntVec)(shifted + 126) & 0xff) << 23);
    KnVec limit = kn_vec_select(x > 0, kn_vec_splat(INFINITY), (KnVec){0});
    return kn_vec_select((x < -86) | (x > 89), limit, (2 + 2 * expm1_near_zero(r)) * half_scale);
}

KnVec kn_vec_exp(KnVec x) {
    return exp_of(x);
}

// A float that goes on growing loses the small terms, so each stretch is added to a double.
double kn_exp_sum(float *out, const float *x, float shift, int64_t n) {
    double total = 0;
    for (int64_t i = 0; i < n;) {
        KnVec sums = {0};
        for (int64_t end = kn_min(n, i + 16L * KN_LANES); i < end; i += KN_LANES) {
            KnVec e = exp_of(kn_vec_load_part(x + i, n - i) - shift);
            sums += kn_vec_select(kn_vec_first(n - i), e, (KnVec){0});
            if (out)
                kn_vec_store_part(out + i, e, n - i);
        }
        total += kn_vec_sum(sums);
    }
    return total;
}

// tanh(x) = m / (m + 2), where m = e^2x - 1. Near 0 that subtraction would cancel every digit.
KN_INLINE KnVec tanh_of(KnVec x) {
    KnVec twice = 2 * kn_vec_select(x > 10, kn_vec_splat(10), x);
    KnVec m = kn_vec_select(twice * twice < 0.12F, expm1_near_zero(twice), exp_of(twice) - 1);
    return m / (m + 2);
}

KnVec kn_vec_tanh(KnVec x) {
    return tanh_of(x);
}

KN_INLINE KnVec sigmoid_of(KnVec x) {
    return 1 / (1 + exp_of(-x));
}

KN_INLINE KnVec cubic_gate(KnVec x) {
    return sigmoid_of(2 * KN_SQRT_2_OVER_PI * x * (1 + KN_GELU_CUBIC * x * x));
}

KN_INLINE KnVec normal_density(KnVec x) {
    return KN_SQRT_2_OVER_PI / 2 * exp_of(-0.5F * x * x);
}

// The chance that a standard normal draw is below x: Abramowitz and Stegun's formula 26.2.17.
KN_INLINE KnVec normal_gate(KnVec x) {
    KnVec t = 1 / (1 + 0.2316419F * kn_vec_max(-x, x));
    KnVec high = 1.781477937F + t * (-1.821255978F + t * 1.330274429F);
    KnVec tail = normal_density(x) * t * (0.319381530F + t * (-0.356563782F + t * high));
    return kn_vec_select(x < 0, tail, 1 - tail);
}

KN_INLINE KnVec value_of(KnActivation activation, KnVec x) {
    switch (activation) {
    case KN_RELU: return kn_vec_select(x < 0, (KnVec){0}, x);
    case KN_SIGMOID: return sigmoid_of(x);
    case KN_TANH: return tanh_of(x);
    case KN_SILU: return x * sigmoid_of(x);
    case KN_GELU: return x * normal_gate(x);
    default: return x * cubic_gate(x);
    }
}

// The slope of x * gate, where the gate is the sigmoid of something whose slope is `inner`.
KN_INLINE KnVec gated_slope(KnVec x, KnVec gate, KnVec inner) {
    return gate + x * gate * (1 - gate) * inner;
}

KN_INLINE KnVec grad_of(KnActivation activation, KnVec grad, KnVec s) {
    switch (activation) {
    case KN_RELU: return kn_vec_select(s <= 0, (KnVec){0}, grad);
    case KN_SIGMOID: return grad * s * (1 - s);
    case KN_TANH: return grad * (1 - s * s);
    case KN_SILU: return grad * gated_slope(s, sigmoid_of(s), kn_vec_splat(1));
    case KN_GELU: return grad * (normal_gate(s) + s * normal_density(s));
    default:
        return grad * gated_slope(s, cubic_gate(s),
                                  2 * KN_SQRT_2_OVER_PI * (1 + 3 * KN_GELU_CUBIC * s * s));
    }
}

KnVec kn_vec_activation(KnActivation activation, KnVec x) {
    return value_of(activation, x);
}

KnVec kn_vec_activation_grad(KnActivation activation, KnVec grad, KnVec saved) {
    return grad_of(activation, grad, saved);
}

// The values at x, or with `grad` the gradients.
static void activate(KnActivation activation, float *out, const float *grad, const float *x,
                     KnRange range) {
    for (int64_t i = range.begin; i < range.end; i += KN_LANES) {
        int64_t left = range.end - i;
        KnVec v = kn_vec_load_part(x + i, left);
        v = grad ? grad_of(activation, kn_vec_load_part(grad + i, left), v)
                 : value_of(activation, v);
        kn_vec_store_part(out + i, v, left);
    }
}

// A ReLU is so little work that it takes twice the elements to repay threads.
void kn_fast_activation_cpu(KnActivation activation, KnTensor *out, const KnTensor *x) {
    int64_t n = kn_numel(out->shape);
    if (kn_is_contiguous(out) && kn_is_contiguous(x))
        KN_SHARE_OUT(mine, n, activation == KN_RELU ? (n + 1) / 2 : n,
                     activate(activation, kn_data(out), NULL, kn_data(x), mine));
    else
        kn_activation_cpu(activation, out, x);
}

void kn_fast_activation_backward_cpu(KnActivation activation, KnTensor *out, const KnTensor *grad,
                                     const KnTensor *saved) {
    int64_t n = kn_numel(out->shape);
    if (kn_is_contiguous(out) && kn_is_contiguous(grad) && kn_is_contiguous(saved))
        KN_SHARE_OUT(mine, n, n,
                     activate(activation, kn_data(out), kn_data(grad), kn_data(saved), mine));
    else
        kn_activation_backward_cpu(activation, out, grad, saved);
}
