/// Borrowed bytes and their count. They may hold NULs, and no NUL need follow them.
///
///     KnByteSpan text = kn_span("hello");
///     printf("%.*s", (int)text.size, text.at);
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const char *at; ///< never NULL
    int64_t size;
} KnByteSpan;

/// A C string, without its NUL.
static inline KnByteSpan kn_span(const char *text) {
    return (KnByteSpan){text, (int64_t)strlen(text)};
}

/// What is left after the first `count` bytes.
static inline KnByteSpan kn_span_after(KnByteSpan span, int64_t count) {
    return (KnByteSpan){span.at + count, span.size - count};
}

static inline bool kn_span_starts_with(KnByteSpan span, KnByteSpan start) {
    return span.size >= start.size && memcmp(span.at, start.at, start.size) == 0;
}

static inline bool kn_span_equal(KnByteSpan a, KnByteSpan b) {
    return a.size == b.size && kn_span_starts_with(a, b);
}

/// The size of the byte order mark that editors on Windows put before UTF-8 text: 3, or else 0.
static inline int kn_byte_order_mark(KnByteSpan text) {
    return kn_span_starts_with(text, kn_span("\xef\xbb\xbf")) ? 3 : 0;
}
