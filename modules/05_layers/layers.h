/// Module 05: layers, which keep their own weights. The chapter is book/05_layers.md.
///
///     KnModule *hidden = kn_linear_new(784, 128, true);
///     KnModule *head = kn_linear_new(128, 10, true);
///     KnModule *model = kn_sequential_new(KN_MODULES(hidden, kn_activation_new(kn_relu), head));
///     KnTensor *scores = kn_forward(model, images);   // (batch, 784) to (batch, 10)
///     KnTensors weights = kn_parameters(model);       // for the optimizer of module 07
///
/// Most layers come in two forms: an op that is given its weights (kn_linear), and a module that
/// owns them (kn_linear_new). The rules at the top of tensor.h hold, and:
///   - An op records one node. Its result is a new row-major tensor, unless it says otherwise, and
///     it leaves nothing in the caller's scope but that: temporaries go in a scope of its own.
///   - What an op saves for its rule is your choice, within what its contract says. A rule makes no
///     gradient that nothing waits for.
///   - A new layer is on the CPU. Its parameters are float32 and row-major, and it is their only
///     owner, so one that is replaced is freed.
///   - A layer's forward function is a static one of yours. It looks its parameters and children up
///     by name on every call, so it uses whatever has been registered in their place since.
#pragma once

#include "activations.h"

#include "module.h"

#include "tree.h"

#include "init.h"

#include "linear.h"

#include "dropout.h"

#include "row_norm.h"

#include "sequential.h"
