// Yours to write. pair_counts.h says what each function must do,
// and `make check MODULE=15` grades them.
#include "pair_counts.h"

// Exercise: pair_counts

KnPairCounts *kn_pair_counts_new(const KnWord *words, int64_t word_count) {
    kn_todo("kn_pair_counts_new");
}

int64_t kn_pair_count(const KnPairCounts *counts, KnTokenPair pair) {
    kn_todo("kn_pair_count");
}

// Exercise: recount

void kn_merge_everywhere(KnPairCounts *counts, KnMerge merge) {
    kn_todo("kn_merge_everywhere");
}

// Exercise: pair_queue

int64_t kn_commonest_counted(KnPairCounts *counts, KnTokenPair *best) {
    kn_todo("kn_commonest_counted");
}

// Exercise: incremental

void kn_learn_merges_incrementally(KnVocabulary *vocabulary, KnWord *words, int64_t word_count,
                                   int64_t size) {
    kn_todo("kn_learn_merges_incrementally");
}
