// A real compilation takes tens of milliseconds. So a test puts many loops in one program, and
// where it varies the program it uses matrix products and views, which need no loop.
#include "schedules.h"

static void expect_loops(const Program *p) {
    kn_remove_dead(p->ir);
    kn_fuse(p->ir);
    use_scratch_cache();
    expect_library(p, build_code(p->ir, kn_generate_c), kn_ir_starts_loop);
}

EXAMPLE(generate, "a loop follows strides, and broadcasts") {
    Program *p = new_program();
    int x = input(p, shown("input 0", column_major(floats(KN_SHAPE(2, 2), 1, 2, 3, 4))));
    int bias = input(p, shown("input 1", floats(KN_SHAPE(2, 1), 10, 20)));
    kn_ir_output(p->ir, map(p, KN_MUL_SCALAR, zip(p, KN_ADD, x, bias), 2));
    expect_loops(p);
}

EXAMPLE(generate, "one operand's strides are enough to keep two dimensions apart") {
    Program *p = new_program();
    int x = input(p, shown("input 0", column_major(counting(KN_SHAPE(2, 3)))));
    kn_ir_output(p->ir, map(p, KN_ADD_SCALAR, x, 1));
    expect_loops(p);
}

EXAMPLE(generate, "a loop over no elements writes nothing") {
    Program *p = new_program();
    KnTensor *x = shown("input 0", kn_raw_slice(counting(KN_SHAPE(2, 1)), 1, 0, 0, 1));
    KnTensor *room = writable(filled(KN_SHAPE(2, 1), KN_FLOAT32, 7));
    int sum = map(p, KN_ADD_SCALAR, input(p, x), 1);
    show_program("with its result at the start of a storage of 7s", p->ir);
    use_scratch_cache();
    KnLoop *loop = loop_at(build_code(p->ir, kn_generate_c), 1);
    kn_ir_launch(p->ir, sum, loop, (KnTensor *[]){x, kn_raw_slice(room, 1, 0, 0, 1)});
    expect_tensor(room, floats(KN_SHAPE(2, 1), 7, 7));
}

EXAMPLE(generate, "constants keep every bit") {
    Program *p = new_program();
    int one = input(p, shown("input 0", scalar(1)));
    const float awkward[] = {INFINITY, -INFINITY, NAN};
    for (int i = 0; i < 3; i++)
        kn_ir_output(p->ir, zip(p, KN_MUL, one, constant(p, KN_SCALAR, awkward[i])));
    kn_ir_output(p->ir, map(p, KN_MUL_SCALAR, map(p, KN_MUL_SCALAR, one, 0x1p-100f), 0x1p100f));
    kn_ir_output(p->ir, map(p, KN_MUL_SCALAR, map(p, KN_ADD_SCALAR, one, -1.0000001f), 0x1p23f));
    kn_ir_output(p->ir, zip(p, KN_DIV, one, map(p, KN_MUL_SCALAR, one, -0.0f)));
    kn_ir_output(p->ir, cast(p, map(p, KN_MUL_SCALAR, one, 0.5f), KN_BOOL));
    hint("constants-rounded");
    expect_loops(p);
}

// Rows that are long and of an odd length, for code that works through them in tiles.
static void add_long_chain(Program *p) {
    int x = input(p, draw_tensor(.shape = KN_SHAPE(2, 601), .layout = ROW_MAJOR));
    int shifted = zip(p, KN_ADD, x, input(p, draw_tensor(.shape = KN_SHAPE(601))));
    int bent = activation(p, KN_TANH, activation(p, KN_SILU, shifted));
    kn_ir_output(p->ir, zip(p, KN_MUL, map(p, KN_EXP, bent, 0), shifted));
}

