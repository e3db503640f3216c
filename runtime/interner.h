/// A hash table that numbers its keys 0, 1, 2... in the order in which they first came.
///
///     KnInterner *words = kn_interner_new();
///     kn_intern(words, kn_span("to"));   // 0
///     kn_intern(words, kn_span("be"));   // 1
///     kn_intern(words, kn_span("to"));   // 0 again
///
/// A key is any bytes. To attach values, keep an array with an entry for each number.
#pragma once

#include "ints.h"
#include "object.h"
#include "span.h"

/// A counted object (object.h). Only `count` is for reading.
typedef struct {
    KnObject object;
    int64_t count;
    char *bytes;    ///< the keys, end to end
    KnInts starts;  ///< where each key starts in `bytes`, then where the last one ends
    int32_t *slots; ///< a key's number plus 1, or 0; at most half are taken
    int64_t byte_capacity, slot_count;
} KnInterner;

KnInterner *kn_interner_new(void);

/// The key's number. A new key is copied, and gets the old `count`.
int64_t kn_intern(KnInterner *interner, KnByteSpan key);

/// The key's number, or -1.
int64_t kn_interner_find(const KnInterner *interner, KnByteSpan key);

/// The key with this number, valid until the next new key. It is not aligned, so memcpy a struct
/// out of it. Fails if there is none.
KnByteSpan kn_interner_key(const KnInterner *interner, int64_t number);
