// Yours to write. tokenization.h says what each function must do,
// and `make check MODULE=15` grades them.
#include "tokenization.h"

// Exercise: files

KnTokenizer *kn_load_tokenizer(const char *path, KnError *error) {
    kn_todo("kn_load_tokenizer");
}

bool kn_save_tokenizer(const KnTokenizer *tokenizer, const char *path, KnError *error) {
    kn_todo("kn_save_tokenizer");
}
