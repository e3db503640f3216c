#include "samples.h"

typedef struct {
    KnWord at[6];
    int count;
} Words;

static Words draw_words(void) {
    Words words = {.count = draw_int(1, 6)};
    int last = draw_int('a', 'c');
    for (int w = 0; w < words.count; w++) {
        char letters[16] = "";
        for (int i = 0, length = draw_int(0, case_number() < 12 ? 3 + case_number() : 15);
             i < length; i++)
            letters[i] = (char)draw_int('a', last);
        words.at[w] = word(letters, draw_int(1, 3));
    }
    return words;
}

static int64_t count_of(const KnPairCounts *counts, const char *pair) {
    return kn_pair_count(counts, (KnTokenPair){pair[0], pair[1]});
}

// "ab>X" puts X in place of a b.
static void merge(KnPairCounts *counts, const char *rule) {
    given("then %c %c is merged into %c", rule[0], rule[1], rule[3]);
    kn_merge_everywhere(counts, (KnMerge){{rule[0], rule[1]}, rule[3]});
}

// Checks every pair of the `ids` letters from a on. Returns a sum that depends on all the counts.
static double expect_counts_of(const KnPairCounts *counts, const Words *words, int ids) {
    int64_t table[12][12] = {{0}};
    for (const KnWord *w = words->at; w < words->at + words->count; w++)
        for (int64_t i = 1; i < w->length; i++)
            table[w->ids[i - 1] - 'a'][w->ids[i] - 'a'] += w->count;
    double sum = 0;
    for (int i = 0; i < ids * ids; i++) {
        KnTokenPair pair = {'a' + i / ids, 'a' + i % ids};
        long long got = kn_pair_count(counts, pair), wanted = table[i / ids][i % ids];
        expect(got == wanted, "the count of %c %c is %lld, expected %lld", pair.left, pair.right,
               got, wanted);
        sum += (double)(got * (i + 1));
    }
    return sum;
}

// Merges in both the counts and the words.
static void merge_both(KnPairCounts *counts, Words *words, KnTokenPair pair, int32_t result) {
    merge(counts, (char[]){(char)pair.left, (char)pair.right, '>', (char)result});
    for (int w = 0; w < words->count; w++)
        kn_replace_pair(&words->at[w], (KnMerge){pair, result});
}

// Most often a pair that occurs, but not always.
static KnTokenPair draw_pair(const Words *words, int32_t last_id) {
    const KnWord *w = &words->at[draw_int(0, words->count - 1)];
    if (w->length < 2 || draw_int(0, 5) == 0)
        return (KnTokenPair){last_id, draw_int('a', last_id)};
    int i = draw_int(1, (int)w->length - 1);
    return (KnTokenPair){w->ids[i - 1], w->ids[i]};
}

enum { LONG = 30000 };

static KnPairCounts *count_long_word(void) {
    given("one word of the ids 0 to %d", LONG - 1);
    KnWord only = {kn_scope_alloc(LONG * sizeof(int32_t)), LONG, 1};
    for (int i = 0; i < LONG; i++)
        only.ids[i] = i;
    return kn_pair_counts_new(&only, 1);
}

// pair_counts

EXAMPLE(pair_counts, "each place adds its word's count, and no pair spans two words") {
    KnWord words[4];
    words[0] = word("aaab", 1);
    words[1] = word("", 7);
    words[2] = word("cab", 10);
    words[3] = word("b", 5000000000);
    KnPairCounts *counts = kn_pair_counts_new(words, 4);
    expect_int(count_of(counts, "aa"), 2);
    expect_int(count_of(counts, "ab"), 11);
    expect_int(count_of(counts, "zz"), 0);
    suspect_number("pair-across-words", 1);
    expect_number((double)count_of(counts, "bc"), 0);
    expect_int(count_of(kn_pair_counts_new(words, 0), "aa"), 0);
}

EXAMPLE(pair_counts, "only the counts are left in the scope") {
    KnWord only = word("abc", 1);
    KnScope scope = kn_scope_open();
    KnPairCounts *counts = kn_pair_counts_new(&only, 1);
    int64_t before = live_bytes();
    kn_scope_return(scope, counts);
    int64_t bytes_of_temporaries = before - live_bytes();
    expect_int(bytes_of_temporaries, 0);
    expect_int(count_of(counts, "bc"), 1);
}

EXAMPLE(pair_counts, "it fails past its limits, and not at the largest count") {
    KnWord words[2];
    words[0] = word("ab", KN_MAX_PAIR_COUNT);
    expect_int(count_of(kn_pair_counts_new(words, 1), "ab"), KN_MAX_PAIR_COUNT);
    words[1] = word("cab", 1);
    expect_failure(kn_pair_counts_new(words, 2), "");
    given("now the second word claims to have 2^29 - 1 ids");
    words[1].length = KN_MAX_PLACES - 1;
    expect_failure(kn_pair_counts_new(words, 2), "");
}

