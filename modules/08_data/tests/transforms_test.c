#include "probe.h"

#define moments_of(channels, ...) LISTED(KN_FLOAT64, KN_SHAPE(channels, 3), __VA_ARGS__)

static KnTensor *no_moments(int64_t channels) {
    return writable(filled(KN_SHAPE(channels, 3), KN_FLOAT64, 0));
}

static KnDataset *unlabelled(KnTensor *x) {
    return kn_tensor_dataset(x, filled(KN_SHAPE(x->shape.size[0]), KN_INT64, 0));
}

// A batch with some of its values missing.
static KnTensor *draw_batch(KnShape shape) {
    KnTensor *x = filled(shape, KN_FLOAT32, 0);
    for (int64_t i = 0; i < elements(shape); i++)
        set(x, i, draw_int(0, 7) ? draw_real(-1, 3) : NAN);
    return x;
}

// The sum of (value - centre)^power over the values of channel c that are not missing.
static double power_sum(const KnTensor *x, int64_t c, double centre, int power) {
    double sum = 0;
    for (int64_t i = 0; i < elements(x->shape); i++)
        if (index_of(x->shape, i).at[1] == c && !isnan(get(x, i)))
            sum += pow(get(x, i) - centre, power);
    return sum;
}

// moments

EXAMPLE(moments, "each channel has its own count, mean and squares") {
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 2, 2), 1, 3, 0, 0, 5, 7, 0, 4));
    KnTensor *moments = no_moments(2);
    kn_moments_cpu(moments, x);
    suspect("gap-forgotten", moments_of(2, 4, 4, 4, 4, 1, 8));
    expect_tensor(moments, moments_of(2, 4, 4, 20, 4, 1, 12));
}

EXAMPLE(moments, "a second batch counts by its size") {
    KnTensor *moments = no_moments(1);
    kn_moments_cpu(moments, shown("first", floats(KN_SHAPE(3, 1), 1, 2, 3)));
    kn_moments_cpu(moments, shown("second", floats(KN_SHAPE(1, 1), 10)));
    expect_tensor(moments, moments_of(1, 4, 4, 50));
}

EXAMPLE(moments, "missing values are skipped") {
    hint("missing-counted");
    KnTensor *moments = no_moments(2);
    kn_moments_cpu(moments, shown("x", floats(KN_SHAPE(3, 2), NAN, NAN, 1, NAN, 3, NAN)));
    expect_tensor(moments, moments_of(2, 2, 2, 2, 0, 0, 0));
}

EXAMPLE(moments, "a small spread around a large mean is not lost") {
    hint("cancellation");
    given("x is (2, 2, 500). Channel 0 repeats 16000000, 16000001; channel 1 is all 0.1");
    KnTensor *x = filled(KN_SHAPE(2, 2, 500), KN_FLOAT32, 0.1), *moments = no_moments(2);
    for (int i = 0; i < 500; i++) {
        set(x, i, 16000000 + i % 2);
        set(x, 1000 + i, 16000000 + i % 2);
    }
    kn_moments_cpu(moments, x);
    kn_moments_cpu(moments, x);
    double squares_0 = get(moments, 2), squares_1 = get(moments, 5);
    expect_number(squares_0, 500);
    expect_number_within(squares_1, 0, EXACT);
}

SEEDED(moments, "batch by batch, the moments are those of all the values") {
    use_device(KN_CPU);
    KnShape shape = draw_shape_or_empty(2, 4);
    KnTensor *first = shown("first", draw_batch(shape)), *moments = no_moments(shape.size[1]);
    shape.size[0] = draw_int(1, 2);
    KnTensor *second = shown("second", draw_tensor(.shape = shape, .layout = ROW_MAJOR));
    kn_moments_cpu(moments, first);
    kn_moments_cpu(moments, second);
    KnTensor *want = no_moments(shape.size[1]);
    for (int64_t c = 0; c < shape.size[1]; c++) {
        double count = power_sum(first, c, 0, 0) + power_sum(second, c, 0, 0);
        double mean = (power_sum(first, c, 0, 1) + power_sum(second, c, 0, 1)) / fmax(count, 1);
        set(want, 3 * c, count);
        set(want, 3 * c + 1, mean);
        set(want, 3 * c + 2, power_sum(first, c, mean, 2) + power_sum(second, c, mean, 2));
    }
    expect_tensor(emit("moments", moments), want);
}

