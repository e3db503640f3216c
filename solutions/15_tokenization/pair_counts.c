#include "pair_counts.h"

enum { NONE = -1 };

// The words lie end to end, and each token stays at the place of its first id.
typedef struct {
    int32_t id;
    int32_t previous, next; // the neighbouring tokens of the same word, or NONE
    int32_t pair;           // the number of the pair that starts here, or NONE
    int64_t weight;         // the word's count
} Place;

// A link in the chain of the places at which a pair has started. It may start there no longer.
typedef struct {
    int32_t place, next;
} Sighting;

struct KnPairCounts {
    KnObject object;
    Place *places;
    Sighting *sightings; // room for 3n: one a place, and two for each token that a merge removes
    int32_t sighted;

    KnInterner *pairs;
    KnInts counts, firsts, lasts; // for each pair's number; the last two are its chain's ends

    int64_t queued; // the pairs with lower numbers have entered the queues
    KnInts waiting; // a heap of pairs by the count that they had when they entered it
    KnInts leaders; // a heap of pairs by their ids; each had the count `level`
    int64_t level;  // no pair is commoner; 0 before the first is asked for
};

static void destroy_counts(void *object) {
    KnPairCounts *c = object;
    kn_free(c->places);
    kn_free(c->sightings);
    kn_release(c->pairs);
    kn_free(c->counts.at);
    kn_free(c->firsts.at);
    kn_free(c->lasts.at);
    kn_free(c->waiting.at);
    kn_free(c->leaders.at);
}

// Counts the pair that now starts at a place, and adds the place to the end of its chain.
static void count_pair_at(KnPairCounts *c, int32_t at) {
    Place *place = &c->places[at];
    KnTokenPair pair = {place->id, c->places[place->next].id};
    int32_t number = (int32_t)kn_intern(c->pairs, KN_PAIR_KEY(pair)), sighting = c->sighted++;
    place->pair = number;
    c->sightings[sighting] = (Sighting){at, NONE};
    if (number == c->counts.count) {
        kn_ints_push(&c->counts, place->weight);
        kn_ints_push(&c->firsts, sighting);
        kn_ints_push(&c->lasts, sighting);
    } else {
        c->counts.at[number] += place->weight;
        c->sightings[c->lasts.at[number]].next = sighting;
        c->lasts.at[number] = sighting;
    }
}

static void add_word(KnPairCounts *c, const KnWord *word, int32_t first) {
    int32_t last = first + (int32_t)word->length - 1;
    for (int32_t at = first; at <= last; at++)
        c->places[at] = (Place){word->ids[at - first], at > first ? at - 1 : NONE,
                                at < last ? at + 1 : NONE, NONE, word->count};
    for (int32_t at = first; at < last; at++) {
        count_pair_at(c, at);
        kn_require(c->counts.at[c->places[at].pair] <= KN_MAX_PAIR_COUNT, "pair_counts_new",
                   "a pair occurs more than %d times", KN_MAX_PAIR_COUNT);
    }
}

static int64_t count_places(const KnWord *words, int64_t word_count) {
    int64_t n = 0;
    for (int64_t w = 0; w < word_count; w++)
        n += words[w].length;
    kn_require(n <= KN_MAX_PLACES, "pair_counts_new",
               "the words have %lld ids, and the limit is %d", (long long)n, KN_MAX_PLACES);
    return n;
}

KnPairCounts *kn_pair_counts_new(const KnWord *words, int64_t word_count) {
    int64_t n = count_places(words, word_count), first = 0;
    KnScope scope = kn_scope_open();
    KnPairCounts *c = kn_object_new(sizeof *c, destroy_counts);
    c->places = kn_alloc(n * sizeof *c->places);
    c->sightings = kn_alloc(3 * n * sizeof *c->sightings);
    c->pairs = kn_retain(kn_interner_new());
    for (int64_t w = 0; w < word_count; first += words[w++].length)
        add_word(c, &words[w], (int32_t)first);
    return kn_scope_return(scope, c);
}

int64_t kn_pair_count(const KnPairCounts *counts, KnTokenPair pair) {
    int64_t number = kn_interner_find(counts->pairs, KN_PAIR_KEY(pair));
    return number < 0 ? 0 : counts->counts.at[number];
}

