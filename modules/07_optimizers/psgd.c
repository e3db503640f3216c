// Yours to write. psgd.h says what each function must do,
// and `make check MODULE=07` grades them.
#include "psgd.h"

// Exercise: factors

void kn_solve_factor_cpu(KnTensor *x, const KnTensor *q) {
    kn_todo("kn_solve_factor_cpu");
}

KnTensor *kn_factor_times(const KnTensor *q, const KnTensor *x) {
    kn_todo("kn_factor_times");
}

KnTensor *kn_factor_transposed_times(const KnTensor *q, const KnTensor *x) {
    kn_todo("kn_factor_transposed_times");
}

KnTensor *kn_factor_solve(const KnTensor *q, const KnTensor *x) {
    kn_todo("kn_factor_solve");
}

// Exercise: precondition

KnTensor *kn_precondition(KnKronecker q, const KnTensor *g) {
    kn_todo("kn_precondition");
}

// Exercise: fit_factor

void kn_keep_upper_cpu(KnTensor *x) {
    kn_todo("kn_keep_upper_cpu");
}

void kn_fit_factor(KnTensor *q, const KnTensor *a, const KnTensor *b, double rate) {
    kn_todo("kn_fit_factor");
}

// Exercise: whiten

double kn_root_mean_square(const KnTensor *x) {
    kn_todo("kn_root_mean_square");
}

void kn_fit_kronecker(KnKronecker q, const KnTensor *g, const KnTensor *noise, double rate) {
    kn_todo("kn_fit_kronecker");
}

// Exercise: psgd

void kn_psgd_init_state(KnDict *state, const KnTensor *parameter, const void *options) {
    kn_todo("kn_psgd_init_state");
}

void kn_psgd_update(KnUpdate update) {
    kn_todo("kn_psgd_update");
}

void kn_add_psgd_group(KnOptimizer *optimizer, KnTensors parameters, double lr,
                       KnPsgdOptions options) {
    kn_todo("kn_add_psgd_group");
}

KnOptimizer *kn_psgd(KnTensors parameters, double lr, KnPsgdOptions options) {
    kn_todo("kn_psgd");
}
