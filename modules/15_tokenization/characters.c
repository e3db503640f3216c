// Yours to write. characters.h says what each function must do,
// and `make check MODULE=15` grades them.
#include "characters.h"

// Exercise: characters

KnVocabulary *kn_char_vocabulary(KnByteSpan text) {
    kn_todo("kn_char_vocabulary");
}

KnTokenizer *kn_char_tokenizer(KnVocabulary *vocabulary) {
    kn_todo("kn_char_tokenizer");
}
