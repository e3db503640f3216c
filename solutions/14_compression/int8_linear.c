#include "int8_linear.h"

static void observe(KnQuantizedLinear *layer, const KnTensor *x) {
    if (kn_numel(x->shape) == 0)
        return;
    KnTensor *magnitudes = kn_raw_zip(KN_MAXIMUM, x, kn_raw_map(KN_MUL_SCALAR, x, -1));
    float largest = (float)kn_item(kn_raw_reduce(KN_MAX, magnitudes, KN_ALL_DIMS, false));
    kn_require(isfinite(largest), "calibrate", "a layer's input holds %g", largest);
    layer->seen = fmaxf(layer->seen, largest);
}

static KnTensor *quantized_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)extras;
    KnQuantizedLinear *layer = (KnQuantizedLinear *)self;
    KnTensor *rows = kn_frozen_input(&layer->linear, x), *out = kn_frozen_output(&layer->linear, x);
    KnTensor *codes = kn_get_buffer(self, "codes"), *scales = kn_get_buffer(self, "scales");
    int64_t block = (int64_t)kn_item(kn_get_buffer(self, "block"));
    if (layer->calibrating)
        observe(layer, rows);
    KnQuantized q = kn_quantize(kn_pad_matrix(rows, rows->shape.size[0], 4 * codes->shape.size[1]),
                                block, (float)kn_item(kn_get_buffer(self, "input_range")));
    kn_require(q.scales->shape.size[1] == scales->shape.size[1], self->type,
               "a block of %lld does not fit scales of %s", (long long)block,
               kn_shape_text(scales->shape).text);
    kn_launch_int8_matmul(out, q.codes, q.scales, codes, scales, kn_dict_get(self->buffers, "bias"),
                          block);
    return out;
}

KnModule *kn_quantized_linear_new(const KnTensor *weight, const KnTensor *bias, int64_t block) {
    KnScope scope = kn_scope_open();
    KnModule *layer = kn_frozen_linear_new(sizeof(KnQuantizedLinear), "QuantizedLinear",
                                           quantized_forward, weight->shape, bias);
    KnQuantized packed = kn_pack_weight(weight, block);
    kn_register_buffer(layer, "codes", packed.codes);
    kn_register_buffer(layer, "scales", packed.scales);
    kn_register_buffer(layer, "block", kn_full(KN_SCALAR, (double)block, KN_INT64, weight->device));
    kn_register_buffer(layer, "input_range", kn_full(KN_SCALAR, 0, KN_FLOAT32, weight->device));
    return kn_scope_return(scope, layer);
}

static KnModule *quantized(KnModule *layer, const char *path, void *block) {
    (void)path;
    if (!kn_is_linear(layer))
        return NULL;
    return kn_quantized_linear_new(kn_get_parameter(layer, "weight"),
                                   kn_dict_get(layer->parameters, "bias"), *(int64_t *)block);
}

int kn_quantize_model(KnModule *model, int64_t block) {
    return kn_replace_layers(model, quantized, &block);
}

// `seen` is 0 between calibrations, so one step both clears the range and, later, sets it.
static void set_calibrating(const KnDict *modules, bool calibrating) {
    for (int i = 0; i < modules->count; i++) {
        KnModule *module = modules->entries[i].value;
        if (module->forward != quantized_forward)
            continue;
        KnQuantizedLinear *layer = (KnQuantizedLinear *)module;
        kn_launch_fill(kn_get_buffer(module, "input_range"), layer->seen);
        layer->seen = 0;
        layer->calibrating = calibrating;
    }
}

void kn_calibrate(KnModule *model, KnTensors batches) {
    KnScope scope = kn_scope_open();
    KnDict *modules = kn_named_modules(model, true);
    bool was_recording = kn_set_grad_enabled(false);
    set_calibrating(modules, true);
    for (int i = 0; i < batches.count; i++) {
        KnScope batch = kn_scope_open();
        kn_forward(model, batches.at[i]);
        kn_scope_close(batch);
    }
    set_calibrating(modules, false);
    kn_set_grad_enabled(was_recording);
    kn_scope_close(scope);
}
