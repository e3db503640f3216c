// Yours to write. codegen.h says what each function must do,
// and `make check MODULE=13` grades them.
#include "codegen.h"

// Exercise: generate

void kn_generate_c(KnString *code, const KnIr *ir) {
    kn_todo("kn_generate_c");
}

// Exercise: run

KnProgram *kn_build(KnIr *ir) {
    kn_todo("kn_build");
}

void kn_run_program(const KnProgram *program, KnTensors inputs, KnTensor **outputs) {
    kn_todo("kn_run_program");
}
