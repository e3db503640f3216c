/// Loaders: a dataset, dealt out in batches, one epoch after another. Include data.h.
///
/// A batch belongs to the innermost scope, so open the step's scope before asking for it:
///
///     for (bool more = true; more;) {   // one epoch
///         KnScope step = kn_scope_open();
///         KnBatch batch;
///         more = kn_next_batch(loader, &batch);
///         if (more)
///             train_on(batch);
///         kn_scope_close(step);
///     }
#pragma once

#include "dataset.h"

typedef struct {
    int64_t batch_size; ///< 0 means 1, as in PyTorch; it may be as large as INT64_MAX
    bool shuffle;       ///< a new order for each epoch, in place of 0, 1, 2, ...
    bool drop_last;     ///< leave out an epoch's last batch if it is short
    uint64_t seed;      ///< decides the orders and the dataset's random draws
    KnDevice device;    ///< where the batches go
} KnLoaderOptions;

/// Batch number `batch` of epoch number `epoch`. Both count from 0.
typedef struct {
    int64_t epoch, batch;
} KnPosition;

typedef struct KnPrefetcher KnPrefetcher;

/// A counted object that has batches ready before they are asked for. prefetch.h makes one.
struct KnPrefetcher {
    KnObject object;
    KnBatch (*take)(KnPrefetcher *self, KnPosition position); ///< stands in for kn_batch_at
};

/// A counted object, for one thread at a time. Any number of loaders may share a dataset.
typedef struct {
    KnObject object;
    KnDataset *dataset;       ///< retained
    KnLoaderOptions options;  ///< as they were passed, but batch_size is at least 1
    KnPosition position;      ///< of the next batch: all that a checkpoint has to save
    KnPrefetcher *prefetcher; ///< NULL at first; retained, so the destructor releases it

    // For your functions to use as they see fit, to save shuffling again for every batch.
    KnTensor *order;
    int64_t order_epoch;
} KnLoader;

// Exercise: loader

/// A loader at position (0, 0). Like DataLoader. It fetches nothing yet.
///
/// Fails, with batch_size in the message, if that is negative.
KnLoader *kn_loader(KnDataset *dataset, KnLoaderOptions options);

/// The number of batches in an epoch, which may be 0. Like len(loader).
int64_t kn_loader_length(const KnLoader *loader);

// Exercise: batches

/// The batch at `position`, on the loader's device, from one call of kn_fetch. It leaves
/// loader->position alone, and nothing but the batch in the caller's scope.
///
/// An epoch lines all the examples up, and batch b is those from place b * batch_size on. A
/// shuffled order is drawn from one stream, and kn_fetch gets another, shuffled or not. The seeds
/// of both are functions of options.seed and the epoch, unrelated to each other and to those of any
/// other seed or epoch. The offset for kn_fetch is the place of the batch's first example. So what
/// comes at each place depends neither on earlier calls nor on the batch size.
///
/// Calls that stay within one epoch shuffle only once. Fails unless the epoch is 0 or more and the
/// batch is from 0 to kn_loader_length - 1.
KnBatch kn_batch_at(KnLoader *loader, KnPosition position);

// Exercise: resume

/// Sets `*batch` to the batch at loader->position, adds 1 to position.batch and returns true. The
/// batch comes from the loader's prefetcher if it has one, and otherwise from kn_batch_at.
///
/// If the epoch has none left, it moves to batch 0 of the next epoch and returns false.
/// It then leaves `*batch` alone.
bool kn_next_batch(KnLoader *loader, KnBatch *batch);

/// Sets loader->position, and fetches nothing. From there on, the loader gives the same bits as any
/// other with this dataset and these options that stood there.
///
/// Fails unless the epoch is 0 or more and the batch is from 0 to kn_loader_length, which is where
/// a loader stands after an epoch's last batch.
void kn_loader_seek(KnLoader *loader, KnPosition position);
