#include "samples.h"

// merge

// Merges the letters of `text`, and returns the tokens with spaces between.
static const char *merged(const KnVocabulary *vocabulary, const char *text) {
    int64_t count = (int64_t)strlen(text);
    int64_t *ids = kn_array_new(KN_INT64, KN_SHAPE(count))->data;
    for (int64_t i = 0; i < count; i++)
        ids[i] = kn_interner_find(vocabulary->tokens, (KnByteSpan){text + i, 1});
    KnInterner *ranks = kn_merge_ranks(vocabulary);
    int64_t before = live_bytes(), left = kn_apply_merges(vocabulary, ranks, ids, count);
    expect(live_bytes() == before, "kn_apply_merges left %lld bytes allocated",
           (long long)(live_bytes() - before));
    expect(left >= 0 && left <= count, "%lld ids became %lld", (long long)count, (long long)left);
    const char *tokens = "";
    for (int64_t i = 0; i < left; i++)
        tokens =
            kn_scope_format("%s%s%s", tokens, i ? " " : "", escaped(token(vocabulary, ids[i])));
    return tokens;
}

static KnVocabulary *abcd(const char *const *merges) {
    return with_merges(letters(KN_BYTE_PAIRS, "abcd"), merges);
}

EXAMPLE(merge, "a pair's number is its rank") {
    KnInterner *ranks = kn_merge_ranks(abcd(NAMES("b+c", "a+b")));
    KnTokenPair ab = {0, 1}, ba = {1, 0};
    expect_int(ranks->count, 2);
    expect_int(kn_interner_find(ranks, KN_PAIR_KEY(ab)), 1);
    expect_int(kn_interner_find(ranks, KN_PAIR_KEY(ba)), -1);
}

EXAMPLE(merge, "the lowest rank merges first, wherever it stands") {
    KnVocabulary *vocabulary = abcd(NAMES("b+c", "a+b"));
    expect_text(merged(vocabulary, ""), "");
    expect_text(merged(vocabulary, "a"), "a");
    expect_text(merged(vocabulary, "dabd"), "d ab d");
    expect_text(merged(vocabulary, "bc"), "bc");
    hint("stale-entry");
    expect_text(merged(vocabulary, "abc"), "a bc");
}

EXAMPLE(merge, "of two places with one rank, the left merges first") {
    hint("rightmost-first");
    expect_text(merged(abcd(NAMES("a+a")), "aaa"), "aa a");
}

EXAMPLE(merge, "a merge makes new pairs on both sides") {
    KnVocabulary *vocabulary = abcd(NAMES("b+c", "bc+d", "a+bc", "bc+bc"));
    hint("one-side-only");
    expect_text(merged(vocabulary, "bcd"), "bcd");
    expect_text(merged(vocabulary, "abc"), "abc");
    hint("broken-link");
    expect_text(merged(vocabulary, "bcbc"), "bcbc");
}

EXAMPLE(merge, "a queued pair that has become another waits for its new rank") {
    hint("stale-entry");
    expect_text(merged(abcd(NAMES("b+c", "a+b", "bc+d", "a+bc")), "abcd"), "a bcd");
}

EXAMPLE(merge, "a new pair may have a lower rank than the merge that made it") {
    KnVocabulary *vocabulary = letters(KN_BYTE_PAIRS, "ab");
    kn_add_token(vocabulary, kn_span("ab"));
    expect_text(merged(with_merges(vocabulary, NAMES("ab+a", "a+b")), "abab"), "aba b");
}

static void merge_bytes(KnVocabulary *vocabulary, int32_t left, int32_t right) {
    int32_t result = kn_add_token(vocabulary, (KnByteSpan){(char[]){(char)left, (char)right}, 2});
    kn_add_merge(vocabulary, (KnMerge){{left, right}, result});
}

// Each byte below `letters` merges with each of the next `letters` bytes.
static KnVocabulary *square_of_merges(int letters) {
    KnVocabulary *vocabulary = all_bytes(KN_SPLIT_GPT2);
    for (int32_t pair = 0; pair < letters * letters; pair++)
        merge_bytes(vocabulary, pair / letters, letters + pair % letters);
    return vocabulary;
}