static void uncount_pair_at(KnPairCounts *c, int32_t at) {
    Place *place = &c->places[at];
    c->counts.at[place->pair] -= place->weight;
    place->pair = NONE;
}

// x a b y becomes x ab y. Three pairs go and two come, or fewer at the end of a word.
static void merge_at(KnPairCounts *c, int32_t at, int32_t result) {
    Place *left = &c->places[at];
    int32_t right = left->next, before = left->previous, after = c->places[right].next;
    uncount_pair_at(c, at);
    left->id = result;
    left->next = after;
    if (before != NONE) {
        uncount_pair_at(c, before);
        count_pair_at(c, before);
    }
    if (after != NONE) {
        c->places[after].previous = at;
        uncount_pair_at(c, right);
        count_pair_at(c, at);
    }
}

// All of a chain is made in one pass from the left, so it is in order, and a a a becomes aa a.
void kn_merge_everywhere(KnPairCounts *counts, KnMerge merge) {
    int64_t number = kn_interner_find(counts->pairs, KN_PAIR_KEY(merge.pair));
    if (number < 0)
        return;
    const Sighting *chain = counts->sightings;
    for (int64_t s = counts->firsts.at[number]; counts->counts.at[number] > 0; s = chain[s].next)
        if (counts->places[chain[s].place].pair == number)
            merge_at(counts, chain[s].place, merge.result);
}

// An entry of a heap is two numbers from 0 to INT32_MAX. The smallest first one comes out first.
static int64_t entry_of(int64_t high, int64_t low) {
    return high << 32 | low;
}

static int64_t count_of_first_waiting(const KnPairCounts *c) {
    return KN_MAX_PAIR_COUNT - (c->waiting.at[0] >> 32);
}

// Queues a pair by the count that it has now. At 0 it is dropped, for it can never occur again.
static void enqueue(KnPairCounts *c, int64_t number) {
    int64_t count = c->counts.at[number];
    if (count == 0)
        return;
    if (count != c->level) {
        kn_heap_push(&c->waiting, entry_of(KN_MAX_PAIR_COUNT - count, number));
        return;
    }
    KnTokenPair pair;
    memcpy(&pair, kn_interner_key(c->pairs, number).at, sizeof pair);
    kn_heap_push(&c->leaders, entry_of(pair.left, pair.right));
}

// Once the leaders are used up, the next count that any pair waits under becomes the level. A pair
// that has since fallen below it waits again.
static bool find_leaders(KnPairCounts *c) {
    while (c->leaders.count == 0 && c->waiting.count > 0) {
        c->level = count_of_first_waiting(c);
        while (c->waiting.count > 0 && count_of_first_waiting(c) == c->level)
            enqueue(c, kn_heap_pop(&c->waiting) & INT32_MAX);
    }
    return c->leaders.count > 0;
}

// After the merge that makes a pair, its count can only fall. So no entry is too low, and it is
// enough to check the one that comes first.
int64_t kn_commonest_counted(KnPairCounts *counts, KnTokenPair *best) {
    while (counts->queued < counts->pairs->count)
        enqueue(counts, counts->queued++);
    while (find_leaders(counts)) {
        int64_t first = counts->leaders.at[0];
        *best = (KnTokenPair){(int32_t)(first >> 32), (int32_t)(first & INT32_MAX)};
        int64_t number = kn_interner_find(counts->pairs, KN_PAIR_KEY(*best));
        if (counts->counts.at[number] == counts->level)
            return counts->level;
        kn_heap_pop(&counts->leaders);
        enqueue(counts, number);
    }
    return 0;
}

void kn_learn_merges_incrementally(KnVocabulary *vocabulary, KnWord *words, int64_t word_count,
                                   int64_t size) {
    KnPairCounts *counts = kn_pair_counts_new(words, word_count);
    KnTokenPair pair = {0};
    while (vocabulary->tokens->count < size && kn_commonest_counted(counts, &pair) > 0)
        kn_merge_everywhere(counts, kn_join_pair(vocabulary, pair));
}
