#include "samples.h"

static const KnListing everything = {.parameters = true, .buffers = true, .duplicates = true};

// names

EXAMPLE(names, "a parameter's name is its path from the top") {
    KnModule *model = box(), *body = kn_register_module(model, "body", box());
    KnModule *first = kn_register_module(body, "0", box());
    KnTensor *weight = kn_register_parameter(first, "weight", scalar(1));
    kn_set_requires_grad(kn_register_parameter(model, "gain", scalar(2)), false);
    kn_register_buffer(body, "mean", scalar(3));
    given("the model has the child body and the frozen parameter gain");
    given("body has the child 0 and the buffer mean, and 0 has the parameter weight");
    expect_text(names_in(kn_named_modules(model, true)), ", body, body.0");
    expect_text(names_in(kn_named_parameters(model)), "gain, body.0.weight");
    expect_text(names_in(kn_named_buffers(model)), "body.mean");
    expect_text(names_in(kn_named_tensors(model, everything)), "gain, body.mean, body.0.weight");
    expect_bool(kn_dict_get(kn_named_parameters(model), "body.0.weight") == weight, true);
    expect_bool(kn_dict_get(kn_named_modules(model, true), "body.0") == first, true);
    expect_int(kn_parameters(box()).count, 0);
}

EXAMPLE(names, "a tied parameter is listed once, under its first name") {
    KnModule *model = box();
    KnTensor *table = scalar(1);
    kn_register_parameter(kn_register_module(model, "in", box()), "weight", table);
    kn_register_parameter(kn_register_module(model, "out", box()), "weight", table);
    given("in.weight and out.weight are the same tensor");
    hint("tied-listed-twice");
    expect_text(names_in(kn_named_parameters(model)), "in.weight");
    expect_int(kn_parameters(model).count, 1);
    hint(NULL);
    expect_text(names_in(kn_named_tensors(model, everything)), "in.weight, out.weight");
}

EXAMPLE(names, "two views of one storage are two parameters") {
    KnModule *model = box();
    KnTensor *both = floats(KN_SHAPE(2), 1, 1);
    kn_register_parameter(model, "a", kn_raw_select(both, 0, 0));
    kn_register_parameter(model, "b", kn_raw_select(both, 0, 1));
    given("a and b are the two halves of one vector");
    expect_text(names_in(kn_named_parameters(model)), "a, b");
}

EXAMPLE(names, "a path may be of any length") {
    KnModule *model = box();
    const char *name = kn_scope_format("%0600d", 0);
    KnModule *child = kn_register_module(model, name, box());
    kn_register_parameter(kn_register_module(child, name, box()), "weight", scalar(1));
    given("a child and its child have names of 600 characters, and the second has a weight");
    hint("path-cut-short");
    expect(kn_dict_get(kn_named_modules(model, true), kn_scope_format("%s.%s", name, name)),
           "kn_named_modules does not list the second under its whole path");
    expect(kn_dict_get(kn_named_parameters(model), kn_scope_format("%s.%s.weight", name, name)),
           "kn_named_parameters does not list the weight under its whole path");
}

// The model of expected.py.
static KnModule *model_with_sharing(void) {
    KnModule *model = box(), *embed = box(), *blocks = box(), *block = box(), *norm = box();
    kn_register_buffer(norm, "steps", ints(KN_SCALAR, 0));
    kn_register_parameter(norm, "weight", scalar(0));
    kn_register_module(block, "norm", norm);
    kn_register_parameter(block, "gain", scalar(0));
    kn_register_module(blocks, "0", block);
    kn_register_module(blocks, "1", block);
    kn_register_module(model, "embed", embed);
    kn_register_module(model, "blocks", blocks);
    KnModule *head = kn_register_module(model, "head", box());
    kn_register_parameter(head, "weight", kn_register_parameter(embed, "weight", scalar(0)));
    kn_register_parameter(head, "bias", scalar(0));
    kn_register_buffer(model, "mask", bools(KN_SCALAR, 1));
    given("head.weight is tied to embed.weight, and blocks.0 and blocks.1 are the same module");
    return model;
}

