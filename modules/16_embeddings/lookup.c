// Yours to write. lookup.h says what each function must do,
// and `make check MODULE=16` grades them.
#include "lookup.h"

// Exercise: lookup

void kn_embedding_cpu(KnTensor *out, const KnTensor *ids, const KnTensor *weight) {
    kn_todo("kn_embedding_cpu");
}

void kn_embedding_backward_cpu(KnTensor *grad_weight, const KnTensor *ids, const KnTensor *grad) {
    kn_todo("kn_embedding_backward_cpu");
}

// Exercise: embedding

KnTensor *kn_embedding(KnTensor *ids, KnTensor *weight) {
    kn_todo("kn_embedding");
}

void kn_embedding_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_embedding_backward");
}

// Exercise: embedding_layer

KnModule *kn_embedding_new(int64_t count, int64_t width) {
    kn_todo("kn_embedding_new");
}

// Exercise: tying

KnModule *kn_tied_head_new(KnModule *embedding) {
    kn_todo("kn_tied_head_new");
}
