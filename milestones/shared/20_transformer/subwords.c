#include "subwords.h"

#include <stdio.h>

#include "clock.h"
#include "training.h"

enum { LEAST_VALIDATION_TOKENS = 20 };

static bool starts_character(char byte) {
    return (uint8_t)byte >> 6 != 2;
}

static int64_t bytes_of_first(KnByteSpan text, int64_t characters) {
    int64_t at = 0;
    while (!starts_character(text.at[at]) || characters-- > 0)
        at++;
    return at;
}

// The gate rests on these ids, so they must spell the whole text and nothing else.
static void check_spelling(const Corpus *corpus, const KnInterner *tokens) {
    KnByteSpan rest = corpus->text;
    bool matches = true;
    for (int64_t i = 0; matches && i < corpus->length; i++) {
        KnByteSpan token = kn_interner_key(tokens, corpus->ids[i]);
        matches = kn_span_starts_with(rest, token);
        rest = kn_span_after(rest, matches ? token.size : 0);
    }
    kn_require(matches && rest.size == 0, "VOCABULARY",
               "the tokenizer's ids do not spell the text");
}

// A character may take several tokens, but `ids` has room for one a byte.
static void append_ids(Corpus *corpus, const KnTokenizer *tokenizer, KnByteSpan text) {
    KnScope scope = kn_scope_open();
    KnTensor *ids = kn_encode(tokenizer, text, (KnEncodeOptions){0});
    int64_t count = kn_numel(ids->shape);
    kn_require(count <= text.size, "VOCABULARY", "the tokenizer made more tokens than bytes");
    memcpy(corpus->ids + corpus->length, kn_cpu_elements(ids), count * sizeof(int64_t));
    corpus->length += count;
    kn_scope_close(scope);
}

KnTokenizer *learn_subwords(Corpus *corpus, int64_t size) {
    KnByteSpan training = {corpus->text.at, bytes_of_first(corpus->text, corpus->n_train)};
    bool stretch = kn_option_stretch();
    double start = kn_now();
    KnVocabulary *vocabulary = kn_train_bpe(
        training, size, (KnBpeOptions){.learn = stretch ? kn_learn_merges_incrementally : NULL});
    printf("Learnt %lld merges in %.2f s, %s.\n", (long long)vocabulary->merge_count,
           kn_now() - start, stretch ? "counting incrementally" : "recounting in each round");
    KnTokenizer *tokenizer = kn_bpe_tokenizer(vocabulary);
    corpus->vocabulary = vocabulary->tokens->count;
    corpus->length = 0;
    append_ids(corpus, tokenizer, training);
    corpus->n_train = corpus->length;
    append_ids(corpus, tokenizer, kn_span_after(corpus->text, training.size));
    check_spelling(corpus, vocabulary->tokens);
    kn_require(corpus->length - corpus->n_train >= LEAST_VALIDATION_TOKENS, "VOCABULARY",
               "the text's last tenth is under %d tokens: use more text or a smaller vocabulary",
               LEAST_VALIDATION_TOKENS);
    return tokenizer;
}

Marks per_character(Marks marks, const Corpus *corpus, const KnTokenizer *tokenizer) {
    int64_t characters = 0;
    for (int64_t i = 1; i <= marks.count; i++) {
        KnByteSpan token =
            kn_interner_key(tokenizer->vocabulary->tokens, corpus->ids[corpus->n_train + i]);
        for (int64_t j = 0; j < token.size; j++)
            characters += starts_character(token.at[j]);
    }
    double share = (double)marks.count / (double)characters;
    return (Marks){marks.loss * share, marks.unigram * share, characters, marks.leak};
}