// stats

EXAMPLE(stats, "a varying column, a constant one and an empty one") {
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 3), 1, 5, NAN, 5, 5, NAN));
    KnChannelStats stats = kn_channel_stats(unlabelled(x));
    expect_tensor(stats.mean, floats(KN_SHAPE(3), 3, 5, 0));
    suspect("variance-for-std", floats(KN_SHAPE(3), 4, 0, 0));
    expect_tensor(stats.std, floats(KN_SHAPE(3), 2, 0, 0));
}

EXAMPLE(stats, "a long dataset is read once, a few examples at a time") {
    hint("holds-every-batch");
    given("example i of 3001 has x = [i]");
    Probe *dataset = probe(3001);
    KnChannelStats stats = kn_channel_stats(&dataset->base);
    expect(dataset->largest <= 256, "one fetch had %d examples", (int)dataset->largest);
    hint(NULL);
    expect_int(dataset->examples, 3001);
    expect_tensor(stats.mean, floats(KN_SHAPE(1), 1500));
    expect_tensor(stats.std, floats(KN_SHAPE(1), sqrt(750500)));
}

EXAMPLE(stats, "memory does not grow with the dataset") {
    hint("holds-every-batch");
    KnTensor *x = strided(KN_SHAPE(1500, 1, 100), KN_FLOAT32, KN_INDEX(0, 0, 1), 0);
    for (int i = 0; i < 100; i++)
        set(x, i, i);
    KnDataset *dataset = unlabelled(x);
    int64_t before = live_bytes();
    kn_reset_peak_memory();
    kn_channel_stats(dataset);
    int64_t peak = kn_memory_stats().peak_bytes - before;
    expect(peak < 400000, "1500 examples of 400 bytes took %lld bytes at once", (long long)peak);
}

EXAMPLE(stats, "a dataset with no examples, channels or floats fails") {
    expect_failure(kn_channel_stats(numbered(0)), "");
    expect_failure(kn_channel_stats(unlabelled(counting(KN_SHAPE(3)))), "");
    expect_failure(kn_channel_stats(unlabelled(ints(KN_SHAPE(1, 2), 1, 2))), "");
}

TORCH(stats, "stats", "the statistics are torch.std_mean's, with correction=0") {
    KnChannelStats stats = kn_channel_stats(unlabelled(torch_input("x")));
    expect_tensor(stats.mean, on_cpu(torch_tensor("out_mean")));
    expect_tensor(stats.std, on_cpu(torch_tensor("out_std")));
}

// A dataset of one's own may return any strides.
static KnBatch fetch_by_columns(const KnDataset *dataset, const KnTensor *indices,
                                KnRandom random) {
    (void)dataset, (void)random;
    KnTensor *x = filled(KN_SHAPE(indices->shape.size[0], 2), KN_FLOAT32, 0);
    for (int64_t i = 0; i < indices->shape.size[0]; i++)
        set(x, 2 * i, get(indices, i));
    return (KnBatch){column_major(x), copy_of(indices)};
}

EXAMPLE(stats, "a dataset's batches may have any strides") {
    hint("batch-not-contiguous");
    given("example i of 3 has x = [i, 0], and a batch is stored column by column");
    KnDataset *dataset = numbered(3);
    dataset->fetch = fetch_by_columns;
    KnChannelStats stats = kn_channel_stats(dataset);
    expect_tensor(stats.mean, floats(KN_SHAPE(2), 1, 0));
}

SEEDED(stats, "the deviations sum to 0, and their mean square is the variance") {
    KnTensor *x = shown("x", draw_layout(draw_batch(draw_shape(2, 4))));
    KnChannelStats stats = kn_channel_stats(unlabelled(x));
    expect_shape(emit("mean", stats.mean)->shape, KN_SHAPE(x->shape.size[1]));
    expect_shape(emit("std", stats.std)->shape, KN_SHAPE(x->shape.size[1]));
    for (int64_t c = 0; c < x->shape.size[1]; c++) {
        double count = fmax(power_sum(x, c, 0, 0), 1), mean = get(stats.mean, c);
        expect_number(mean, power_sum(x, c, 0, 1) / count);
        expect_number(get(stats.std, c), sqrt(power_sum(x, c, mean, 2) / count));
    }
}