static void add_every_op(Program *p) {
    KnShape shape = KN_SHAPE(2, 3, 4);
    int x = input(p, draw_tensor(.shape = shape, .layout = ROW_MAJOR));
    int y = input(p, draw_tensor(.shape = KN_SHAPE(3, 4), .low = 0.5, .high = 2));
    int z = input(p, draw_tensor(.shape = shape, .layout = ROW_MAJOR));
    int mask = input(p, draw_tensor(.shape = KN_SHAPE(2, 1, 4), .dtype = KN_BOOL, .high = 1));
    kn_ir_output(p->ir, where(p, mask, x, y));
    for (int op = 0; op < 6; op++) {
        int saved = op == KN_RELU ? activation(p, KN_RELU, z) : z; // ReLU's is never negative
        KnInstruction backward = {KN_IR_ACTIVATION_BACKWARD, op, 2, {x, saved}, .shape = shape};
        kn_ir_output(p->ir, kn_ir_add(p->ir, backward));
        kn_ir_output(p->ir, activation(p, op, x));
        kn_ir_output(p->ir, map(p, op, y, op < KN_POW ? 0 : 1.5f));
        kn_ir_output(p->ir, op <= KN_MAXIMUM ? zip(p, op, x, y) : KN_IR_NONE);
        kn_ir_output(p->ir, op <= KN_GT ? compare(p, op, x, y) : KN_IR_NONE);
    }
}

SEEDED(generate, "the loops of a large drawn program store what the kernels give") {
    if (case_number() > 0) // one compilation holds all the cases
        return;
    Program *p = new_program();
    const KnShape shapes[] = {KN_SCALAR, KN_SHAPE(2, 0), KN_SHAPE(1, 1), KN_SHAPE(2, 1, 3, 2)};
    for (int i = 0; i < 4; i++)
        kn_ir_output(p->ir, map(p, KN_ADD_SCALAR, input(p, draw_tensor(.shape = shapes[i])), 1));
    add_every_op(p);
    add_long_chain(p);
    for (int i = 0; i < 3; i++)
        draw_instructions(p, 2 + i, 4 - i, 8);
    expect_loops(p);
}

EXAMPLE(run, "stages run in order, a loop is one launch, and only stored values get memory") {
    use_scratch_cache();
    Program *p = new_program();
    int x = input(p, filled(KN_SHAPE(2500, 2), KN_FLOAT32, 1));
    int doubled = map(p, KN_MUL_SCALAR, map(p, KN_ADD_SCALAR, x, 1), 2);
    int shifted = zip(p, KN_ADD, doubled, constant(p, KN_SHAPE(2500, 2), 1));
    kn_ir_output(p->ir, zip(p, KN_ADD, shifted, column_sums(p, x)));
    kn_fuse(p->ir);
    show_program("on an input of ones", p->ir);
    KnProgram *program = kn_build(p->ir);
    int64_t before = allocated_bytes();
    hint("list-order");
    count_launches();
    KnTensor *result = outputs_of(kn_run_program, program, p).at[0];
    int launches = stop_counting();
    int64_t bytes = allocated_bytes() - before;
    expect_tensor(result, filled(KN_SHAPE(2500, 2), KN_FLOAT32, 2505));
    hint("unstored-allocated");
    expect(bytes < 39000, "%lld bytes were allocated for a result of 20000", (long long)bytes);
    expect_int(launches, 2);
}

EXAMPLE(run, "a missing compiler is an error only if there is a loop") {
    kn_jit_configure((KnJitOptions){.folder = scratch_path("cache"), .compiler = "no-such-cc"});
    given("the compiler is called no-such-cc");
    Program *p = new_program();
    int x = input(p, counting(KN_SHAPE(2, 2)));
    kn_ir_output(p->ir, product(p, x, x));
    show_program("the program", p->ir);
    KnScope scope = kn_scope_open();
    kn_build(p->ir);
    expect(kn_references(p->ir) == 2, "the KnProgram should retain its IR");
    kn_scope_close(scope);
    given("and then an exp is added");
    kn_ir_output(p->ir, map(p, KN_EXP, x, 0));
    expect_failure(kn_build(p->ir), "no-such-cc");
}

EXAMPLE(run, "the last stage may be ir->count") {
    Program *p = new_program();
    int x = input(p, shown("input 0", floats(KN_SHAPE(1, 1), 3))), square = product(p, x, x);
    kn_ir_output(p->ir, square);
    p->ir->at[square].stage = p->ir->count;
    show_program("the program", p->ir);
    hint("last-stage-skipped");
    Outputs got = outputs_of(kn_run_program, kn_build(p->ir), p);
    expect_outputs(got, (Outputs){1, {floats(KN_SHAPE(1, 1), 9)}});
}

