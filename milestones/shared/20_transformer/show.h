/// What a model of characters, in eval mode, writes, and where it looks. Both functions leave the
/// default generator as it was, so a run is the same with them or without.
#pragma once

#include "tokenization.h"
#include "transformer.h"

/// Prints the int64 vector `prompt`, and `count` characters that the model adds to it.
void print_sample(KnModule *model, const KnTokenizer *tokenizer, const KnTensor *prompt,
                  int64_t count);

/// Draws, for each layer, the attention weights on `ids` of the head that spreads them least.
void draw_attention(const char *milestone, KnModule *model, const KnTokenizer *tokenizer,
                    KnTensor *ids);
