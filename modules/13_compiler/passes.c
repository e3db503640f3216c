// Yours to write. passes.h says what each function must do,
// and `make check MODULE=13` grades them.
#include "passes.h"

// Exercise: fold

void kn_fold_constants(KnIr *ir) {
    kn_todo("kn_fold_constants");
}

// Exercise: cse

void kn_merge_common(KnIr *ir) {
    kn_todo("kn_merge_common");
}

// Exercise: dce

void kn_remove_dead(KnIr *ir) {
    kn_todo("kn_remove_dead");
}

// Exercise: fuse

void kn_fuse(KnIr *ir) {
    kn_todo("kn_fuse");
}
