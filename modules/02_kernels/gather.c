// Yours to write. gather.h says what each function must do,
// and `make check MODULE=02` grades them.
#include "gather.h"

// Exercise: cat

KnTensor *kn_raw_cat(KnTensors tensors, int dim) {
    kn_todo("kn_raw_cat");
}

// Exercise: gather

void kn_gather_cpu(KnTensor *out, const KnTensor *x, int dim, const KnTensor *index) {
    kn_todo("kn_gather_cpu");
}

KnTensor *kn_raw_gather(const KnTensor *x, int dim, const KnTensor *index) {
    kn_todo("kn_raw_gather");
}

KnTensor *kn_spread_index(const KnTensor *index, KnShape shape, int dim) {
    kn_todo("kn_spread_index");
}

KnTensor *kn_raw_index_select(const KnTensor *x, int dim, const KnTensor *index) {
    kn_todo("kn_raw_index_select");
}

// Exercise: scatter

void kn_scatter_add_cpu(KnTensor *out, int dim, const KnTensor *index, const KnTensor *source) {
    kn_todo("kn_scatter_add_cpu");
}
