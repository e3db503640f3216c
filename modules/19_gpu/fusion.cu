// Yours to write. fusion.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "fusion.h"

// Exercise: folds

bool kn_folds_elementwise(const KnWaiting *w, const KnTensor *out, const KnTensor *result,
                          const KnTensor *other) {
    kn_todo("kn_folds_elementwise");
}

bool kn_folds_row_sums(const KnWaiting *w, const KnTensor *out, const KnTensor *x) {
    kn_todo("kn_folds_row_sums");
}

// Exercise: unread

bool kn_is_unread(const KnWaiting *w) {
    kn_todo("kn_is_unread");
}

// Exercise: fusion

void kn_fused_matmul_cuda(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate) {
    kn_todo("kn_fused_matmul_cuda");
}

void kn_fused_linear_cuda(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                          const KnTensor *bias) {
    kn_todo("kn_fused_linear_cuda");
}

void kn_fused_activation_cuda(KnActivation activation, KnTensor *out, const KnTensor *x) {
    kn_todo("kn_fused_activation_cuda");
}

void kn_fused_activation_backward_cuda(KnActivation activation, KnTensor *out, const KnTensor *grad,
                                       const KnTensor *saved) {
    kn_todo("kn_fused_activation_backward_cuda");
}

void kn_fused_zip_cuda(KnZipOp op, KnTensor *out, const KnTensor *a, const KnTensor *b) {
    kn_todo("kn_fused_zip_cuda");
}

void kn_fused_reduce_cuda(KnReduceOp op, KnTensor *out, const KnTensor *x) {
    kn_todo("kn_fused_reduce_cuda");
}
