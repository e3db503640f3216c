#include <stdio.h>

#include "probe.h"

static const char *saved(const char *name, const void *head, size_t head_size, const void *data,
                         size_t size) {
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "wb");
    expect(file, "the test cannot write %s", path);
    bool written = fwrite(head, 1, head_size, file) == head_size;
    written &= fwrite(data, 1, size, file) == size;
    expect(fclose(file) == 0 && written, "the test cannot write %s", path);
    return path;
}

static const char *saved_text(const char *name, const char *text) {
    return saved(name, "", 0, text, strlen(text));
}

static size_t bytes_in(const KnTensor *t) {
    return elements(t->shape) * kn_dtype_size(t->dtype);
}

// t is row-major uint8, with sizes below 256.
static const char *saved_idx(const char *name, KnTensor *t) {
    uint8_t head[4 + 4 * KN_MAX_DIMS] = {0, 0, 8, (uint8_t)t->shape.ndim};
    for (int d = 0; d < t->shape.ndim; d++)
        head[7 + 4 * d] = (uint8_t)t->shape.size[d];
    return saved(name, head, 4 + 4 * t->shape.ndim, t->storage->data, bytes_in(t));
}

static const char *saved_npy(const char *name, KnTensor *t) {
    static const char *const codes[KN_DTYPE_COUNT] = {
        [KN_FLOAT32] = "<f4", [KN_FLOAT64] = "<f8", [KN_FLOAT16] = "<f2",
        [KN_INT64] = "<i8",   [KN_INT16] = "<i2",   [KN_UINT8] = "|u1"};
    const char *sizes = "";
    for (int d = 0; d < t->shape.ndim; d++)
        sizes = kn_scope_format("%s%d,", sizes, (int)t->shape.size[d]);
    const char *fields = kn_scope_format("{'descr': '%s', 'fortran_order': False, 'shape': (%s)}",
                                         codes[t->dtype], sizes);
    char *head = kn_scope_format("\x93NUMPY\1%cv%c%-117s\n", 0, 0, fields); // 'v' is 118
    given("%s is %s %s", name, kn_dtype_name(t->dtype), kn_shape_text(t->shape).text);
    return saved(name, head, 128, t->storage->data, bytes_in(t));
}

static void expect_error(const KnDataset *dataset, const KnError *error, const char *path,
                         const char *mention) {
    expect(!dataset, "a dataset was returned, expected NULL and an error");
    size_t length = strlen(path);
    expect(strncmp(error->message, path, length) == 0,
           "the error is \"%s\", expected it to name %s", error->message, strrchr(path, '/') + 1);
    expect(strstr(error->message + length, mention), "the error \"%s\" does not give %s",
           error->message + length, mention);
}

// files

enum { IMAGE = 3 * 32 * 32 };

// Each image is filled with 17 times its label, and the labels count up from `first`.
static const char *saved_cifar(const char *name, int first, int count) {
    uint8_t *records = kn_scope_alloc((size_t)count * (1 + IMAGE)), *record = records;
    for (int label = first; label < first + count; label++, record += 1 + IMAGE) {
        record[0] = (uint8_t)label;
        memset(record + 1, 17 * label, IMAGE);
    }
    return saved(name, "", 0, records, record - records);
}

EXAMPLE(files, "a table's features are x, and its classes are y") {
    const char *path = saved_text("pets.csv", "age,kg,kind\n1,4,dog\n2,,cat\n3,6,dog\n");
    KnError error;
    KnScope scope = kn_scope_open();
    KnTable *table = kn_read_csv(path, (KnCsvOptions){0}, &error);
    expect(table, "%s", error.message);
    KnBatch batch = everything_in(kn_scope_return(scope, kn_table_dataset(table)));
    expect_tensor(batch.x, floats(KN_SHAPE(3, 2), 1, 4, 2, NAN, 3, 6));
    expect_tensor(batch.y, ints(KN_SHAPE(3), 1, 0, 1));
}

