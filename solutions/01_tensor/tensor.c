#include "tensor.h"

int64_t kn_numel(KnShape shape) {
    int64_t numel = 1;
    for (int d = 0; d < shape.ndim; d++) {
        int64_t size = shape.size[d];
        kn_require(size >= 0, "numel", "%s has a negative size", kn_shape_text(shape).text);
        kn_require(!__builtin_mul_overflow(numel, size, &numel), "numel",
                   "%s has too many elements", kn_shape_text(shape).text);
    }
    return numel;
}

int kn_wrap_dim(const char *op, int dim, int ndim) {
    kn_require(dim >= -ndim && dim < ndim, op, "dim %d is out of range for %d dimensions", dim,
               ndim);
    return dim < 0 ? dim + ndim : dim;
}

void kn_contiguous_strides(KnShape shape, int64_t *strides) {
    int64_t stride = 1;
    for (int d = shape.ndim - 1; d >= 0; d--) {
        strides[d] = stride;
        stride *= shape.size[d] > 0 ? shape.size[d] : 1;
    }
}

bool kn_is_contiguous(const KnTensor *t) {
    int64_t row_major[KN_MAX_DIMS];
    kn_contiguous_strides(t->shape, row_major);
    for (int d = t->shape.ndim - 1; d >= 0; d--)
        if (t->shape.size[d] != 1 && t->strides[d] != row_major[d])
            return kn_numel(t->shape) == 0;
    return true;
}

static void destroy_storage(void *object) {
    KnStorage *storage = object;
    kn_device_free(storage->device, storage->data);
}

KnStorage *kn_storage_new(size_t bytes, KnDevice device) {
    KnStorage *storage = kn_object_new(sizeof *storage, destroy_storage);
    storage->data = kn_device_alloc(device, bytes);
    storage->bytes = bytes;
    storage->device = device;
    return storage;
}

static void destroy_tensor(void *object) {
    KnTensor *t = object;
    kn_release(t->storage);
    kn_release(t->grad);
    kn_release(t->node);
}

KnTensor *kn_from_storage(KnStorage *storage, KnShape shape, KnDType dtype) {
    KnTensor *t = kn_object_new(sizeof *t, destroy_tensor);
    t->storage = kn_retain(storage);
    t->dtype = dtype;
    t->device = storage->device;
    t->shape = shape;
    kn_contiguous_strides(shape, t->strides);
    return t;
}

KnTensor *kn_empty(KnShape shape, KnDType dtype, KnDevice device) {
    int64_t numel = kn_numel(shape), width = (int64_t)kn_dtype_size(dtype);
    kn_require(numel <= INT64_MAX / width, "empty", "%s of %s is too many bytes",
               kn_shape_text(shape).text, kn_dtype_name(dtype));
    return kn_from_storage(kn_storage_new((size_t)(numel * width), device), shape, dtype);
}

KnTensor *kn_empty_like(const KnTensor *t) {
    return kn_empty(t->shape, t->dtype, t->device);
}

void *kn_data(const KnTensor *t) {
    return (char *)t->storage->data + t->offset * kn_dtype_size(t->dtype);
}

void *kn_address(const KnTensor *t, const int64_t *index) {
    int64_t position = 0;
    for (int d = 0; d < t->shape.ndim; d++) {
        int64_t i = index[d], size = t->shape.size[d];
        kn_require(i >= -size && i < size, "at", "index %lld is out of range for dim %d of %s",
                   (long long)i, d, kn_shape_text(t->shape).text);
        position += (i < 0 ? i + size : i) * t->strides[d];
    }
    return (char *)kn_data(t) + position * kn_dtype_size(t->dtype);
}

double kn_at(const KnTensor *t, const int64_t *index) {
    KnElement element;
    kn_device_copy(&element, KN_CPU, kn_address(t, index), t->device, kn_dtype_size(t->dtype));
    return kn_load(&element, t->dtype);
}

double kn_item(const KnTensor *t) {
    kn_require(kn_numel(t->shape) == 1, "item", "the tensor has shape %s, expected one element",
               kn_shape_text(t->shape).text);
    return kn_at(t, (int64_t[KN_MAX_DIMS]){0});
}

// With a constant width this becomes stores of whole vectors.
static inline void repeat(char *restrict to, const char *restrict element, int64_t n,
                          size_t width) {
    for (int64_t i = 0; i < n; i++)
        memcpy(to + i * width, element, width);
}

