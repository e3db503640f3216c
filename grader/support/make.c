#include "internal.h"

// A test's tensor, with what it looked like when the test last touched it.
typedef struct {
    KnTensor tensor;
    KnTensor header;
    unsigned char *bytes;
    bool writable;
} Watched;

static KnDevice device;

KnDevice test_device(void) {
    return device;
}

void use_device(KnDevice chosen) {
    device = chosen;
}

KnShape widest_shape(void) {
    KnShape shape = {.ndim = KN_MAX_DIMS};
    for (int d = 0; d < shape.ndim; d++)
        shape.size[d] = d == 0 ? 2 : d == shape.ndim - 1 ? 3 : 1;
    return shape;
}

int64_t elements(KnShape shape) {
    int64_t n = 1;
    for (int d = 0; d < shape.ndim; d++)
        n *= shape.size[d];
    return n;
}

Index index_of(KnShape shape, int64_t i) {
    Index index = {{0}};
    for (int d = shape.ndim - 1; d >= 0; d--) {
        index.at[d] = i % shape.size[d];
        i /= shape.size[d];
    }
    return index;
}

int64_t number_of(KnShape shape, Index index) {
    int64_t i = 0;
    for (int d = 0; d < shape.ndim; d++)
        i = i * shape.size[d] + index.at[d];
    return i;
}

int64_t position_of(const KnTensor *t, int64_t i) {
    int64_t position = t->offset;
    for (int d = t->shape.ndim - 1; d >= 0; d--) {
        position += i % t->shape.size[d] * t->strides[d];
        i /= t->shape.size[d];
    }
    return position;
}

bool is_row_major(const KnTensor *t) {
    for (int64_t i = 0, n = elements(t->shape); i < n; i++)
        if (position_of(t, i) != t->offset + i)
            return false;
    return true;
}

static size_t byte_of(const KnTensor *t, int64_t i) {
    return (size_t)position_of(t, i) * kn_dtype_size(t->dtype);
}

// With no negative stride, the last element is the furthest.
static size_t bytes_spanned(const KnTensor *t) {
    int64_t n = elements(t->shape);
    return n ? byte_of(t, n - 1) + kn_dtype_size(t->dtype) : 0;
}

const char *tensor_flaw(const KnTensor *t) {
    if (!t)
        return "is NULL";
    if (!t->storage || t->storage->device != t->device)
        return "has no storage, or is not on its storage's device";
    if (t->shape.ndim < 0 || t->shape.ndim > KN_MAX_DIMS)
        return "has an impossible number of dimensions";
    for (int d = 0; d < t->shape.ndim; d++)
        if (t->shape.size[d] < 0 || (t->shape.size[d] > 1 && t->strides[d] < 0))
            return "has a negative size or stride";
    if (elements(t->shape) > 0 && (t->offset < 0 || bytes_spanned(t) > t->storage->bytes))
        return "has a shape, strides and offset that reach outside its storage";
    return NULL;
}

static void *address_of(const KnTensor *t, int64_t i) {
    expect(t, "a tensor that the test needs is NULL");
    expect(i < elements(t->shape), "a tensor of shape %s has fewer elements than expected",
           kn_shape_text(t->shape).text);
    expect(byte_of(t, i) < t->storage->bytes, "a tensor reaches outside its storage");
    return (char *)t->storage->data + byte_of(t, i);
}

// Reaches into the guarded device as a debugger would, which spares unguarding all of it
// for each element.
__attribute__((no_sanitize("address"))) static void move_bytes(volatile void *to, const void *from,
                                                               size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        ((volatile char *)to)[i] = ((const char *)from)[i];
}

static void peek(void *to, const KnTensor *t, const void *from, size_t bytes) {
    if (t->device == KN_CUDA)
        kn_device_copy(to, KN_CPU, from, KN_CUDA, bytes);
    else
        move_bytes(to, from, bytes);
}

static void poke(const KnTensor *t, void *to, const void *from, size_t bytes) {
    if (t->device == KN_CUDA)
        kn_device_copy(to, KN_CUDA, from, KN_CPU, bytes);
    else
        move_bytes(to, from, bytes);
}

double get(const KnTensor *t, int64_t i) {
    KnElement element = {0};
    const void *address = address_of(t, i);
    peek(&element, t, address, kn_dtype_size(t->dtype));
    return kn_load(&element, t->dtype);
}