EXAMPLE(run, "the first value may be in the last stage") {
    Program *p = new_program();
    int seven = constant(p, KN_SCALAR, 7);
    input(p, scalar(0));
    kn_ir_output(p->ir, seven);
    p->ir->at[seven].stage = p->ir->count;
    show_program("the program", p->ir);
    expect_outputs(outputs_of(kn_run_program, kn_build(p->ir), p), (Outputs){1, {scalar(7)}});
}

SEEDED(run, "a large drawn program gives what the interpreter gives") {
    if (case_number() != 1) // one compilation, for the guarded device
        return;
    use_scratch_cache();
    Program *p = new_program();
    for (int i = 0; i < 3; i++)
        draw_instructions(p, 2 + i, 4 - i, 10);
    int twos = constant(p, KN_SHAPE(2, 2), 2), one = input(p, scalar(1));
    kn_ir_output(p->ir, twos);
    kn_ir_output(p->ir, compare(p, KN_LT, one, product(p, twos, twos)));
    kn_remove_dead(p->ir);
    kn_fuse(p->ir);
    show_program("the program", p->ir);
    int64_t earlier = kn_jit_builds();
    Outputs got = outputs_of(kn_run_program, kn_build(p->ir), p);
    int64_t compilations = kn_jit_builds() - earlier;
    expect_int(compilations, 1);
    expect_outputs(got, interpreted(p->ir, inputs_of(p)));
    emit_outputs(got);
}

static KnTensor *wasteful(KnTensors in, void *context) {
    (void)context;
    KnTensor *x = in.at[0], *three = kn_add_scalar(kn_full_like(x, 1), 2);
    kn_log(x);
    return kn_mul(kn_add(kn_sqrt(x), kn_sqrt(x)), three);
}

static void expect_each_pass_shown(const char *log) {
    void (*const passes[])(KnIr *) = {kn_fold_constants, kn_merge_common, kn_remove_dead};
    KnIr *ir = kn_trace(wasteful, KN_TENSORS(counting(KN_SHAPE(2))), NULL, NULL);
    for (int i = 0; i < 3; i++) {
        passes[i](ir);
        expect(strstr(log, kn_ir_text(ir)->text), "the log lacks the program after pass %d", i + 1);
    }
}

EXAMPLE(compile, "all four passes run, and the log has the IR and the C") {
    given("f(x) = (sqrt(x) + sqrt(x)) * (ones + 2), with a log(x) that is not used");
    KnIr *ir = kn_trace(wasteful, KN_TENSORS(counting(KN_SHAPE(2))), NULL, NULL);
    const char *traced = kn_ir_text(ir)->text;
    FILE *log = fopen(scratch_path("log"), "w+");
    kn_optimize(ir, log);
    show_program("optimised", ir);
    expect_int(count_kind(ir, KN_IR_MAP), 1);
    expect_int(count_loops(ir), 1);
    const char *text = close_log(log);
    expect(strstr(text, traced), "the log lacks the program as it was traced");
    expect_each_pass_shown(text);
    expect(strstr(text, kn_ir_text(ir)->text), "the log lacks the fused program");
    expect(strstr(text, "loop_"), "the log lacks the generated C");
}

EXAMPLE(compile, "a call gives the function's result from one launch, and leaves only that") {
    use_scratch_cache();
    given("f(x) = (sqrt(x) + sqrt(x)) * 3, on 5000 fours and then on 5000 nines");
    KnCompiled *compiled = kn_compile(wasteful, NULL);
    compiled->log = fopen(scratch_path("log"), "w");
    KnShape shape = KN_SHAPE(5000);
    KnTensor *first = kn_call(compiled, KN_TENSORS(filled(shape, KN_FLOAT32, 4)));
    expect(ftell(compiled->log) > 0, "nothing was printed to compiled->log");
    fclose(compiled->log);
    compiled->log = NULL;
    KnTensors nines = KN_TENSORS(filled(shape, KN_FLOAT32, 9));
    int64_t before = live_bytes();
    count_launches();
    KnTensor *second = kn_call(compiled, nines);
    int launches = stop_counting();
    expect(live_bytes() - before < 20000 + (int64_t)(sizeof *second + sizeof(KnStorage)) + 64,
           "the call left more than its result alive");
    expect_int(launches, 1);
    expect_tensor(first, filled(shape, KN_FLOAT32, 12));
    expect_tensor(second, filled(shape, KN_FLOAT32, 18));
}

