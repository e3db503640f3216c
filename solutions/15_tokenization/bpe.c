#include "bpe.h"

KnInterner *kn_merge_ranks(const KnVocabulary *vocabulary) {
    KnInterner *ranks = kn_interner_new();
    for (int64_t rank = 0; rank < vocabulary->merge_count; rank++)
        kn_intern(ranks, KN_PAIR_KEY(vocabulary->merges[rank].pair));
    return ranks;
}

enum { GONE = -1 };

// The tokens stay in their places while they merge, and links skip those that are GONE.
typedef struct {
    const KnInterner *ranks;
    int64_t *ids, count;
    int32_t *previous, *next; // -1 before the first, and `count` after the last
    KnInts queue;             // rank << 32 | place, so the smallest is the merge to make next
} Chain;

// The rank of the pair that starts at `place`, or -1.
static int64_t rank_at(const Chain *chain, int64_t place) {
    if (place < 0 || chain->ids[place] == GONE || chain->next[place] == chain->count)
        return -1;
    KnTokenPair pair = {(int32_t)chain->ids[place], (int32_t)chain->ids[chain->next[place]]};
    return kn_interner_find(chain->ranks, KN_PAIR_KEY(pair));
}

static void offer(Chain *chain, int64_t place) {
    int64_t rank = rank_at(chain, place);
    if (rank >= 0)
        kn_heap_push(&chain->queue, rank << 32 | place);
}

static void merge_at(Chain *chain, int32_t place, int32_t result) {
    int32_t right = chain->next[place], after = chain->next[right];
    chain->ids[place] = result;
    chain->ids[right] = GONE;
    chain->next[place] = after;
    if (after < chain->count)
        chain->previous[after] = place;
    offer(chain, chain->previous[place]);
    offer(chain, place);
}

// Makes every merge, and leaves each token at the place where it starts.
static void merge_all(const KnVocabulary *vocabulary, const KnInterner *ranks, int64_t *ids,
                      int64_t count) {
    int32_t *links = kn_alloc(2 * count * sizeof *links);
    Chain chain = {
        .ranks = ranks, .ids = ids, .count = count, .previous = links, .next = links + count};
    for (int32_t place = 0; place < count; place++) {
        chain.previous[place] = place - 1;
        chain.next[place] = place + 1;
        offer(&chain, place);
    }
    while (chain.queue.count > 0) {
        int64_t entry = kn_heap_pop(&chain.queue), rank = entry >> 32;
        int32_t place = (int32_t)(entry & INT32_MAX);
        if (rank_at(&chain, place) == rank) // or else a merge since has taken one of the two
            merge_at(&chain, place, vocabulary->merges[rank].result);
    }
    kn_free(chain.queue.at);
    kn_free(links);
}

// A long word's queue and links outgrow the cache, so it is merged a window at a time. Each window
// starts at a token near the end of the last, and if it makes that token too, the two join exactly.
enum { WINDOW = 4096, OVERLAP = 256 };

// Fills `merged` as merge_all would leave `ids`, or returns false if two windows do not join.
static bool merge_windows(const KnVocabulary *vocabulary, const KnInterner *ranks,
                          const int64_t *ids, int64_t count, int64_t *merged) {
    int64_t start = 0, end = 0;
    while (end < count) {
        int64_t shared_token = start > 0 ? merged[start] : GONE;
        end = start + WINDOW < count ? start + WINDOW : count;
        memcpy(merged + start, ids + start, (end - start) * sizeof *ids);
        merge_all(vocabulary, ranks, merged + start, end - start);
        if (start > 0 && merged[start] != shared_token)
            return false;
        start = end - OVERLAP;
        while (start < end - 1 && merged[start] == GONE) // if all are, the next join fails
            start++;
    }
    return true;
}

static void merge_long_word(const KnVocabulary *vocabulary, const KnInterner *ranks, int64_t *ids,
                            int64_t count) {
    int64_t *merged = kn_alloc(count * sizeof *merged);
    if (merge_windows(vocabulary, ranks, ids, count, merged))
        memcpy(ids, merged, count * sizeof *ids);
    else
        merge_all(vocabulary, ranks, ids, count);
    kn_free(merged);
}

static int64_t close_gaps(int64_t *ids, int64_t count) {
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++)
        if (ids[i] != GONE)
            ids[kept++] = ids[i];
    return kept;
}

int64_t kn_apply_merges(const KnVocabulary *vocabulary, const KnInterner *ranks, int64_t *ids,
                        int64_t count) {
    if (count > WINDOW)
        merge_long_word(vocabulary, ranks, ids, count);
    else
        merge_all(vocabulary, ranks, ids, count);
    return close_gaps(ids, count);
}

typedef struct {
    KnTokenizer base;
    KnInterner *ranks;
    int64_t byte_ids[256]; // -1 for a byte with no token
} Bpe;

// Appends the ids of one piece, and returns how many of its bytes have no token.
static int64_t encode_piece(const Bpe *bpe, KnByteSpan piece, KnInts *ids) {
    int64_t first = ids->count;
    for (int64_t i = 0; i < piece.size; i++) {
        int64_t id = bpe->byte_ids[(uint8_t)piece.at[i]];
        if (id >= 0)
            kn_ints_push(ids, id);
    }
    int64_t known = ids->count - first;
    if (known > 1) {
        int64_t left = kn_apply_merges(bpe->base.vocabulary, bpe->ranks, ids->at + first, known);
        ids->count = first + left;
    }
    return piece.size - known;
}

static int64_t encode_bpe(const KnTokenizer *tokenizer, KnByteSpan text, KnInts *ids) {
    KnPieces *pieces = kn_pieces(text, tokenizer->vocabulary->split);
    int64_t dropped = 0;
    for (KnByteSpan piece; kn_next_piece(pieces, &piece);)
        dropped += encode_piece((const Bpe *)tokenizer, piece, ids);
    return dropped;
}

static void destroy_bpe(void *object) {
    Bpe *bpe = object;
    kn_release(bpe->base.vocabulary);
    kn_release(bpe->ranks);
}

KnTokenizer *kn_bpe_tokenizer(KnVocabulary *vocabulary) {
    kn_require(vocabulary->kind == KN_BYTE_PAIRS, "bpe_tokenizer",
               "the vocabulary holds characters, not byte pairs");
    KnScope scope = kn_scope_open();
    Bpe *bpe = kn_object_new(sizeof *bpe, destroy_bpe);
    bpe->base.vocabulary = kn_retain(vocabulary);
    bpe->base.encode = encode_bpe;
    bpe->ranks = kn_retain(kn_merge_ranks(vocabulary));
    for (int value = 0; value < 256; value++) {
        char byte = (char)value;
        bpe->byte_ids[value] = kn_interner_find(vocabulary->tokens, (KnByteSpan){&byte, 1});
    }
    return kn_scope_return(scope, bpe);
}
