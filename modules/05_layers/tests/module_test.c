#include "samples.h"

// module

typedef struct {
    KnModule module;
    char *label;
    int *destroyed;
    KnExtras seen;
} Custom;

static void destroy_custom(void *object) {
    Custom *custom = object;
    expect_int(custom->module.parameters->count, 0);
    kn_free(custom->label);
    ++*custom->destroyed;
}

// 2x + 1, by way of a temporary.
static KnTensor *custom_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    ((Custom *)self)->seen = extras;
    return kn_add_scalar(kn_mul_scalar(x, 2), 1);
}

static KnTensor *unchanged(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)self, (void)extras;
    return x;
}

EXAMPLE(module, "a new module is in training mode, with three empty dicts") {
    Custom *custom = kn_module_new(sizeof *custom, "Custom", custom_forward, NULL);
    const KnModule *module = &custom->module;
    expect_text(module->type, "Custom");
    expect(module->forward == custom_forward, "`forward` is not the function that was passed");
    expect_bool(module->training, true);
    expect_text(names_in(module->parameters), "");
    expect_text(names_in(module->buffers), "");
    expect_text(names_in(module->children), "");
    expect(module->parameters != module->buffers && module->buffers != module->children &&
               module->children != module->parameters,
           "two of the dicts are the same one");
    expect(!custom->label && !custom->seen.cache, "the fields after the KnModule are not zeros");
}

EXAMPLE(module, "a module outlives the scope that made it, and its destructor runs once") {
    int destructor_runs = 0;
    KnScope outer = kn_scope_open(), inner = kn_scope_open();
    Custom *custom = kn_module_new(sizeof *custom, "Custom", NULL, destroy_custom);
    custom->label = kn_strdup("mine");
    custom->destroyed = &destructor_runs;
    given("a module with a destructor of its own is returned from its scope, and later freed");
    hint("module-ownership");
    kn_scope_return(inner, custom);
    expect_int(custom->module.parameters->count + custom->module.buffers->count, 0);
    expect_int(custom->module.children->count, 0);
    expect_int(destructor_runs, 0);
    kn_scope_close(outer);
    expect_int(destructor_runs, 1);
}

EXAMPLE(module, "forward runs the module's function, with the extras or with none") {
    Custom *custom = kn_module_new(sizeof *custom, "Custom", custom_forward, NULL);
    KnTensor *x = shown("x", floats(KN_SHAPE(2), 1, 2));
    given("the module computes 2x + 1");
    KnExtras extras = {ints(KN_SHAPE(1), 7), bools(KN_SHAPE(1), 1), custom};
    expect_tensor(kn_forward_with(&custom->module, x, extras), floats(KN_SHAPE(2), 3, 5));
    expect(memcmp(&custom->seen, &extras, sizeof extras) == 0, "the extras did not arrive whole");
    expect_tensor(kn_forward(&custom->module, x), floats(KN_SHAPE(2), 3, 5));
    expect(!custom->seen.positions && !custom->seen.mask && !custom->seen.cache,
           "kn_forward should pass extras that are all NULL");
}

EXAMPLE(module, "forward frees the temporaries") {
    KnModule *module = kn_module_new(sizeof(Custom), "Custom", custom_forward, NULL);
    KnTensor *x = large("x", KN_SHAPE(8000));
    given("the module computes 2x, and then 2x + 1");
    hint("forward-without-scope");
    int64_t before = live_bytes();
    kn_forward(module, x);
    kn_forward_with(module, x, (KnExtras){0});
    expect_bytes("live after one kn_forward and one kn_forward_with", live_bytes() - before, 16000);
}

EXAMPLE(module, "a struct that is too small, or a missing forward function, fails") {
    expect_failure(kn_module_new(sizeof(KnModule) - 1, "Small", NULL, NULL), "");
    expect_failure(kn_forward(box(), scalar(1)), "Box");
}

SEEDED(module, "the result of forward is the caller's, with its graph, even if it is x") {
    bool identity = draw_bool();
    KnModule *module =
        kn_module_new(sizeof(Custom), "Custom", identity ? unchanged : custom_forward, NULL);
    given("the module returns %s", identity ? "x itself" : "2x + 1");
    KnTensor *x = leaf(shown("x", draw_tensor(.shape = draw_shape(0, 2))));
    KnTensor *out = emit("out", kn_forward(module, x));
    backward_from(out, filled(x->shape, KN_FLOAT32, 1));
    expect_tensor(gradient_of(x), filled(x->shape, KN_FLOAT32, identity ? 1 : 2));
}

