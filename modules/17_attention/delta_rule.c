// Yours to write. delta_rule.h says what each function must do,
// and `make check MODULE=17` grades them.
#include "delta_rule.h"

// Exercise: delta_forward

void kn_delta_rule_cpu(KnTensor *out, KnTensor *state, const KnTensor *q, const KnTensor *k,
                       const KnTensor *v, const KnTensor *decay, const KnTensor *beta) {
    kn_todo("kn_delta_rule_cpu");
}

// Exercise: delta_backward

void kn_delta_rule_backward_cpu(KnTensor *grad_q, KnTensor *grad_k, KnTensor *grad_v,
                                KnTensor *grad_decay, KnTensor *grad_beta, const KnTensor *grad,
                                const KnTensor *q, const KnTensor *k, const KnTensor *v,
                                const KnTensor *decay, const KnTensor *beta) {
    kn_todo("kn_delta_rule_backward_cpu");
}

// Exercise: delta_rule

KnTensor *kn_delta_rule(KnTensor *q, KnTensor *k, KnTensor *v, KnTensor *decay, KnTensor *beta,
                        KnTensor *state) {
    kn_todo("kn_delta_rule");
}

void kn_delta_rule_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_delta_rule_backward");
}
