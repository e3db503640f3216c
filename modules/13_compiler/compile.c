// Yours to write. compile.h says what each function must do,
// and `make check MODULE=13` grades them.
#include "compile.h"

// Exercise: compile

void kn_optimize(KnIr *ir, FILE *log) {
    kn_todo("kn_optimize");
}

KnCompiled *kn_compile(KnFunction *f, void *context) {
    kn_todo("kn_compile");
}

KnTensor *kn_call(KnCompiled *compiled, KnTensors inputs) {
    kn_todo("kn_call");
}

// Exercise: gradients

void kn_call_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_call_backward");
}