// normalize

static KnTensor *normalized(KnTensor *x, KnTensor *mean, KnTensor *std) {
    KnTensor *out = writable(filled(x->shape, KN_FLOAT32, NAN));
    shown("x", x);
    shown("mean", mean);
    kn_normalize_cpu(out, x, mean, shown("std", std));
    return out;
}

EXAMPLE(normalize, "each channel is shifted and scaled by its own statistics") {
    KnTensor *out = normalized(floats(KN_SHAPE(1, 2, 2), 1, 5, 10, 30), floats(KN_SHAPE(2), 3, 10),
                               floats(KN_SHAPE(2), 2, 5));
    expect_tensor(out, floats(KN_SHAPE(1, 2, 2), -1, 1, 0, 4));
}

EXAMPLE(normalize, "a channel that was constant is only shifted") {
    hint("divides-by-zero");
    KnTensor *out =
        normalized(floats(KN_SHAPE(2, 1), 5, 7), floats(KN_SHAPE(1), 5), floats(KN_SHAPE(1), 0));
    expect_tensor(out, floats(KN_SHAPE(2, 1), 0, 2));
}

EXAMPLE(normalize, "a missing value becomes 0, and a tiny spread is still a spread") {
    KnTensor *out = normalized(floats(KN_SHAPE(3, 1), NAN, 3e-12, INFINITY),
                               floats(KN_SHAPE(1), 1e-12), floats(KN_SHAPE(1), 1e-12));
    expect_tensor(out, floats(KN_SHAPE(3, 1), 0, 2, INFINITY));
}

EXAMPLE(normalize, "a missing value leaves its neighbours as they would be") {
    KnTensor *out = normalized(floats(KN_SHAPE(2, 1, 2), NAN, 5, 7, NAN), floats(KN_SHAPE(1), 3),
                               floats(KN_SHAPE(1), 2));
    expect_tensor(out, floats(KN_SHAPE(2, 1, 2), 0, 1, 2, 0));
}

EXAMPLE(normalize, "statistics that do not fit x fail") {
    KnTensor *x = counting(KN_SHAPE(3, 2)), *two = counting(KN_SHAPE(2));
    KnTensor *one = counting(KN_SHAPE(1)), *integers = ints(KN_SHAPE(2), 1, 2);
    KnTensor *none = counting(KN_SHAPE(0));
    expect_failure(kn_normalize(x, (KnChannelStats){one, two}), "");
    expect_failure(kn_normalize(x, (KnChannelStats){two, one}), "");
    expect_failure(kn_normalize(x, (KnChannelStats){integers, two}), "");
    expect_failure(kn_normalize(x, (KnChannelStats){two, integers}), "");
    expect_failure(kn_normalize(two, (KnChannelStats){none, none}), "");
    expect_failure(kn_normalize(ints(KN_SHAPE(1, 2), 1, 2), (KnChannelStats){two, two}), "");
}

TORCH(normalize, "normalize", "the result is PyTorch's (x - mean) / std") {
    KnTensor *x = torch_input("x"), *mean = torch_input("mean"), *std = torch_input("std");
    expect_torch(kn_normalize(x, (KnChannelStats){mean, std}), "out");
}

SEEDED(normalize, "x and the statistics may have any strides, and lie on different devices") {
    KnTensor *x = shown("x", draw_tensor(.shape = draw_shape_or_empty(2, 5)));
    KnShape channels = KN_SHAPE(x->shape.size[1]);
    KnTensor *want = copy_of(x);
    use_device(draw_bool() ? KN_CPU : KN_GUARDED);
    KnTensor *mean = shown("mean", draw_tensor(.shape = channels));
    KnTensor *std = shown("std", draw_tensor(.shape = channels, .low = 0.5, .high = 2));
    for (int64_t i = 0; i < elements(x->shape); i++) {
        int64_t c = index_of(x->shape, i).at[1];
        set(want, i, (get(x, i) - get(mean, c)) / get(std, c));
    }
    hint("strides-ignored");
    KnTensor *out = kn_normalize(x, (KnChannelStats){mean, std});
    expect_tensor(emit("out", out), want);
    expect(is_row_major(out), "the result is not row-major");
}