// Steps are in bytes. A memcpy of constant size compiles to one move, so the common width gets
// a loop of its own.
static void copy_row(char *to, size_t to_step, const char *from, size_t from_step, int64_t n,
                     size_t width) {
    if (to_step == width && from_step == width)
        memcpy(to, from, n * width);
    else if (width == sizeof(float) && to_step == width && from_step == 0)
        repeat(to, from, n, sizeof(float));
    else if (width == sizeof(double) && to_step == width && from_step == 0)
        repeat(to, from, n, sizeof(double));
    else if (width == sizeof(float))
        for (int64_t i = 0; i < n; i++)
            memcpy(to + i * to_step, from + i * from_step, sizeof(float));
    else
        for (int64_t i = 0; i < n; i++)
            memcpy(to + i * to_step, from + i * from_step, width);
}

// Copies the block of dimensions d and up that starts at `from`, which has these strides.
static void copy_block(const KnTensor *out, char *to, const char *from, const int64_t *strides,
                       int d) {
    size_t width = kn_dtype_size(out->dtype);
    if (out->shape.ndim == 0) {
        memcpy(to, from, width);
        return;
    }
    size_t to_step = out->strides[d] * width, from_step = strides[d] * width;
    if (d == out->shape.ndim - 1)
        copy_row(to, to_step, from, from_step, out->shape.size[d], width);
    else
        for (int64_t i = 0; i < out->shape.size[d]; i++)
            copy_block(out, to + i * to_step, from + i * from_step, strides, d + 1);
}

void kn_copy_cpu(KnTensor *out, const KnTensor *source) {
    if (kn_is_contiguous(out) && kn_is_contiguous(source))
        memcpy(kn_data(out), kn_data(source), kn_numel(out->shape) * kn_dtype_size(out->dtype));
    else
        copy_block(out, kn_data(out), kn_data(source), source->strides, 0);
}

// Filling is copying from one element whose strides are all 0.
void kn_fill_cpu(KnTensor *out, double value) {
    KnElement element = {0};
    if (value != 0)
        kn_store(&element, out->dtype, value);
    copy_block(out, kn_data(out), (const char *)&element, (int64_t[KN_MAX_DIMS]){0}, 0);
}

KnTensor *kn_full(KnShape shape, double value, KnDType dtype, KnDevice device) {
    KnTensor *t = kn_empty(shape, dtype, device);
    kn_launch_fill(t, value);
    return t;
}

KnTensor *kn_full_like(const KnTensor *t, double value) {
    return kn_full(t->shape, value, t->dtype, t->device);
}

KnTensor *kn_zeros(KnShape shape) {
    return kn_full(shape, 0, KN_FLOAT32, KN_CPU);
}

KnTensor *kn_ones(KnShape shape) {
    return kn_full(shape, 1, KN_FLOAT32, KN_CPU);
}

KnTensor *kn_tensor(const void *data, KnShape shape, KnDType dtype) {
    KnTensor *t = kn_empty(shape, dtype, KN_CPU);
    kn_device_copy(kn_data(t), KN_CPU, data, KN_CPU, t->storage->bytes);
    return t;
}

KnTensor *kn_arange(int64_t end) {
    kn_require(end >= 0, "arange", "end is %lld, expected 0 or more", (long long)end);
    KnTensor *t = kn_empty(KN_SHAPE(end), KN_INT64, KN_CPU);
    int64_t *values = kn_data(t);
    for (int64_t i = 0; i < end; i++)
        values[i] = i;
    return t;
}

void kn_uniform_cpu(KnTensor *out, float low, float high, KnRandom random) {
    float *values = kn_data(out);
    for (int64_t i = 0, n = kn_numel(out->shape); i < n; i++)
        values[i] = low + (high - low) * kn_random_uniform(random, i);
}

void kn_normal_cpu(KnTensor *out, float mean, float std, KnRandom random) {
    float *values = kn_data(out);
    for (int64_t i = 0, n = kn_numel(out->shape); i < n; i++)
        values[i] = mean + std * kn_random_normal(random, i);
}

KnTensor *kn_rand(KnShape shape) {
    KnTensor *t = kn_empty(shape, KN_FLOAT32, KN_CPU);
    kn_launch_uniform(t, 0, 1, kn_random_reserve(kn_numel(shape)));
    return t;
}

KnTensor *kn_randn(KnShape shape) {
    KnTensor *t = kn_empty(shape, KN_FLOAT32, KN_CPU);
    kn_launch_normal(t, 0, 1, kn_random_reserve(kn_numel(shape)));
    return t;
}
