// Yours to write. replace.h says what each function must do,
// and `make check MODULE=14` grades them.
#include "replace.h"

// Exercise: replace

int kn_replace_layers(KnModule *model, KnReplacer *replacer, void *context) {
    kn_todo("kn_replace_layers");
}

// Exercise: frozen

void *kn_frozen_linear_new(size_t bytes, const char *type, KnForward *forward, KnShape weight,
                           const KnTensor *bias) {
    kn_todo("kn_frozen_linear_new");
}

KnTensor *kn_frozen_input(const KnFrozenLinear *layer, const KnTensor *x) {
    kn_todo("kn_frozen_input");
}

KnTensor *kn_frozen_output(const KnFrozenLinear *layer, const KnTensor *x) {
    kn_todo("kn_frozen_output");
}

// Exercise: half_layer

KnModule *kn_half_linear_new(const KnTensor *weight, const KnTensor *bias, KnDType dtype) {
    kn_todo("kn_half_linear_new");
}

int kn_halve_model(KnModule *model, KnDType dtype) {
    kn_todo("kn_halve_model");
}