SEEDED(pair_counts, "every pair has the count that a table gives") {
    Words words = draw_words();
    emit_number("counts", expect_counts_of(kn_pair_counts_new(words.at, words.count), &words, 3));
}

// recount

EXAMPLE(recount, "a merge takes three pairs away and makes two, in its own copy of the words") {
    KnWord only = word("xaby", 5);
    KnPairCounts *counts = kn_pair_counts_new(&only, 1);
    merge(counts, "ab>Z");
    expect(only.length == 4 && only.ids[1] == 'a', "the caller's word was changed");
    expect_int(count_of(counts, "ab"), 0);
    expect_int(count_of(counts, "xZ"), 5);
    expect_int(count_of(counts, "Zy"), 5);
    hint("neighbours-still-counted");
    expect_int(count_of(counts, "xa"), 0);
    expect_int(count_of(counts, "by"), 0);
}

EXAMPLE(recount, "a place whose pair has gone is passed over") {
    KnWord only = word("abcbc", 1);
    KnPairCounts *counts = kn_pair_counts_new(&only, 1);
    hint("stale-place");
    merge(counts, "ab>X");
    merge(counts, "bc>Y");
    expect_int(count_of(counts, "Xc"), 1);
    expect_int(count_of(counts, "cY"), 1);
    expect_int(count_of(counts, "bc"), 0);
}

EXAMPLE(recount, "a run is merged from the left") {
    KnWord only = word("aaa", 1);
    KnPairCounts *counts = kn_pair_counts_new(&only, 1);
    hint("places-out-of-order");
    merge(counts, "aa>X");
    expect_int(count_of(counts, "Xa"), 1);
    expect_int(count_of(counts, "aX"), 0);
}

EXAMPLE(recount, "a merge meets the token that the one before it made") {
    KnWord only = word("ababab", 1);
    KnPairCounts *counts = kn_pair_counts_new(&only, 1);
    merge(counts, "ab>X");
    expect_int(count_of(counts, "XX"), 2);
    expect_int(count_of(counts, "Xa"), 0);
    merge(counts, "XX>Y");
    expect_int(count_of(counts, "YX"), 1);
}

EXAMPLE(recount, "a merge's time does not grow with the word") {
    KnPairCounts *counts = count_long_word();
    given("its last two tokens are merged, until two are left");
    hint("walks-the-words");
    int32_t last = LONG - 1;
    for (int32_t left = LONG - 2; left > 0; left--, last++)
        kn_merge_everywhere(counts, (KnMerge){{left, last}, last + 1});
    expect_int(kn_pair_count(counts, (KnTokenPair){0, last}), 1);
}

SEEDED(recount, "after any merges, the counts are those of kn_replace_pair's words") {
    Words words = draw_words();
    KnPairCounts *counts = kn_pair_counts_new(words.at, words.count);
    for (int32_t result = 'd'; result < 'a' + 12; result++) {
        merge_both(counts, &words, draw_pair(&words, result - 1), result);
        emit_number("counts", expect_counts_of(counts, &words, result - 'a' + 1));
    }
}

// pair_queue

static const char *commonest(KnPairCounts *counts) {
    KnTokenPair best = {0};
    long long times = kn_commonest_counted(counts, &best);
    return times ? kn_scope_format("%c%c, %lld times", best.left, best.right, times) : "none";
}

EXAMPLE(pair_queue, "the commonest pair stays so until it is merged") {
    KnWord words[2];
    words[0] = word("ab", 2);
    words[1] = word("cd", KN_MAX_PAIR_COUNT);
    KnPairCounts *counts = kn_pair_counts_new(words, 2);
    expect_text(commonest(counts), "cd, 2147483647 times");
    expect_text(commonest(counts), "cd, 2147483647 times");
    merge(counts, "cd>X");
    expect_text(commonest(counts), "ab, 2 times");
    merge(counts, "ab>Y");
    expect_text(commonest(counts), "none");
    expect_text(commonest(kn_pair_counts_new(words, 0)), "none");
}

EXAMPLE(pair_queue, "a tie goes to the smaller left id, then the smaller right id") {
    KnWord only = word("cbdbcda", 1);
    hint("tie-by-right-id");
    expect_text(commonest(kn_pair_counts_new(&only, 1)), "bc, 1 times");
}

EXAMPLE(pair_queue, "a new pair can be the commonest at once") {
    KnWord only = word("abcd", 1);
    KnPairCounts *counts = kn_pair_counts_new(&only, 1);
    expect_text(commonest(counts), "ab, 1 times");
    merge(counts, "ab>X");
    hint("new-pairs-not-queued");
    expect_text(commonest(counts), "Xc, 1 times");
}

