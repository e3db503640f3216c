/// What can be counted with no clock, and so is the same on every machine.
///
///     static void predict(void *model) {
///         kn_forward(model, kn_zeros(KN_SHAPE(1, 784)));
///     }
///
///     KnCost cost = kn_measure_cost(predict, model);
#pragma once

#include "convolution.h"
#include "cost.h"

/// A piece of work to measure. `context` is the caller's, and is only handed on.
typedef void KnWork(void *context);

// Exercise: parameters

typedef struct {
    int64_t total;        ///< elements in the parameters
    int64_t trainable;    ///< those of them in parameters that require a gradient
    int64_t bytes;        ///< the parameters' elements, each as wide as its dtype
    int64_t buffer_bytes; ///< likewise for the buffers, which count nowhere else
} KnParameterCount;

/// The size of a model: of what kn_named_parameters and kn_named_buffers list, so a tied tensor
/// counts once. It goes by shapes, not storages, and leaves nothing in the caller's scope.
KnParameterCount kn_count_parameters(KnModule *model);

// Exercise: bytes

/// The bytes of t's own elements. A dimension of stride 0 repeats the same ones, and counts once,
/// unless its size is 0. The gaps in a slice do not count.
int64_t kn_touched_bytes(const KnTensor *t);

/// The sum of kn_touched_bytes over the launch's arguments that are tensors and not NULL. Each
/// argument counts once, read or written, so a tensor that is passed twice counts twice.
int64_t kn_count_bytes(const KnLaunch *launch);

// Exercise: flops

/// The launch's floating-point operations. As in torch.utils.flop_counter, only products and
/// convolutions count, at 2 for each term of each sum, whether or not they accumulate:
///
///   "matmul"              every matrix of a batch counts, broadcast or not
///   "linear"              the bias does not count
///   "conv2d"              taps that lie on padding count, and the bias does not
///   "conv2d_grad_input"   as many as that convolution
///   "conv2d_grad_weight"  likewise, but 0 if `grad_weight` is NULL
///
/// Any other kernel has 0. matmul.h, linear.h and conv_kernels.h have the parameters' names and
/// shapes.
int64_t kn_count_flops(const KnLaunch *launch);

// Exercise: cost

/// The two counts above; or, if the kernel has a formula (runtime/cost.h), what the formula
/// returns when it is given them.
KnCost kn_cost_of(const KnLaunch *launch);

/// Runs `work` once, in a scope of its own, and returns the sum of kn_cost_of over the launches
/// that an observer (runtime/launch.h) sees meanwhile. Like FlopCounterMode. Calls may nest, and
/// the outer one then includes the inner.
KnCost kn_measure_cost(KnWork *work, void *context);

// Exercise: memory

/// All are in bytes or calls of the counting allocator, beyond what there was before the work.
typedef struct {
    int64_t peak_bytes;      ///< the most that was live at once
    int64_t kept_bytes;      ///< live after its scope has closed; negative if it freed more
    int64_t allocated_bytes; ///< all that it asked for, freed or not
    int64_t allocations;
} KnMemoryUse;

/// Runs `work` once, in a scope of its own, and returns the memory that it used. This resets the
/// allocator's peak (runtime/memory.h), so calls do not nest.
KnMemoryUse kn_measure_memory(KnWork *work, void *context);