// flip

// `count` copies of one side x side image that holds 1, 2, 3, ... They share their memory.
static KnTensor *copies(int64_t count, int64_t side) {
    KnTensor *x = strided(KN_SHAPE(count, 1, side, side), KN_FLOAT32, KN_INDEX(0, 0, side, 1), 0);
    for (int64_t i = 0; i < side * side; i++)
        set(x, i, (double)i + 1);
    return x;
}

typedef struct {
    int down, right;
    bool mirrored;
} Move;

// Whether every channel of image i in `out` is that of x, moved so.
static bool is_moved(const KnTensor *out, const KnTensor *x, int64_t i, Move move) {
    int64_t height = x->shape.size[2], width = x->shape.size[3];
    int64_t size = x->shape.size[1] * height * width;
    for (int64_t at = i * size; at < (i + 1) * size; at++) {
        Index index = index_of(x->shape, at);
        int64_t h = index.at[2] += move.down;
        int64_t w = index.at[3] =
            move.mirrored ? width - 1 - index.at[3] : index.at[3] + move.right;
        bool inside = h >= 0 && h < height && w >= 0 && w < width;
        if (get(out, at) != (inside ? get(x, number_of(x->shape, index)) : 0))
            return false;
    }
    return true;
}

static bool is_mirrored(const KnTensor *out, const KnTensor *x, int i) {
    bool mirrored = is_moved(out, x, i, (Move){.mirrored = true});
    expect(mirrored || is_moved(out, x, i, (Move){0}),
           "image %d is neither as it was nor mirrored left to right", i);
    return mirrored;
}

static void expect_like(const KnTensor *out, const KnTensor *x) {
    expect_shape(out->shape, x->shape);
    expect(out->dtype == KN_FLOAT32 && out->device == x->device && is_row_major(out) &&
               out->storage != x->storage,
           "the result is not a new row-major float32 tensor on x's device");
}

// All but the first image, and the draws that are theirs.
static KnTensor *rest_of(const KnTensor *x) {
    return kn_raw_slice(x, 0, 1, KN_END, 1);
}

static KnRandom next_place(KnRandom random) {
    return (KnRandom){random.seed, random.offset + 1};
}

EXAMPLE(flip, "[[1, 2], [3, 4]] stays, or becomes [[2, 1], [4, 3]], each half of the time") {
    enum { N = 400 };
    KnTensor *x = copy_of(copies(N, 2)), *out = writable(filled(x->shape, KN_FLOAT32, NAN));
    KnTensor *other = writable(copy_of(out));
    kn_random_flip_cpu(out, x, (KnRandom){.seed = 1});
    kn_random_flip_cpu(other, x, (KnRandom){.seed = 2});
    int mirrored = 0;
    for (int i = 0; i < N; i++)
        mirrored += is_mirrored(out, x, i);
    hint("one-draw-a-batch");
    expect(is_plausible(mirrored, N, 0.5), "%d of %d images were mirrored", mirrored, N);
    expect(!same_values(out, other), "seeds 1 and 2 mirror the same images");
}

EXAMPLE(flip, "anything but a batch of float images fails") {
    expect_failure(kn_random_flip(counting(KN_SHAPE(1, 2, 2)), NO_RANDOM), "");
    expect_failure(kn_random_flip(counting(KN_SHAPE(1, 1, 1, 2, 2)), NO_RANDOM), "");
    expect_failure(kn_random_flip(ints(KN_SHAPE(1, 1, 1, 1), 0), NO_RANDOM), "");
}

