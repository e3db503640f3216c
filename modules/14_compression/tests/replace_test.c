#include <stdio.h>

#include "gradients.h"
#include "models.h"

typedef struct {
    char paths[400];
    int64_t last_live;
} Log;

static KnModule *flatten_for_linear(KnModule *layer, const char *path, void *context) {
    Log *log = context;
    size_t used = strlen(log->paths);
    snprintf(log->paths + used, sizeof log->paths - used, "%s%s", used ? ", " : "", path);
    log->last_live = live_bytes();
    if (!kn_is_linear(layer))
        return NULL;
    kn_zeros(KN_SHAPE(10000));
    return kn_flatten_new();
}

EXAMPLE(replace, "layers are offered at any depth, and those answered for are replaced") {
    given("model = Sequential(Linear, Activation, Sequential(Linear))");
    KnModule *model = two_layers(2, 2, 2);
    Log offered = {0};
    expect_int(kn_replace_layers(model, flatten_for_linear, &offered), 2);
    expect_text(offered.paths, "0, 1, 2.0");
    expect_text(kn_get_submodule(model, "0")->type, "Flatten");
    expect_text(kn_get_submodule(model, "1")->type, "Activation");
    expect_text(kn_get_submodule(model, "2.0")->type, "Flatten");
}

EXAMPLE(replace, "each old layer is freed before the next is offered") {
    given("the first layer's weight is 40,000 bytes, and so is a temporary of each call");
    KnModule *model = two_layers(100, 100, 1);
    int64_t before = live_bytes();
    Log log = {0};
    hint("old-layers-pile-up");
    kn_replace_layers(model, flatten_for_linear, &log);
    expect(log.last_live < before - 30000,
           "at the last call %lld bytes were live, and %lld at first", (long long)log.last_live,
           (long long)before);
}

static KnModule *wrapped_flatten(KnModule *layer, const char *path, void *context) {
    KnModule *inner = flatten_for_linear(layer, path, context);
    return inner ? kn_sequential_new(KN_MODULES(inner)) : NULL;
}

EXAMPLE(replace, "a replacement's children take the old layer's mode, and are not offered") {
    given("model = Sequential(Linear), in eval mode, and the answer is Sequential(Flatten)");
    KnModule *model = kn_eval(kn_sequential_new(KN_MODULES(kn_linear_new(1, 1, true))));
    Log offered = {0};
    kn_replace_layers(model, wrapped_flatten, &offered);
    expect_text(offered.paths, "0");
    KnModule *flatten = kn_get_submodule(model, "0.0");
    hint("mode-not-passed-on");
    expect_bool(flatten->training, false);
}

EXAMPLE(replace, "a model without children fails") {
    expect_failure(kn_replace_layers(kn_linear_new(1, 1, true), flatten_for_linear, &(Log){0}), "");
    expect_failure(kn_replace_layers(kn_flatten_new(), flatten_for_linear, &(Log){0}), "");
}

SEEDED(replace, "a layer with several paths is offered once, and stays one layer in its mode") {
    KnModule *shared = kn_train(kn_linear_new(1, 1, true), draw_bool());
    KnModule *relu = kn_activation_new(kn_relu), *model = chain(), *parent = model;
    int depth = draw_int(1, 4);
    given("%d nested chains each hold the same Linear as a, and the same ReLU as b", depth);
    for (int d = 0; d < depth; d++) {
        if (d > 0)
            parent = kn_register_module(parent, "next", chain());
        kn_register_module(parent, "a", shared);
        kn_register_module(parent, "b", relu);
    }
    Log offered = {0};
    hint("sharing-lost");
    emit_number("replaced", kn_replace_layers(model, flatten_for_linear, &offered));
    expect_text(offered.paths, "a, b");
    KnModule *replacement = kn_get_submodule(model, "a");
    expect(kn_get_submodule(parent, "a") == replacement, "the last a is not the first a");
    hint(NULL);
    expect_text(replacement->type, "Flatten");
    expect_bool(replacement->training, shared->training);
}

static KnFrozenLinear *frozen(KnShape weight, const KnTensor *bias) {
    return kn_frozen_linear_new(sizeof(KnFrozenLinear), "Frozen", NULL, weight, bias);
}

EXAMPLE(frozen, "for a weight of (3, 2), an x of (4, 5, 2) is 20 rows") {
    KnFrozenLinear *layer = frozen(KN_SHAPE(3, 2), NULL);
    expect_frozen(&layer->module, "Frozen", 0);
    expect_int(layer->out_features, 3);
    expect_int(layer->in_features, 2);
    KnTensor *x = counting(KN_SHAPE(4, 5, 2)), *rows = kn_frozen_input(layer, x);
    expect_tensor(rows, counting(KN_SHAPE(20, 2)));
    expect(rows->storage == x->storage, "a contiguous x was copied");
    expect_shape(kn_frozen_output(layer, x)->shape, KN_SHAPE(4, 5, 3));
}

