// Yours to write. cuda_reduce.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "cuda_reduce.h"

// Exercise: argmax

void kn_argmax_cuda(KnTensor *out, const KnTensor *x, int dim) {
    kn_todo("kn_argmax_cuda");
}

// Exercise: fold

void kn_fold_cuda(KnReduceOp op, KnTensor *out, const KnTensor *x) {
    kn_todo("kn_fold_cuda");
}

// Exercise: reduce

void kn_reduce_cuda(KnReduceOp op, KnTensor *out, const KnTensor *x) {
    kn_todo("kn_reduce_cuda");
}

// Exercise: sums

void kn_add_squares_cuda(KnTensor *total, const KnTensor *x) {
    kn_todo("kn_add_squares_cuda");
}

void kn_sum_partials_cuda(KnTensor *first, KnTensor *second, const KnTensor *partials) {
    kn_todo("kn_sum_partials_cuda");
}
