#include "dataset.h"

void kn_require_indices(const char *op, const KnTensor *indices, int64_t length) {
    kn_require_dtype(op, "indices", indices->dtype, KN_INT64);
    kn_require(indices->shape.ndim == 1 && indices->device == KN_CPU, op,
               "the indices are %s on device %s, expected a vector on the CPU",
               kn_shape_text(indices->shape).text, kn_device_name(indices->device));
    const int64_t *entries = kn_data(indices);
    for (int64_t i = 0; i < indices->shape.size[0]; i++) {
        int64_t index = entries[i * indices->strides[0]];
        kn_require(index >= 0 && index < length, op, "index %lld is out of range for %lld examples",
                   (long long)index, (long long)length);
    }
}

// A scope returns one object, so the other crosses on a reference of its own.
static void return_both(KnScope scope, void *first, void *second) {
    kn_retain(second);
    kn_scope_return(scope, first);
    kn_release(kn_scope_keep(second));
}

KnBatch kn_scope_return_batch(KnScope scope, KnBatch batch) {
    return_both(scope, batch.x, batch.y);
    return batch;
}

KnBatch kn_fetch(const KnDataset *dataset, const KnTensor *indices, KnRandom random) {
    kn_require_indices("fetch", indices, dataset->length);
    KnScope scope = kn_scope_open();
    KnBatch batch = dataset->fetch(dataset, kn_raw_contiguous(indices), random);
    return kn_scope_return_batch(scope, batch);
}

typedef struct {
    KnDataset base;
    KnTensor *x, *y;
} TensorDataset;

static KnTensor *rows_at(const KnTensor *t, const KnTensor *indices) {
    return kn_raw_index_select(t, 0, kn_raw_to(indices, t->device));
}

static KnTensor *brightness(const KnTensor *pixels) {
    KnTensor *x = kn_cast(pixels, KN_FLOAT32);
    kn_launch_map(KN_MUL_SCALAR, x, x, 1.0F / 255);
    return x;
}

static KnBatch fetch_tensors(const KnDataset *dataset, const KnTensor *indices, KnRandom random) {
    (void)random;
    const TensorDataset *tensors = (const TensorDataset *)dataset;
    KnTensor *x = rows_at(tensors->x, indices);
    return (KnBatch){x->dtype == KN_UINT8 ? brightness(x) : x, rows_at(tensors->y, indices)};
}

static void destroy_tensors(void *object) {
    TensorDataset *tensors = object;
    kn_release(tensors->x);
    kn_release(tensors->y);
}

KnDataset *kn_tensor_dataset(KnTensor *x, KnTensor *y) {
    kn_require(x->shape.ndim > 0 && y->shape.ndim > 0 && x->shape.size[0] == y->shape.size[0],
               "tensor_dataset", "x is %s and y is %s, expected the same first size",
               kn_shape_text(x->shape).text, kn_shape_text(y->shape).text);
    TensorDataset *tensors = kn_object_new(sizeof *tensors, destroy_tensors);
    tensors->base.length = x->shape.size[0];
    tensors->base.fetch = fetch_tensors;
    tensors->x = kn_retain(x);
    tensors->y = kn_retain(y);
    return &tensors->base;
}

// A draw is a hash of a seed and a number, which is just what the new seed should be.
KnRandom kn_random_fork(KnRandom random, int64_t key) {
    kn_require(key >= 0, "random_fork", "the key is %lld, expected 0 or more", (long long)key);
    random.seed = kn_random_bits((KnRandom){.seed = random.seed}, key);
    return random;
}

// Fisher-Yates: place i takes one of the entries that have no place yet, its own included.
KnTensor *kn_randperm(int64_t n, KnRandom random) {
    KnTensor *order = kn_arange(n);
    int64_t *entries = kn_data(order);
    for (int64_t i = n - 1; i > 0; i--) {
        int64_t j = kn_random_below(random, i, i + 1);
        int64_t chosen = entries[j];
        entries[j] = entries[i];
        entries[i] = chosen;
    }
    return order;
}

typedef struct {
    KnDataset base;
    KnDataset *source;
    KnTensor *indices;
} Subset;

static KnBatch fetch_subset(const KnDataset *dataset, const KnTensor *indices, KnRandom random) {
    const Subset *subset = (const Subset *)dataset;
    return kn_fetch(subset->source, rows_at(subset->indices, indices), random);
}

static void destroy_subset(void *object) {
    Subset *subset = object;
    kn_release(subset->source);
    kn_release(subset->indices);
}

KnDataset *kn_subset(KnDataset *source, const KnTensor *indices) {
    kn_require_indices("subset", indices, source->length);
    Subset *subset = kn_object_new(sizeof *subset, destroy_subset);
    subset->base.length = indices->shape.size[0];
    subset->base.fetch = fetch_subset;
    subset->source = kn_retain(source);
    subset->indices = kn_retain(kn_raw_clone(indices));
    return &subset->base;
}

KnSplit kn_random_split(KnDataset *source, int64_t n_held_out, uint64_t seed) {
    kn_require(n_held_out >= 0 && n_held_out <= source->length, "random_split",
               "cannot hold out %lld of %lld examples", (long long)n_held_out,
               (long long)source->length);
    KnScope scope = kn_scope_open();
    KnTensor *order = kn_randperm(source->length, (KnRandom){.seed = seed});
    KnDataset *train = kn_subset(source, kn_raw_slice(order, 0, n_held_out, KN_END, 1));
    KnDataset *held_out = kn_subset(source, kn_raw_slice(order, 0, 0, n_held_out, 1));
    return_both(scope, train, held_out);
    return (KnSplit){train, held_out};
}
