// Yours to write. model.h says what each function must do,
// and `make check MODULE=20` grades them.
#include "model.h"

// Exercise: model

KnModule *kn_blank_transformer(KnTransformerConfig config) {
    kn_todo("kn_blank_transformer");
}

KnTensor *kn_transformer_features(KnModule *model, KnTensor *ids, KnExtras extras) {
    kn_todo("kn_transformer_features");
}

// Exercise: init

KnModule *kn_init_transformer(KnModule *model) {
    kn_todo("kn_init_transformer");
}

KnModule *kn_transformer_new(KnTransformerConfig config) {
    kn_todo("kn_transformer_new");
}
