#include "lora.h"

static bool is_lora(const KnModule *module) {
    return strcmp(module->type, "LoRA") == 0;
}

static void freeze(KnModule *module) {
    KnTensors all = kn_parameters(module);
    for (int i = 0; i < all.count; i++)
        kn_set_requires_grad(all.at[i], false);
}

// The scale goes on in the middle, where a token is only r numbers.
static KnTensor *lora_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    KnTensor *narrow = kn_linear(x, kn_get_parameter(self, "lora_A"), NULL);
    narrow = kn_mul(narrow, kn_get_buffer(self, "scale"));
    KnTensor *change = kn_linear(narrow, kn_get_parameter(self, "lora_B"), NULL);
    return kn_add(kn_forward_child(self, "base", x, extras), change);
}

static void add_adapter(KnModule *layer, const KnTensor *weight, int64_t rank, float alpha) {
    int64_t out = weight->shape.size[0], in = weight->shape.size[1];
    float bound = 1 / sqrtf((float)in);
    KnTensor *a = kn_empty(KN_SHAPE(rank, in), KN_FLOAT32, weight->device);
    kn_register_parameter(layer, "lora_A", kn_init_uniform(a, -bound, bound));
    kn_register_parameter(layer, "lora_B", kn_full(KN_SHAPE(out, rank), 0, KN_FLOAT32, a->device));
    kn_register_buffer(layer, "scale",
                       kn_full(KN_SCALAR, alpha / (float)rank, KN_FLOAT32, a->device));
}

KnModule *kn_lora_new(KnModule *base, KnLoraOptions options) {
    kn_require(kn_is_linear(base), "lora_new", "got a %s, expected a Linear", base->type);
    kn_require(options.rank >= 0 && options.alpha >= 0, "lora_new",
               "the rank is %lld and alpha is %g, expected 0 or more of each",
               (long long)options.rank, (double)options.alpha);
    KnScope scope = kn_scope_open();
    KnModule *layer = kn_module_new(sizeof *layer, "LoRA", lora_forward, NULL);
    add_adapter(layer, kn_get_parameter(base, "weight"), options.rank ? options.rank : 8,
                options.alpha != 0 ? options.alpha : 8);
    freeze(kn_register_module(layer, "base", base));
    return kn_scope_return(scope, kn_train(layer, base->training));
}

typedef struct {
    const char *prefix;
    KnLoraOptions options;
} Adapting;

static KnModule *adapted(KnModule *layer, const char *path, void *context) {
    const Adapting *how = context;
    bool wanted = kn_is_linear(layer) && strncmp(path, how->prefix, strlen(how->prefix)) == 0;
    return wanted ? kn_lora_new(layer, how->options) : NULL;
}

int kn_add_lora(KnModule *model, const char *prefix, KnLoraOptions options) {
    KnScope scope = kn_scope_open();
    kn_require(kn_lora_state(model)->count == 0, "add_lora",
               "the model has adapters already: merge them first");
    freeze(model);
    int count = kn_replace_layers(model, adapted, &(Adapting){prefix, options});
    kn_require(count > 0, "add_lora", "no Linear has a path that starts with \"%s\"", prefix);
    kn_scope_close(scope);
    return count;
}

static void add_entries(KnDict *state, const char *path, const KnDict *own) {
    for (int i = 0; i < own->count; i++)
        kn_dict_set(state, kn_scope_format("%s%s%s", path, *path ? "." : "", own->entries[i].name),
                    own->entries[i].value);
}

KnDict *kn_lora_state(KnModule *model) {
    KnScope scope = kn_scope_open();
    KnDict *state = kn_dict_new(), *modules = kn_named_modules(model, false);
    for (int i = 0; i < modules->count; i++) {
        const KnModule *module = modules->entries[i].value;
        if (!is_lora(module))
            continue;
        add_entries(state, modules->entries[i].name, module->parameters);
        add_entries(state, modules->entries[i].name, module->buffers);
    }
    return kn_scope_return(scope, state);
}

static KnModule *merged(const KnModule *lora) {
    KnTensor *weight = kn_raw_clone(kn_get_parameter(lora, "base.weight"));
    KnTensor *b =
        kn_raw_zip(KN_MUL, kn_get_parameter(lora, "lora_B"), kn_get_buffer(lora, "scale"));
    kn_launch_matmul(weight, b, kn_get_parameter(lora, "lora_A"), true);
    KnTensor *bias = kn_dict_get(kn_get_submodule(lora, "base")->parameters, "bias");
    KnModule *layer = kn_blank_linear(1, 1, false);
    kn_register_parameter(layer, "weight", weight);
    if (bias)
        kn_register_parameter(layer, "bias", bias);
    freeze(layer);
    return kn_train(layer, lora->training);
}

// It walks the tree itself, because a list of the modules would keep every old weight alive.
int kn_merge_lora(KnModule *model) {
    int count = 0;
    for (int i = 0; i < model->children->count; i++) {
        KnEntry child = model->children->entries[i];
        if (!is_lora(child.value)) {
            count += kn_merge_lora(child.value);
            continue;
        }
        KnScope scope = kn_scope_open();
        kn_register_module(model, child.name, merged(child.value));
        kn_scope_close(scope);
        count++;
    }
    return count;
}

// A segment's context is a dict, since that is counted and keeps what it holds alive.
static KnDict *segment_new(KnModule *child, KnExtras extras) {
    KnDict *segment = kn_dict_new();
    kn_dict_set(segment, "child", child);
    if (extras.positions)
        kn_dict_set(segment, "positions", extras.positions);
    if (extras.mask)
        kn_dict_set(segment, "mask", extras.mask);
    return segment;
}

static KnTensor *run_segment(KnTensors inputs, void *segment) {
    KnExtras extras = {.positions = kn_dict_get(segment, "positions"),
                       .mask = kn_dict_get(segment, "mask")};
    return kn_forward_with(kn_dict_get(segment, "child"), inputs.at[0], extras);
}

static KnTensor *checkpointed_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    bool recording = kn_is_grad_enabled();
    kn_require(!recording || !extras.cache, "checkpointed",
               "a cache is only for use with recording off");
    for (int i = 0; i < self->children->count; i++) {
        KnModule *child = self->children->entries[i].value;
        x = recording ? kn_checkpoint(run_segment, KN_TENSORS(x), segment_new(child, extras))
                      : kn_forward_with(child, x, extras);
    }
    return x;
}

KnModule *kn_checkpointed_new(const KnModule *sequential) {
    kn_require(strcmp(sequential->type, "Sequential") == 0, "checkpointed_new",
               "got a %s, expected a Sequential", sequential->type);
    KnModule *self = kn_module_new(sizeof *self, "Checkpointed", checkpointed_forward, NULL);
    self->training = sequential->training;
    for (int i = 0; i < sequential->children->count; i++)
        kn_register_module(self, sequential->children->entries[i].name,
                           sequential->children->entries[i].value);
    return self;
}
