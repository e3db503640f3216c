/// Module 16: from token ids to vectors that know where they stand. The chapter is
/// book/16_embeddings.md.
///
///     KnModule *tokens = kn_embedding_new(65, 128);
///     KnModule *places = kn_learned_positions_new(64, 128);
///     KnModule *head = kn_tied_head_new(tokens);
///     KnTensor *x = kn_forward(places, kn_forward(tokens, ids));   // (B, T) to (B, T, 128)
///     KnTensor *logits = kn_forward(head, x);                      // (B, T, 65)
///
/// B counts sequences, T the tokens in each, and C the numbers that stand for one token. The rules
/// at the top of layers.h hold.
#pragma once

#include "lookup.h"

#include "positions.h"

#include "rotary.h"
