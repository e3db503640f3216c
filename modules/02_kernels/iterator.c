// Yours to write. iterator.h says what each function must do,
// and `make check MODULE=02` grades them.
#include "iterator.h"

// Exercise: broadcast

KnShape kn_broadcast_shapes(const char *op, KnShape a, KnShape b) {
    kn_todo("kn_broadcast_shapes");
}

void kn_broadcast_strides(const KnTensor *t, KnShape shape, int64_t *strides) {
    kn_todo("kn_broadcast_strides");
}

// Exercise: merge

KnLayout kn_merge_dims(KnLayout layout) {
    kn_todo("kn_merge_dims");
}

// Exercise: iterator

KnIterator kn_iterate(KnOperands operands) {
    kn_todo("kn_iterate");
}

bool kn_next_run(KnIterator *it) {
    kn_todo("kn_next_run");
}
