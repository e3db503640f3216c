#include "examples.h"

#include <stdio.h>
#include <stdlib.h>

#include "formats/idx.h"
#include "milestone.h"

int64_t count_of(Examples examples) {
    return examples.y->shape.size[0];
}

int label_of(Examples examples, int64_t i) {
    const KnArray *y = examples.y;
    return (int)kn_load((const char *)y->data + i * kn_dtype_size(y->dtype), y->dtype);
}

static KnArray *rows_of(const KnArray *array, const int64_t *numbers, int64_t count) {
    KnShape shape = array->shape;
    size_t row_bytes = array->bytes / (size_t)shape.size[0];
    shape.size[0] = count;
    KnArray *rows = kn_array_new(array->dtype, shape);
    for (int64_t i = 0; i < count; i++)
        memcpy((char *)rows->data + i * row_bytes,
               (const char *)array->data + numbers[i] * row_bytes, row_bytes);
    return rows;
}

static Examples some_of(Examples all, int64_t *numbers, int64_t count) {
    return (Examples){rows_of(all.x, numbers, count), rows_of(all.y, numbers, count), numbers};
}

typedef struct {
    int label;
    uint64_t draw;
    int64_t number;
} Ticket;

static int compare_tickets(const void *left, const void *right) {
    const Ticket *a = left, *b = right;
    return a->label != b->label ? a->label - b->label : (a->draw > b->draw) - (a->draw < b->draw);
}

// Lines the examples up by class, in a drawn order within each, and takes every fifth.
Task hold_out_a_fifth(Examples all, int n_classes, const char *const *class_names, uint64_t seed) {
    int64_t count = count_of(all), n_train = 0, n_test = 0;
    Ticket *line = kn_alloc(count * sizeof *line);
    for (int64_t i = 0; i < count; i++)
        line[i] = (Ticket){label_of(all, i), kn_random_bits((KnRandom){.seed = seed}, i), i};
    qsort(line, (size_t)count, sizeof *line, compare_tickets);
    int64_t *train = kn_scope_alloc(count * sizeof *train);
    int64_t *test = kn_scope_alloc(count / 5 * sizeof *test);
    for (int64_t i = 0; i < count; i++)
        *(i % 5 == 4 ? &test[n_test++] : &train[n_train++]) = line[i].number;
    kn_free(line);
    return (Task){some_of(all, train, n_train), some_of(all, test, n_test), n_classes, class_names};
}

static KnArray *read_bytes(const char *path, KnShape shape) {
    KnError error;
    KnArray *array = kn_read_idx(path, &error);
    if (array && array->dtype == KN_UINT8 && kn_shape_equal(array->shape, shape))
        return array;
    if (array)
        kn_file_error(&error, path, "holds %s %s, where Fashion-MNIST has uint8 %s",
                      kn_dtype_name(array->dtype), kn_shape_text(array->shape).text,
                      kn_shape_text(shape).text);
    exit_with(&error);
}

static Examples read_fashion(const char *folder, const char *part, int64_t count) {
    KnArray *x = read_bytes(kn_scope_format("%s/%s-images-idx3-ubyte.gz", folder, part),
                            KN_SHAPE(count, 28, 28));
    x->shape = KN_SHAPE(count, 1, 28, 28);
    const char *labels = kn_scope_format("%s/%s-labels-idx1-ubyte.gz", folder, part);
    return (Examples){x, read_bytes(labels, KN_SHAPE(count)), NULL};
}

Task fashion_mnist(void) {
    static const char *const names[] = {"T-shirt", "trouser", "pullover", "dress", "coat",
                                        "sandal",  "shirt",   "sneaker",  "bag",   "boot"};
    const char *folder = fetch("scripts/fetch-fashion-mnist");
    Examples train = read_fashion(folder, "train", 60000);
    return (Task){train, read_fashion(folder, "t10k", 10000), 10, names};
}