TORCH(names, "names", "names and their order match PyTorch") {
    KnModule *model = model_with_sharing();
    expect_text(names_in(kn_named_modules(model, false)), torch_text("out_paths"));
    expect_text(names_in(kn_named_modules(model, true)), torch_text("out_modules"));
    expect_text(names_in(kn_named_parameters(model)), torch_text("out_parameters"));
    expect_text(names_in(kn_named_buffers(model)), torch_text("out_buffers"));
    expect_text(names_in(kn_named_tensors(model, everything)), torch_text("out_state"));
}

// A drawn model, with a note of each tensor that `listing` asks for, made as it was added.
typedef struct {
    KnListing listing;
    KnDict *expected, *modules;
} Growth;

static void add_drawn(Growth *growth, KnModule *module, const char *prefix, bool parameter) {
    for (int i = draw_int(0, 2); i > 0; i--) {
        const char *name = kn_scope_format("%s%d", parameter ? "p" : "b", i);
        KnTensor *t = kn_empty(KN_SCALAR, KN_FLOAT32, KN_CPU);
        (parameter ? kn_register_parameter : kn_register_buffer)(module, name, t);
        if (parameter ? growth->listing.parameters : growth->listing.buffers)
            kn_dict_set(growth->expected, kn_scope_format("%s%s", prefix, name), t);
    }
}

static KnModule *grow(Growth *growth, const char *prefix, int depth) {
    KnModule *module = box();
    kn_dict_set(growth->modules, prefix, module);
    add_drawn(growth, module, prefix, true);
    add_drawn(growth, module, prefix, false);
    for (int i = depth > 0 ? draw_int(1, 2) : 0; i > 0; i--) {
        KnModule *child = grow(growth, kn_scope_format("%sm%d.", prefix, i), depth - 1);
        kn_register_module(module, kn_scope_format("m%d", i), child);
    }
    return module;
}

static KnModule *draw_model(Growth *growth) {
    growth->expected = kn_dict_new();
    growth->modules = kn_dict_new();
    return grow(growth, "", case_number() < 36 ? draw_int(0, 1) : 3);
}

SEEDED(names, "a listing holds the model's own tensors, of the kinds asked for, in order") {
    Growth growth = {.listing = {.parameters = draw_bool()}};
    growth.listing.buffers = draw_bool();
    KnModule *model = draw_model(&growth);
    given("parameters (p) are%s asked for, and buffers (b) are%s",
          growth.listing.parameters ? "" : " not", growth.listing.buffers ? "" : " not");
    const KnDict *listed_tensors = kn_named_tensors(model, growth.listing);
    expect_text(names_in(listed_tensors), names_in(growth.expected));
    for (int i = 0; i < listed_tensors->count; i++)
        expect(listed_tensors->entries[i].value == growth.expected->entries[i].value,
               "%s is not the model's own tensor", listed_tensors->entries[i].name);
    const KnDict *named = kn_named_parameters(model);
    KnTensors parameters = kn_parameters(model);
    expect_int(parameters.count, named->count);
    for (int i = 0; i < parameters.count; i++)
        expect(parameters.at[i] == named->entries[i].value, "kn_parameters differs at entry %d", i);
    emit_number("count", listed_tensors->count);
}

// modes

EXAMPLE(modes, "eval and train reach a grandchild") {
    KnModule *model = box(), *child = kn_register_module(model, "child", box());
    KnModule *grandchild = kn_register_module(child, "grandchild", box());
    expect_bool(kn_eval(model) == model, true);
    expect_bool(model->training, false);
    expect_bool(kn_is_grad_enabled(), true);
    hint("mode-not-recursive");
    expect_bool(child->training, false);
    expect_bool(grandchild->training, false);
    given("then kn_train(child, true)");
    expect_bool(kn_train(child, true) == child, true);
    expect_bool(grandchild->training, true);
    expect_bool(model->training, false);
}

SEEDED(modes, "every module gets the mode, whatever it and its parent had") {
    Growth growth = {0};
    KnModule *model = draw_model(&growth);
    const KnDict *all = growth.modules;
    for (int i = 0; i < all->count; i++)
        ((KnModule *)all->entries[i].value)->training = draw_bool();
    bool training = draw_bool();
    given("%d modules in mixed modes, then kn_train(model, %d)", all->count, training);
    kn_train(model, training);
    for (int i = 0; i < all->count; i++)
        expect(((KnModule *)all->entries[i].value)->training == training,
               "model.%straining was not set", all->entries[i].name);
    emit_number("training", model->training);
}

