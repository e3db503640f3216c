/// Dropout, which zeroes a random part of its input while a model trains.
#pragma once

#include "module.h"

// Exercise: dropout

/// Kernel: element i of `out` is exactly 0 if kn_random_uniform(random, i) < p, even where x is NaN
/// or infinite. Otherwise it is element i of x, divided by 1 - p.
///
/// Both are contiguous float32 of one shape, and do not overlap. p is from 0 to 1, both included.
void kn_dropout_cpu(KnTensor *out, const KnTensor *x, float p, KnRandom random);
KN_KERNEL(dropout);

/// The kernel's result for x's elements in row-major order, with one newly reserved draw for each.
/// Like torch.nn.functional.dropout. It saves no tensor: its rule makes the same mask again, and
/// leaves the default generator alone.
///
/// If p is 0 or `training` is false, it returns x itself and reserves nothing. In either mode it
/// fails unless x is float32 and 0 <= p <= 1.
KnTensor *kn_dropout(KnTensor *x, float p, bool training);
void kn_dropout_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: dropout_layer

typedef struct {
    KnModule module;
    float p; ///< may be changed between calls
} KnDropout;

/// A KnDropout of type "Dropout", which drops while its `training` is true. Like torch.nn.Dropout.
///
/// Fails unless 0 <= p <= 1.
KnModule *kn_dropout_new(float p);
