#include "formats/array.h"

#include "error.h"
#include "memory.h"

int64_t kn_array_bytes(KnDType dtype, KnShape shape) {
    int64_t bytes = (int64_t)kn_dtype_size(dtype);
    bool empty = false;
    for (int d = 0; d < shape.ndim; d++) {
        empty |= shape.size[d] == 0; // the other sizes must still give strides that fit
        if (shape.size[d] < 0 ||
            (shape.size[d] > 0 && __builtin_mul_overflow(bytes, shape.size[d], &bytes)))
            return -1;
    }
    return empty ? 0 : bytes;
}

static void destroy_array(void *object) {
    kn_free(((KnArray *)object)->data);
}

KnArray *kn_array_new(KnDType dtype, KnShape shape) {
    int64_t bytes = kn_array_bytes(dtype, shape);
    kn_require(bytes >= 0, "array_new", "no array has the shape %s", kn_shape_text(shape).text);
    KnArray *array = kn_object_new(sizeof *array, destroy_array);
    array->dtype = dtype;
    array->shape = shape;
    array->bytes = (size_t)bytes;
    array->data = kn_alloc(array->bytes);
    return array;
}

void kn_array_swap_bytes(KnArray *array) {
    size_t width = kn_dtype_size(array->dtype);
    for (size_t at = 0; width > 1 && at < array->bytes; at += width) {
        uint8_t *element = (uint8_t *)array->data + at;
        for (size_t low = 0, high = width - 1; low < high; low++, high--) {
            uint8_t byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
    }
}

void kn_normalize_bools(void *bools, size_t count) {
    uint8_t *bytes = bools;
    for (size_t i = 0; i < count; i++)
        bytes[i] = bytes[i] != 0;
}
