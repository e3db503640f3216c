#include <stdlib.h>

#include "formats/text_file.h"
#include "formats/vocabulary.h"
#include "fuzz.h"

static void check_merge(const KnVocabulary *vocabulary, KnMerge merge) {
    KnByteSpan left = kn_interner_key(vocabulary->tokens, merge.pair.left);
    KnByteSpan right = kn_interner_key(vocabulary->tokens, merge.pair.right);
    KnByteSpan both = kn_interner_key(vocabulary->tokens, merge.result);
    if (!kn_span_starts_with(both, left) || !kn_span_equal(kn_span_after(both, left.size), right))
        abort();
}

static bool read_vocabulary(const char *path, KnError *error) {
    KnVocabulary *vocabulary = kn_read_vocabulary(path, error);
    for (int64_t rank = 0; vocabulary && rank < vocabulary->merge_count; rank++)
        check_merge(vocabulary, vocabulary->merges[rank]);
    return vocabulary != NULL;
}

static bool read_text(const char *path, KnError *error) {
    return fuzz_check_array(kn_read_text_file(path, 1 << 20, error));
}

static void check_pieces(KnByteSpan text, KnSplitRule split) {
    KnScope scope = kn_scope_open();
    KnPieces *pieces = kn_pieces(text, split);
    for (KnByteSpan piece; kn_next_piece(pieces, &piece); text = kn_span_after(text, piece.size))
        if (piece.at != text.at || piece.size < 1 || piece.size > text.size)
            abort();
    if (text.size != 0)
        abort();
    kn_scope_close(scope);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_pieces((KnByteSpan){(const char *)data, (int64_t)size},
                 size % 2 ? KN_SPLIT_GPT2 : KN_SPLIT_DIGITS);
    fuzz_reader(read_text, data, size);
    return fuzz_reader(read_vocabulary, data, size);
}