EXAMPLE(merge, "a long word with many merges is quick") {
    enum { LETTERS = 64, COUNT = 60000 };
    KnVocabulary *vocabulary = square_of_merges(LETTERS);
    int64_t *ids = kn_scope_alloc(COUNT * sizeof *ids);
    for (int i = 0; i < COUNT; i++)
        ids[i] = i % 2 ? LETTERS + i / 2 % LETTERS : i / 2 / LETTERS % LETTERS;
    given("60,000 ids, which 4,096 different merges join two by two");
    hint("rescans-the-word");
    expect_int(kn_apply_merges(vocabulary, kn_merge_ranks(vocabulary), ids, COUNT), COUNT / 2);
    expect_int(ids[COUNT / 2 - 1], 256 + (COUNT / 2 - 1) % (LETTERS * LETTERS));
}

static void expect_merged_from_the_right(int count) {
    KnVocabulary *vocabulary = all_bytes(KN_SPLIT_GPT2);
    int64_t *ids = kn_scope_alloc(count * sizeof *ids);
    for (int i = 0; i < count; i++)
        ids[i] = i % 2 ? 128 + i / 2 % 128 : i / 256; // no pair comes twice
    for (int i = count - 1; i > 0; i--)
        merge_bytes(vocabulary, (int32_t)ids[i - 1], (int32_t)ids[i]);
    forget_given();
    given("%d ids, the first of them 0; each pair has a lower rank than the one to its left",
          count);
    given("so they join two by two from the right, and the first stays alone");
    hint("cuts-the-word");
    expect_int(kn_apply_merges(vocabulary, kn_merge_ranks(vocabulary), ids, count), count / 2 + 1);
    expect_int(ids[0], 0);
}

EXAMPLE(merge, "the end of a long word can decide how its start merges") {
    expect_merged_from_the_right(4101);
    expect_merged_from_the_right(9001);
}

EXAMPLE(merge, "a long run of one id merges from its left end") {
    enum { COUNT = 5001 };
    KnVocabulary *vocabulary = with_merges(letters(KN_BYTE_PAIRS, "ab"), NAMES("a+a"));
    int64_t *ids = kn_scope_alloc(COUNT * sizeof *ids);
    ids[0] = 1;
    given("the word is b, and then a 5,000 times");
    expect_int(kn_apply_merges(vocabulary, kn_merge_ranks(vocabulary), ids, COUNT), COUNT / 2 + 1);
    for (int i = 0; i <= COUNT / 2; i++)
        expect_int(ids[i], i == 0 ? 1 : 2);
}

EXAMPLE(merge, "a rank may need more than 16 bits") {
    KnVocabulary *vocabulary = all_bytes(KN_SPLIT_GPT2);
    for (int32_t pair = 0; pair < 1 << 16; pair++)
        merge_bytes(vocabulary, pair / 256, pair % 256);
    add_merge(vocabulary, (int32_t)kn_interner_find(vocabulary->tokens, kn_span("ab")), 'c');
    given("every two bytes merge, in order, and then \"ab+c\" has rank 65,536");
    hint("narrow-rank");
    expect_text(merged(vocabulary, "abc"), "abc");
}

// Every pair of letters, and then some longer merges.
static KnVocabulary *draw_merges(void) {
    const char *all[] = {"a+a",  "a+b",   "b+a",  "b+b",   "aa+b",
                         "a+ab", "ab+ab", "b+ba", "bb+aa", "ba+a"};
    const char *order[11] = {NULL};
    KnDims shorter = draw_permutation(4), longer = draw_permutation(6);
    for (int i = 0; i < 10; i++)
        order[i] = i < 4 ? all[shorter.at[i]] : all[4 + longer.at[i - 4]];
    return with_merges(letters(KN_BYTE_PAIRS, "ab"), order);
}

SEEDED(merge, "the letters stay, and no merge is left to make") {
    KnVocabulary *vocabulary = draw_merges();
    KnByteSpan text = draw_text(NAMES("a", "b"), 24), spelled = kn_span("");
    int64_t *ids = kn_array_new(KN_INT64, KN_SHAPE(text.size))->data;
    for (int64_t i = 0; i < text.size; i++)
        ids[i] = text.at[i] - 'a';
    KnInterner *ranks = kn_merge_ranks(vocabulary);
    int64_t left = kn_apply_merges(vocabulary, ranks, ids, text.size);
    KnTensor *result = writable(filled(KN_SHAPE(left), KN_INT64, 0));
    for (int64_t i = 0; i < left; i++) {
        set(result, i, (double)ids[i]);
        spelled = joined(spelled, token(vocabulary, ids[i]));
        KnTokenPair pair = {i ? (int32_t)ids[i - 1] : -1, (int32_t)ids[i]};
        expect(kn_interner_find(ranks, KN_PAIR_KEY(pair)) < 0,
               "ids %d and %d are left side by side", pair.left, pair.right);
    }
    expect_bytes(spelled, text);
    emit("ids", result);
}

