/// Module 04: the bends between a network's matrices. The chapter is book/04_activations.md.
///
///     KnTensor *hidden = kn_relu(kn_matmul(x, w1));
///     KnTensor *probabilities = kn_softmax(kn_matmul(hidden, w2), -1);
///
/// Every op here takes a float32 x and fails on any other dtype. It returns a new row-major tensor
/// of x's shape, records one node, and frees any copy that it made on the way.
#pragma once

#include "pointwise.h"

#include "softmax.h"
