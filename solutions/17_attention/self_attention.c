#include "self_attention.h"

int64_t kn_head_size(const char *op, int64_t width, int64_t heads) {
    kn_require(width >= 1 && heads >= 1 && width % heads == 0, op,
               "cannot split a width of %lld into %lld heads", (long long)width, (long long)heads);
    return width / heads;
}

KnTensor *kn_split_heads(KnTensor *x, int64_t heads) {
    const int64_t *size = x->shape.size;
    kn_require(x->shape.ndim == 3 && heads >= 1 && size[2] % heads == 0, "split_heads",
               "cannot split %s into %lld heads, expected (batch, tokens, heads * size)",
               kn_shape_text(x->shape).text, (long long)heads);
    KnScope scope = kn_scope_open();
    KnTensor *by_token = kn_reshape(x, KN_SHAPE(size[0], size[1], heads, size[2] / heads));
    return kn_scope_return(scope, kn_transpose(by_token, 1, 2));
}

KnTensor *kn_join_heads(KnTensor *x) {
    const int64_t *size = x->shape.size;
    kn_require(x->shape.ndim == 4, "join_heads", "x is %s, expected (batch, heads, tokens, size)",
               kn_shape_text(x->shape).text);
    KnScope scope = kn_scope_open();
    KnShape joined = KN_SHAPE(size[0], size[2], size[1] * size[3]);
    return kn_scope_return(scope, kn_reshape(kn_transpose(x, 1, 2), joined));
}

// kn_rotary's results are row-major, so it is shown the heads as (B, T, H, D).
static KnTensor *turned(KnTensor *heads, const KnTensor *waves) {
    return kn_transpose(kn_rotary(kn_transpose(heads, 1, 2), kn_raw_unsqueeze(waves, -2)), 1, 2);
}

static KnAttentionOptions options_of(KnSelfAttentionOptions options, bool training) {
    return (KnAttentionOptions){.causal = options.causal,
                                .window = options.window,
                                .dropout = training ? options.dropout : 0};
}

static void keep(KnSelfAttention *layer, KnTensor *weights) {
    kn_release(layer->weights);
    layer->weights = kn_retain(weights);
}

KnTensor *kn_attend(KnSelfAttention *layer, const KnTensor *x, KnTensor *q, KnKeysValues fresh,
                    KnExtras extras) {
    KnScope scope = kn_scope_open();
    double theta = layer->options.rope_theta;
    if (theta > 0) {
        KnTensor *waves = kn_sinusoids(kn_positions(x, extras), layer->head_size, theta);
        q = turned(q, waves);
        fresh.keys = turned(fresh.keys, waves);
    }
    KnCache *cache = extras.cache;
    KnKeysValues all = cache ? cache->update(cache, &layer->module, fresh) : fresh;
    KnAttentionOptions options = options_of(layer->options, layer->module.training);
    if (layer->keep_weights)
        keep(layer, kn_attention_weights(kn_detach(q), kn_detach(all.keys), extras.mask, options));
    if (layer->op)
        return kn_scope_return(scope, layer->op(layer, q, all, extras, options));
    return kn_scope_return(scope,
                           kn_flash_attention(q, all.keys, all.values, extras.mask, options));
}

static KnTensor *projected(KnModule *self, const char *child, KnTensor *x, int64_t heads) {
    return kn_split_heads(kn_forward(kn_get_submodule(self, child), x), heads);
}

static KnTensor *self_attention_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    kn_require(x->shape.ndim == 3, "self_attention", "x is %s, expected (batch, tokens, width)",
               kn_shape_text(x->shape).text);
    KnSelfAttention *layer = (KnSelfAttention *)self;
    KnTensor *q = projected(self, "q_proj", x, layer->heads);
    KnTensor *k = projected(self, "k_proj", x, layer->options.kv_heads);
    KnTensor *v = projected(self, "v_proj", x, layer->options.kv_heads);
    KnTensor *heads = kn_attend(layer, x, q, (KnKeysValues){k, v}, extras);
    return kn_forward(kn_get_submodule(self, "o_proj"), kn_join_heads(heads));
}

static void destroy_self_attention(void *self) {
    keep(self, NULL);
}

static void check_layer(int64_t width, int64_t heads, KnSelfAttentionOptions options) {
    const char *op = "self_attention_new";
    int64_t size = kn_head_size(op, width, heads);
    kn_require(options.kv_heads >= 1 && heads % options.kv_heads == 0, op,
               "cannot share %lld key and value heads evenly among %lld heads",
               (long long)options.kv_heads, (long long)heads);
    kn_require(options.rope_theta == 0 || (options.rope_theta > 0 && size % 2 == 0), op,
               "rope_theta is %g for heads of size %lld, expected more than 0 and an even size",
               options.rope_theta, (long long)size);
    kn_check_attention_options(op, options_of(options, true));
}

KnModule *kn_self_attention_new(int64_t width, int64_t heads, KnSelfAttentionOptions options) {
    if (options.kv_heads == 0)
        options.kv_heads = heads;
    check_layer(width, heads, options);
    KnScope scope = kn_scope_open(); // so that a child goes when it is replaced
    KnSelfAttention *layer = kn_module_new(sizeof *layer, "SelfAttention", self_attention_forward,
                                           destroy_self_attention);
    layer->heads = heads;
    layer->head_size = width / heads;
    layer->options = options;
    int64_t kv_width = options.kv_heads * layer->head_size;
    kn_register_module(&layer->module, "q_proj", kn_linear_new(width, width, !options.no_bias));
    kn_register_module(&layer->module, "k_proj", kn_linear_new(width, kv_width, !options.no_bias));
    kn_register_module(&layer->module, "v_proj", kn_linear_new(width, kv_width, !options.no_bias));
    kn_register_module(&layer->module, "o_proj", kn_linear_new(width, width, !options.no_bias));
    return kn_scope_return(scope, layer);
}
