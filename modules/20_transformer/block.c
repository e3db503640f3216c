// Yours to write. block.h says what each function must do,
// and `make check MODULE=20` grades them.
#include "block.h"

// Exercise: config

KnTransformerConfig kn_complete_config(KnTransformerConfig config) {
    kn_todo("kn_complete_config");
}

// Exercise: mlp

KnTensor *kn_forward_child(KnModule *module, const char *name, KnTensor *x, KnExtras extras) {
    kn_todo("kn_forward_child");
}

KnModule *kn_mlp_new(int64_t width, int64_t hidden, bool bias) {
    kn_todo("kn_mlp_new");
}

// Exercise: swiglu

KnModule *kn_swiglu_new(int64_t width, int64_t hidden, bool bias) {
    kn_todo("kn_swiglu_new");
}

// Exercise: parts

KnModule *kn_block_norm_new(KnTransformerConfig config) {
    kn_todo("kn_block_norm_new");
}

KnModule *kn_block_attention_new(KnTransformerConfig config) {
    kn_todo("kn_block_attention_new");
}

// Exercise: block

KnModule *kn_block_new(KnTransformerConfig config) {
    kn_todo("kn_block_new");
}
