#include "probe.h"

#define moments_of(channels, ...) LISTED(KN_FLOAT64, KN_SHAPE(channels, 3), __VA_ARGS__)

static KnTensor *no_moments(int64_t channels) {
    return writable(filled(KN_SHAPE(channels, 3), KN_FLOAT64, 0));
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
