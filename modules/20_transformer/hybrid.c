// Yours to write. hybrid.h says what each function must do,
// and `make check MODULE=20` grades them.
#include "hybrid.h"

// Exercise: hybrid

KnModule *kn_hybrid_attention_new(KnTransformerConfig config, KnHybridOptions options, char letter) {
    kn_todo("kn_hybrid_attention_new");
}

KnModule *kn_hybrid_new(KnTransformerConfig config, KnHybridOptions options) {
    kn_todo("kn_hybrid_new");
}
