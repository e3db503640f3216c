/// Module 06: one number for how wrong a network is. The chapter is book/06_losses.md.
///
///     KnTensor *loss = kn_cross_entropy(logits, labels);   // (N, classes) and (N): a scalar
///     kn_backward(loss);
///
/// No loss broadcasts its arguments, and each frees the temporaries that backward does not need.
#pragma once

#include "pairwise.h"

#include "cross_entropy.h"
