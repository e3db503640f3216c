/// Rotary positions, which turn a vector by angles that grow with its position. The sines and
/// cosines are worked out once, and shared by queries and keys and by all their heads:
///
///     KnTensor *waves = kn_sinusoids(positions, D, 10000);   // (T, D)
///     q = kn_rotary(q, waves);                               // q is (B, H, T, D)
///     k = kn_rotary(k, waves);
///
/// For a q of (B, T, H, D), give `waves` a dimension for the heads first: (T, 1, D).
#pragma once

#include "positions.h"

// Exercise: rotary_kernel

/// Kernel: turns each pair (a, b) = (x[i], x[i + D / 2]) of each row of x, as Llama does, with
/// sin = waves[i] and cos = waves[i + D / 2]:
///
///     out[i] = a cos - b sin
///     out[i + D / 2] = a sin + b cos
///
/// If `inverse`, it turns the other way, as if every sine had the other sign.
///
/// All three are float32 of one shape (..., D), with D even and at least 2, and there may be no
/// rows. The last stride of each is 1, and the others are any. `out` overlaps nothing.
void kn_rotary_cpu(KnTensor *out, const KnTensor *x, const KnTensor *waves, bool inverse);
KN_KERNEL(rotary);

// Exercise: rotary

/// t itself, still borrowed, if its last stride is 1, and otherwise a row-major copy, which records
/// nothing. t has at least one dimension.
KnTensor *kn_dense_rows(KnTensor *t);

/// x turned by `waves`, which is expanded to x's shape and gets no gradient. Both may have any
/// strides. Neither pass copies a tensor whose last stride is 1, or the waves after expanding them.
/// It saves only the waves.
///
/// Fails unless both are float32 with the same last size, which is even and at least 2, and `waves`
/// can be expanded so.
KnTensor *kn_rotary(KnTensor *x, KnTensor *waves);
void kn_rotary_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);
