#include "bpe_training.h"

// counts->at[n] is how often key number n has come.
static void tally(KnInterner *keys, KnInts *counts, KnByteSpan key, int64_t times) {
    size_t number = kn_intern(keys, key);
    if (number < (size_t)counts->count)
        counts->at[number] += times;
    else
        kn_ints_push(counts, times);
}

static bool comes_before(KnTokenPair a, KnTokenPair b) {
    return a.left != b.left ? a.left < b.left : a.right < b.right;
}

static int64_t pick_commonest(const KnInterner *pairs, KnInts counts, KnTokenPair *best) {
    int64_t most = 0;
    for (int64_t n = 0; n < counts.count; n++) {
        KnTokenPair pair;
        memcpy(&pair, kn_interner_key(pairs, n).at, sizeof pair);
        if (counts.at[n] > most || (counts.at[n] == most && comes_before(pair, *best))) {
            most = counts.at[n];
            *best = pair;
        }
    }
    return most;
}

int64_t kn_commonest_pair(const KnWord *words, int64_t word_count, KnTokenPair *best) {
    KnScope scope = kn_scope_open();
    KnInterner *pairs = kn_interner_new();
    KnInts counts = {0};
    for (int64_t w = 0; w < word_count; w++)
        for (int64_t i = 0; i + 1 < words[w].length; i++) {
            KnTokenPair pair = {words[w].ids[i], words[w].ids[i + 1]};
            tally(pairs, &counts, KN_PAIR_KEY(pair), words[w].count);
        }
    int64_t most = pick_commonest(pairs, counts, best);
    kn_free(counts.at);
    kn_scope_close(scope);
    return most;
}

void kn_replace_pair(KnWord *word, KnMerge merge) {
    int32_t *ids = word->ids;
    int64_t kept = 0;
    for (int64_t i = 0; i < word->length; i++) {
        bool found =
            i + 1 < word->length && ids[i] == merge.pair.left && ids[i + 1] == merge.pair.right;
        ids[kept++] = found ? merge.result : ids[i];
        if (found)
            i++; // the right id is used up too
    }
    word->length = kept;
}

KnMerge kn_join_pair(KnVocabulary *vocabulary, KnTokenPair pair) {
    KnByteSpan left = kn_interner_key(vocabulary->tokens, pair.left);
    KnByteSpan right = kn_interner_key(vocabulary->tokens, pair.right);
    char *joined = kn_scope_alloc(left.size + right.size);
    memcpy(joined, left.at, left.size);
    memcpy(joined + left.size, right.at, right.size);
    KnMerge merge = {pair, kn_add_token(vocabulary, (KnByteSpan){joined, left.size + right.size})};
    kn_add_merge(vocabulary, merge);
    return merge;
}

void kn_learn_merges(KnVocabulary *vocabulary, KnWord *words, int64_t word_count, int64_t size) {
    KnTokenPair pair = {0};
    while (vocabulary->tokens->count < size && kn_commonest_pair(words, word_count, &pair) > 0) {
        KnMerge merge = kn_join_pair(vocabulary, pair);
        for (int64_t w = 0; w < word_count; w++)
            kn_replace_pair(&words[w], merge);
    }
}

// The special tokens get their ids last but are needed first, so they start in a vocabulary of
// their own.
static KnVocabulary *specials_only(KnBpeOptions options) {
    KnVocabulary *specials = kn_vocabulary_new(KN_BYTE_PAIRS, options.split);
    for (int i = 0; options.specials && options.specials[i]; i++)
        kn_add_special(specials, kn_span(options.specials[i]));
    return specials;
}

static void count_pieces(KnByteSpan text, const KnVocabulary *specials, KnInterner *distinct,
                         KnInts *counts) {
    while (text.size > 0) {
        KnScope scope = kn_scope_open();
        KnSpecialMatch match = kn_find_special(specials, text);
        KnPieces *pieces = kn_pieces((KnByteSpan){text.at, match.start}, specials->split);
        for (KnByteSpan piece; kn_next_piece(pieces, &piece);)
            tally(distinct, counts, piece, 1);
        text = kn_span_after(text, match.start + match.size);
        kn_scope_close(scope);
    }
}

static KnWord spell_in_bytes(KnByteSpan piece, int64_t count) {
    KnWord word = {kn_scope_alloc(piece.size * sizeof *word.ids), piece.size, count};
    for (int64_t i = 0; i < piece.size; i++)
        word.ids[i] = (uint8_t)piece.at[i];
    return word;
}

static KnWord *find_words(KnByteSpan text, const KnVocabulary *specials, int64_t *word_count) {
    KnInterner *distinct = kn_interner_new();
    KnInts counts = {0};
    count_pieces(text, specials, distinct, &counts);
    KnWord *words = kn_scope_alloc(counts.count * sizeof *words);
    for (int64_t w = 0; w < counts.count; w++)
        words[w] = spell_in_bytes(kn_interner_key(distinct, w), counts.at[w]);
    *word_count = counts.count;
    kn_free(counts.at);
    return words;
}

KnVocabulary *kn_train_bpe(KnByteSpan text, int64_t vocab_size, KnBpeOptions options) {
    KnScope scope = kn_scope_open();
    KnVocabulary *specials = specials_only(options);
    int64_t special_count = specials->tokens->count, word_count;
    kn_require(vocab_size >= 256 + special_count, "train_bpe",
               "vocab_size %lld has no room for 256 bytes and %lld special tokens",
               (long long)vocab_size, (long long)special_count);
    KnVocabulary *vocabulary = kn_vocabulary_new(KN_BYTE_PAIRS, options.split);
    for (int value = 0; value < 256; value++) {
        char byte = (char)value;
        kn_add_token(vocabulary, (KnByteSpan){&byte, 1});
    }
    KnWord *words = find_words(text, specials, &word_count);
    KnLearnMerges *learn = options.learn ? options.learn : kn_learn_merges;
    learn(vocabulary, words, word_count, vocab_size - special_count);
    for (int64_t i = 0; i < special_count; i++)
        kn_add_special(vocabulary, kn_interner_key(specials->tokens, i));
    return kn_scope_return(scope, vocabulary);
}
