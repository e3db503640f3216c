/// What the tests of this module's layers share: a toy cache, and ways to give a layer weights.
#pragma once

#include "samples.h"

#define NO_EXTRAS ((KnExtras){0})
#define OPTIONS(...) ((KnSelfAttentionOptions){__VA_ARGS__})

/// Holds keys and values for one layer by joining tensors, and forgets what a window hides. It also
/// holds states, for any layers.
typedef struct {
    KnCache cache;
    const KnModule *layer;
    KnKeysValues held;
    int calls;
    KnDict *states; ///< under the layers' addresses; the scope of the cache owns it
} ToyCache;

static inline void destroy_toy(void *self) {
    kn_release(((ToyCache *)self)->held.keys);
    kn_release(((ToyCache *)self)->held.values);
}

static inline KnTensor *extended(KnTensor *held, KnTensor *fresh, int64_t window) {
    KnTensor *all = held ? kn_raw_cat(KN_TENSORS(held, fresh), 2) : kn_raw_clone(fresh);
    return window ? kn_raw_slice(all, 2, 1 - window - fresh->shape.size[2], KN_END, 1) : all;
}

static inline KnKeysValues update_toy(KnCache *cache, const KnModule *layer, KnKeysValues fresh) {
    ToyCache *toy = (ToyCache *)cache;
    expect(layer == toy->layer, "`update` was not given the layer that called it");
    bool is_plain = strcmp(layer->type, "SelfAttention") == 0;
    int64_t window = is_plain ? ((const KnSelfAttention *)layer)->options.window : 0;
    KnKeysValues all = {kn_retain(extended(toy->held.keys, fresh.keys, window)),
                        kn_retain(extended(toy->held.values, fresh.values, window))};
    destroy_toy(toy);
    toy->calls++;
    return toy->held = all;
}

/// NULL if the layer has not asked for one.
static inline KnTensor *state_of(const ToyCache *toy, const KnModule *layer) {
    return kn_dict_get(toy->states, kn_scope_format("%p", (const void *)layer));
}

static inline KnTensor *toy_state(KnCache *cache, const KnModule *layer, const KnTensor *x,
                                  KnShape shape) {
    ToyCache *toy = (ToyCache *)cache;
    expect(x->shape.ndim == 3, "`state` was not given the layer's input");
    if (!state_of(toy, layer))
        kn_dict_set(toy->states, kn_scope_format("%p", (const void *)layer),
                    kn_full(shape, 0, KN_FLOAT32, x->device));
    toy->calls++;
    return state_of(toy, layer);
}

static inline ToyCache *toy_cache(const KnModule *layer) {
    ToyCache *toy = kn_object_new(sizeof *toy, destroy_toy);
    toy->cache.update = update_toy;
    toy->cache.state = toy_state;
    toy->layer = layer;
    toy->states = kn_dict_new();
    return toy;
}

/// The paths and shapes of all the layer's tensors.
static inline const char *names_in(KnModule *layer) {
    const KnDict *named = kn_named_tensors(layer, (KnListing){true, true, true});
    const char *text = "";
    for (int i = 0; i < named->count; i++) {
        KnShapeText shape = kn_shape_text(((KnTensor *)named->entries[i].value)->shape);
        text =
            kn_scope_format("%s%s%s %s", text, i ? ", " : "", named->entries[i].name, shape.text);
    }
    return text;
}

static inline KnModule *with_drawn_weights(KnModule *layer) {
    KnTensors parameters = kn_parameters(kn_to(layer, test_device()));
    for (int i = 0; i < parameters.count; i++)
        kn_copy(parameters.at[i],
                draw_tensor(.shape = parameters.at[i]->shape, .low = -0.5, .high = 0.5));
    return layer;
}

/// Replaces each parameter by the TORCH case's tensor of the same path, as a torch_leaf.
static inline void use_torch_parameters(KnModule *layer) {
    const KnDict *named = kn_named_parameters(layer);
    for (int i = 0; i < named->count; i++) {
        const char *path = named->entries[i].name, *dot = strchr(path, '.');
        expect(torch_has(path), "the layer has a parameter %s, which it should not", path);
        KnTensor *parameter = torch_leaf(path);
        expect_shape(kn_get_parameter(layer, path)->shape, parameter->shape);
        KnModule *owner =
            dot ? kn_get_submodule(layer, kn_scope_format("%.*s", (int)(dot - path), path)) : layer;
        kn_register_parameter(owner, dot ? dot + 1 : path, parameter);
    }
}

/// Emits the layer's result, and checks that a few tokens at a time through a cache give the same.
static inline void expect_same_in_pieces(KnModule *layer, KnTensor *x) {
    kn_set_grad_enabled(false);
    KnTensor *whole = emit("out", kn_forward(layer, x));
    expect_shape(whole->shape, x->shape);
    int64_t tokens = x->shape.size[1];
    KnTensor *positions = kn_raw_to(kn_arange(tokens), test_device());
    KnExtras extras = {.cache = toy_cache(layer)};
    for (int64_t begin = 0, end = 0; begin < tokens; begin = end) {
        end = kn_min(begin + draw_int(1, 3), tokens);
        given("then tokens %lld to %lld, through the cache", (long long)begin, (long long)end);
        extras.positions = kn_raw_slice(positions, 0, begin, end, 1);
        KnTensor *piece = kn_forward_with(layer, kn_raw_slice(x, 1, begin, end, 1), extras);
        expect_tensor(piece, kn_raw_slice(whole, 1, begin, end, 1));
    }
    kn_set_grad_enabled(true);
}

/// The values of t, of which there are 500 or more, fill the range from `low` to `high`.
static inline void expect_uniform(const char *name, const KnTensor *t, double low, double high) {
    double least = INFINITY, most = -INFINITY, mean = 0, n = (double)elements(t->shape);
    for (int64_t i = 0; i < (int64_t)n; i++) {
        double share = (get(t, i) - low) / (high - low);
        least = fmin(least, share);
        most = fmax(most, share);
        mean += share / n;
    }
    expect(least > -1e-3 && least < 0.04 && most > 0.96 && most < 1 + 1e-3 &&
               fabs(mean - 0.5) < 6 / sqrt(12 * n),
           "%s is not uniform from %g to %g: it runs from %g to %g", name, low, high,
           low + least * (high - low), low + most * (high - low));
}
