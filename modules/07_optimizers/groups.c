// Yours to write. groups.h says what each function must do,
// and `make check MODULE=07` grades them.
#include "groups.h"

// Exercise: parameters

void kn_check_parameter(const char *op, const KnTensor *parameter, int number) {
    kn_todo("kn_check_parameter");
}

void kn_check_parameters(const char *op, KnTensors parameters) {
    kn_todo("kn_check_parameters");
}

// Exercise: groups

KnOptimizer *kn_optimizer_new(void) {
    kn_todo("kn_optimizer_new");
}

void kn_add_param_group(KnOptimizer *optimizer, KnTensors parameters, double lr, KnMethod method,
                        KnArgs options) {
    kn_todo("kn_add_param_group");
}

// Exercise: state

KnDict *kn_parameter_state(KnOptimizer *optimizer, int slot) {
    kn_todo("kn_parameter_state");
}

KnDict *kn_optimizer_state(KnOptimizer *optimizer) {
    kn_todo("kn_optimizer_state");
}

// Exercise: step

void kn_zero_grad(KnOptimizer *optimizer) {
    kn_todo("kn_zero_grad");
}

void kn_step(KnOptimizer *optimizer) {
    kn_todo("kn_step");
}
