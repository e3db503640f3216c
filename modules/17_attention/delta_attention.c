// Yours to write. delta_attention.h says what each function must do,
// and `make check MODULE=17` grades them.
#include "delta_attention.h"

// Exercise: decay

void kn_decay_gate_cpu(KnTensor *out, const KnTensor *z, const KnTensor *bias,
                       const KnTensor *rate) {
    kn_todo("kn_decay_gate_cpu");
}

void kn_decay_gate_backward_cpu(KnTensor *grad_z, KnTensor *grad_bias, KnTensor *grad_rate,
                                const KnTensor *grad, const KnTensor *out, const KnTensor *z,
                                const KnTensor *bias, const KnTensor *rate) {
    kn_todo("kn_decay_gate_backward_cpu");
}

KnTensor *kn_decay_gate(KnTensor *z, KnTensor *bias, KnTensor *rate) {
    kn_todo("kn_decay_gate");
}

void kn_decay_gate_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_decay_gate_backward");
}

// Exercise: delta_layer

KnModule *kn_delta_attention_new(int64_t width, int64_t heads) {
    kn_todo("kn_delta_attention_new");
}
