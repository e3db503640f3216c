#include "pretrained.h"

#include <stdlib.h>

// One row of the header's table.
typedef struct {
    const char *ours, *theirs[2]; // theirs[family], or NULL
    bool conv1d;                  // in GPT-2
    int part, parts;              // in GPT-2
} Layer;

static const Layer OUTER_LAYERS[] = {
    {"tokens", {"wte", "model.embed_tokens"}, false, 0, 1},
    {"positions", {"wpe", NULL}, false, 0, 1},
    {"norm", {"ln_f", "model.norm"}, false, 0, 1},
    {"head", {"lm_head", "lm_head"}, false, 0, 1},
    {0},
};

static const Layer BLOCK_LAYERS[] = {
    {"attention_norm", {"ln_1", "input_layernorm"}, false, 0, 1},
    {"attention.q_proj", {"attn.c_attn", "self_attn.q_proj"}, true, 0, 3},
    {"attention.k_proj", {"attn.c_attn", "self_attn.k_proj"}, true, 1, 3},
    {"attention.v_proj", {"attn.c_attn", "self_attn.v_proj"}, true, 2, 3},
    {"attention.o_proj", {"attn.c_proj", "self_attn.o_proj"}, true, 0, 1},
    {"mlp_norm", {"ln_2", "post_attention_layernorm"}, false, 0, 1},
    {"mlp.gate", {NULL, "mlp.gate_proj"}, false, 0, 1},
    {"mlp.up", {"mlp.c_fc", "mlp.up_proj"}, true, 0, 1},
    {"mlp.down", {"mlp.c_proj", "mlp.down_proj"}, true, 0, 1},
    {0},
};

// The row for `path` without its ending, or else the empty row that closes the table.
static const Layer *find_layer(const Layer *row, const char *path, const char *ending) {
    while (row->ours && strcmp(kn_scope_format("%s%s", row->ours, ending), path) != 0)
        row++;
    return row;
}

// N if `path` starts with "blocks.N.", and then *rest is what follows. Otherwise -1, and all of it.
static long split_block(const char *path, const char **rest) {
    *rest = path;
    if (strncmp(path, "blocks.", strlen("blocks.")) != 0)
        return -1;
    char *end;
    long block = strtol(path + strlen("blocks."), &end, 10);
    if (*end != '.')
        return -1;
    *rest = end + 1;
    return block;
}

KnWeightSource kn_weight_source(KnModelFamily family, const char *path) {
    const char *rest, *dot = strrchr(path, '.'), *ending = dot ? dot : "";
    long block = split_block(path, &rest);
    const Layer *layer = find_layer(block < 0 ? OUTER_LAYERS : BLOCK_LAYERS, rest, ending);
    const char *name = layer->theirs[family];
    kn_require(name, "weight_source", "this family has nothing for \"%s\"", path);
    if (block >= 0)
        name = kn_scope_format("%s.%ld.%s", family == KN_GPT2 ? "h" : "model.layers", block, name);
    name = kn_scope_format("%s%s", name, ending);
    if (family == KN_LLAMA)
        return (KnWeightSource){.name = name, .parts = 1};
    return (KnWeightSource){.name = name,
                            .transposed = layer->conv1d && strcmp(ending, ".weight") == 0,
                            .part = layer->part,
                            .parts = layer->parts};
}

static bool is_tied_head(const KnModelFolder *folder, const char *path) {
    return !folder->config.separate_head && strcmp(path, "head.weight") == 0;
}

static KnShape stored_shape(KnShape shape, KnWeightSource source) {
    shape.size[0] *= source.parts;
    return source.transposed ? KN_SHAPE(shape.size[1], shape.size[0]) : shape;
}

static bool check_entry(const KnFileEntry *entry, KnShape shape, const char *file, KnError *error) {
    if (entry->dtype != KN_FLOAT32 && !kn_is_half(entry->dtype))
        return kn_file_error(error, file, "'%s' is %s, expected float32, float16 or bfloat16",
                             entry->name, kn_dtype_name(entry->dtype));
    return kn_shape_equal(entry->shape, shape) ||
           kn_file_error(error, file, "'%s' is %s, but config.json makes it %s", entry->name,
                         kn_shape_text(entry->shape).text, kn_shape_text(shape).text);
}

