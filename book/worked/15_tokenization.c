#include "formats/text_file.h"
#include "tokenization.h"
#include "worked.h"

static const KnEncodeOptions PLAIN = {0};

// The text with _ for each space.
static const char *visible(KnByteSpan text) {
    char *copy = kn_scope_format("%.*s", (int)text.size, text.at);
    for (char *space = copy; (space = strchr(space, ' '));)
        *space = '_';
    return copy;
}

static const char *hexadecimal(KnByteSpan bytes) {
    const char *text = "";
    for (int64_t i = 0; i < bytes.size; i++)
        text = kn_scope_format("%s%s%02X", text, i ? " " : "", (uint8_t)bytes.at[i]);
    return text;
}

static void characters(void) {
    for (KnByteSpan rest = kn_span("aé€🔥"); rest.size > 0;) {
        int size = kn_next_character(rest).size;
        unsigned point = (uint8_t)rest.at[0] & 0xffU >> (size == 1 ? 1 : size + 1);
        for (int i = 1; i < size; i++)
            point = point << 6 | ((uint8_t)rest.at[i] & 0x3fU);
        says("| %.*s | U+%04X | %s |", size, rest.at, point,
             hexadecimal((KnByteSpan){rest.at, size}));
        rest = kn_span_after(rest, size);
    }
    HOLDS(kn_next_character(kn_span("\xc0\xaf")).status == KN_UTF8_INVALID);
    HOLDS(kn_next_character(kn_span("\xe2\x82")).status == KN_UTF8_INCOMPLETE);
    says("E2 82 21 is *invalid*, with size %d", kn_next_character(kn_span("\xe2\x82!")).size);

    KnTokenizer *hello = kn_char_tokenizer(kn_char_vocabulary(kn_span("hello")));
    says("and encodes as %s", elements(kn_encode(hello, kn_span("hello"), PLAIN), "%g", " "));
}

static void streaming(void) {
    static const char *const PUSHED[] = {"5\xe2", "\x82", "\xac!", "\xff"};
    KnTextStream stream = {0};
    const char *table = "pushed printed held";
    for (int i = 0; i < 4; i++) {
        const char *printed = kn_stream_push(&stream, kn_span(PUSHED[i])).at;
        table = kn_scope_format("%s %s %s %s", table, hexadecimal(kn_span(PUSHED[i])),
                                strcmp(printed, KN_REPLACEMENT) == 0 ? "U+FFFD" : printed,
                                hexadecimal((KnByteSpan){stream.held, stream.count}));
    }
    says("%s```", table);
}

// The text is ASCII, so a byte is a character.
static void shakespeare(void) {
    KnError error;
    KnArray *file = kn_read_text_file("datasets/tinyshakespeare.txt", 1 << 24, &error);
    kn_require(file, "worked", "%s", error.message);
    int size = (int)file->bytes;
    says("tiny Shakespeare is %d,%03d,%03d tokens", size / 1000000, size / 1000 % 1000,
         size % 1000);
    says("has %d characters",
         (int)kn_char_vocabulary((KnByteSpan){file->data, size})->tokens->count);
}

static void learning(void) {
    KnVocabulary *vocabulary = kn_train_bpe(kn_span("low low lot"), 259, (KnBpeOptions){0});
    KnTokenizer *tokenizer = kn_bpe_tokenizer(vocabulary);
    KnTensor *ids = kn_encode(tokenizer, kn_span("slow"), (KnEncodeOptions){0});

    says("The ids are (%s): the byte s, and then \"%s\"", elements(ids, "%g", ", "),
         visible(kn_token_bytes(tokenizer, 258)));
    says("a space is %d, and \"%s\" is %d", vocabulary->merges[1].pair.left,
         visible(kn_token_bytes(tokenizer, 256)), vocabulary->merges[1].pair.right);
}

static void pieces(void) {
    KnPieces *all = kn_pieces(kn_span("I'll pay  42!"), KN_SPLIT_GPT2);
    const char *text = "";
    for (KnByteSpan piece; kn_next_piece(all, &piece);)
        text = kn_scope_format("%s%s%s", text, *text ? " | " : "", visible(piece));
    says("pieces %s", text);
}

static void say_ranks(const KnVocabulary *vocabulary, const int64_t *ids, int64_t count) {
    const KnInterner *ranks = kn_merge_ranks(vocabulary);
    const char *tokens = "", *found = "";
    for (int64_t i = 0; i < count; i++)
        tokens =
            kn_scope_format("%s %s", tokens, visible(kn_interner_key(vocabulary->tokens, ids[i])));
    for (int64_t i = 1; i < count; i++) {
        KnTokenPair pair = {(int32_t)ids[i - 1], (int32_t)ids[i]};
        int64_t rank = kn_interner_find(ranks, KN_PAIR_KEY(pair));
        found = kn_scope_format("%s%s%s", found, i > 1 ? ", " : "",
                                rank < 0 ? "none" : integers(&rank, 1));
    }
    says("|%s | %s |", tokens, found);
}

static void applying(void) {
    enum { A, B, C, D };
    KnVocabulary *vocabulary = kn_vocabulary_new(KN_BYTE_PAIRS, KN_SPLIT_GPT2);
    for (int i = A; i <= D; i++)
        kn_add_token(vocabulary, (KnByteSpan){&"abcd"[i], 1});
    int32_t bc = kn_join_pair(vocabulary, (KnTokenPair){B, C}).result;
    kn_join_pair(vocabulary, (KnTokenPair){A, B});
    kn_join_pair(vocabulary, (KnTokenPair){bc, D});
    kn_join_pair(vocabulary, (KnTokenPair){A, bc});
    int64_t ids[] = {A, B, C, D};
    say_ranks(vocabulary, ids, 4);
    say_ranks(vocabulary, (int64_t[]){A, bc, D}, 3);
    say_ranks(vocabulary, ids, kn_apply_merges(vocabulary, kn_merge_ranks(vocabulary), ids, 4));
}

static int count_of(const KnPairCounts *counts, const char *pair) {
    return (int)kn_pair_count(counts, (KnTokenPair){pair[0], pair[1]});
}

static void recounting(void) {
    KnWord words[] = {{(int32_t[]){'a', 'a', 'b'}, 3, 2}, {(int32_t[]){'a', 'b', 'c'}, 3, 3}};
    KnPairCounts *counts = kn_pair_counts_new(words, 2);
    says("| a+a | %d | 0 | | a+b | %d | 1, 3 | | b+c | %d | 4 |", count_of(counts, "aa"),
         count_of(counts, "ab"), count_of(counts, "bc"));
    kn_merge_everywhere(counts, (KnMerge){{'a', 'b'}, 'Z'});
    says("all fall to %d",
         count_of(counts, "aa") + count_of(counts, "ab") + count_of(counts, "bc"));
    says("a+Z with a count of %d, at place 0, and Z+c with %d", count_of(counts, "aZ"),
         count_of(counts, "Zc"));
}

void work(void) {
    characters();
    streaming();
    shakespeare();
    learning();
    pieces();
    applying();
    recounting();
}
