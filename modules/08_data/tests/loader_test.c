#include "probe.h"

static KnLoader *described(KnDataset *dataset, KnLoaderOptions options) {
    given("%lld examples, batch_size = %lld, shuffle = %d, drop_last = %d, seed = %d",
          (long long)dataset->length, (long long)options.batch_size, options.shuffle,
          options.drop_last, (int)options.seed);
    return kn_loader(dataset, options);
}

static KnLoader *draw_loader(void) {
    KnLoaderOptions options = {.batch_size = draw_size()};
    options.shuffle = draw_int(0, 3) > 0;
    options.drop_last = draw_bool();
    options.seed = draw_int(0, 99);
    options.device = draw_bool() ? KN_CPU : KN_GUARDED;
    return described(numbered(draw_int(0, 3 + case_number() / 3)), options);
}

static void expect_position(const KnLoader *loader, int64_t epoch, int64_t batch) {
    expect_int(loader->position.epoch, epoch);
    expect_int(loader->position.batch, batch);
}

// loader

EXAMPLE(loader, "10 examples in fours are three batches, or two whole ones") {
    Probe *dataset = probe(10);
    KnLoader *loader = described(&dataset->base, (KnLoaderOptions){.batch_size = 4});
    expect_position(loader, 0, 0);
    suspect_number("short-batch-lost", 2);
    expect_number((double)kn_loader_length(loader), 3);
    forget_given();
    loader = described(&dataset->base, (KnLoaderOptions){.batch_size = 4, .drop_last = true});
    expect_int(kn_loader_length(loader), 2);
    expect(dataset->fetches == 0, "making a loader fetched examples");
}

EXAMPLE(loader, "a batch size of 0 means 1, and the loader keeps its dataset alive") {
    hint("not-retained");
    KnScope scope = kn_scope_open();
    KnLoader *loader = kn_scope_return(scope, kn_loader(numbered(3), (KnLoaderOptions){0}));
    expect_int(loader->dataset->length, 3);
    hint(NULL);
    expect_int(loader->options.batch_size, 1);
    expect_int(kn_loader_length(loader), 3);
}

EXAMPLE(loader, "the largest batch size makes one batch") {
    KnLoader *loader = described(numbered(10), (KnLoaderOptions){.batch_size = INT64_MAX});
    hint("length-overflows");
    expect_int(kn_loader_length(loader), 1);
}

EXAMPLE(loader, "a negative batch size fails") {
    expect_failure(kn_loader(numbered(3), (KnLoaderOptions){.batch_size = -2}), "-2");
}

TORCH(loader, "loader", "the length is DataLoader's") {
    KnLoaderOptions options = {.batch_size = torch_int("batch_size"),
                               .drop_last = torch_int("drop_last")};
    KnLoader *loader = kn_loader(numbered(torch_int("length")), options);
    expect_int(kn_loader_length(loader), torch_int("out"));
}

EXAMPLE(loader, "a loader lets go of its prefetcher") {
    KnPrefetcher *prefetcher = kn_object_new(sizeof *prefetcher, NULL);
    KnScope scope = kn_scope_open();
    given("a loader is given a prefetcher, and then it is freed");
    kn_loader(numbered(3), (KnLoaderOptions){0})->prefetcher = kn_retain(prefetcher);
    hint("prefetcher-ignored");
    kn_scope_close(scope);
    expect_int(kn_references(prefetcher), 1);
}

SEEDED(loader, "an epoch has just enough batches") {
    KnLoader *loader = draw_loader();
    int64_t size = loader->options.batch_size, length = kn_loader_length(loader);
    int64_t over = length * size - loader->dataset->length;
    over = loader->options.drop_last ? -over : over;
    expect(over >= 0 && over < size, "the length is %lld", (long long)length);
    emit_number("length", (double)length);
}

// batches

static KnTensor *numbers_at(KnLoader *loader, int64_t epoch, int64_t batch) {
    return numbers_in(kn_batch_at(loader, (KnPosition){epoch, batch}));
}

