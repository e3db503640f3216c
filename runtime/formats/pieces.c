#include "formats/pieces.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <pthread.h>

#include "error.h"
#include "object.h"

// Unicode's White_Space. PCRE2's \s would add U+180E, which Hugging Face does not count.
#define SPACE "\\t-\\r\\x{85}\\p{Z}"
#define WORD "'(?:[stmd]|re|ve|ll)| ?\\p{L}++"
#define MARKS " ?[^" SPACE "\\p{L}\\p{N}]++"

// A run of blank space leaves its last character to what follows, unless that is a lone digit.
static const char *const patterns[] = {
    [KN_SPLIT_GPT2] = WORD "| ?\\p{N}++|" MARKS "|[" SPACE "]+(?![^" SPACE "])|[" SPACE "]",
    [KN_SPLIT_DIGITS] = WORD "|\\p{N}|" MARKS "|[" SPACE "]+(?![^" SPACE "\\p{N}])|[" SPACE "]",
};

struct KnPieces {
    KnObject object;
    KnByteSpan rest;
    int64_t checked; // how many bytes at the start of `rest` are known to be UTF-8
    const pcre2_code *code;
    pcre2_match_data *match;
};

static const pcre2_code *compiled(KnSplitRule split) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pcre2_code *codes[sizeof patterns / sizeof *patterns];
    pthread_mutex_lock(&lock);
    if (!codes[split]) {
        int problem;
        PCRE2_SIZE where;
        codes[split] = pcre2_compile((PCRE2_SPTR)patterns[split], PCRE2_ZERO_TERMINATED,
                                     PCRE2_UTF | PCRE2_ANCHORED, &problem, &where, NULL);
        pcre2_jit_compile(codes[split], PCRE2_JIT_COMPLETE); // PCRE2 interprets if this fails
    }
    pthread_mutex_unlock(&lock);
    kn_require(codes[split], "pieces", "this PCRE2 was built without Unicode");
    return codes[split];
}

static void destroy_pieces(void *object) {
    pcre2_match_data_free(((KnPieces *)object)->match);
}

KnPieces *kn_pieces(KnByteSpan text, KnSplitRule split) {
    kn_require((unsigned)split <= KN_SPLIT_DIGITS, "pieces", "%d is not a KnSplitRule", (int)split);
    KnPieces *pieces = kn_object_new(sizeof *pieces, destroy_pieces);
    pieces->rest = text;
    pieces->code = compiled(split);
    pieces->match = pcre2_match_data_create(1, NULL);
    kn_require(pieces->match, "pieces", "out of memory");
    return pieces;
}

static int match(const KnPieces *pieces, int64_t size, uint32_t options) {
    return pcre2_match(pieces->code, (PCRE2_SPTR)pieces->rest.at, size, 0, options, pieces->match,
                       NULL);
}

// PCRE2 checks all of a subject before it matches. Doing so for each piece would be quadratic.
static int64_t valid_bytes(const KnPieces *pieces) {
    int result = match(pieces, pieces->rest.size, 0);
    if (result == PCRE2_ERROR_BADUTFOFFSET)
        return 0;
    bool invalid = result <= PCRE2_ERROR_UTF8_ERR1 && result >= PCRE2_ERROR_UTF8_ERR21;
    return invalid ? (int64_t)pcre2_get_startchar(pieces->match) : pieces->rest.size;
}

bool kn_next_piece(KnPieces *pieces, KnByteSpan *piece) {
    if (pieces->rest.size == 0)
        return false;
    if (pieces->checked == 0)
        pieces->checked = valid_bytes(pieces);
    *piece = (KnByteSpan){pieces->rest.at, 1};
    if (pieces->checked > 0) {
        int result = match(pieces, pieces->checked, PCRE2_NO_UTF_CHECK);
        kn_require(result > 0, "pieces", "PCRE2 gave error %d", result);
        piece->size = (int64_t)pcre2_get_ovector_pointer(pieces->match)[1];
        pieces->checked -= piece->size;
    }
    pieces->rest = kn_span_after(pieces->rest, piece->size);
    return true;
}
