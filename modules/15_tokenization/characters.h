/// One token for each character of a text. Include tokenization.h.
///
///     KnTokenizer *tokenizer = kn_char_tokenizer(kn_char_vocabulary(text));
///
/// A character is what kn_next_character finds, and an invalid or incomplete one counts as
/// KN_REPLACEMENT. Nothing else is changed: a carriage return or a byte order mark is a character
/// like any other. kn_read_text_file (runtime/formats/text_file.h) takes those out of a file.
#pragma once

#include "tokenizer.h"

// Exercise: characters

/// A new KN_CHARACTERS vocabulary of the distinct characters in `text`, which may be empty. The ids
/// go in order of code point, which is also the order of the characters' bytes, taken as unsigned.
KnVocabulary *kn_char_vocabulary(KnByteSpan text);

/// The tokenizer that gives each character its id in `vocabulary`, which it retains. A character
/// that has none counts as dropped, with as many bytes as it took in the text.
///
/// Fails unless the vocabulary's kind is KN_CHARACTERS.
KnTokenizer *kn_char_tokenizer(KnVocabulary *vocabulary);
