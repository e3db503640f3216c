// Yours to write. tree.h says what each function must do,
// and `make check MODULE=05` grades them.
#include "tree.h"

// Exercise: names

KnDict *kn_named_modules(KnModule *model, bool remove_duplicate) {
    kn_todo("kn_named_modules");
}

KnDict *kn_named_tensors(KnModule *model, KnListing listing) {
    kn_todo("kn_named_tensors");
}

KnDict *kn_named_parameters(KnModule *model) {
    kn_todo("kn_named_parameters");
}

KnDict *kn_named_buffers(KnModule *model) {
    kn_todo("kn_named_buffers");
}

KnTensors kn_parameters(KnModule *model) {
    kn_todo("kn_parameters");
}

// Exercise: modes

KnModule *kn_train(KnModule *model, bool training) {
    kn_todo("kn_train");
}

KnModule *kn_eval(KnModule *model) {
    kn_todo("kn_eval");
}

// Exercise: move

KnModule *kn_to(KnModule *model, KnDevice device) {
    kn_todo("kn_to");
}
