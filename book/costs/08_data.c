#include <time.h>

#include "costs.h"
#include "data.h"
#include "option.h"

// Noise with the shape of Fashion-MNIST: the work does not depend on what the pictures show.
static KnDataset *pictures(void) {
    KnTensor *x = kn_empty(KN_SHAPE(60000, 1, 28, 28), KN_UINT8, KN_CPU);
    uint8_t *pixels = kn_data(x);
    for (int64_t i = 0, n = kn_numel(x->shape); i < n; i++)
        pixels[i] = (uint8_t)kn_random_bits((KnRandom){0}, i);
    return kn_tensor_dataset(x, kn_full(KN_SHAPE(60000), 0, KN_INT64, KN_CPU));
}

// Goes through whole epochs, so that the pixels come from memory and shuffling is paid for.
static void measure_batches(const char *label, KnDataset *dataset, KnTransforms transforms) {
    KnLoaderOptions options = {.batch_size = 128, .shuffle = true, .drop_last = true};
    KnLoader *loader = kn_loader(kn_transformed(dataset, transforms), options);
    KnBatch batch;
    kn_next_batch(loader, &batch);
    MEASURE(label, while (!kn_next_batch(loader, &batch)){});
}

typedef struct {
    KnDataset base;
    const KnDataset *source; // borrowed
} SlowDisk;

static KnBatch fetch_slowly(const KnDataset *dataset, const KnTensor *indices, KnRandom random) {
    nanosleep(&(struct timespec){.tv_nsec = 500000}, NULL);
    return kn_fetch(((const SlowDisk *)dataset)->source, indices, random);
}

static KnDataset *on_slow_disk(const KnDataset *source) {
    SlowDisk *disk = kn_object_new(sizeof *disk, NULL);
    disk->base.length = source->length;
    disk->base.fetch = fetch_slowly;
    disk->source = source;
    return &disk->base;
}

// One layer's product stands for the training.
static void take_step(KnLoader *loader, const KnTensor *weights) {
    KnBatch batch;
    while (!kn_next_batch(loader, &batch)) {
    }
    kn_raw_matmul(kn_raw_reshape(batch.x, KN_SHAPE(128, -1)), weights);
}

// Twenty steps at a time, so that a full queue cannot pass for speed.
static void measure_steps(const char *label, KnDataset *dataset) {
    KnScope scope = kn_scope_open();
    KnLoaderOptions options = {.batch_size = 128, .shuffle = true, .drop_last = true};
    KnLoader *loader = kn_loader(dataset, options);
    KnTensor *weights = kn_ones(KN_SHAPE(784, 64));
    for (int prefetching = 0; prefetching < 2; prefetching++) {
        if (prefetching)
            kn_prefetch(loader, 2);
        const char *line =
            kn_scope_format("20 steps, %s%s", label, prefetching ? ", prefetched" : "");
        MEASURE(
            line, for (int i = 0; i < 20; i++) {
                KnScope step = kn_scope_open();
                take_step(loader, weights);
                kn_scope_close(step);
            });
    }
    kn_scope_close(scope);
}

int main(void) {
    KnDataset *dataset = pictures();
    KnChannelStats stats = kn_channel_stats(dataset);
    MEASURE("shuffle 60,000", kn_randperm(60000, (KnRandom){0}));
    MEASURE("split", kn_random_split(dataset, 10000, 0));
    MEASURE("channel statistics", kn_channel_stats(dataset));
    measure_batches("a batch of 128", dataset, (KnTransforms){0});
    measure_batches("normalised", dataset, (KnTransforms){.normalize = stats});
    KnTransforms all = {.crop_padding = 2, .flip = true, .normalize = stats};
    measure_batches("cropped, flipped, normalised", dataset, all);
    if (!kn_option_stretch())
        return 0;
    measure_steps("from memory", kn_transformed(dataset, all));
    measure_steps("from a slow disk", kn_transformed(on_slow_disk(dataset), all));
}
