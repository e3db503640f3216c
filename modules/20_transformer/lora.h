/// Stretch: low-rank adaptation (LoRA). The model is frozen, and two thin matrices beside each
/// linear layer learn a change to its weight.
///
///     kn_add_lora(model, "blocks.", (KnLoraOptions){.rank = 8, .alpha = 16});
///     ...   // train
///     kn_save_file(kn_lora_state(model), "adapters.safetensors", NULL, 0, &error);
///
/// To use the file, adapt a fresh model alike, and kn_restore_state into its kn_lora_state.
#pragma once

#include "compression.h"
#include "model.h"
#include "training.h"

typedef struct {
    int64_t rank; ///< r; 0 stands for 8
    float alpha;  ///< 0 stands for 8
} KnLoraOptions;

// Exercise: lora

/// A "LoRA", in the mode and on the device of `base`, that computes base(x) + scale × x Aᵀ Bᵀ.
///
///     lora_A   parameter (r, in)    starts uniform between -1/√in and 1/√in
///     lora_B   parameter (out, r)   starts as zeros, so that the layer starts as `base`
///     scale    buffer, a scalar     alpha / r, in float32
///     base     child                `base` itself, whose parameters are frozen
///
/// Neither pass makes a tensor of the size of the weight. Fails unless `base` is a "Linear", and
/// neither option is negative or NaN.
KnModule *kn_lora_new(KnModule *base, KnLoraOptions options);

// Exercise: adapt

/// Freezes every parameter of `model`, and puts a LoRA around each "Linear" whose path starts with
/// `prefix`. Returns how many there are. Fails if there are none, with the prefix in the message,
/// or if the model has a LoRA already.
int kn_add_lora(KnModule *model, const char *prefix, KnLoraOptions options);

/// The entries of kn_state_dict that are a LoRA's own three tensors, in that dict's order. They are
/// not copies.
KnDict *kn_lora_state(KnModule *model);

// Exercise: merge

/// Replaces each LoRA below `model` by a "Linear" in the same mode, and returns how many it
/// replaced. That has a new row-major weight, W + scale × B A, which is frozen and has no graph,
/// and the very bias of the base. W is not written, since it may be tied.
///
/// Each LoRA is let go before the next is merged, so the model is never there twice.
int kn_merge_lora(KnModule *model);

// Exercise: segments

/// A "Checkpointed" with the very children of `sequential`, under the same names and in the same
/// mode. It runs them in order, each through module 03's kn_checkpoint, so that its graph keeps
/// only their inputs. Put it in the place of a model's "blocks", and no path changes.
///
/// Both runs of a child get the extras, whose tensors are kept alive until then. With recording
/// off it just calls them. Fails unless `sequential` is a "Sequential". Its forward function
/// fails if it gets a cache while recording is on, since a second run would store the tokens twice.
KnModule *kn_checkpointed_new(const KnModule *sequential);
