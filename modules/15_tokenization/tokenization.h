/// Module 15: tokenization. A tokenizer turns text into int64 ids and back.
///
///     KnTokenizer *tokenizer = kn_load_tokenizer("gpt2/tokenizer.json", &error);
///     KnTensor *ids = kn_encode(tokenizer, kn_span("Hello world"), (KnEncodeOptions){0});
///     puts(kn_decode(tokenizer, ids).at);
///
/// Write utf8.c, tokenizer.c, characters.c, bpe.c and bpe_training.c, then tokenization.c (this
/// header). The chapter is book/15_tokenization.md.
///
/// Text is a KnByteSpan (runtime/span.h): any bytes, with NULs among them and none at the end. Ids
/// are on the CPU. You are given a hash table (runtime/interner.h), a list and a priority queue
/// (runtime/ints.h), and vocabulary.h, pieces.h and text_file.h in runtime/formats/.
#pragma once

#include "bpe_training.h"
#include "characters.h"

// Exercise: files

/// The tokenizer in a tokenizer.json, of whichever kind the file holds. Like Tokenizer.from_file.
///
/// NULL, with `error` filled, if kn_read_vocabulary refuses the file.
KnTokenizer *kn_load_tokenizer(const char *path, KnError *error);

/// Writes a tokenizer.json from which kn_load_tokenizer and Hugging Face get the same ids.
///
/// False, with `error` filled, if kn_write_vocabulary fails.
bool kn_save_tokenizer(const KnTokenizer *tokenizer, const char *path, KnError *error);

#include "pair_counts.h"
