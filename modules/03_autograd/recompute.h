/// Stretch: activation checkpointing, which trades a second forward pass for memory.
#pragma once

#include "gradcheck.h"

// Exercise: checkpoint

/// f(inputs, context), with the same gradients, but keeping only the inputs alive until backward,
/// which runs f once more. Like torch.utils.checkpoint.checkpoint.
///
///   - The inputs have any dtypes, and none is NULL.
///   - `context` is NULL or a counted object, which is kept alive too. Leaves that f reaches
///     through it get their gradients, even if no input requires one. Any other tensor that
///     requires a gradient must be among the inputs.
///   - The second run makes the same random draws as the first, and leaves the default generator
///     where it found it.
///   - If f's result requires no gradient, neither does this one.
KnTensor *kn_checkpoint(KnFunction *f, KnTensors inputs, void *context);
void kn_checkpoint_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);
