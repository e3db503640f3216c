// Yours to write. latent.h says what each function must do,
// and `make check MODULE=17` grades them.
#include "latent.h"

// Exercise: expanded

void kn_check_latent(const char *op, const KnTensor *q, const KnTensor *entries,
                     const KnTensor *k_up, const KnTensor *v_up) {
    kn_todo("kn_check_latent");
}

KnTensor *kn_expanded_attention(KnTensor *q, KnTensor *entries, KnTensor *k_up, KnTensor *v_up,
                                KnTensor *mask, KnAttentionOptions options) {
    kn_todo("kn_expanded_attention");
}

// Exercise: absorbed

KnTensor *kn_absorbed_attention(KnTensor *q, KnTensor *entries, KnTensor *k_up, KnTensor *v_up,
                                KnTensor *mask, KnAttentionOptions options) {
    kn_todo("kn_absorbed_attention");
}

// Exercise: latent

KnModule *kn_latent_attention_new(int64_t width, int64_t heads, KnLatentOptions options) {
    kn_todo("kn_latent_attention_new");
}