EXAMPLE(pair_queue, "a pair whose count has fallen is still a candidate, at its new count") {
    KnWord words[2];
    words[0] = word("abc", 1);
    words[1] = word("bc", 5);
    KnPairCounts *counts = kn_pair_counts_new(words, 2);
    expect_text(commonest(counts), "bc, 6 times");
    merge(counts, "ab>X");
    hint("fallen-pair-dropped");
    expect_text(commonest(counts), "bc, 5 times");
}

EXAMPLE(pair_queue, "ids may be as large as an int32") {
    KnWord only = {(int32_t[]){INT32_MAX, INT32_MAX - 1, INT32_MAX}, 3, 1};
    given("one word of the ids 2^31 - 1, 2^31 - 2 and 2^31 - 1");
    KnTokenPair best = {0};
    expect_int(kn_commonest_counted(kn_pair_counts_new(&only, 1), &best), 1);
    expect_int(best.left, INT32_MAX - 1);
    expect_int(best.right, INT32_MAX);
}

EXAMPLE(pair_queue, "finding it does not go through all the pairs, even if they all tie") {
    allow_seconds(2);
    KnPairCounts *counts = count_long_word();
    given("its commonest pair is merged, until none is left");
    hint("walks-the-pairs");
    int32_t merges = 0;
    for (KnTokenPair best; merges < LONG && kn_commonest_counted(counts, &best); merges++)
        kn_merge_everywhere(counts, (KnMerge){best, LONG + merges});
    expect_int(merges, LONG - 1);
}

SEEDED(pair_queue, "whenever it is asked, it agrees with kn_commonest_pair") {
    Words words = draw_words();
    KnPairCounts *counts = kn_pair_counts_new(words.at, words.count);
    for (int32_t result = 'd'; result <= 'z'; result++) {
        KnTokenPair wanted = {'a', 'a'};
        long long times = kn_commonest_pair(words.at, words.count, &wanted);
        const char *text = kn_scope_format("%c%c, %lld times", wanted.left, wanted.right, times);
        if (draw_int(0, 3) > 0) {
            const char *found = commonest(counts);
            emit("found", as_tensor(kn_span(found)));
            expect_text(found, times ? text : "none");
        }
        merge_both(counts, &words, times && draw_bool() ? wanted : draw_pair(&words, result - 1),
                   result);
    }
}

// incremental

static const KnBpeOptions INCREMENTAL = {.learn = kn_learn_merges_incrementally};

EXAMPLE(incremental, "it stops at the size, or when no pair is left") {
    KnByteSpan text = TEXT("low low lot");
    expect_text(listing(kn_train_bpe(text, 256, INCREMENTAL), 256), "");
    expect_text(listing(kn_train_bpe(text, 259, INCREMENTAL), 256), "256=lo 257= lo 258=low");
    expect_text(listing(kn_train_bpe(TEXT("ab"), 300, INCREMENTAL), 256), "256=ab");
    expect_text(listing(kn_train_bpe(TEXT(""), 300, INCREMENTAL), 256), "");
}

EXAMPLE(incremental, "a round's time does not grow with the words") {
    enum { SIZE = 15000, MERGES = 3000 };
    char *letters = kn_scope_alloc(SIZE);
    for (int i = 0; i < SIZE; i++)
        letters[i] = (char)('a' + kn_random_below((KnRandom){0}, i, 26));
    given("text = one word of 15,000 random letters, and there is room for 3,000 merges");
    KnVocabulary *learned = kn_train_bpe((KnByteSpan){letters, SIZE}, 256 + MERGES, INCREMENTAL);
    expect_int(learned->merge_count, MERGES);
}

static KnTensor *merges_of(const KnVocabulary *vocabulary) {
    KnTensor *merges = filled(KN_SHAPE(vocabulary->merge_count, 2), KN_INT64, 0);
    for (int64_t rank = 0; rank < vocabulary->merge_count; rank++) {
        set(merges, 2 * rank, vocabulary->merges[rank].pair.left);
        set(merges, 2 * rank + 1, vocabulary->merges[rank].pair.right);
    }
    return merges;
}

TORCH(incremental, "merges", "it learns what Hugging Face's trainer does") {
    KnByteSpan text = kn_span(torch_text("text"));
    expect_torch(merges_of(kn_train_bpe(text, torch_int("vocab_size"), INCREMENTAL)), "out");
}

SEEDED(incremental, "it learns exactly what kn_learn_merges does") {
    KnByteSpan text = draw_text(NAMES("a", "a", "aaa", "b", "ab", " ", " ", "é", "\xff"), 40);
    int size = draw_int(256, 300);
    given("vocab_size = %d", size);
    KnVocabulary *learned = kn_train_bpe(text, size, INCREMENTAL);
    KnVocabulary *wanted = kn_train_bpe(text, size, (KnBpeOptions){0});
    expect_text(listing(learned, 256), listing(wanted, 256));
    expect_tensor(emit("merges", merges_of(learned)), merges_of(wanted));
}
