/// A module is a function together with the tensors and other modules that it owns, each under a
/// name. Like torch.nn.Module. A layer of your own is a struct that starts with a KnModule:
///
///     typedef struct {
///         KnModule module;
///         char *label;   // any other fields
///     } Residual;
///
///     static KnTensor *residual_forward(KnModule *self, KnTensor *x, KnExtras extras) {
///         KnTensor *y = kn_forward_with(kn_get_submodule(self, "body"), x, extras);
///         return kn_add(x, kn_mul(y, kn_get_parameter(self, "gain")));
///     }
///
///     static void destroy_residual(void *self) {
///         kn_free(((Residual *)self)->label);   // only what was not registered
///     }
///
///     KnModule *residual_new(KnModule *body, const char *label) {
///         Residual *self = kn_module_new(sizeof *self, "Residual", residual_forward,
///                                        destroy_residual);
///         self->label = kn_strdup(label);
///         kn_register_parameter(&self->module, "gain", kn_ones(KN_SCALAR));
///         kn_register_module(&self->module, "body", body);
///         return &self->module;
///     }
#pragma once

#include "autograd.h"

typedef struct KnModule KnModule;

/// What some layers need beside x. All of it is borrowed, and any of it may be NULL. More fields
/// may come, so a module hands the whole struct on to its children.
typedef struct {
    KnTensor *positions; ///< where each token stands in its sequence
    KnTensor *mask;      ///< which tokens may look at which
    void *cache;         ///< what earlier calls left for this one
} KnExtras;

/// What a module computes. Call it through kn_forward, which frees its temporaries.
typedef KnTensor *KnForward(KnModule *self, KnTensor *x, KnExtras extras);

/// A counted object (runtime/object.h). Read its fields freely.
struct KnModule {
    KnObject object;
    const char *type;      ///< a string literal: "Linear"
    KnForward *forward;    ///< NULL in a module that only holds others
    KnDestructor *destroy; ///< for the fields that follow the KnModule, or NULL
    bool training;
    bool picks_largest; ///< each output is the largest of some inputs, as in max pooling
    KnDict *parameters; ///< retained: the tensors that are learned
    KnDict *buffers;    ///< retained: the tensors that are only kept, such as a running mean
    KnDict *children;   ///< retained: modules
};

// Exercise: module

/// A struct of `bytes` that starts with a KnModule, in training mode and with three empty dicts.
/// The rest of it is zeros.
///
/// When its last reference goes, `destroy` runs, unless it is NULL, and then the dicts are
/// released. Fails if `bytes` is too few for a KnModule.
void *kn_module_new(size_t bytes, const char *type, KnForward *forward, KnDestructor *destroy);

/// Runs the module's forward function in a scope of its own, from which only the result escapes.
///
/// Fails, naming the module's type, if it has no forward function.
KnTensor *kn_forward_with(KnModule *module, KnTensor *x, KnExtras extras);

/// kn_forward_with, and no extras. Like module(x).
KnTensor *kn_forward(KnModule *module, KnTensor *x);

// Exercise: register

/// Stores `t` itself, not a copy or a view, among the module's parameters, makes it require a
/// gradient, and returns it. Registering one tensor in two places *ties* them. To freeze a
/// parameter, call kn_set_requires_grad afterwards.
///
/// Here and in the next two functions, a name that is in that dict already keeps its place and gets
/// the new value. They fail, with the name in the message, if the value is NULL, or the name is
/// empty, has a dot, or is in one of the other two dicts. This one also fails as
/// kn_set_requires_grad does.
KnTensor *kn_register_parameter(KnModule *module, const char *name, KnTensor *t);

/// Stores `t` itself, of any dtype and unchanged, among the module's buffers, and returns it.
KnTensor *kn_register_buffer(KnModule *module, const char *name, KnTensor *t);

/// Stores `child` among the module's children, and returns it. It keeps its mode, and it may have
/// other parents too. Also fails if `module` is `child` or lies anywhere below it.
KnModule *kn_register_module(KnModule *module, const char *name, KnModule *child);

// Exercise: lookup

/// The parameter at `path`, borrowed. Like Module.get_parameter. A path is a name, after those of
/// any children that lead to it, joined by dots: "weight", or "blocks.0.weight".
///
/// Fails, with the whole path in the message, if there is none. For a parameter that may be absent,
/// such as a bias, use kn_dict_get.
KnTensor *kn_get_parameter(const KnModule *module, const char *path);

/// Likewise, a buffer.
KnTensor *kn_get_buffer(const KnModule *module, const char *path);

/// Likewise, a child, or a module further down.
KnModule *kn_get_submodule(const KnModule *module, const char *path);