EXAMPLE(frozen, "weights, biases and inputs that do not fit fail") {
    expect_failure(frozen(KN_SHAPE(3), NULL), "(3)");
    expect_failure(frozen(KN_SHAPE(3, 0), NULL), "(3, 0)");
    expect_failure(frozen(KN_SHAPE(3, 2), counting(KN_SHAPE(2))), "(2)");
    KnFrozenLinear *layer = frozen(KN_SHAPE(3, 2), NULL);
    expect_failure(kn_frozen_input(layer, counting(KN_SHAPE(2, 4))), "(2, 4)");
    expect_failure(kn_frozen_input(layer, scalar(1)), "()");
    expect_failure(kn_frozen_input(layer, ints(KN_SHAPE(2), 1, 2)), "");
}

EXAMPLE(frozen, "an x that needs a gradient fails, unless recording is off") {
    KnFrozenLinear *layer = frozen(KN_SHAPE(3, 2), NULL);
    KnTensor *needs_gradient = leaf(counting(KN_SHAPE(2)));
    expect_failure(kn_frozen_input(layer, needs_gradient), "");
    kn_set_grad_enabled(false);
    expect_shape(kn_frozen_input(layer, needs_gradient)->shape, KN_SHAPE(1, 2));
}

SEEDED(frozen, "the bias is a float32 copy, and any x becomes contiguous rows") {
    int64_t out = draw_size(), in = draw_size();
    KnTensor *bias = draw_tensor(.shape = KN_SHAPE(out), .layout = NO_REPEATS);
    KnTensor *passed = draw_bool() ? kn_convert(bias, KN_BFLOAT16) : bias;
    KnTensor *want = copy_of(kn_convert(passed, KN_FLOAT32));
    KnFrozenLinear *layer = frozen(KN_SHAPE(out, in), passed);
    given("the caller's bias is overwritten once the layer is made");
    spoil(bias);
    expect_tensor(kn_get_buffer(&layer->module, "bias"), want);
    KnTensor *x = shown("x", draw_tensor(.shape = draw_rows_of(in)));
    KnTensor *rows = emit("rows", kn_frozen_input(layer, x));
    expect_tensor(rows, kn_raw_reshape(x, KN_SHAPE(elements(x->shape) / in, in)));
    expect_bool(is_row_major(rows), true);
    expect_int(kn_frozen_output(layer, x)->device, x->device);
}

EXAMPLE(half_layer, "a weight of 257 acts as 256 in bfloat16, and the bias stays exact") {
    KnTensor *weight = floats(KN_SHAPE(1, 2), 257, 1), *bias = floats(KN_SHAPE(1), 1001);
    KnModule *layer = kn_half_linear_new(weight, bias, KN_BFLOAT16);
    expect_frozen(layer, "HalfLinear", 2);
    expect_tensor(kn_forward(layer, floats(KN_SHAPE(2), 1, 2)), floats(KN_SHAPE(1), 1259));
}

EXAMPLE(half_layer, "every Linear is halved, and a tied weight stays float32 where else it is") {
    KnModule *model = two_layers(2, 3, 2);
    KnTensor *tied = kn_register_parameter(model, "table", kn_get_parameter(model, "2.0.weight"));
    expect_int(kn_halve_model(model, KN_FLOAT16), 2);
    expect_tensor(kn_convert(kn_get_buffer(model, "2.0.weight"), KN_FLOAT32),
                  kn_convert(kn_convert(tied, KN_FLOAT16), KN_FLOAT32));
    expect_text(kn_dtype_name(tied->dtype), "float32");
    expect_frozen(kn_get_submodule(model, "0"), "HalfLinear", 2);
}

EXAMPLE(half_layer, "float32 is no half, and no gradient passes") {
    KnTensor *weight = counting(KN_SHAPE(2, 2)), *needs_gradient = leaf(counting(KN_SHAPE(2)));
    expect_failure(kn_half_linear_new(weight, NULL, KN_FLOAT32), "");
    expect_failure(kn_forward(kn_half_linear_new(weight, NULL, KN_FLOAT16), needs_gradient), "");
}

SEEDED(half_layer, "it is kn_linear with a rounded weight of its own") {
    int64_t out = draw_size(), in = draw_size();
    KnDType dtype = draw_bool() ? KN_FLOAT16 : KN_BFLOAT16;
    KnTensor *weight = shown("weight", draw_tensor(.shape = KN_SHAPE(out, in)));
    KnTensor *bias = draw_bias(out), *x = shown("x", draw_tensor(.shape = draw_rows_of(in)));
    KnTensor *half = kn_convert(weight, dtype);
    KnModule *layer = kn_half_linear_new(draw_bool() ? half : weight, bias, dtype);
    expect_int(kn_get_buffer(layer, "weight")->dtype, dtype);
    expect(kn_get_buffer(layer, "weight")->storage != half->storage, "the weight was not copied");
    expect_tensor(emit("out", kn_forward(layer, x)),
                  kn_linear(x, kn_convert(half, KN_FLOAT32), bias));
}
