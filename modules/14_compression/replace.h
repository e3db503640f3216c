/// Swapping the layers of a model for others, what the compressed ones share, and the simplest.
///
/// kn_halve_model, kn_quantize_model and kn_prune_model each replace every "Linear" by way of
/// kn_replace_layers, and return its count. A weight that is tied to another layer, such as an
/// embedding, is untied: the new layer has its own compressed copy, and the other keeps the floats.
#pragma once

#include "half.h"
#include "layers.h"

// Exercise: replace

/// A module to stand where `layer` does, or NULL to leave it there.
typedef KnModule *KnReplacer(KnModule *layer, const char *path, void *context);

/// Offers each module below `model` that has no children to `replacer`, in the order of
/// kn_named_modules, and returns how many it replaced. A layer with several paths is offered once,
/// under the first, and its replacement stands at all of them. The replacement, with any children
/// that it has, takes the old layer's mode (kn_train), and is not offered in its turn.
///
/// Each call has a scope of its own, and the old layer is let go before the next. So it is freed at
/// once, unless something else holds it, such as the scope in which it was made.
///
/// Fails if `model` has no children, since it cannot replace itself.
int kn_replace_layers(KnModule *model, KnReplacer *replacer, void *context);

// Exercise: frozen

/// What every compressed layer starts with.
typedef struct {
    KnModule module;
    int64_t out_features, in_features;
} KnFrozenLinear;

/// Given: whether it is one of module 05's linear layers.
static inline bool kn_is_linear(const KnModule *layer) {
    return strcmp(layer->type, "Linear") == 0;
}

/// kn_module_new with no destructor, for a struct that starts with a KnFrozenLinear, whose sizes it
/// sets from the shape of a weight. Unless `bias` is NULL, a float32 copy of it, which may be of
/// any dtype that kn_convert takes, is the buffer "bias", on the same device.
///
/// Fails, with the shape at fault, unless `weight` is (out, in), both 1 or more, and bias is (out).
void *kn_frozen_linear_new(size_t bytes, const char *type, KnForward *forward, KnShape weight,
                           const KnTensor *bias);

/// x, (..., in), as a contiguous matrix (rows, in). A contiguous x is not copied.
///
/// Fails unless x is float32, and, with its shape in the message, unless it fits the layer. Also
/// fails if kn_needs_grad(x): no gradient passes through a compressed layer, and the layers before
/// it would silently stop learning.
KnTensor *kn_frozen_input(const KnFrozenLinear *layer, const KnTensor *x);

/// An uninitialised float32 (..., out) for that x, on its device.
KnTensor *kn_frozen_output(const KnFrozenLinear *layer, const KnTensor *x);

// Exercise: half_layer

/// A KnFrozenLinear of type "HalfLinear", with the buffer "weight" in `dtype`. It widens that for
/// each call and computes in float32, so it saves memory and not time.
///
/// Fails as kn_frozen_linear_new and kn_convert do, or unless kn_is_half(dtype).
KnModule *kn_half_linear_new(const KnTensor *weight, const KnTensor *bias, KnDType dtype);

/// See the top of this file. Like model.to(dtype), for the weights of the Linear layers alone.
int kn_halve_model(KnModule *model, KnDType dtype);
