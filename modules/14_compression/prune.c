// Yours to write. prune.h says what each function must do,
// and `make check MODULE=14` grades them.
#include "prune.h"

// Exercise: mask

KnTensor *kn_survivors(const KnTensor *scores, double amount) {
    kn_todo("kn_survivors");
}

KnTensor *kn_magnitude_mask(const KnTensor *weight, double amount) {
    kn_todo("kn_magnitude_mask");
}

// Exercise: neurons

void kn_prune_neurons(KnModule *first, KnModule *second, double amount) {
    kn_todo("kn_prune_neurons");
}