// bpe

EXAMPLE(bpe, "the tokenizer outlives the scope in which it was made") {
    KnScope scope = kn_scope_open();
    KnTokenizer *tokenizer = kn_bpe_tokenizer(with_merges(all_bytes(KN_SPLIT_GPT2), NAMES("a+b")));
    expect_tensor(kn_encode(tokenizer, TEXT("abc"), PLAIN), IDS(256, 99));
    hint("ranks-not-retained");
    kn_scope_return(scope, tokenizer);
    given("that scope closes");
    expect_tensor(kn_encode(tokenizer, TEXT("abc"), PLAIN), IDS(256, 99));
}

EXAMPLE(bpe, "a byte's id is whatever the vocabulary says") {
    KnTokenizer *tokenizer =
        kn_bpe_tokenizer(with_merges(letters(KN_BYTE_PAIRS, "ba\xc3\xa9"), NAMES("a+b")));
    hint("byte-is-not-its-id");
    expect_tensor(kn_encode(tokenizer, TEXT("bab"), PLAIN), IDS(0, 4));
    hint("signed-char");
    expect_tensor(kn_encode(tokenizer, TEXT("é"), PLAIN), IDS(2, 3));
}

EXAMPLE(bpe, "no merge crosses from one piece to the next") {
    KnVocabulary *vocabulary =
        with_merges(letters(KN_BYTE_PAIRS, "a 1"), NAMES("a+ ", " +a", "1+1"));
    hint("merges-across-pieces");
    expect_tensor(kn_encode(kn_bpe_tokenizer(vocabulary), TEXT("a a11"), PLAIN), IDS(0, 4, 5));
}

EXAMPLE(bpe, "the vocabulary says how the text is cut") {
    KnVocabulary *vocabulary = with_merges(all_bytes(KN_SPLIT_DIGITS), NAMES("1+1"));
    given("vocabulary->split = KN_SPLIT_DIGITS");
    hint("split-ignored");
    expect_tensor(kn_encode(kn_bpe_tokenizer(vocabulary), TEXT("11"), PLAIN), IDS(49, 49));
}

static int64_t bytes_to_encode(KnVocabulary *vocabulary, KnByteSpan text) {
    KnTokenizer *tokenizer = kn_bpe_tokenizer(vocabulary);
    int64_t before = kn_memory_stats().total_bytes;
    kn_encode(tokenizer, text, PLAIN);
    return kn_memory_stats().total_bytes - before;
}

EXAMPLE(bpe, "merges that do not apply add nothing to the work of encoding") {
    KnByteSpan text = TEXT("to be or not");
    given("a vocabulary with 1 merge, and then one with 1,024");
    int64_t with_one = bytes_to_encode(square_of_merges(1), text);
    int64_t more = bytes_to_encode(square_of_merges(32), text) - with_one;
    hint("ranks-for-each-piece");
    expect(more < 1024, "kn_encode allocated %lld more bytes", (long long)more);
}

EXAMPLE(bpe, "a byte with no token is dropped before the merging") {
    KnTokenizer *tokenizer = kn_bpe_tokenizer(abcd(NAMES("a+b")));
    int64_t dropped;
    KnTensor *ids = kn_encode(tokenizer, TEXT("!axb!\0"), (KnEncodeOptions){.dropped = &dropped});
    expect_tensor(ids, IDS(4));
    expect_int(dropped, 4);
    expect_failure(kn_bpe_tokenizer(letters(KN_CHARACTERS, "ab")), "");
}

TORCH(bpe, "bpe", "the ids are Hugging Face's") {
    KnVocabulary *vocabulary = all_bytes(torch_int("digits") ? KN_SPLIT_DIGITS : KN_SPLIT_GPT2);
    KnTensor *merges = torch_tensor("merges");
    for (int64_t rank = 0; rank < merges->shape.size[0]; rank++)
        add_merge(vocabulary, (int32_t)get(merges, 2 * rank), (int32_t)get(merges, 2 * rank + 1));
    kn_add_special(vocabulary, kn_span("<|end|>"));
    expect_torch(kn_encode(kn_bpe_tokenizer(vocabulary), kn_span(torch_text("text")), SPECIAL),
                 "out");
}

