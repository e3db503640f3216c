/// Module 03: gradients. The chapter is book/03_autograd.md.
///
///     KnTensor *w = kn_set_requires_grad(kn_randn(KN_SHAPE(3)), true);
///     kn_backward(kn_sum(kn_mul(w, w), KN_ALL_DIMS, false));   // now w->grad is 2w
///
/// A *leaf* is a tensor that requires a gradient and has no node: the user made it. Any other
/// tensor that requires a gradient is the result of an op, and its node says how to pass a
/// gradient back to that op's inputs. Only leaves keep their gradients.
#pragma once

#include "graph.h"

#include "backward.h"

#include "arithmetic.h"

#include "shaping.h"

#include "gradcheck.h"

#include "recompute.h"
