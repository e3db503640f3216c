#include "half.h"

#include "parallel.h"

enum {
    MAGNITUDE = 0x7fffffff,
    INFINITE = 0x7f800000,     // any greater magnitude is a NaN
    REBIAS = (127 - 15) << 23, // from float16's exponent to float32's
};

// Drops the low `count` bits, to the nearest. Just under half is added, and the last bit that stays
// makes up the rest, so a tie goes up only from an odd number. A carry runs on into the exponent.
static uint32_t round_off(uint32_t bits, int count) {
    return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

float kn_bfloat16_to_float(uint16_t half) {
    return kn_float_of((uint32_t)half << 16);
}

uint16_t kn_float_to_bfloat16(float x) {
    uint32_t bits = kn_bits_of(x);
    return (uint16_t)kn_choose((bits & MAGNITUDE) > INFINITE, 0x7fc0, round_off(bits, 16));
}

float kn_float16_to_float(uint16_t half) {
    uint32_t sign = (half & 0x8000U) << 16;
    int32_t magnitude = half & 0x7fff;
    uint32_t bits = (magnitude << 13) + REBIAS;
    bits = kn_choose(magnitude >= 0x7c00, bits | INFINITE, bits);
    bits = kn_choose(magnitude < 0x0400, kn_bits_of((float)magnitude * 0x1p-24F), bits);
    return kn_float_of(sign | bits);
}

uint16_t kn_float_to_float16(float x) {
    uint32_t sign = kn_bits_of(x) >> 16 & 0x8000, magnitude = kn_bits_of(x) & MAGNITUDE;
    // Floats just above 0.5 are 2^-24 apart, as subnormals are, so the addition does the rounding.
    uint32_t subnormal = kn_bits_of(fabsf(x) + 0.5F) - kn_bits_of(0.5F);
    uint32_t half = round_off(magnitude - REBIAS, 13);
    half = kn_choose(magnitude < kn_bits_of(0x1p-14F), subnormal, half);
    half = kn_choose(magnitude >= kn_bits_of(0x1p16F), 0x7c00, half);
    return (uint16_t)(sign | kn_choose(magnitude > INFINITE, 0x7e00, half));
}

static void widen(float *out, const uint16_t *x, KnDType from, KnRange range) {
    for (int64_t i = range.begin; i < range.end; i++)
        out[i] = from == KN_FLOAT16 ? kn_float16_to_float(x[i]) : kn_bfloat16_to_float(x[i]);
}

static void narrow(uint16_t *out, const float *x, KnDType to, KnRange range) {
    for (int64_t i = range.begin; i < range.end; i++)
        out[i] = to == KN_FLOAT16 ? kn_float_to_float16(x[i]) : kn_float_to_bfloat16(x[i]);
}

void kn_convert_cpu(KnTensor *out, const KnTensor *x) {
    int64_t count = kn_numel(x->shape);
#pragma omp parallel num_threads(kn_threads_for(count))
    if (out->dtype == KN_FLOAT32)
        widen(kn_data(out), kn_data(x), x->dtype, kn_my_share(count, 64));
    else
        narrow(kn_data(out), kn_data(x), out->dtype, kn_my_share(count, 64));
}

static void require_float(KnDType dtype) {
    kn_require(dtype == KN_FLOAT32 || kn_is_half(dtype), "convert",
               "got %s, expected float32, float16 or bfloat16", kn_dtype_name(dtype));
}

KnTensor *kn_convert(const KnTensor *x, KnDType dtype) {
    require_float(x->dtype);
    require_float(dtype);
    if (x->dtype == dtype)
        return kn_raw_contiguous(x);
    KnScope scope = kn_scope_open();
    KnTensor *out = kn_empty(x->shape, dtype, x->device);
    kn_launch_convert(out, kn_is_half(dtype) ? kn_convert(x, KN_FLOAT32) : kn_raw_contiguous(x));
    return kn_scope_return(scope, out);
}
