// Yours to write. reduce.h says what each function must do,
// and `make check MODULE=02` grades them.
#include "reduce.h"

// Exercise: reduce

void kn_reduce_cpu(KnReduceOp op, KnTensor *out, const KnTensor *x) {
    kn_todo("kn_reduce_cpu");
}

KnShape kn_reduced_shape(const char *op, KnShape shape, KnDims dims, bool keepdim) {
    kn_todo("kn_reduced_shape");
}

KnTensor *kn_raw_reduce(KnReduceOp op, const KnTensor *x, KnDims dims, bool keepdim) {
    kn_todo("kn_raw_reduce");
}

// Exercise: argmax

void kn_argmax_cpu(KnTensor *out, const KnTensor *x, int dim) {
    kn_todo("kn_argmax_cpu");
}

KnTensor *kn_argmax(const KnTensor *x, int dim, bool keepdim) {
    kn_todo("kn_argmax");
}
