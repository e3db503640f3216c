#include "probes.h"

// unbroadcast

EXAMPLE(unbroadcast, "a row that was used twice gets the sum of both gradients") {
    KnTensor *grad = shown("grad", counting(KN_SHAPE(2, 3)));
    expect_tensor(kn_unbroadcast(grad, KN_SHAPE(3)), floats(KN_SHAPE(3), 3, 5, 7));
    expect(kn_unbroadcast(grad, KN_SHAPE(2, 3)) == grad, "with nothing to undo, return `grad`");
}

EXAMPLE(unbroadcast, "a dimension of size 1 is summed too, and stays") {
    KnTensor *grad = shown("grad", counting(KN_SHAPE(2, 3)));
    hint("only-leading-dims");
    expect_tensor(kn_unbroadcast(grad, KN_SHAPE(2, 1)), floats(KN_SHAPE(2, 1), 3, 12));
}

EXAMPLE(unbroadcast, "a shape that does not expand to the gradient's fails") {
    KnTensor *grad = shown("grad", counting(KN_SHAPE(2, 3)));
    expect_failure(kn_unbroadcast(grad, KN_SHAPE(3, 2)), "");
    expect_failure(kn_unbroadcast(grad, KN_SHAPE(1, 2, 3)), "");
    expect_failure(kn_unbroadcast(counting(KN_SHAPE(2, 1)), KN_SHAPE(2, 3)), "");
}

TORCH(unbroadcast, "unbroadcast", "unbroadcasting matches PyTorch's sum_to_size") {
    KnTensor *grad = torch_input("grad");
    expect_torch(kn_unbroadcast(grad, torch_shape("shape")), "out");
}

EXAMPLE(unbroadcast, "a gradient may have KN_MAX_DIMS dimensions") {
    KnTensor *grad = shown("grad", counting(widest_shape()));
    expect_tensor(kn_unbroadcast(grad, KN_SHAPE(3)), floats(KN_SHAPE(3), 3, 5, 7));
}

EXAMPLE(unbroadcast, "only the sizes before ndim count") {
    KnTensor *grad = shown("grad", counting(KN_SHAPE(2, 3)));
    given("shape = (3), with a 1 left over behind it, as kn_raw_select may leave");
    expect_tensor(kn_unbroadcast(grad, (KnShape){.ndim = 1, .size = {3, 1}}),
                  floats(KN_SHAPE(3), 3, 5, 7));
}

SEEDED(unbroadcast, "each element gets the gradients of all its repeats") {
    KnTensor *grad = shown("grad", draw_tensor(.shape = draw_shape_or_empty(0, 4)));
    KnShape shape = draw_narrower(grad->shape);
    given("shape = %s", kn_shape_text(shape).text);
    KnTensor *want = filled(shape, KN_FLOAT32, 0);
    const KnTensor *repeats = kn_raw_expand(want, grad->shape);
    for (int64_t i = 0; i < elements(grad->shape); i++)
        set(want, position_of(repeats, i), get(repeats, i) + get(grad, i));
    expect_tensor(emit("sum", kn_unbroadcast(grad, shape)), want);
}

// accumulate

// Out of the scope in which it was made, so that it and its storage have one reference each.
static KnTensor *unshared(KnScope scope, KnTensor *t) {
    return kn_scope_return(scope, t);
}

EXAMPLE(accumulate, "gradients add up") {
    KnTensor *x = scalar(0);
    kn_accumulate(&x->grad, shown("first", floats(KN_SHAPE(2), 1, 2)));
    hint("gradient-aliased");
    expect(x->grad && kn_references(x->grad->storage) == 1,
           "the total shares its storage with the first gradient, which others can still see");
    hint(NULL);
    const KnStorage *storage = x->grad->storage;
    kn_accumulate(&x->grad, shown("second", floats(KN_SHAPE(2), 10, 20)));
    suspect("gradient-overwritten", floats(KN_SHAPE(2), 10, 20));
    expect_tensor(x->grad, floats(KN_SHAPE(2), 11, 22));
    expect(x->grad->storage == storage, "the second gradient should be added in place");
}

