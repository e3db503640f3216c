// Yours to write. masks.h says what each function must do,
// and `make check MODULE=17` grades them.
#include "masks.h"

// Exercise: visible

KnRange kn_visible_keys(int64_t query, int64_t n_queries, int64_t n_keys,
                        KnAttentionOptions options) {
    kn_todo("kn_visible_keys");
}

// Exercise: masks

KnTensor *kn_visible_mask(int64_t n_queries, int64_t n_keys, KnAttentionOptions options,
                          KnDevice device) {
    kn_todo("kn_visible_mask");
}

KnTensor *kn_padding_mask(const KnTensor *lengths, int64_t n_keys) {
    kn_todo("kn_padding_mask");
}
