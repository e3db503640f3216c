#include "tokenization.h"

KnTokenizer *kn_load_tokenizer(const char *path, KnError *error) {
    KnScope scope = kn_scope_open();
    KnVocabulary *vocabulary = kn_read_vocabulary(path, error);
    if (!vocabulary)
        return kn_scope_return(scope, NULL);
    if (vocabulary->kind == KN_CHARACTERS)
        return kn_scope_return(scope, kn_char_tokenizer(vocabulary));
    return kn_scope_return(scope, kn_bpe_tokenizer(vocabulary));
}

bool kn_save_tokenizer(const KnTokenizer *tokenizer, const char *path, KnError *error) {
    return kn_write_vocabulary(path, tokenizer->vocabulary, error);
}
