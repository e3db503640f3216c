// Yours to write. bpe.h says what each function must do,
// and `make check MODULE=15` grades them.
#include "bpe.h"

// Exercise: merge

KnInterner *kn_merge_ranks(const KnVocabulary *vocabulary) {
    kn_todo("kn_merge_ranks");
}

int64_t kn_apply_merges(const KnVocabulary *vocabulary, const KnInterner *ranks, int64_t *ids,
                        int64_t count) {
    kn_todo("kn_apply_merges");
}

// Exercise: bpe

KnTokenizer *kn_bpe_tokenizer(KnVocabulary *vocabulary) {
    kn_todo("kn_bpe_tokenizer");
}