EXAMPLE(files, "CIFAR-10 files are joined in order, and stay bytes") {
    given("the first file has labels [1, 2], and the second [3, 4, 5]");
    const char *paths[] = {saved_cifar("1.bin", 1, 2), saved_cifar("2.bin", 3, 3)};
    KnError error = {""};
    int64_t before = live_bytes();
    KnDataset *dataset = kn_read_cifar10_dataset(paths, 2, &error);
    int64_t kept = live_bytes() - before;
    expect(dataset, "the result is NULL, with the error \"%s\"", error.message);
    KnBatch batch = everything_in(dataset);
    expect_tensor(batch.y, ints(KN_SHAPE(5), 1, 2, 3, 4, 5));
    expect_shape(batch.x->shape, KN_SHAPE(5, 3, 32, 32));
    for (int64_t i = 0; i < 5; i++) {
        double last_pixel = get(batch.x, (i + 1) * IMAGE - 1);
        expect_number(last_pixel, (double)(i + 1) / 15);
    }
    hint("file-kept-twice");
    expect(kept < 10 * (int64_t)IMAGE, "%d bytes of pixels left %d live", 5 * IMAGE, (int)kept);
}

EXAMPLE(files, "a bad CIFAR-10 file gives the reader's error") {
    hint("scope-left-open");
    const char *paths[] = {saved_cifar("1.bin", 1, 1), saved_text("short.bin", "\1abc"),
                           scratch_path("absent.bin")};
    KnError error = {""};
    int64_t before = live_bytes();
    expect_error(kn_read_cifar10_dataset(paths, 3, &error), &error, paths[1], "");
    expect(live_bytes() == before, "the first file is still in memory");
}

SEEDED(files, "a tensor is a copy of its array") {
    use_device(KN_CPU);
    KnShape shape = draw_shape_or_empty(0, 4);
    KnDType dtype = (KnDType[]){KN_FLOAT32, KN_UINT8, KN_INT64}[draw_int(0, 2)];
    KnTensor *values = copy_of(draw_tensor(.shape = shape, .dtype = dtype, .high = 99));
    KnArray *array = kn_array_new(dtype, shape);
    memcpy(array->data, shown("array", values)->storage->data, array->bytes);
    KnTensor *t = kn_from_array(array);
    memset(array->data, 0, array->bytes);
    expect_tensor(emit("t", t), values);
}

// labelled

static KnDataset *read_well(const char *x_path, const char *y_path) {
    KnError error = {""};
    KnDataset *dataset = kn_read_dataset(x_path, y_path, 10, &error);
    expect(dataset, "the result is NULL, with the error \"%s\"", error.message);
    return dataset;
}

static void expect_refused(const char *x_path, const char *y_path, const char *named,
                           const char *mention) {
    KnError error = {""};
    int64_t before = live_bytes();
    expect_error(kn_read_dataset(x_path, y_path, 5, &error), &error, named, mention);
    expect(live_bytes() == before, "what was read is still in memory");
}

static void expect_bad_labels(KnTensor *y, const char *mention) {
    forget_given();
    given("n_classes = 5");
    const char *x_path = saved_npy("x.npy", counting(KN_SHAPE(3, 2)));
    const char *y_path = saved_npy("y.npy", y->dtype == KN_FLOAT16 ? y : shown("y", y));
    expect_refused(x_path, y_path, y_path, mention);
}

EXAMPLE(labelled, "IDX images gain a channel, and their labels become int64") {
    KnTensor *x = shown("images", LISTED(KN_UINT8, KN_SHAPE(2, 1, 2), 0, 51, 102, 255));
    KnTensor *y = shown("labels", LISTED(KN_UINT8, KN_SHAPE(2), 9, 0));
    KnBatch batch = everything_in(read_well(saved_idx("images", x), saved_idx("y.npy.idx", y)));
    expect_tensor(batch.x, floats(KN_SHAPE(2, 1, 1, 2), 0, 0.2, 0.4, 1));
    expect_tensor(batch.y, ints(KN_SHAPE(2), 9, 0));
}