// move

// t's values on the guarded device.
static KnTensor *guarded(const KnTensor *t) {
    return kn_raw_to(t, KN_GUARDED);
}

EXAMPLE(move, "a parameter moves, and is still the same KnTensor") {
    KnModule *model = box(), *inner = kn_register_module(model, "inner", box());
    KnTensor *values = floats(KN_SHAPE(2), 1, 2);
    KnTensor *weight = kn_register_parameter(inner, "weight", kn_alias(values));
    kn_register_parameter(model, "tied", weight);
    given("inner.weight = [1, 2] is tied to another name, and moves to the guarded device");
    expect_bool(kn_to(model, KN_GUARDED) == model, true);
    hint("move-makes-new-tensors");
    expect_bool(kn_get_parameter(model, "inner.weight") == weight, true);
    expect_bool(kn_get_parameter(model, "tied") == weight, true);
    hint(NULL);
    expect_tensor(weight, guarded(values));
    expect_bool(weight->requires_grad, true);
    expect(!weight->node && !weight->grad, "the parameter should still have no node and no grad");
}

EXAMPLE(move, "buffers and gradients move too") {
    KnModule *model = box();
    KnTensor *weight = kn_register_parameter(model, "weight", kn_alias(scalar(1)));
    KnTensor *steps = kn_register_buffer(model, "steps", kn_alias(ints(KN_SCALAR, 3)));
    weight->grad = kn_retain(kn_alias(scalar(2)));
    given("weight has the gradient 2, and the int64 buffer steps is 3");
    hint("move-forgets-some");
    kn_to(model, KN_GUARDED);
    expect_tensor(steps, guarded(ints(KN_SCALAR, 3)));
    expect_tensor(weight->grad, guarded(scalar(2)));
}

EXAMPLE(move, "a gradient moves even if its parameter is frozen, or is there already") {
    KnModule *model = box();
    KnTensor *frozen = kn_register_parameter(model, "frozen", kn_alias(scalar(1)));
    KnTensor *arrived = kn_register_parameter(model, "arrived", guarded(scalar(1)));
    kn_set_requires_grad(frozen, false);
    frozen->grad = kn_retain(kn_alias(scalar(2)));
    arrived->grad = kn_retain(kn_alias(scalar(3)));
    given("both gradients are on the CPU; of the parameters, arrived is on the guarded device");
    hint("move-forgets-some");
    kn_to(model, KN_GUARDED);
    expect_tensor(frozen->grad, guarded(scalar(2)));
    expect_tensor(arrived->grad, guarded(scalar(3)));
}

EXAMPLE(move, "the model is never in memory twice") {
    KnModule *model = box();
    KnScope scope = kn_scope_open();
    for (int i = 0; i < 4; i++)
        kn_register_parameter(model, kn_scope_format("%d", i),
                              large("a parameter", KN_SHAPE(8000)));
    kn_scope_close(scope);
    int64_t before = begin_peak();
    kn_to(model, KN_GUARDED);
    expect_bytes("the most that was live beside the model", peak_above(before), 8000);
}

SEEDED(move, "any layout arrives row-major, and what is there already stays as it is") {
    KnModule *model = box();
    KnTensor *values = shown("weight", draw_tensor(.shape = draw_shape_or_empty(0, 3)));
    KnTensor *weight = kn_register_parameter(model, "weight", kn_alias(values));
    bool frozen = draw_bool();
    kn_set_requires_grad(weight, !frozen);
    KnDevice device = draw_bool() ? KN_CPU : KN_GUARDED;
    given("it moves from the %s device to the %s device", kn_device_name(values->device),
          kn_device_name(device));
    hint("move-keeps-layout");
    kn_to(model, device);
    expect_tensor(weight, kn_raw_to(values, device));
    expect(device == values->device || is_row_major(weight), "the strides are not row-major");
    hint(NULL);
    expect(device != values->device || weight->storage == values->storage, "it was copied");
    expect_bool(weight->requires_grad, !frozen);
    emit("weight", weight);
}
