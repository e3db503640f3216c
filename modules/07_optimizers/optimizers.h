/// Module 07: optimizers. The chapter is book/07_optimizers.md.
///
///     KnOptimizer *optimizer = kn_adamw(parameters, 3e-4, KN_ADAMW_DEFAULTS);
///     for (int64_t step = 0; step < steps; step++) {
///         ...                                             // open a scope, compute the loss
///         kn_zero_grad(optimizer);
///         kn_backward(loss);
///         kn_clip_grad_norm(parameters, 1);               // optional
///         kn_apply_schedule(optimizer, schedule, step);   // optional
///         kn_step(optimizer);
///     }
///
/// Write groups.c, optimizers.c (this header), clip.c and schedule.c, in that order.
///
/// For both kernels here:
///   - The tensors are float32 and contiguous, at any offsets. They have one shape and do not
///     overlap. The formulas apply to each element by itself, so a NaN spreads to no other.
///   - A result too small for a normal float (about 1e-38) may be stored as 0.
///
/// For both methods, state is row-major and on the parameter's device, and an update is one launch
/// that allocates nothing.
#pragma once

#include "groups.h"

// Exercise: sgd

/// Zero is PyTorch's default for each: (KnSgdOptions){0} is plain gradient descent.
typedef struct {
    double momentum;
    double weight_decay;
    bool nesterov;
} KnSgdOptions;

/// Kernel: one step of torch.optim.SGD, with no dampening. For the parameter w:
///
///     g      = grad + weight_decay * w
///     buffer = momentum * buffer + g
///     w      = w - lr * (nesterov ? g + momentum * buffer : buffer)
///
/// `buffer` is NULL if and only if momentum is 0, and then w = w - lr * g.
void kn_sgd_cpu(KnTensor *parameter, KnTensor *buffer, const KnTensor *grad, double lr,
                KnSgdOptions options);
KN_KERNEL(sgd);

/// SGD's KnMethod. Its state is "momentum_buffer", zeros at first, or nothing if momentum is 0.
void kn_sgd_init_state(KnDict *state, const KnTensor *parameter, const void *options);
void kn_sgd_update(KnUpdate update);

/// kn_add_param_group with that method. Also fails unless 0 <= momentum < 1 and weight_decay is
/// finite and at least 0, or for `nesterov` with no momentum.
void kn_add_sgd_group(KnOptimizer *optimizer, KnTensors parameters, double lr,
                      KnSgdOptions options);

/// A new optimizer with one such group. Like torch.optim.SGD.
KnOptimizer *kn_sgd(KnTensors parameters, double lr, KnSgdOptions options);

// Exercise: adam

/// Here 0 means 0, so start from the defaults. A struct that leaves out beta2 or eps is refused.
///
///     KnAdamOptions options = KN_ADAMW_DEFAULTS;
///     options.weight_decay = 0.1;
typedef struct {
    double beta1, beta2;
    double eps;
    double weight_decay;
    bool decoupled_weight_decay; ///< makes it AdamW
} KnAdamOptions;

/// PyTorch's defaults. Its default learning rate is 1e-3.
#define KN_ADAM_DEFAULTS ((KnAdamOptions){0.9, 0.999, 1e-8, 0, false})
#define KN_ADAMW_DEFAULTS ((KnAdamOptions){0.9, 0.999, 1e-8, 0.01, true})

/// Kernel: step number `step`, from 1, of torch.optim.Adam. For the parameter w, with m for
/// `exp_avg` and v for `exp_avg_sq`:
///
///     g = grad + weight_decay * w
///     m = beta1 * m + (1 - beta1) * g
///     v = beta2 * v + (1 - beta2) * g * g
///     w = w - lr * (m / (1 - beta1^step)) / (sqrt(v / (1 - beta2^step)) + eps)
///
/// With `decoupled_weight_decay`, which the next exercise tests, the first line is instead
///
///     g = grad,  w = w * (1 - lr * weight_decay)
///
/// 1 - beta and 1 - beta^step are worked out in double, so a beta2 of 0.999999 is still accurate.
void kn_adam_cpu(KnTensor *parameter, KnTensor *exp_avg, KnTensor *exp_avg_sq, const KnTensor *grad,
                 double lr, int64_t step, KnAdamOptions options);
KN_KERNEL(adam);

/// Adam's KnMethod. Its state is "exp_avg" and then "exp_avg_sq", both zeros at first.
void kn_adam_init_state(KnDict *state, const KnTensor *parameter, const void *options);
void kn_adam_update(KnUpdate update);

/// kn_add_param_group with that method. Also fails unless 0 <= beta1 < 1, 0 < beta2 < 1, eps > 0,
/// and weight_decay is finite and at least 0.
void kn_add_adam_group(KnOptimizer *optimizer, KnTensors parameters, double lr,
                       KnAdamOptions options);

/// A new optimizer with one such group. Like torch.optim.Adam.
KnOptimizer *kn_adam(KnTensors parameters, double lr, KnAdamOptions options);

// Exercise: adamw

/// kn_add_adam_group with `decoupled_weight_decay` on, whatever `options` says.
void kn_add_adamw_group(KnOptimizer *optimizer, KnTensors parameters, double lr,
                        KnAdamOptions options);

/// A new optimizer with one such group. Like torch.optim.AdamW.
KnOptimizer *kn_adamw(KnTensors parameters, double lr, KnAdamOptions options);

#include "clip.h"

#include "schedule.h"

#include "psgd.h"
