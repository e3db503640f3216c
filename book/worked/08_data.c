#include "data.h"
#include "worked.h"

static KnDataset *numbered(int64_t length) {
    return kn_tensor_dataset(kn_arange(length), kn_arange(length));
}

static void listing(KnTable *table) {
    KnSplit split = kn_random_split(kn_table_dataset(table), 359, 0);
    KnTransforms steps = {.normalize = kn_channel_stats(split.train)};
    KnLoaderOptions options = {.batch_size = 128, .shuffle = true, .seed = 7};
    KnLoader *loader = kn_loader(kn_transformed(split.train, steps), options);
    KnBatch batch = kn_batch_at(loader, (KnPosition){.epoch = 3, .batch = 11});

    says("An epoch has %d batches, and this one is the last: its x is %s",
         (int)kn_loader_length(loader), kn_shape_text(batch.x->shape).text);
    HOLDS(kn_at(steps.normalize.std, KN_INDEX(0)) == 0); // the top left pixel
}

static void bytes(void) {
    double pixels = 28 * 28, size = (double)kn_dtype_size(KN_FLOAT32);
    says("%.0f MB becomes %.0f MB", 60000 * pixels / 1e6, 60000 * pixels * size / 1e6);
    says("the floats take %.1f MB", 128 * pixels * size / 1e6);
    says("`kn_random_mix(0)` is %d", (int)kn_random_mix(0));
}

// Every run of the obvious shuffle of three entries: its picks are the digits of `run` in base 3.
static void obvious_shuffle(void) {
    int runs[3][3] = {{0}}; // by the first two entries, which settle the third
    for (int run = 0; run < 27; run++) {
        int entries[] = {0, 1, 2};
        for (int place = 0, picks = run; place < 3; place++, picks /= 3) {
            int moved = entries[place];
            entries[place] = entries[picks % 3];
            entries[picks % 3] = moved;
        }
        runs[entries[0]][entries[1]]++;
    }
    int orders[28] = {0}; // by how many runs end in them
    for (int i = 0; i < 9; i++)
        orders[runs[i / 3][i % 3]]++;
    says("%d of them get 4 runs and %d get 5", orders[4], orders[5]);
}

static void subset(void) {
    KnTensor *chosen = kn_tensor((int64_t[]){7, 2, 5}, KN_SHAPE(3), KN_INT64);
    KnTensor *asked = kn_tensor((int64_t[]){2, 0}, KN_SHAPE(2), KN_INT64);
    KnBatch batch = kn_fetch(kn_subset(numbered(10), chosen), asked, (KnRandom){0});
    says("asks the source for (%s)", elements(batch.y, "%g", ", "));
}

static KnBatch fetch_offsets(const KnDataset *dataset, const KnTensor *indices, KnRandom random) {
    (void)dataset;
    return (KnBatch){kn_raw_clone(indices), kn_tensor(&random.offset, KN_SCALAR, KN_INT64)};
}

static void positions(void) {
    KnDataset *dataset = numbered(10);
    dataset->fetch = fetch_offsets;
    KnLoader *loader = kn_loader(dataset, (KnLoaderOptions){.batch_size = 4});
    double offset = kn_item(kn_batch_at(loader, (KnPosition){.batch = 1}).y);
    says("at offset %g, so its third example uses draw %g + 2 = %g", offset, offset, offset + 2);
    kn_loader_seek(loader, (KnPosition){.batch = 1});
    for (int i = 0; i < 3; i++) {
        KnPosition from = loader->position;
        KnBatch batch;
        bool more = kn_next_batch(loader, &batch);
        says("| (%d, %d) | %s | (%d, %d) |", (int)from.epoch, (int)from.batch,
             more ? kn_scope_format("true, batch %d", (int)from.batch) : "false",
             (int)loader->position.epoch, (int)loader->position.batch);
    }
}

static KnTensor *take_in(KnTensor *moments, float a, float b) {
    kn_launch_moments(moments, kn_tensor((float[]){a, b}, KN_SHAPE(1, 1, 2), KN_FLOAT32));
    return moments;
}

static void merging(void) {
    KnTensor *a = take_in(kn_full(KN_SHAPE(1, 3), 0, KN_FLOAT64, KN_CPU), 1, 3);
    KnTensor *b = take_in(kn_full_like(a, 0), 5, 7);
    says("have (%s), and 5, 7 have (%s)", elements(a, "%g", ", "), elements(b, "%g", ", "));
    const KnMoments *both = kn_data(take_in(a, 5, 7));
    says("mean %g and squares 2 + 2 + 16 × 2 × 2 / 4 = %g", both->mean, both->squares);
}

// The crop that has 7 in the middle is the one in the chapter. Some seed draws it.
static void crop(void) {
    KnTensor *x = kn_tensor((float[]){1, 2, 3, 4, 5, 6, 7, 8, 9}, KN_SHAPE(1, 1, 3, 3), KN_FLOAT32);
    KnTensor *out = x;
    for (uint64_t seed = 0; seed < 1000 && kn_at(out, KN_INDEX(0, 0, 1, 1)) != 7; seed++)
        out = kn_random_crop(x, 1, (KnRandom){.seed = seed});
    says("row by row, is (%s)", elements(out, "%g", ", "));
}

void work(void) {
    KnError error;
    KnTable *table = kn_read_csv("datasets/digits.csv", (KnCsvOptions){0}, &error);
    kn_require(table, "worked", "%s", error.message);
    listing(table);
    bytes();
    obvious_shuffle();
    subset();
    positions();
    merging();
    crop();
}
