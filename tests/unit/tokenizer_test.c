// What module 15 is given: the interner, the heap, pieces, text files and tokenizer.json.
#include "formats/text_file.h"
#include "formats/vocabulary.h"
#include "readers.h"

#define PAIRS "tests/fixtures/tokenizer/pairs.json"
#define CHARACTERS "tests/fixtures/tokenizer/characters.json"

START_TEST(an_interner_numbers_keys_as_they_come) {
    KnInterner *interner = kn_interner_new();
    for (int pass = 0; pass < 2; pass++)
        for (int64_t i = 0; i < 3000; i++)
            ck_assert_int_eq(kn_intern(interner, (KnByteSpan){(char *)&i, sizeof i}), i);
    ck_assert_int_eq(kn_interner_find(interner, kn_span("")), -1);
    char long_key[500] = {1};
    int64_t last = kn_intern(interner, (KnByteSpan){long_key, sizeof long_key});
    for (int64_t size = 499; size > 8; size--, last++) // parts of its own keys, while it grows
        ck_assert_int_eq(
            kn_intern(interner, (KnByteSpan){kn_interner_key(interner, last).at, size}), last + 1);
    ck_assert(kn_span_equal(kn_interner_key(interner, last), (KnByteSpan){long_key, 9}));
}

START_TEST(a_heap_gives_its_values_in_order) {
    KnInts heap = {0};
    for (int64_t i = 0; i < 1000; i++)
        kn_heap_push(&heap, i * 37 % 500);
    for (int64_t i = 0; i < 1000; i++)
        ck_assert_int_eq(kn_heap_pop(&heap), i / 2);
    kn_free(heap.at);
}

static const char *cut(const char *text, KnSplitRule split) {
    const char *all = "";
    KnPieces *pieces = kn_pieces(kn_span(text), split);
    for (KnByteSpan piece; kn_next_piece(pieces, &piece);)
        all = kn_scope_format("%s%.*s|", all, (int)piece.size, piece.at);
    return all;
}

START_TEST(text_is_cut_into_pieces) {
    ck_assert_str_eq(cut("", KN_SPLIT_GPT2), "");
    ck_assert_str_eq(cut("I'll pay  42!? I'M\n\n", KN_SPLIT_GPT2),
                     "I|'ll| pay| | 42|!?| I|'|M|\n\n|");
    ck_assert_str_eq(cut("pay  4½ \tx", KN_SPLIT_DIGITS), "pay|  |4|½| |\t|x|");
    ck_assert_str_eq(cut("café日本!\u180e\u3000x", KN_SPLIT_GPT2), "café日本|!\u180e|\u3000|x|");
    ck_assert_str_eq(cut("\x80hi  \xff\xed\xa0yo\xe2\x82", KN_SPLIT_GPT2),
                     "\x80|hi|  |\xff|\xed|\xa0|yo|\xe2|\x82|");
}

START_TEST(a_long_run_is_one_piece) {
    enum { SIZE = 1 << 22 };
    for (const char *c = "a1! "; *c; c++) {
        KnByteSpan text = {memset(kn_scope_alloc(SIZE), *c, SIZE), SIZE}, piece;
        ck_assert(kn_next_piece(kn_pieces(text, KN_SPLIT_GPT2), &piece));
        ck_assert_int_eq(piece.size, SIZE);
    }
}

static bool read_text(const char *path, KnError *error) {
    return kn_read_text_file(path, 1000, error) != NULL;
}

START_TEST(a_text_file_is_tidied_or_refused) {
    KnError error;
    KnArray *text =
        kn_read_text_file(scratch_file("text", BYTES("\xef\xbb\xbfé\r\n\r\nb\rc\r")), 99, &error);
    ck_assert_str_eq(text->data, "é\n\nb\nc\n");
    ck_assert_int_eq(text->bytes, 8);
    ck_assert_str_eq(refusal_of(read_text, BYTES("")), "");
    ck_assert_contains(refusal_of(read_text, BYTES("a\r\n\r\ncaf\xe9")), "line 3 is not UTF-8");
    ck_assert_contains(refusal_of(read_text, BYTES("\xff\xfeh\0")), "is UTF-16");
    ck_assert_contains(refusal_of(read_text, BYTES("h\0i\0")), "zero bytes");
    ck_assert_contains(refusal_of(read_text, BYTES("PK\3\4\0")), "zip archive");
}

