// Yours to write. mixture.h says what each function must do,
// and `make check MODULE=20` grades them.
#include "mixture.h"

// Exercise: dispatch

void kn_dispatch_cpu(KnTensor *counts, KnTensor *tokens, KnTensor *places, const KnTensor *experts) {
    kn_todo("kn_dispatch_cpu");
}

// Exercise: mixture

KnModule *kn_mixture_new(KnTransformerConfig config, int64_t experts, int64_t active) {
    kn_todo("kn_mixture_new");
}

KnTensor *kn_take_balance_loss(KnModule *model) {
    kn_todo("kn_take_balance_loss");
}
