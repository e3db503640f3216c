/// Stretch: the singular value decomposition, and a weight as the product of two thin matrices.
///
///     KnSvd svd = kn_svd_lowrank(weight, 40, 2);   // weight ≈ u × diag(s) × vh
///     kn_factor_model(model, 32);
///
/// Below, ‖a‖ is the root of the sum of a's squares. It is 0, or from 1e-10 to 1e10. Vectors are
/// *orthonormal* if each one's dot product with itself is within 1e-4 of 1, and with any other
/// within 1e-4 of 0.
#pragma once

#include "replace.h"
#include "simd.h"
#include "training.h"

// Exercise: orthonormal

/// Kernel: Gram-Schmidt, in place, on the rows of a finite float32 matrix, of which there may be
/// none. Each row loses its parts along the rows before it, and is scaled to length 1.
///
/// A row becomes zeros if what is left has no more than 1e-5 of its length, which you may measure
/// in float32. The others are orthonormal, however nearly parallel they were.
void kn_orthonormalize_cpu(KnTensor *rows);
KN_KERNEL(orthonormalize);

// Exercise: jacobi

/// Kernel: one-sided Jacobi, in place. `rows` is a finite float32 (m, n + extra), where m <= n,
/// and m or `extra` may be 0. Call its first n columns a.
///
/// It rotates or swaps pairs of whole rows, in any order, until the rows of a are orthogonal: the
/// cosine of any two is within 1e-5 of 0, unless one is shorter than 1e-6 × ‖a‖. The extra columns
/// go along and decide nothing. So if they were the identity, they end as the matrix that turns
/// the old a into the new.
void kn_jacobi_cpu(KnTensor *rows, int64_t n);
KN_KERNEL(jacobi);

// Exercise: svd

/// k singular values of an (m, n) matrix, with their vectors, in float32 on its device. A column
/// of u and its row of vh may both change sign. Where s is under 1e-4 × ‖a‖ they are finite, and
/// need not be orthonormal.
typedef struct {
    KnTensor *u;  ///< (m, k), with orthonormal columns
    KnTensor *s;  ///< (k): not negative, and the largest first
    KnTensor *vh; ///< (k, n), with orthonormal rows
} KnSvd;

/// All k = min(m, n) of them, so that u × diag(s) × vh is within 1e-4 × ‖a‖ of a. Like
/// torch.linalg.svd(a, full_matrices=False). It may copy the k values to the CPU to sort them.
///
/// Fails unless a is float32 and finite, and, with its shape, unless it is a matrix with elements.
/// With ‖a‖ in range, a is finite just if its sum is, and any device can reduce it to that.
KnSvd kn_svd(const KnTensor *a);

// Exercise: svd_lowrank

/// Nearly the largest k = q of them, by subspace iteration. Like torch.svd_lowrank, whose V is
/// vh's transpose.
///
/// It multiplies a by q vectors of normal draws from the default generator, and then `niter` times
/// by aᵀ and by a again, and makes them orthonormal after each product, with a kernel above. With Q
/// for those vectors as columns, the result is the SVD of Q Qᵀ a. So it is exact if a's rank is q
/// or less. It makes nothing of a's size, if q is small: check a by its sum, as kn_svd may.
///
/// Fails as kn_svd does, or unless 1 <= q <= min(m, n) and niter >= 0.
KnSvd kn_svd_lowrank(const KnTensor *a, int64_t q, int niter);

// Exercise: low_rank_layer

/// A Sequential of two Linear layers, on the weight's device, that share no memory with the
/// arguments. Unlike the other compressed layers it has parameters, and can go on learning.
///
///     "0"   a weight of (rank, in), and no bias
///     "1"   a weight of (out, rank), and a copy of `bias`, unless that is NULL
///
/// No product of that rank is nearer the weight than its truncated SVD. Theirs is at most 1%
/// further than that, plus 1e-4 × ‖weight‖. Row i of the first weight is as long as column i of
/// the second, so that both learn at one pace. It may draw from the default generator.
///
/// Fails as kn_svd does for the weight, or unless 1 <= rank <= min(out, in), and any bias is
/// float32 (out).
KnModule *kn_low_rank_linear_new(const KnTensor *weight, const KnTensor *bias, int64_t rank);

/// Replaces each "Linear" whose weight has more elements than its two factors would, as the top of
/// replace.h describes, and returns how many. To load such a model, call this on a newly built
/// one, and then kn_load_state_dict. Fails unless rank >= 1. There is no upper limit: a rank as
/// large as INT64_MAX replaces nothing.
int kn_factor_model(KnModule *model, int64_t rank);