SEEDED(flip, "an image's channels flip together, by its own draw") {
    KnTensor *x = shown("x", draw_tensor(.shape = draw_shape_or_empty(4, 4)));
    KnRandom random = draw_random(), generator = kn_get_rng_state();
    KnTensor *out = shown("out", kn_random_flip(x, random));
    expect_generator_at(generator);
    expect_like(out, x);
    for (int i = 0; i < x->shape.size[0]; i++)
        is_mirrored(out, x, i);
    hint("wrong-draw");
    given("later is the flip of x[1:] alone, with the offset raised by 1");
    KnTensor *later = kn_random_flip(rest_of(x), next_place(random));
    expect_tensor(later, rest_of(out));
    emit_number("elements", (double)elements(out->shape));
}

// crop

// The middle pixel of a moved copy says how far it was moved.
static int middle_pixel(const KnTensor *out, int i) {
    int size = (int)(out->shape.size[2] * out->shape.size[3]);
    double pixel = get(out, i * size + size / 2);
    expect(pixel >= 1 && pixel <= size, "the middle of image %d is %g, which is not from x", i,
           pixel);
    return (int)pixel - 1;
}

static void expect_cropped(const KnTensor *out, const KnTensor *x, int i, int padding) {
    for (int down = -padding; down <= padding; down++)
        for (int right = -padding; right <= padding; right++)
            if (is_moved(out, x, i, (Move){.down = down, .right = right}))
                return;
    expect(false, "image %d is not x moved by up to %d each way, with zeros coming in", i, padding);
}

EXAMPLE(crop, "the picture moves, and zeros come in") {
    KnTensor *x = shown("x", copy_of(copies(3, 2)));
    KnTensor *out = writable(filled(x->shape, KN_FLOAT32, NAN));
    kn_random_crop_cpu(out, x, 1, (KnRandom){.seed = 1});
    shown("out", out);
    for (int i = 0; i < 12; i++)
        if (isnan(get(out, i)))
            hint("border-unwritten");
    for (int i = 0; i < 3; i++)
        expect_cropped(out, x, i, 1);
}

EXAMPLE(crop, "a padding of 2 gives 25 shifts, all equally likely") {
    enum { N = 2500 };
    KnTensor *out = kn_random_crop(copies(N, 5), 2, (KnRandom){.seed = 1});
    int counts[25] = {0};
    for (int i = 0; i < N; i++)
        counts[middle_pixel(out, i)]++;
    hint("shifts-uneven");
    if (counts[middle_pixel(out, 0)] == N)
        hint("one-draw-a-batch");
    for (int cell = 0; cell < 25; cell++)
        expect(is_plausible(counts[cell], N, 1.0 / 25),
               "%d of %d images had down = %d and right = %d, expected about %d", counts[cell], N,
               cell / 5 - 2, cell % 5 - 2, N / 25);
    expect(!same_values(kn_random_crop(copies(30, 2), 1, (KnRandom){.seed = 1}),
                        kn_random_crop(copies(30, 2), 1, (KnRandom){.seed = 2})),
           "seeds 1 and 2 give the same shifts");
}

EXAMPLE(crop, "other shapes, dtypes and paddings fail") {
    KnTensor *x = copies(1, 2);
    kn_random_crop(x, KN_MAX_PADDING, NO_RANDOM);
    expect_failure(kn_random_crop(x, -1, NO_RANDOM), "");
    expect_failure(kn_random_crop(x, KN_MAX_PADDING + 1, NO_RANDOM), "");
    expect_failure(kn_random_crop(counting(KN_SHAPE(1, 2, 2)), 1, NO_RANDOM), "");
    expect_failure(kn_random_crop(ints(KN_SHAPE(1, 1, 1, 1), 0), 1, NO_RANDOM), "");
}

SEEDED(crop, "an image's channels move together, by its own draw") {
    KnTensor *x = shown("x", draw_tensor(.shape = draw_shape_or_empty(4, 4), .low = 1, .high = 9));
    int padding = draw_int(0, 3);
    given("padding = %d", padding);
    KnRandom random = draw_random(), generator = kn_get_rng_state();
    KnTensor *out = shown("out", kn_random_crop(x, padding, random));
    expect_generator_at(generator);
    expect_like(out, x);
    for (int i = 0; i < x->shape.size[0]; i++)
        expect_cropped(out, x, i, padding);
    hint("wrong-draw");
    given("later is the crop of x[1:] alone, with the offset raised by 1");
    KnTensor *later = kn_random_crop(rest_of(x), padding, next_place(random));
    expect_tensor(later, rest_of(out));
    emit_number("elements", (double)elements(out->shape));
}

