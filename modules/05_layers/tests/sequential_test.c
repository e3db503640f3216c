#include "samples.h"

static KnTensor *doubled(KnTensor *x) {
    return kn_mul_scalar(x, 2);
}

static KnTensor *plus_one(KnTensor *x) {
    return kn_add_scalar(x, 1);
}

// plain_layers

EXAMPLE(plain_layers, "an activation layer applies its own op") {
    KnModule *relu = kn_activation_new(kn_relu), *negate = kn_activation_new(kn_neg);
    KnTensor *x = shown("x", floats(KN_SHAPE(2), -1, 2));
    expect_text(relu->type, "Activation");
    expect_bool(((KnActivationLayer *)relu)->op == kn_relu, true);
    expect_tensor(kn_forward(relu, x), floats(KN_SHAPE(2), 0, 2));
    expect_tensor(kn_forward(negate, x), floats(KN_SHAPE(2), 1, -2));
}

EXAMPLE(plain_layers, "flatten keeps the batch, and passes gradients back") {
    KnModule *flatten = kn_flatten_new();
    KnTensor *x = leaf(shown("x", counting(KN_SHAPE(2, 2, 3))));
    expect_text(flatten->type, "Flatten");
    KnTensor *out = kn_forward(flatten, x);
    expect_tensor(out, counting(KN_SHAPE(2, 6)));
    expect(out->storage == x->storage, "the result is a copy; it should be a view of x");
    hint("flatten-cuts-graph");
    backward_from(out, counting(KN_SHAPE(2, 6)));
    expect_tensor(gradient_of(x), x);
}

EXAMPLE(plain_layers, "an activation needs an op, and flatten two dimensions") {
    KnModule *flatten = kn_flatten_new();
    expect_shape(kn_forward(flatten, counting(KN_SHAPE(0, 2, 3)))->shape, KN_SHAPE(0, 6));
    expect_failure(kn_activation_new(NULL), "");
    expect_failure(kn_forward(flatten, counting(KN_SHAPE(7))), "(7");
    expect_failure(kn_forward(flatten, scalar(1)), "");
}

SEEDED(plain_layers, "flatten keeps the row-major order, for any layout and dtype") {
    KnShape shape = draw_shape_or_empty(2, 3);
    KnDType dtype = draw_bool() ? KN_FLOAT32 : KN_UINT8;
    KnTensor *x = shown("x", draw_tensor(.shape = shape, .dtype = dtype, .low = 0, .high = 99));
    KnShape flat = KN_SHAPE(shape.size[0], shape.size[1] * (shape.ndim == 3 ? shape.size[2] : 1));
    KnTensor *out = emit("out", kn_forward(kn_flatten_new(), x));
    expect_tensor(out, assign(filled(flat, dtype, 0), x));
}

// sequential

EXAMPLE(sequential, "the children are numbered, and run in order") {
    KnModule *chain =
        kn_sequential_new(KN_MODULES(kn_activation_new(plus_one), kn_activation_new(doubled)));
    KnTensor *x = shown("x", floats(KN_SHAPE(2), 1, 2));
    given("the chain adds 1 and then doubles");
    expect_text(chain->type, "Sequential");
    expect_text(names_in(chain->children), "0, 1");
    expect_tensor(kn_forward(chain, x), floats(KN_SHAPE(2), 4, 6));
    KnModule *empty_chain = kn_sequential_new((KnModules){0});
    expect_bool(kn_forward(empty_chain, x) == x, true);
}

EXAMPLE(sequential, "a child can be replaced, and another added") {
    KnModule *chain =
        kn_sequential_new(KN_MODULES(kn_activation_new(plus_one), kn_activation_new(doubled)));
    kn_register_module(chain, "0", kn_activation_new(kn_neg));
    kn_register_module(chain, "last", kn_activation_new(plus_one));
    given("the chain was made to add 1 and double");
    given("then \"0\" was replaced by negation, and a child \"last\" that adds 1 was registered");
    hint("parameter-remembered");
    expect_tensor(kn_forward(chain, scalar(5)), scalar(-9));
}

static KnTensor *note_extras(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)self;
    int *calls_with_all_extras = extras.cache;
    if (calls_with_all_extras && extras.positions && extras.mask)
        ++*calls_with_all_extras;
    return x;
}

EXAMPLE(sequential, "every child gets the extras, and may return its input") {
    KnModule *witness = kn_module_new(sizeof *witness, "Witness", note_extras, NULL);
    KnModule *inner = kn_sequential_new(KN_MODULES(kn_activation_new(doubled), witness));
    KnModule *chain = kn_sequential_new(KN_MODULES(witness, inner, witness));
    given("a layer that looks at its extras and returns x stands three times in nested chains");
    int calls_with_all_extras = 0;
    KnExtras extras = {ints(KN_SCALAR, 0), bools(KN_SCALAR, 1), &calls_with_all_extras};
    expect_tensor(kn_forward_with(chain, scalar(5), extras), scalar(10));
    hint("extras-dropped");
    expect_int(calls_with_all_extras, 3);
}

