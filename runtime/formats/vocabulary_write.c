// Writes tokenizer.json. A character vocabulary is a BPE model with no merges and no pre-tokenizer.
#include <jansson.h>

#include "formats/byte_alphabet.h"
#include "formats/file.h"
#include "formats/vocabulary.h"
#include "memory.h"

static json_t *spelled(KnByteSpan bytes) {
    char *text = kn_alloc(2 * bytes.size), *end = text;
    for (int64_t i = 0; i < bytes.size; i++) {
        int letter = kn_letter_of_byte((uint8_t)bytes.at[i]);
        if (letter >= 0x80)
            *end++ = (char)(0xc0 | letter >> 6);
        *end++ = (char)(letter >= 0x80 ? 0x80 | (letter & 0x3f) : letter);
    }
    json_t *name = json_stringn(text, end - text);
    kn_free(text);
    return name;
}

// The token as the file names it, or NULL if no JSON key can.
static json_t *name_of(const KnVocabulary *vocabulary, int64_t id) {
    KnByteSpan bytes = kn_interner_key(vocabulary->tokens, id);
    bool literal = vocabulary->kind == KN_CHARACTERS;
    for (int64_t i = 0; i < vocabulary->specials.count; i++)
        literal |= vocabulary->specials.at[i] == id;
    if (!literal)
        return spelled(bytes);
    return memchr(bytes.at, 0, bytes.size) ? NULL : json_stringn(bytes.at, bytes.size);
}

static bool fill_vocab(json_t *vocab, const KnVocabulary *vocabulary, const char *path,
                       KnError *error) {
    for (long long id = 0; id < vocabulary->tokens->count; id++) {
        json_t *name = name_of(vocabulary, id);
        if (!name)
            return kn_file_error(
                error, path, "cannot write token %lld: it holds a zero byte or is not UTF-8", id);
        json_object_set_new(vocab, json_string_value(name), json_integer(id));
        json_decref(name);
        if (json_object_size(vocab) != (size_t)id + 1)
            return kn_file_error(
                error, path,
                "cannot write token %lld: the file would spell an earlier one the same way", id);
    }
    return true;
}

static json_t *merges_of(const KnVocabulary *vocabulary) {
    json_t *merges = json_array();
    for (int64_t rank = 0; rank < vocabulary->merge_count; rank++) {
        KnTokenPair pair = vocabulary->merges[rank].pair;
        json_array_append_new(merges, json_pack("[oo]", name_of(vocabulary, pair.left),
                                                name_of(vocabulary, pair.right)));
    }
    return merges;
}

static json_t *added_tokens_of(const KnVocabulary *vocabulary) {
    json_t *added = json_array();
    for (int64_t i = 0; i < vocabulary->specials.count; i++) {
        json_int_t id = vocabulary->specials.at[i];
        json_array_append_new(added, json_pack("{sI so sb sb sb sb sb}", "id", id, "content",
                                               name_of(vocabulary, id), "single_word", 0, "lstrip",
                                               0, "rstrip", 0, "normalized", 0, "special", 1));
    }
    return added;
}

static json_t *byte_level(void) {
    return json_pack("{ss sb sb sb}", "type", "ByteLevel", "add_prefix_space", 0, "trim_offsets", 1,
                     "use_regex", 1);
}

static json_t *pre_tokenizer_of(const KnVocabulary *vocabulary) {
    if (vocabulary->kind == KN_CHARACTERS)
        return json_null();
    if (vocabulary->split == KN_SPLIT_GPT2)
        return byte_level();
    return json_pack("{ss s[{ss sb} o]}", "type", "Sequence", "pretokenizers", "type", "Digits",
                     "individual_digits", 1, byte_level());
}

static json_t *document_of(const KnVocabulary *vocabulary, json_t *vocab) {
    json_t *decoder =
        vocabulary->kind == KN_CHARACTERS ? json_pack("{ss}", "type", "Fuse") : byte_level();
    return json_pack("{ss so so so s{ss sO so}}", "version", "1.0", "added_tokens",
                     added_tokens_of(vocabulary), "pre_tokenizer", pre_tokenizer_of(vocabulary),
                     "decoder", decoder, "model", "type", "BPE", "vocab", vocab, "merges",
                     merges_of(vocabulary));
}

bool kn_write_vocabulary(const char *path, const KnVocabulary *vocabulary, KnError *error) {
    json_t *vocab = json_object();
    bool written = fill_vocab(vocab, vocabulary, path, error);
    if (written) {
        json_t *document = document_of(vocabulary, vocab);
        size_t size = json_dumpb(document, NULL, 0, JSON_INDENT(1));
        kn_require(size > 0, "write_vocabulary", "out of memory");
        char *text = kn_alloc(size + 1);
        json_dumpb(document, text, size, JSON_INDENT(1));
        text[size] = '\n';
        written = kn_write_file(path, text, size + 1, error);
        kn_free(text);
        json_decref(document);
    }
    json_decref(vocab);
    return written;
}
