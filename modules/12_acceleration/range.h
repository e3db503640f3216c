/// Given: a range of items, and the data and views of tensors that threads work on.
#pragma once

#include "simd.h"
#include "tensor.h"

/// From `begin` up to, but not including, `end`.
typedef struct {
    int64_t begin, end;
} KnRange;

KN_INLINE int64_t kn_length(KnRange range) {
    return range.end - range.begin;
}

/// kn_data of a tensor that may be absent, such as a bias. NULL gives NULL.
KN_INLINE void *kn_data_or_null(const KnTensor *t) {
    return t ? kn_data(t) : NULL;
}

/// Room for a slice. It has a storage of its own that borrows the same bytes, so a kernel
/// may retain it or launch on it while other threads do likewise. It lasts to the end of the block.
typedef struct {
    KnTensor tensor;
    KnStorage storage;
} KnSlice;

/// A view of the whole of t, in `room`. NULL gives NULL.
KN_INLINE KnTensor *kn_whole_slice(KnSlice *room, const KnTensor *t) {
    if (!t)
        return NULL;
    KnObject owned = {.references = 1};
    room->storage = (KnStorage){owned, t->storage->data, t->storage->bytes, .device = KN_CPU};
    room->tensor =
        (KnTensor){owned, &room->storage, t->dtype, KN_CPU, t->shape, .offset = t->offset};
    memcpy(room->tensor.strides, t->strides, sizeof t->strides);
    return &room->tensor;
}

/// Fresh room. A plain {0} would draw a warning from GCC inside another initialiser.
#define KN_ROOM (&(KnSlice){.tensor.offset = 0})

/// For a tensor that every thread passes to a kernel uncut, such as a norm's weight.
#define KN_WHOLE(t) kn_whole_slice(KN_ROOM, t)
