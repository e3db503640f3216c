/// Borrowed bytes and their count. They may hold NULs, and no NUL need follow them.
///
///     KnSpan text = kn_span("hello");
///     printf("%.*s", (int)text.size, text.at);
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const char *at; ///< never NULL
    int64_t size;
} KnSpan;

/// A C string, without its NUL.
static inline KnSpan kn_span(const char *text) {
    return (KnSpan){text, (int64_t)strlen(text)};
}

/// What is left after the first `count` bytes.
static inline KnSpan kn_span_after(KnSpan span, int64_t count) {
    return (KnSpan){span.at + count, span.size - count};
}

static inline bool kn_span_starts_with(KnSpan span, KnSpan start) {
    return span.size >= start.size && memcmp(span.at, start.at, start.size) == 0;
}

static inline bool kn_span_equal(KnSpan a, KnSpan b) {
    return a.size == b.size && kn_span_starts_with(a, b);
}
