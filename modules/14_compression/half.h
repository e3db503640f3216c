/// Floats of 16 bits, carried in a uint16_t. Each has a sign bit, an exponent and a fraction:
///
///     float32    8 bits of exponent (bias 127), 23 of fraction
///     bfloat16   8 (bias 127), 7
///     float16    5 (bias 15), 10
///
/// Widening is exact. Narrowing gives the nearest value, and at a tie the one whose last bit is 0.
/// Subnormal numbers count on both sides, zero keeps its sign, and what rounds past the largest
/// value is infinite. Every NaN stays a NaN, with bits of your choice.
#pragma once

#include "tensor.h"

/// Given: the bits of a float, and the float with these bits.
static inline uint32_t kn_bits_of(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline float kn_float_of(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/// Given: condition ? a : b with no branch, so that a loop around it can be vectorised.
static inline uint32_t kn_choose(bool condition, uint32_t a, uint32_t b) {
    uint32_t mask = -(uint32_t)condition;
    return (a & mask) | (b & ~mask);
}

static inline bool kn_is_half(KnDType dtype) {
    return dtype == KN_FLOAT16 || dtype == KN_BFLOAT16;
}

// Exercise: bfloat16

float kn_bfloat16_to_float(uint16_t half);
uint16_t kn_float_to_bfloat16(float x);

// Exercise: float16

float kn_float16_to_float(uint16_t half);
uint16_t kn_float_to_float16(float x);

// Exercise: convert

/// Kernel: each element of x, converted. They have one shape. One of the two is float32, and the
/// other float16 or bfloat16.
void kn_convert_cpu(KnTensor *out, const KnTensor *x);
KN_KERNEL(convert);

/// x's values in `dtype`. Like Tensor.to(dtype) among float32, float16 and bfloat16, and it fails,
/// naming the dtype, if either is another. If x has that dtype already, it is kn_raw_contiguous(x).
KnTensor *kn_convert(const KnTensor *x, KnDType dtype);
