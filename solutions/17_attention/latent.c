#include "latent.h"

static bool fits(const KnTensor *q, const KnTensor *entries, const KnTensor *k_up,
                 const KnTensor *v_up) {
    if (q->shape.ndim != 4 || entries->shape.ndim != 4 || k_up->shape.ndim != 2 ||
        v_up->shape.ndim != 2 || q->shape.size[1] < 1)
        return false;
    int64_t heads = q->shape.size[1], latent = k_up->shape.size[1];
    int64_t rope = entries->shape.size[3] - latent, size = q->shape.size[3] - rope;
    int64_t values = v_up->shape.size[0];
    return entries->shape.size[0] == q->shape.size[0] && entries->shape.size[1] == 1 &&
           latent >= 1 && rope >= 1 && size >= 1 && k_up->shape.size[0] == heads * size &&
           v_up->shape.size[1] == latent && values >= 1 && values % heads == 0;
}

void kn_check_latent(const char *op, const KnTensor *q, const KnTensor *entries,
                     const KnTensor *k_up, const KnTensor *v_up) {
    kn_require(fits(q, entries, k_up, v_up), op,
               "q is %s, entries %s, k_up %s and v_up %s, expected (B, H, Tq, D + R), "
               "(B, 1, Tk, L + R), (H * D, L) and (H * Dv, L)",
               kn_shape_text(q->shape).text, kn_shape_text(entries->shape).text,
               kn_shape_text(k_up->shape).text, kn_shape_text(v_up->shape).text);
}

KnTensor *kn_expanded_attention(KnTensor *q, KnTensor *entries, KnTensor *k_up, KnTensor *v_up,
                                KnTensor *mask, KnAttentionOptions options) {
    kn_check_latent("expanded_attention", q, entries, k_up, v_up);
    KnScope scope = kn_scope_open();
    int64_t heads = q->shape.size[1], latent = k_up->shape.size[1];
    KnTensor *c = kn_slice(kn_select(entries, 1, 0), -1, 0, latent, 1);
    KnTensor *r = kn_expand(kn_slice(entries, -1, latent, KN_END, 1), KN_SHAPE(-1, heads, -1, -1));
    KnTensor *content = kn_split_heads(kn_linear(c, k_up, NULL), heads);
    KnTensor *v = kn_split_heads(kn_linear(c, v_up, NULL), heads);
    KnTensor *k = kn_cat(KN_TENSORS(content, r), -1);
    return kn_scope_return(scope, kn_flash_attention(q, k, v, mask, options));
}

// (H × n, L) as (H, n, L).
static KnTensor *by_head(KnTensor *up, int64_t heads) {
    return kn_reshape(up, KN_SHAPE(heads, -1, up->shape.size[1]));
}

// q · (W c) = (Wᵀ q) · c, and a weighted sum of W c is W times the weighted sum of c. What is left
// is multi-query attention, with the entries as keys and their latents as values.
KnTensor *kn_absorbed_attention(KnTensor *q, KnTensor *entries, KnTensor *k_up, KnTensor *v_up,
                                KnTensor *mask, KnAttentionOptions options) {
    kn_check_latent("absorbed_attention", q, entries, k_up, v_up);
    KnScope scope = kn_scope_open();
    int64_t heads = q->shape.size[1], size = k_up->shape.size[0] / heads;
    if (options.scale == 0) // left alone, it would come from L + R
        options.scale = 1 / sqrtf((float)q->shape.size[3]);
    KnTensor *content = kn_matmul(kn_slice(q, -1, 0, size, 1), by_head(k_up, heads));
    KnTensor *absorbed = kn_cat(KN_TENSORS(content, kn_slice(q, -1, size, KN_END, 1)), -1);
    KnTensor *latents = kn_slice(entries, -1, 0, k_up->shape.size[1], 1);
    KnTensor *sums = kn_flash_attention(absorbed, entries, latents, mask, options);
    return kn_scope_return(scope, kn_matmul(sums, kn_transpose(by_head(v_up, heads), 1, 2)));
}

static KnTensor *through(KnModule *self, const char *child, KnTensor *x) {
    return kn_forward(kn_get_submodule(self, child), x);
}

