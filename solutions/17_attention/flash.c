#include "flash.h"

// All that it takes to make the same weights again.
typedef struct {
    KnAttentionOptions options;
    KnRandom random;
} Settings;

// The places of the saved tensors. The first three are also those of the inputs.
enum { Q, K, V, MASK, OUT, LOG_SUMS, N_SAVED };

KnTensor *kn_empty_by_token(KnShape shape, const KnTensor *like) {
    KnShape stored = KN_SHAPE(shape.size[0], shape.size[2], shape.size[1], shape.size[3]);
    return kn_raw_transpose(kn_empty(stored, like->dtype, like->device), 1, 2);
}

KnTensor *kn_flash_attention(KnTensor *q, KnTensor *k, KnTensor *v, KnTensor *mask,
                             KnAttentionOptions options) {
    Settings settings = {.options = kn_check_attention("flash_attention", q, k, v, mask, options)};
    KnShape weights = kn_weights_shape(q, k);
    if (options.dropout > 0)
        settings.random = kn_random_reserve(kn_numel(weights));
    KnScope scope = kn_scope_open();
    int64_t batch = weights.size[0], heads = weights.size[1], tokens = weights.size[2];
    KnTensor *t[] = {
        [Q] = kn_dense_rows(q),
        [K] = kn_dense_rows(k),
        [V] = kn_dense_rows(v),
        [MASK] = mask ? kn_raw_expand(mask, weights) : NULL,
        [OUT] = kn_empty_by_token(KN_SHAPE(batch, heads, tokens, v->shape.size[3]), q),
        [LOG_SUMS] = kn_empty(KN_SHAPE(batch, heads, tokens), KN_FLOAT32, q->device),
    };
    kn_launch_flash_attention(t[OUT], t[LOG_SUMS], t[Q], t[K], t[V], t[MASK], settings.options,
                              settings.random);
    kn_record(t[OUT], (KnRecord){"flash_attention", kn_flash_attention_backward,
                                 .inputs = KN_TENSORS(q, k, v), .saved = {N_SAVED, t},
                                 .args = KN_ARGS(settings)});
    return kn_scope_return(scope, t[OUT]);
}

void kn_flash_attention_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    const Settings *settings = node->args;
    for (int i = Q; i <= V; i++)
        if (kn_input_needs_grad(node, i))
            grads[i] = kn_empty_by_token(node->inputs[i].shape, kn_saved(node, i));
    kn_launch_flash_attention_backward(grads[Q], grads[K], grads[V], kn_dense_rows(grad),
                                       kn_saved(node, OUT), kn_saved(node, LOG_SUMS),
                                       kn_saved(node, Q), kn_saved(node, K), kn_saved(node, V),
                                       kn_saved(node, MASK), settings->options, settings->random);
}
