/// What is done to a whole model: to a module and everything below it.
///
///     KnDict *named = kn_named_parameters(model);
///     for (int i = 0; i < named->count; i++)
///         puts(named->entries[i].name);   // 0.weight, 0.bias, 2.weight, 2.bias
///
/// Each dict is new, and holds the model's own tensors or modules under their paths, not copies.
/// A path may be of any length.
#pragma once

#include "module.h"

// Exercise: names

/// `model` under "", and every module below it. Like Module.named_modules. A module comes before
/// its children, and each child, with all that is below it, before the next child in the dict.
///
/// A module with several paths is listed under each, or only under the first if `remove_duplicate`.
KnDict *kn_named_modules(KnModule *model, bool remove_duplicate);

/// What kn_named_tensors lists.
typedef struct {
    bool parameters;
    bool buffers;
    bool duplicates; ///< a tensor with several paths under each of them, and not only the first
} KnListing;

/// For each module in the order of kn_named_modules, its parameters and then its buffers, each in
/// the order of their dict. With all three fields set, these are the keys of Module.state_dict.
///
/// Two entries are duplicates if they are the same KnTensor. Two views of one storage are not.
KnDict *kn_named_tensors(KnModule *model, KnListing listing);

/// Every parameter once, frozen or not. Like Module.named_parameters.
KnDict *kn_named_parameters(KnModule *model);

/// Every buffer once. Like Module.named_buffers.
KnDict *kn_named_buffers(KnModule *model);

/// kn_named_parameters without the names. The array lasts until the innermost scope closes (see
/// kn_scope_alloc).
KnTensors kn_parameters(KnModule *model);

// Exercise: modes

/// Sets `training` in the model and every module below it, and returns the model. It has no effect
/// on whether gradients are recorded.
KnModule *kn_train(KnModule *model, bool training);

/// kn_train(model, false).
KnModule *kn_eval(KnModule *model);

// Exercise: move

/// Moves every parameter and buffer, and its `grad` if it has one, to `device`, and returns the
/// model. Like Module.to. Call it before making an optimizer, whose own tensors it cannot see.
///
/// Each stays the same KnTensor, so ties and pointers hold, and keeps its values and requires_grad.
/// It gets a row-major storage of its own, and lets go of the old one before the next tensor moves.
/// A tensor that is on `device` already is left as it is. That goes for a tensor and its `grad`
/// separately, and whether or not the tensor is frozen.
KnModule *kn_to(KnModule *model, KnDevice device);
