// Yours to write. low_rank.h says what each function must do,
// and `make check MODULE=14` grades them.
#include "low_rank.h"

// Exercise: orthonormal

void kn_orthonormalize_cpu(KnTensor *rows) {
    kn_todo("kn_orthonormalize_cpu");
}

// Exercise: jacobi

void kn_jacobi_cpu(KnTensor *rows, int64_t n) {
    kn_todo("kn_jacobi_cpu");
}

// Exercise: svd

KnSvd kn_svd(const KnTensor *a) {
    kn_todo("kn_svd");
}

// Exercise: svd_lowrank

KnSvd kn_svd_lowrank(const KnTensor *a, int64_t q, int niter) {
    kn_todo("kn_svd_lowrank");
}

// Exercise: low_rank_layer

KnModule *kn_low_rank_linear_new(const KnTensor *weight, const KnTensor *bias, int64_t rank) {
    kn_todo("kn_low_rank_linear_new");
}

int kn_factor_model(KnModule *model, int64_t rank) {
    kn_todo("kn_factor_model");
}
