// Yours to write. bpe_training.h says what each function must do,
// and `make check MODULE=15` grades them.
#include "bpe_training.h"

// Exercise: pairs

int64_t kn_commonest_pair(const KnWord *words, int64_t word_count, KnTokenPair *best) {
    kn_todo("kn_commonest_pair");
}

void kn_replace_pair(KnWord *word, KnMerge merge) {
    kn_todo("kn_replace_pair");
}

// Exercise: train

KnMerge kn_join_pair(KnVocabulary *vocabulary, KnTokenPair pair) {
    kn_todo("kn_join_pair");
}

void kn_learn_merges(KnVocabulary *vocabulary, KnWord *words, int64_t word_count, int64_t size) {
    kn_todo("kn_learn_merges");
}

KnVocabulary *kn_train_bpe(KnByteSpan text, int64_t vocab_size, KnBpeOptions options) {
    kn_todo("kn_train_bpe");
}