// (B, heads, T, n + R), from the heads' content and the part that is to be turned.
static KnTensor *with_turned(KnTensor *content, KnTensor *rope, KnTensor *waves, int64_t heads) {
    KnTensor *turned = kn_rotary(kn_split_heads(rope, heads), waves);
    return kn_cat(KN_TENSORS(kn_split_heads(content, heads), turned), -1);
}

static KnTensor *all_entries(KnCache *cache, const KnModule *layer, KnTensor *fresh) {
    kn_require(!cache->forgets, "latent_attention",
               "the cache has a window, and this layer needs every token");
    return cache->update(cache, layer, (KnKeysValues){fresh, kn_raw_slice(fresh, -1, 0, 0, 1)})
        .keys;
}

static KnTensor *latent_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    const KnLatentAttention *layer = (KnLatentAttention *)self;
    KnLatentOptions own = layer->options;
    KnTensor *waves = kn_sinusoids(kn_positions(x, extras), own.rope_size, own.rope_theta);
    waves = kn_raw_unsqueeze(waves, -3); // the same for every head
    KnTensor *content = through(self, "q_proj", x);
    KnTensor *q = with_turned(content, through(self, "q_rope_proj", x), waves, layer->heads);
    KnTensor *c = through(self, "kv_norm", through(self, "kv_proj", x));
    KnTensor *entries = with_turned(c, through(self, "k_rope_proj", x), waves, 1);
    if (extras.cache)
        entries = all_entries(extras.cache, self, entries);
    KnAttentionOptions options = {.causal = true, .dropout = self->training ? own.dropout : 0};
    KnTensor *heads = (extras.cache ? kn_absorbed_attention : kn_expanded_attention)(
        q, entries, kn_get_parameter(self, "k_up"), kn_get_parameter(self, "v_up"), extras.mask,
        options);
    return through(self, "o_proj", kn_join_heads(heads));
}

static KnLatentOptions completed(int64_t width, int64_t heads, KnLatentOptions options) {
    const char *op = "latent_attention_new";
    int64_t size = kn_head_size(op, width, heads);
    kn_require(options.latent >= 0 && options.rope_size >= 0 && options.rope_size % 2 == 0 &&
                   options.rope_theta >= 0,
               op,
               "latent is %lld, rope_size %lld and rope_theta %g, expected none to be "
               "negative, and an even rope_size",
               (long long)options.latent, (long long)options.rope_size, options.rope_theta);
    kn_check_attention_options(op, (KnAttentionOptions){.dropout = options.dropout});
    options.latent = options.latent ? options.latent : kn_round_up(width, 4) / 4;
    options.rope_size = options.rope_size ? options.rope_size : kn_round_up(size, 4) / 2;
    options.rope_theta = options.rope_theta != 0 ? options.rope_theta : 10000;
    return options;
}

// Not children, since the absorbed form needs their weights and could not call them.
static void add_up_projection(KnModule *self, const char *name, int64_t latent, int64_t width) {
    kn_register_parameter(self, name,
                          kn_get_parameter(kn_linear_new(latent, width, false), "weight"));
}

KnModule *kn_latent_attention_new(int64_t width, int64_t heads, KnLatentOptions options) {
    options = completed(width, heads, options);
    KnScope scope = kn_scope_open();
    KnLatentAttention *layer =
        kn_module_new(sizeof *layer, "LatentAttention", latent_forward, NULL);
    layer->heads = heads;
    layer->options = options;
    KnModule *self = &layer->module;
    int64_t latent = options.latent, rope = options.rope_size;
    add_up_projection(self, "k_up", latent, width);
    add_up_projection(self, "v_up", latent, width);
    kn_register_module(self, "q_proj", kn_linear_new(width, width, false));
    kn_register_module(self, "q_rope_proj", kn_linear_new(width, heads * rope, false));
    kn_register_module(self, "kv_proj", kn_linear_new(width, latent, false));
    kn_register_module(self, "kv_norm", kn_rms_norm_new(latent, (KnNormOptions){.eps = 1e-6F}));
    kn_register_module(self, "k_rope_proj", kn_linear_new(width, rope, false));
    kn_register_module(self, "o_proj", kn_linear_new(width, width, false));
    return kn_scope_return(scope, layer);
}
