// Yours to write. language.h says what each function must do,
// and `make check MODULE=20` grades them.
#include "language.h"

// Exercise: windows

KnDataset *kn_text_windows(KnTensor *ids, int64_t length, int64_t step) {
    kn_todo("kn_text_windows");
}

// Exercise: decay

KnOptimizer *kn_transformer_adamw(KnModule *model, double lr, KnAdamOptions options) {
    kn_todo("kn_transformer_adamw");
}

// Exercise: predict

KnTensor *kn_transformer_predict(KnModule *model, KnTensor *tokens, KnExtras extras, int64_t last) {
    kn_todo("kn_transformer_predict");
}

KnLanguageModel kn_language_model(KnModule *model) {
    kn_todo("kn_language_model");
}
