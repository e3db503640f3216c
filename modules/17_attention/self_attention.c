// Yours to write. self_attention.h says what each function must do,
// and `make check MODULE=17` grades them.
#include "self_attention.h"

// Exercise: heads

int64_t kn_head_size(const char *op, int64_t width, int64_t heads) {
    kn_todo("kn_head_size");
}

KnTensor *kn_split_heads(KnTensor *x, int64_t heads) {
    kn_todo("kn_split_heads");
}

KnTensor *kn_join_heads(KnTensor *x) {
    kn_todo("kn_join_heads");
}

// Exercise: attend

KnTensor *kn_attend(KnSelfAttention *layer, const KnTensor *x, KnTensor *q, KnKeysValues fresh,
                    KnExtras extras) {
    kn_todo("kn_attend");
}

// Exercise: layer

KnModule *kn_self_attention_new(int64_t width, int64_t heads, KnSelfAttentionOptions options) {
    kn_todo("kn_self_attention_new");
}