EXAMPLE(batches, "without shuffling the examples come in order") {
    Probe *dataset = probe(5);
    KnLoader *loader = described(&dataset->base, (KnLoaderOptions){.batch_size = 2});
    KnTensor *batch_1 = numbers_at(loader, 0, 1), *batch_2 = numbers_at(loader, 3, 2);
    expect_tensor(batch_1, indices_of(2, 3));
    expect_tensor(batch_2, indices_of(4));
    expect_int(dataset->fetches, 2);
    expect_position(loader, 0, 0);
}

EXAMPLE(batches, "a batch's draws start at the place of its first example") {
    hint("draws-repeat");
    Probe *dataset = probe(9);
    KnLoader *loader = described(&dataset->base, (KnLoaderOptions){.batch_size = 4});
    given("batch 2 of epoch 1 is fetched with `random`");
    kn_batch_at(loader, (KnPosition){1, 2});
    KnRandom random = dataset->random;
    expect_int((int64_t)random.offset, 8);
}

// The one batch of an epoch of 30 examples. Number i has seed i / 3 and epoch i % 3.
static KnBatch whole_epoch(int i, bool shuffle) {
    KnLoaderOptions options = {.batch_size = 30, .shuffle = shuffle, .seed = i / 3};
    return kn_batch_at(kn_loader(numbered(30), options), (KnPosition){.epoch = i % 3});
}

EXAMPLE(batches, "each seed and epoch has its own order and its own draws") {
    KnBatch shuffled[9], plain[9];
    for (int i = 0; i < 9; i++) {
        shuffled[i] = whole_epoch(i, true);
        plain[i] = whole_epoch(i, false);
        for (int j = 0; j < i; j++) {
            const char *pair = kn_scope_format("epoch %d of seed %d and epoch %d of seed %d", j % 3,
                                               j / 3, i % 3, i / 3);
            hint("seeds-related");
            if (i / 3 == j / 3)
                hint("same-every-epoch");
            expect(!same_values(shuffled[i].x, shuffled[j].x), "%s have the same order", pair);
            expect(!same_values(shuffled[i].y, shuffled[j].y) &&
                       !same_values(plain[i].y, plain[j].y),
                   "%s pass the same KnRandom to kn_fetch", pair);
        }
    }
}

EXAMPLE(batches, "the dataset's draws are not those that made the order") {
    Probe *dataset = probe(30);
    KnLoader *loader =
        described(&dataset->base, (KnLoaderOptions){.batch_size = 30, .shuffle = true});
    KnTensor *order = numbers_at(loader, 0, 0);
    hint("stream-shared");
    expect(!same_values(order, kn_randperm(30, dataset->random)),
           "kn_fetch was given the very KnRandom that shuffled the epoch");
}

EXAMPLE(batches, "nor are they those that made another epoch's order") {
    enum { EPOCHS = 4 };
    Probe *dataset = probe(30);
    KnLoader *loader =
        described(&dataset->base, (KnLoaderOptions){.batch_size = 30, .shuffle = true});
    KnTensor *orders[EPOCHS], *from_fetch[EPOCHS];
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
        orders[epoch] = numbers_at(loader, epoch, 0);
        from_fetch[epoch] = kn_randperm(30, dataset->random);
    }
    hint("keys-collide");
    for (int i = 0; i < EPOCHS; i++)
        for (int j = 0; j < EPOCHS; j++)
            expect(!same_values(from_fetch[i], orders[j]),
                   "in epoch %d, kn_fetch was given the KnRandom that shuffles epoch %d", i, j);
}

EXAMPLE(batches, "shuffling moves examples between batches, and changes which are dropped") {
    KnLoaderOptions options = {.batch_size = 2, .shuffle = true, .drop_last = true};
    KnLoader *loader = described(numbered(5), options);
    bool came[5] = {false};
    for (int epoch = 0; epoch < 100; epoch++)
        came[(int)get(numbers_at(loader, epoch, 0), 0)] = true;
    for (int i = 0; i < 5; i++)
        expect(came[i], "example %d never came first in 100 epochs", i);
}

