#include "codegen.h"

// What one loop does with each value.
typedef enum { UNUSED, LITERAL, LOADED, COMPUTED } Role;

typedef struct {
    const KnIr *ir;
    KnShape shape;
    Role *roles;
    KnDims dims; // one for each nested `for`: the innermost of the dimensions that it merges
    int64_t lengths[KN_MAX_DIMS];
} Loop;

static bool in_memory(const Loop *loop, int v) {
    return loop->roles[v] == LOADED || (loop->roles[v] == COMPUTED && loop->ir->at[v].stored);
}

static int64_t stride_of(const Loop *loop, int v, int dim) {
    const KnInstruction *value = &loop->ir->at[v];
    int own = dim - (loop->shape.ndim - value->shape.ndim);
    return own < 0 || value->shape.size[own] == 1 ? 0 : value->strides[own];
}

static bool can_merge(const Loop *loop, int outer, int inner) {
    for (int v = 0; v < loop->ir->count; v++)
        if (in_memory(loop, v) &&
            stride_of(loop, v, outer) != stride_of(loop, v, inner) * loop->shape.size[inner])
            return false;
    return true;
}

// As kn_merge_dims, but for any number of operands.
static void plan_nest(Loop *loop) {
    KnDims *dims = &loop->dims;
    for (int d = 0; d < loop->shape.ndim; d++) {
        if (loop->shape.size[d] == 1)
            continue;
        if (dims->count == 0 || !can_merge(loop, dims->at[dims->count - 1], d))
            loop->lengths[dims->count++] = 1;
        dims->at[dims->count - 1] = d;
        loop->lengths[dims->count - 1] *= loop->shape.size[d];
    }
}

static Loop plan_loop(const KnIr *ir, int first) {
    Loop loop = {ir, ir->at[first].shape, .roles = kn_scope_alloc(ir->count * sizeof(Role))};
    for (int v = first; v < ir->count; v++) {
        if (!kn_ir_same_loop(ir, first, v))
            continue;
        loop.roles[v] = COMPUTED;
        for (int k = 0; k < ir->at[v].n_args; k++) {
            int arg = ir->at[v].args[k];
            if (loop.roles[arg] != COMPUTED)
                loop.roles[arg] = ir->at[arg].kind == KN_IR_CONSTANT ? LITERAL : LOADED;
        }
    }
    plan_nest(&loop);
    return loop;
}

// No decimal spelling serves NaN and the infinities too.
static const char *literal(float x) {
    return kn_scope_format("from_bits(%#x /* %g */)", (unsigned)(KnElement){.float32 = x}.int32, x);
}

static const char *element(const Loop *loop, int v) {
    const char *index = "0";
    for (int i = 0; i < loop->dims.count; i++)
        index = kn_scope_format("%s + i%d * %lld", index, i,
                                (long long)stride_of(loop, v, loop->dims.at[i]));
    return kn_scope_format("p%d[%s]", v, index);
}

static const char *expression(const Loop *loop, int v) {
    const KnInstruction *value = &loop->ir->at[v];
    if (loop->roles[v] != COMPUTED)
        return loop->roles[v] == LITERAL ? literal(value->scalar) : element(loop, v);
    const char *args = kn_scope_format("v%d", value->args[0]);
    for (int k = 1; k < value->n_args; k++)
        args = kn_scope_format("%s, v%d", args, value->args[k]);
    if (value->kind == KN_IR_MAP)
        args = kn_scope_format("%s, %s", args, literal(value->scalar));
    return kn_scope_format("op_%s(%s)", kn_ir_name(value), args);
}

static void write_nest(KnString *code, const Loop *loop) {
    for (int i = 0; i < loop->dims.count; i++) {
        bool threads = i == 0 && kn_numel(loop->shape) >= KN_PARALLEL_ELEMENTS;
        bool vectors = i == loop->dims.count - 1;
        if (threads || vectors)
            kn_append(code, "    #pragma omp%s%s\n", threads ? " parallel for" : "",
                      vectors ? " simd" : "");
        kn_append(code, "    for (long long i%d = 0; i%d < %lld; i%d++)\n", i, i,
                  (long long)loop->lengths[i], i);
    }
}

