/// Datasets: numbered examples that are fetched a batch at a time. Include data.h.
///
/// A kind of dataset is a struct that starts with a KnDataset, and a function that fetches:
///
///     typedef struct { KnDataset base; KnTensor *text; } Windows;
///
///     Windows *windows = kn_object_new(sizeof *windows, destroy_windows);
///     windows->base.length = ...;
///     windows->base.fetch = fetch_windows;   // casts its first argument back to Windows
///     return &windows->base;
#pragma once

#include "kernels.h"

/// Some examples, stacked along dimension 0: the inputs, and the answers that go with them.
typedef struct {
    KnTensor *x, *y;
} KnBatch;

typedef struct KnDataset KnDataset;

/// Returns the examples at `indices`, in that order, in the innermost scope, where it may leave its
/// temporaries too. `indices` is a contiguous int64 vector on the CPU, with every entry in range.
///
/// Whatever is random about the batch's example i depends only on random.seed and on
/// random.offset + i. So part of a batch can be fetched alone, and comes out the same.
typedef KnBatch KnFetch(const KnDataset *dataset, const KnTensor *indices, KnRandom random);

/// A counted object (runtime/object.h). It does not change once it is made.
struct KnDataset {
    KnObject object;
    int64_t length; ///< the examples are numbered from 0 to length - 1
    KnFetch *fetch; ///< call it through kn_fetch
};

// Exercise: fetch

/// Fails, naming `op`, unless `indices` is an int64 vector on the CPU whose entries are all from 0
/// to length - 1. An entry that is not appears in the message.
void kn_require_indices(const char *op, const KnTensor *indices, int64_t length);

/// kn_scope_return for a batch: closes `scope`, and hands both tensors to the scope around it.
KnBatch kn_scope_return_batch(KnScope scope, KnBatch batch);

/// What dataset->fetch returns for these indices and `random`, with its temporaries freed.
///
/// `indices` may have any stride, repeat an entry or be empty. Fails as kn_require_indices does.
KnBatch kn_fetch(const KnDataset *dataset, const KnTensor *indices, KnRandom random);

// Exercise: tensors

/// The dataset whose example i is x[i] and y[i]. Like TensorDataset. It copies neither tensor,
/// and the two may be on different devices.
///
/// A batch is new row-major tensors, each on the device and of the dtype of its source, with one
/// exception. A uint8 x holds pixels, and is fetched as float32 divided by 255.
///
/// Fails, with both shapes in the message, if either is a scalar or their first sizes differ.
KnDataset *kn_tensor_dataset(KnTensor *x, KnTensor *y);

// Exercise: shuffle

/// Another stream of draws, at the same offset. Its seed is a function of random.seed and `key`.
///
/// Its draws are unrelated to those of `random`, and to those of a fork with any other seed, key or
/// chain of keys: neither the same, nor the same a few places later.
///
/// Fails, with `key` in the message, if that is negative.
KnRandom kn_random_fork(KnRandom random, int64_t key);

/// 0 to n - 1 as an int64 vector on the CPU, with every order equally likely. Like torch.randperm.
///
/// It is a function of n and `random`, and takes time in proportion to n. Fails if n < 0.
KnTensor *kn_randperm(int64_t n, KnRandom random);

// Exercise: split

/// The dataset whose example i is example indices[i] of `source`. Like Subset.
///
/// It copies no examples, but it does copy `indices`, so the caller may change them afterwards. A
/// fetch passes `random` on as it is. Fails at once, as kn_require_indices does.
KnDataset *kn_subset(KnDataset *source, const KnTensor *indices);

typedef struct {
    KnDataset *train, *held_out;
} KnSplit;

/// Two subsets that share no example and leave none out, with `n_held_out` examples in the second.
/// Like random_split. Every choice is equally likely, and is a function of the sizes and `seed`.
///
/// Fails, with n_held_out in the message, unless it is from 0 to source->length.
KnSplit kn_random_split(KnDataset *source, int64_t n_held_out, uint64_t seed);
