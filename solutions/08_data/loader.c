#include "loader.h"

static void destroy_loader(void *object) {
    KnLoader *loader = object;
    kn_release(loader->dataset);
    kn_release(loader->order);
    kn_release(loader->prefetcher);
}

KnLoader *kn_loader(KnDataset *dataset, KnLoaderOptions options) {
    kn_require(options.batch_size >= 0, "loader", "batch_size is %lld, expected 1 or more",
               (long long)options.batch_size);
    KnLoader *loader = kn_object_new(sizeof *loader, destroy_loader);
    loader->dataset = kn_retain(dataset);
    loader->options = options;
    if (options.batch_size == 0)
        loader->options.batch_size = 1;
    return loader;
}

int64_t kn_loader_length(const KnLoader *loader) {
    int64_t length = loader->dataset->length, size = loader->options.batch_size;
    bool short_batch = length % size != 0 && !loader->options.drop_last;
    return length / size + short_batch;
}

// Each epoch has a stream for each of these.
typedef enum { FOR_ORDER, FOR_EXAMPLES } Purpose;

static KnRandom stream(const KnLoader *loader, int64_t epoch, Purpose purpose) {
    KnRandom root = {.seed = loader->options.seed};
    return kn_random_fork(kn_random_fork(root, epoch), purpose);
}

// The order is only a cache: it can be made again from the seed and the epoch.
static const KnTensor *order_of(KnLoader *loader, int64_t epoch) {
    if (loader->order && loader->order_epoch == epoch)
        return loader->order;
    int64_t n = loader->dataset->length;
    kn_release(loader->order);
    loader->order = kn_retain(
        loader->options.shuffle ? kn_randperm(n, stream(loader, epoch, FOR_ORDER)) : kn_arange(n));
    loader->order_epoch = epoch;
    return loader->order;
}

static void require_position(const char *op, KnPosition position, int64_t last_batch) {
    kn_require(position.epoch >= 0 && position.batch >= 0 && position.batch <= last_batch, op,
               "got batch %lld of epoch %lld, expected batch 0 to %lld of epoch 0 or later",
               (long long)position.batch, (long long)position.epoch, (long long)last_batch);
}

KnBatch kn_batch_at(KnLoader *loader, KnPosition position) {
    require_position("batch_at", position, kn_loader_length(loader) - 1);
    KnScope scope = kn_scope_open();
    int64_t size = loader->options.batch_size, first = position.batch * size;
    KnTensor *indices = kn_raw_slice(order_of(loader, position.epoch), 0, first, first + size, 1);
    KnRandom random = stream(loader, position.epoch, FOR_EXAMPLES);
    random.offset = (uint64_t)first;
    KnBatch batch = kn_fetch(loader->dataset, indices, random);
    batch.x = kn_raw_to(batch.x, loader->options.device);
    batch.y = kn_raw_to(batch.y, loader->options.device);
    return kn_scope_return_batch(scope, batch);
}

bool kn_next_batch(KnLoader *loader, KnBatch *batch) {
    if (loader->position.batch == kn_loader_length(loader)) {
        loader->position = (KnPosition){.epoch = loader->position.epoch + 1};
        return false;
    }
    KnPrefetcher *ahead = loader->prefetcher;
    *batch = ahead ? ahead->take(ahead, loader->position) : kn_batch_at(loader, loader->position);
    loader->position.batch++;
    return true;
}

void kn_loader_seek(KnLoader *loader, KnPosition position) {
    require_position("loader_seek", position, kn_loader_length(loader));
    loader->position = position;
}
