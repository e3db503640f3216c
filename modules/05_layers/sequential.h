/// A chain of modules, and two layers without parameters to put in one.
#pragma once

#include "activations.h"
#include "module.h"

// Exercise: plain_layers

/// An op of one tensor, such as kn_relu.
typedef KnTensor *KnUnaryOp(KnTensor *x);

typedef struct {
    KnModule module;
    KnUnaryOp *op;
} KnActivationLayer;

/// A KnActivationLayer of type "Activation", which applies `op`. Fails if `op` is NULL.
KnModule *kn_activation_new(KnUnaryOp *op);

/// A "Flatten", which reshapes (batch, a, b, ...) to (batch, a × b × ...) as kn_reshape does, for
/// any dtype and even for a batch of 0. Like torch.nn.Flatten.
///
/// Its forward function fails, with the shape in the message, on fewer than two dimensions.
KnModule *kn_flatten_new(void);

// Exercise: sequential

/// A borrowed list of modules: KN_MODULES(a, b, c), or (KnModules){count, array}.
///
/// C leaves open the order in which a list's entries are made. Where a seed must give the same
/// weights under every compiler, make the layers in statements of their own.
typedef struct {
    int count;
    KnModule *const *at;
} KnModules;

#define KN_MODULES(...)                                                                            \
    ((KnModules){KN_COUNT(KnModule *, __VA_ARGS__), (KnModule *[]){__VA_ARGS__}})

/// A "Sequential" with these children, named "0", "1", ... Like torch.nn.Sequential.
///
/// It runs the children that it has at the time, in the order of their dict and whatever their
/// names, each on the result of the one before and all with the same extras. With none it returns
/// x. It lets go of each result as soon as the next child has returned.
///
/// There is one exception to the order. A KnActivationLayer of kn_relu that stands just before a
/// child with `picks_largest` runs just after it, which gives the same values and gradients.
KnModule *kn_sequential_new(KnModules children);