// These count their runs in the context.
static KnTensor *first_input(KnTensors in, void *runs) {
    ++*(int *)runs;
    return in.at[0];
}

static KnTensor *gram(KnTensors in, void *runs) {
    ++*(int *)runs;
    return kn_matmul(kn_transpose(in.at[0], 0, 1), in.at[0]);
}

static void expect_traces(KnCompiled *compiled, const char *what, KnTensors in, int want) {
    forget_given();
    given("f returns its first input, and was called on a row-major float32 matrix (2, 2)");
    given("now it is called %s", what);
    int *runs = compiled->context, before = *runs;
    KnTensor *result = kn_call(compiled, in);
    int traces = *runs - before;
    expect_int(traces, want);
    expect_tensor(result, in.at[0]);
    hint("result-is-the-input");
    expect(result != in.at[0], "the result is the very tensor that was passed in");
}

EXAMPLE(compile, "the cache tells apart all that a trace depends on, and nothing else") {
    use_scratch_cache();
    int runs = 0;
    KnCompiled *compiled = kn_compile(first_input, &runs);
    KnShape shape = KN_SHAPE(2, 2);
    KnTensor *x = counting(shape), *later = kn_raw_slice(counting(KN_SHAPE(3, 2)), 0, 1, 3, 1);
    const struct {
        const char *what;
        KnTensors in;
    } calls[] = {
        {"for that first time", KN_TENSORS(x)},
        {"on a column-major one", KN_TENSORS(column_major(x))},
        {"on one of (3, 2)", KN_TENSORS(counting(KN_SHAPE(3, 2)))},
        {"on its first column, of (2, 1)", KN_TENSORS(kn_raw_slice(x, 1, 0, 1, 1))},
        {"on a bool one", KN_TENSORS(filled(shape, KN_BOOL, 1))},
        {"on one on another device", KN_TENSORS(kn_raw_to(x, KN_GUARDED))},
        {"on a leaf", KN_TENSORS(leaf(counting(shape)))},
        {"on two of them", KN_TENSORS(x, x)},
        {"on two, the second column-major", KN_TENSORS(x, column_major(x))},
    };
    for (int i = 0; i < 18; i++) {
        hint(i < 9 ? "key-too-short" : "traced-again");
        expect_traces(compiled, calls[i % 9].what, calls[i % 9].in, i < 9);
    }
    hint("traced-again");
    expect_traces(compiled, "on one at another offset", KN_TENSORS(later), 0);
    hint("traced-again");
    expect_traces(compiled, "on one that is selected from (3, 2, 2)",
                  KN_TENSORS(kn_raw_select(counting(KN_SHAPE(3, 2, 2)), 0, 0)), 0);
    kn_set_grad_enabled(false);
    hint("key-too-short");
    expect_traces(compiled, "with recording off", KN_TENSORS(x), 1);
}

EXAMPLE(compile, "numbers in the key do not run together") {
    use_scratch_cache();
    int runs = 0;
    KnCompiled *compiled = kn_compile(first_input, &runs);
    given(
        "f returns its input, and is called on 11 elements with stride 11, then 111 with stride 1");
    kn_call(compiled, KN_TENSORS(kn_raw_select(counting(KN_SHAPE(11, 11)), 1, 0)));
    hint("key-run-together");
    kn_call(compiled, KN_TENSORS(counting(KN_SHAPE(111))));
    expect_int(runs, 2);
}

