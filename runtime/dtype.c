#include "dtype.h"

#include <math.h>
#include <stdint.h>

#include "error.h"

static const struct {
    const char *name;
    size_t size;
    double lowest, beyond; // an integer type holds [lowest, beyond)
} dtypes[KN_DTYPE_COUNT] = {
    [KN_FLOAT32] = {.name = "float32", .size = 4},
    [KN_FLOAT64] = {.name = "float64", .size = 8},
    [KN_FLOAT16] = {.name = "float16", .size = 2},
    [KN_BFLOAT16] = {.name = "bfloat16", .size = 2},
    [KN_INT64] = {.name = "int64", .size = 8, .lowest = -0x1p63, .beyond = 0x1p63},
    [KN_INT32] = {.name = "int32", .size = 4, .lowest = -0x1p31, .beyond = 0x1p31},
    [KN_INT16] = {.name = "int16", .size = 2, .lowest = -32768, .beyond = 32768},
    [KN_INT8] = {.name = "int8", .size = 1, .lowest = -128, .beyond = 128},
    [KN_UINT8] = {.name = "uint8", .size = 1, .lowest = 0, .beyond = 256},
    [KN_BOOL] = {.name = "bool", .size = 1},
};

size_t kn_dtype_size(KnDType dtype) {
    return dtypes[dtype].size;
}

const char *kn_dtype_name(KnDType dtype) {
    return dtypes[dtype].name;
}

double kn_load(const void *address, KnDType dtype) {
    switch (dtype) {
    case KN_FLOAT32: return *(const float *)address;
    case KN_FLOAT64: return *(const double *)address;
    case KN_INT64: return (double)*(const int64_t *)address;
    case KN_INT32: return *(const int32_t *)address;
    case KN_INT16: return *(const int16_t *)address;
    case KN_INT8: return *(const int8_t *)address;
    case KN_UINT8:
    case KN_BOOL: return *(const uint8_t *)address;
    default: kn_fail("load", "cannot read %s as a number", kn_dtype_name(dtype));
    }
}

static int64_t to_integer(double value, KnDType dtype) {
    kn_require(trunc(value) >= dtypes[dtype].lowest && value < dtypes[dtype].beyond, "store",
               "%g does not fit in %s", value, kn_dtype_name(dtype));
    return (int64_t)value;
}

void kn_store(void *address, KnDType dtype, double value) {
    switch (dtype) {
    case KN_FLOAT32: *(float *)address = (float)value; break;
    case KN_FLOAT64: *(double *)address = value; break;
    case KN_INT64: *(int64_t *)address = to_integer(value, dtype); break;
    case KN_INT32: *(int32_t *)address = (int32_t)to_integer(value, dtype); break;
    case KN_INT16: *(int16_t *)address = (int16_t)to_integer(value, dtype); break;
    case KN_INT8: *(int8_t *)address = (int8_t)to_integer(value, dtype); break;
    case KN_UINT8: *(uint8_t *)address = (uint8_t)to_integer(value, dtype); break;
    case KN_BOOL: *(uint8_t *)address = value != 0; break;
    default: kn_fail("store", "cannot write a number as %s", kn_dtype_name(dtype));
    }
}

void kn_require_dtype(const char *op, const char *what, KnDType actual, KnDType wanted) {
    kn_require(actual == wanted, op, "%s is %s, expected %s", what, kn_dtype_name(actual),
               kn_dtype_name(wanted));
}
