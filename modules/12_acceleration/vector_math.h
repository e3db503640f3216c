/// exp and tanh on a whole vector. The C library's take one float at a time, and a loop that calls
/// them cannot be vectorised. Each lane's result depends on that lane alone, and NaN gives NaN.
#pragma once

#include "runtime.h"
#include "simd.h"

// Exercise: exp

/// e^x, with a relative error under 5e-7 for x from -86 to 88.7. It is exactly 1 at 0, exactly 0
/// below -86, and infinite from 88.8 on.
KnVec kn_vec_exp(KnVec x);

/// out[i] = kn_vec_exp of x[i] - shift, for n >= 0 floats. `out` may be x, or NULL to store
/// nothing. Returns their sum, with a relative error under 2e-6 however many they are.
double kn_exp_sum(float *out, const float *x, float shift, int64_t n);

/// tanh(x), with a relative error under 2e-6, near 0 too. It is 1 and -1 at the infinities.
KnVec kn_vec_tanh(KnVec x);
