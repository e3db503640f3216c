// Yours to write. fused.h says what each function must do,
// and `make check MODULE=13` grades them.
#include "fused.h"

// Exercise: compile_fused

void kn_optimize_fused(KnIr *ir, FILE *log) {
    kn_todo("kn_optimize_fused");
}

KnProgram *kn_build_fused(KnIr *ir) {
    kn_todo("kn_build_fused");
}

KnCompiled *kn_compile_fused(KnFunction *f, void *context) {
    kn_todo("kn_compile_fused");
}
