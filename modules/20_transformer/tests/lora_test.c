#include "models.h"

static const char *trainable_in(KnModule *model) {
    KnDict *named = kn_named_parameters(model), *trainable = kn_dict_new();
    for (int i = 0; i < named->count; i++)
        if (((KnTensor *)named->entries[i].value)->requires_grad)
            kn_dict_set(trainable, named->entries[i].name, named->entries[i].value);
    return names_in(trainable);
}

static KnModule *torch_lora(void) {
    KnLoraOptions options = {torch_int("rank"), (float)torch_number("alpha")};
    return with_torch_weights(
        kn_lora_new(kn_to(kn_linear_new(3, 4, true), test_device()), options));
}

EXAMPLE(lora, "a new adapter changes nothing, and only it can learn") {
    given("base = kn_linear_new(100, 2, true), in eval mode, and the options are zeros");
    KnModule *base = kn_eval(kn_linear_new(100, 2, true));
    KnModule *layer = kn_lora_new(base, (KnLoraOptions){0});
    expect_text(layer->type, "LoRA");
    expect(kn_get_submodule(layer, "base") == base, "\"base\" is not the layer that was given");
    expect(!layer->training && !base->training, "it should be in eval mode");
    expect_tensor(kn_get_buffer(layer, "scale"), scalar(1));
    hint("base-not-frozen");
    expect_text(trainable_in(layer), "lora_A lora_B");
    hint("both-start-at-zero");
    expect_tensor(kn_get_parameter(layer, "lora_B"), filled(KN_SHAPE(2, 8), KN_FLOAT32, 0));
    const KnTensor *a = kn_get_parameter(layer, "lora_A");
    expect_shape(a->shape, KN_SHAPE(8, 100));
    double least = 0, most = 0;
    for (int i = 0; i < 800; i++) {
        least = fmin(least, get(a, i));
        most = fmax(most, get(a, i));
    }
    expect(least > -0.1001 && least < -0.09 && most > 0.09 && most < 0.1001,
           "lora_A runs from %g to %g, expected -0.1 to 0.1", least, most);
}

EXAMPLE(lora, "neither pass makes the product of the two matrices") {
    given("the weight is (100, 100), the rank is 1, and x is one token");
    KnModule *layer = kn_lora_new(kn_linear_new(100, 100, false), (KnLoraOptions){.rank = 1});
    KnTensor *x = leaf(counting(KN_SHAPE(100))), *upstream = counting(KN_SHAPE(100));
    int64_t before = allocated_bytes();
    kn_backward_with(kn_forward(layer, x), upstream);
    hint("product-made");
    expect_few_bytes(before, 39000);
}

EXAMPLE(lora, "another kind of layer, or a negative option, fails") {
    KnModule *linear = kn_linear_new(1, 1, false);
    expect_failure(kn_lora_new(kn_embedding_new(2, 2), (KnLoraOptions){0}), "");
    expect_failure(kn_lora_new(linear, (KnLoraOptions){.rank = -1}), "");
    expect_failure(kn_lora_new(linear, (KnLoraOptions){.alpha = -1}), "");
    expect_failure(kn_lora_new(linear, (KnLoraOptions){.alpha = NAN}), "");
}

TORCH(lora, "lora", "the result and the gradients match a layer with the changed weight") {
    KnModule *layer = torch_lora();
    expect_torch_gradients(kn_forward(layer, torch_leaf("x")));
    expect_torch(gradient_of(kn_get_parameter(layer, "lora_A")), "grad_lora_A");
    expect_torch(gradient_of(kn_get_parameter(layer, "lora_B")), "grad_lora_B");
}

SEEDED(lora, "it starts as the base that it has now, which is handed the extras") {
    int size = draw_int(1, 4), rank = draw_int(1, 3);
    KnModule *base = kn_to(kn_linear_new(size, size, false), test_device());
    KnModule *layer = kn_lora_new(base, (KnLoraOptions){rank, 6});
    given("rank = %d, alpha = 6", rank);
    expect_number(get(kn_get_buffer(layer, "scale"), 0), 6.0 / rank);
    probe_at(layer, "base", 1, 0);
    KnTensor *x = shown("x", draw_tensor(.shape = KN_SHAPE(2, size)));
    KnExtras extras = marked_extras();
    expect_tensor(emit("out", kn_forward_with(layer, x, extras)), x);
    expect_one_call_with(layer, "base", extras);
}