// transformed

EXAMPLE(transformed, "with no steps, the examples are the source's") {
    Probe *source = probe(3);
    KnDataset *dataset = kn_transformed(&source->base, (KnTransforms){0});
    expect_int(dataset->length, 3);
    expect_int(source->fetches, 0);
    KnBatch batch = kn_fetch(dataset, shown("indices", indices_of(2, 0)), (KnRandom){7, 3});
    expect_tensor(batch.x, floats(KN_SHAPE(2, 1), 2, 0));
    hint("stream-shared");
    expect(source->random.seed != 7 && source->random.offset == 3,
           "the source was not given a fork of `random`");
}

EXAMPLE(transformed, "it keeps its source and its statistics alive") {
    hint("not-retained");
    KnScope scope = kn_scope_open();
    KnTransforms steps = {.normalize = {floats(KN_SHAPE(1), 1), floats(KN_SHAPE(1), 2)}};
    KnDataset *dataset = kn_scope_return(scope, kn_transformed(numbered(3), steps));
    KnBatch batch = everything_in(dataset);
    hint(NULL);
    given("x = [[0], [1], [2]], mean = [1], std = [2]");
    expect_tensor(batch.x, floats(KN_SHAPE(3, 1), -0.5, 0, 0.5));
}

EXAMPLE(transformed, "the padding is black: it is normalised with the picture") {
    given("each image is one pixel of 1; crop_padding = 1, mean = [0.25], std = [0.25]");
    KnChannelStats stats = {floats(KN_SHAPE(1), 0.25), floats(KN_SHAPE(1), 0.25)};
    KnTransforms steps = {.crop_padding = 1, .normalize = stats};
    KnBatch batch = everything_in(kn_transformed(unlabelled(copies(20, 1)), steps));
    hint("normalized-first");
    for (int i = 0; i < 20; i++)
        expect(get(batch.x, i) == 3 || get(batch.x, i) == -1,
               "image %d is %g, expected 3 for the pixel or -1 for padding", i, get(batch.x, i));
}

EXAMPLE(transformed, "the crop and the flip are drawn independently") {
    enum { N = 1800 };
    KnTransforms steps = {.crop_padding = 1, .flip = true};
    KnTensor *out = everything_in(kn_transformed(unlabelled(copies(N, 3)), steps)).x;
    int counts[9][2] = {{0}};
    for (int i = 0; i < N; i++) {
        int cell = middle_pixel(out, i); // the pixel to its right is one more, unless mirrored
        counts[cell][get(out, 9 * i + 5) != (cell % 3 == 2 ? 0 : cell + 2)]++;
    }
    for (int k = 0; k < 18; k++)
        expect(is_plausible(counts[k / 2][k % 2], N, 1.0 / 18),
               "%d of %d images had down = %d, right = %d and flipped = %d, expected about %d",
               counts[k / 2][k % 2], N, k / 6 - 1, k / 2 % 3 - 1, k % 2, N / 18);
}

EXAMPLE(transformed, "one flip on top of another does not undo it") {
    enum { N = 200 };
    hint("stream-shared");
    KnTensor *x = copies(N, 2);
    KnTransforms flip = {.flip = true};
    KnTensor *out = everything_in(kn_transformed(kn_transformed(unlabelled(x), flip), flip)).x;
    int mirrored = 0;
    for (int i = 0; i < N; i++)
        mirrored += is_mirrored(out, x, i);
    expect(is_plausible(mirrored, N, 0.5), "%d of %d images ended up mirrored", mirrored, N);
}

static KnBatch fetch_images(const KnDataset *dataset, const KnTensor *indices, KnRandom random) {
    ((Probe *)dataset)->random = random;
    return (KnBatch){copies(indices->shape.size[0], 2), copy_of(indices)};
}

