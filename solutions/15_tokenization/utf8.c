#include "utf8.h"

// How many bytes a character that starts with this one has, or 0 if none does.
static int announced_size(uint8_t first) {
    if (first < 0x80)
        return 1;
    if (first < 0xc2 || first > 0xf4)
        return 0;
    return first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
}

// The narrow ranges rule out overlong forms, surrogates and anything past U+10FFFF.
static bool may_follow(uint8_t first, int place, uint8_t byte) {
    int low = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    int high = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
    return place == 1 ? byte >= low && byte <= high : byte >= 0x80 && byte <= 0xbf;
}

KnCharacter kn_next_character(KnByteSpan text) {
    const uint8_t *bytes = (const uint8_t *)text.at;
    int size = announced_size(bytes[0]);
    if (size == 0)
        return (KnCharacter){KN_UTF8_INVALID, 1};
    for (int i = 1; i < size; i++) {
        if (i == text.size)
            return (KnCharacter){KN_UTF8_INCOMPLETE, i};
        if (!may_follow(bytes[0], i, bytes[i]))
            return (KnCharacter){KN_UTF8_INVALID, i};
    }
    return (KnCharacter){KN_UTF8_VALID, size};
}

static KnByteSpan held_and_new(const KnTextStream *stream, KnByteSpan bytes) {
    char *joined = kn_scope_alloc(stream->count + bytes.size);
    memcpy(joined, stream->held, stream->count);
    memcpy(joined + stream->count, bytes.at, bytes.size);
    return (KnByteSpan){joined, stream->count + bytes.size};
}

KnByteSpan kn_stream_push(KnTextStream *stream, KnByteSpan bytes) {
    KnByteSpan rest = held_and_new(stream, bytes);
    char *out = kn_scope_alloc(3 * rest.size + 1); // a stray byte grows to three
    int64_t size = 0;
    while (rest.size > 0) {
        KnCharacter next = kn_next_character(rest);
        if (next.status == KN_UTF8_INCOMPLETE)
            break;
        KnByteSpan shown = next.status == KN_UTF8_VALID ? (KnByteSpan){rest.at, next.size}
                                                        : kn_span(KN_REPLACEMENT);
        memcpy(out + size, shown.at, shown.size);
        size += shown.size;
        rest = kn_span_after(rest, next.size);
    }
    memcpy(stream->held, rest.at, rest.size);
    stream->count = (int)rest.size;
    return (KnByteSpan){out, size};
}

KnByteSpan kn_stream_finish(KnTextStream *stream) {
    KnByteSpan last = kn_span(stream->count > 0 ? KN_REPLACEMENT : "");
    stream->count = 0;
    return last;
}