SEEDED(bpe, "any bytes survive a round trip") {
    KnScope scope = kn_scope_open();
    KnVocabulary *vocabulary =
        with_merges(all_bytes(KN_SPLIT_GPT2), NAMES("a+a", " +aa", "\xc3+\xa9"));
    KnTokenizer *tokenizer = kn_scope_return(scope, kn_bpe_tokenizer(vocabulary));
    char any[] = {(char)draw_int(1, 255), '\0'};
    KnByteSpan text =
        joined(draw_text(NAMES("a", " ", "é", "\xff", "\xe2", "\n", any), 20), BYTES("\0"));
    given("and then a NUL");
    KnTensor *ids = emit("ids", kn_encode(tokenizer, bare(text), PLAIN));
    expect_bytes(kn_decode(tokenizer, ids), text);
}

// pairs

static const char *commonest(const KnWord *words, int64_t word_count) {
    KnTokenPair best = {0};
    int64_t before = live_bytes(), times = kn_commonest_pair(words, word_count, &best);
    expect(live_bytes() == before, "kn_commonest_pair left %lld bytes allocated",
           (long long)(live_bytes() - before));
    return times ? kn_scope_format("%c%c, %lld times", best.left, best.right, (long long)times)
                 : "none";
}

static const char *with_x_for(const char *pair, const char *spelling) {
    KnWord changed = word(spelling, 1);
    kn_replace_pair(&changed, (KnMerge){{pair[0], pair[1]}, 'X'});
    char *after = kn_scope_alloc(changed.length + 1);
    for (int64_t i = 0; i < changed.length; i++)
        after[i] = (char)changed.ids[i];
    return after;
}

EXAMPLE(pairs, "a word's pairs count as often as the word occurs") {
    KnWord words[3];
    words[0] = word("aaa", 1);
    expect_text(commonest(words, 1), "aa, 2 times");
    words[1] = word("", 9);
    words[2] = word("bc", 3000000000);
    hint("count-ignored");
    expect_text(commonest(words, 3), "bc, 3000000000 times");
    hint(NULL);
    expect_text(commonest(words + 1, 1), "none");
    expect_text(commonest(words, 0), "none");
}

EXAMPLE(pairs, "a tie goes to the smaller left id, then the smaller right id") {
    KnWord words[] = {word("cbdbcda", 1)};
    hint("tie-by-first-sight");
    expect_text(commonest(words, 1), "bc, 1 times");
}

EXAMPLE(pairs, "a pair is replaced from left to right") {
    expect_text(with_x_for("ab", "ababca"), "XXca");
    expect_text(with_x_for("ab", ""), "");
    expect_text(with_x_for("aa", "aaaaa"), "XXa");
}

SEEDED(pairs, "no pair is commoner than the best, and replacing leaves none of it") {
    const char *spelling = joined(draw_text(NAMES("a", "b", "c"), 20), kn_span("")).at;
    KnWord only = word(spelling, draw_int(1, 5));
    int64_t table[3][3] = {{0}}, most = 0;
    for (int64_t i = 1; i < only.length; i++) {
        int64_t times = table[spelling[i - 1] - 'a'][spelling[i] - 'a'] += only.count;
        most = times > most ? times : most;
    }
    KnTokenPair best = {'a', 'a'};
    expect_int(kn_commonest_pair(&only, 1, &best), most);
    emit_number("times", (double)most);
    if (most == 0)
        return;
    expect_int(table[best.left - 'a'][best.right - 'a'], most);
    const char pair[] = {(char)best.left, (char)best.right, '\0'},
               *after = with_x_for(pair, spelling);
    expect(!strstr(after, pair), "\"%s\" still holds \"%s\"", after, pair);
    emit("after", as_tensor(kn_span(after)));
}

// train

static const char *learned(KnByteSpan text, int64_t vocab_size, KnBpeOptions options) {
    return listing(kn_train_bpe(text, vocab_size, options), 256);
}

EXAMPLE(train, "joining a pair adds its token and its merge") {
    KnVocabulary *vocabulary = letters(KN_BYTE_PAIRS, "ab");
    given("tokens: 0=a 1=b, and the pair is (1, 0)");
    KnMerge merge = kn_join_pair(vocabulary, (KnTokenPair){1, 0});
    expect_text(listing(vocabulary, 2), "2=ba");
    expect_int(vocabulary->merge_count, 1);
    KnMerge wanted = {{1, 0}, 2};
    expect(memcmp(&merge, &wanted, sizeof merge) == 0, "it did not return the merge {{1, 0}, 2}");
    expect(memcmp(vocabulary->merges, &wanted, sizeof merge) == 0, "it added another merge");
}

