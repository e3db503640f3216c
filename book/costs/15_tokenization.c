#include <stdio.h>

#include "clock.h"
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

static KnVocabulary *timed_training(KnByteSpan text, int64_t size, KnLearnMerges *learn,
                                    double *seconds) {
    double start = kn_now();
    KnVocabulary *vocabulary = kn_train_bpe(text, size, (KnBpeOptions){.learn = learn});
    *seconds = kn_now() - start;
    return vocabulary;
}

// Trains both ways, though the slow way only where it takes a few seconds.
static void compare_trainers(KnByteSpan text, int64_t size) {
    double seconds = 0;
    int64_t live = kn_memory_stats().live_bytes;
    kn_reset_peak_memory();
    KnVocabulary *fast = timed_training(text, size, kn_learn_merges_incrementally, &seconds);
    printf("%9lld bytes, %6lld merges: incrementally %6.1f ms and %5.1f MB", (long long)text.size,
           (long long)fast->merge_count, 1e3 * seconds,
           1e-6 * (double)(kn_memory_stats().peak_bytes - live));
    if ((double)text.size * (double)fast->merge_count < 5e9) {
        KnVocabulary *slow = timed_training(text, size, kn_learn_merges, &seconds);
        kn_require(slow->merge_count == fast->merge_count &&
                       memcmp(slow->merges, fast->merges, slow->merge_count * sizeof(KnMerge)) == 0,
                   "costs", "the two trainers learnt different merges");
        printf("; recounting %.0f ms, for the same merges", 1e3 * seconds);
    }
    putchar('\n');
}

// The first tenth of the text, and then all of it.
static void measure_scaling(KnByteSpan text) {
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
    kn_require(kn_option_number("STRETCH", 0, 0, 1), "DATA",
               "it times the stretch exercises' trainer: add STRETCH=1 once you have written them");
    measure_scaling(read_text(data));
}