static void write_body(KnString *code, const Loop *loop) {
    for (int v = 0; v < loop->ir->count; v++) {
        if (loop->roles[v] != UNUSED)
            kn_append(code, "        float v%d = %s;\n", v, expression(loop, v));
        if (loop->roles[v] == COMPUTED && in_memory(loop, v))
            kn_append(code, "        %s = v%d;\n", element(loop, v), v);
    }
}

static void write_loop(KnString *code, const KnIr *ir, int first) {
    KnScope scope = kn_scope_open();
    Loop loop = plan_loop(ir, first);
    kn_append(code, "void loop_%d(void *const *data) {\n", first);
    for (int v = 0; v < ir->count; v++)
        if (in_memory(&loop, v))
            kn_append(code, "    %s *p%d = data[%d];\n",
                      ir->at[v].dtype == KN_BOOL ? "unsigned char" : "float", v, v);
    write_nest(code, &loop);
    kn_append(code, "    {\n");
    write_body(code, &loop);
    kn_append(code, "    }\n}\n");
    kn_scope_close(scope);
}

void kn_generate_c(KnString *code, const KnIr *ir) {
    for (int v = 0; v < ir->count; v++)
        if (kn_ir_starts_loop(ir, v))
            write_loop(code, ir, v);
}

static void destroy_program(void *object) {
    KnProgram *program = object;
    kn_release(program->ir);
    kn_free(program->loops);
}

static void *load_library(const KnIr *ir) {
    KnString *code = kn_string_new();
    kn_ir_prelude(code);
    kn_generate_c(code, ir);
    KnError error;
    void *library = kn_jit_load(code->text, &error);
    kn_require(library, "compile", "%s", error.message);
    return library;
}

KnProgram *kn_build(KnIr *ir) {
    KnScope scope = kn_scope_open();
    KnProgram *program = kn_object_new(sizeof *program, destroy_program);
    program->ir = kn_retain(ir);
    program->loops = kn_alloc_zeroed(ir->count * sizeof *program->loops);
    void *library = NULL;
    for (int v = 0; v < ir->count; v++) {
        if (!kn_ir_starts_loop(ir, v))
            continue;
        library = library ? library : load_library(ir);
        program->loops[v] = (KnLoop *)kn_jit_function(library, kn_scope_format("loop_%d", v));
    }
    return kn_scope_return(scope, program);
}

// A loop may store values that come after its first, so all get their tensors before any loop runs.
static void run_stage(const KnProgram *program, int stage, KnTensors inputs, KnTensor **values) {
    const KnIr *ir = program->ir;
    KnDevice device = inputs.at[0]->device;
    for (int v = 0; v < ir->count; v++) {
        const KnInstruction *value = &ir->at[v];
        if (value->stage != stage || !value->stored)
            continue;
        if (value->kind == KN_IR_INPUT)
            values[v] = inputs.at[value->variant];
        else if (kn_ir_is_elementwise(value))
            values[v] = kn_empty(value->shape, value->dtype, device);
        else
            values[v] = kn_ir_evaluate(value, values, device);
    }
    for (int v = 0; v < ir->count; v++)
        if (program->loops[v] && ir->at[v].stage == stage)
            kn_ir_launch(ir, v, program->loops[v], values);
}

void kn_run_program(const KnProgram *program, KnTensors inputs, KnTensor **outputs) {
    const KnIr *ir = program->ir;
    KnTensor **values = kn_scope_alloc(ir->count * sizeof *values);
    int last = 0;
    for (int v = 0; v < ir->count; v++)
        last = ir->at[v].stage > last ? ir->at[v].stage : last;
    for (int stage = 0; stage <= last; stage++)
        run_stage(program, stage, inputs, values);
    for (int i = 0; i < ir->n_outputs; i++)
        outputs[i] = ir->outputs[i] == KN_IR_NONE ? NULL : values[ir->outputs[i]];
}