EXAMPLE(compile, "the inputs must be there, and on one device") {
    int runs = 0;
    KnCompiled *compiled = kn_compile(first_input, &runs);
    KnTensor *x = scalar(1), *elsewhere = kn_raw_to(x, KN_GUARDED);
    expect_failure(kn_call(compiled, (KnTensors){0, NULL}), "");
    expect_failure(kn_call(compiled, KN_TENSORS(x, NULL)), "");
    expect_failure(kn_call(compiled, KN_TENSORS(NULL, x)), "");
    expect_failure(kn_call(compiled, KN_TENSORS(x, elsewhere)), "");
}

SEEDED(compile, "one compiled function serves changing shapes and layouts") {
    use_scratch_cache();
    int runs = 0;
    KnCompiled *compiled = kn_compile(gram, &runs);
    KnShape shape = draw_shape(2, 2);
    for (int i = 0; i < 3; i++) {
        forget_given();
        given("f(x) = matmul(transpose(x), x), call number %d", i + 1);
        KnTensors x = KN_TENSORS(shown("x", draw_tensor(.shape = shape)));
        KnTensor *result = kn_call(compiled, x);
        expect_tensor(emit("result", result), gram(x, &runs));
    }
}

static KnTensor *scaled_square(KnTensors in, void *runs) {
    ++*(int *)runs;
    return kn_mul(kn_mul(in.at[0], in.at[0]), in.at[1]);
}

EXAMPLE(gradients, "a weight that changes between steps gets its new gradient, with no new trace") {
    use_scratch_cache();
    int runs = 0;
    KnCompiled *compiled = kn_compile(scaled_square, &runs);
    KnTensor *x = leaf(floats(KN_SHAPE(2), 1, 2)), *w = writable(leaf(scalar(3)));
    KnTensor *unused = leaf(scalar(0));
    given("f(x, w, unused) = x * x * w, with x = [1, 2]; w is 3 and then 5");
    backward_from(kn_call(compiled, KN_TENSORS(x, w, unused)), floats(KN_SHAPE(2), 1, 10));
    expect_tensor(gradient_of(x), floats(KN_SHAPE(2), 6, 120));
    expect_tensor(gradient_of(w), scalar(41));
    expect(!unused->grad, "an input that f does not use was given a gradient");
    int runs_before = runs;
    kn_launch_fill(w, 5);
    backward_from(kn_call(compiled, KN_TENSORS(x, w, unused)), floats(KN_SHAPE(2), 1, 10));
    expect_tensor(gradient_of(x), floats(KN_SHAPE(2), 6 + 10, 120 + 200));
    expect(runs == runs_before, "f ran again in the second step");
}

static KnTensor *detached(KnTensors in, void *context) {
    (void)context;
    return kn_detach(in.at[0]);
}

EXAMPLE(gradients, "nothing is recorded where eager mode records nothing") {
    use_scratch_cache();
    given("f(x) = detach(x), and x is a leaf");
    KnTensor *result = kn_call(kn_compile(detached, NULL), KN_TENSORS(leaf(scalar(1))));
    expect_bool(result->requires_grad, false);
}

static KnTensor *product_of(KnTensors in, void *context) {
    (void)context;
    return kn_matmul(in.at[0], in.at[1]);
}

EXAMPLE(gradients, "the graph keeps the compiled function alive, and notices a changed input") {
    use_scratch_cache();
    given("f(a, b) = matmul(a, b); the scope of kn_compile closes before backward");
    KnTensor *a = leaf(floats(KN_SHAPE(1, 1), 2)), *b = writable(floats(KN_SHAPE(1, 1), 3));
    KnScope scope = kn_scope_open();
    KnTensor *result = kn_call(kn_compile(product_of, NULL), KN_TENSORS(a, b));
    kn_scope_return(scope, result);
    hint("compiled-not-retained");
    backward_from(result, floats(KN_SHAPE(1, 1), 10));
    expect_tensor(gradient_of(a), floats(KN_SHAPE(1, 1), 30));
    hint("saved-unchecked");
    result = kn_call(kn_compile(product_of, NULL), KN_TENSORS(a, b));
    given("then it is called again, and b is overwritten before backward");
    kn_launch_fill(b, 4);
    expect_failure(kn_backward(result), "");
}

