#include "hybrid.h"

#include "compression.h"

static KnModule *with_window(KnTransformerConfig config, int64_t window) {
    config.window = window;
    return kn_block_attention_new(config);
}

static KnModule *sparse_layer(KnTransformerConfig config, KnBlockPattern pattern) {
    KnScope scope = kn_scope_open(); // the dense layer goes, and leaves its children to this one
    return kn_scope_return(scope, kn_block_sparse_new(with_window(config, 0), pattern));
}

KnModule *kn_hybrid_attention_new(KnTransformerConfig config, KnHybridOptions options,
                                  char letter) {
    switch (letter) {
    case 'A': return kn_block_attention_new(config);
    case 'W':
        kn_require(options.window >= 1, "hybrid_attention_new",
                   "W needs a window of 1 or more, and got %lld", (long long)options.window);
        return with_window(config, options.window);
    case 'S': return sparse_layer(config, options.sparse);
    case 'L':
        options.latent.dropout = config.dropout;
        return kn_latent_attention_new(config.width, config.heads, options.latent);
    case 'D': return kn_delta_attention_new(config.width, config.heads);
    default: kn_fail("hybrid_attention_new", "got '%c', expected A, W, S, L or D", letter);
    }
}

// Four taps of 0.02 would let almost nothing through.
static KnModule *fresh_convolution(KnModule *layer, const char *path, void *context) {
    (void)path, (void)context;
    if (strcmp(layer->type, "ShortConv") != 0)
        return NULL;
    KnShape shape = kn_get_parameter(layer, "weight")->shape;
    return kn_short_conv_new(shape.size[1], shape.size[0]);
}

KnModule *kn_hybrid_new(KnTransformerConfig config, KnHybridOptions options) {
    const char *letters = options.layers ? options.layers : "A";
    int64_t period = (int64_t)strlen(letters);
    KnScope scope = kn_scope_open();
    KnModule *model = kn_blank_transformer(config);
    kn_require(period >= 1 && period <= config.layers, "hybrid_new",
               "the layers are \"%s\", expected 1 to %lld letters", letters,
               (long long)config.layers);
    for (int i = 0; i < config.layers; i++) {
        KnModule *block = kn_get_submodule(model, kn_scope_format("blocks.%d", i));
        kn_register_module(block, "attention",
                           kn_hybrid_attention_new(config, options, letters[i % period]));
        if (options.experts || options.active)
            kn_register_module(block, "mlp",
                               kn_mixture_new(config, options.experts, options.active));
    }
    kn_replace_layers(kn_init_transformer(model), fresh_convolution, NULL);
    return kn_scope_return(scope, model);
}
