// The exercises that take a function: the gradient check, and the stretch exercise.
#include "probes.h"

// gradcheck

static KnTensor *total(KnTensor *t) {
    return kn_sum(t, KN_ALL_DIMS, false);
}

static KnTensor *sum_of_cubes(KnTensors inputs, void *context) {
    (void)context;
    return total(kn_pow(inputs.at[0], 3));
}

EXAMPLE(gradcheck, "the central difference of x^3 is off by step^2") {
    KnTensor *x = shown("x", floats(KN_SHAPE(2), 1, 2));
    given("f = sum(x^3), step = 0.5");
    suspect_number("one-sided-difference", 3.25);
    expect_number(kn_gradcheck(sum_of_cubes, KN_TENSORS(x), NULL, 0.5F), 0.25);
    expect(!x->requires_grad && !x->grad, "the input's gradient fields were changed");
}

// The rule of an identity that adds an error to one element of its gradient.
typedef struct {
    int input;
    int64_t element;
    double error;
} Flaw;

static void flawed_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    const Flaw *flaw = node->args;
    grads[0] = times(grad, 1);
    set(grads[0], flaw->element, get(grad, flaw->element) + flaw->error);
}

// The product of the sums of the first two inputs. A third is ignored.
static KnTensor *flawed_product(KnTensors inputs, void *context) {
    const Flaw *flaw = context;
    KnTensor *factors[] = {inputs.at[0], inputs.at[1]}, **flawed = &factors[flaw->input];
    *flawed =
        kn_record(kn_raw_clone(*flawed), (KnRecord){"flawed", flawed_backward, KN_TENSORS(*flawed),
                                                    .args = KN_ARGS(*flaw)});
    return kn_mul(total(factors[0]), total(factors[1]));
}

EXAMPLE(gradcheck, "a gradient that is NaN is not overlooked") {
    KnTensor *a = counting(KN_SHAPE(2)), *b = counting(KN_SHAPE(2));
    given("backward gives NaN for the first element of the first input");
    hint("nan-overlooked");
    expect_number(kn_gradcheck(flawed_product, KN_TENSORS(a, b), &(Flaw){0, 0, NAN}, 0.5F), NAN);
}

SEEDED(gradcheck, "one wrong element of one gradient is found, and the inputs stay as they were") {
    KnTensor *inputs[3];
    for (int k = 0; k < 3; k++) {
        KnShape shape = {.ndim = draw_int(0, 2), .size = {2, 3}};
        inputs[k] = shown("input", draw_tensor(.shape = shape));
    }
    KnTensor *old_grad = leaf(inputs[0])->grad = kn_retain(filled(inputs[0]->shape, KN_FLOAT32, 9));
    Flaw flaw = {.input = draw_int(0, 1)};
    flaw.element = draw_int(0, (int)elements(inputs[flaw.input]->shape) - 1);
    flaw.error = draw_int(-2, 2);
    given("f = sum(first) sum(second); the first has a gradient from an earlier pass");
    given("backward is off by %g at element %d of input %d", flaw.error, (int)flaw.element,
          flaw.input);
    double largest_error = kn_gradcheck(flawed_product, (KnTensors){3, inputs}, &flaw, 0.25F);
    expect_number_within(largest_error, fabs(flaw.error), ((Tolerance){.absolute = 1e-3}));
    expect(inputs[0]->requires_grad && inputs[0]->grad == old_grad && !inputs[1]->requires_grad &&
               !inputs[1]->grad && kn_is_grad_enabled(),
           "an input's gradient fields were changed, or recording was left off");
    emit_number("error", round(largest_error));
}

// checkpoint

static int calls;

static KnTensor *segment(KnTensors inputs, void *weight) {
    calls++;
    KnTensor *y = kn_mul(inputs.at[0], weight ? weight : inputs.at[inputs.count - 1]);
    for (int i = 0; i < 3; i++)
        y = kn_exp(kn_mul_scalar(y, 0.25F));
    return y;
}

