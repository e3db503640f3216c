/// Learning the merges from a text. Include tokenization.h.
///
///     KnBpeOptions options = {.specials = (const char *[]){"<|endoftext|>", NULL}};
///     KnTokenizer *tokenizer = kn_bpe_tokenizer(kn_train_bpe(text, 1024, options));
#pragma once

#include "bpe.h"

/// A distinct piece of the text, as it is spelled with the tokens so far.
typedef struct {
    int32_t *ids;
    int64_t length; ///< of `ids`; it may be 0
    int64_t count;  ///< how often the piece occurs: 1 or more
} KnWord;

/// Adds merges to `vocabulary` until it has `size` tokens, or no pair is left. The words are
/// spelled with its tokens, and may be overwritten. It may leave temporaries in the caller's scope.
typedef void KnLearnMerges(KnVocabulary *vocabulary, KnWord *words, int64_t word_count,
                           int64_t size);

typedef struct {
    KnSplitRule split;
    const char *const *specials; ///< the names of the special tokens, then NULL; or just NULL
    KnLearnMerges *learn;        ///< runs the rounds; NULL stands for kn_learn_merges
} KnBpeOptions;

// Exercise: pairs

/// Sets `best` to the commonest pair of neighbours in the words, and returns how often it occurs.
/// With no pair at all it returns 0, and `best` may be anything. It leaves nothing in the scope.
///
/// Each place in a word adds the word's count, so a a a holds (a, a) twice. A tie goes to the
/// smaller left id, and then to the smaller right id.
int64_t kn_commonest_pair(const KnWord *words, int64_t word_count, KnTokenPair *best);

/// Puts merge.result in place of each merge.pair in the word, from left to right: a a a becomes
/// aa a.
void kn_replace_pair(KnWord *word, KnMerge merge);

// Exercise: train

/// Adds a token with the bytes of the pair's two, which must be new, and the merge that makes it.
/// Returns that merge. A token has any length. It may leave temporaries in the caller's scope.
KnMerge kn_join_pair(KnVocabulary *vocabulary, KnTokenPair pair);

/// A KnLearnMerges. Each round is kn_commonest_pair, kn_join_pair and kn_replace_pair.
void kn_learn_merges(KnVocabulary *vocabulary, KnWord *words, int64_t word_count, int64_t size);

/// A new KN_BYTE_PAIRS vocabulary of at most `vocab_size` tokens, with options.split.
///
/// Ids 0 to 255 are the bytes with those values. Then come the tokens that one call of
/// options.learn adds, and last the special tokens, in the order given. The rounds stop when the
/// vocabulary would be too large, or no pair is left: one that occurs only once is still merged. No
/// round makes a token that is there already.
///
/// The words are the pieces of the text, once its special tokens are cut out as in kn_encode. A
/// piece that repeats adds nothing to the memory or to a round's time. Temporaries are freed.
///
/// Fails, with `vocab_size` in the message, if that leaves no room for the bytes and the special
/// tokens, and as kn_add_special does.
KnVocabulary *kn_train_bpe(KnByteSpan text, int64_t vocab_size, KnBpeOptions options);
