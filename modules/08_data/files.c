// Yours to write. files.h says what each function must do,
// and `make check MODULE=08` grades them.
#include "files.h"

// Exercise: files

KnTensor *kn_from_array(const KnArray *array) {
    kn_todo("kn_from_array");
}

KnDataset *kn_table_dataset(const KnTable *table) {
    kn_todo("kn_table_dataset");
}

KnDataset *kn_read_cifar10_dataset(const char *const *paths, int count, KnError *error) {
    kn_todo("kn_read_cifar10_dataset");
}

// Exercise: labelled

KnDataset *kn_read_dataset(const char *x_path, const char *y_path, int n_classes, KnError *error) {
    kn_todo("kn_read_dataset");
}
