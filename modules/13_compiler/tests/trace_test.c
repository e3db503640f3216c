#include "programs.h"

EXAMPLE(interpret, "inputs are found by their number, and an absent output is NULL") {
    Program *p = new_program();
    int two = constant(p, KN_SCALAR, 2), a = input(p, floats(KN_SHAPE(2), 5, 7));
    int difference = zip(p, KN_SUB, a, input(p, floats(KN_SHAPE(2), 1, 2)));
    kn_ir_output(p->ir, zip(p, KN_DIV, difference, two));
    kn_ir_output(p->ir, KN_IR_NONE);
    show_program("on inputs [5, 7] and [1, 2]", p->ir);
    KnTensor *outputs[] = {NULL, p->inputs[0]};
    kn_interpret(p->ir, inputs_of(p), outputs);
    expect_tensor(outputs[0], floats(KN_SHAPE(2), 2, 2.5));
    expect(!outputs[1], "outputs[1] should be set to NULL");
}

EXAMPLE(interpret, "an absent output may come before one that is there") {
    Program *p = new_program();
    kn_ir_output(p->ir, KN_IR_NONE);
    kn_ir_output(p->ir, input(p, shown("input 0", scalar(5))));
    show_program("the program", p->ir);
    expect_outputs(interpreted(p->ir, inputs_of(p)), (Outputs){2, {NULL, scalar(5)}});
}

EXAMPLE(interpret, "a view's offset counts from its argument's first element") {
    Program *p = new_program();
    KnTensor *x = shown("input 0", kn_raw_slice(counting(KN_SHAPE(3, 2)), 0, 1, 3, 1));
    kn_ir_output(p->ir, row(p, input(p, x), 1));
    show_program("the program", p->ir);
    hint("view-offset-replaced");
    KnTensor *view = interpreted(p->ir, inputs_of(p)).at[0];
    expect_tensor(view, floats(KN_SHAPE(2), 4, 5));
    expect(view->storage == x->storage, "the view is a copy");
}

SEEDED(interpret, "each kind of instruction gives what its eager op gives") {
    Program *p = new_program();
    KnShape shape = draw_shape(2, 2);
    KnTensor *a = shown("input 0", draw_tensor(.shape = shape));
    KnTensor *b = shown("input 1", draw_tensor(.shape = shape));
    int x = input(p, a), y = input(p, b), less = compare(p, KN_LT, x, y);
    KnActivation id = draw_int(KN_RELU, KN_GELU_TANH);
    KnTensor *mask = kn_compare(KN_LT, a, b), *grad = kn_empty_like(a);
    kn_launch_activation_backward(id, grad, a, b);
    const int values[] = {
        map(p, KN_POW, x, 3),
        where(p, less, x, y),
        cast(p, less, KN_FLOAT32),
        cast(p, x, KN_FLOAT32),
        activation(p, id, x),
        product(p, x, transposed(p, y)),
        kn_ir_add(p->ir, (KnInstruction){KN_IR_REDUCE, KN_MAX, 1, {x}, .shape = KN_SHAPE(1, 1)}),
        kn_ir_add(p->ir, (KnInstruction){KN_IR_ACTIVATION_BACKWARD, id, 2, {x, y}, .shape = shape}),
    };
    Outputs want = {8,
                    {kn_pow(a, 3), kn_where(mask, a, b), kn_cast(mask, KN_FLOAT32), a,
                     kn_activate(id, a), kn_matmul(a, kn_transpose(b, 0, 1)),
                     kn_amax(a, KN_ALL_DIMS, true), grad}};
    for (int i = 0; i < want.count; i++)
        kn_ir_output(p->ir, values[i]);
    show_program("the program", p->ir);
    Outputs got = interpreted(p->ir, inputs_of(p));
    expect_outputs(got, want);
    emit_outputs(got);
}

// The functions that are traced. Each test says in words what its function does.
#define FUNCTION(name) static KnTensor *name(KnTensors in, __attribute__((unused)) void *context)

FUNCTION(scaled_difference) {
    return kn_mul_scalar(kn_sub(in.at[0], in.at[1]), 3);
}

