#include "masks.h"

KnRange kn_visible_keys(int64_t query, int64_t n_queries, int64_t n_keys,
                        KnAttentionOptions options) {
    if (!options.causal)
        return (KnRange){0, n_keys};
    int64_t end = query + n_keys - n_queries + 1;
    if (end <= 0)
        return (KnRange){0, 0};
    return (KnRange){options.window > 0 ? end - kn_min(end, options.window) : 0, end};
}

KnTensor *kn_visible_mask(int64_t n_queries, int64_t n_keys, KnAttentionOptions options,
                          KnDevice device) {
    KnScope scope = kn_scope_open();
    KnTensor *mask = kn_full(KN_SHAPE(n_queries, n_keys), false, KN_BOOL, KN_CPU);
    bool *rows = kn_data(mask);
    for (int64_t i = 0; i < n_queries; i++) {
        KnRange visible = kn_visible_keys(i, n_queries, n_keys, options);
        for (int64_t j = visible.begin; j < visible.end; j++)
            rows[i * n_keys + j] = true;
    }
    return kn_scope_return(scope, kn_raw_to(mask, device));
}

KnTensor *kn_padding_mask(const KnTensor *lengths, int64_t n_keys) {
    kn_require_dtype("padding_mask", "lengths", lengths->dtype, KN_INT64);
    kn_require(lengths->shape.ndim == 1, "padding_mask", "lengths is %s, expected a vector",
               kn_shape_text(lengths->shape).text);
    KnScope scope = kn_scope_open();
    KnTensor *keys = kn_raw_to(kn_arange(n_keys), lengths->device);
    KnTensor *ends = kn_raw_reshape(lengths, KN_SHAPE(lengths->shape.size[0], 1, 1, 1));
    return kn_scope_return(scope, kn_compare(KN_LT, keys, ends));
}
