#include "probe.h"

// fetch

EXAMPLE(fetch, "a fetch gives what the dataset's own function returns") {
    Probe *dataset = probe(5);
    given("example i has x = [i]");
    KnBatch batch =
        kn_fetch(&dataset->base, shown("indices", indices_of(4, 0, 4)), (KnRandom){7, 3});
    expect_tensor(batch.x, floats(KN_SHAPE(3, 1), 4, 0, 4));
    expect_int(dataset->fetches, 1);
    expect(dataset->random.seed == 7 && dataset->random.offset == 3, "`random` was not passed on");
}

EXAMPLE(fetch, "both tensors of a batch outlive the scope that they leave") {
    hint("label-lost");
    KnScope scope = kn_scope_open();
    KnBatch batch = kn_scope_return_batch(scope, (KnBatch){scalar(1), scalar(2)});
    expect_tensor(batch.x, scalar(1));
    expect_tensor(batch.y, scalar(2));
    scope = kn_scope_open();
    KnTensor *both = scalar(3);
    batch = kn_scope_return_batch(scope, (KnBatch){both, both});
    expect_tensor(batch.y, scalar(3));
}

EXAMPLE(fetch, "a dataset's function gets contiguous indices, whatever the caller's were") {
    KnTensor *indices = assign(strided(KN_SHAPE(2), KN_INT64, KN_INDEX(3), 1), indices_of(4, 2));
    KnTensor *fetched = numbers_in(kn_fetch(numbered(5), shown("indices", indices), NO_RANDOM));
    expect_tensor(fetched, indices_of(4, 2));
}

EXAMPLE(fetch, "a fetch frees the dataset's temporaries") {
    KnDataset *dataset = numbered(5);
    KnTensor *indices = indices_of(1);
    int64_t before = live_bytes();
    kn_fetch(dataset, indices, NO_RANDOM);
    expect(live_bytes() - before < LITTER, "they are still live after kn_fetch returns");
}

EXAMPLE(fetch, "indices that name no example fail") {
    hint("unchecked-indices");
    KnDataset *dataset = numbered(17);
    given("the dataset has 17 examples");
    expect_failure(kn_fetch(dataset, indices_of(0, 17), NO_RANDOM), "17");
    expect_failure(kn_fetch(dataset, indices_of(-1), NO_RANDOM), "-1");
    expect_failure(kn_require_indices("my_op", indices_of(3, 42), 17), "42");
    expect_failure(kn_require_indices("my_op", indices_of(3, 42), 17), "my_op");
    expect_failure(kn_require_indices("my_op", filled(KN_SHAPE(2), KN_FLOAT64, 0), 17), "my_op");
    expect_failure(kn_require_indices("my_op", ints(KN_SHAPE(1, 1), 0), 17), "my_op");
    expect_failure(kn_require_indices("my_op", ints(KN_SCALAR, 0), 17), "my_op");
    use_device(KN_GUARDED);
    KnTensor *on_another_device = ints(KN_SHAPE(1), 0);
    expect_failure(kn_require_indices("my_op", on_another_device, 17), "my_op");
}

SEEDED(fetch, "the indices may have any stride, repeat or be empty") {
    int64_t length = draw_size();
    given("the dataset has %d examples", (int)length);
    KnTensor *indices = shown("indices", draw_indices(length));
    KnTensor *fetched = numbers_in(kn_fetch(numbered(length), indices, NO_RANDOM));
    expect_tensor(emit("fetched", fetched), indices);
}

// tensors

EXAMPLE(tensors, "example i is row i of both tensors") {
    KnTensor *x = shown("x", counting(KN_SHAPE(3, 2))), *y = shown("y", ints(KN_SHAPE(3), 7, 8, 9));
    KnDataset *dataset = kn_tensor_dataset(x, y);
    expect_int(dataset->length, 3);
    KnBatch batch = kn_fetch(dataset, shown("indices", indices_of(2, 0)), NO_RANDOM);
    expect_tensor(batch.x, floats(KN_SHAPE(2, 2), 4, 5, 0, 1));
    expect_tensor(batch.y, ints(KN_SHAPE(2), 9, 7));
}

EXAMPLE(tensors, "pixels come out from 0 to 1, and labels as they are") {
    KnTensor *bytes = shown("x and y", LISTED(KN_UINT8, KN_SHAPE(3), 0, 51, 255));
    KnBatch batch = everything_in(kn_tensor_dataset(bytes, bytes));
    suspect("divides-by-256", floats(KN_SHAPE(3), 0, 51 / 256.0, 255 / 256.0));
    expect_tensor(batch.x, floats(KN_SHAPE(3), 0, 0.2, 1));
    expect_tensor(batch.y, bytes);
}

