#include "schedules.h"

void expect_same_after(void (*pass)(KnIr *), const Program *p) {
    show_program("before", p->ir);
    Outputs want = interpreted(p->ir, inputs_of(p));
    pass(p->ir);
    show_program("after", p->ir);
    Outputs got = interpreted(p->ir, inputs_of(p));
    expect_outputs(got, want);
    emit_outputs(got);
}

bool is_output(const KnIr *ir, int v) {
    for (int i = 0; i < ir->n_outputs; i++)
        if (ir->outputs[i] == v)
            return true;
    return false;
}

bool reads(const KnInstruction *user, int v) {
    for (int k = 0; k < user->n_args; k++)
        if (user->args[k] == v)
            return true;
    return false;
}

static bool together(const KnIr *ir, int a, int b) {
    return kn_ir_same_loop(ir, a, b) || kn_ir_same_row_loop(ir, a, b);
}

static bool is_generated(const KnIr *ir, const KnShape *frames, int v) {
    return kn_ir_is_elementwise(&ir->at[v]) || (frames && frames[v].ndim > 0);
}

static bool could_share(const KnIr *ir, const KnShape *frames, int a, int b) {
    return is_generated(ir, frames, a) && is_generated(ir, frames, b) &&
           (frames ? kn_shape_equal(frames[a], frames[b])
                   : kn_shape_equal(ir->at[a].shape, ir->at[b].shape));
}

static void expect_scheduled(const KnIr *ir, const KnShape *frames, int v) {
    const KnInstruction *value = &ir->at[v];
    bool stored = value->kind == KN_IR_INPUT || is_output(ir, v);
    int users = 0, last = v;
    expect(value->stage >= 0 && value->stage <= ir->count, "v%d's stage is out of range", v);
    hint("reads-too-early");
    for (int u = v + 1; u < ir->count; u++) {
        if (!reads(&ir->at[u], v))
            continue;
        expect(ir->at[u].stage > value->stage || together(ir, u, v),
               "v%d reads v%d, which is neither in its loop nor in an earlier stage", u, v);
        stored |=
            value->kind == KN_IR_CONSTANT ? !is_generated(ir, frames, u) : !together(ir, u, v);
        users++, last = u;
    }
    hint("stored-wrongly");
    expect(value->stored == stored, "v%d should %sbe stored", v, stored ? "" : "not ");
    hint("left-behind");
    if (users == 1 && !is_output(ir, v) && could_share(ir, frames, v, last))
        expect(together(ir, v, last), "v%d should be in the loop of its one user", v);
    hint(NULL);
}

void expect_schedule(const KnIr *ir, const KnShape *frames) {
    for (int v = 0; v < ir->count; v++)
        expect_scheduled(ir, frames, v);
}

void *build_code(const KnIr *ir, void (*generate)(KnString *, const KnIr *)) {
    show_program("the program", ir);
    KnString *code = kn_string_new(), *again = kn_string_new();
    kn_ir_prelude(code);
    kn_ir_prelude(again);
    generate(code, ir);
    generate(again, ir);
    expect(strcmp(code->text, again->text) == 0, "the same program gave two different texts");
    KnError error;
    void *library = kn_jit_load(code->text, &error);
    expect(library, "the generated C does not build: %s", error.message);
    return library;
}

KnLoop *loop_at(void *library, int first) {
    KnLoop *loop = (KnLoop *)kn_jit_function(library, kn_scope_format("loop_%d", first));
    expect(loop, "the generated C has no function loop_%d", first);
    return loop;
}

// The loop gets right operands, and its results are spoilt beforehand. Constants have no memory.
static void expect_loop(const KnIr *ir, void *library, int first, KnTensor *const *want,
                        KnTensor **got) {
    KnTensor **values = kn_scope_alloc(ir->count * sizeof *values);
    for (int v = 0; v < ir->count; v++)
        if (ir->at[v].stored && ir->at[v].kind != KN_IR_CONSTANT)
            values[v] = together(ir, first, v)
                            ? writable(filled(want[v]->shape, want[v]->dtype, 1234))
                            : want[v];
    kn_ir_launch(ir, first, loop_at(library, first), values);
    for (int v = first; v < ir->count; v++) {
        if (!values[v] || values[v] == want[v])
            continue;
        const char *what = kn_scope_format("v%d (%s)", v, kn_ir_name(&ir->at[v]));
        check_tensor(SITE(what), got[v] = values[v], want[v], CLOSE);
    }
}

void expect_library(const Program *p, void *library, bool (*starts)(const KnIr *, int)) {
    const KnIr *ir = p->ir;
    KnTensor **want = kn_scope_alloc(ir->count * sizeof *want);
    KnTensor **got = kn_scope_alloc(ir->count * sizeof *got);
    for (int v = 0; v < ir->count; v++)
        got[v] = want[v] = tensor_for(p, v, want);
    for (int v = 0; v < ir->count; v++)
        if (starts(ir, v))
            expect_loop(ir, library, v, want, got);
    for (int i = 0; i < ir->n_outputs; i++)
        if (ir->outputs[i] != KN_IR_NONE)
            emit(kn_scope_format("output %d", i), got[ir->outputs[i]]);
}

Outputs outputs_of(void (*run)(const KnProgram *, KnTensors, KnTensor **), const KnProgram *program,
                   const Program *p) {
    Outputs outputs = {.count = program->ir->n_outputs};
    for (int i = 0; i < outputs.count; i++)
        outputs.at[i] = p->inputs[0];
    run(program, inputs_of(p), outputs.at);
    return outputs;
}

KnTensor *call(KnTensors in, void *compiled) {
    return kn_call(compiled, in);
}

const char *close_log(FILE *log) {
    char *text = kn_scope_alloc(1 << 16);
    rewind(log);
    expect(fread(text, 1, (1 << 16) - 1, log) > 0, "nothing was printed to the log");
    fclose(log);
    return text;
}
