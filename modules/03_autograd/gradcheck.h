/// Checks backward rules against the definition of a derivative. Use it on every op that you add.
#pragma once

#include "graph.h"

/// A function of tensors, made of differentiable ops. `context` is whatever else it needs.
typedef KnTensor *KnFunction(KnTensors inputs, void *context);

// Exercise: gradcheck

/// The largest absolute difference, over every element of every input, between the gradient that
/// backward gives and the central difference (f(x + step) - f(x - step)) / (2 step). It is NaN if
/// any of them is. Like torch.autograd.gradcheck.
///
/// `f` returns one element, and may ignore some of its inputs, though not all. The inputs are
/// float32, with any strides and on any device, and need not require gradients: they are left just
/// as they were, `grad` included. The caller must have recording on.
double kn_gradcheck(KnFunction *f, KnTensors inputs, void *context, float step);
