#include "block.h"

static void require_at_least(const char *field, int64_t size, int64_t least) {
    kn_require(size >= least, "complete_config", "%s is %lld, expected %lld or more", field,
               (long long)size, (long long)least);
}

KnTransformerConfig kn_complete_config(KnTransformerConfig config) {
    require_at_least("vocabulary", config.vocabulary, 1);
    require_at_least("context", config.context, 1);
    require_at_least("width", config.width, 1);
    require_at_least("layers", config.layers, 1);
    require_at_least("heads", config.heads, 1);
    require_at_least("hidden", config.hidden, 0);
    config.kv_heads = config.kv_heads ? config.kv_heads : config.heads;
    config.hidden = config.hidden ? config.hidden : 4 * config.width;
    config.eps = config.eps != 0 ? config.eps : 1e-5F;
    return config;
}

KnTensor *kn_forward_child(KnModule *module, const char *name, KnTensor *x, KnExtras extras) {
    return kn_forward_with(kn_get_submodule(module, name), x, extras);
}

static KnTensor *mlp_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    KnTensor *up = kn_forward_child(self, "up", x, extras);
    return kn_forward_child(self, "down", kn_gelu_tanh(up), extras);
}

KnModule *kn_mlp_new(int64_t width, int64_t hidden, bool bias) {
    KnScope scope = kn_scope_open();
    KnModule *mlp = kn_module_new(sizeof *mlp, "MLP", mlp_forward, NULL);
    kn_register_module(mlp, "up", kn_blank_linear(width, hidden, bias));
    kn_register_module(mlp, "down", kn_blank_linear(hidden, width, bias));
    return kn_scope_return(scope, mlp);
}

static KnTensor *swiglu_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    KnTensor *gate = kn_silu(kn_forward_child(self, "gate", x, extras));
    KnTensor *up = kn_forward_child(self, "up", x, extras);
    return kn_forward_child(self, "down", kn_mul(gate, up), extras);
}

KnModule *kn_swiglu_new(int64_t width, int64_t hidden, bool bias) {
    KnScope scope = kn_scope_open();
    KnModule *mlp = kn_module_new(sizeof *mlp, "SwiGLU", swiglu_forward, NULL);
    kn_register_module(mlp, "gate", kn_blank_linear(width, hidden, bias));
    kn_register_module(mlp, "up", kn_blank_linear(width, hidden, bias));
    kn_register_module(mlp, "down", kn_blank_linear(hidden, width, bias));
    return kn_scope_return(scope, mlp);
}

KnModule *kn_block_norm_new(KnTransformerConfig config) {
    config = kn_complete_config(config);
    KnNormOptions options = {.eps = config.eps, .no_bias = config.no_bias};
    return (config.rms_norm ? kn_rms_norm_new : kn_layer_norm_new)(config.width, options);
}

// Its head size is 1 if the real one is odd and 2 if that is even, so that the layer checks its
// options as it would at full size.
static KnModule *narrow_attention(KnTransformerConfig config, int64_t head_size) {
    KnSelfAttentionOptions options = {.kv_heads = config.kv_heads,
                                      .no_bias = config.no_bias,
                                      .causal = true,
                                      .window = config.window,
                                      .rope_theta = config.rope_theta,
                                      .dropout = config.dropout};
    return kn_self_attention_new(config.heads * (2 - head_size % 2), config.heads, options);
}

KnModule *kn_block_attention_new(KnTransformerConfig config) {
    config = kn_complete_config(config);
    int64_t width = config.width, head_size = width / config.heads;
    kn_require(width % config.heads == 0, "block_attention_new",
               "cannot split a width of %lld into %lld heads", (long long)width,
               (long long)config.heads);
    KnScope scope = kn_scope_open();
    KnModule *layer = narrow_attention(config, head_size);
    ((KnSelfAttention *)layer)->head_size = head_size;
    int64_t kv_width = config.kv_heads * head_size;
    kn_register_module(layer, "q_proj", kn_blank_linear(width, width, !config.no_bias));
    kn_register_module(layer, "k_proj", kn_blank_linear(width, kv_width, !config.no_bias));
    kn_register_module(layer, "v_proj", kn_blank_linear(width, kv_width, !config.no_bias));
    kn_register_module(layer, "o_proj", kn_blank_linear(width, width, !config.no_bias));
    return kn_scope_return(scope, layer);
}

// x + dropout(branch(norm(x))). Its scope lets the temporaries go before the next branch starts.
static KnTensor *add_branch(KnModule *block, const char *norm, const char *branch, KnTensor *x,
                            KnExtras extras) {
    KnScope scope = kn_scope_open();
    KnTensor *y = kn_forward_child(block, branch, kn_forward_child(block, norm, x, extras), extras);
    y = kn_dropout(y, ((KnBlock *)block)->dropout, block->training);
    return kn_scope_return(scope, kn_add(x, y));
}

static KnTensor *block_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    x = add_branch(self, "attention_norm", "attention", x, extras);
    return add_branch(self, "mlp_norm", "mlp", x, extras);
}

KnModule *kn_block_new(KnTransformerConfig config) {
    config = kn_complete_config(config);
    KnScope scope = kn_scope_open();
    KnBlock *block = kn_module_new(sizeof *block, "Block", block_forward, NULL);
    block->dropout = config.dropout;
    kn_register_module(&block->module, "attention_norm", kn_block_norm_new(config));
    kn_register_module(&block->module, "attention", kn_block_attention_new(config));
    kn_register_module(&block->module, "mlp_norm", kn_block_norm_new(config));
    kn_register_module(&block->module, "mlp",
                       config.swiglu ? kn_swiglu_new(config.width, config.hidden, !config.no_bias)
                                     : kn_mlp_new(config.width, config.hidden, !config.no_bias));
    return kn_scope_return(scope, block);
}