static KnTensor *times_first_row(KnTensors in, void *context) {
    (void)context;
    return kn_matmul(in.at[0], kn_slice(in.at[1], 0, 0, 1, 1));
}

EXAMPLE(gradients,
        "the rule traces only the gradients that are awaited, and leaves recording off") {
    use_scratch_cache();
    given("f(a, b) = matmul(a, b[0:1]), with a = [[2]], a leaf, and b = [[3], [4]], which is not");
    KnTensors in = KN_TENSORS(leaf(floats(KN_SHAPE(1, 1), 2)), floats(KN_SHAPE(2, 1), 3, 4));
    KnTensor *result = kn_call(kn_compile(times_first_row, NULL), in), *grads[2] = {0};
    expect(result->node, "the result has no node");
    given("its rule is called with recording off, and a gradient of [[10]]");
    kn_set_grad_enabled(false);
    hint("every-input-a-leaf");
    kn_call_backward(result->node, floats(KN_SHAPE(1, 1), 10), grads);
    expect_tensor(grads[0], floats(KN_SHAPE(1, 1), 30));
    hint("recording-left-on");
    expect_bool(kn_is_grad_enabled(), false);
}

static int steps[3];

static void counted_optimize(KnIr *ir, FILE *log) {
    steps[0]++;
    kn_optimize(ir, log);
}

static KnProgram *counted_build(KnIr *ir) {
    steps[1]++;
    return kn_build(ir);
}

static void counted_run(const KnProgram *program, KnTensors inputs, KnTensor **outputs) {
    steps[2]++;
    kn_run_program(program, inputs, outputs);
}

EXAMPLE(gradients, "both passes go through the steps that the caller has set") {
    use_scratch_cache();
    given("f(a, b) = matmul(a, b), with compiled->optimize, build and run replaced");
    KnCompiled *compiled = kn_compile(product_of, NULL);
    compiled->optimize = counted_optimize;
    compiled->build = counted_build;
    compiled->run = counted_run;
    KnTensor *a = leaf(floats(KN_SHAPE(1, 1), 2)), *b = floats(KN_SHAPE(1, 1), 3);
    hint("steps-bypassed");
    backward_from(kn_call(compiled, KN_TENSORS(a, b)), b);
    expect(steps[0] == 2 && steps[1] == 2 && steps[2] == 2,
           "the three were called %d, %d and %d times, expected twice each", steps[0], steps[1],
           steps[2]);
}

static KnTensor *twice_first(KnTensors in, void *context) {
    (void)context;
    return kn_expand(in.at[0], KN_SHAPE(2));
}

EXAMPLE(gradients, "a backward program is not taken for a forward one with one more input") {
    use_scratch_cache();
    given("f(x, mask, ...) = expand(x, (2)), with x = 3, a leaf, and a bool mask");
    KnCompiled *compiled = kn_compile(twice_first, NULL);
    KnTensor *x = leaf(scalar(3)), *mask = bools(KN_SCALAR, 1), *grad = floats(KN_SHAPE(2), 1, 10);
    backward_from(kn_call(compiled, KN_TENSORS(x, mask)), grad);
    expect_tensor(gradient_of(x), scalar(11));
    given("then it is called with that gradient as a third input");
    hint("key-lacks-direction");
    KnTensor *result = kn_call(compiled, KN_TENSORS(x, mask, grad));
    expect_tensor(result, floats(KN_SHAPE(2), 3, 3));
}

SEEDED(gradients, "the gradients match finite differences") {
    if (case_number() >= 4) // a tracer may leave copies in, and then each case is a compilation
        return;
    use_scratch_cache();
    given("f(a, b) = matmul(a, b)");
    KnTensor *a = shown("a", draw_tensor(.shape = KN_SHAPE(2, 3), .layout = NO_REPEATS));
    KnTensor *b = shown("b", draw_tensor(.shape = KN_SHAPE(3, 2), .layout = NO_REPEATS));
    expect_gradients(call, KN_TENSORS(a, b), kn_compile(product_of, NULL));
}
