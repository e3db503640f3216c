/// The whole model: token ids in, and for each token the logits of the next one out.
#pragma once

#include "block.h"

// Exercise: model

typedef struct {
    KnModule module;
    KnTransformerConfig config; ///< completed
} KnTransformer;

/// A KnTransformer of type "Transformer", in which every matrix is blank. Its children, in order:
///
///     tokens      an Embedding of (vocabulary, width)
///     positions   LearnedPositions of (context, width); absent if there is a rope_theta
///     blocks      a Sequential of `layers` blocks, no two of which share anything
///     norm        as in a block
///     head        a Linear to the vocabulary, never with a bias; tied to `tokens` by default
///
/// Its forward function is the head of kn_transformer_features: ids (B, T) give logits (B, T, V).
KnModule *kn_blank_transformer(KnTransformerConfig config);

/// All of the model but its head: norm(blocks(dropout(positions(tokens(ids))))), as (B, T, C). It
/// drops only while the model's `training` is true. B or T may be 0.
///
/// Fails, with the shape in the message, unless `ids` is a matrix with T <= context.
KnTensor *kn_transformer_features(KnModule *model, KnTensor *ids, KnExtras extras);

// Exercise: init

/// GPT-2's standard deviation for a new matrix.
#define KN_INIT_STD 0.02F

/// Gives GPT-2's starting values to the parameters of a KnTransformer, by kn_set_data of new
/// row-major tensors on their own devices, and returns it. The first line that fits decides:
///
///     a path that ends in ".o_proj.weight" or ".down.weight"    normal, KN_INIT_STD / √(2 layers)
///     two dimensions or more                                    normal, KN_INIT_STD
///     a path that ends in ".bias"                               zeros
///     any other, such as a norm's weight                        left as it is
///
/// The draws have mean 0 and come from the default generator, one for each element, tied or not.
/// It leaves nothing in the caller's scope.
KnModule *kn_init_transformer(KnModule *model);

/// A blank transformer, initialised: a model to train.
KnModule *kn_transformer_new(KnTransformerConfig config);