// Checks one parameter's tensor, and notes its name in `used`.
static bool check_parameter(const KnModelFolder *folder, KnEntry parameter, KnDict *used,
                            KnError *error) {
    const KnTensor *t = parameter.value;
    KnWeightSource source = kn_weight_source(folder->family, parameter.name);
    const KnFileEntry *entry = kn_find_weight(folder, source.name);
    if (!entry)
        return is_tied_head(folder, parameter.name) ||
               kn_file_error(error, folder->weights_path, "'%s' is missing", source.name);
    kn_dict_set(used, entry->name, parameter.value);
    return check_entry(entry, stored_shape(t->shape, source), folder->weights_path, error);
}

bool kn_check_weights(KnModule *model, const KnModelFolder *folder, KnError *error) {
    KnScope scope = kn_scope_open();
    KnDict *own = kn_state_dict(model), *used = kn_dict_new();
    bool ok = true;
    for (int i = 0; ok && i < own->count; i++)
        ok = check_parameter(folder, own->entries[i], used, error);
    for (int i = 0; ok && i < kn_safetensors_count(folder->weights); i++) {
        const KnFileEntry *entry = kn_safetensors_entry(folder->weights, i);
        ok = kn_dict_get(used, entry->name) || kn_is_spare_weight(folder, entry) ||
             kn_file_error(error, folder->weights_path,
                           "'%s' is unexpected in the model that config.json describes",
                           entry->name);
    }
    kn_scope_close(scope);
    return ok;
}

KnTensor *kn_read_weight(const KnModelFolder *folder, KnWeightSource source, KnError *error) {
    KnScope scope = kn_scope_open();
    const KnFileEntry *entry = kn_find_weight(folder, source.name);
    KnTensor *t = kn_empty(entry->shape, entry->dtype, KN_CPU);
    if (!kn_safetensors_read(folder->weights, entry, kn_data(t), error))
        return kn_scope_return(scope, NULL);
    if (source.transposed)
        t = kn_raw_transpose(t, 0, 1);
    if (source.parts > 1) { // a copy, since a view would keep the other parts alive
        int64_t out = t->shape.size[0] / source.parts;
        t = kn_raw_clone(kn_raw_slice(t, 0, source.part * out, (source.part + 1) * out, 1));
    }
    return kn_scope_return(scope, kn_convert(t, KN_FLOAT32));
}

typedef struct {
    const KnModelFolder *folder;
    bool int8;
    KnError *error;
    bool ok; // once it is false, the remaining layers stay blank
} Loading;

// A tied head comes after the embedding, and so has its values already. In a file that has passed
// the check, no other tensor can be missing.
static bool load_parameter(const KnModelFolder *folder, KnTensor *t, const char *path,
                           KnError *error) {
    KnWeightSource source = kn_weight_source(folder->family, path);
    if (!kn_find_weight(folder, source.name))
        return true;
    const KnTensor *values = kn_read_weight(folder, source, error);
    if (!values)
        return false;
    if (is_tied_head(folder, path))
        return kn_same_bits(values, t) ||
               kn_file_error(error, folder->weights_path,
                             "'%s' differs from the embedding, but config.json ties them",
                             source.name);
    kn_set_data(t, values);
    return true;
}

static KnModule *load_layer(KnModule *layer, const char *path, void *context) {
    Loading *loading = context;
    for (int i = 0; loading->ok && i < layer->parameters->count; i++) {
        KnEntry parameter = layer->parameters->entries[i];
        const char *full_path = kn_scope_format("%s.%s", path, parameter.name);
        loading->ok = load_parameter(loading->folder, parameter.value, full_path, loading->error);
        kn_set_requires_grad(parameter.value, !loading->int8);
    }
    if (!loading->ok || !loading->int8 || !kn_is_linear(layer))
        return NULL;
    return kn_quantized_linear_new(kn_get_parameter(layer, "weight"),
                                   kn_dict_get(layer->parameters, "bias"), KN_DEFAULT_BLOCK);
}

KnModule *kn_from_pretrained(const KnModelFolder *folder, KnDType dtype, KnError *error) {
    kn_require(dtype == KN_FLOAT32 || dtype == KN_INT8, "from_pretrained",
               "got %s, expected float32 or int8", kn_dtype_name(dtype));
    KnScope scope = kn_scope_open();
    KnModule *model = kn_eval(kn_blank_transformer(folder->config));
    Loading loading = {.folder = folder, .int8 = dtype == KN_INT8, .error = error};
    loading.ok = kn_check_weights(model, folder, error);
    kn_replace_layers(model, load_layer, &loading);
    return kn_scope_return(scope, loading.ok ? model : NULL);
}
