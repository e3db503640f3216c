// As in compile_test.c, a test puts many loops in one program, to need few compilations.
#include <pthread.h>

#include "schedules.h"

static void *build_rows(const Program *p) {
    kn_fuse_rows(p->ir);
    void *library = build_code(p->ir, kn_generate_rows);
    for (int v = 0; v < p->ir->count; v++)
        expect(kn_ir_starts_row_loop(p->ir, v) ||
                   !kn_jit_function(library, kn_scope_format("loop_%d", v)),
               "there is a function loop_%d, though no row loop starts there", v);
    return library;
}

static void expect_row_loops(const Program *p) {
    use_scratch_cache();
    expect_library(p, build_rows(p), kn_ir_starts_row_loop);
}

EXAMPLE(generate_rows, "each row loses its own mean, and the columns are added up") {
    Program *p = new_program();
    int x = input(p, shown("input 0", floats(KN_SHAPE(2, 3), 1, 2, 6, 10, 20, 30)));
    int centred = zip(p, KN_SUB, x, map(p, KN_MUL_SCALAR, by_row(p, KN_SUM, x), 1.0f / 3));
    kn_ir_output(p->ir, centred);
    kn_ir_output(p->ir, by_column(p, centred));
    expect_row_loops(p);
}

EXAMPLE(generate_rows, "a maximum may be negative, infinite or NaN") {
    Program *p = new_program();
    KnTensor *x =
        floats(KN_SHAPE(5, 2), -3, -2, -INFINITY, -INFINITY, NAN, 1, 1, -NAN, 5, INFINITY);
    kn_ir_output(p->ir, by_row(p, KN_MAX, input(p, shown("input 0", x))));
    hint("maximum-loses-values");
    expect_row_loops(p);
}

EXAMPLE(generate_rows, "sums are added up in double, and constants keep every bit") {
    Program *p = new_program();
    KnTensor *large = floats(KN_SHAPE(3, 3), 1e8, 1, -1e8, 1, 1e8, -1e8, -1e8, -1e8, 1);
    int tiny = constant(p, KN_SCALAR, 0x1p-100f), x = input(p, shown("input 0", large));
    int sums = zip(p, KN_MUL, by_row(p, KN_SUM, x), tiny);
    kn_ir_output(p->ir, map(p, KN_MUL_SCALAR, sums, 0x1p100f));
    kn_ir_output(p->ir, by_column(p, x));
    hint("sum-in-float");
    expect_row_loops(p);
}

static void *launch_first_loop(void *loop_and_data) {
    void **both = loop_and_data;
    (*(KnLoop **)both[0])(both[1]);
    return NULL;
}

