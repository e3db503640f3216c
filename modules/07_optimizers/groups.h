/// What all optimizers share: parameters in groups, the state kept for each, and the step.
///
///     KnOptimizer *optimizer = kn_optimizer_new();
///     kn_add_adamw_group(optimizer, matrices, 3e-4, KN_ADAMW_DEFAULTS);
///     kn_add_adam_group(optimizer, biases, 1e-3, KN_ADAM_DEFAULTS);
///
/// Nothing here knows a formula. A new kind of optimizer is a KnMethod, a struct of options, and a
/// function that hands both to kn_add_param_group.
#pragma once

#include "autograd.h"

/// Adds to `state`, under names of any length other than "step", the tensors that a method keeps
/// for `parameter`, as they are before its first update. They may have any shapes and dtypes.
typedef void KnInitState(KnDict *state, const KnTensor *parameter, const void *options);

/// All that a method is told for one update of one parameter.
typedef struct {
    KnTensor *parameter; ///< it has a `grad`, and has passed kn_check_parameter
    const KnDict *state; ///< the parameter's
    int64_t step;        ///< which update of this parameter it is, from 1
    double lr;           ///< the group's `lr` times the optimizer's `lr_scale`
    const void *options; ///< the group's
} KnUpdate;

/// Overwrites the elements of the parameter and of its state. It leaves the gradient as it is.
typedef void KnApplyUpdate(KnUpdate update);

/// One kind of optimizer.
typedef struct {
    KnInitState *init_state;
    KnApplyUpdate *update;
} KnMethod;

/// Settings that some of the parameters share.
typedef struct {
    KnMethod method;
    double lr;     ///< the learning rate; a user may change it between steps
    void *options; ///< the group's own copy of the method's other settings
} KnGroup;

typedef struct {
    KnTensor *parameter; ///< retained
    int group;           ///< an index into the optimizer's `groups`
    KnDict *state;       ///< retained; NULL until kn_parameter_state makes it
} KnSlot;

/// A counted object. Groups and slots stand in the order in which they were added.
typedef struct {
    KnObject object;
    double lr_scale; ///< multiplies every group's `lr`; a schedule sets it
    int n_groups;
    KnGroup *groups;
    int n_slots;
    KnSlot *slots; ///< one for each parameter of each group
} KnOptimizer;

// Exercise: parameters

/// Fails, naming `op` and the parameter's `number`, unless a kernel can update it as a flat array:
///   - it is float32 and contiguous (at any offset), and has no node;
///   - its `grad` is NULL, or float32, contiguous and of the same shape, as backward leaves it.
///
/// It may be frozen. Nothing in this module reads `requires_grad`: only `grad` decides whether a
/// parameter is updated, and one that was frozen after a backward pass still has it.
void kn_check_parameter(const char *op, const KnTensor *parameter, int number);

/// kn_check_parameter for each one, numbered from 0. Also fails if the same pointer is listed
/// twice, which would move a tied weight twice. The list may be empty.
void kn_check_parameters(const char *op, KnTensors parameters);

// Exercise: groups

/// An optimizer with no groups and an `lr_scale` of 1. Its destructor lets go of all that its
/// groups and slots hold.
KnOptimizer *kn_optimizer_new(void);

/// Adds one group, and a slot for each of `parameters`. Like Optimizer.add_param_group.
///
/// The list and the options (KN_ARGS, in graph.h) are only borrowed, and either may be empty. It
/// may be called after steps have been taken.
///
/// Fails as kn_check_parameters does, if a parameter is in an earlier group, or unless `lr` is
/// finite and at least 0.
void kn_add_param_group(KnOptimizer *optimizer, KnTensors parameters, double lr, KnMethod method,
                        KnArgs options);

// Exercise: state

/// The state of the parameter in slot number `slot`, borrowed from the optimizer.
///
/// The first call for a slot makes it: "step", an int64 scalar on the CPU that counts the
/// parameter's updates and so starts at 0, and then whatever the group's `init_state` adds.
///
/// Fails, with `slot` in the message, unless it is from 0 to n_slots - 1.
KnDict *kn_parameter_state(KnOptimizer *optimizer, int slot);

/// A new dict with the state of every slot, in order, each tensor under "SLOT.NAME": "0.step",
/// "0.exp_avg", "0.exp_avg_sq", "1.step"... Like Optimizer.state_dict.
///
/// The tensors are the optimizer's own, not copies, and their names, shapes and dtypes are the same
/// before the first step as after any other. So to restore a run, make the optimizer in the same
/// way, compare this dict with what was saved, and kn_copy the saved values into it. With the same
/// parameters and gradients, it then continues bit for bit. Asking changes no later step.
///
/// Learning rates, options and `lr_scale` are not state: the program sets them again.
KnDict *kn_optimizer_state(KnOptimizer *optimizer);

// Exercise: step

/// Releases the `grad` of each parameter and sets it to NULL, so that the next backward pass need
/// not add to zeros. Like Optimizer.zero_grad.
void kn_zero_grad(KnOptimizer *optimizer);

/// Updates each parameter that has a `grad`, in order: adds 1 to its "step", and then calls its
/// group's `update` once. Like Optimizer.step.
///
///   - A parameter with no `grad` is skipped: its count stands still, and no state is made for it.
///   - A learning rate of 0 skips nothing: the count and the method's state still advance.
///   - Each update runs in a scope of its own with recording off. Afterwards recording is as it
///     was, and the gradients are still there.
///   - Once a parameter has its state, kn_step itself allocates nothing for it.
///
/// Fails if the optimizer has no parameters, or as kn_check_parameter does for one that it updates.
void kn_step(KnOptimizer *optimizer);
