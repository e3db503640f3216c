// Yours to write. dropout.h says what each function must do,
// and `make check MODULE=05` grades them.
#include "dropout.h"

// Exercise: dropout

void kn_dropout_cpu(KnTensor *out, const KnTensor *x, float p, KnRandom random) {
    kn_todo("kn_dropout_cpu");
}

KnTensor *kn_dropout(KnTensor *x, float p, bool training) {
    kn_todo("kn_dropout");
}

void kn_dropout_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_dropout_backward");
}

// Exercise: dropout_layer

KnModule *kn_dropout_new(float p) {
    kn_todo("kn_dropout_new");
}
