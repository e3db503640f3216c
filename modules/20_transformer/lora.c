// Yours to write. lora.h says what each function must do,
// and `make check MODULE=20` grades them.
#include "lora.h"

// Exercise: lora

KnModule *kn_lora_new(KnModule *base, KnLoraOptions options) {
    kn_todo("kn_lora_new");
}

// Exercise: adapt

int kn_add_lora(KnModule *model, const char *prefix, KnLoraOptions options) {
    kn_todo("kn_add_lora");
}

KnDict *kn_lora_state(KnModule *model) {
    kn_todo("kn_lora_state");
}

// Exercise: merge

int kn_merge_lora(KnModule *model) {
    kn_todo("kn_merge_lora");
}

// Exercise: segments

KnModule *kn_checkpointed_new(const KnModule *sequential) {
    kn_todo("kn_checkpointed_new");
}
