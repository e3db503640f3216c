#include "probe.h"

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
