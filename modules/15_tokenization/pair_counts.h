/// Stretch: training that counts the pairs once, and then only what each merge changes. Include
/// tokenization.h.
///
///     KnBpeOptions options = {.learn = kn_learn_merges_incrementally};
///     KnVocabulary *vocabulary = kn_train_bpe(text, 32768, options);
///
/// Below, n is the sum of the words' lengths. Ids are any int32 from 0 up. Making the counts, and
/// any number of calls on them, take time in proportion to (n + the calls) × log(n) *in all*, and
/// memory in proportion to n. So no call may go through all the words, a whole word, or all pairs.
#pragma once

#include "bpe_training.h"

/// A counted object (runtime/object.h). You define the struct, in your own file.
typedef struct KnPairCounts KnPairCounts;

/// The most that n may be, and a pair's count. So a count and the number of a pair or a place fit
/// in one entry of a heap (runtime/ints.h).
enum { KN_MAX_PLACES = 1 << 29, KN_MAX_PAIR_COUNT = INT32_MAX };

// Exercise: pair_counts

/// A copy of the words, of which there may be none, with their pairs counted. It leaves nothing
/// else in the scope.
///
/// Fails if n exceeds KN_MAX_PLACES, before it reads any ids, or if a pair's count exceeds
/// KN_MAX_PAIR_COUNT.
KnPairCounts *kn_pair_counts_new(const KnWord *words, int64_t word_count);

/// How often the pair now occurs, as kn_commonest_pair counts: a a a holds (a, a) twice. 0 for a
/// pair that does not occur.
int64_t kn_pair_count(const KnPairCounts *counts, KnTokenPair pair);

// Exercise: recount

/// Does to the copy what kn_replace_pair does to each word, and brings the counts up to date. The
/// pair may be any, even one that does not occur. merge.result must be an id that has never been in
/// the words.
void kn_merge_everywhere(KnPairCounts *counts, KnMerge merge);

// Exercise: pair_queue

/// What kn_commonest_pair gives for the words as they now are, ties included. It changes no count,
/// and may be called at any time: twice running, or only after several merges.
int64_t kn_commonest_counted(KnPairCounts *counts, KnTokenPair *best);

// Exercise: incremental

/// A KnLearnMerges that adds exactly the tokens and merges that kn_learn_merges does. Fails as
/// kn_pair_counts_new does.
void kn_learn_merges_incrementally(KnVocabulary *vocabulary, KnWord *words, int64_t word_count,
                                   int64_t size);
