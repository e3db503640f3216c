// Yours to write. cuda_tokens.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "cuda_tokens.h"

// Exercise: embedding

void kn_embedding_cuda(KnTensor *out, const KnTensor *ids, const KnTensor *weight) {
    kn_todo("kn_embedding_cuda");
}

void kn_embedding_backward_cuda(KnTensor *grad_weight, const KnTensor *ids, const KnTensor *grad) {
    kn_todo("kn_embedding_backward_cuda");
}

// Exercise: sinusoids

void kn_sinusoids_cuda(KnTensor *out, const KnTensor *positions, double theta) {
    kn_todo("kn_sinusoids_cuda");
}
