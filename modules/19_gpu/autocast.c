// Yours to write. autocast.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "autocast.h"

// Exercise: autocast

bool kn_autocast(bool enabled) {
    kn_todo("kn_autocast");
}

KnTensor *kn_narrowed(const KnTensor *t, bool keep) {
    kn_todo("kn_narrowed");
}

void kn_narrow_weights(KnTensors parameters) {
    kn_todo("kn_narrow_weights");
}

// Exercise: mixed_products

void kn_mixed_matmul_cuda(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate) {
    kn_todo("kn_mixed_matmul_cuda");
}

void kn_mixed_linear_cuda(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                          const KnTensor *bias) {
    kn_todo("kn_mixed_linear_cuda");
}