EXAMPLE(generate_rows, "four long rows that wait for a sum do not all go on the stack") {
    enum { N = 60000, STACK_BYTES = 6 * KN_MOST_KEPT };
    given("the input is a row of 60000 ones, and the stack has room for 1.5 KN_MOST_KEPT floats");
    use_scratch_cache();
    Program *p = new_program();
    KnTensor *ones = kn_full(KN_SHAPE(N), 1, KN_FLOAT32, KN_CPU), *result = kn_empty_like(ones);
    int x = input(p, ones), last = by_row(p, KN_MAX, x), waiting = x;
    for (int i = 0; i < 4; i++) {
        waiting = map(p, KN_ADD_SCALAR, map(p, KN_ADD_SCALAR, waiting, 3), -2);
        last = zip(p, KN_ADD, last, waiting);
    }
    kn_ir_output(p->ir, last);
    KnLoop *loop = loop_at(build_rows(p), 1);
    void *data[14] = {kn_data(ones), [13] = kn_data(result)};
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setguardsize(&attributes, (size_t)4 * STACK_BYTES);
    hint("everything-kept");
    void *both[] = {&loop, data};
    expect_int(pthread_create(&thread, &attributes, launch_first_loop, both), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    hint(NULL);
    expect_number(get(result, 0), 1 + 2 + 3 + 4 + 5);
    expect_number(get(result, N - 1), 1 + 2 + 3 + 4 + 5);
}

// Bools in and out, operands that lack dimensions, and a value that is stored and then waits.
static void add_masked_rows(Program *p) {
    KnShape frame = KN_SHAPE(2, 3, 2, 5);
    int x = input(p, draw_tensor(.shape = frame, .layout = NO_REPEATS));
    int mask = input(p, draw_tensor(.shape = KN_SHAPE(3, 1, 5), .dtype = KN_BOOL, .high = 1));
    int scale = input(p, draw_tensor(.shape = KN_SHAPE(2, 1), .layout = ROW_MAJOR));
    int masked =
        where(p, mask, zip(p, KN_MUL, x, scale), input(p, draw_tensor(.shape = KN_SCALAR)));
    int top = by_row(p, KN_MAX, masked), count = by_row(p, KN_SUM, constant(p, frame, 1));
    kn_ir_output(p->ir, masked);
    kn_ir_output(p->ir, compare(p, KN_EQ, masked, top));
    kn_ir_output(p->ir, compare(p, KN_GT, zip(p, KN_DIV, top, count), scale));
}

SEEDED(generate_rows, "the row loops of a large drawn program store what the kernels give") {
    if (case_number() > 0) // one compilation holds all the cases
        return;
    Program *p = new_program();
    add_masked_rows(p);
    const KnShape frames[] = {KN_SHAPE(7), KN_SHAPE(3, 2), KN_SHAPE(2, 1, 19), KN_SHAPE(2, 3, 4)};
    for (int i = 0; i < 4; i++)
        draw_row_instructions(p, frames[i], 12);
    expect_row_loops(p);
}

static KnTensor *softmax(KnTensors in, void *context) {
    (void)context;
    KnTensor *powers = kn_exp(kn_sub(in.at[0], kn_amax(in.at[0], KN_DIMS(-1), true)));
    return kn_div(powers, kn_sum(powers, KN_DIMS(-1), true));
}

static KnTensor *rms_norm(KnTensors in, void *context) {
    (void)context;
    KnTensor *square = kn_mean(kn_pow(in.at[0], 2), KN_DIMS(-1), true);
    return kn_mul(kn_div(in.at[0], kn_sqrt(kn_add_scalar(square, 1e-5f))), in.at[1]);
}

static KnTensor *layer_norm(KnTensors in, void *context) {
    KnTensor *centred = kn_sub(in.at[0], kn_mean(in.at[0], KN_DIMS(-1), true));
    return kn_add(rms_norm(KN_TENSORS(centred, in.at[1]), context), in.at[2]);
}

// Whatever makes or reads a value of x's size is one row loop, which stores one such value.
static void expect_one_row_loop(KnIr *ir, const KnTensor *x) {
    kn_optimize_fused(ir, NULL);
    show_program("optimised", ir);
    int first = 0, stored = 0;
    while (first < ir->count && !kn_ir_starts_row_loop(ir, first))
        first++;
    expect(first < ir->count, "there is no row loop");
    for (int v = 0; v < ir->count; v++) {
        const KnInstruction *value = &ir->at[v];
        bool is_large = value->kind != KN_IR_INPUT && elements(value->shape) == elements(x->shape);
        expect(kn_ir_same_row_loop(ir, first, v) || !(is_large || value->kind == KN_IR_REDUCE),
               "v%d is outside the row loop of v%d", v, first);
        stored += is_large && value->stored;
    }
    expect_int(stored, 1);
}

EXAMPLE(compile_fused, "a softmax and the two norms are one row loop, forward and backward") {
    KnFunction *const functions[] = {softmax, rms_norm, layer_norm};
    KnTensor *x = leaf(counting(KN_SHAPE(2, 2, 3))), *weight = leaf(counting(KN_SHAPE(3)));
    for (int i = 0; i < 6; i++) {
        forget_given();
        given("%s, %s", (const char *[]){"softmax", "RMS norm", "layer norm"}[i % 3],
              i < 3 ? "forward" : "backward");
        if (i == 3)
            hint("broadcasts-left-in");
        KnTensors in = KN_TENSORS(x, weight, weight, kn_detach(x));
        expect_one_row_loop(i < 3 ? kn_trace(functions[i], in, NULL, NULL)
                                  : kn_trace_backward(functions[i - 3], in, NULL),
                            x);
    }
}

static KnTensor *softmax_of_product(KnTensors in, void *context) {
    KnTensor *x = in.at[0], *scores = kn_add(kn_matmul(x, x), kn_matmul(x, x));
    return kn_exp(kn_matmul(softmax(KN_TENSORS(scores), context), x));
}

EXAMPLE(compile_fused, "the core passes run and the buffers are planned, and the log has it all") {
    given("f(x) = exp(matmul(softmax(matmul(x, x) + matmul(x, x)), x))");
    KnIr *ir = kn_trace(softmax_of_product, KN_TENSORS(counting(KN_SHAPE(4, 4))), NULL, NULL);
    FILE *log = fopen(scratch_path("log"), "w+");
    kn_optimize_fused(ir, log);
    show_program("optimised", ir);
    expect_int(count_kind(ir, KN_IR_MATMUL), 2);
    expect_int(ir->arena_bytes, 128);
    const char *text = close_log(log);
    KnString *loops = kn_string_new(), *row_loops = kn_string_new();
    kn_generate_c(loops, ir);
    kn_generate_rows(row_loops, ir);
    expect(strstr(text, kn_ir_text(ir)->text), "the log lacks the planned program");
    expect(strstr(text, loops->text) && strstr(text, row_loops->text), "the log lacks some C");
}

EXAMPLE(compile_fused, "a softmax is one launch, and allocates only its result") {
    use_scratch_cache();
    given("x is 50 rows of 200 ones, which are 40000 bytes");
    KnCompiled *compiled = kn_compile_fused(softmax, NULL);
    KnTensors x = KN_TENSORS(filled(KN_SHAPE(50, 200), KN_FLOAT32, 1));
    kn_call(compiled, x);
    int64_t before = allocated_bytes();
    count_launches();
    KnTensor *result = kn_call(compiled, x);
    int launches = stop_counting();
    int64_t bytes = allocated_bytes() - before;
    expect_tensor(result, filled(KN_SHAPE(50, 200), KN_FLOAT32, 0.005));
    expect_int(launches, 1);
    expect(bytes < 60000, "%lld bytes were allocated", (long long)bytes);
}

EXAMPLE(compile_fused, "a missing compiler is an error only if there is a row loop") {
    kn_jit_configure((KnJitOptions){.folder = scratch_path("cache"), .compiler = "no-such-cc"});
    given("the compiler is called no-such-cc");
    Program *p = new_program();
    int sums = by_row(p, KN_SUM, input(p, counting(KN_SHAPE(2, 2))));
    kn_ir_output(p->ir, sums);
    kn_build_fused(p->ir);
    kn_fuse_rows(p->ir);
    expect_failure(kn_build_fused(p->ir), "no-such-cc");
}

static KnTensor *all_three(KnTensors in, void *context) {
    KnTensor *sum = kn_add(layer_norm(in, context), in.at[0]);
    return softmax(KN_TENSORS(rms_norm(KN_TENSORS(sum, in.at[1]), context)), context);
}

TORCH(compile_fused, "norms", "softmax(rms_norm(layer_norm(x) + x)) has PyTorch's gradients") {
    use_scratch_cache();
    KnTensor *x = torch_leaf("x"), *weight = torch_leaf("weight"), *bias = torch_leaf("bias");
    expect_torch_gradients(kn_call(kn_compile_fused(all_three, NULL), KN_TENSORS(x, weight, bias)));
}

SEEDED(compile_fused, "a large drawn program gives what the interpreter gives") {
    if (case_number() != 1) // two compilations, for the guarded device
        return;
    use_scratch_cache();
    Program *p = new_program();
    draw_instructions(p, 3, 5, 10);
    for (int i = 0; i < 3; i++)
        draw_row_instructions(p, KN_SHAPE(1 + i, 2, 4 - i), 12);
    Outputs want = interpreted(p->ir, inputs_of(p));
    kn_optimize_fused(p->ir, NULL);
    show_program("the program", p->ir);
    int64_t earlier = kn_jit_builds();
    Outputs got = outputs_of(kn_run_planned, kn_build_fused(p->ir), p);
    expect(kn_jit_builds() - earlier <= 2, "the program took more than two compilations");
    expect_outputs(got, want);
    emit_outputs(got);
}
