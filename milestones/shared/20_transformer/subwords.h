/// VOCABULARY=n: byte pairs that are learnt from the training text take the place of characters.
///
///     KnTokenizer *tokenizer = learn_subwords(&corpus, 1024);
///     Marks marks = per_character(mark_model(predictor, &corpus), &corpus, tokenizer);
#pragma once

#include "corpus.h"
#include "tokenization.h"

/// Learns at most `size` tokens, and puts them in the corpus, whose text is split where it was.
/// Where the stretch exercises are built, the pairs are counted incrementally.
KnTokenizer *learn_subwords(Corpus *corpus, int64_t size);

/// Spreads the losses over the characters of the marked tokens, so that any two vocabularies
/// compare.
Marks per_character(Marks marks, const Corpus *corpus, const KnTokenizer *tokenizer);
