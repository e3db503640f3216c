// Yours to write. trace.h says what each function must do,
// and `make check MODULE=13` grades them.
#include "trace.h"

// Exercise: interpret

KnTensor *kn_ir_evaluate(const KnInstruction *instruction, KnTensor *const *values,
                         KnDevice device) {
    kn_todo("kn_ir_evaluate");
}

void kn_interpret(const KnIr *ir, KnTensors inputs, KnTensor **outputs) {
    kn_todo("kn_interpret");
}

// Exercise: trace

KnTensor *kn_stand_in(const KnTensor *t) {
    kn_todo("kn_stand_in");
}

KnIr *kn_trace(KnFunction *f, KnTensors inputs, void *context, bool *differentiable) {
    kn_todo("kn_trace");
}

// Exercise: trace_backward

KnIr *kn_trace_backward(KnFunction *f, KnTensors inputs, void *context) {
    kn_todo("kn_trace_backward");
}