// register

EXAMPLE(register, "each kind goes in its own dict, and only parameters require gradients") {
    KnModule *module = box(), *child = box();
    KnTensor *weight = scalar(1), *mean = scalar(2), *steps = ints(KN_SCALAR, 3);
    child->training = false;
    given("the parameter weight, the buffers mean and steps (int64), and the child inner");
    expect(kn_register_parameter(module, "weight", weight) == weight &&
               kn_register_buffer(module, "mean", mean) == mean &&
               kn_register_buffer(module, "steps", steps) == steps &&
               kn_register_module(module, "inner", child) == child,
           "each function should return the value that it was given");
    expect_text(names_in(module->parameters), "weight");
    expect_text(names_in(module->buffers), "mean, steps");
    expect_text(names_in(module->children), "inner");
    expect_bool(child->training, false);
    hint("parameter-not-leaf");
    expect_bool(weight->requires_grad, true);
    expect_bool(mean->requires_grad, false);
}

EXAMPLE(register, "a name must be plain, and mean one thing") {
    KnModule *module = box();
    KnTensor *t = scalar(1);
    kn_register_parameter(module, "weight", scalar(1));
    kn_register_buffer(module, "mean", scalar(1));
    kn_register_module(module, "inner", box());
    given("the module has the parameter weight, the buffer mean and the child inner");
    expect_failure(kn_register_parameter(module, "a.b", t), "a.b");
    expect_failure(kn_register_buffer(module, "a.b", t), "a.b");
    expect_failure(kn_register_module(module, "a.b", box()), "a.b");
    expect_failure(kn_register_parameter(module, "", t), "");
    expect_failure(kn_register_parameter(module, "mean", t), "mean");
    expect_failure(kn_register_parameter(module, "inner", t), "inner");
    expect_failure(kn_register_buffer(module, "weight", t), "weight");
    expect_failure(kn_register_buffer(module, "inner", t), "inner");
    expect_failure(kn_register_module(module, "weight", box()), "weight");
    expect_failure(kn_register_module(module, "mean", box()), "mean");
}

EXAMPLE(register, "a value is not NULL, and a parameter is a float32 leaf") {
    KnModule *module = box();
    expect_failure(kn_register_parameter(module, "absent", NULL), "absent");
    expect_failure(kn_register_buffer(module, "absent", NULL), "absent");
    expect_failure(kn_register_module(module, "absent", NULL), "absent");
    expect_failure(kn_register_parameter(module, "steps", ints(KN_SCALAR, 1)), "");
    expect_failure(kn_register_parameter(module, "result", kn_neg(leaf(scalar(1)))), "");
}

EXAMPLE(register, "a module cannot hold its own parent, even as an only child") {
    KnModule *parent = box(), *child = kn_register_module(parent, "child", box());
    expect_failure(kn_register_module(child, "loop", parent), "");
}

EXAMPLE(register, "a module may have two parents, but cannot be below itself") {
    KnModule *top = box(), *middle = box(), *bottom = box();
    given("top holds middle, which holds bottom");
    kn_register_module(top, "middle", middle);
    kn_register_module(middle, "other", box());
    kn_register_module(middle, "bottom", bottom);
    kn_register_module(top, "again", bottom);
    expect_failure(kn_register_module(top, "loop", top), "");
    expect_failure(kn_register_module(bottom, "loop", top), "");
    top = bottom = box();
    for (int level = 0; level < 4; level++) {
        kn_register_module(bottom, "other", box());
        bottom = kn_register_module(bottom, "next", box());
    }
    forget_given();
    given("bottom is top's next.next.next.next, and has no other parent");
    hint("cycle-check-shallow");
    expect_failure(kn_register_module(bottom, "loop", top), "");
}

static void *register_drawn(KnModule *module, int kind, const char *name) {
    if (kind == 2)
        return kn_register_module(module, name, box());
    return (kind == 0 ? kn_register_parameter : kn_register_buffer)(module, name, scalar(0));
}

