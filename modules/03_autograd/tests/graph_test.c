#include "probes.h"

static void unused_rule(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    (void)node, (void)grad, (void)grads;
}

// modes

EXAMPLE(modes, "recording starts on, and switching it returns what it was") {
    expect_bool(kn_is_grad_enabled(), true);
    hint("returns-new-mode");
    expect_bool(kn_set_grad_enabled(false), true);
    expect_bool(kn_is_grad_enabled(), false);
    expect_bool(kn_set_grad_enabled(false), false);
    expect_bool(kn_set_grad_enabled(true), false);
}

static void expect_recording_on(void) {
    given("recording is off on the main thread, and this is a new thread");
    expect_bool(kn_is_grad_enabled(), true);
}

EXAMPLE(modes, "each thread has its own switch") {
    kn_set_grad_enabled(false);
    hint("shared-switch");
    run_on_small_stack(expect_recording_on);
}

EXAMPLE(modes, "a tensor can be made a leaf, and frozen again") {
    KnTensor *t = scalar(1);
    expect(kn_set_requires_grad(t, true) == t, "kn_set_requires_grad should return its argument");
    expect_bool(t->requires_grad, true);
    expect_bool(kn_set_requires_grad(t, false)->requires_grad, false);
    expect_bool(kn_set_requires_grad(ints(KN_SCALAR, 1), false)->requires_grad, false);
}

EXAMPLE(modes, "only a float32 tensor with no node can become a leaf") {
    expect_failure(kn_set_requires_grad(ints(KN_SCALAR, 1), true), "");
    KnTensor *result_of_an_op = leaf(scalar(1));
    result_of_an_op->node = kn_retain(kn_object_new(sizeof(KnNode), NULL));
    result_of_an_op->node->name = "probe";
    expect_failure(kn_set_requires_grad(result_of_an_op, true), "");
    expect_failure(kn_set_requires_grad(result_of_an_op, false), "");
}

SEEDED(modes, "a gradient is needed only with recording on, and never by a detached view") {
    KnTensor *t = shown("t", draw_tensor(.shape = draw_shape_or_empty(0, 3)));
    bool enabled = draw_bool(), required = t->requires_grad = draw_bool();
    given("recording is %s, t->requires_grad is %d", enabled ? "on" : "off", required);
    kn_set_grad_enabled(enabled);
    expect_bool(kn_needs_grad(t), enabled && required);
    expect_bool(kn_needs_grad(NULL), false);
    KnTensor *detached = emit("detached", kn_detach(t));
    expect_tensor(detached, t);
    expect(detached->storage == t->storage, "the detached tensor is a copy, not a view");
    expect_bool(detached->requires_grad, false);
    expect_bool(t->requires_grad, required);
}

// record

static KnTensor *recorded(KnTensors inputs, KnTensors saved) {
    KnTensor *out = counting(KN_SHAPE(2));
    expect(kn_record(out, (KnRecord){"probe", unused_rule, inputs, .saved = saved}) == out,
           "kn_record should return `out`");
    return out;
}

EXAMPLE(record, "an op on a leaf gets a node with an edge to it") {
    KnTensor *x = leaf(counting(KN_SHAPE(2))), *constant = scalar(5);
    given("the inputs are a leaf x, a constant, and NULL");
    KnTensor *out = recorded(KN_TENSORS(x, constant, NULL), NOTHING_SAVED);
    expect(out->node && out->requires_grad, "`out` should have a node and require a gradient");
    const KnNode *node = out->node;
    expect_text(node->name, "probe");
    expect(node->backward == unused_rule, "the node does not have the record's rule");
    expect_int(node->n_inputs, 3);
    expect(node->inputs[0].leaf == x && !node->inputs[0].node, "edge 0 should lead to the leaf x");
    expect_shape(node->inputs[0].shape, x->shape);
    expect_bool(kn_input_needs_grad(node, 0), true);
    expect_bool(kn_input_needs_grad(node, 1), false);
    expect_bool(kn_input_needs_grad(node, 2), false);
}

EXAMPLE(record, "nothing is recorded for constants, or with recording off") {
    expect(!recorded(KN_TENSORS(scalar(1)), NOTHING_SAVED)->node, "an op on a constant has a node");
    kn_set_grad_enabled(false);
    hint("records-when-off");
    KnTensor *out = recorded(KN_TENSORS(leaf(scalar(1))), NOTHING_SAVED);
    expect(!out->node && !out->requires_grad, "recording is off, but the op was recorded");
}