EXAMPLE(adapt, "the layers under the prefix get adapters, and all else is frozen") {
    KnModule *model = kn_transformer_new(shown_config(sizes(2, 2, 1)));
    given("prefix = \"blocks.1.mlp\", rank = 3");
    expect_int(kn_add_lora(model, "blocks.1.mlp", (KnLoraOptions){.rank = 3}), 2);
    hint("rest-not-frozen");
    expect_text(trainable_in(model), "blocks.1.mlp.up.lora_A blocks.1.mlp.up.lora_B "
                                     "blocks.1.mlp.down.lora_A blocks.1.mlp.down.lora_B");
    hint(NULL);
    KnDict *state = kn_lora_state(model);
    expect_text(names_in(state),
                "blocks.1.mlp.up.lora_A blocks.1.mlp.up.lora_B blocks.1.mlp.up.scale "
                "blocks.1.mlp.down.lora_A blocks.1.mlp.down.lora_B blocks.1.mlp.down.scale");
    const KnDict *whole = kn_state_dict(model);
    for (int i = 0; i < state->count; i++)
        expect(state->entries[i].value == kn_dict_get(whole, state->entries[i].name),
               "%s is not the model's own tensor", state->entries[i].name);
    expect_shape(shape_at(model, "blocks.1.mlp.up.lora_A"), KN_SHAPE(3, 2));
    expect_text(names_in(kn_lora_state(kn_get_submodule(model, "blocks.1.mlp.up"))),
                "lora_A lora_B scale");
}

EXAMPLE(adapt, "a layer that stands in two places gets one adapter, listed under both") {
    KnModule *shared = kn_linear_new(1, 1, false);
    KnModule *model = kn_sequential_new(KN_MODULES(shared, shared));
    expect_int(kn_add_lora(model, "", (KnLoraOptions){0}), 1);
    expect_text(names_in(kn_lora_state(model)),
                "0.lora_A 0.lora_B 0.scale 1.lora_A 1.lora_B 1.scale");
}

EXAMPLE(adapt, "a prefix that fits no Linear fails, and so does adapting twice") {
    KnModule *model = kn_transformer_new(shown_config(sizes(2, 1, 1)));
    expect_failure(kn_add_lora(model, "mlp", (KnLoraOptions){0}), "mlp");
    expect_int(kn_add_lora(model, "head", (KnLoraOptions){0}), 1);
    expect_failure(kn_add_lora(model, "blocks.", (KnLoraOptions){0}), "");
}

static KnModule *drawn_model(KnTransformerConfig config) {
    return with_drawn_weights(kn_blank_transformer(shown_config(config)));
}

SEEDED(adapt, "an adapted model starts with the logits that it had") {
    if (case_number() >= 4)
        return;
    KnTransformerConfig config = draw_config();
    KnModule *model = drawn_model(config);
    KnTensor *ids = draw_tensor(.shape = KN_SHAPE(1, 2), .dtype = KN_INT64, .high = 4);
    KnTensor *before = kn_forward(model, shown("ids", ids));
    expect_int(kn_add_lora(model, "", (KnLoraOptions){0}), 7 + config.swiglu);
    expect_tensor(emit("logits", kn_forward(model, ids)), before);
}

EXAMPLE(merge, "the change goes into a new weight, and a tied one is left as it was") {
    given("W = 1, A = 2, B = 3, rank = 1, alpha = 10, and the layer is in eval mode");
    KnModule *base = kn_linear_new(1, 1, true);
    KnTensor *old = kn_register_parameter(base, "weight", kn_ones(KN_SHAPE(1, 1)));
    KnModule *layer = kn_lora_new(kn_eval(base), (KnLoraOptions){1, 10});
    kn_set_data(kn_get_parameter(layer, "lora_A"), floats(KN_SHAPE(1, 1), 2));
    kn_set_data(kn_get_parameter(layer, "lora_B"), floats(KN_SHAPE(1, 1), 3));
    KnModule *model = kn_sequential_new(KN_MODULES(layer));
    expect_int(kn_merge_lora(model), 1);
    expect_text(kn_get_submodule(model, "0")->type, "Linear");
    suspect("merged-without-scale", floats(KN_SHAPE(1, 1), 7));
    expect_tensor(kn_get_parameter(model, "0.weight"), floats(KN_SHAPE(1, 1), 61));
    expect(kn_get_parameter(model, "0.bias") == kn_get_parameter(base, "bias"),
           "the bias is not the base's");
    expect_text(trainable_in(model), "");
    expect_bool(kn_get_submodule(model, "0")->training, false);
    expect_int(kn_merge_lora(model), 0);
    hint("merged-in-place");
    expect_tensor(old, floats(KN_SHAPE(1, 1), 1));
}

EXAMPLE(merge, "the model is never there twice") {
    given("six layers of 16,384 bytes");
    KnScope scope = kn_scope_open();
    KnModule *model = kn_sequential_new((KnModules){0});
    for (int i = 0; i < 6; i++)
        kn_register_module(model, kn_scope_format("%d", i), kn_linear_new(64, 64, false));
    kn_add_lora(kn_scope_return(scope, model), "", (KnLoraOptions){.rank = 1});
    int64_t before = live_bytes();
    kn_reset_peak_memory();
    kn_merge_lora(model);
    int64_t extra = kn_memory_stats().peak_bytes - before;
    expect(extra < 75000, "at its peak, merging held %lld bytes more", (long long)extra);
}

