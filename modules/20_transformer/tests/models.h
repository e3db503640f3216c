/// What this module's tests share: small configs, weights to put in a blank model, and a layer that
/// shows how it was called.
#pragma once

#include "gradients.h"
#include "transformer.h"

static inline KnTransformerConfig sizes(int64_t width, int64_t layers, int64_t heads) {
    return (KnTransformerConfig){
        .vocabulary = 5, .context = 4, .width = width, .layers = layers, .heads = heads};
}

static inline KnTransformerConfig shown_config(KnTransformerConfig c) {
    given("vocabulary %lld, context %lld, width %lld, layers %lld, heads %lld, kv_heads %lld",
          (long long)c.vocabulary, (long long)c.context, (long long)c.width, (long long)c.layers,
          (long long)c.heads, (long long)c.kv_heads);
    given("hidden %lld, window %lld, rope_theta %g, eps %g, dropout %g%s%s%s%s",
          (long long)c.hidden, (long long)c.window, c.rope_theta, c.eps, c.dropout,
          c.rms_norm ? ", rms_norm" : "", c.swiglu ? ", swiglu" : "", c.no_bias ? ", no_bias" : "",
          c.separate_head ? ", separate_head" : "");
    return c;
}

/// Every switch is drawn by itself. There is one layer and no dropout.
static inline KnTransformerConfig draw_config(void) {
    int64_t heads = draw_int(1, 2), head_size = draw_int(2, 3);
    KnTransformerConfig config = sizes(heads * head_size, 1, heads);
    config.kv_heads = draw_int(0, 1);
    config.hidden = draw_int(0, 3);
    config.window = draw_int(0, 3);
    config.rope_theta = head_size == 2 && draw_bool() ? 50 : 0;
    config.eps = draw_bool() ? 0.25F : 0;
    config.rms_norm = draw_bool();
    config.swiglu = draw_bool();
    config.no_bias = draw_bool();
    config.separate_head = draw_bool();
    return config;
}

/// The configs of expected.py's "block" and "model" cases.
static inline KnTransformerConfig torch_config(void) {
    bool is_llama = strcmp(torch_text("family"), "llama") == 0;
    KnTransformerConfig config = sizes(is_llama ? 8 : 4, 1, 2);
    config.hidden = is_llama ? 12 : 6;
    config.rms_norm = config.swiglu = config.no_bias = config.separate_head = is_llama;
    if (is_llama) {
        config.kv_heads = 1;
        config.rope_theta = 50;
        config.eps = 0.01F;
    }
    return shown_config(config);
}

/// The names in a dict, joined by spaces.
static inline const char *names_in(const KnDict *dict) {
    const char *names = "";
    for (int i = 0; i < dict->count; i++)
        names = kn_scope_format("%s%s%s", names, i ? " " : "", dict->entries[i].name);
    return names;
}

static inline KnShape shape_at(const KnModule *module, const char *path) {
    return kn_get_parameter(module, path)->shape;
}

static inline KnModule *with_drawn_weights(KnModule *module) {
    KnTensors all = kn_parameters(module);
    for (int i = 0; i < all.count; i++)
        kn_set_data(all.at[i], draw_tensor(.shape = all.at[i]->shape, .low = -1, .high = 1,
                                           .layout = ROW_MAJOR));
    return module;
}

static inline KnModule *with_torch_weights(KnModule *module) {
    const KnDict *named = kn_named_parameters(module);
    for (int i = 0; i < named->count; i++) {
        const char *path = named->entries[i].name;
        expect(torch_has(path), "there should be no parameter \"%s\"", path);
        check_shape(SITE(path), shape_at(module, path), torch_tensor(path)->shape);
        kn_set_data(named->entries[i].value, torch_tensor(path));
    }
    return module;
}

/// After backward: each parameter's gradient is the case's.
static inline void expect_torch_weight_gradients(KnModule *module) {
    const KnDict *named = kn_named_parameters(module);
    for (int i = 0; i < named->count; i++) {
        const char *path = named->entries[i].name;
        check_tensor(SITE(kn_scope_format("the gradient of %s", path)),
                     gradient_of(named->entries[i].value),
                     torch_tensor(kn_scope_format("grad_%s", path)), (Tolerance){2e-4, 2e-4});
    }
}

/// Computes scale × x + shift, and remembers its latest call.
typedef struct {
    KnModule module;
    float scale, shift;
    int calls;
    KnExtras extras;
    KnShape shape;
} Probe;

static inline KnTensor *probe_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    Probe *probe = (Probe *)self;
    probe->calls++;
    probe->extras = extras;
    probe->shape = x->shape;
    return kn_add_scalar(kn_mul_scalar(x, probe->scale), probe->shift);
}

/// Puts a probe in the place of a child.
static inline Probe *probe_at(KnModule *parent, const char *name, float scale, float shift) {
    Probe *probe = kn_module_new(sizeof *probe, "Probe", probe_forward, NULL);
    probe->scale = scale;
    probe->shift = shift;
    given("%s is replaced by a layer that computes %g x + %g", name, scale, shift);
    kn_get_submodule(parent, name);
    kn_register_module(parent, name, &probe->module);
    return probe;
}

/// Extras that no probe looks into.
static inline KnExtras marked_extras(void) {
    static int cache;
    return (KnExtras){
        .positions = ints(KN_SCALAR, 1), .mask = bools(KN_SCALAR, 1), .cache = &cache};
}

static inline void expect_one_call_with(const KnModule *parent, const char *name, KnExtras extras) {
    const Probe *probe = (Probe *)kn_get_submodule(parent, name);
    expect(probe->calls == 1, "%s was called %d times", name, probe->calls);
    hint("extras-dropped");
    expect(probe->extras.positions == extras.positions && probe->extras.mask == extras.mask &&
               probe->extras.cache == extras.cache,
           "%s was not given the extras", name);
    hint(NULL);
}

static inline void expect_only_owner(const KnModule *module) {
    hint("scope-keeps-children");
    for (int i = 0; i < module->children->count; i++) {
        KnEntry child = module->children->entries[i];
        expect(kn_references(child.value) == 1,
               "\"%s\" has %d owners, so replacing it frees nothing", child.name,
               kn_references(child.value));
    }
    hint(NULL);
}

/// Fails if more than `most` bytes were allocated since allocated_bytes() was `before`.
static inline void expect_few_bytes(int64_t before, int64_t most) {
    int64_t spent = allocated_bytes() - before;
    expect(spent <= most, "it allocated %lld bytes, and should need under %lld", (long long)spent,
           (long long)most);
}
