#include "files.h"

KnTensor *kn_from_array(const KnArray *array) {
    return kn_tensor(array->data, array->shape, array->dtype);
}

KnDataset *kn_table_dataset(const KnTable *table) {
    return kn_tensor_dataset(kn_from_array(table->features), kn_from_array(table->labels));
}

KnDataset *kn_read_cifar10_dataset(const char *const *paths, int count, KnError *error) {
    KnScope scope = kn_scope_open();
    KnTensor **xs = kn_scope_alloc(count * sizeof *xs), **ys = kn_scope_alloc(count * sizeof *ys);
    for (int i = 0; i < count; i++) {
        KnArray *images, *labels;
        if (!kn_read_cifar10(paths[i], &images, &labels, error))
            return kn_scope_return(scope, NULL);
        xs[i] = kn_from_array(images);
        ys[i] = kn_cast(kn_from_array(labels), KN_INT64);
    }
    KnTensor *x = kn_raw_cat((KnTensors){count, xs}, 0), *y = kn_raw_cat((KnTensors){count, ys}, 0);
    return kn_scope_return(scope, kn_tensor_dataset(x, y));
}

static KnTensor *read_tensor(const char *path, KnError *error) {
    const char *ending = strrchr(path, '.');
    bool numpy = ending && strcmp(ending, ".npy") == 0;
    KnScope scope = kn_scope_open();
    KnArray *array = numpy ? kn_read_npy(path, error) : kn_read_idx(path, error);
    return kn_scope_return(scope, array ? kn_from_array(array) : NULL);
}

static bool check_dtype(const KnTensor *t, const char *path, KnError *error) {
    return t->dtype != KN_FLOAT16 ||
           kn_file_error(error, path, "holds float16; save it as float32 or as integers");
}

static bool check_examples(const KnTensor *x, const char *path, KnError *error) {
    if (x->shape.ndim == 0 || kn_numel(x->shape) == 0)
        return kn_file_error(error, path, "has shape %s, which holds no examples",
                             kn_shape_text(x->shape).text);
    return check_dtype(x, path, error);
}

static bool check_labels(const KnTensor *y, int64_t n, int n_classes, const char *path,
                         KnError *error) {
    if (!kn_shape_equal(y->shape, KN_SHAPE(n)) && !kn_shape_equal(y->shape, KN_SHAPE(n, 1)))
        return kn_file_error(error, path,
                             "has shape %s, expected a label for each of %lld examples",
                             kn_shape_text(y->shape).text, (long long)n);
    if (!check_dtype(y, path, error))
        return false;
    for (int64_t i = 0; i < n; i++) {
        double label = kn_at(y, KN_INDEX(i, 0));
        if (label < 0 || label >= n_classes || label != floor(label)) // NaN fails the last test
            return kn_file_error(error, path,
                                 "the label at index %lld is %.9g, expected a class from 0 to %d",
                                 (long long)i, label, n_classes - 1);
    }
    return true;
}

static KnDataset *labelled(KnTensor *x, const KnTensor *y) {
    if (x->dtype != KN_UINT8 && x->dtype != KN_FLOAT32)
        x = kn_cast(x, KN_FLOAT32);
    if (x->shape.ndim == 1 || x->shape.ndim == 3)
        x = kn_raw_unsqueeze(x, 1);
    return kn_tensor_dataset(x, kn_cast(kn_raw_reshape(y, KN_SHAPE(-1)), KN_INT64));
}

KnDataset *kn_read_dataset(const char *x_path, const char *y_path, int n_classes, KnError *error) {
    KnScope scope = kn_scope_open();
    KnTensor *x = read_tensor(x_path, error);
    if (!x || !check_examples(x, x_path, error))
        return kn_scope_return(scope, NULL);
    KnTensor *y = read_tensor(y_path, error);
    if (!y || !check_labels(y, x->shape.size[0], n_classes, y_path, error))
        return kn_scope_return(scope, NULL);
    return kn_scope_return(scope, labelled(x, y));
}
