// Yours to write. loader.h says what each function must do,
// and `make check MODULE=08` grades them.
#include "loader.h"

// Exercise: loader

KnLoader *kn_loader(KnDataset *dataset, KnLoaderOptions options) {
    kn_todo("kn_loader");
}

int64_t kn_loader_length(const KnLoader *loader) {
    kn_todo("kn_loader_length");
}

// Exercise: batches

KnBatch kn_batch_at(KnLoader *loader, KnPosition position) {
    kn_todo("kn_batch_at");
}

// Exercise: resume

bool kn_next_batch(KnLoader *loader, KnBatch *batch) {
    kn_todo("kn_next_batch");
}

void kn_loader_seek(KnLoader *loader, KnPosition position) {
    kn_todo("kn_loader_seek");
}
