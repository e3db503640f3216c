// Yours to write. dataset.h says what each function must do,
// and `make check MODULE=08` grades them.
#include "dataset.h"

// Exercise: fetch

void kn_require_indices(const char *op, const KnTensor *indices, int64_t length) {
    kn_todo("kn_require_indices");
}

KnBatch kn_scope_return_batch(KnScope scope, KnBatch batch) {
    kn_todo("kn_scope_return_batch");
}

KnBatch kn_fetch(const KnDataset *dataset, const KnTensor *indices, KnRandom random) {
    kn_todo("kn_fetch");
}

// Exercise: tensors

KnDataset *kn_tensor_dataset(KnTensor *x, KnTensor *y) {
    kn_todo("kn_tensor_dataset");
}

// Exercise: shuffle

KnRandom kn_random_fork(KnRandom random, int64_t key) {
    kn_todo("kn_random_fork");
}

KnTensor *kn_randperm(int64_t n, KnRandom random) {
    kn_todo("kn_randperm");
}

// Exercise: split

KnDataset *kn_subset(KnDataset *source, const KnTensor *indices) {
    kn_todo("kn_subset");
}

KnSplit kn_random_split(KnDataset *source, int64_t n_held_out, uint64_t seed) {
    kn_todo("kn_random_split");
}