SEEDED(register, "a module keeps its values alive, and a new value takes the old one's place") {
    static const char *const kinds[] = {"parameters", "buffers", "children"};
    KnModule *module = box();
    int kind = draw_int(0, 2), count = draw_int(1, 4), replaced = draw_int(0, count - 1);
    const KnDict *dict = (KnDict *[]){module->parameters, module->buffers, module->children}[kind];
    given("%d %s are registered, and then number %d is replaced", count, kinds[kind], replaced);
    KnScope scope = kn_scope_open();
    for (int i = 0; i < count; i++)
        register_drawn(module, kind, kn_scope_format("n%d", i));
    void *value = register_drawn(module, kind, kn_scope_format("n%d", replaced));
    kn_scope_close(scope);
    expect_int(dict->count, count);
    expect(dict->entries[replaced].value == value, "the new value is not in the old one's place");
    expect_int(kn_references(value), 1);
    emit_number("count", dict->count);
}

// lookup

EXAMPLE(lookup, "a path leads through children to a parameter, a buffer or a module") {
    KnModule *model = box(), *blocks = kn_register_module(model, "blocks", box());
    KnModule *first = kn_register_module(blocks, "0", box());
    KnTensor *gain = kn_register_parameter(model, "gain", scalar(1));
    KnTensor *weight = kn_register_parameter(first, "weight", scalar(2));
    KnTensor *mean = kn_register_buffer(first, "mean", scalar(3));
    given("the model has gain, blocks.0.weight and the buffer blocks.0.mean");
    expect_bool(kn_get_parameter(model, "gain") == gain, true);
    expect_bool(kn_get_submodule(model, "blocks") == blocks, true);
    expect_bool(kn_get_submodule(model, "blocks.0") == first, true);
    expect_bool(kn_get_parameter(model, "blocks.0.weight") == weight, true);
    expect_bool(kn_get_buffer(model, "blocks.0.mean") == mean, true);
}

EXAMPLE(lookup, "a path that leads to nothing of that kind fails") {
    KnModule *model = box(), *inner = kn_register_module(model, "inner", box());
    kn_register_parameter(inner, "weight", scalar(1));
    kn_register_buffer(inner, "mean", scalar(1));
    given("the model has the parameter inner.weight and the buffer inner.mean");
    expect_failure(kn_get_parameter(model, "weight"), "weight");
    expect_failure(kn_get_parameter(model, "inner.bias"), "inner.bias");
    expect_failure(kn_get_parameter(model, "outer.weight"), "outer.weight");
    expect_failure(kn_get_parameter(model, "inner.mean"), "inner.mean");
    expect_failure(kn_get_buffer(model, "inner.weight"), "inner.weight");
    expect_failure(kn_get_submodule(model, "inner.weight"), "inner.weight");
    expect_failure(kn_get_submodule(model, "inner."), "inner.");
    expect_failure(kn_get_parameter(model, "inner.weight.x"), "inner.weight.x");
    hint("prefix-matches");
    expect_failure(kn_get_parameter(model, "inner.weigh"), "inner.weigh");
    expect_failure(kn_get_parameter(model, "inner.weights"), "inner.weights");
    expect_failure(kn_get_parameter(model, "inn.weight"), "inn.weight");
    expect_failure(kn_get_parameter(model, "inners.weight"), "inners.weight");
    expect_failure(kn_get_submodule(model, "inn"), "inn");
}

SEEDED(lookup, "each step of a path is a whole name, of any length") {
    KnModule *model = box(), *module = model;
    const char *path = "";
    for (int depth = draw_int(1, 3); depth > 0; depth--) {
        const char *name = kn_scope_format("%0*d", case_number() == 39 ? 300 : 1, draw_int(1, 9));
        kn_register_module(module, kn_scope_format("%s0", name), box());
        module = kn_register_module(module, name, box());
        path = kn_scope_format("%s%s.", path, name);
    }
    KnTensor *weight = kn_register_parameter(module, "weight", scalar(draw_int(0, 99)));
    path = kn_scope_format("%sweight", path);
    given("path = \"%s\"; each module on it has an elder sibling with a 0 added to its name", path);
    hint("prefix-matches");
    expect_bool(kn_get_parameter(model, path) == weight, true);
    emit("weight", kn_get_parameter(model, path));
}
