// Yours to write. router.h says what each function must do,
// and `make check MODULE=20` grades them.
#include "router.h"

// Exercise: route

void kn_check_routing(const char *op, const KnTensor *logits, int64_t k) {
    kn_todo("kn_check_routing");
}

KnRouting kn_route(KnTensor *logits, int64_t k) {
    kn_todo("kn_route");
}

// Exercise: fused_route

void kn_route_cpu(KnTensor *experts, KnTensor *gates, const KnTensor *logits) {
    kn_todo("kn_route_cpu");
}

void kn_route_backward_cpu(KnTensor *grad_logits, const KnTensor *grad, const KnTensor *experts,
                           const KnTensor *gates) {
    kn_todo("kn_route_backward_cpu");
}

KnRouting kn_fused_route(KnTensor *logits, int64_t k) {
    kn_todo("kn_fused_route");
}

void kn_fused_route_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_fused_route_backward");
}

// Exercise: balance

KnTensor *kn_balance_loss(KnTensor *logits, const KnTensor *experts) {
    kn_todo("kn_balance_loss");
}
