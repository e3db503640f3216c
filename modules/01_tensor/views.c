// Yours to write. views.h says what each function must do,
// and `make check MODULE=01` grades them.
#include "views.h"

// Exercise: permute

KnTensor *kn_alias(const KnTensor *t) {
    kn_todo("kn_alias");
}

KnTensor *kn_raw_permute(const KnTensor *t, KnDims dims) {
    kn_todo("kn_raw_permute");
}

KnTensor *kn_raw_transpose(const KnTensor *t, int dim0, int dim1) {
    kn_todo("kn_raw_transpose");
}

// Exercise: slice

KnTensor *kn_raw_slice(const KnTensor *t, int dim, int64_t start, int64_t end, int64_t step) {
    kn_todo("kn_raw_slice");
}

KnTensor *kn_raw_select(const KnTensor *t, int dim, int64_t index) {
    kn_todo("kn_raw_select");
}

// Exercise: expand

KnTensor *kn_raw_unsqueeze(const KnTensor *t, int dim) {
    kn_todo("kn_raw_unsqueeze");
}

KnTensor *kn_raw_expand(const KnTensor *t, KnShape shape) {
    kn_todo("kn_raw_expand");
}

// Exercise: contiguous

KnTensor *kn_raw_clone(const KnTensor *t) {
    kn_todo("kn_raw_clone");
}

KnTensor *kn_raw_contiguous(const KnTensor *t) {
    kn_todo("kn_raw_contiguous");
}

KnTensor *kn_raw_to(const KnTensor *t, KnDevice device) {
    kn_todo("kn_raw_to");
}

void kn_copy(KnTensor *out, const KnTensor *source) {
    kn_todo("kn_copy");
}

// Exercise: reshape

KnTensor *kn_raw_reshape(const KnTensor *t, KnShape shape) {
    kn_todo("kn_raw_reshape");
}