EXAMPLE(batches, "an epoch is shuffled once, and memory stays flat") {
    enum { N = 10000 };
    KnLoader *loader = described(numbered(N), (KnLoaderOptions){.batch_size = 2, .shuffle = true});
    kn_batch_at(loader, (KnPosition){1, 0});
    int64_t live = live_bytes(), allocated = allocated_bytes();
    kn_batch_at(loader, (KnPosition){1, 7});
    hint("shuffles-every-batch");
    expect(allocated_bytes() - allocated < LITTER + 4 * N,
           "an epoch's second batch took %lld bytes", (long long)(allocated_bytes() - allocated));
    hint("old-order-kept");
    kn_batch_at(loader, (KnPosition){2, 0});
    expect(live_bytes() - live < LITTER, "%lld more bytes are live after two more small batches",
           (long long)(live_bytes() - live));
}

EXAMPLE(batches, "a batch goes to the loader's device, and only that copy stays") {
    KnTensor *x = filled(KN_SHAPE(2, 2000), KN_FLOAT32, 1), *y = ints(KN_SHAPE(2), 0, 1);
    KnLoaderOptions options = {.batch_size = 2, .device = KN_GUARDED};
    KnLoader *loader = kn_loader(kn_tensor_dataset(x, y), options);
    int64_t before = live_bytes();
    KnBatch batch = kn_batch_at(loader, (KnPosition){0});
    expect(batch.x->device == KN_GUARDED && batch.y->device == KN_GUARDED,
           "x or y is not on options.device");
    expect(live_bytes() - before < 32000, "a batch of 16000 bytes left %lld bytes live",
           (long long)(live_bytes() - before));
}

EXAMPLE(batches, "a position that has no batch fails") {
    KnLoader *loader =
        described(numbered(5), (KnLoaderOptions){.batch_size = 2, .drop_last = true});
    expect_failure(kn_batch_at(loader, (KnPosition){0, 2}), "");
    expect_failure(kn_batch_at(loader, (KnPosition){0, -1}), "");
    expect_failure(kn_batch_at(loader, (KnPosition){-1, 0}), "");
}

TORCH(batches, "batches", "the batches of a subset are DataLoader's") {
    KnTensor *x = torch_input("x"), *y = torch_input("y");
    KnDataset *subset = kn_subset(kn_tensor_dataset(x, y), on_cpu(torch_input("subset")));
    KnLoaderOptions options = {.batch_size = torch_int("batch_size"), .device = test_device()};
    KnBatch batch = kn_batch_at(kn_loader(subset, options), (KnPosition){0, torch_int("batch")});
    expect_torch(batch.x, "out_x");
    expect_torch(batch.y, "out_y");
}

static void expect_part(KnBatch batch, KnBatch whole, int64_t first, int64_t size) {
    int64_t left = whole.y->shape.size[0] - first;
    expect_shape(batch.y->shape, KN_SHAPE(left < size ? left : size));
    for (int64_t i = 0; i < batch.y->shape.size[0]; i++)
        expect(get(batch.x, i) == get(whole.x, first + i) &&
                   get(batch.y, i) == get(whole.y, first + i),
               "place %d has another example or draw than when the epoch is one batch",
               (int)(first + i));
}

SEEDED(batches, "the batches are pieces of one order, whatever was asked for before") {
    KnLoader *loader = draw_loader();
    KnLoaderOptions options = loader->options;
    int64_t n = loader->dataset->length, size = options.batch_size;
    options.batch_size = n + 1;
    options.drop_last = false;
    KnRandom generator = kn_get_rng_state();
    for (int call = 0; call < 3 && kn_loader_length(loader) > 0; call++) {
        KnPosition at = {.epoch = draw_int(0, 2)};
        at.batch = draw_int(0, (int)kn_loader_length(loader) - 1);
        given("batch %d of epoch %d is asked for", (int)at.batch, (int)at.epoch);
        KnBatch whole = kn_batch_at(kn_loader(loader->dataset, options), (KnPosition){at.epoch, 0});
        expect_generator_at(generator);
        expect_each_once(whole.x, NULL, n);
        hint("depends-on-history");
        KnBatch batch = kn_batch_at(loader, at);
        expect_part(batch, whole, at.batch * size, size);
        emit_number("size", (double)batch.y->shape.size[0]);
    }
    emit_number("length", (double)kn_loader_length(loader));
}

