#include "vector_math.h"

// e^r - 1 for |r| <= ln(2) / 2, from its Taylor series.
KN_INLINE KnVec expm1_near_zero(KnVec r) {
    return r + r * r * (0.5f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f)))));
}

// With x = n ln(2) + r for a whole n, e^x = 2^n e^r. Adding 1.5 * 2^23 rounds to a whole number,
// and leaves it in the float's low bits. The first part of ln(2) is short, so n times it is exact.
KN_INLINE KnVec exp_of(KnVec x) {
    KnVec bounded = kn_vec_select(x > 89, kn_vec_splat(89), x);
    KnVec shifted = bounded * (float)M_LOG2E + 0x1.8p23f, n = shifted - 0x1.8p23f;
    KnVec r = bounded - n * 0.693359375f + n * 2.12194440e-4f;
    // 2^128 is not a float, so this is 2^(n - 1).
    KnVec half_scale = (KnVec)(((KnIntVec)(shifted + 126) & 0xff) << 23);
    return kn_vec_select(x < -86, (KnVec){0}, (2 + 2 * expm1_near_zero(r)) * half_scale);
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
KnVec kn_vec_tanh(KnVec x) {
    KnVec twice = 2 * kn_vec_select(x > 10, kn_vec_splat(10), x);
    KnVec m = kn_vec_select(twice * twice < 0.12f, expm1_near_zero(twice), exp_of(twice) - 1);
    return m / (m + 2);
}
