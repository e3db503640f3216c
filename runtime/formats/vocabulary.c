#include "formats/vocabulary.h"

#include "memory.h"

static void destroy_vocabulary(void *object) {
    KnVocabulary *vocabulary = object;
    kn_release(vocabulary->tokens);
    kn_free(vocabulary->specials.at);
    kn_free(vocabulary->merges);
}

KnVocabulary *kn_vocabulary_new(KnTokenKind kind, KnSplitRule split) {
    KnScope scope = kn_scope_open();
    KnVocabulary *vocabulary = kn_object_new(sizeof *vocabulary, destroy_vocabulary);
    vocabulary->kind = kind;
    vocabulary->split = split;
    vocabulary->tokens = kn_retain(kn_interner_new());
    return kn_scope_return(scope, vocabulary);
}

int32_t kn_add_token(KnVocabulary *vocabulary, KnByteSpan bytes) {
    kn_require(bytes.size > 0, "add_token", "a token cannot be empty");
    int64_t next = vocabulary->tokens->count, id = kn_intern(vocabulary->tokens, bytes);
    kn_require(id == next, "add_token", "\"%.*s\" is token %lld already", (int)bytes.size, bytes.at,
               (long long)id);
    return (int32_t)id;
}

int32_t kn_add_special(KnVocabulary *vocabulary, KnByteSpan bytes) {
    kn_require(bytes.size >= 2 && bytes.size <= KN_MAX_SPECIAL_BYTES, "add_special",
               "\"%.*s\" must have from 2 to %d bytes", (int)bytes.size, bytes.at,
               KN_MAX_SPECIAL_BYTES);
    kn_require(vocabulary->specials.count < KN_MAX_SPECIALS, "add_special",
               "the limit is %d special tokens", KN_MAX_SPECIALS);
    int32_t id = kn_add_token(vocabulary, bytes);
    kn_ints_push(&vocabulary->specials, id);
    return id;
}

void kn_add_merge(KnVocabulary *vocabulary, KnMerge merge) {
    int64_t count = vocabulary->merge_count++;
    if ((count & (count - 1)) == 0) // full at 0 and at each power of two
        vocabulary->merges = kn_realloc(vocabulary->merges, (2 * count + 1) * sizeof merge);
    vocabulary->merges[count] = merge;
}
