// Yours to write. optimizers.h says what each function must do,
// and `make check MODULE=07` grades them.
#include "optimizers.h"

// Exercise: sgd

void kn_sgd_cpu(KnTensor *parameter, KnTensor *buffer, const KnTensor *grad, double lr,
                KnSgdOptions options) {
    kn_todo("kn_sgd_cpu");
}

void kn_sgd_init_state(KnDict *state, const KnTensor *parameter, const void *options) {
    kn_todo("kn_sgd_init_state");
}

void kn_sgd_update(KnUpdate update) {
    kn_todo("kn_sgd_update");
}

void kn_add_sgd_group(KnOptimizer *optimizer, KnTensors parameters, double lr,
                      KnSgdOptions options) {
    kn_todo("kn_add_sgd_group");
}

KnOptimizer *kn_sgd(KnTensors parameters, double lr, KnSgdOptions options) {
    kn_todo("kn_sgd");
}

// Exercise: adam

void kn_adam_cpu(KnTensor *parameter, KnTensor *exp_avg, KnTensor *exp_avg_sq, const KnTensor *grad,
                 double lr, int64_t step, KnAdamOptions options) {
    kn_todo("kn_adam_cpu");
}

void kn_adam_init_state(KnDict *state, const KnTensor *parameter, const void *options) {
    kn_todo("kn_adam_init_state");
}

void kn_adam_update(KnUpdate update) {
    kn_todo("kn_adam_update");
}

void kn_add_adam_group(KnOptimizer *optimizer, KnTensors parameters, double lr,
                       KnAdamOptions options) {
    kn_todo("kn_add_adam_group");
}

KnOptimizer *kn_adam(KnTensors parameters, double lr, KnAdamOptions options) {
    kn_todo("kn_adam");
}

// Exercise: adamw

void kn_add_adamw_group(KnOptimizer *optimizer, KnTensors parameters, double lr,
                        KnAdamOptions options) {
    kn_todo("kn_add_adamw_group");
}

KnOptimizer *kn_adamw(KnTensors parameters, double lr, KnAdamOptions options) {
    kn_todo("kn_adamw");
}
