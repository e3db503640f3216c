// Yours to write. sparse.h says what each function must do,
// and `make check MODULE=14` grades them.
#include "sparse.h"

// Exercise: csr

KnCsr kn_to_csr(const KnTensor *matrix) {
    kn_todo("kn_to_csr");
}

bool kn_csr_is_valid(KnCsr csr, KnShape shape) {
    kn_todo("kn_csr_is_valid");
}

// Exercise: sparse_matmul

void kn_sparse_matmul_cpu(KnTensor *out, const KnTensor *x, const KnTensor *values,
                          const KnTensor *columns, const KnTensor *row_starts,
                          const KnTensor *bias) {
    kn_todo("kn_sparse_matmul_cpu");
}

// Exercise: sparse_layer

KnModule *kn_sparse_linear_new(KnCsr csr, KnShape shape, const KnTensor *bias) {
    kn_todo("kn_sparse_linear_new");
}

int kn_prune_model(KnModule *model, double amount) {
    kn_todo("kn_prune_model");
}