// What the interpreter would overlook, and a later pass would not.
static void expect_well_formed(const KnIr *ir, KnTensors inputs) {
    for (int v = 0; v < ir->count; v++) {
        const KnInstruction *value = &ir->at[v];
        if (value->kind == KN_IR_INPUT)
            expect(value->variant >= 0 && value->variant < inputs.count &&
                       kn_shape_equal(value->shape, inputs.at[value->variant]->shape),
                   "v%d should have the number and the shape of an input", v);
        if (value->kind == KN_IR_ZIP || value->kind == KN_IR_MATMUL)
            expect(value->n_args == 2, "v%d has %d args, expected 2", v, value->n_args);
        if (value->kind == KN_IR_MATMUL)
            expect(value->variant == 0, "v%d is a matmul, so its variant should be 0", v);
    }
}

static KnTensor *run_trace(KnFunction *f, KnTensors traced_on, KnTensors run_on) {
    KnIr *ir = kn_trace(f, traced_on, NULL, NULL);
    show_program("its trace", ir);
    expect_int(ir->n_outputs, 1);
    expect_well_formed(ir, traced_on);
    return interpreted(ir, run_on).at[0];
}

EXAMPLE(trace, "a stand-in has its tensor's layout, on zeros of its own") {
    KnTensor *t = shown("t", leaf(strided(KN_SHAPE(2, 3), KN_FLOAT32, KN_INDEX(1, 4), 5)));
    hint("stand-in");
    KnTensor *stand_in = kn_stand_in(t);
    expect_tensor(stand_in, filled(t->shape, KN_FLOAT32, 0));
    expect(stand_in->strides[0] == 1 && stand_in->strides[1] == 4 && stand_in->offset == 0,
           "the stand-in should have strides (1, 4) and offset 0");
    expect_bool(stand_in->requires_grad, true);
    kn_set_grad_enabled(false);
    given("recording is now off");
    expect_bool(kn_stand_in(t)->requires_grad, false);
}

EXAMPLE(trace, "a trace serves other inputs, even if it was made on one tensor passed twice") {
    given("f(a, b) = (a - b) * 3, traced on (a, a) and run on (a, b)");
    KnTensor *a = shown("a", floats(KN_SHAPE(2), 5, 7)), *b = shown("b", floats(KN_SHAPE(2), 1, 2));
    KnTensor *result = run_trace(scaled_difference, KN_TENSORS(a, a), KN_TENSORS(a, b));
    suspect("traced-on-the-inputs", floats(KN_SHAPE(2), 0, 0));
    expect_tensor(result, floats(KN_SHAPE(2), 12, 15));
}

FUNCTION(minus_transpose) {
    KnTensor *twice = kn_mul_scalar(in.at[0], 2);
    return kn_sub(twice, kn_transpose(twice, 0, 1));
}

EXAMPLE(trace, "a view is traced, even one with its base's shape") {
    given("f(x) = 2x - transpose(2x)");
    KnTensors x = KN_TENSORS(shown("x", counting(KN_SHAPE(2, 2))));
    KnTensor *result = run_trace(minus_transpose, x, x);
    suspect("view-missed", filled(KN_SHAPE(2, 2), KN_FLOAT32, 0));
    expect_tensor(result, floats(KN_SHAPE(2, 2), 0, -2, 2, 0));
}

FUNCTION(repeats_first) {
    KnTensor *view = kn_alias(in.at[0]);
    view->strides[view->shape.ndim - 1] = 0;
    return view;
}

EXAMPLE(trace, "a view may differ from its base in a single stride") {
    KnTensor *pair = floats(KN_SHAPE(2), 5, 7);
    KnTensor *inputs[] = {pair, kn_raw_unsqueeze(pair, 0), kn_raw_expand(pair, KN_SHAPE(2, 2))};
    hint("view-missed");
    for (int i = 0; i < 3; i++) {
        forget_given();
        given("f(x) = a view of x whose last stride is 0");
        KnTensors x = KN_TENSORS(shown("x", inputs[i]));
        expect_tensor(run_trace(repeats_first, x, x), filled(inputs[i]->shape, KN_FLOAT32, 5));
    }
}

EXAMPLE(trace, "an input may have KN_MAX_DIMS dimensions") {
    given("f(a, b) = (a - b) * 3");
    KnTensor *a = shown("a", filled(widest_shape(), KN_FLOAT32, 5));
    KnTensors in = KN_TENSORS(a, shown("b", scalar(1)));
    expect_tensor(run_trace(scaled_difference, in, in), filled(a->shape, KN_FLOAT32, 12));
}

FUNCTION(overwrites) {
    KnTensor *total = kn_raw_clone(in.at[0]), *before = kn_raw_clone(total);
    kn_launch_zip(KN_ADD, total, total, total);
    kn_launch_matmul(total, before, before, true);
    return kn_sub(total, before);
}