EXAMPLE(accumulate, "a first gradient that nobody else can see is adopted") {
    KnScope scope = kn_scope_open();
    KnTensor *grad = unshared(scope, counting(KN_SHAPE(3))), *x = scalar(0);
    kn_accumulate(&x->grad, grad);
    expect(x->grad && x->grad->storage == grad->storage, "the gradient was copied");
}

EXAMPLE(accumulate, "an unshared gradient is still copied if it is transposed") {
    KnTensor *values = counting(KN_SHAPE(2, 3)), *x = scalar(0);
    KnScope scope = kn_scope_open();
    kn_accumulate(&x->grad, shown("grad", unshared(scope, column_major(values))));
    expect_tensor(x->grad, values);
    expect(is_row_major(x->grad), "the total is not row-major");
}

SEEDED(accumulate, "the total is row-major, unshared and the sum, whatever is added") {
    KnShape shape = draw_shape_or_empty(0, 3);
    KnTensor *x = scalar(0), *want = filled(shape, KN_FLOAT32, 0);
    for (int n = draw_int(1, 3); n > 0; n--) {
        KnScope scope = kn_scope_open();
        KnTensor *grad = unshared(scope, writable(shown("grad", draw_tensor(.shape = shape))));
        int sharing = draw_int(0, 2);
        void *held = sharing ? kn_scope_keep(sharing == 1 ? (void *)grad : grad->storage) : NULL;
        given("  %s", !held ? "unshared" : sharing == 1 ? "with 2 references" : "storage shared");
        for (int64_t i = 0; i < elements(shape); i++)
            set(want, i, get(want, i) + get(grad, i));
        kn_accumulate(&x->grad, grad);
        expect_tensor(x->grad, want);
        expect(!held || x->grad->storage != grad->storage, "a shared gradient was adopted");
        expect(is_row_major(x->grad) && (size_t)elements(shape) * 4 == x->grad->storage->bytes,
               "the total is not row-major on a storage of its own size");
    }
    emit("total", x->grad);
}

// recycle

EXAMPLE(recycle, "a tensor that nobody else can see is used again") {
    KnScope scope = kn_scope_open();
    KnTensor *saved = unshared(scope, counting(KN_SHAPE(3)));
    expect(kn_recycle(saved) == saved, "the result should be `saved` itself");
}

EXAMPLE(recycle, "an alias is not, since the tensor that it views is still in use") {
    KnTensor *x = counting(KN_SHAPE(3));
    hint("recycled-while-shared");
    expect(kn_recycle(kn_alias(x))->storage != x->storage, "the result is on x's storage");
}

SEEDED(recycle, "the result is row-major, and is new unless the tensor is unshared") {
    KnScope scope = kn_scope_open();
    KnTensor *saved =
        unshared(scope, writable(shown("saved", draw_tensor(.shape = draw_shape(0, 3)))));
    int sharing = draw_int(0, 2);
    if (sharing)
        kn_scope_keep(sharing == 1 ? (void *)saved : saved->storage);
    given("%s", !sharing ? "unshared" : sharing == 1 ? "with 2 references" : "storage shared");
    bool fills = (size_t)elements(saved->shape) * 4 == saved->storage->bytes;
    bool reusable = !sharing && fills && is_row_major(saved);
    KnTensor *room = kn_recycle(saved);
    expect_shape(room->shape, saved->shape);
    expect(is_row_major(room) && room->device == saved->device,
           "the result is not row-major on the tensor's device");
    expect_bool(room->storage == saved->storage, reusable);
    emit("reused", scalar(room == saved));
}

// backward

EXAMPLE(backward, "the chain rule multiplies along a path") {
    KnTensor *x = leaf(scalar(1));
    given("y = 2 x,  loss = 3 y");
    KnTensor *y = weighted(2, KN_TENSORS(x));
    kn_backward(weighted(3, KN_TENSORS(y)));
    expect_tensor(x->grad, scalar(6));
    expect(!y->grad, "y is not a leaf, so it should keep no gradient");
    expect_bool(kn_is_grad_enabled(), true);
}

EXAMPLE(backward, "the first gradient is on the loss's device, and has its shape") {
    use_device(KN_GUARDED);
    KnTensor *x = shown("x", leaf(floats(KN_SHAPE(1, 1), 5)));
    given("kn_backward(x)");
    hint("seed-on-the-cpu");
    kn_backward(x);
    expect_tensor(x->grad, floats(KN_SHAPE(1, 1), 1));
}