EXAMPLE(checkpoint, "only the input and the result stay alive, and f runs again in backward") {
    KnTensor *x = leaf(kn_ones(KN_SHAPE(10000)));
    int64_t before = live_bytes();
    KnTensor *out = kn_checkpoint(segment, KN_TENSORS(x), NULL);
    given("f makes seven tensors of 40,000 bytes");
    expect(live_bytes() - before < 50000, "%lld more bytes are live after the forward pass",
           (long long)(live_bytes() - before));
    kn_backward_with(out, kn_ones(out->shape));
    expect(calls == 2 && x->grad, "f ran %d times, or x has no gradient", calls);
}

EXAMPLE(checkpoint, "a weight inside f gets its gradient, though no input needs one") {
    KnScope scope = kn_scope_open();
    KnTensor *x = scalar(2), *weight = leaf(scalar(1)), *twin = leaf(scalar(1));
    kn_backward(segment(KN_TENSORS(x), twin));
    hint("inner-weights-missed");
    backward_from(kn_checkpoint(segment, KN_TENSORS(x), weight), scalar(1));
    expect_tensor(weight->grad, twin->grad);
    hint(NULL);
    KnTensor *constant = scalar(3);
    expect_bool(kn_checkpoint(segment, KN_TENSORS(x), constant)->requires_grad, false);
    KnTensor *out = kn_scope_return(scope, kn_checkpoint(segment, KN_TENSORS(weight), constant));
    given("then backward runs after the context has left its scope");
    kn_backward(out);
}

static KnTensor *look_up(KnTensors inputs, void *context) {
    (void)context;
    return kn_gather(inputs.at[0], 0, inputs.at[1]);
}

EXAMPLE(checkpoint, "an input may be an index") {
    KnTensor *x = shown("x", leaf(counting(KN_SHAPE(2))));
    KnTensor *index = shown("index", ints(KN_SHAPE(1), 1));
    backward_from(kn_checkpoint(look_up, KN_TENSORS(x, index), NULL), floats(KN_SHAPE(1), 5));
    expect_tensor(x->grad, floats(KN_SHAPE(2), 0, 5));
}

static KnTensor *add_noise(KnTensors inputs, void *context) {
    (void)context;
    return kn_mul(inputs.at[0], kn_rand(inputs.at[0]->shape));
}

EXAMPLE(checkpoint, "the second run repeats the first one's draws, and disturbs no others") {
    KnTensor *x = leaf(filled(KN_SHAPE(3), KN_FLOAT32, 1));
    KnTensor *out = kn_checkpoint(add_noise, KN_TENSORS(x), NULL);
    given("f = x * rand, at x = 1, so the gradient equals the result");
    kn_rand(KN_SHAPE(5));
    uint64_t offset_before_backward = kn_get_rng_state().offset;
    hint("draws-not-replayed");
    kn_backward_with(out, kn_ones(out->shape));
    expect_tensor(x->grad, out);
    expect_int(kn_get_rng_state().offset, offset_before_backward);
}

static KnTensor *checkpointed(KnTensors inputs, void *context) {
    KnTensor *first = kn_checkpoint(segment, inputs, context);
    return kn_checkpoint(segment, KN_TENSORS(first, inputs.at[1]), context);
}

static void expect_not_recording(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    (void)node;
    expect(!kn_is_grad_enabled(), "recording is on in the rule that runs after the checkpoint's");
    grads[0] = grad;
}

static KnTensor *doubled(KnTensors inputs, void *context) {
    (void)context;
    return kn_mul_scalar(inputs.at[0], 2);
}

EXAMPLE(checkpoint, "the rules that come after it run with recording off") {
    KnTensor *x = leaf(scalar(1)), *before = through(expect_not_recording, x, NOTHING_SAVED);
    kn_backward(kn_checkpoint(doubled, KN_TENSORS(before), NULL));
    expect_tensor(x->grad, scalar(2));
}

SEEDED(checkpoint, "two checkpoints in a row have the right gradients") {
    KnShape shape = {.ndim = draw_int(0, 2), .size = {2, 2}};
    KnTensor *a = shown("a", draw_tensor(.shape = shape, .layout = NO_REPEATS));
    KnTensor *b = shown("b", draw_tensor(.shape = draw_narrower(shape), .layout = NO_REPEATS));
    expect_tensor(checkpointed(KN_TENSORS(a, b), NULL),
                  segment(KN_TENSORS(segment(KN_TENSORS(a, b), NULL), b), NULL));
    expect_gradients(checkpointed, KN_TENSORS(a, b), NULL);
}
