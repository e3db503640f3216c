/// Where each token stands, and two layers that add that to its vector. Both take a float32 x of
/// shape (B, T, C), where B or T may be 0, return that shape, and fail as kn_positions does.
#pragma once

#include "lookup.h"

// Exercise: positions

/// The int64 positions of the tokens of x, which is (B, T, C). They are `extras.positions` itself,
/// still borrowed, if there is one, and otherwise 0 to T - 1, as a new vector on x's device.
///
/// Fails, with the shape in the message, unless x has three dimensions and the positions given are
/// (T), for all sequences alike, or (B, T). Also fails if they are not int64, or if there is a
/// cache and no positions: tokens that follow cached ones do not start at 0.
KnTensor *kn_positions(const KnTensor *x, KnExtras extras);

// Exercise: learned

/// A "LearnedPositions", which adds to each token the row for its position. Its one parameter,
/// "weight", is (count, width) and starts as an Embedding's does. GPT-2 calls this layer wpe.
///
/// Fails unless both sizes are at least 1. Its forward function fails unless C is the weight's
/// width, and as kn_embedding does for a position that has no row.
KnModule *kn_learned_positions_new(int64_t count, int64_t width);

// Exercise: sinusoids

/// Kernel: for each position p, a row of `out` with the sines of D / 2 angles and then their
/// cosines. For i from 0 to D / 2 - 1:
///
///     angle = p × theta^(-2i / D)
///     out[i] = sin(angle)
///     out[i + D / 2] = cos(angle)
///
/// `positions` is (...), int64, and may be negative. `out` is (..., D), float32. Both are
/// contiguous. Each value is within 1e-6 of the truth for positions up to a million.
void kn_sinusoids_cpu(KnTensor *out, const KnTensor *positions, double theta);
KN_KERNEL(sinusoids);

/// The kernel's result, with D = `width`, for positions of any strides. It records nothing.
///
/// Fails unless `positions` is int64 with fewer than KN_MAX_DIMS dimensions, `width` is even and at
/// least 2, and theta > 0.
KnTensor *kn_sinusoids(const KnTensor *positions, int64_t width, double theta);

/// A "SinusoidalPositions", which adds to each token the sinusoids of its position, with width C
/// and theta 10,000. It has no parameters or buffers, and no longest sequence.
KnModule *kn_sinusoidal_positions_new(void);