EXAMPLE(backward, "a result that is used twice waits for both gradients") {
    KnTensor *x = leaf(scalar(1));
    given("a = 2 x,  b = 3 a,  c = 5 a,  loss = a + b + c");
    KnTensor *a = weighted(2, KN_TENSORS(x));
    KnTensor *b = weighted(3, KN_TENSORS(a)), *c = weighted(5, KN_TENSORS(a));
    hint("node-runs-early");
    kn_backward(weighted(1, KN_TENSORS(b, a, c)));
    expect_tensor(x->grad, scalar(18));
    expect(rule_calls == 4, "the 4 nodes' rules ran %d times", rule_calls);
}

EXAMPLE(backward, "the same input twice gets both gradients") {
    KnTensor *x = leaf(scalar(1));
    given("a = x + x,  loss = a + a");
    KnTensor *a = weighted(1, KN_TENSORS(x, x));
    kn_backward(weighted(1, KN_TENSORS(a, a)));
    expect_tensor(x->grad, scalar(4));
}

EXAMPLE(backward, "a second pass adds to the leaves, and starts afresh at the nodes") {
    KnTensor *x = leaf(scalar(1));
    given("a = 2 x, which saves nothing; backward from 3 a, and then from 5 a");
    KnTensor *a = weighted(2, KN_TENSORS(x));
    KnTensor *first = weighted(3, KN_TENSORS(a)), *second = weighted(5, KN_TENSORS(a));
    kn_backward(first);
    expect_tensor(x->grad, scalar(6));
    kn_backward(second);
    suspect("node-gradient-kept", scalar(22));
    expect_tensor(x->grad, scalar(16));
}

EXAMPLE(backward, "the root may be a leaf, and the caller keeps its own gradient") {
    KnTensor *x = leaf(counting(KN_SHAPE(2)));
    KnScope scope = kn_scope_open();
    KnTensor *grad = shown("grad", kn_scope_return(scope, writable(floats(KN_SHAPE(2), 1, 2))));
    given("kn_backward_with(x, grad), twice");
    kn_backward_with(x, grad);
    kn_backward_with(x, grad);
    expect_tensor(x->grad, floats(KN_SHAPE(2), 2, 4));
    hint("callers-gradient-adopted");
    expect_tensor(grad, floats(KN_SHAPE(2), 1, 2));
}

static void pass_on(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    for (int i = 0; i < node->n_inputs; i++)
        grads[i] = grad;
}

static void give_nothing(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    (void)node, (void)grad;
    expect(!grads[0], "grads[0] should start as NULL");
    hint("recording-left-on");
    expect(!kn_is_grad_enabled(), "recording is on while a rule runs");
    hint(NULL);
}

EXAMPLE(backward, "one gradient may be handed to several inputs, broadcast or not needed") {
    KnTensor *a = leaf(counting(KN_SHAPE(2))), *b = leaf(counting(KN_SHAPE(2)));
    KnTensor *s = leaf(scalar(0)), *constant = counting(KN_SHAPE(5));
    KnTensor *grad = shown("grad", floats(KN_SHAPE(2), 1, 2));
    given("a rule hands grad to a, b, a again, the scalar s, a constant and a NULL input");
    KnTensor *out =
        kn_record(counting(KN_SHAPE(2)),
                  (KnRecord){"probe", pass_on, .inputs = KN_TENSORS(a, b, a, s, constant, NULL)});
    kn_backward_with(weighted(1, KN_TENSORS(out)), grad);
    expect_tensor(a->grad, floats(KN_SHAPE(2), 2, 4));
    expect_tensor(b->grad, floats(KN_SHAPE(2), 1, 2));
    expect_tensor(s->grad, scalar(3));
    expect(!constant->grad, "a constant got a gradient");
}

EXAMPLE(backward, "a shared gradient that reaches a node is added to, but never written") {
    KnTensor *x = leaf(counting(KN_SHAPE(2))), *grad = shown("grad", floats(KN_SHAPE(2), 1, 2));
    given("a = 2 x,  b = 3 a; the root's rule hands grad itself to a, b and a again");
    KnTensor *a = weighted(2, KN_TENSORS(x)), *b = weighted(3, KN_TENSORS(a));
    KnRecord record = {"probe", pass_on, .inputs = KN_TENSORS(a, b, a)};
    kn_backward_with(kn_record(counting(KN_SHAPE(2)), record), grad);
    expect_tensor(x->grad, floats(KN_SHAPE(2), 10, 20));
    expect_tensor(grad, floats(KN_SHAPE(2), 1, 2));
}

