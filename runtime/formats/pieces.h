/// Pre-tokenizing: cuts a text into the pieces that no token may cross.
///
///     KnPieces *pieces = kn_pieces(kn_span("I'll pay 42!"), KN_SPLIT_GPT2);
///     for (KnByteSpan piece; kn_next_piece(pieces, &piece);)
///         ...   // "I", "'ll", " pay", " 42", "!"
///
/// The pieces are not empty, and end to end they are the text. A byte that is no part of a valid
/// UTF-8 character is a piece by itself, and what comes before it is cut as if the text ended
/// there. docs/formats.md has the rules.
#pragma once

#include "span.h"

typedef enum {
    KN_SPLIT_GPT2,   ///< words, numbers, punctuation and blank space
    KN_SPLIT_DIGITS, ///< likewise, but each digit stands alone, as in SmolLM2
} KnSplitRule;

/// A counted object (object.h). It borrows the text.
typedef struct KnPieces KnPieces;

KnPieces *kn_pieces(KnByteSpan text, KnSplitRule split);

/// Sets `piece` to the next part of the text, or returns false at its end.
bool kn_next_piece(KnPieces *pieces, KnByteSpan *piece);
