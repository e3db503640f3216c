/// UTF-8: where a character ends, and how to print text that arrives in parts.
///
///     KnTextStream stream = {0};
///     for (each id)
///         fputs(kn_stream_push(&stream, kn_token_bytes(tokenizer, id)).at, stdout);
///     fputs(kn_stream_finish(&stream).at, stdout);
#pragma once

#include "span.h"
#include "tensor.h"

/// U+FFFD, which stands in for bytes that are not UTF-8.
#define KN_REPLACEMENT "\xef\xbf\xbd"

typedef enum {
    KN_UTF8_VALID,
    KN_UTF8_INVALID,    ///< no later byte can mend it
    KN_UTF8_INCOMPLETE, ///< right so far, but the text ends inside it
} KnUtf8Status;

typedef struct {
    KnUtf8Status status;
    int size; ///< in bytes, from 1 to 4
} KnCharacter;

/// Starts as {0}. It holds no memory, so it needs no freeing.
typedef struct {
    char held[3]; ///< the start of an incomplete character
    int count;
} KnTextStream;

// Exercise: utf8

/// The character at the start of `text`, which is not empty. The valid ones are, in hexadecimal:
///
///     00-7F
///     C2-DF  80-BF
///     E0     A0-BF  80-BF
///     E1-EC  80-BF  80-BF
///     ED     80-9F  80-BF
///     EE-EF  80-BF  80-BF
///     F0     90-BF  80-BF  80-BF
///     F1-F3  80-BF  80-BF  80-BF
///     F4     80-8F  80-BF  80-BF
///
/// For any other, `size` counts the bytes that fit a row before one does not or the text ends. If
/// even the first fits none, it is invalid with size 1.
KnCharacter kn_next_character(KnByteSpan text);

// Exercise: stream

/// Takes the next bytes of a text, and returns all that can be printed so far and has not been.
///
/// Valid characters come out as they are, each invalid one (as kn_next_character cuts them) becomes
/// KN_REPLACEMENT, and an incomplete one at the end is held for the next call. So the output is
/// valid UTF-8, and does not depend on where the text was cut. `bytes` may be empty.
///
/// The result is from kn_scope_alloc, and is followed by a NUL that its size does not count.
KnByteSpan kn_stream_push(KnTextStream *stream, KnByteSpan bytes);

/// Ends the text: KN_REPLACEMENT if bytes were held, and otherwise nothing. A NUL follows, and the
/// result lasts at least as long as the innermost scope. The stream is ready for a new text.
KnByteSpan kn_stream_finish(KnTextStream *stream);
