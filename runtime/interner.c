#include "interner.h"

#include "error.h"
#include "memory.h"

static void destroy_interner(void *object) {
    KnInterner *interner = object;
    kn_free(interner->bytes);
    kn_free(interner->starts.at);
    kn_free(interner->slots);
}

KnInterner *kn_interner_new(void) {
    KnInterner *interner = kn_object_new(sizeof *interner, destroy_interner);
    interner->byte_capacity = interner->slot_count = 64;
    interner->bytes = kn_alloc(interner->byte_capacity);
    interner->slots = kn_alloc_zeroed(interner->slot_count * sizeof *interner->slots);
    kn_ints_push(&interner->starts, 0);
    return interner;
}

static KnByteSpan key_of(const KnInterner *interner, int64_t number) {
    const int64_t *start = interner->starts.at + number;
    return (KnByteSpan){interner->bytes + start[0], start[1] - start[0]};
}

KnByteSpan kn_interner_key(const KnInterner *interner, int64_t number) {
    kn_require(number >= 0 && number < interner->count, "interner_key",
               "there is no key %lld among %lld", (long long)number, (long long)interner->count);
    return key_of(interner, number);
}

// A product carries each bit upwards, and the shift brings the top half back down.
static uint64_t mix(uint64_t bits) {
    bits *= 0x9e3779b97f4a7c15;
    return bits ^ bits >> 32;
}

static uint64_t hash_of(KnByteSpan key) {
    uint64_t hash = key.size, word;
    int64_t at = 0;
    for (; at + 8 <= key.size; at += 8) {
        memcpy(&word, key.at + at, 8);
        hash = mix(hash ^ word);
    }
    for (; at < key.size; at++)
        hash = mix(hash ^ (uint8_t)key.at[at]);
    return mix(hash);
}

// The slot that holds the key, or the free one where it would go.
static int32_t *slot_for(const KnInterner *interner, KnByteSpan key) {
    for (uint64_t i = hash_of(key);; i++) {
        int32_t *slot = &interner->slots[i & (interner->slot_count - 1)];
        if (!*slot || kn_span_equal(key_of(interner, *slot - 1), key))
            return slot;
    }
}

int64_t kn_interner_find(const KnInterner *interner, KnByteSpan key) {
    return *slot_for(interner, key) - 1;
}

static void double_slots(KnInterner *interner) {
    kn_require(interner->count < 1 << 30, "intern", "more than 2^30 keys");
    kn_free(interner->slots);
    interner->slot_count *= 2;
    interner->slots = kn_alloc_zeroed(interner->slot_count * sizeof *interner->slots);
    for (int32_t number = 0; number < interner->count; number++)
        *slot_for(interner, key_of(interner, number)) = number + 1;
}

// The key may be a part of an earlier one, so the old bytes go last.
static void append_key(KnInterner *interner, KnByteSpan key) {
    int64_t used = interner->starts.at[interner->count];
    char *old = NULL;
    if (used + key.size > interner->byte_capacity) {
        old = interner->bytes;
        interner->byte_capacity = 2 * (used + key.size);
        interner->bytes = memcpy(kn_alloc(interner->byte_capacity), old, used);
    }
    memcpy(interner->bytes + used, key.at, key.size);
    kn_ints_push(&interner->starts, used + key.size);
    kn_free(old);
}

int64_t kn_intern(KnInterner *interner, KnByteSpan key) {
    int32_t *slot = slot_for(interner, key);
    if (*slot)
        return *slot - 1;
    append_key(interner, key);
    *slot = (int32_t)++interner->count;
    if (2 * interner->count > interner->slot_count)
        double_slots(interner);
    return interner->count - 1;
}