EXAMPLE(backward, "a node's working fields are clear after a pass") {
    KnTensor *x = leaf(scalar(1));
    given("a = 2 x,  b = 3 x,  loss = a + b");
    KnTensor *a = weighted(2, KN_TENSORS(x)), *b = weighted(3, KN_TENSORS(x));
    KnTensor *loss = weighted(1, KN_TENSORS(a, b));
    kn_backward(loss);
    const KnNode *nodes[] = {a->node, b->node, loss->node};
    for (int i = 0; i < 3; i++)
        expect(nodes[i]->pending == 0 && !nodes[i]->grad && !nodes[i]->next,
               "a node's pending, grad and next should be 0, NULL and NULL between passes");
}

EXAMPLE(backward, "a NULL gradient is zero, and does not hold up other paths") {
    KnTensor *x = leaf(scalar(1)), *y = leaf(scalar(1));
    given("a = 2 x,  b = a + y,  c = an op on b whose rule gives NULL,  loss = a + c");
    KnTensor *a = weighted(2, KN_TENSORS(x)), *b = weighted(1, KN_TENSORS(a, y));
    KnTensor *loss = weighted(1, KN_TENSORS(a, through(give_nothing, b, NOTHING_SAVED)));
    kn_backward(loss);
    expect_tensor(x->grad, scalar(2));
    expect(!y->grad && rule_calls == 2, "b received no gradient, so its rule should be skipped");
}

EXAMPLE(backward, "a node that is skipped lets go of its saved tensors too") {
    KnTensor *x = leaf(scalar(1)), *skipped = through(pass_on, x, KN_TENSORS(x));
    kn_backward(through(give_nothing, skipped, NOTHING_SAVED));
    hint("memory-held-to-the-end");
    expect_int(skipped->node->n_saved, 0);
}

EXAMPLE(backward, "recording that was off stays off") {
    KnTensor *loss = weighted(2, KN_TENSORS(leaf(scalar(1))));
    kn_set_grad_enabled(false);
    hint("recording-left-on");
    kn_backward(loss);
    expect(!kn_is_grad_enabled(), "recording was off before the pass, and is on after it");
}

enum { LARGE = 40000 };
static int64_t live_in_last_rule;
static const KnStorage *made_by_rule;

static void make_temporary(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    (void)node;
    live_in_last_rule = live_bytes();
    kn_empty(KN_SHAPE(LARGE), KN_UINT8, KN_CPU);
    grads[0] = kn_raw_clone(grad);
    made_by_rule = grads[0]->storage;
}

EXAMPLE(backward, "memory is freed as the pass goes") {
    KnScope scope = kn_scope_open();
    KnTensor *x = leaf(scalar(1)), *y = x;
    for (int i = 0; i < 6; i++)
        y = through(make_temporary, y, KN_TENSORS(kn_empty(KN_SHAPE(LARGE), KN_UINT8, KN_CPU)));
    kn_scope_return(scope, y);
    given("a chain of 6 ops; each saves %d bytes, and its rule makes a temporary as large", LARGE);
    hint("memory-held-to-the-end");
    kn_backward(y);
    expect(live_in_last_rule < 2 * (int64_t)LARGE,
           "%lld bytes are live when the last rule starts, where only its own are needed",
           (long long)live_in_last_rule);
    hint("fresh-gradient-copied");
    expect(x->grad && x->grad->storage == made_by_rule,
           "the leaf got a copy of the gradient that the last rule made");
}

static const KnStorage *callers_storage;

static void expect_callers_gradient(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    expect(grad->storage == callers_storage, "a rule got a copy of the gradient");
    pass_on(node, grad, grads);
}

