#include "costs.h"
#include "data.h"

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

int main(void) {
    KnDataset *dataset = pictures();
    KnChannelStats stats = kn_channel_stats(dataset);
    MEASURE("shuffle 60,000", kn_randperm(60000, (KnRandom){0}));
    MEASURE("split", kn_random_split(dataset, 10000, 0));
    MEASURE("channel statistics", kn_channel_stats(dataset));
    measure_batches("a batch of 128", dataset, (KnTransforms){0});
    measure_batches("normalised", dataset, (KnTransforms){.normalize = stats});
    measure_batches("cropped, flipped, normalised", dataset,
                    (KnTransforms){.crop_padding = 2, .flip = true, .normalize = stats});
}
