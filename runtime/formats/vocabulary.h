/// All that a tokenizer knows, as plain data, and the tokenizer.json that holds it.
///
///     KnVocabulary *v = kn_vocabulary_new(KN_BYTE_PAIRS, KN_SPLIT_GPT2);
///     int32_t a = kn_add_token(v, kn_span("a")), aa = kn_add_token(v, kn_span("aa"));
///     kn_add_merge(v, (KnMerge){.pair = {a, a}, .result = aa});
///     if (!kn_write_vocabulary("tokenizer.json", v, &error)) ...
///
/// The format is Hugging Face's. docs/formats.md says which parts of it are read.
#pragma once

#include "error.h"
#include "formats/pieces.h"
#include "interner.h"

typedef enum {
    KN_BYTE_PAIRS, ///< a token is any bytes
    KN_CHARACTERS, ///< a token is one UTF-8 character; there are no merges or special tokens
} KnTokenKind;

/// The ids of two neighbours. It has no padding, so its bytes can be a key.
typedef struct {
    int32_t left, right;
} KnTokenPair;

typedef struct {
    KnTokenPair pair;
    int32_t result; ///< the token whose bytes are the left one's, then the right one's
} KnMerge;

/// A counted object (object.h). Read its fields freely; change them with the functions below.
typedef struct {
    KnObject object;
    KnTokenKind kind;
    KnSplitRule split;  ///< for KN_BYTE_PAIRS
    KnInterner *tokens; ///< a token's id is its number here; none is empty
    KnInts specials;    ///< the ids of the special tokens, which no merge uses or makes
    KnMerge *merges;    ///< a merge's place here is its rank; no pair comes twice
    int64_t merge_count;
} KnVocabulary;

enum { KN_MAX_SPECIALS = 1024, KN_MAX_SPECIAL_BYTES = 256 };

KnVocabulary *kn_vocabulary_new(KnTokenKind kind, KnSplitRule split);

/// Gives a copy of the bytes the next id, and returns it. Fails if they are empty or have one.
int32_t kn_add_token(KnVocabulary *vocabulary, KnByteSpan bytes);

/// Likewise for a special token. Also fails if it has under 2 bytes, or past the limits above.
int32_t kn_add_special(KnVocabulary *vocabulary, KnByteSpan bytes);

/// Gives a merge the next rank. Its three tokens must be there already.
void kn_add_merge(KnVocabulary *vocabulary, KnMerge merge);

/// NULL if the file is bad, or asks for anything that would change the ids and is not supported.
KnVocabulary *kn_read_vocabulary(const char *path, KnError *error);

/// Writes as kn_write_file does. False too for a token that the format cannot hold.
bool kn_write_vocabulary(const char *path, const KnVocabulary *vocabulary, KnError *error);