EXAMPLE(train, "learning goes on until the vocabulary has the size") {
    KnVocabulary *vocabulary = all_bytes(KN_SPLIT_GPT2);
    KnWord only = word("abcbc", 1);
    kn_learn_merges(vocabulary, &only, 1, 258);
    expect_text(listing(vocabulary, 256), "256=bc 257=abc");
}

EXAMPLE(train, "each round makes a token of the commonest pair") {
    KnByteSpan text = TEXT("low low lot");
    expect_text(learned(text, 256, (KnBpeOptions){0}), "");
    expect_text(learned(text, 259, (KnBpeOptions){0}), "256=lo 257= lo 258=low");
    expect_text(learned(TEXT(""), 300, (KnBpeOptions){0}), "");
    expect_text(learned(TEXT("ab,yz,yz"), 257, (KnBpeOptions){0}), "256=yz");
    hint("signed-char");
    expect_text(learned(TEXT("é"), 300, (KnBpeOptions){0}), "256=\\xc3\\xa9");
}

EXAMPLE(train, "a token may be long") {
    enum { SIZE = 1 << 13 };
    KnByteSpan text = {memset(kn_scope_alloc(SIZE), '-', SIZE), SIZE};
    given("text = 8,192 dashes, so each round doubles the longest token");
    hint("token-outgrows-buffer");
    KnVocabulary *vocabulary = kn_train_bpe(text, 300, (KnBpeOptions){0});
    expect_int(vocabulary->merge_count, 13);
    expect_int(token(vocabulary, 256 + 12).size, SIZE);
}

EXAMPLE(train, "the split decides which pairs there are") {
    KnVocabulary *vocabulary =
        kn_train_bpe(TEXT("111ab"), 300, (KnBpeOptions){.split = KN_SPLIT_DIGITS});
    expect_text(listing(vocabulary, 256), "256=ab");
    expect_int(vocabulary->split, KN_SPLIT_DIGITS);
    expect_int(vocabulary->kind, KN_BYTE_PAIRS);
}

EXAMPLE(train, "special tokens come last, count towards the size, and teach no merges") {
    KnBpeOptions options = {.specials = NAMES("<z>", "<end>")};
    given("specials: <z> <end>");
    expect_text(learned(TEXT("abc"), 259, options), "256=ab 257=<z> 258=<end>");
    expect_int(kn_train_bpe(BYTES(""), 258, options)->specials.count, 2);
    hint("learns-from-specials");
    expect_text(learned(TEXT("a<end>b<end>xy"), 300, options), "256=xy 257=<z> 258=<end>");
    hint(NULL);
    expect_failure(kn_train_bpe(BYTES("abc"), 257, options), "257");
}

static void join_first_pair(KnVocabulary *vocabulary, KnWord *words, int64_t word_count,
                            int64_t size) {
    expect_int(word_count, 1);
    expect_int(size, 299);
    kn_join_pair(vocabulary, (KnTokenPair){words[0].ids[0], words[0].ids[1]});
}

EXAMPLE(train, "options.learn runs in place of kn_learn_merges") {
    given("specials: <z>; vocab_size = 300; options.learn joins the first pair, and stops");
    KnBpeOptions options = {.specials = NAMES("<z>"), .learn = join_first_pair};
    expect_text(learned(TEXT("xyaaa"), 300, options), "256=xy 257=<z>");
}

EXAMPLE(train, "only the vocabulary is left in the scope") {
    KnByteSpan text = TEXT("low low lot");
    KnScope scope = kn_scope_open();
    KnVocabulary *vocabulary = kn_train_bpe(text, 300, (KnBpeOptions){0});
    int64_t before = live_bytes();
    kn_scope_return(scope, vocabulary);
    int64_t bytes_of_temporaries = before - live_bytes();
    expect_int(bytes_of_temporaries, 0);
}

static int64_t peak_of_training(KnByteSpan text) {
    int64_t before = live_bytes();
    kn_reset_peak_memory();
    expect_int(kn_train_bpe(text, 300, (KnBpeOptions){.specials = NAMES("<>")})->merge_count, 7);
    return kn_memory_stats().peak_bytes - before;
}

