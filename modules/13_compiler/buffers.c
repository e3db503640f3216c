// Yours to write. buffers.h says what each function must do,
// and `make check MODULE=13` grades them.
#include "buffers.h"

// Exercise: lifetimes

KnLifetime *kn_lifetimes(const KnIr *ir) {
    kn_todo("kn_lifetimes");
}

// Exercise: plan

void kn_plan_buffers(KnIr *ir) {
    kn_todo("kn_plan_buffers");
}

// Exercise: run_planned

void kn_run_planned(const KnProgram *program, KnTensors inputs, KnTensor **outputs) {
    kn_todo("kn_run_planned");
}
