/// Module 14: smaller models. The chapter is book/14_compression.md.
///
///     kn_set_grad_enabled(false);
///     kn_quantize_model(model, KN_DEFAULT_BLOCK);   // or kn_halve_model, or kn_prune_model
///     KnTensor *scores = kn_forward(model, images);
///     kn_save_file(kn_state_dict(model), "small.safetensors", NULL, 0, &error);
///
/// The rules at the top of tensor.h hold, and:
///   - A result is a new row-major tensor. A function leaves nothing in the caller's scope but its
///     results, and records nothing for gradients, except kn_distillation_loss.
///   - A kernel's tensors are contiguous and do not overlap, and it overwrites whatever its results
///     held. Ops and constructors take any strides.
///   - A compressed layer has only buffers, in any order, on the device of the weight that it was
///     made from. It shares no memory with that weight. Its forward function looks them up on every
///     call, and takes and returns the shapes that kn_linear does.
#pragma once

#include "acceleration.h"
#include "training.h"

#include "half.h"

#include "replace.h"

#include "quantize.h"

#include "int8_matmul.h"

#include "int8_linear.h"

#include "prune.h"

#include "sparse.h"

// Exercise: distill

/// The loss of a small model that learns from a large one. With T for `temperature`, it is
///
///     alpha × T² × KL(softmax(teacher / T) ‖ softmax(student / T))
///         + (1 - alpha) × kn_cross_entropy(student, targets)
///
/// where KL is the mean over the rows, and both tensors of finite logits are float32 (N, classes).
/// No gradient reaches the teacher. If alpha is 1, `targets` is not used and may be NULL.
///
/// Fails unless both are matrices of one shape, T > 0 and 0 <= alpha <= 1, or if it lacks targets.
KnTensor *kn_distillation_loss(KnTensor *student, KnTensor *teacher, KnTensor *targets,
                               float temperature, float alpha);

// Exercise: load

/// Loads the state dict of a compressed model into a newly built, uncompressed one of the same
/// architecture, whose own values do not matter. After kn_prune_neurons, build the narrower layers.
///
/// Each "Linear" first gives way to the layer that `state` has under its path: a QuantizedLinear if
/// there is a "block", a SparseLinear if there are "row_starts", a HalfLinear if "weight" has a
/// 16-bit float type. The new layer is on the old one's device, wherever `state` is. The rest is as
/// in kn_load_state_dict.
///
/// A state is refused if it does not fit the model, if a "block" is not an int64 scalar that passes
/// kn_is_block, or if CSR tensors do not pass kn_csr_is_valid. Then the result is false, `error`
/// names the layer's path, and the model has the layers and values that it had before.
///
/// Fails as kn_replace_layers does.
bool kn_load_compressed(KnModule *model, const KnDict *state, KnError *error);

#include "int4.h"

#include "low_rank.h"