EXAMPLE(train, "a piece that repeats is stored once") {
    enum { SIZE = 8 * 5000 };
    char *text = kn_scope_alloc(SIZE);
    for (int i = 0; i < SIZE; i++)
        text[i] = " abcdefg"[i % 8];
    given("text = \" abcdefg\" once, and then 5,000 times");
    int64_t once = peak_of_training((KnByteSpan){text, 8});
    int64_t more = peak_of_training((KnByteSpan){text, SIZE}) - once;
    expect(more < SIZE, "the repeats took %lld more bytes", (long long)more);
}

EXAMPLE(train, "a stretch between special tokens leaves nothing behind") {
    enum { SIZE = 10 * 1000 };
    char *text = kn_scope_alloc(SIZE);
    for (int i = 0; i < SIZE; i++)
        text[i] = " abcdefg<>"[i % 10];
    given("specials: <>");
    given("text = \" abcdefg<>\" once, and then 1,000 times");
    int64_t once = peak_of_training((KnByteSpan){text, 10});
    int64_t more = peak_of_training((KnByteSpan){text, SIZE}) - once;
    hint("pieces-pile-up");
    expect(more < SIZE, "the repeats took %lld more bytes", (long long)more);
}

SEEDED(train, "with room for every merge, each piece of the text becomes one token") {
    use_device(KN_CPU);
    KnByteSpan text = draw_text(NAMES("a", "a", "b", " ", "é", "\xff"), 24);
    KnVocabulary *vocabulary = kn_train_bpe(text, 1000, (KnBpeOptions){0});
    expect_int(vocabulary->merge_count, vocabulary->tokens->count - 256);
    int byte = draw_int(0, 255);
    expect_bytes(token(vocabulary, byte), ((KnByteSpan){&(char){(char)byte}, 1}));
    KnTensor *ids = emit("ids", kn_encode(kn_bpe_tokenizer(vocabulary), text, PLAIN));
    KnPieces *pieces = kn_pieces(text, KN_SPLIT_GPT2);
    int64_t i = 0;
    for (KnByteSpan piece; kn_next_piece(pieces, &piece); i++)
        expect_bytes(token(vocabulary, (int64_t)get(ids, i)), piece);
}

// files

static KnTokenizer *loaded(const char *path) {
    KnError error = {0};
    KnTokenizer *tokenizer = kn_load_tokenizer(path, &error);
    expect(tokenizer, "kn_load_tokenizer gave NULL: %s", error.message);
    return tokenizer;
}

EXAMPLE(files, "a file that cannot be read or written is an error, not a stop") {
    KnError error = {0};
    const char *path = scratch_path("missing/tokenizer.json");
    expect(!kn_load_tokenizer(path, &error), "a missing file gave a tokenizer");
    expect(strstr(error.message, path), "the error does not name the file");
    KnTokenizer *tokenizer = kn_char_tokenizer(letters(KN_CHARACTERS, "ab"));
    expect_bool(kn_save_tokenizer(tokenizer, path, &error), false);
}

TORCH(files, "files", "a file that Hugging Face saved gives its ids") {
    use_device(KN_CPU);
    const char *path = scratch_path("tokenizer.json"), *file = torch_text("out_file");
    FILE *stream = fopen(path, "w");
    expect(stream && fputs(file, stream) >= 0 && fclose(stream) == 0, "cannot write %s", path);
    expect_torch(kn_encode(loaded(path), kn_span(torch_text("text")), SPECIAL), "out");
}

SEEDED(files, "either kind gives the same ids after saving and loading") {
    use_device(KN_CPU);
    KnByteSpan text = draw_text(NAMES("a", "b", " ", "é", "\"", "\n", "🔥"), 16);
    KnTokenizer *tokenizer = case_number() % 2
                                 ? kn_bpe_tokenizer(with_merges(letters(KN_BYTE_PAIRS, "ab \"\né🔥"),
                                                                NAMES("a+b", " +a")))
                                 : kn_char_tokenizer(kn_char_vocabulary(text));
    KnTensor *ids = emit("ids", kn_encode(tokenizer, text, PLAIN));
    KnError error = {0};
    const char *path = scratch_path("tokenizer.json");
    expect(kn_save_tokenizer(tokenizer, path, &error), "saving failed: %s", error.message);
    expect_tensor(kn_encode(loaded(path), text, PLAIN), ids);
}
