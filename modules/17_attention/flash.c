// Yours to write. flash.h says what each function must do,
// and `make check MODULE=17` grades them.
#include "flash.h"

// Exercise: flash

KnTensor *kn_empty_by_token(KnShape shape, const KnTensor *like) {
    kn_todo("kn_empty_by_token");
}

KnTensor *kn_flash_attention(KnTensor *q, KnTensor *k, KnTensor *v, KnTensor *mask,
                             KnAttentionOptions options) {
    kn_todo("kn_flash_attention");
}

void kn_flash_attention_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_flash_attention_backward");
}
