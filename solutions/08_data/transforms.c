#include "transforms.h"

// A contiguous batch is `examples` times `channels` planes, each of `plane` neighbouring values.
typedef struct {
    int64_t examples, channels, plane;
} Planes;

static Planes planes_of(const KnTensor *x) {
    Planes planes = {.examples = x->shape.size[0], .channels = x->shape.size[1], .plane = 1};
    for (int d = 2; d < x->shape.ndim; d++)
        planes.plane *= x->shape.size[d];
    return planes;
}

// Two passes, so that the squares are of small differences and nothing large has to cancel.
static KnMoments moments_of(const float *values, int64_t n) {
    double count = 0, sum = 0, squares = 0;
#pragma omp simd reduction(+ : count, sum)
    for (int64_t i = 0; i < n; i++) {
        count += isnan(values[i]) ? 0.0F : 1.0F;
        sum += isnan(values[i]) ? 0.0F : values[i];
    }
    double mean = count > 0 ? sum / count : 0;
#pragma omp simd reduction(+ : squares)
    for (int64_t i = 0; i < n; i++) {
        double deviation = values[i] - mean;
        squares += isnan(deviation) ? 0 : deviation * deviation;
    }
    return (KnMoments){count, mean, squares};
}

static void merge(KnMoments *total, KnMoments part) {
    if (part.count == 0)
        return;
    double gap = part.mean - total->mean, share = part.count / (total->count + part.count);
    total->squares += part.squares + gap * gap * total->count * share;
    total->mean += gap * share;
    total->count += part.count;
}

void kn_moments_cpu(KnTensor *moments, const KnTensor *x) {
    KnMoments *totals = kn_data(moments);
    const float *values = kn_data(x);
    Planes planes = planes_of(x);
    for (int64_t i = 0; i < planes.examples; i++)
        for (int64_t c = 0; c < planes.channels; c++, values += planes.plane)
            merge(&totals[c], moments_of(values, planes.plane));
}

static void require_channels(const char *op, const KnTensor *x) {
    kn_require_dtype(op, "x", x->dtype, KN_FLOAT32);
    kn_require(x->shape.ndim >= 2, op, "x has shape %s, expected (N, C, ...)",
               kn_shape_text(x->shape).text);
}

// The first batch shows how many channels there are. The result is (C, 3), on the CPU.
static KnTensor *moments_over(KnDataset *dataset) {
    KnScope pass = kn_scope_open();
    KnLoader *loader = kn_loader(dataset, (KnLoaderOptions){.batch_size = 256});
    KnTensor *moments = NULL;
    for (int64_t b = 0; b < kn_loader_length(loader); b++) {
        KnScope scope = kn_scope_open();
        KnTensor *x = kn_batch_at(loader, (KnPosition){.batch = b}).x;
        require_channels("channel_stats", x);
        if (b == 0)
            moments = kn_full(KN_SHAPE(x->shape.size[1], 3), 0, KN_FLOAT64, KN_CPU);
        kn_launch_moments(moments, kn_raw_contiguous(x));
        kn_scope_return(scope, b == 0 ? moments : NULL);
    }
    return kn_scope_return(pass, moments);
}

KnChannelStats kn_channel_stats(KnDataset *dataset) {
    kn_require(dataset->length > 0, "channel_stats", "the dataset is empty");
    KnTensor *moments = moments_over(dataset);
    KnShape shape = KN_SHAPE(moments->shape.size[0]);
    KnChannelStats stats = {kn_zeros(shape), kn_zeros(shape)};
    const KnMoments *totals = kn_data(moments);
    float *mean = kn_data(stats.mean), *std = kn_data(stats.std);
    for (int64_t c = 0; c < shape.size[0]; c++) {
        mean[c] = (float)totals[c].mean;
        std[c] = totals[c].count > 0 ? (float)sqrt(totals[c].squares / totals[c].count) : 0;
    }
    return stats;
}

static void normalize_plane(float *out, const float *x, int64_t n, float mean, float std) {
    float divisor = std == 0 ? 1 : std;
    for (int64_t i = 0; i < n; i++)
        out[i] = ((isnan(x[i]) ? mean : x[i]) - mean) / divisor;
}

void kn_normalize_cpu(KnTensor *out, const KnTensor *x, const KnTensor *mean, const KnTensor *std) {
    float *to = kn_data(out);
    const float *from = kn_data(x), *means = kn_data(mean), *stds = kn_data(std);
    Planes planes = planes_of(x);
    for (int64_t i = 0, at = 0; i < planes.examples; i++)
        for (int64_t c = 0; c < planes.channels; c++, at += planes.plane)
            normalize_plane(to + at, from + at, planes.plane, means[c], stds[c]);
}

// A statistic as the kernel needs it.
static KnTensor *per_channel(const char *name, const KnTensor *statistic, const KnTensor *x) {
    kn_require_dtype("normalize", name, statistic->dtype, KN_FLOAT32);
    kn_require_shape("normalize", name, statistic->shape, KN_SHAPE(x->shape.size[1]));
    return kn_raw_contiguous(kn_raw_to(statistic, x->device));
}