EXAMPLE(tensors, "only the fetched pixels become floats") {
    hint("converts-everything");
    KnTensor *x = filled(KN_SHAPE(100, 300), KN_UINT8, 9), *y = filled(KN_SHAPE(100), KN_INT64, 0);
    KnTensor *indices = indices_of(5);
    int64_t before = allocated_bytes();
    kn_fetch(kn_tensor_dataset(x, y), indices, NO_RANDOM);
    int64_t used = allocated_bytes() - before;
    expect(used < 30000, "one of 100 images of 300 bytes took %lld bytes", (long long)used);
}

EXAMPLE(tensors, "a dataset keeps its tensors alive") {
    hint("not-retained");
    KnScope scope = kn_scope_open();
    KnDataset *dataset = kn_tensor_dataset(floats(KN_SHAPE(1), 5), ints(KN_SHAPE(1), 6));
    KnBatch batch = everything_in(kn_scope_return(scope, dataset));
    expect_tensor(batch.x, floats(KN_SHAPE(1), 5));
    expect_tensor(batch.y, ints(KN_SHAPE(1), 6));
}

EXAMPLE(tensors, "x and y may be on different devices") {
    KnTensor *here = shown("one tensor, on the CPU", floats(KN_SHAPE(2), 5, 6));
    use_device(KN_GUARDED);
    KnTensor *there = shown("the other, on the guarded device", floats(KN_SHAPE(2), 7, 8));
    hint("indices-moved-once");
    KnBatch batch = everything_in(kn_tensor_dataset(here, there));
    expect_tensor(batch.x, here);
    expect_tensor(batch.y, there);
    batch = everything_in(kn_tensor_dataset(there, here));
    expect_tensor(batch.x, there);
    expect_tensor(batch.y, here);
}

EXAMPLE(tensors, "tensors that do not pair up fail") {
    KnTensor *x = counting(KN_SHAPE(3, 2));
    expect_failure(kn_tensor_dataset(x, counting(KN_SHAPE(4, 1))), "(3, 2)");
    expect_failure(kn_tensor_dataset(x, counting(KN_SHAPE(2, 3))), "(2, 3)");
    expect_failure(kn_tensor_dataset(scalar(1), counting(KN_SHAPE(0))), "()");
    expect_failure(kn_tensor_dataset(counting(KN_SHAPE(0)), scalar(1)), "()");
}

TORCH(tensors, "tensors", "a batch of pixels is TensorDataset's, over 255") {
    KnTensor *x = torch_input("x"), *y = torch_input("y");
    KnBatch batch = kn_fetch(kn_tensor_dataset(x, y), on_cpu(torch_input("indices")), NO_RANDOM);
    expect_torch(batch.x, "out_x");
    expect_torch(batch.y, "out_y");
}

static KnTensor *rows_of(const KnTensor *t, const KnTensor *indices) {
    KnShape shape = t->shape;
    shape.size[0] = indices->shape.size[0];
    KnTensor *rows = filled(shape, t->dtype == KN_UINT8 ? KN_FLOAT32 : t->dtype, 0);
    for (int64_t i = 0; i < elements(shape); i++) {
        Index index = index_of(shape, i);
        index.at[0] = (int64_t)get(indices, index.at[0]);
        set(rows, i, get(t, number_of(t->shape, index)) / (t->dtype == KN_UINT8 ? 255 : 1));
    }
    return rows;
}

SEEDED(tensors, "the tensors may have any dtype, layout and device") {
    KnShape shape = draw_shape_or_empty(1, 4), y_shape = draw_shape(1, 2);
    y_shape.size[0] = shape.size[0];
    KnDType dtype = (KnDType[]){KN_FLOAT32, KN_UINT8, KN_INT64}[draw_int(0, 2)];
    KnTensor *x = shown("x", draw_tensor(.shape = shape, .dtype = dtype, .high = 255));
    dtype = draw_bool() ? KN_INT64 : KN_FLOAT32;
    KnTensor *y = shown("y", draw_tensor(.shape = y_shape, .dtype = dtype, .high = 9));
    KnTensor *indices = shown("indices", draw_indices(shape.size[0]));
    KnBatch batch = kn_fetch(kn_tensor_dataset(x, y), indices, NO_RANDOM);
    expect_tensor(emit("x", batch.x), rows_of(x, indices));
    expect_tensor(emit("y", batch.y), rows_of(y, indices));
    expect(is_row_major(batch.x) && is_row_major(batch.y), "the batch is not row-major");
    expect(batch.x->storage != x->storage && batch.y->storage != y->storage,
           "the batch is a view of the dataset");
}