EXAMPLE(trace, "a tensor that is written again holds a new value") {
    given("f(x): t = clone(x); u = clone(t); t += t; t += u u, by an accumulating matmul; t - u");
    KnTensors x = KN_TENSORS(shown("x", floats(KN_SHAPE(1, 1), 5)));
    KnTensor *result = run_trace(overwrites, x, x);
    suspect("accumulate-ignored", floats(KN_SHAPE(1, 1), 20));
    expect_tensor(result, floats(KN_SHAPE(1, 1), 30));
}

FUNCTION(accumulates_reshaped) {
    KnTensor *total = kn_raw_clone(kn_raw_reshape(in.at[0], KN_SHAPE(4, 1)));
    kn_launch_matmul(kn_raw_reshape(total, KN_SHAPE(2, 2)), in.at[0], in.at[0], true);
    return total;
}

EXAMPLE(trace, "an accumulating matmul may read its result through a view") {
    given("f(x): t = clone(reshape(x, (4, 1))); reshape(t, (2, 2)) += x x; t");
    KnTensors x = KN_TENSORS(shown("x", floats(KN_SHAPE(2, 2), 1, 2, 3, 4)));
    hint("accumulate-ignored");
    KnTensor *result = run_trace(accumulates_reshaped, x, x);
    expect_tensor(result, floats(KN_SHAPE(4, 1), 8, 12, 18, 26));
}

FUNCTION(two_layers) {
    return kn_linear(kn_linear(in.at[0], in.at[1], in.at[2]), in.at[1], NULL);
}

EXAMPLE(trace, "a linear is a product with the transposed weight, plus any bias") {
    given("f(x, w, b) = linear(linear(x, w, b), w)");
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 1, 2), 1, 2, 0, 1));
    KnTensor *weight = shown("w", floats(KN_SHAPE(2, 2), 1, 0, 3, -1));
    KnTensors inputs = KN_TENSORS(x, weight, shown("b", floats(KN_SHAPE(2), 10, 20)));
    expect_tensor(run_trace(two_layers, inputs, inputs), floats(KN_SHAPE(2, 1, 2), 11, 12, 10, 11));
}

FUNCTION(mask_over_zero) {
    KnTensor *mask = kn_cast(kn_compare(KN_EQ, in.at[0], in.at[0]), KN_FLOAT32);
    return kn_div(mask, kn_full_like(mask, -0.0));
}

EXAMPLE(trace, "a cast is traced, and a fill with -0 is the constant 0") {
    given("f(x) = cast(x == x, float32) / full(-0.0)");
    KnTensors x = KN_TENSORS(shown("x", scalar(5)));
    KnIr *ir = kn_trace(mask_over_zero, x, NULL, NULL);
    show_program("its trace", ir);
    for (int v = 0; v < ir->count; v++)
        expect(!signbit(ir->at[v].scalar), "v%d is the constant -0", v);
    KnTensor *result = interpreted(ir, x).at[0];
    expect_tensor(result, scalar(INFINITY));
}

FUNCTION(no_mask) {
    return kn_full(KN_SCALAR, 0, KN_BOOL, in.at[0]->device);
}

EXAMPLE(trace, "a fill of bools with 0 is false") {
    given("f(x) = full(0, bool)");
    KnTensors x = KN_TENSORS(scalar(5));
    expect_tensor(run_trace(no_mask, x, x), bools(KN_SCALAR, 0));
}

FUNCTION(detached) {
    return kn_detach(in.at[0]);
}

EXAMPLE(trace, "the trace reports whether the result requires a gradient, and leaves only itself") {
    KnTensor *x = shown("x, a leaf", leaf(counting(KN_SHAPE(20000))));
    bool differentiable = false;
    given("f(a, b) = (a - b) * 3");
    int64_t before = live_bytes();
    kn_trace(scaled_difference, KN_TENSORS(x, x), NULL, &differentiable);
    expect(live_bytes() - before < 40000, "the trace's tensors are still alive");
    expect_bool(differentiable, true);
    given("and then f(x) = detach(x)");
    kn_trace(detached, KN_TENSORS(x), NULL, &differentiable);
    expect_bool(differentiable, false);
}

FUNCTION(times_context) {
    return kn_mul(in.at[0], context);
}

FUNCTION(returns_context) {
    (void)in;
    return context;
}