static bool read_vocabulary(const char *path, KnError *error) {
    return kn_read_vocabulary(path, error) != NULL;
}

static KnVocabulary *opened(const char *path) {
    KnError error;
    KnVocabulary *vocabulary = kn_read_vocabulary(path, &error);
    ck_assert_msg(vocabulary, "%s", error.message);
    return vocabulary;
}

static const char *summary(const KnVocabulary *v) {
    const char *text = kn_scope_format("kind %d split %d ", v->kind, v->split);
    for (int64_t id = 0; id < v->tokens->count; id++) {
        KnByteSpan token = kn_interner_key(v->tokens, id);
        text = kn_scope_format("%s%.*s|", text, (int)token.size, token.at);
    }
    for (int64_t i = 0; i < v->specials.count; i++)
        text = kn_scope_format("%s *%d", text, (int)v->specials.at[i]);
    for (int64_t i = 0; i < v->merge_count; i++)
        text = kn_scope_format("%s %d+%d=%d", text, v->merges[i].pair.left, v->merges[i].pair.right,
                               v->merges[i].result);
    return text;
}

static KnVocabulary *saved_and_opened(const KnVocabulary *vocabulary) {
    KnError error;
    ck_assert(kn_write_vocabulary(scratch_path("saved"), vocabulary, &error));
    return opened(scratch_path("saved"));
}

START_TEST(both_kinds_are_read_and_written) {
    const char *pairs = "kind 0 split 1 <s>|a| |\xad|\xff| a| a\xff|<é>| *0 *7 2+1=5 5+4=6";
    ck_assert_str_eq(summary(opened(PAIRS)), pairs);
    ck_assert_str_eq(summary(saved_and_opened(opened(PAIRS))), pairs);
    ck_assert_str_eq(summary(saved_and_opened(opened(CHARACTERS))), "kind 1 split 0 \n|é|🔥|");
    const char *marked = kn_scope_format("\xef\xbb\xbf%s", (char *)contents(PAIRS)->data);
    ck_assert_str_eq(summary(opened(scratch_file("marked", marked, strlen(marked)))), pairs);
}

START_TEST(every_byte_is_written_and_unwritable_tokens_are_refused) {
    KnVocabulary *bytes = kn_vocabulary_new(KN_BYTE_PAIRS, KN_SPLIT_GPT2);
    for (int byte = 0; byte < 256; byte++)
        kn_add_token(bytes, (KnByteSpan){&(char){(char)byte}, 1});
    ck_assert_mem_eq(saved_and_opened(bytes)->tokens->bytes, bytes->tokens->bytes, 256);
    KnError error;
    kn_add_special(bytes, kn_span("Ġ"));
    ck_assert(!kn_write_vocabulary(scratch_path("bad"), bytes, &error));
    ck_assert_contains(error.message, "token 256: the file would spell");
    KnVocabulary *characters = kn_vocabulary_new(KN_CHARACTERS, KN_SPLIT_GPT2);
    kn_add_token(characters, (KnByteSpan){"", 1});
    ck_assert(!kn_write_vocabulary(scratch_path("bad"), characters, &error));
    ck_assert_contains(error.message, "token 0: it holds a zero byte");
}