EXAMPLE(transformed, "a step draws neither from `random` itself nor from the source's fork") {
    hint("stream-shared");
    Probe *source = probe(40);
    source->base.fetch = fetch_images;
    KnTensor *x = copies(40, 2);
    KnBatch cropped =
        everything_in(kn_transformed(&source->base, (KnTransforms){.crop_padding = 1}));
    expect(!same_values(cropped.x, kn_random_crop(x, 1, NO_RANDOM)), "the crop uses `random`");
    expect(!same_values(cropped.x, kn_random_crop(x, 1, source->random)),
           "the crop and the source use one fork");
    KnBatch flipped = everything_in(kn_transformed(&source->base, (KnTransforms){.flip = true}));
    expect(!same_values(flipped.x, kn_random_flip(x, NO_RANDOM)), "the flip uses `random`");
    expect(!same_values(flipped.x, kn_random_flip(x, source->random)),
           "the flip and the source use one fork");
}

typedef struct {
    uint64_t crop, flip;
} Seeds;

static void note_seed(void *context, const KnLaunch *launch) {
    Seeds *seeds = context;
    bool crop = strcmp(launch->kernel, "random_crop") == 0;
    if (crop || strcmp(launch->kernel, "random_flip") == 0) {
        const KnRandom *random = kn_value_argument(launch, "random");
        *(crop ? &seeds->crop : &seeds->flip) = random->seed;
    }
}

EXAMPLE(transformed, "the crop and the flip have a fork each") {
    KnTransforms steps = {.crop_padding = 1, .flip = true};
    KnDataset *dataset = kn_transformed(unlabelled(copies(1, 2)), steps);
    Seeds seeds = {0};
    KnObserver observer = {.before = note_seed, .context = &seeds};
    kn_add_observer(&observer);
    everything_in(dataset);
    kn_remove_observer(&observer);
    hint("steps-share-a-fork");
    expect(seeds.crop != seeds.flip, "both kernels were launched with the same seed");
}

EXAMPLE(transformed, "each step draws anew in each epoch") {
    const KnTransforms steps[] = {{.crop_padding = 1}, {.flip = true}};
    for (int i = 0; i < 2; i++) {
        KnDataset *dataset = kn_transformed(unlabelled(copies(40, 2)), steps[i]);
        KnLoader *loader = kn_loader(dataset, (KnLoaderOptions){.batch_size = 40});
        KnBatch first = kn_batch_at(loader, (KnPosition){.epoch = 0});
        expect(!same_values(first.x, kn_batch_at(loader, (KnPosition){.epoch = 1}).x),
               "epochs 0 and 1 have the same %s", i ? "flips" : "crops");
    }
}

EXAMPLE(transformed, "a negative padding fails") {
    KnTransforms steps = {.crop_padding = -1};
    expect_failure(everything_in(kn_transformed(unlabelled(copies(1, 2)), steps)), "");
}

SEEDED(transformed, "part of a batch, fetched alone, comes out with the same bits") {
    KnTensor *x = shown("x", draw_tensor(.shape = draw_shape(4, 4)));
    KnTensor *y = draw_tensor(.shape = KN_SHAPE(x->shape.size[0]), .dtype = KN_INT64, .high = 9);
    KnTransforms steps = {.crop_padding = draw_int(0, 1)};
    steps.flip = draw_bool();
    given("crop_padding = %d, flip = %d", steps.crop_padding, steps.flip);
    KnDataset *dataset = kn_transformed(kn_tensor_dataset(x, y), steps);
    KnTensor *indices = first_indices(dataset->length);
    KnRandom random = draw_random(), generator = kn_get_rng_state();
    KnBatch whole = kn_fetch(dataset, indices, random);
    expect_generator_at(generator);
    expect_tensor(emit("y", whole.y), y);
    for (int i = 0; i < dataset->length && !steps.flip; i++)
        expect_cropped(whole.x, x, i, steps.crop_padding);
    kn_manual_seed(generator.seed + 1);
    KnBatch all_but_first = kn_fetch(dataset, rest_of(indices), next_place(random));
    expect_tensor_within(all_but_first.x, rest_of(whole.x), EXACT);
}
