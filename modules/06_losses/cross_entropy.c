// Yours to write. cross_entropy.h says what each function must do,
// and `make check MODULE=06` grades them.
#include "cross_entropy.h"

// Exercise: forward

void kn_cross_entropy_cpu(KnTensor *losses, KnTensor *logsumexps, KnTensor *counted,
                          const KnTensor *logits, const KnTensor *targets, int64_t ignore_index,
                          float smoothing) {
    kn_todo("kn_cross_entropy_cpu");
}

// Exercise: backward

void kn_cross_entropy_backward_cpu(KnTensor *out, const KnTensor *grad, const KnTensor *logsumexps,
                                   const KnTensor *logits, const KnTensor *targets,
                                   int64_t ignore_index, float smoothing) {
    kn_todo("kn_cross_entropy_backward_cpu");
}

// Exercise: cross_entropy

KnTensor *kn_cross_entropy_with(KnTensor *logits, KnTensor *targets, KnCrossEntropyOptions options) {
    kn_todo("kn_cross_entropy_with");
}

void kn_cross_entropy_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_cross_entropy_backward");
}

KnTensor *kn_cross_entropy(KnTensor *logits, KnTensor *targets) {
    kn_todo("kn_cross_entropy");
}