// shuffle

EXAMPLE(shuffle, "a fork keeps the offset, and its seed does not depend on it") {
    KnRandom at_0 = kn_random_fork((KnRandom){5, 0}, 1), at_9 = kn_random_fork((KnRandom){5, 9}, 1);
    given("at_0 and at_9 are forks with key 1 of {.seed = 5} at offsets 0 and 9");
    hint("fork-drops-offset");
    expect_int((int64_t)at_0.offset, 0);
    expect_int((int64_t)at_9.offset, 9);
    hint("fork-uses-offset");
    expect(at_0.seed == at_9.seed, "their seeds differ");
}

static bool share_draws(KnRandom a, KnRandom b) {
    for (int i = 0; i < 4; i++)
        if (kn_random_bits(a, i) == kn_random_bits(b, 0) ||
            kn_random_bits(a, 0) == kn_random_bits(b, i))
            return true;
    return false;
}

// Fork number i has seed i % 4 and key i / 4 % 4, and from 16 on a second key too.
static KnRandom fork_number(int i, const char **name) {
    KnRandom root = {.seed = i % 4}, fork = kn_random_fork(root, i / 4 % 4);
    *name = kn_scope_format("seed %d forked by %d", i % 4, i / 4 % 4);
    if (i >= 16) {
        fork = kn_random_fork(fork, i / 16 - 1);
        *name = kn_scope_format("%s and then by %d", *name, i / 16 - 1);
    }
    expect(!share_draws(root, fork), "%s has the draws of seed %d itself", *name, i % 4);
    return fork;
}

EXAMPLE(shuffle, "no two forks share their draws") {
    hint("seed-plus-key");
    KnRandom forks[64];
    const char *names[64];
    for (int i = 0; i < 64; i++) {
        forks[i] = fork_number(i, &names[i]);
        for (int j = 0; j < i; j++)
            expect(!share_draws(forks[i], forks[j]), "%s has the draws of %s", names[i], names[j]);
    }
}

EXAMPLE(shuffle, "a negative key fails") {
    hint("negative-key");
    expect_failure(kn_random_fork(NO_RANDOM, -1), "-1");
}

EXAMPLE(shuffle, "all 24 orders of four entries are equally likely") {
    enum { TRIALS = 8000 };
    int counts[256] = {0}; // by the order, read as a number in base 4
    for (int seed = 0; seed < TRIALS; seed++) {
        KnScope scope = kn_scope_open();
        KnTensor *order = kn_randperm(4, (KnRandom){.seed = seed});
        counts[(int)(get(order, 0) * 64 + get(order, 1) * 16 + get(order, 2) * 4 + get(order, 3)) &
               255]++;
        kn_scope_close(scope);
    }
    hint("swaps-with-any");
    if (counts[0x1b] == 0) // [0, 1, 2, 3]
        hint("never-stays");
    for (int code = 0; code < 256; code++) {
        int a = code / 64, b = code / 16 % 4, c = code / 4 % 4, d = code % 4;
        if ((1 << a | 1 << b | 1 << c | 1 << d) == 15)
            expect(is_plausible(counts[code], TRIALS, 1.0 / 24),
                   "[%d, %d, %d, %d] came from %d of %d seeds, expected about %d", a, b, c, d,
                   counts[code], TRIALS, TRIALS / 24);
    }
}

EXAMPLE(shuffle, "a long permutation is quick, and mixes its two halves") {
    KnTensor *order = kn_randperm(60000, (KnRandom){.seed = 1});
    int stayed = 0;
    for (int i = 0; i < 1000; i++)
        stayed += get(order, i) < 30000;
    expect(is_plausible(stayed, 1000, 0.5), "%d of the first 1000 are from the first half", stayed);
}

EXAMPLE(shuffle, "a negative length fails") {
    expect_failure(kn_randperm(-1, NO_RANDOM), "");
}

SEEDED(shuffle, "a permutation has each number once, and depends only on its arguments") {
    int n = case_number() < 3 ? case_number() : draw_int(2, 40);
    given("n = %d", n);
    KnRandom random = draw_random(), generator = kn_get_rng_state();
    KnTensor *order = shown("order", kn_randperm(n, random));
    expect_generator_at(generator);
    expect(order->dtype == KN_INT64 && order->device == KN_CPU, "it is not int64 on the CPU");
    expect_shape(order->shape, KN_SHAPE(n));
    expect_each_once(order, NULL, n);
    kn_manual_seed(generator.seed + 1);
    KnTensor *again = kn_randperm(n, random);
    expect_tensor(again, order);
    emit_number("length", (double)elements(order->shape));
}