EXAMPLE(labelled, "the pixels are kept once, as bytes") {
    hint("file-kept-twice");
    const char *x_path = saved_idx("images", filled(KN_SHAPE(20, 28, 28), KN_UINT8, 1));
    const char *y_path = saved_idx("labels", filled(KN_SHAPE(20), KN_UINT8, 1));
    int64_t before = live_bytes();
    read_well(x_path, y_path);
    int kept = (int)(live_bytes() - before);
    expect(kept < 2 * 15680, "15680 bytes of pixels left %d bytes live", kept);
}

EXAMPLE(labelled, "there must be one label for each example") {
    expect_bad_labels(ints(KN_SHAPE(2), 0, 1), "3");
    expect_bad_labels(ints(KN_SHAPE(4), 0, 1, 0, 1), "3");
    expect_bad_labels(ints(KN_SHAPE(3, 2), 0, 1, 0, 1, 1, 0), "3");
    expect_bad_labels(ints(KN_SHAPE(1, 3), 0, 1, 0), "3");
    expect_bad_labels(ints(KN_SCALAR, 0), "3");
}

EXAMPLE(labelled, "each label must be a class number") {
    hint("label-unchecked");
    expect_bad_labels(ints(KN_SHAPE(3), 0, 4, 5), "5");
    expect_bad_labels(ints(KN_SHAPE(3), -1, 0, 0), "-1");
    expect_bad_labels(floats(KN_SHAPE(3), 0, 1.5, 0), "1.5");
    expect_bad_labels(floats(KN_SHAPE(3, 1), 0, 0, NAN), "");
    expect_bad_labels(floats(KN_SHAPE(3), INFINITY, 0, 0), "");
    expect_bad_labels(strided(KN_SHAPE(3), KN_FLOAT16, KN_INDEX(1), 0), "");
}

EXAMPLE(labelled, "the error names the file that is at fault") {
    const char *good = saved_npy("good.npy", ints(KN_SHAPE(1), 0));
    const char *absent = scratch_path("absent.npy"), *text = saved_text("text", "no numbers here");
    expect_refused(absent, good, absent, "");
    expect_refused(good, text, text, "");
    KnTensor *unusable[] = {scalar(1), counting(KN_SHAPE(0, 2)), counting(KN_SHAPE(1, 0)),
                            strided(KN_SHAPE(1), KN_FLOAT16, KN_INDEX(1), 0)};
    for (int i = 0; i < 4; i++) {
        forget_given();
        const char *x_path = saved_npy("x.npy", unusable[i]);
        expect_refused(x_path, good, x_path, "");
        given("then the file of labels is missing as well");
        expect_refused(x_path, absent, x_path, "");
    }
}

SEEDED(labelled, "any numbers in .npy files become float32 examples and int64 labels") {
    use_device(KN_CPU);
    const KnDType dtypes[] = {KN_FLOAT32, KN_FLOAT64, KN_INT16, KN_INT64};
    KnShape shape = draw_shape(1, 4), y_shape = KN_SHAPE(shape.size[0], 1);
    y_shape.ndim = draw_int(1, 2);
    KnTensor *values = draw_tensor(.shape = shape, .dtype = KN_INT64, .low = -99, .high = 999);
    KnTensor *labels = draw_tensor(.shape = KN_SHAPE(shape.size[0]), .dtype = KN_INT64, .high = 9);
    KnTensor *x = assign(filled(shape, dtypes[draw_int(0, 3)], 0), values);
    KnTensor *y = assign(filled(y_shape, dtypes[draw_int(0, 3)], 0), labels);
    const char *x_path = saved_npy("x.v2.npy", x);
    KnBatch batch = everything_in(read_well(x_path, saved_npy("y.npy", y)));
    if (shape.ndim == 1)
        shape = KN_SHAPE(shape.size[0], 1);
    if (shape.ndim == 3)
        shape = KN_SHAPE(shape.size[0], 1, shape.size[1], shape.size[2]);
    expect_tensor(emit("x", batch.x), assign(filled(shape, KN_FLOAT32, 0), values));
    expect_tensor(emit("y", batch.y), labels);
}
