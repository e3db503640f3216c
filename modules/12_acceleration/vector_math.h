/// exp, tanh and the activations on a whole vector. The C library's take one float at a time, and a
/// loop that calls them cannot be vectorised. Each lane's result depends on that lane alone, and
/// the exp and tanh of NaN are NaN.
#pragma once

#include "parallel.h"
#include "pointwise.h"
#include "simd.h"

// Exercise: exp

/// e^x, with a relative error under 5e-7 for x from -86 to 88.7. It is exactly 1 at 0, exactly 0
/// below -86, and infinite from 88.8 on.
KnVec kn_vec_exp(KnVec x);

/// out[i] = kn_vec_exp of x[i] - shift, for n >= 0 floats. `out` may be x, or NULL to store
/// nothing. Returns their sum, with a relative error under 2e-6 however many they are.
double kn_exp_sum(float *out, const float *x, float shift, int64_t n);

// Exercise: tanh

/// tanh(x), with a relative error under 2e-6, near 0 too. It is 1 and -1 at the infinities.
KnVec kn_vec_tanh(KnVec x);

// Exercise: activations

/// In each lane, the activation's kn_NAME_value and kn_NAME_grad, with all that pointwise.h
/// promises of those.
KnVec kn_vec_activation(KnActivation activation, KnVec x);
KnVec kn_vec_activation_grad(KnActivation activation, KnVec grad, KnVec saved);

/// The fast twins (acceleration.h). Where all the tensors are contiguous, each result is that of
/// the function above. Other layouts may go to the plain kernel.
void kn_fast_activation_cpu(KnActivation activation, KnTensor *out, const KnTensor *x);
void kn_fast_activation_backward_cpu(KnActivation activation, KnTensor *out, const KnTensor *grad,
                                     const KnTensor *saved);
