// Yours to write. graph.h says what each function must do,
// and `make check MODULE=03` grades them.
#include "graph.h"

// Exercise: modes

bool kn_set_grad_enabled(bool enabled) {
    kn_todo("kn_set_grad_enabled");
}

bool kn_is_grad_enabled(void) {
    kn_todo("kn_is_grad_enabled");
}

bool kn_needs_grad(const KnTensor *t) {
    kn_todo("kn_needs_grad");
}

KnTensor *kn_set_requires_grad(KnTensor *t, bool requires_grad) {
    kn_todo("kn_set_requires_grad");
}

KnTensor *kn_detach(const KnTensor *t) {
    kn_todo("kn_detach");
}

// Exercise: record

KnTensor *kn_record(KnTensor *out, KnRecord record) {
    kn_todo("kn_record");
}

bool kn_input_needs_grad(const KnNode *node, int input) {
    kn_todo("kn_input_needs_grad");
}

KnTensor *kn_saved(const KnNode *node, int i) {
    kn_todo("kn_saved");
}

void kn_release_saved(KnNode *node) {
    kn_todo("kn_release_saved");
}
