#include "weights.h"

#include "profiling.h"

// A head has outliers if one gain of the norm before it is this many times their mean.
#define OUTLYING_GAIN 4

enum { FLOAT_COLUMNS = 16 };

const char *weights_name(Weights weights) {
    return (const char *const[WEIGHTS_COUNT]){"float32", "int8", "int4"}[weights];
}

Weights weights_named(const char *name) {
    for (Weights weights = 0; weights < WEIGHTS_COUNT; weights++)
        if (strcmp(name, weights_name(weights)) == 0)
            return weights;
    kn_fail("WEIGHTS", "got \"%s\", expected float32, int8 or int4", name);
}

Weights weights_option(void) {
    Weights weights = weights_named(kn_option("WEIGHTS", "float32"));
    kn_require(weights == FLOAT32_WEIGHTS || device_option() == KN_CPU, "WEIGHTS",
               "the %s kernels are for the CPU alone", weights_name(weights));
    kn_require(weights != INT4_WEIGHTS || kn_option_stretch(), "WEIGHTS",
               "int4 needs module 14's stretch exercises: add STRETCH=1, or SRC=solutions");
    return weights;
}

typedef struct {
    const KnModelFolder *folder;
    Weights weights;
    KnModule *model;
} Loading;

static KnModule *quantized(Weights weights, const KnTensor *weight, const KnTensor *bias) {
    return weights == INT4_WEIGHTS ? kn_int4_linear_new(weight, bias)
                                   : kn_quantized_linear_new(weight, bias, KN_DEFAULT_BLOCK);
}

// x Wᵀ is a sum over x's columns, so it can be made in two parts: most of them in integers, and
// the outliers in floats.
static KnTensor *split_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    KnTensor *tame = kn_raw_zip(KN_MUL, x, kn_get_buffer(self, "mask"));
    KnTensor *out = kn_forward_with(kn_get_submodule(self, "rest"), tame, extras);
    KnTensor *weight = kn_get_buffer(self, "weight");
    KnTensor *outliers = kn_raw_index_select(x, -1, kn_get_buffer(self, "columns"));
    kn_launch_matmul(kn_raw_reshape(out, KN_SHAPE(-1, weight->shape.size[1])),
                     kn_raw_reshape(outliers, KN_SHAPE(-1, weight->shape.size[0])), weight, true);
    return out;
}

// The columns of `weight` that stay in float32 are cleared, so that they set no block's scale.
static KnModule *split_head(Weights weights, KnTensor *weight, KnTensor *columns) {
    KnModule *head = kn_module_new(sizeof *head, "SplitLinear", split_forward, NULL);
    KnTensor *mask = kn_register_buffer(head, "mask", kn_ones(KN_SHAPE(weight->shape.size[1])));
    for (int64_t i = 0; i < kn_numel(columns->shape); i++)
        ((float *)kn_data(mask))[((const int64_t *)kn_data(columns))[i]] = 0;
    kn_register_buffer(head, "columns", columns);
    kn_register_buffer(head, "weight",
                       kn_raw_index_select(kn_raw_transpose(weight, 0, 1), 0, columns));
    kn_launch_zip(KN_MUL, weight, weight, mask);
    kn_register_module(head, "rest", quantized(weights, weight, NULL));
    return head;
}

// The head's inputs that have the largest gains, or NULL if none stands out. GPT-2's reach 200,
// where the usual one is 0.4, and their rounding errors alone would reorder its likeliest tokens.
static KnTensor *outlying_columns(const KnModule *model) {
    const KnTensor *gains = kn_get_parameter(model, "norm.weight");
    KnTensor *sizes = kn_raw_zip(KN_MAXIMUM, gains, kn_raw_map(KN_MUL_SCALAR, gains, -1));
    int64_t width = kn_numel(gains->shape);
    double mean = kn_item(kn_raw_reduce(KN_SUM, sizes, KN_ALL_DIMS, false)) / (double)width;
    if (!(kn_item(kn_raw_reduce(KN_MAX, sizes, KN_ALL_DIMS, false)) > OUTLYING_GAIN * mean))
        return NULL;
    return kn_survivors(gains, 1 - (double)kn_min(FLOAT_COLUMNS, width / 4) / (double)width);
}

static KnTensor *weight_from_file(const KnModelFolder *folder, const char *layer) {
    bool tied = strcmp(layer, "head") == 0 && !folder->config.separate_head;
    const char *path = kn_scope_format("%s.weight", tied ? "tokens" : layer);
    KnError error;
    KnTensor *weight = kn_read_weight(folder, kn_weight_source(folder->family, path), &error);
    if (!weight)
        exit_with(&error);
    return weight;
}

// A new layer is made from the file's floats, since the int8 one has been rounded once already.
static KnModule *requantized(KnModule *layer, const char *path, void *context) {
    const Loading *loading = context;
    KnTensor *columns = strcmp(path, "head") == 0 ? outlying_columns(loading->model) : NULL;
    if (columns)
        return split_head(loading->weights, weight_from_file(loading->folder, path), columns);
    if (loading->weights != INT4_WEIGHTS || strcmp(layer->type, "QuantizedLinear") != 0)
        return NULL;
    return kn_int4_linear_new(weight_from_file(loading->folder, path),
                              kn_dict_get(layer->buffers, "bias"));
}

// Int4 starts from int8, so that the whole model never exists in floats.
KnModule *load_weights(const KnModelFolder *folder, Weights weights) {
    KnError error;
    KnModule *model =
        kn_from_pretrained(folder, weights == FLOAT32_WEIGHTS ? KN_FLOAT32 : KN_INT8, &error);
    if (!model)
        exit_with(&error);
    if (weights != FLOAT32_WEIGHTS)
        kn_replace_layers(model, requantized, &(Loading){folder, weights, model});
    return model;
}

int64_t streamed_bytes(KnModule *model) {
    KnScope scope = kn_scope_open();
    const KnDict *state = kn_state_dict(model);
    int64_t bytes = 0;
    for (int i = 0; i < state->count; i++) {
        const char *name = state->entries[i].name;
        if (strcmp(name, "tokens.weight") != 0 && strcmp(name, "positions.weight") != 0)
            bytes += kn_touched_bytes(state->entries[i].value);
    }
    kn_scope_close(scope);
    return bytes;
}
