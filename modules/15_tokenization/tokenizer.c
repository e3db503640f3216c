// Yours to write. tokenizer.h says what each function must do,
// and `make check MODULE=15` grades them.
#include "tokenizer.h"

// Exercise: decode

int64_t kn_vocab_size(const KnTokenizer *tokenizer) {
    kn_todo("kn_vocab_size");
}

KnByteSpan kn_token_bytes(const KnTokenizer *tokenizer, int64_t id) {
    kn_todo("kn_token_bytes");
}

KnByteSpan kn_decode(const KnTokenizer *tokenizer, const KnTensor *ids) {
    kn_todo("kn_decode");
}

// Exercise: special

int64_t kn_special_id(const KnTokenizer *tokenizer, const char *name) {
    kn_todo("kn_special_id");
}

KnSpecialMatch kn_find_special(const KnVocabulary *vocabulary, KnByteSpan text) {
    kn_todo("kn_find_special");
}

// Exercise: encode

KnTensor *kn_encode(const KnTokenizer *tokenizer, KnByteSpan text, KnEncodeOptions options) {
    kn_todo("kn_encode");
}
