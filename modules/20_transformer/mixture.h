/// Stretch: a mixture of experts, to stand in the place of a block's MLP. It has the weights of E
/// MLPs, and each token pays for k. N, E and k are as in router.h.
///
///     KnTensor *loss = kn_cross_entropy(kn_forward(model, x), y);
///     loss = kn_add(loss, kn_mul_scalar(kn_take_balance_loss(model), KN_BALANCE_WEIGHT));
#pragma once

#include "block.h"
#include "router.h"

// Exercise: dispatch

/// Kernel: puts the N × k choices in a line: expert 0's first, and each expert's in the row-major
/// order of `experts`. All four are contiguous int64, and what it writes may hold anything.
///
///     counts   (E)        how many choices each expert has
///     tokens   (N × k)    the token at each place in the line
///     places   (N, k)     the place of each choice
///     experts  (N, k)     each from 0 to E - 1
///
/// Its time grows with N × k + E.
void kn_dispatch_cpu(KnTensor *counts, KnTensor *tokens, KnTensor *places, const KnTensor *experts);
KN_KERNEL(dispatch);

// Exercise: mixture

/// What the Switch Transformer multiplies the balance loss by.
#define KN_BALANCE_WEIGHT 0.01F

typedef struct {
    KnModule module;
    int64_t active;    ///< k
    KnTensor *counts;  ///< retained: the latest call's, as above but on the CPU; or NULL
    KnTensor *balance; ///< retained: the latest call's kn_balance_loss if it was training; or NULL
} KnMixture;

/// A KnMixture of type "Mixture", from (..., width) to the same shape. Its children are:
///
///     router    a blank Linear from width to E, with no bias
///     experts   a module that only holds "0", "1", ...: each the MLP or SwiGLU of a block
///
/// Each token's result is the sum, over the k experts that its router logits choose, of the gate
/// times that expert's result. An expert is called once, on a matrix of just its own tokens, or not
/// at all if it has none. There may be no tokens. Its destructor releases the two tensors.
///
/// Fails unless 2 <= active <= experts: a single gate is always 1, and teaches the router nothing.
/// Its forward function fails, with x's shape in the message, if x is a scalar.
KnModule *kn_mixture_new(KnTransformerConfig config, int64_t experts, int64_t active);

/// The mean `balance` of those Mixtures, `model` or below it, that hold one. They let go of it and
/// hold NULL, so no graph outlives its step. Fails if none holds one.
KnTensor *kn_take_balance_loss(KnModule *model);
