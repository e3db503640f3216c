/// Choosing the weights that a model can do without. An `amount` is the fraction to remove, from 0
/// to 1: of n things, amount × n go, rounded to the nearest number and a tie to the even one.
///
/// The choosing is done once, so it may be done on the CPU (kn_cpu_elements) whatever the device.
#pragma once

#include "replace.h"
#include "training.h"

// Exercise: mask

/// The positions, in row-major order, of the elements that are left when those of least magnitude
/// go: an ascending int64 vector on the device of `scores`. Of equals, the earlier goes first. A
/// NaN goes last.
///
/// It takes O(n log n) time. Fails unless `scores` is float32 and 0 <= amount <= 1.
KnTensor *kn_survivors(const KnTensor *scores, double amount);

/// Float32 of the weight's shape: 1 at each survivor and 0 elsewhere. Like the mask of
/// torch.nn.utils.prune.l1_unstructured. Fails as kn_survivors does.
KnTensor *kn_magnitude_mask(const KnTensor *weight, double amount);

// Exercise: neurons

/// Removes outputs of `first`, and the inputs of `second` that they feed. It is for two Linear
/// layers with only elementwise ones between them. The outputs that go are those whose rows of
/// first's weight have the least Euclidean length, as in torch.nn.utils.prune.ln_structured.
///
/// Both weights, and first's bias if it has one, are replaced by smaller row-major parameters,
/// which keep their order and their requires_grad. Any other layer that shared one keeps the old
/// tensor, and an optimizer must be made afresh.
///
/// Fails, and changes nothing, unless they are two different "Linear" layers whose sizes fit, and
/// `amount` is from 0 to 1 and leaves at least one output.
void kn_prune_neurons(KnModule *first, KnModule *second, double amount);
