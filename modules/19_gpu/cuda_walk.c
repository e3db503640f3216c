// Yours to write. cuda_walk.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "cuda_walk.h"

// Exercise: walk

KnWalk kn_walk(KnOperands operands) {
    kn_todo("kn_walk");
}

bool kn_widen(KnWalk *walk, int lanes) {
    kn_todo("kn_widen");
}
