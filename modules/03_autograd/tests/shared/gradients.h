/// Tests of gradients, for this module and every module that needs it.
#pragma once

#include "autograd.h"
#include "test.h"

/// Marks a test's tensor as requiring a gradient, and returns it.
KnTensor *leaf(KnTensor *t);

/// Shows `upstream` and runs backward from `out` with it, having checked that `out` has a graph.
void backward_from(KnTensor *out, KnTensor *upstream);

/// A leaf's gradient, or zeros if it received none.
KnTensor *gradient_of(const KnTensor *t);

/// In a TORCH test, torch_input as a leaf (or NULL) whose gradient expect_torch_gradients checks.
KnTensor *torch_leaf(const char *name);

/// Checks `out` against the case's "out", runs backward with its "upstream", and checks each
/// torch_leaf against its "grad_NAME". These are the fields that `differentiated` writes.
#define expect_torch_gradients(out) check_torch_gradients(SITE(#out), out)
void check_torch_gradients(Site site, KnTensor *out);

/// Checks an op's backward against finite differences of its forward, at every element of every
/// input, under a drawn upstream gradient in a drawn layout. It emits the output and the gradients.
///
/// The inputs are float32 with no repeated elements (NO_REPEATS), or NULL. A drawn choice of them
/// become leaves, and the others must get no gradient. At a kink, any slope between those on its
/// two sides passes. The default generator is rewound for each run of `f`; if the result depends on
/// it, nothing is emitted. `f` is also run with recording off, and must then record nothing.
#define expect_gradients(f, inputs, context) check_gradients(SITE(NULL), f, inputs, context)
void check_gradients(Site site, KnFunction *f, KnTensors inputs, void *context);

/// Whether the graph of f's result keeps the elements of input number `input` alive. The inputs
/// that require a gradient are first passed through an op, so that they are not leaves.
bool keeps_input(KnFunction *f, KnTensors inputs, void *context, int input);