KnTensor *kn_normalize(const KnTensor *x, KnChannelStats stats) {
    require_channels("normalize", x);
    KnScope scope = kn_scope_open();
    KnTensor *mean = per_channel("mean", stats.mean, x), *std = per_channel("std", stats.std, x);
    KnTensor *out = kn_empty_like(x);
    kn_launch_normalize(out, kn_raw_contiguous(x), mean, std);
    return kn_scope_return(scope, out);
}

static void require_images(const char *op, const KnTensor *x) {
    kn_require_dtype(op, "x", x->dtype, KN_FLOAT32);
    kn_require(x->shape.ndim == 4, op, "x has shape %s, expected (N, C, H, W)",
               kn_shape_text(x->shape).text);
}

static void mirror_rows(float *restrict out, const float *x, int64_t rows, int64_t width) {
    for (int64_t row = 0; row < rows; row++, out += width, x += width)
        for (int64_t w = 0; w < width; w++)
            out[w] = x[width - 1 - w];
}

void kn_random_flip_cpu(KnTensor *out, const KnTensor *x, KnRandom random) {
    float *to = kn_data(out);
    const float *from = kn_data(x);
    int64_t rows = x->shape.size[1] * x->shape.size[2], width = x->shape.size[3];
    for (int64_t i = 0; i < x->shape.size[0]; i++, to += rows * width, from += rows * width) {
        if (kn_random_below(random, i, 2))
            mirror_rows(to, from, rows, width);
        else
            memcpy(to, from, rows * width * sizeof *to);
    }
}

KnTensor *kn_random_flip(const KnTensor *x, KnRandom random) {
    require_images("random_flip", x);
    KnScope scope = kn_scope_open();
    KnTensor *out = kn_empty_like(x);
    kn_launch_random_flip(out, kn_raw_contiguous(x), random);
    return kn_scope_return(scope, out);
}

// Along one side of an image: `length` values go from index `from` on to index `to` on.
typedef struct {
    int64_t to, from, length;
} Overlap;

static Overlap overlap(int64_t size, int64_t shift) {
    return shift < 0 ? (Overlap){.to = -shift, .length = size + shift}
                     : (Overlap){.from = shift, .length = size - shift};
}

static void copy_overlap(float *out, const float *x, int64_t width, Overlap rows, Overlap columns) {
    for (int64_t h = 0; h < rows.length && columns.length > 0; h++)
        memcpy(out + (rows.to + h) * width + columns.to, x + (rows.from + h) * width + columns.from,
               columns.length * sizeof *out);
}

// One draw picks a cell of the side x side square of shifts. The padded image is never made.
void kn_random_crop_cpu(KnTensor *out, const KnTensor *x, int padding, KnRandom random) {
    float *to = kn_data(out);
    const float *from = kn_data(x);
    int64_t height = x->shape.size[2], width = x->shape.size[3], side = 2 * padding + 1;
    memset(to, 0, kn_numel(out->shape) * sizeof *to);
    for (int64_t i = 0, at = 0; i < x->shape.size[0]; i++) {
        int64_t cell = kn_random_below(random, i, side * side);
        Overlap rows = overlap(height, cell / side - padding);
        Overlap columns = overlap(width, cell % side - padding);
        for (int64_t c = 0; c < x->shape.size[1]; c++, at += height * width)
            copy_overlap(to + at, from + at, width, rows, columns);
    }
}

KnTensor *kn_random_crop(const KnTensor *x, int padding, KnRandom random) {
    require_images("random_crop", x);
    kn_require(padding >= 0 && padding <= KN_MAX_PADDING, "random_crop",
               "padding is %d, expected 0 to %d", padding, KN_MAX_PADDING);
    KnScope scope = kn_scope_open();
    KnTensor *out = kn_empty_like(x);
    kn_launch_random_crop(out, kn_raw_contiguous(x), padding, random);
    return kn_scope_return(scope, out);
}

typedef struct {
    KnDataset base;
    KnDataset *source;
    KnTransforms steps;
} Transformed;

static KnBatch fetch_transformed(const KnDataset *dataset, const KnTensor *indices,
                                 KnRandom random) {
    enum { FOR_SOURCE, FOR_CROP, FOR_FLIP };
    const Transformed *transformed = (const Transformed *)dataset;
    KnTransforms steps = transformed->steps;
    KnBatch batch = kn_fetch(transformed->source, indices, kn_random_fork(random, FOR_SOURCE));
    if (steps.crop_padding != 0)
        batch.x = kn_random_crop(batch.x, steps.crop_padding, kn_random_fork(random, FOR_CROP));
    if (steps.flip)
        batch.x = kn_random_flip(batch.x, kn_random_fork(random, FOR_FLIP));
    if (steps.normalize.mean)
        batch.x = kn_normalize(batch.x, steps.normalize);
    return batch;
}

static void destroy_transformed(void *object) {
    Transformed *transformed = object;
    kn_release(transformed->source);
    kn_release(transformed->steps.normalize.mean);
    kn_release(transformed->steps.normalize.std);
}

KnDataset *kn_transformed(KnDataset *source, KnTransforms transforms) {
    Transformed *transformed = kn_object_new(sizeof *transformed, destroy_transformed);
    transformed->base.length = source->length;
    transformed->base.fetch = fetch_transformed;
    transformed->source = kn_retain(source);
    transformed->steps = transforms;
    kn_retain(transforms.normalize.mean);
    kn_retain(transforms.normalize.std);
    return &transformed->base;
}
