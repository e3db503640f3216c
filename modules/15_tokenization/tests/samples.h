// Texts and vocabularies for the tests, made without the module's code.
#pragma once

#include <stdio.h>

#include "formats/array.h"
#include "test.h"
#include "tokenization.h"

/// A copy with nothing after it, so that the sanitizer sees a read past the end.
static inline KnByteSpan bare(KnByteSpan text) {
    KnArray *copy = kn_array_new(KN_UINT8, KN_SHAPE(text.size));
    return (KnByteSpan){memcpy(copy->data, text.at, text.size), text.size};
}

static inline const char *escaped(KnByteSpan text) {
    char *out = kn_scope_alloc(4 * text.size + 1), *end = out;
    for (int64_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.at[i];
        end += snprintf(end, 5, byte >= ' ' && byte < 127 ? "%c" : "\\x%02x", byte);
    }
    return out;
}

static inline KnByteSpan shown_text(KnByteSpan text) {
    given("text = \"%s\"", escaped(text));
    return text;
}

#define BYTES(literal) ((KnByteSpan){literal, sizeof(literal) - 1})
#define TEXT(literal) shown_text(bare(BYTES(literal)))
#define expect_bytes(got, want) check_text(SITE(#got), escaped(got), escaped(want))
#define IDS(...) ints(KN_SHAPE(KN_COUNT(double, __VA_ARGS__)), __VA_ARGS__)
#define NAMES(...) ((const char *[]){__VA_ARGS__, NULL})
#define PLAIN ((KnEncodeOptions){0})
#define SPECIAL ((KnEncodeOptions){.special = true})

static inline KnByteSpan joined(KnByteSpan a, KnByteSpan b) {
    char *both = kn_scope_alloc(a.size + b.size + 1);
    memcpy(both, a.at, a.size);
    memcpy(both + a.size, b.at, b.size);
    return (KnByteSpan){both, a.size + b.size};
}

/// Up to `most` of the parts, drawn and set end to end.
static inline KnByteSpan draw_text(const char *const *parts, int most) {
    int count = 0;
    while (parts[count])
        count++;
    KnByteSpan text = kn_span("");
    for (int left = draw_int(0, case_number() < most ? 1 + case_number() : most); left > 0; left--)
        text = joined(text, kn_span(parts[draw_int(0, count - 1)]));
    return shown_text(bare(text));
}

static inline KnTensor *as_tensor(KnByteSpan text) {
    KnTensor *bytes = writable(filled(KN_SHAPE(text.size), KN_INT64, 0));
    for (int64_t i = 0; i < text.size; i++)
        set(bytes, i, (uint8_t)text.at[i]);
    return bytes;
}

static inline KnByteSpan token(const KnVocabulary *vocabulary, int64_t id) {
    return kn_interner_key(vocabulary->tokens, id);
}

/// "0=a 1=b 2=ab", from id `first` on.
static inline const char *listing(const KnVocabulary *vocabulary, long long first) {
    const char *list = "";
    for (long long id = first; id < vocabulary->tokens->count; id++)
        list = kn_scope_format("%s%s%lld=%s", list, *list ? " " : "", id,
                               escaped(token(vocabulary, id)));
    return list;
}

/// Each letter is a token, and its id is its place.
static inline KnVocabulary *letters(KnTokenKind kind, const char *alphabet) {
    use_device(KN_CPU);
    KnVocabulary *vocabulary = kn_vocabulary_new(kind, KN_SPLIT_GPT2);
    for (; *alphabet; alphabet++)
        kn_add_token(vocabulary, (KnByteSpan){alphabet, 1});
    return vocabulary;
}

static inline KnVocabulary *all_bytes(KnSplitRule split) {
    use_device(KN_CPU);
    KnVocabulary *vocabulary = kn_vocabulary_new(KN_BYTE_PAIRS, split);
    for (int byte = 0; byte < 256; byte++)
        kn_add_token(vocabulary, (KnByteSpan){&(char){(char)byte}, 1});
    return vocabulary;
}

static inline void add_merge(KnVocabulary *vocabulary, int32_t left, int32_t right) {
    KnByteSpan both = joined(token(vocabulary, left), token(vocabulary, right));
    int32_t result = (int32_t)kn_intern(vocabulary->tokens, both);
    kn_add_merge(vocabulary, (KnMerge){{left, right}, result});
}

/// Adds merges that are written "left+right", and shows the vocabulary.
static inline KnVocabulary *with_merges(KnVocabulary *vocabulary, const char *const *merges) {
    const char *list = "";
    for (; *merges; merges++) {
        const char *plus = strchr(*merges, '+');
        add_merge(
            vocabulary,
            (int32_t)kn_interner_find(vocabulary->tokens, (KnByteSpan){*merges, plus - *merges}),
            (int32_t)kn_interner_find(vocabulary->tokens, kn_span(plus + 1)));
        list = kn_scope_format("%s \"%s\"", list, *merges);
    }
    given("merges by rank:%s", list);
    given("tokens: %s", listing(vocabulary, vocabulary->tokens->count > 256 ? 256 : 0));
    return vocabulary;
}

/// Each letter is an id.
static inline KnWord word(const char *letters, int64_t count) {
    given("word \"%s\", count %lld", letters, (long long)count);
    int64_t length = (int64_t)strlen(letters);
    KnWord made = {kn_array_new(KN_INT32, KN_SHAPE(length))->data, length, count};
    for (int64_t i = 0; i < length; i++)
        made.ids[i] = (uint8_t)letters[i];
    return made;
}
