/// Module 08: data. The chapter is book/08_data.md.
///
///     KnDataset *all = kn_read_dataset("images.gz", "labels.gz", 10, &error);
///     KnSplit split = kn_random_split(all, all->length / 5, seed);
///     KnTransforms transforms = {.flip = true, .normalize = kn_channel_stats(split.train)};
///     KnLoader *loader = kn_loader(kn_transformed(split.train, transforms),
///                                  (KnLoaderOptions){.batch_size = 128, .shuffle = true});
///
/// The rules at the top of tensor.h hold, and:
///   - Nothing here reads or moves the default generator. Every random choice is a function of a
///     seed or a KnRandom that the caller passes.
///   - Nothing here records gradients.
///   - A dataset or a loader belongs to the caller's innermost scope, and retains what it needs.
#pragma once

#include "dataset.h"

#include "loader.h"

#include "transforms.h"

#include "files.h"

#include "prefetch.h"