static const char *refusal_with(const char *fixture, const char *old, const char *new) {
    const char *text = contents(fixture)->data, *at = strstr(text, old);
    ck_assert_msg(at, "%s lacks %s", fixture, old);
    text = kn_scope_format("%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
    return refusal_of(read_vocabulary, text, strlen(text));
}

START_TEST(what_would_change_the_ids_is_refused_by_name) {
    static const char *const settings[][3] = {
        {"normalizer", "null", "{\"type\": \"NFC\"}"},
        {"truncation", "null", "{}"},
        {"padding", "null", "{}"},
        {"single_word", "false", "true"},
        {"lstrip", "false", "true"},
        {"rstrip", "false", "true"},
        {"special", "true", "false"},
        {"individual_digits", "true", "false"},
        {"add_prefix_space", "false", "true"},
        {"use_regex", "true", "false"},
        {"post_processor", "null", "{\"type\": \"TemplateProcessing\"}"},
        {"dropout", "null", "0.1"},
        {"unk_token", "null", "\"a\""},
        {"continuing_subword_prefix", "\"\"", "\"##\""},
        {"end_of_word_suffix", "null", "\"</w>\""},
        {"byte_fallback", "false", "true"},
        {"ignore_merges", "false", "true"},
    };
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        const char *key = settings[i][0], *old = kn_scope_format("\"%s\": %s", key, settings[i][1]);
        ck_assert_contains(
            refusal_with(PAIRS, old, kn_scope_format("\"%s\": %s", key, settings[i][2])), key);
    }
    ck_assert_contains(refusal_with(PAIRS, "BPE", "Unigram"), "uses model Unigram");
    ck_assert_contains(refusal_with(PAIRS, "Digits", "Split"), "uses pre_tokenizer Split");
    ck_assert_contains(refusal_with(PAIRS, "ByteLevel", "Metaspace"), "pre_tokenizer Metaspace");
    ck_assert_contains(refusal_with(PAIRS, "<é>", "x<s"), "differ in normalized");
}

START_TEST(bad_tokens_and_merges_are_refused) {
    static const char *const cases[][3] = {
        {"\"a\": 1", "\"a\": 2", "an id of its own"},
        {"\"a\": 1", "\"a\": 9", "an id of its own"},
        {"\"Ń\"", "\"a\"", "duplicate"},
        {"Ń", "語", "byte-level alphabet"},
        {"Ń", "", "byte-level alphabet"},
        {"\"id\": 7", "\"id\": 8", "should have id 7"},
        {"<é>", "x", "2 to 256 bytes"},
        {"<é>", " a", "same bytes"},
        {"Ġ a", "Ġa", "merge 0 is not two"},
        {"Ġ a", "a a", "merge 0 needs \"aa\""},
        {"Ġ a", "<s> a", "needs \"<s>\""},
        {"[\"Ġa\", \"ÿ\"]", "\"Ġ a\"", "merge 1 repeats"},
        {"\"model\"", "\"other\"", "no \"model\""},
        {"merges\": [", "m\": [", "lacks"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        ck_assert_contains(refusal_with(PAIRS, cases[i][0], cases[i][1]), cases[i][2]);
    ck_assert_contains(refusal_with(CHARACTERS, "é", "ab"), "must be one character");
}

START_TEST(damaged_files_are_refused) {
    check_wrong_files(read_vocabulary);
    KnArray *file = contents(PAIRS);
    for (size_t size = 1; size < file->bytes - 1; size++)
        ck_assert_str_ne(refusal_of(read_vocabulary, file->data, size), "");
    ck_assert_contains(refusal_of(read_vocabulary, file->data, 20), "is truncated");
    ck_assert_contains(refusal(read_vocabulary, sparse_file(BYTES("{"), 17 << 20)), "the limit");
    check_mutations(read_vocabulary, PAIRS, (int64_t)file->bytes);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, an_interner_numbers_keys_as_they_come);
    tcase_add_test(tests, a_heap_gives_its_values_in_order);
    tcase_add_test(tests, text_is_cut_into_pieces);
    tcase_add_test(tests, a_long_run_is_one_piece);
    tcase_add_test(tests, a_text_file_is_tidied_or_refused);
    tcase_add_test(tests, both_kinds_are_read_and_written);
    tcase_add_test(tests, every_byte_is_written_and_unwritable_tokens_are_refused);
    tcase_add_test(tests, what_would_change_the_ids_is_refused_by_name);
    tcase_add_test(tests, bad_tokens_and_merges_are_refused);
    tcase_add_test(tests, damaged_files_are_refused);
}