FUNCTION(softmax) {
    return kn_softmax(in.at[0], 0);
}

FUNCTION(writes_input) {
    kn_launch_fill(in.at[0], 1);
    return in.at[0];
}

FUNCTION(writes_context) {
    kn_copy(context, in.at[0]);
    return in.at[0];
}

FUNCTION(writes_part) {
    KnTensor *copy = kn_raw_clone(in.at[0]);
    kn_launch_fill(kn_raw_slice(copy, 0, 0, 1, 1), 1);
    return copy;
}

FUNCTION(writes_transposed) {
    KnTensor *square = kn_raw_expand(in.at[0], KN_SHAPE(2, 2)), *copy = kn_empty_like(square);
    kn_copy(kn_raw_transpose(copy, 0, 1), square);
    return copy;
}

FUNCTION(draws) {
    return kn_add_scalar(in.at[0], kn_random_uniform(kn_random_reserve(1), 0));
}

FUNCTION(branches) {
    return kn_item(context ? context : kn_sum(in.at[0], KN_ALL_DIMS, false)) > 0 ? in.at[0]
                                                                                 : kn_neg(in.at[0]);
}

static void expect_refusal(const char *what, KnFunction *f, void *context, const char *mention) {
    given("f %s", what);
    KnTensors x = KN_TENSORS(writable(counting(KN_SHAPE(2))));
    expect_failure(kn_trace(f, x, context, NULL), mention);
    given("after that failure, a softmax is launched outside any trace");
    hint("observer-left-behind");
    kn_softmax(x.at[0], 0);
    forget_given();
    hint(NULL);
}

EXAMPLE(trace, "a tensor from the context is refused, since it may change") {
    expect_refusal("multiplies x by a tensor in its context", times_context, scalar(2), "input");
    expect_refusal("returns a tensor in its context", returns_context, scalar(2), "input");
}

EXAMPLE(trace, "another kernel is refused by name, and so is a random draw") {
    expect_refusal("is softmax", softmax, NULL, "softmax");
    expect_refusal("adds a random number to x", draws, NULL, "");
}

FUNCTION(mismatched) {
    return kn_add(in.at[0], kn_ones(KN_SHAPE(3)));
}

EXAMPLE(trace, "a failure inside f leaves no observer behind") {
    expect_refusal("adds x, of shape (2), to ones of shape (3)", mismatched, NULL, "");
}

EXAMPLE(trace, "reading an element is refused, since the trace would keep it") {
    expect_refusal("branches on kn_item of x's sum", branches, NULL, "");
    expect_refusal("branches on kn_item of a tensor in its context", branches, scalar(1), "");
}

EXAMPLE(trace, "a write that a program could not repeat is refused") {
    hint("write-unchecked");
    expect_refusal("fills the first element of a clone of x", writes_part, NULL, "");
    hint("write-unchecked");
    expect_refusal("copies into a transposed view", writes_transposed, NULL, "");
    hint("write-unchecked");
    expect_refusal("fills its input", writes_input, NULL, "");
    hint("write-unchecked");
    expect_refusal("copies x to a tensor in its context", writes_context,
                   writable(counting(KN_SHAPE(2))), "");
}

// in: x (rows, columns), bias (columns) and w (columns, columns). The context chooses a formula.
static const char *const formulas[] = {
    "gelu(x + bias) * x",
    "where(x < bias, exp(x), ones) / (pow(bias, 2) + 1)",
    "tanh(matmul(x, transpose(w)) + bias)",
    "mean(silu(x) * x, dim 0) - amax(w, dim 1)",
    "reshape(transpose(maximum(x, bias)), -1)",
    "relu(x) * detach(bias) + x",
    "the last row of sigmoid(x), plus the last of w",
    "where(true, x, bias), with the condition filled with 1e-60",
};

