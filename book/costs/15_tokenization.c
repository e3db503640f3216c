#include <stdio.h>

#include "costs.h"
#include "formats/text_file.h"
#include "tokenization.h"

static KnByteSpan one_word(int64_t size) {
    char *word = kn_scope_alloc(size);
    for (int64_t i = 0; i < size; i++)
        word[i] = "etaoinshr"[kn_random_below((KnRandom){0}, i, 9)];
    return (KnByteSpan){word, size};
}

static KnTokenizer *measure_encoding(const char *label, KnTokenizer *tokenizer, KnByteSpan text) {
    KnTensor *ids = kn_encode(tokenizer, text, (KnEncodeOptions){0});
    printf("%lld tokens in the vocabulary, %lld in the text\n", (long long)kn_vocab_size(tokenizer),
           (long long)ids->shape.size[0]);
    MEASURE(label, kn_encode(tokenizer, text, (KnEncodeOptions){0}));
    MEASURE("decode", kn_decode(tokenizer, ids));
    return tokenizer;
}

int main(void) {
    KnError error;
    KnArray *file = kn_read_text_file("datasets/tinyshakespeare.txt", 1 << 24, &error);
    kn_require(file, "costs", "%s", error.message);
    KnByteSpan text = {file->data, (int64_t)file->bytes};
    measure_encoding("encode characters", kn_char_tokenizer(kn_char_vocabulary(text)), text);
    MEASURE("learn 768 merges", kn_train_bpe(text, 1024, (KnBpeOptions){0}));
    KnTokenizer *bpe = measure_encoding(
        "encode byte pairs", kn_bpe_tokenizer(kn_train_bpe(text, 1024, (KnBpeOptions){0})), text);
    KnByteSpan word = one_word(1000000);
    MEASURE("a word of 100 kB",
            kn_encode(bpe, (KnByteSpan){word.at, 100000}, (KnEncodeOptions){0}));
    MEASURE("a word of 1 MB", kn_encode(bpe, word, (KnEncodeOptions){0}));
}
