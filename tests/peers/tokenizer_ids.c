// Kindling's side of tokenizers_peer.py, which builds it.
//
//     tokenizer_ids TOKENIZER TEXT special|plain   the CPU seconds, 1 if it decodes back, the ids
//     tokenizer_ids TOKENIZER TEXT pieces          the size of each piece
//     tokenizer_ids TOKENIZER TEXT bpe|characters  learns a tokenizer from the text, and saves it
#include <stdio.h>
#include <time.h>

#include "formats/file.h"
#include "tokenization.h"

// The grader would generate module 01's launchers. This program is built without it.

void kn_launch_copy(KnTensor *out, const KnTensor *source) {
    kn_copy_cpu(out, source);
}

void kn_launch_fill(KnTensor *out, double value) {
    kn_fill_cpu(out, value);
}

void kn_launch_uniform(KnTensor *out, float low, float high, KnRandom random) {
    kn_uniform_cpu(out, low, high, random);
}

void kn_launch_normal(KnTensor *out, float mean, float std, KnRandom random) {
    kn_normal_cpu(out, mean, std, random);
}

static bool print_ids(const KnTokenizer *tokenizer, KnByteSpan text, bool special) {
    int64_t dropped;
    clock_t start = clock();
    KnTensor *ids = kn_encode(tokenizer, text, (KnEncodeOptions){special, &dropped});
    printf("%f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
    printf("%d\n", kn_span_equal(kn_decode(tokenizer, ids), text));
    for (int64_t i = 0; i < ids->shape.size[0]; i++)
        printf("%.0f\n", kn_at(ids, KN_INDEX(i)));
    return true;
}

static bool print_pieces(const KnTokenizer *tokenizer, KnByteSpan text) {
    KnPieces *pieces = kn_pieces(text, tokenizer->vocabulary->split);
    for (KnByteSpan piece; kn_next_piece(pieces, &piece);)
        printf("%lld\n", (long long)piece.size);
    return true;
}

static bool run(const char *path, KnByteSpan text, const char *mode, KnError *error) {
    KnBpeOptions options = {.specials = (const char *[]){"<|endoftext|>", NULL}};
    if (strcmp(mode, "bpe") == 0)
        return kn_save_tokenizer(kn_bpe_tokenizer(kn_train_bpe(text, 1024, options)), path, error);
    if (strcmp(mode, "characters") == 0)
        return kn_save_tokenizer(kn_char_tokenizer(kn_char_vocabulary(text)), path, error);
    KnTokenizer *tokenizer = kn_load_tokenizer(path, error);
    if (!tokenizer)
        return false;
    if (strcmp(mode, "pieces") == 0)
        return print_pieces(tokenizer, text);
    return print_ids(tokenizer, text, strcmp(mode, "special") == 0);
}

int main(int argc, char **argv) {
    kn_require(argc == 4, "usage", "tokenizer_ids TOKENIZER TEXT MODE");
    KnError error;
    KnArray *file = kn_read_file(argv[2], 1 << 30, &error);
    if (file && run(argv[1], (KnByteSpan){file->data, (int64_t)file->bytes}, argv[3], &error))
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