// split

EXAMPLE(split, "a subset renumbers the examples that it keeps") {
    given("subset is examples [7, 2, 5] of 10, and its examples [2, 0] are fetched");
    Probe *source = probe(10);
    KnDataset *subset = kn_subset(&source->base, indices_of(7, 2, 5));
    expect_int(subset->length, 3);
    expect(source->fetches == 0, "making the subset fetched examples");
    KnTensor *fetched = numbers_in(kn_fetch(subset, indices_of(2, 0), (KnRandom){7, 3}));
    suspect("subset-not-mapped", indices_of(2, 0));
    expect_tensor(fetched, indices_of(5, 7));
    expect_int(source->examples, 2);
    expect(source->random.seed == 7 && source->random.offset == 3, "`random` was not passed on");
}

EXAMPLE(split, "a subset keeps its source alive, and has its own indices") {
    KnTensor *indices = indices_of(1, 3);
    hint("not-retained");
    KnScope scope = kn_scope_open();
    KnDataset *subset = kn_scope_return(scope, kn_subset(numbered(5), indices));
    set(indices, 0, 4);
    given("the indices were [1, 3], and have been changed to [4, 3]");
    KnTensor *fetched = numbers_in(everything_in(subset));
    hint("indices-shared");
    expect_tensor(fetched, indices_of(1, 3));
}

EXAMPLE(split, "over many seeds, each example is held out equally often") {
    enum { TRIALS = 300 };
    int times[5] = {0};
    KnDataset *source = numbered(5);
    KnTensor *both = first_indices(2);
    for (int seed = 0; seed < TRIALS; seed++) {
        KnScope scope = kn_scope_open();
        KnBatch held_out = kn_fetch(kn_random_split(source, 2, seed).held_out, both, NO_RANDOM);
        times[(int)get(held_out.x, 0)]++;
        times[(int)get(held_out.x, 1)]++;
        kn_scope_close(scope);
    }
    for (int i = 0; i < 5; i++)
        expect(is_plausible(times[i], TRIALS, 0.4),
               "holding out 2 of 5 took example %d under %d of %d seeds", i, times[i], TRIALS);
}

EXAMPLE(split, "another seed gives another split") {
    KnDataset *source = numbered(40);
    for (int seed = 0; seed < 3; seed++) {
        KnBatch batch = everything_in(kn_random_split(source, 20, seed).held_out);
        KnBatch next = everything_in(kn_random_split(source, 20, seed + 1).held_out);
        expect(!same_values(batch.x, next.x), "seeds %d and %d hold out the same 20 of 40", seed,
               seed + 1);
    }
}

EXAMPLE(split, "a subset or a split that reaches outside its source fails") {
    KnDataset *source = numbered(5);
    expect_failure(kn_subset(source, indices_of(0, 5)), "5");
    expect_failure(kn_random_split(source, 6, 0), "6");
    expect_failure(kn_random_split(source, -1, 0), "-1");
}

SEEDED(split, "a subset takes indices in any layout") {
    int64_t length = draw_size();
    KnTensor *indices = shown("indices", draw_indices(length));
    KnTensor *fetched = numbers_in(everything_in(kn_subset(numbered(length), indices)));
    expect_tensor(emit("fetched", fetched), indices);
}

SEEDED(split, "each example is in one part, and the same part under the same seed") {
    int n = draw_int(0, 4 + case_number() / 2), n_held_out = draw_int(0, n), seed = draw_int(0, 99);
    given("%d of %d examples are held out, with seed %d", n_held_out, n, seed);
    Probe *source = probe(n);
    KnRandom generator = kn_get_rng_state();
    KnSplit split = kn_random_split(&source->base, n_held_out, seed);
    expect_generator_at(generator);
    expect(source->fetches == 0, "splitting fetched examples");
    expect_int(split.held_out->length, n_held_out);
    expect_int(split.train->length, n - n_held_out);
    KnTensor *train = shown("train", numbers_in(everything_in(split.train)));
    KnTensor *held_out = shown("held_out", numbers_in(everything_in(split.held_out)));
    hint("parts-overlap");
    expect_each_once(train, held_out, n);
    hint("default-generator");
    kn_manual_seed(generator.seed + 1);
    split = kn_random_split(&source->base, n_held_out, seed);
    KnTensor *train_again = numbers_in(everything_in(split.train));
    expect_tensor(train_again, train);
    emit_number("train", (double)split.train->length);
}