static void check_unchanged(Watched *watched) {
    const KnTensor *t = &watched->tensor, *was = &watched->header;
    expect(t->storage == was->storage && kn_shape_equal(t->shape, was->shape) &&
               t->offset == was->offset && !memcmp(t->strides, was->strides, sizeof t->strides),
           "the shape, strides, offset or storage of an argument was changed");
    unsigned char *now = kn_alloc(t->storage->bytes);
    peek(now, t, t->storage->data, t->storage->bytes);
    for (int64_t i = 0, n = watched->writable ? elements(t->shape) : 0; i < n; i++)
        memcpy(watched->bytes + byte_of(t, i), now + byte_of(t, i), kn_dtype_size(t->dtype));
    expect(memcmp(now, watched->bytes, t->storage->bytes) == 0,
           watched->writable ? "bytes between or around the elements of a %s tensor were written"
                             : "an argument of shape %s was overwritten, but is only to be read",
           kn_shape_text(t->shape).text);
    kn_free(now);
}

static void destroy_watched(void *object) {
    Watched *watched = object;
    check_unchanged(watched);
    kn_free(watched->bytes);
    void *held[] = {watched->tensor.node, watched->tensor.grad, watched->tensor.storage};
    for (int i = 0; i < 3; i++)
        kn_release(held[i]);
}

static Watched *watcher_of(KnTensor *t) {
    return t->object.destroy == destroy_watched ? (Watched *)t : NULL;
}

void set(KnTensor *t, int64_t i, double value) {
    KnElement element = {0};
    void *address = address_of(t, i);
    kn_store(&element, t->dtype, value);
    poke(t, address, &element, kn_dtype_size(t->dtype));
    if (watcher_of(t))
        memcpy(watcher_of(t)->bytes + byte_of(t, i), &element, kn_dtype_size(t->dtype));
}

KnTensor *writable(KnTensor *t) {
    if (watcher_of(t))
        watcher_of(t)->writable = true;
    return t;
}

static void destroy_block(void *object) {
    kn_device_free(((KnStorage *)object)->device, ((KnStorage *)object)->data);
}

KnTensor *strided(KnShape shape, KnDType dtype, const int64_t *strides, int64_t offset) {
    KnStorage *storage = kn_object_new(sizeof *storage, destroy_block);
    Watched *watched = kn_object_new(sizeof *watched, destroy_watched);
    KnTensor *t = &watched->tensor;
    *t = (KnTensor){t->object, kn_retain(storage), dtype, device, shape, .offset = offset};
    for (int d = 0; d < shape.ndim; d++)
        t->strides[d] = strides[d];
    watched->header = *t;
    storage->device = device;
    storage->bytes = elements(shape) ? bytes_spanned(t) : (size_t)offset * kn_dtype_size(dtype);
    storage->data = kn_device_alloc(device, storage->bytes);
    watched->bytes = memset(kn_alloc(storage->bytes), 0xff, storage->bytes);
    kn_device_copy(storage->data, device, watched->bytes, KN_CPU, storage->bytes);
    return t;
}

static KnTensor *row_major(KnShape shape, KnDType dtype) {
    int64_t strides[KN_MAX_DIMS] = {0};
    for (int d = 0; d < shape.ndim; d++) {
        Index one_step = {{0}};
        one_step.at[d] = 1;
        strides[d] = number_of(shape, one_step);
    }
    return strided(shape, dtype, strides, 0);
}

KnTensor *listed(KnDType dtype, KnShape shape, const double *values, int64_t count) {
    expect(count == elements(shape), "the test lists %lld values for the shape %s",
           (long long)count, kn_shape_text(shape).text);
    KnTensor *t = row_major(shape, dtype);
    for (int64_t i = 0; i < count; i++)
        set(t, i, values[i]);
    return t;
}

KnTensor *filled(KnShape shape, KnDType dtype, double value) {
    KnTensor *t = row_major(shape, dtype);
    for (int64_t i = 0, n = elements(shape); i < n; i++)
        set(t, i, value);
    return t;
}

KnTensor *counting(KnShape shape) {
    KnTensor *t = row_major(shape, KN_FLOAT32);
    for (int64_t i = 0, n = elements(shape); i < n; i++)
        set(t, i, (double)i);
    return t;
}

KnTensor *assign(KnTensor *to, const KnTensor *from) {
    for (int64_t i = 0, n = elements(to->shape); i < n; i++)
        set(to, i, get(from, i));
    return to;
}

KnTensor *copy_of(const KnTensor *t) {
    expect(!tensor_flaw(t), "a tensor that the test needs %s", tensor_flaw(t));
    return assign(row_major(t->shape, t->dtype), t);
}

KnTensor *column_major(const KnTensor *matrix) {
    const int64_t strides[KN_MAX_DIMS] = {1, matrix->shape.size[0]};
    return assign(strided(matrix->shape, matrix->dtype, strides, 0), matrix);
}

int64_t live_bytes(void) {
    return kn_memory_stats().live_bytes;
}

int64_t allocated_bytes(void) {
    return kn_memory_stats().total_bytes;
}