EXAMPLE(backward, "a gradient that nothing is added to goes down a chain without a copy") {
    KnTensor *x = leaf(counting(KN_SHAPE(2, 3)));
    KnTensor *grad = shown("grad", column_major(counting(KN_SHAPE(2, 3))));
    callers_storage = grad->storage;
    given("two ops in a row, whose rules pass their gradient on");
    KnTensor *middle = through(expect_callers_gradient, x, NOTHING_SAVED);
    hint("only-gradient-copied");
    kn_backward_with(through(expect_callers_gradient, middle, NOTHING_SAVED), grad);
    expect_tensor(x->grad, grad);
}

static void run_inner_pass(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    (void)node;
    kn_set_grad_enabled(true);
    KnTensor *inner = leaf(scalar(1)), *twice = weighted(2, KN_TENSORS(inner));
    kn_backward_with(weighted(1, KN_TENSORS(twice, twice)), grad);
    kn_set_grad_enabled(false);
    grads[0] = inner->grad;
}

EXAMPLE(backward, "a rule may run a backward pass of its own") {
    KnTensor *x = leaf(scalar(1));
    given("a = 3 x,  b = 4 a, whose rule finds the 4 by a pass of its own,  loss = 5 a + b + 7 a");
    KnTensor *a = weighted(3, KN_TENSORS(x)), *b = through(run_inner_pass, a, NOTHING_SAVED);
    KnTensor *left = weighted(5, KN_TENSORS(a)), *right = weighted(7, KN_TENSORS(a));
    kn_backward(weighted(1, KN_TENSORS(left, b, right)));
    expect_tensor(x->grad, scalar(48));
}

static void run_long_chain(void) {
    KnTensor *x = leaf(scalar(1)), *y = x;
    for (int i = 0; i < 10000; i++)
        y = kn_record(kn_alias(x), (KnRecord){"probe", pass_on, .inputs = KN_TENSORS(y)});
    kn_backward(y);
    expect_tensor(x->grad, scalar(1));
}

EXAMPLE(backward, "a chain of 10,000 ops needs no deep stack") {
    allow_seconds(3);
    hint("recursive-backward");
    run_on_small_stack(run_long_chain);
}

EXAMPLE(backward, "60 diamonds in a row, with 2^60 paths, take 60 steps") {
    KnTensor *x = leaf(scalar(1)), *y = x;
    for (int i = 0; i < 60; i++)
        y = weighted(0.5, KN_TENSORS(y, y));
    hint("every-path-walked");
    kn_backward(y);
    expect_tensor(x->grad, scalar(1));
}

EXAMPLE(backward, "a root with no graph, or with the wrong gradient, fails") {
    KnTensor *vector = weighted(1, KN_TENSORS(leaf(counting(KN_SHAPE(2)))));
    expect_failure(kn_backward(scalar(1)), "");
    expect_failure(kn_backward(vector), "");
    expect_failure(kn_backward_with(vector, counting(KN_SHAPE(3, 2))), "");
    expect_failure(kn_backward_with(vector, ints(KN_SHAPE(2), 1, 1)), "");
}

// The derivatives are carried forwards here, beside the values, which is not how backward gets
// them.
SEEDED(backward, "any graph gives each leaf its derivative") {
    enum { LEAVES = 3, MOST = 24 };
    KnShape shape = draw_shape(0, 2);
    KnTensor *values[MOST];
    double slopes[MOST][LEAVES] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    int count = LEAVES + 1 + case_number() / 2;
    for (int i = 0; i < LEAVES; i++)
        values[i] = leaf(draw_tensor(.shape = shape));
    given("v0, v1 and v2 are leaves");
    for (int i = LEAVES; i < count; i++) {
        int a = draw_int(i - 2, i - 1), b = draw_int(0, i - 1);
        double weight = draw_bool() ? 0.5 : -1;
        given("v%d = %g (v%d + v%d)", i, weight, a, b);
        values[i] = weighted(weight, KN_TENSORS(values[a], values[b]));
        for (int k = 0; k < LEAVES; k++)
            slopes[i][k] = weight * (slopes[a][k] + slopes[b][k]);
    }
    KnTensor *upstream = draw_tensor(.shape = shape);
    backward_from(values[count - 1], upstream);
    for (int k = 0; k < LEAVES; k++)
        check_tensor(SITE(kn_scope_format("v%d->grad", k)), emit("grad", gradient_of(values[k])),
                     times(upstream, slopes[count - 1][k]), CLOSE);
}
