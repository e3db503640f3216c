// Yours to write. sequential.h says what each function must do,
// and `make check MODULE=05` grades them.
#include "sequential.h"

// Exercise: plain_layers

KnModule *kn_activation_new(KnUnaryOp *op) {
    kn_todo("kn_activation_new");
}

KnModule *kn_flatten_new(void) {
    kn_todo("kn_flatten_new");
}

// Exercise: sequential

KnModule *kn_sequential_new(KnModules children) {
    kn_todo("kn_sequential_new");
}
