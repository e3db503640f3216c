// Yours to write. backward.h says what each function must do,
// and `make check MODULE=03` grades them.
#include "backward.h"

// Exercise: unbroadcast

KnTensor *kn_unbroadcast(KnTensor *grad, KnShape shape) {
    kn_todo("kn_unbroadcast");
}

// Exercise: accumulate

void kn_accumulate(KnTensor **total, KnTensor *grad) {
    kn_todo("kn_accumulate");
}

// Exercise: recycle

KnTensor *kn_recycle(KnTensor *saved) {
    kn_todo("kn_recycle");
}

// Exercise: backward

void kn_backward_with(KnTensor *root, KnTensor *grad) {
    kn_todo("kn_backward_with");
}

void kn_backward(KnTensor *loss) {
    kn_todo("kn_backward");
}
