// Yours to write. cuda_elementwise.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "cuda_elementwise.h"

// Exercise: copy

void kn_copy_cuda(KnTensor *out, const KnTensor *source) {
    kn_todo("kn_copy_cuda");
}

// Exercise: formulas

void kn_map_cuda(KnMapOp op, KnTensor *out, const KnTensor *x, float scalar) {
    kn_todo("kn_map_cuda");
}

void kn_zip_cuda(KnZipOp op, KnTensor *out, const KnTensor *a, const KnTensor *b) {
    kn_todo("kn_zip_cuda");
}

// Exercise: activations

void kn_activation_cuda(KnActivation activation, KnTensor *out, const KnTensor *x) {
    kn_todo("kn_activation_cuda");
}

void kn_activation_backward_cuda(KnActivation activation, KnTensor *out, const KnTensor *grad,
                                 const KnTensor *saved) {
    kn_todo("kn_activation_backward_cuda");
}

void kn_bce_cuda(KnTensor *out, const KnTensor *logits, const KnTensor *targets) {
    kn_todo("kn_bce_cuda");
}

// Exercise: dtypes

void kn_fill_cuda(KnTensor *out, double value) {
    kn_todo("kn_fill_cuda");
}

void kn_cast_cuda(KnTensor *out, const KnTensor *x) {
    kn_todo("kn_cast_cuda");
}

// Exercise: masks

void kn_compare_cuda(KnCompareOp op, KnTensor *out, const KnTensor *a, const KnTensor *b) {
    kn_todo("kn_compare_cuda");
}

void kn_where_cuda(KnTensor *out, const KnTensor *condition, const KnTensor *a, const KnTensor *b) {
    kn_todo("kn_where_cuda");
}

// Exercise: scatter

void kn_gather_cuda(KnTensor *out, const KnTensor *x, int dim, const KnTensor *index) {
    kn_todo("kn_gather_cuda");
}

void kn_scatter_add_cuda(KnTensor *out, int dim, const KnTensor *index, const KnTensor *source) {
    kn_todo("kn_scatter_add_cuda");
}

// Exercise: rotary

void kn_rotary_cuda(KnTensor *out, const KnTensor *x, const KnTensor *waves, bool inverse) {
    kn_todo("kn_rotary_cuda");
}
