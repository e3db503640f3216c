/// What every kind of tokenizer shares. Include tokenization.h.
///
/// A kind is a function that encodes plain text, and a struct that starts with a KnTokenizer if it
/// needs more than the vocabulary:
///
///     typedef struct { KnTokenizer base; KnInterner *ranks; } Bpe;
///
///     Bpe *bpe = kn_object_new(sizeof *bpe, destroy_bpe);
///     bpe->base.vocabulary = kn_retain(vocabulary);
///     bpe->base.encode = encode_bpe;   // casts its first argument back to Bpe
///     return &bpe->base;
#pragma once

#include "formats/vocabulary.h"
#include "utf8.h"

typedef struct KnTokenizer KnTokenizer;

/// Appends the ids of `text`, which may be empty, to `ids`. It knows nothing of special tokens.
/// It leaves out the bytes that have no token, and returns how many those were. It may leave its
/// temporaries in the innermost scope.
typedef int64_t KnEncode(const KnTokenizer *tokenizer, KnByteSpan text, KnInts *ids);

/// A counted object (runtime/object.h). Neither it nor its vocabulary changes once it is made.
struct KnTokenizer {
    KnObject object;
    KnVocabulary *vocabulary; ///< retained
    KnEncode *encode;         ///< call it through kn_encode
};

typedef struct {
    /// Whether the name of a special token in the text becomes that token. Leave it false for text
    /// that anyone else wrote. Hugging Face's default is true.
    bool special;

    /// If NULL, text that has no token fails. Otherwise it is left out, as Hugging Face does, and
    /// this is set to the number of bytes that were.
    int64_t *dropped;
} KnEncodeOptions;

/// A special token in a text: `size` bytes from `start` on.
typedef struct {
    int64_t start, size, id;
} KnSpecialMatch;

// Exercise: decode

/// The number of tokens, special ones included. The ids run from 0 to one less than this.
int64_t kn_vocab_size(const KnTokenizer *tokenizer);

/// The bytes of one token, borrowed from the tokenizer. They may be part of a character, and no NUL
/// follows. A special token's are its name.
///
/// Fails, with the id in the message, if there is no such token.
KnByteSpan kn_token_bytes(const KnTokenizer *tokenizer, int64_t id);

/// The bytes of all the ids, end to end, whether or not they are valid UTF-8. The result is from
/// kn_scope_alloc, and is followed by a NUL that its size does not count.
///
/// Fails unless `ids` is an int64 vector on the CPU, of any stride, and as kn_token_bytes does.
KnByteSpan kn_decode(const KnTokenizer *tokenizer, const KnTensor *ids);

// Exercise: special

/// The id of the special token with exactly this name, or -1. An ordinary token does not count.
int64_t kn_special_id(const KnTokenizer *tokenizer, const char *name);

/// The special token that starts first in `text`, and the longest if several start there. With
/// none, it is {.start = text.size, .size = 0, .id = -1}.
///
/// Its time does not grow with the text that lies beyond the match.
KnSpecialMatch kn_find_special(const KnVocabulary *vocabulary, KnByteSpan text);

// Exercise: encode

/// The ids of `text`, as a new int64 vector on the CPU. Nothing is added at either end, and its
/// temporaries are freed.
///
/// With options.special, kn_find_special cuts the text, and each stretch between the special tokens
/// goes to tokenizer->encode by itself. Without, all of it goes at once.
///
/// Fails, with their number in the message, if any bytes have no token and options.dropped is NULL.
KnTensor *kn_encode(const KnTokenizer *tokenizer, KnByteSpan text, KnEncodeOptions options);