EXAMPLE(record, "an edge to an op's result holds its node, not its elements") {
    KnScope scope = kn_scope_open();
    KnTensor *x = leaf(counting(KN_SHAPE(2)));
    KnTensor *middle = recorded(KN_TENSORS(x), NOTHING_SAVED);
    KnTensor *out = recorded(KN_TENSORS(middle), NOTHING_SAVED);
    given("x -> middle -> out, with nothing saved");
    hint("edge-holds-tensor");
    expect(out->node->inputs[0].node == middle->node && !out->node->inputs[0].leaf,
           "out's edge should have middle's node, and no leaf");
    expect_int(kn_references(middle), 1);
    hint("edge-not-retained");
    kn_scope_return(scope, out);
    given("then x and middle leave their scope");
    expect_tensor(out->node->inputs[0].node->inputs[0].leaf, counting(KN_SHAPE(2)));
}

EXAMPLE(record, "a node has its own copy of the args, and retains the context") {
    KnScope scope = kn_scope_open();
    int64_t settings[] = {7, 8};
    KnTensor *context = scalar(3), *out = scalar(0);
    kn_record(out, (KnRecord){"probe", unused_rule, KN_TENSORS(leaf(scalar(1))),
                              .args = KN_ARGS(settings), .context = context});
    kn_scope_return(scope, out);
    settings[1] = 0;
    given("the args were {7, 8}; the op has since returned, and its variable is gone");
    hint("args-not-copied");
    const int64_t *args = out->node->args;
    expect(args, "node->args is NULL");
    expect_int(args[1], 8);
    hint(NULL);
    expect_tensor(out->node->context, scalar(3));
}

EXAMPLE(record, "an op can save its own output without leaking") {
    KnTensor *out = counting(KN_SHAPE(2));
    kn_record(out, (KnRecord){"probe", unused_rule, KN_TENSORS(leaf(scalar(1))),
                              .saved = KN_TENSORS(NULL, out)});
    expect(!kn_saved(out->node, 0), "a NULL entry should come back as NULL");
    expect_tensor(kn_saved(out->node, 1), out);
    hint("saved-output-cycle");
}

EXAMPLE(record, "the first saved tensor is refused too, once it is released") {
    KnTensor *x = leaf(scalar(1)), *out = recorded(KN_TENSORS(x), KN_TENSORS(x));
    kn_release_saved(out->node);
    expect_failure(kn_saved(out->node, 0), "probe");
}

EXAMPLE(record, "a saved tensor that was written or released is refused") {
    KnTensor *x = leaf(writable(counting(KN_SHAPE(2))));
    kn_launch_fill(x, 1);
    KnTensor *out = recorded(KN_TENSORS(x), KN_TENSORS(x, scalar(2)));
    expect_tensor(kn_saved(out->node, 0), x);
    kn_launch_fill(x, 9);
    given("saved tensor 0 is overwritten after the op");
    hint("stale-saved-tensor");
    expect_failure(kn_saved(out->node, 0), "probe");
    hint(NULL);
    expect_tensor(kn_saved(out->node, 1), scalar(2));
    kn_release_saved(out->node);
    given("then kn_release_saved is called");
    expect_failure(kn_saved(out->node, 1), "probe");
}

SEEDED(record, "any inputs are recorded, and saved tensors live until they are released") {
    KnTensor *inputs[12] = {scalar(0)};
    int count = draw_int(1, 12);
    for (int i = 0; i < count; i++) {
        inputs[i] = draw_tensor(.shape = draw_shape(0, 2));
        inputs[i]->requires_grad = i == count / 2 || draw_bool();
    }
    given("%d inputs, all saved", count);
    int unsaved = kn_references(inputs[0]->storage);
    KnScope scope = kn_scope_open();
    KnTensor *out =
        kn_scope_return(scope, recorded((KnTensors){count, inputs}, (KnTensors){count, inputs}));
    for (int i = 0; i < count; i++) {
        expect_bool(kn_input_needs_grad(out->node, i), inputs[i]->requires_grad);
        expect_shape(out->node->inputs[i].shape, inputs[i]->shape);
        expect_tensor(emit("saved", kn_saved(out->node, i)), inputs[i]);
    }
    for (int calls = draw_int(0, 2); calls > 0; calls--) {
        kn_release_saved(out->node);
        expect_int(out->node->n_saved, 0);
        expect(kn_references(inputs[0]->storage) == unsaved, "a saved tensor was not released");
    }
}
