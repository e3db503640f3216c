// Yours to write. matmul.h says what each function must do,
// and `make check MODULE=02` grades them.
#include "matmul.h"

// Exercise: matmul

void kn_matmul_cpu(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate) {
    kn_todo("kn_matmul_cpu");
}

// Exercise: batched

KnTensor *kn_raw_matmul(const KnTensor *a, const KnTensor *b) {
    kn_todo("kn_raw_matmul");
}
