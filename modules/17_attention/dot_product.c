// Yours to write. dot_product.h says what each function must do,
// and `make check MODULE=17` grades them.
#include "dot_product.h"

// Exercise: checks

KnShape kn_weights_shape(const KnTensor *q, const KnTensor *k) {
    kn_todo("kn_weights_shape");
}

void kn_check_attention_options(const char *op, KnAttentionOptions options) {
    kn_todo("kn_check_attention_options");
}

KnAttentionOptions kn_check_attention(const char *op, const KnTensor *q, const KnTensor *k,
                                      const KnTensor *v, const KnTensor *mask,
                                      KnAttentionOptions options) {
    kn_todo("kn_check_attention");
}

// Exercise: weights

KnTensor *kn_attention_weights(KnTensor *q, KnTensor *k, KnTensor *mask,
                               KnAttentionOptions options) {
    kn_todo("kn_attention_weights");
}

// Exercise: dot_product

KnTensor *kn_scaled_dot_product_attention(KnTensor *q, KnTensor *k, KnTensor *v, KnTensor *mask,
                                          KnAttentionOptions options) {
    kn_todo("kn_scaled_dot_product_attention");
}
