/// kn_load and kn_store (dtype.h) for a CUDA kernel. They take bfloat16 too, but not float16.
///
///     kn_put_number(to, KN_INT64, kn_get_number(from, KN_FLOAT32), fault);
#pragma once

#include "cuda/kernel.h"

static __device__ __forceinline__ double kn_get_number(const void *at, KnDType dtype) {
    if (dtype == KN_FLOAT32 || dtype == KN_BFLOAT16) {
        KnFloats floats = {(void *)at, dtype == KN_BFLOAT16};
        return kn_get(floats, 0);
    }
    return dtype == KN_FLOAT64 ? *(const double *)at
           : dtype == KN_INT64 ? (double)*(const int64_t *)at
           : dtype == KN_INT32 ? *(const int32_t *)at
           : dtype == KN_INT16 ? *(const int16_t *)at
           : dtype == KN_INT8  ? *(const int8_t *)at
                               : *(const uint8_t *)at;
}

static __device__ __forceinline__ void kn_report_misfit(KnFault *fault, double value,
                                                        KnDType dtype) {
    if (atomicExch(&fault->raised, 1))
        return;
    fault->misfit = true;
    fault->value = value;
    fault->dtype = dtype;
}

static __device__ __forceinline__ void kn_put_integer(void *at, KnDType dtype, double value,
                                                      KnFault *fault) {
    int bits = dtype == KN_INT64 ? 64 : dtype == KN_INT32 ? 32 : dtype == KN_INT16 ? 16 : 8;
    double half = (double)((uint64_t)1 << (bits - 1)), lowest = dtype == KN_UINT8 ? 0 : -half;
    if (!(trunc(value) >= lowest && value < lowest + 2 * half))
        kn_report_misfit(fault, value, dtype);
    else if (bits == 64)
        *(int64_t *)at = (int64_t)value;
    else if (bits == 32)
        *(int32_t *)at = (int32_t)value;
    else if (bits == 16)
        *(int16_t *)at = (int16_t)value;
    else
        *(uint8_t *)at = (uint8_t)(int)value;
}

/// A value that an integer type cannot hold is not stored, and the next synchronisation fails.
static __device__ __forceinline__ void kn_put_number(void *at, KnDType dtype, double value,
                                                     KnFault *fault) {
    KnFloats floats = {at, dtype == KN_BFLOAT16};
    if (dtype == KN_FLOAT32 || dtype == KN_BFLOAT16)
        kn_put(floats, 0, (float)value);
    else if (dtype == KN_FLOAT64)
        *(double *)at = value;
    else if (dtype == KN_BOOL)
        *(uint8_t *)at = value != 0;
    else
        kn_put_integer(at, dtype, value, fault);
}
