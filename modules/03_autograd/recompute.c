// Yours to write. recompute.h says what each function must do,
// and `make check MODULE=03` grades them.
#include "recompute.h"

// Exercise: checkpoint

KnTensor *kn_checkpoint(KnFunction *f, KnTensors inputs, void *context) {
    kn_todo("kn_checkpoint");
}

void kn_checkpoint_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_checkpoint_backward");
}