TORCH(merge, "lora", "the merged weight matches PyTorch") {
    KnModule *model = kn_sequential_new(KN_MODULES(torch_lora()));
    kn_merge_lora(model);
    expect_torch(kn_get_parameter(model, "0.weight"), "merged");
}

SEEDED(merge, "merging keeps a model's logits") {
    if (case_number() >= 4)
        return;
    KnModule *model = drawn_model(draw_config());
    int adapters = kn_add_lora(model, "", (KnLoraOptions){2, 0.5F});
    with_drawn_weights(model);
    KnTensor *ids = draw_tensor(.shape = KN_SHAPE(1, 2), .dtype = KN_INT64, .high = 4);
    KnTensor *before = kn_forward(model, shown("ids", ids));
    expect_int(kn_merge_lora(model), adapters);
    expect_int(kn_lora_state(model)->count, 0);
    emit_tolerance((Tolerance){2e-3, 2e-3});
    expect_tensor_within(emit("logits", kn_forward(model, ids)), before, ((Tolerance){2e-3, 2e-3}));
}

static KnModule *two_probes(void) {
    KnModule *plain = kn_sequential_new(KN_MODULES(kn_flatten_new(), kn_flatten_new()));
    probe_at(plain, "0", 2, 1);
    probe_at(plain, "1", 3, 0);
    return plain;
}

EXAMPLE(segments, "each child runs again in the backward pass, with the same extras") {
    KnModule *plain = kn_eval(two_probes()), *stack = kn_checkpointed_new(plain);
    const Probe *first = (Probe *)kn_get_submodule(plain, "0");
    expect_text(stack->type, "Checkpointed");
    expect_text(names_in(stack->children), "0 1");
    expect_bool(stack->training, false);
    expect_bool(kn_checkpointed_new(kn_train(plain, true))->training, true);
    KnTensor *x = leaf(shown("x", scalar(1)));
    KnScope scope = kn_scope_open();
    KnExtras extras = {.positions = ints(KN_SCALAR, 7), .mask = bools(KN_SCALAR, 1)};
    KnTensor *out = kn_scope_return(scope, kn_forward_with(stack, x, extras));
    expect_tensor(out, scalar(9));
    expect_int(first->calls, 1);
    hint("extras-not-kept");
    expect(kn_references(extras.positions) > 0 && kn_references(extras.mask) > 0,
           "the extras were freed with the caller's scope");
    backward_from(out, scalar(1));
    expect(first->extras.positions == extras.positions && first->extras.mask == extras.mask,
           "the second run was not given the extras");
    hint(NULL);
    expect_int(first->calls, 2);
    expect_tensor(gradient_of(x), scalar(6));
}

EXAMPLE(segments, "with recording off, a cache is handed on") {
    KnModule *stack = kn_checkpointed_new(two_probes());
    KnExtras extras = marked_extras();
    kn_set_grad_enabled(false);
    expect_tensor(kn_forward_with(stack, scalar(1), extras), scalar(9));
    kn_set_grad_enabled(true);
    expect_one_call_with(stack, "1", extras);
}

EXAMPLE(segments, "another kind of module fails, and so does a cache while recording") {
    expect_failure(kn_checkpointed_new(kn_mlp_new(1, 1, false)), "");
    expect_failure(kn_forward_with(kn_checkpointed_new(two_probes()), scalar(1), marked_extras()),
                   "");
}

SEEDED(segments, "adapters get the same gradients, though the blocks' input needs none") {
    if (case_number() >= 4)
        return;
    KnModule *model = drawn_model(draw_config());
    kn_add_lora(model, "blocks.", (KnLoraOptions){2, 1});
    KnTensor *a = kn_get_parameter(with_drawn_weights(model), "blocks.0.attention.v_proj.lora_A");
    KnTensor *ids = draw_tensor(.shape = KN_SHAPE(1, 2), .dtype = KN_INT64, .high = 4);
    KnTensor *upstream = draw_tensor(.shape = KN_SHAPE(1, 2, 5));
    kn_backward_with(kn_forward(model, shown("ids", ids)), upstream);
    KnTensor *plain_gradient = kn_scope_keep(a->grad);
    kn_release(a->grad);
    a->grad = NULL;
    kn_register_module(model, "blocks", kn_checkpointed_new(kn_get_submodule(model, "blocks")));
    backward_from(kn_forward(model, ids), upstream);
    emit_tolerance((Tolerance){2e-3, 2e-3});
    expect_tensor_within(emit("gradient", gradient_of(a)), plain_gradient,
                         ((Tolerance){1e-3, 1e-3}));
}
