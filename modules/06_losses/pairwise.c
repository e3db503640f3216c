// Yours to write. pairwise.h says what each function must do,
// and `make check MODULE=06` grades them.
#include "pairwise.h"

// Exercise: reduction

KnTensor *kn_reduce_loss(KnTensor *losses, KnReduction reduction) {
    kn_todo("kn_reduce_loss");
}

void kn_require_pair(const char *op, const KnTensor *input, const KnTensor *target) {
    kn_todo("kn_require_pair");
}

// Exercise: mse

KnTensor *kn_mse_loss_with(KnTensor *input, KnTensor *target, KnReduction reduction) {
    kn_todo("kn_mse_loss_with");
}

KnTensor *kn_mse_loss(KnTensor *input, KnTensor *target) {
    kn_todo("kn_mse_loss");
}

// Exercise: bce

void kn_bce_cpu(KnTensor *out, const KnTensor *logits, const KnTensor *targets) {
    kn_todo("kn_bce_cpu");
}

KnTensor *kn_binary_cross_entropy_with_logits_with(KnTensor *logits, KnTensor *targets,
                                                   KnReduction reduction) {
    kn_todo("kn_binary_cross_entropy_with_logits_with");
}

void kn_bce_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_bce_backward");
}

KnTensor *kn_binary_cross_entropy_with_logits(KnTensor *logits, KnTensor *targets) {
    kn_todo("kn_binary_cross_entropy_with_logits");
}

// Exercise: kl_div

KnTensor *kn_kl_div(KnTensor *input, KnTensor *target, KnReduction reduction) {
    kn_todo("kn_kl_div");
}
