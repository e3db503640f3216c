#include "figures.h"
#include "formats/text_file.h"
#include "tokenization.h"

enum { SIZES = 7, POINTS = 40, ROUNDS_A_POINT = 25, ROUNDS = POINTS * ROUNDS_A_POINT };

static double bytes_a_token(const KnTokenizer *tokenizer, KnByteSpan text) {
    return (double)text.size /
           (double)kn_encode(tokenizer, text, (KnEncodeOptions){0})->shape.size[0];
}

static void draw_lengths(KnByteSpan text) {
    KnByteSpan training = {text.at, text.size * 9 / 10};
    double sizes[SIZES], seen[SIZES], unseen[SIZES];
    for (int i = 0; i < SIZES; i++) {
        KnBpeOptions options = {.learn = kn_learn_merges_incrementally};
        KnTokenizer *tokenizer = kn_bpe_tokenizer(kn_train_bpe(training, 256 << i, options));
        sizes[i] = (double)kn_vocab_size(tokenizer);
        seen[i] = bytes_a_token(tokenizer, training);
        unseen[i] = bytes_a_token(tokenizer, kn_span_after(text, training.size));
    }
    KnSeries curves[] = {{"training text", sizes, seen, .count = SIZES, KN_LINE_AND_POINTS},
                         {"held-out text", sizes, unseen, .count = SIZES, KN_LINE_AND_POINTS}};
    kn_plot_lines((KnLinePlot){"Token length in tiny Shakespeare", figure("15_lengths"),
                               "vocabulary", "bytes a token", .series = curves, .n_series = 2,
                               .log_x = true});
}

static double count_tokens(const KnWord *words, int64_t word_count) {
    int64_t count = 0;
    for (int64_t w = 0; w < word_count; w++)
        count += words[w].length;
    return (double)count;
}

// A KnLearnMerges that takes one round at a time. Each place that merges leaves one token fewer.
// A point is the mean of a few rounds.
static void learn_and_draw(KnVocabulary *vocabulary, KnWord *words, int64_t word_count,
                           int64_t size) {
    double rounds[POINTS], read[POINTS] = {0}, changed[POINTS] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        double before = count_tokens(words, word_count);
        kn_learn_merges(vocabulary, words, word_count, size - ROUNDS + round + 1);
        int point = round / ROUNDS_A_POINT;
        rounds[point] = round + 1;
        read[point] += before / ROUNDS_A_POINT;
        changed[point] += (before - count_tokens(words, word_count)) / ROUNDS_A_POINT;
    }
    KnSeries curves[] = {{"tokens read", rounds, read, .count = POINTS},
                         {"places changed", rounds, changed, .count = POINTS}};
    kn_plot_lines((KnLinePlot){"The work of each round", figure("15_rounds"), "round",
                               .series = curves, .n_series = 2, .log_y = true});
}

void draw(void) {
    KnError error;
    KnArray *file = kn_read_text_file("datasets/tinyshakespeare.txt", 1 << 24, &error);
    kn_require(file, "figures", "%s", error.message);
    KnByteSpan text = {file->data, (int64_t)file->bytes};
    draw_lengths(text);
    kn_train_bpe(text, 256 + ROUNDS, (KnBpeOptions){.learn = learn_and_draw});
}