EXAMPLE(sequential, "no more than two results are alive at once") {
    KnModule *step = kn_activation_new(plus_one);
    KnModule *chain = kn_sequential_new(KN_MODULES(step, step, step, step, step));
    KnTensor *x = large("x", KN_SHAPE(8000));
    given("it passes through five layers that each add 1");
    hint("results-pile-up");
    int64_t before = begin_peak();
    kn_forward(chain, x);
    expect_bytes("the most that was live", peak_above(before), 16000);
}

// The largest of each row. It notes the first element that it was given.
static KnTensor *row_maxima(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)self;
    *(double *)extras.cache = get(x, 0);
    return kn_amax(x, KN_DIMS(-1), true);
}

EXAMPLE(sequential, "a ReLU, and no other activation, waits for a child that picks the largest") {
    KnModule *pool = kn_module_new(sizeof *pool, "RowMaxima", row_maxima, NULL);
    KnModule *relu = kn_activation_new(kn_relu), *negate = kn_activation_new(kn_neg);
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 2), -3, -1, 2, -4));
    double first_seen = NAN;
    KnExtras extras = {.cache = &first_seen};
    given("the chain is a ReLU and then each row's largest, at first without picks_largest");
    kn_forward_with(kn_sequential_new(KN_MODULES(relu, pool)), x, extras);
    expect_number(first_seen, 0);
    pool->picks_largest = true;
    hint("relu-does-not-wait");
    KnTensor *out = kn_forward_with(kn_sequential_new(KN_MODULES(relu, pool)), x, extras);
    expect_tensor(out, floats(KN_SHAPE(2, 1), 0, 2));
    expect_number(first_seen, -3);
    given("then the chain is negation, each row's largest, and a ReLU");
    hint("other-ops-wait");
    out = kn_forward_with(kn_sequential_new(KN_MODULES(negate, pool, relu)), x, extras);
    expect_tensor(out, floats(KN_SHAPE(2, 1), 3, 4));
}

EXAMPLE(sequential, "a ReLU waits wherever it stands in the chain") {
    KnModule *pool = kn_module_new(sizeof *pool, "RowMaxima", row_maxima, NULL);
    pool->picks_largest = true;
    KnModule *relu = kn_activation_new(kn_relu), *negate = kn_activation_new(kn_neg);
    KnTensor *x = shown("x", floats(KN_SHAPE(1, 2), 3, -1));
    double first_seen = NAN;
    given("the chain is negation, a ReLU, and each row's largest");
    hint("relu-does-not-wait");
    KnModule *chain = kn_sequential_new(KN_MODULES(negate, relu, pool));
    expect_tensor(kn_forward_with(chain, x, (KnExtras){.cache = &first_seen}),
                  floats(KN_SHAPE(1, 1), 1));
    expect_number(first_seen, -3);
}

TORCH(sequential, "network", "a small network and its gradients match PyTorch") {
    KnModule *model = kn_sequential_new(KN_MODULES(
        kn_flatten_new(), kn_linear_new(4, 3, true), kn_layer_norm_new(3, (KnNormOptions){0}),
        kn_activation_new(kn_tanh), kn_dropout_new(0.5F), kn_linear_new(3, 2, false)));
    given("flatten, linear, layer norm, tanh, dropout and linear, after kn_eval");
    const KnDict *named = kn_named_parameters(kn_to(kn_eval(model), test_device()));
    expect_text(names_in(named), torch_text("out_names"));
    for (int i = 0; i < named->count; i++)
        kn_copy(named->entries[i].value, torch_input(named->entries[i].name));
    expect_torch_gradients(kn_forward(model, torch_leaf("x")));
    for (int i = 0; i < named->count; i++) {
        const char *field = kn_scope_format("grad_%s", named->entries[i].name);
        check_tensor(SITE(field), gradient_of(named->entries[i].value), torch_tensor(field), CLOSE);
    }
}

SEEDED(sequential, "a chain of any length is its children applied one after another") {
    enum { LONGEST = 12 };
    KnModule *choices[] = {kn_activation_new(plus_one), kn_activation_new(doubled)};
    KnModule *children[LONGEST];
    int count = case_number() % 10 == 9 ? LONGEST : draw_int(0, 3);
    double start = draw_int(-9, 9), value = start;
    const char *steps = "";
    for (int i = 0; i < count; i++) {
        bool doubles = draw_bool();
        children[i] = choices[doubles];
        value = doubles ? 2 * value : value + 1;
        steps = kn_scope_format("%s, %s", steps, doubles ? "double" : "add 1");
    }
    given("start from %g%s", start, steps);
    KnModule *chain = kn_sequential_new((KnModules){count, children});
    expect_int(chain->children->count, count);
    for (int i = 0; i < count; i++)
        expect_text(chain->children->entries[i].name, kn_scope_format("%d", i));
    KnTensor *out = emit("out", kn_forward(chain, scalar(start)));
    expect_tensor(out, scalar(value));
}
