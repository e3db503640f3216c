#include "replace.h"

static void register_at(KnModule *model, const char *path, KnModule *layer) {
    const char *dot = strrchr(path, '.');
    if (dot)
        model = kn_get_submodule(model, kn_scope_format("%.*s", (int)(dot - path), path));
    kn_register_module(model, dot ? dot + 1 : path, layer);
}

// `waiting` holds the modules that are still to be offered. Writing `model` over an entry strikes
// it out, and lets go of the old layer.
static void settle(KnModule *model, KnDict *waiting, KnModule *old, KnModule *replacement) {
    for (int i = 0; i < waiting->count; i++) {
        if (waiting->entries[i].value != old)
            continue;
        if (replacement)
            register_at(model, waiting->entries[i].name, kn_train(replacement, old->training));
        kn_dict_set(waiting, waiting->entries[i].name, model);
    }
}

int kn_replace_layers(KnModule *model, KnReplacer *replacer, void *context) {
    kn_require(model->children->count > 0, "replace_layers",
               "this %s has no layers inside it: put it in a Sequential", model->type);
    KnScope scope = kn_scope_open();
    KnDict *waiting = kn_named_modules(model, false);
    int replaced = 0;
    for (int i = 0; i < waiting->count; i++) {
        KnModule *layer = waiting->entries[i].value;
        if (layer->children->count > 0)
            continue;
        KnScope turn = kn_scope_open();
        KnModule *replacement = replacer(kn_scope_keep(layer), waiting->entries[i].name, context);
        replaced += replacement != NULL;
        settle(model, waiting, layer, replacement);
        kn_scope_close(turn);
    }
    kn_scope_close(scope);
    return replaced;
}

void *kn_frozen_linear_new(size_t bytes, const char *type, KnForward *forward, KnShape weight,
                           const KnTensor *bias) {
    kn_require(weight.ndim == 2 && kn_numel(weight) > 0, type,
               "the weight is %s, expected (out, in) with 1 or more of each",
               kn_shape_text(weight).text);
    KnScope scope = kn_scope_open();
    KnFrozenLinear *layer = kn_module_new(bytes, type, forward, NULL);
    layer->out_features = weight.size[0];
    layer->in_features = weight.size[1];
    if (bias) {
        kn_require_shape(type, "the bias", bias->shape, KN_SHAPE(layer->out_features));
        kn_register_buffer(&layer->module, "bias", kn_raw_clone(kn_convert(bias, KN_FLOAT32)));
    }
    return kn_scope_return(scope, layer);
}

KnTensor *kn_frozen_input(const KnFrozenLinear *layer, const KnTensor *x) {
    const char *type = layer->module.type;
    int64_t in = layer->in_features;
    kn_require_dtype(type, "x", x->dtype, KN_FLOAT32);
    kn_require(x->shape.ndim >= 1 && x->shape.size[x->shape.ndim - 1] == in, type,
               "x is %s, expected (..., %lld)", kn_shape_text(x->shape).text, (long long)in);
    kn_require(!kn_needs_grad(x), type,
               "x needs a gradient, and this layer passes none: call kn_set_grad_enabled(false)");
    KnScope scope = kn_scope_open();
    KnShape shape = KN_SHAPE(kn_numel(x->shape) / in, in);
    return kn_scope_return(scope, kn_raw_reshape(kn_raw_contiguous(x), shape));
}

KnTensor *kn_frozen_output(const KnFrozenLinear *layer, const KnTensor *x) {
    KnShape shape = x->shape;
    shape.size[shape.ndim - 1] = layer->out_features;
    return kn_empty(shape, KN_FLOAT32, x->device);
}

static KnTensor *half_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)extras;
    KnTensor *rows = kn_raw_reshape(kn_frozen_input((KnFrozenLinear *)self, x), x->shape);
    return kn_linear(rows, kn_convert(kn_get_buffer(self, "weight"), KN_FLOAT32),
                     kn_dict_get(self->buffers, "bias"));
}

KnModule *kn_half_linear_new(const KnTensor *weight, const KnTensor *bias, KnDType dtype) {
    kn_require(kn_is_half(dtype), "half_linear_new", "got %s, expected float16 or bfloat16",
               kn_dtype_name(dtype));
    KnScope scope = kn_scope_open();
    KnModule *layer = kn_frozen_linear_new(sizeof(KnFrozenLinear), "HalfLinear", half_forward,
                                           weight->shape, bias);
    kn_register_buffer(layer, "weight",
                       weight->dtype == dtype ? kn_raw_clone(weight) : kn_convert(weight, dtype));
    return kn_scope_return(scope, layer);
}

static KnModule *halved(KnModule *layer, const char *path, void *dtype) {
    (void)path;
    if (!kn_is_linear(layer))
        return NULL;
    return kn_half_linear_new(kn_get_parameter(layer, "weight"),
                              kn_dict_get(layer->parameters, "bias"), *(KnDType *)dtype);
}

int kn_halve_model(KnModule *model, KnDType dtype) {
    return kn_replace_layers(model, halved, &dtype);
}
