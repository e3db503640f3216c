// Yours to write. rotary.h says what each function must do,
// and `make check MODULE=16` grades them.
#include "rotary.h"

// Exercise: rotary_kernel

void kn_rotary_cpu(KnTensor *out, const KnTensor *x, const KnTensor *waves, bool inverse) {
    kn_todo("kn_rotary_cpu");
}

// Exercise: rotary

KnTensor *kn_dense_rows(KnTensor *t) {
    kn_todo("kn_dense_rows");
}

KnTensor *kn_rotary(KnTensor *x, KnTensor *waves) {
    kn_todo("kn_rotary");
}

void kn_rotary_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_rotary_backward");
}
