#include "probe.h"

static KnTensor *cpu_zeros(KnShape shape, KnDType dtype) {
    KnDevice device = test_device();
    use_device(KN_CPU);
    KnTensor *t = filled(shape, dtype, 0);
    use_device(device);
    return t;
}

static KnBatch fetch_probe(const KnDataset *dataset, const KnTensor *indices, KnRandom random) {
    Probe *self = (Probe *)dataset;
    expect(indices->device == KN_CPU && indices->dtype == KN_INT64 && is_row_major(indices),
           "a dataset's fetch was given indices that are not contiguous int64 on the CPU");
    int64_t n = indices->shape.size[0];
    self->fetches++;
    self->random = random;
    self->examples += n;
    self->largest = n > self->largest ? n : self->largest;
    kn_scope_alloc(LITTER);
    KnBatch batch = {filled(KN_SHAPE(n, 1), KN_FLOAT32, 0), filled(KN_SHAPE(n), KN_INT64, 0)};
    assign(batch.x, indices);
    for (int64_t i = 0; i < n; i++)
        set(batch.y, i, (double)(kn_random_bits(random, i) >> 20));
    return batch;
}

Probe *probe(int64_t length) {
    Probe *self = kn_object_new(sizeof *self, NULL);
    self->base.length = length;
    self->base.fetch = fetch_probe;
    return self;
}

KnDataset *numbered(int64_t length) {
    return &probe(length)->base;
}

KnDataset *unlabelled(KnTensor *x) {
    return kn_tensor_dataset(x, filled(KN_SHAPE(x->shape.size[0]), KN_INT64, 0));
}

KnTensor *numbers_in(KnBatch batch) {
    expect(batch.x && batch.y, "a batch's x or y is NULL");
    return assign(cpu_zeros(KN_SHAPE(elements(batch.x->shape)), KN_INT64), batch.x);
}

KnTensor *on_cpu(const KnTensor *t) {
    return assign(cpu_zeros(t->shape, t->dtype), t);
}

KnTensor *first_indices(int64_t n) {
    KnTensor *indices = cpu_zeros(KN_SHAPE(n), KN_INT64);
    for (int64_t i = 0; i < n; i++)
        set(indices, i, (double)i);
    return indices;
}

KnTensor *draw_indices(int64_t length) {
    KnDevice device = test_device();
    use_device(KN_CPU);
    int64_t n = length == 0 || case_number() % 8 == 7 ? 0 : draw_size();
    KnTensor *indices = filled(KN_SHAPE(n), KN_INT64, 0);
    for (int64_t i = 0; i < n; i++)
        set(indices, i, draw_int(0, (int)length - 1));
    indices = draw_layout(indices);
    use_device(device);
    return indices;
}

KnRandom draw_random(void) {
    KnRandom random = {.seed = draw_int(0, 9999)};
    random.offset = draw_int(0, 99);
    given("random = {.seed = %d, .offset = %d}", (int)random.seed, (int)random.offset);
    return random;
}

KnBatch everything_in(const KnDataset *dataset) {
    expect(dataset, "the dataset is NULL");
    return kn_fetch(dataset, first_indices(dataset->length), NO_RANDOM);
}

bool same_values(const KnTensor *a, const KnTensor *b) {
    bool same = kn_shape_equal(a->shape, b->shape);
    for (int64_t i = 0, n = elements(a->shape); same && i < n; i++)
        same = get(a, i) == get(b, i);
    return same;
}

static void tick_off(bool *seen, int64_t n, const KnTensor *numbers) {
    for (int64_t i = 0, count = elements(numbers->shape); i < count; i++) {
        long long number = (long long)get(numbers, i);
        expect(number >= 0 && number < n, "%lld is not from 0 to %lld", number, (long long)n - 1);
        expect(!seen[number], "%lld comes twice", number);
        seen[number] = true;
    }
}

void expect_each_once(const KnTensor *numbers, const KnTensor *more, int64_t n) {
    bool *seen = kn_scope_alloc(n);
    tick_off(seen, n, numbers);
    if (more)
        tick_off(seen, n, more);
    for (int64_t i = 0; i < n; i++)
        expect(seen[i], "%lld never comes", (long long)i);
}

bool is_plausible(int64_t count, int64_t trials, double chance) {
    double expected = (double)trials * chance;
    return fabs((double)count - expected) <= 6 * sqrt(expected * (1 - chance));
}

void expect_generator_at(KnRandom before) {
    KnRandom now = kn_get_rng_state();
    hint("default-generator");
    expect(now.seed == before.seed && now.offset == before.offset,
           "the default generator was seeded or drawn from");
    hint(NULL);
}