// resume

EXAMPLE(resume, "a loader says when an epoch is over, and then starts the next") {
    KnLoader *loader = described(numbered(3), (KnLoaderOptions){.batch_size = 2});
    KnBatch batch;
    for (int epoch = 0; epoch < 2; epoch++) {
        expect_bool(kn_next_batch(loader, &batch), true);
        expect_tensor(numbers_in(batch), indices_of(0, 1));
        expect_bool(kn_next_batch(loader, &batch), true);
        expect_position(loader, epoch, 2);
        expect_bool(kn_next_batch(loader, &batch), false);
        expect_position(loader, epoch + 1, 0);
        expect_tensor(numbers_in(batch), indices_of(2));
    }
}

EXAMPLE(resume, "a loader can be put back after an epoch's last batch") {
    hint("seek-to-end");
    Probe *dataset = probe(4);
    KnLoader *loader = described(&dataset->base, (KnLoaderOptions){.batch_size = 2});
    kn_loader_seek(loader, (KnPosition){1000000, 2});
    expect_position(loader, 1000000, 2);
    KnBatch batch;
    expect_bool(kn_next_batch(loader, &batch), false);
    expect_position(loader, 1000001, 0);
    expect_int(dataset->fetches, 0);
}

EXAMPLE(resume, "seeking a position that no loader reaches fails") {
    KnLoader *loader = described(numbered(4), (KnLoaderOptions){.batch_size = 2});
    expect_failure(kn_loader_seek(loader, (KnPosition){0, 3}), "");
    expect_failure(kn_loader_seek(loader, (KnPosition){0, -1}), "");
    expect_failure(kn_loader_seek(loader, (KnPosition){-1, 0}), "");
}

static KnBatch take_position(KnPrefetcher *self, KnPosition position) {
    (void)self;
    return (KnBatch){scalar((double)position.epoch), scalar((double)position.batch)};
}

EXAMPLE(resume, "a loader that has a prefetcher asks it for the next batch") {
    KnLoader *loader = kn_loader(numbered(9), (KnLoaderOptions){0});
    loader->prefetcher = kn_retain(kn_object_new(sizeof *loader->prefetcher, NULL));
    loader->prefetcher->take = take_position;
    loader->position = (KnPosition){2, 5};
    given("the position is (2, 5), and the prefetcher's batch is those two numbers");
    hint("prefetcher-ignored");
    KnBatch batch;
    expect_bool(kn_next_batch(loader, &batch), true);
    expect_tensor(batch.x, scalar(2));
    expect_tensor(batch.y, scalar(5));
    expect_int(loader->position.batch, 6);
}

SEEDED(resume, "a new loader at a saved position carries on with the same bits") {
    KnLoader *first = draw_loader(), *second = kn_loader(first->dataset, first->options);
    KnBatch batch, resumed;
    for (int calls = draw_int(0, 6); calls > 0; calls--)
        kn_next_batch(first, &batch);
    if (draw_bool())
        kn_next_batch(second, &resumed);
    given("resumed at batch %d of epoch %d", (int)first->position.batch,
          (int)first->position.epoch);
    kn_loader_seek(second, first->position);
    for (int call = 0; call < 4; call++) {
        KnPosition at = first->position;
        bool more = kn_next_batch(first, &batch);
        kn_manual_seed(call);
        expect_bool(kn_next_batch(second, &resumed), more);
        expect_position(second, first->position.epoch, first->position.batch);
        if (!more)
            continue;
        expect_tensor_within(resumed.x, batch.x, EXACT);
        expect_tensor(resumed.y, batch.y);
        expect_tensor(batch.y, kn_batch_at(first, at).y);
    }
    emit_number("epoch", (double)second->position.epoch);
    emit_number("batch", (double)second->position.batch);
}