FUNCTION(formula) {
    KnTensor *x = in.at[0], *bias = in.at[1], *w = in.at[2];
    switch (*(int *)context) {
    case 0: return kn_mul(kn_gelu(kn_add(x, bias)), x);
    case 1:
        return kn_div(kn_where(kn_compare(KN_LT, x, bias), kn_exp(x), kn_full_like(x, 1)),
                      kn_add_scalar(kn_pow(bias, 2), 1));
    case 2: return kn_tanh(kn_add(kn_matmul(x, kn_transpose(w, 0, 1)), bias));
    case 3:
        return kn_sub(kn_mean(kn_mul(kn_silu(x), x), KN_DIMS(0), false),
                      kn_amax(w, KN_DIMS(1), false));
    case 4: return kn_reshape(kn_transpose(kn_maximum(x, bias), 0, 1), KN_SHAPE(-1));
    case 5: return kn_add(kn_mul(kn_relu(x), kn_detach(bias)), x);
    case 6: return kn_add(kn_select(kn_sigmoid(x), 0, -1), kn_select(w, 0, -1));
    default: return kn_where(kn_full(KN_SCALAR, 1e-60, KN_BOOL, x->device), x, bias);
    }
}

static KnTensors draw_formula_inputs(int which) {
    int64_t rows = which < 3 && draw_int(0, 7) == 0 ? 0 : draw_size(), columns = draw_size();
    KnTensor **in = kn_scope_alloc(3 * sizeof *in);
    given("f(x, bias, w) = %s", formulas[which]);
    in[0] = shown("x", draw_tensor(.shape = KN_SHAPE(rows, columns)));
    in[1] = shown("bias", draw_tensor(.shape = KN_SHAPE(columns)));
    in[2] = shown("w", draw_tensor(.shape = KN_SHAPE(columns, columns)));
    return (KnTensors){3, in};
}

SEEDED(trace, "the traced program gives what the function gives") {
    int which = case_number() / 2 % 8;
    KnTensors in = draw_formula_inputs(which);
    KnIr *ir = kn_trace(formula, in, &which, NULL);
    show_program("its trace", ir);
    KnTensor *result = interpreted(ir, in).at[0];
    expect_tensor(emit("result", result), formula(in, &which));
}

FUNCTION(square_times) {
    return kn_mul(kn_mul(in.at[0], in.at[0]), in.at[1]);
}

EXAMPLE(trace_backward, "each input gets its gradient, or none") {
    given("f(x, c, unused) = x * x * c; x and unused are leaves");
    KnTensor *x = shown("x", leaf(floats(KN_SHAPE(2), 1, 2))), *c = shown("c", scalar(3));
    KnTensor *grad = shown("grad", floats(KN_SHAPE(2), 10, 100));
    KnTensors in = KN_TENSORS(x, c, leaf(scalar(0)), grad);
    KnIr *ir = kn_trace_backward(square_times, in, NULL);
    show_program("its backward trace", ir);
    suspect("gradient-baked-in", floats(KN_SHAPE(2), 6, 12));
    expect_outputs(interpreted(ir, in), (Outputs){3, {floats(KN_SHAPE(2), 60, 1200)}});
    expect(!x->grad, "tracing gave the caller's x a gradient");
}

FUNCTION(layer) {
    expect(in.count == 3, "f was given %d inputs, expected 3: the gradient is not one", in.count);
    KnTensor *hidden = kn_add(kn_matmul(in.at[0], in.at[1]), in.at[2]);
    return kn_mul(kn_gelu(hidden), kn_sigmoid(hidden));
}

TORCH(trace_backward, "layer", "gelu(h) * sigmoid(h), h = x w + bias, has PyTorch's gradients") {
    KnTensor *x = leaf(torch_input("x")), *w = leaf(torch_input("w"));
    KnTensor *bias = leaf(torch_input("bias"));
    KnTensors in = KN_TENSORS(x, w, bias, torch_input("upstream"));
    Outputs gradients = interpreted(kn_trace_backward(layer, in, NULL), in);
    expect_outputs(
        gradients,
        (Outputs){3, {torch_tensor("grad_x"), torch_tensor("grad_w"), torch_tensor("grad_bias")}});
}

SEEDED(trace_backward, "the traced gradients are eager mode's") {
    int which = case_number() / 2 % 6;
    KnTensors in = draw_formula_inputs(which);
    leaf(in.at[0]);
    for (int i = 1; i < 3; i++)
        in.at[i]->requires_grad = draw_bool();
    KnTensor *result = formula(in, &which);
    KnTensor *grad = shown("grad", draw_tensor(.shape = result->shape));
    KnTensors with_grad = KN_TENSORS(in.at[0], in.at[1], in.at[2], grad);
    Outputs got = interpreted(kn_trace_backward(formula, with_grad, &which), with_grad);
    kn_backward_with(result, grad);
    expect_outputs(got, (Outputs){3, {in.at[0]->grad, in.at[1]->grad, in.at[2]->grad}});
    emit_outputs(got);
}
