#include "dot_product.h"

static void check_heads(const char *op, const char *name, const KnTensor *t) {
    kn_require_float(op, name, t);
    kn_require(t->shape.ndim == 4 && t->shape.size[1] >= 1 && t->shape.size[3] >= 1, op,
               "%s is %s, expected (batch, heads, tokens, size) with 1 or more heads and size",
               name, kn_shape_text(t->shape).text);
}

static void check_shapes(const char *op, const KnTensor *q, const KnTensor *k, const KnTensor *v) {
    check_heads(op, "q", q);
    check_heads(op, "k", k);
    const int64_t *of_q = q->shape.size, *of_k = k->shape.size;
    kn_require(of_q[0] == of_k[0] && of_q[3] == of_k[3] && of_q[1] % of_k[1] == 0, op,
               "q is %s and k is %s, expected one batch and size, and k's heads to divide q's",
               kn_shape_text(q->shape).text, kn_shape_text(k->shape).text);
    if (v) {
        check_heads(op, "v", v);
        kn_require_shape(op, "v", v->shape, KN_SHAPE(of_k[0], of_k[1], of_k[2], v->shape.size[3]));
    }
}

KnShape kn_weights_shape(const KnTensor *q, const KnTensor *k) {
    return KN_SHAPE(q->shape.size[0], q->shape.size[1], q->shape.size[2], k->shape.size[2]);
}

static void check_mask(const char *op, const KnTensor *mask, KnShape weights) {
    kn_require_dtype(op, "the mask", mask->dtype, KN_BOOL);
    kn_require(kn_shape_equal(kn_broadcast_shapes(op, mask->shape, weights), weights), op,
               "the mask is %s, which does not expand to %s", kn_shape_text(mask->shape).text,
               kn_shape_text(weights).text);
}

void kn_check_attention_options(const char *op, KnAttentionOptions options) {
    kn_require(options.window == 0 || (options.window > 0 && options.causal), op,
               "the window is %lld, expected 0, or more than 0 together with causal",
               (long long)options.window);
    kn_require(options.dropout >= 0 && options.dropout <= 1, op,
               "dropout is %g, expected a probability from 0 to 1", options.dropout);
}

KnAttentionOptions kn_check_attention(const char *op, const KnTensor *q, const KnTensor *k,
                                      const KnTensor *v, const KnTensor *mask,
                                      KnAttentionOptions options) {
    check_shapes(op, q, k, v);
    if (mask)
        check_mask(op, mask, kn_weights_shape(q, k));
    kn_check_attention_options(op, options);
    if (options.scale == 0)
        options.scale = 1 / sqrtf((float)q->shape.size[3]);
    return options;
}

// (B, H, Tq, n) times (B, Hkv, n, m). The heads that share a matrix of b become the rows of one
// taller matrix, so b is never repeated.
static KnTensor *grouped_matmul(KnTensor *a, KnTensor *b) {
    const int64_t *size = a->shape.size;
    int64_t kv_heads = b->shape.size[1], rows = size[1] / kv_heads * size[2];
    KnTensor *product = kn_matmul(kn_reshape(a, KN_SHAPE(size[0], kv_heads, rows, size[3])), b);
    return kn_reshape(product, KN_SHAPE(size[0], size[1], size[2], b->shape.size[3]));
}

// x, with `value` wherever one of the two masks is false. Either may be NULL.
static KnTensor *hidden_as(float value, KnTensor *x, KnTensor *mask, KnTensor *visible) {
    KnTensor *filler = kn_full(KN_SCALAR, value, KN_FLOAT32, x->device);
    if (mask)
        x = kn_where(mask, x, filler);
    return visible ? kn_where(visible, x, filler) : x;
}

// A row of nothing but -inf comes out as NaN. The second masking turns that to zeros, and on the
// way back the first does the same for its gradient.
KnTensor *kn_attention_weights(KnTensor *q, KnTensor *k, KnTensor *mask,
                               KnAttentionOptions options) {
    options = kn_check_attention("attention_weights", q, k, NULL, mask, options);
    KnScope scope = kn_scope_open();
    KnTensor *visible = NULL;
    if (options.causal)
        visible = kn_visible_mask(q->shape.size[2], k->shape.size[2], options, q->device);
    KnTensor *scores = grouped_matmul(kn_mul_scalar(q, options.scale), kn_transpose(k, 2, 3));
    KnTensor *weights = kn_softmax(hidden_as(-INFINITY, scores, mask, visible), -1);
    return kn_scope_return(scope, hidden_as(0, weights, mask, visible));
}

KnTensor *kn_scaled_dot_product_attention(KnTensor *q, KnTensor *k, KnTensor *v, KnTensor *mask,
                                          KnAttentionOptions options) {
    kn_check_attention("scaled_dot_product_attention", q, k, v, mask, options);
    KnScope scope = kn_scope_open();
    KnTensor *weights = kn_attention_weights(q, k, mask, options);
    return kn_scope_return(scope, grouped_matmul(kn_dropout(weights, options.dropout, true), v));
}
