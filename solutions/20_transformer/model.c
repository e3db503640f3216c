#include "model.h"

KnTensor *kn_transformer_features(KnModule *model, KnTensor *ids, KnExtras extras) {
    const KnTransformerConfig *config = &((KnTransformer *)model)->config;
    kn_require(ids->shape.ndim == 2 && ids->shape.size[1] <= config->context,
               "transformer_features", "ids is %s, expected (batch, at most %lld tokens)",
               kn_shape_text(ids->shape).text, (long long)config->context);
    KnScope scope = kn_scope_open();
    KnTensor *x = kn_forward_child(model, "tokens", ids, extras);
    if (kn_dict_get(model->children, "positions"))
        x = kn_forward_child(model, "positions", x, extras);
    x = kn_forward_child(model, "blocks", kn_dropout(x, config->dropout, model->training), extras);
    return kn_scope_return(scope, kn_forward_child(model, "norm", x, extras));
}

static KnTensor *transformer_forward(KnModule *self, KnTensor *ids, KnExtras extras) {
    return kn_forward_child(self, "head", kn_transformer_features(self, ids, extras), extras);
}

// The smallest layer that `layer_new` makes, with a blank table in place of its own.
static KnModule *blank_table(KnModule *layer_new(int64_t, int64_t), int64_t rows, int64_t width) {
    KnModule *layer = layer_new(1, 1);
    kn_register_parameter(layer, "weight", kn_blank(KN_SHAPE(rows, width)));
    return layer;
}

static KnModule *stack_of_blocks(KnTransformerConfig config) {
    KnModule *blocks = kn_sequential_new((KnModules){0});
    for (int i = 0; i < config.layers; i++)
        kn_register_module(blocks, kn_scope_format("%d", i), kn_block_new(config));
    return blocks;
}

static KnModule *head_for(KnModule *tokens, KnTransformerConfig config) {
    if (config.separate_head)
        return kn_blank_linear(config.width, config.vocabulary, false);
    return kn_tied_head_new(tokens);
}

KnModule *kn_blank_transformer(KnTransformerConfig config) {
    config = kn_complete_config(config);
    KnScope scope = kn_scope_open();
    KnTransformer *self = kn_module_new(sizeof *self, "Transformer", transformer_forward, NULL);
    self->config = config;
    KnModule *model = &self->module;
    KnModule *tokens = blank_table(kn_embedding_new, config.vocabulary, config.width);
    kn_register_module(model, "tokens", tokens);
    if (config.rope_theta == 0)
        kn_register_module(model, "positions",
                           blank_table(kn_learned_positions_new, config.context, config.width));
    kn_register_module(model, "blocks", stack_of_blocks(config));
    kn_register_module(model, "norm", kn_block_norm_new(config));
    kn_register_module(model, "head", head_for(tokens, config));
    return kn_scope_return(scope, model);
}

static bool ends_with(const char *text, const char *end) {
    size_t length = strlen(text), n = strlen(end);
    return length >= n && strcmp(text + length - n, end) == 0;
}

// Each block adds two branches to the stream. Dividing their last layers by the root of that count
// keeps the variance of the sum the same at any depth.
static void init_parameter(KnTensor *t, const char *path, int64_t layers) {
    if (ends_with(path, ".o_proj.weight") || ends_with(path, ".down.weight"))
        kn_set_data(t, kn_init_normal(kn_empty_like(t), 0, KN_INIT_STD / sqrtf(2 * (float)layers)));
    else if (t->shape.ndim >= 2)
        kn_set_data(t, kn_init_normal(kn_empty_like(t), 0, KN_INIT_STD));
    else if (ends_with(path, ".bias"))
        kn_set_data(t, kn_full_like(t, 0));
}

KnModule *kn_init_transformer(KnModule *model) {
    KnScope scope = kn_scope_open();
    const KnDict *named = kn_named_parameters(model);
    for (int i = 0; i < named->count; i++)
        init_parameter(named->entries[i].value, named->entries[i].name,
                       ((KnTransformer *)model)->config.layers);
    kn_scope_close(scope);
    return model;
}

KnModule *kn_transformer_new(KnTransformerConfig config) {
    return kn_init_transformer(kn_blank_transformer(config));
}
