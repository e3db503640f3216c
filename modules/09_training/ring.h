/// Stretch: operations in which all the ranks of a world (runtime/world.h) take part. Include
/// training.h.
///
///     kn_all_reduce(world, gradient, count);   // now every rank has the sum of them all
///
/// Every rank makes the same calls in the same order, with the same counts, which may be 0. The
/// ranks stand in a ring: each sends only to the next, (rank + 1) % size, and receives only from
/// the one before. A world of one rank sends nothing.
#pragma once

#include "tensor.h"
#include "world.h"

// Exercise: reduce_scatter

/// The items from `start` to start + count - 1.
typedef struct {
    int64_t start, count;
} KnPart;

/// Part `number`, from 0, of `count` items that are cut in order into `parts` parts. The first
/// count % parts of them are one item longer than the rest. Like torch.tensor_split.
KnPart kn_part(int64_t count, int number, int parts);

/// Leaves in part number world->rank of `values` the sum of that part over all the ranks, added in
/// any order. The other parts may then hold anything. Like MPI_Reduce_scatter.
///
/// Each rank sends size - 1 messages of one part each, and needs room for one more part at most.
void kn_reduce_scatter(const KnWorld *world, float *values, int64_t count);

// Exercise: all_reduce

/// Copies part number r of rank r's `values` to the same place on every other rank, for every r.
/// Like MPI_Allgatherv. Each rank sends size - 1 messages of one part each, and allocates nothing.
void kn_all_gather(const KnWorld *world, float *values, int64_t count);

/// Replaces `values` with their sum over all the ranks, to the same bits on each. Like
/// torch.distributed.all_reduce. It sends and allocates no more than the two functions above.
void kn_all_reduce(const KnWorld *world, float *values, int64_t count);

// Exercise: broadcast

/// Copies rank 0's bytes over those of every other rank. No rank sends more than one message.
void kn_broadcast(const KnWorld *world, void *data, size_t bytes);

/// Likewise for the elements of a tensor, which has one shape and dtype on all the ranks, but any
/// device and strides. It is not an expanded view. Like torch.distributed.broadcast from rank 0.
void kn_broadcast_tensor(const KnWorld *world, KnTensor *t);
