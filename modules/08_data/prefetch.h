/// Stretch: a thread that makes the next batches while the caller trains on this one. Include
/// data.h.
///
///     KnLoader *loader = kn_loader(dataset, options);
///     kn_prefetch(loader, 2);   // kn_next_batch gives what it would have, only sooner
#pragma once

#include "loader.h"

// Exercise: queue

/// Batches on their way between threads, first in and first out. A counted object, whose struct is
/// yours to define. Any number of threads may use one at once, and one that waits uses no CPU time.
typedef struct KnQueue KnQueue;

/// An open, empty queue with room for `capacity` batches. Its destructor releases those that are
/// still in it. Fails, with `capacity` in the message, unless that is 1 or more.
KnQueue *kn_queue_new(int capacity);

/// Waits for room, adds the batch with both its tensors retained, and returns true. If the queue is
/// closed, or is closed during the wait, it adds nothing and returns false.
bool kn_queue_put(KnQueue *queue, KnBatch batch);

/// Waits for a batch, moves the oldest to `*batch` and into the caller's innermost scope, and
/// returns true. Once the queue is both closed and empty, it leaves `*batch` and returns false.
bool kn_queue_take(KnQueue *queue, KnBatch *batch);

/// Closes the queue for good, and so ends every wait on it. It may be closed already.
void kn_queue_close(KnQueue *queue);

// Exercise: prefetch

/// Sets loader->prefetcher, in place of any that it had. Like a DataLoader with one worker and a
/// prefetch_factor of `depth`. Fails, with `depth` in the message, unless that is 1 or more.
///
/// Its `take` returns the same bits as kn_batch_at, on the loader's device, for any position:
///   - The first call starts a thread, which fetches from that position on, from one epoch into the
///     next. It gets `depth` batches ahead of those that were taken, and at most one more.
///   - While the calls ask for the positions in turn, each batch is fetched once. Any other
///     position, as after kn_loader_seek, stops the thread, drops its batches and starts again.
///   - The thread is stopped and waited for when the loader goes. It holds no reference to that.
///
/// A GPU is for one thread, so the thread keeps its batches on the CPU, and `take` moves them. It
/// runs its kernels after kn_set_num_threads(1), which is per thread, to leave the cores to
/// training. The dataset must lie on the CPU, and be safe to fetch from on two threads at once, as
/// all of this module's are.
void kn_prefetch(KnLoader *loader, int depth);
