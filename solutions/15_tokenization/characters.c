#include "characters.h"

#include <stdlib.h>

// Moves `text` past its first character, and returns the bytes of that character's token.
static KnByteSpan take_character(KnByteSpan *text) {
    KnCharacter next = kn_next_character(*text);
    KnByteSpan character = {text->at, next.size};
    *text = kn_span_after(*text, next.size);
    return next.status == KN_UTF8_VALID ? character : kn_span(KN_REPLACEMENT);
}

// No character is the start of another, so the shorter one's bytes decide.
static int compare_characters(const void *first, const void *second) {
    const KnByteSpan *a = first, *b = second;
    return memcmp(a->at, b->at, a->size < b->size ? a->size : b->size);
}

KnVocabulary *kn_char_vocabulary(KnByteSpan text) {
    KnScope scope = kn_scope_open();
    KnInterner *seen = kn_interner_new();
    while (text.size > 0)
        kn_intern(seen, take_character(&text));
    KnByteSpan *sorted = kn_scope_alloc(seen->count * sizeof *sorted);
    for (int64_t i = 0; i < seen->count; i++)
        sorted[i] = kn_interner_key(seen, i);
    qsort(sorted, seen->count, sizeof *sorted, compare_characters);
    KnVocabulary *vocabulary = kn_vocabulary_new(KN_CHARACTERS, KN_SPLIT_GPT2);
    for (int64_t i = 0; i < seen->count; i++)
        kn_add_token(vocabulary, sorted[i]);
    return kn_scope_return(scope, vocabulary);
}

static int64_t encode_characters(const KnTokenizer *tokenizer, KnByteSpan text, KnInts *ids) {
    int64_t dropped = 0;
    while (text.size > 0) {
        int64_t before = text.size;
        int64_t id = kn_interner_find(tokenizer->vocabulary->tokens, take_character(&text));
        if (id >= 0)
            kn_ints_push(ids, id);
        else
            dropped += before - text.size;
    }
    return dropped;
}

static void destroy_char_tokenizer(void *object) {
    kn_release(((KnTokenizer *)object)->vocabulary);
}

KnTokenizer *kn_char_tokenizer(KnVocabulary *vocabulary) {
    kn_require(vocabulary->kind == KN_CHARACTERS, "char_tokenizer",
               "the vocabulary holds byte pairs, not characters");
    KnTokenizer *tokenizer = kn_object_new(sizeof *tokenizer, destroy_char_tokenizer);
    tokenizer->vocabulary = kn_retain(vocabulary);
    tokenizer->encode = encode_characters;
    return tokenizer;
}
