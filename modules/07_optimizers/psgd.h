/// Stretch: preconditioned SGD, with a Kronecker-factored preconditioner that whitens the gradient.
/// The method is Xi-Lin Li's PSGD. Include optimizers.h.
///
///     KnOptimizer *optimizer = kn_psgd(parameters, 1e-2, KN_PSGD_DEFAULTS);
///
/// A *factor* Q of size n is a contiguous float32 tensor of one of two kinds, with a diagonal that
/// is above 0: an upper triangular matrix (n, n), or a vector (n) that stands for a diagonal
/// matrix.
///
/// Every tensor here is float32 and no size is 0, except in a parameter. Any other matrix than a
/// factor may have any strides. The functions do not check shapes, and may leave temporaries in the
/// caller's scope: kn_step gives each update its own. ' marks a transpose.
#pragma once

#include "groups.h"

// Exercise: factors

/// Kernel: replaces x, (n, k), with the solution of Q' new_x = x. Q is a triangular factor. Both
/// are contiguous, and nothing below Q's diagonal is read.
void kn_solve_factor_cpu(KnTensor *x, const KnTensor *q);
KN_KERNEL(solve_factor);

/// Q x, Q' x and inverse(Q') x, for x (n, k) and a factor of either kind. Each is a new tensor.
KnTensor *kn_factor_times(const KnTensor *q, const KnTensor *x);
KnTensor *kn_factor_transposed_times(const KnTensor *q, const KnTensor *x);
KnTensor *kn_factor_solve(const KnTensor *q, const KnTensor *x);

// Exercise: precondition

/// The factors L and R for a gradient G of shape (size of L, size of R).
typedef struct {
    KnTensor *left, *right;
} KnKronecker;

/// L' L G R' R, as a new tensor of any strides.
KnTensor *kn_precondition(KnKronecker q, const KnTensor *g);

// Exercise: fit_factor

/// Kernel: sets the elements below the diagonal of x, which is contiguous and square, to 0.
void kn_keep_upper_cpu(KnTensor *x);
KN_KERNEL(keep_upper);

/// Overwrites Q with one step that brings the spread of a's columns nearer to that of b's. Both are
/// (n, k), and not both are all 0.
///
///     D = upper(a a' - b b')       upper keeps the diagonal and all above it
///     s = the length of the longest row of a a' + b b'
///     Q = Q - (rate / s) D Q
///
/// For a diagonal factor, a a' and b b' are only their diagonals, and no (n, n) matrix is made.
void kn_fit_factor(KnTensor *q, const KnTensor *a, const KnTensor *b, double rate);

// Exercise: whiten

/// The root of the mean of the squares of x's elements, worked out in double.
double kn_root_mean_square(const KnTensor *x);

/// Overwrites both factors with one step towards whitening gradients like g. `noise` has g's shape.
///
///     A = L g R'        B = inverse(L') noise inverse(R)
///
/// L is fitted to A and B, and R to A' and B', both from before either has changed. Then L is
/// divided and R multiplied by the one number that makes their kn_root_mean_square equal.
void kn_fit_kronecker(KnKronecker q, const KnTensor *g, const KnTensor *noise, double rate);

// Exercise: psgd

/// Here 0 means 0, so start from the defaults.
typedef struct {
    double momentum;
    double weight_decay; ///< decoupled, as in AdamW
    double fit_rate;     ///< how fast the factors learn
    double damping;      ///< the noise that is added to a gradient, as a fraction of its size
    double eps;          ///< and the size of the noise that is added whatever the gradient
    int64_t max_size;    ///< a factor that is larger than this is diagonal
} KnPsgdOptions;

#define KN_PSGD_DEFAULTS ((KnPsgdOptions){0.9, 0, 0.1, 1e-3, 1e-8, 256})

/// PSGD's KnMethod. It sees a parameter as a matrix, with the first dimension for its rows and all
/// the others for its columns. So a vector is one column, and a scalar is (1, 1).
///
/// The state is "exp_avg", zeros of the parameter's shape, and then the factors "left" and "right",
/// both the identity. A parameter with no elements has no state, and its update does nothing.
void kn_psgd_init_state(KnDict *state, const KnTensor *parameter, const void *options);

/// For the parameter w, with m for "exp_avg" and rms for kn_root_mean_square:
///
///     on step 1, multiply both factors by (rms(grad) + eps)^(-1/4)
///     V = kn_launch_normal's standard normal draws, for (KnRandom){.seed = step}
///     kn_fit_kronecker to grad + (damping * rms(grad) + eps) * V, with V as the noise
///     m = momentum * m + (1 - momentum) * grad
///     U = kn_precondition of m / (1 - momentum^step)
///     w = w * (1 - lr * weight_decay) - lr * U / max(1, rms(U))
///
/// The default generator is not used, so replicas and resumed runs all take the same step.
void kn_psgd_update(KnUpdate update);

/// kn_add_param_group with that method. Also fails unless 0 <= momentum < 1, 0 < fit_rate < 1,
/// 0 <= damping < 1, 0 < eps < 1, max_size >= 0, and weight_decay is finite and at least 0.
void kn_add_psgd_group(KnOptimizer *optimizer, KnTensors parameters, double lr,
                       KnPsgdOptions options);

/// A new optimizer with one such group.
KnOptimizer *kn_psgd(KnTensors parameters, double lr, KnPsgdOptions options);
