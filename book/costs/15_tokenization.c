#include <stdio.h>

#include "costs.h"
#include "formats/text_file.h"
#include "option.h"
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

static KnByteSpan read_text(const char *path) {
    KnError error;
    KnArray *file = kn_read_text_file(path, 1 << 30, &error);
    kn_require(file, "costs", "%s", error.message);
    return (KnByteSpan){file->data, (int64_t)file->bytes};
}

static void require_same_merges(const KnVocabulary *a, const KnVocabulary *b) {
    kn_require(a->merge_count == b->merge_count &&
                   memcmp(a->merges, b->merges, a->merge_count * sizeof *a->merges) == 0,
               "costs", "the two trainers learnt different merges");
}

// Trains both ways, though the slow way only where it takes a few seconds.
static void compare_trainers(KnByteSpan text, int64_t size) {
    KnBpeOptions incremental = {.learn = kn_learn_merges_incrementally};
    KnVocabulary *learnt = kn_train_bpe(text, size, incremental);
    printf("%lld bytes, %lld merges\n", (long long)text.size, (long long)learnt->merge_count);
    MEASURE("  incrementally", kn_train_bpe(text, size, incremental));
    if ((double)text.size * (double)learnt->merge_count < 9e9)
        MEASURE("  recounting, for the same merges",
                require_same_merges(kn_train_bpe(text, size, (KnBpeOptions){0}), learnt));
}

// The first tenth of the text, and then all of it.
static void measure_scaling(KnByteSpan text) {
    MEASURE("cutting and counting the words alone", kn_train_bpe(text, 256, (KnBpeOptions){0}));
    static const int64_t SIZES[] = {1024, 4096, 32768};
    for (int divisor = 10; divisor > 0; divisor /= 10)
        for (size_t i = 0; i < sizeof SIZES / sizeof *SIZES; i++)
            compare_trainers((KnByteSpan){text.at, text.size / divisor}, SIZES[i]);
}

static void measure_core(KnByteSpan text) {
    measure_encoding("encode characters", kn_char_tokenizer(kn_char_vocabulary(text)), text);
    MEASURE("learn 768 merges", kn_train_bpe(text, 1024, (KnBpeOptions){0}));
    KnTokenizer *bpe = measure_encoding(
        "encode byte pairs", kn_bpe_tokenizer(kn_train_bpe(text, 1024, (KnBpeOptions){0})), text);
    KnByteSpan word = one_word(1000000);
    MEASURE("a word of 100 kB",
            kn_encode(bpe, (KnByteSpan){word.at, 100000}, (KnEncodeOptions){0}));
    MEASURE("a word of 1 MB", kn_encode(bpe, word, (KnEncodeOptions){0}));
}

int main(void) {
    const char *data = kn_option("DATA", NULL);
    if (!data) {
        measure_core(read_text("datasets/tinyshakespeare.txt"));
        return 0;
    }
    kn_require(kn_option_stretch(), "DATA",
               "it times the stretch exercises' trainer: add STRETCH=1 once you have written them");
    measure_scaling(read_text(data));
}
