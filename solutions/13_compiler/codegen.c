#include "codegen.h"

// A loop works through tiles of its innermost dimension, in one or more parts for each tile. Values
// pass between parts in arrays on the stack, so a program with too many is not split.
enum { TILE = 256, MOST_VALUES_TO_SPLIT = 256 };

// What one loop does with each value.
typedef enum { UNUSED, LITERAL, LOADED, COMPUTED } Role;

typedef struct {
    const KnIr *ir;
    KnShape shape;
    Role *roles;
    int *parts; // for each computed value, the part that computes it
    int n_parts;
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
    if (dims->count == 0) // a single element
        loop->lengths[dims->count++] = 1;
}

// A processor overlaps iterations only if they are short, so a part holds one slow instruction.
static void plan_parts(Loop *loop) {
    int slow = 0;
    for (int v = 0; v < loop->ir->count && loop->ir->count <= MOST_VALUES_TO_SPLIT; v++) {
        slow += loop->roles[v] == COMPUTED && kn_ir_is_slow(&loop->ir->at[v]);
        loop->parts[v] = slow > 0 ? slow - 1 : 0;
    }
    loop->n_parts = slow > 0 ? slow : 1;
}

static Loop plan_loop(const KnIr *ir, int first) {
    Loop loop = {ir, ir->at[first].shape, .roles = kn_scope_alloc(ir->count * sizeof(Role)),
                 .parts = kn_scope_alloc(ir->count * sizeof(int))};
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
    plan_parts(&loop);
    return loop;
}

static bool computes(const Loop *loop, int part, int v) {
    return loop->roles[v] == COMPUTED && loop->parts[v] == part;
}

// Whether any part from `first` to `last` has v as an arg.
static bool is_read(const Loop *loop, int v, int first, int last) {
    for (int user = v + 1; user < loop->ir->count; user++) {
        if (loop->roles[user] != COMPUTED || loop->parts[user] < first || loop->parts[user] > last)
            continue;
        for (int k = 0; k < loop->ir->at[user].n_args; k++)
            if (loop->ir->at[user].args[k] == v)
                return true;
    }
    return false;
}

static bool is_carried(const Loop *loop, int v) {
    return loop->roles[v] == COMPUTED && is_read(loop, v, loop->parts[v] + 1, loop->n_parts - 1);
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

static const char *slot(const Loop *loop, int v) {
    return kn_scope_format("tile%d[i%d - start]", v, loop->dims.count - 1);
}

static const char *operation(const KnInstruction *value) {
    const char *args = kn_scope_format("v%d", value->args[0]);
    for (int k = 1; k < value->n_args; k++)
        args = kn_scope_format("%s, v%d", args, value->args[k]);
    if (value->kind == KN_IR_MAP)
        args = kn_scope_format("%s, %s", args, literal(value->scalar));
    return kn_scope_format("op_%s(%s)", kn_ir_name(value), args);
}

// For a value that the part reads but does not compute.
static const char *operand(const Loop *loop, int v) {
    if (loop->roles[v] == LITERAL)
        return literal(loop->ir->at[v].scalar);
    return loop->roles[v] == LOADED ? element(loop, v) : slot(loop, v);
}

static void write_value(KnString *code, const Loop *loop, int v) {
    kn_append(code, "            float v%d = %s;\n", v, operation(&loop->ir->at[v]));
    if (in_memory(loop, v))
        kn_append(code, "            %s = v%d;\n", element(loop, v), v);
    if (is_carried(loop, v))
        kn_append(code, "            %s = v%d;\n", slot(loop, v), v);
}

static void write_part(KnString *code, const Loop *loop, int part) {
    int i = loop->dims.count - 1;
    kn_append(code, "        #pragma omp simd\n");
    kn_append(code, "        for (long long i%d = start; i%d < end; i%d++) {\n", i, i, i);
    for (int v = 0; v < loop->ir->count; v++) {
        if (computes(loop, part, v))
            write_value(code, loop, v);
        else if (loop->roles[v] != UNUSED && is_read(loop, v, part, part))
            kn_append(code, "            float v%d = %s;\n", v, operand(loop, v));
    }
    kn_append(code, "        }\n");
}

// Opens a block that runs for each tile, from `start` to `end` of the innermost dimension.
static void write_nest(KnString *code, const Loop *loop) {
    int innermost = loop->dims.count - 1;
    long long length = loop->lengths[innermost];
    if (kn_numel(loop->shape) >= KN_PARALLEL_ELEMENTS)
        kn_append(code, "    #pragma omp parallel for\n");
    for (int i = 0; i < innermost; i++)
        kn_append(code, "    for (long long i%d = 0; i%d < %lld; i%d++)\n", i, i,
                  (long long)loop->lengths[i], i);
    kn_append(code, "    for (long long start = 0; start < %lld; start += %d) {\n", length, TILE);
    kn_append(code, "        long long end = start + %d < %lld ? start + %d : %lld;\n", TILE,
              length, TILE, length);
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
    for (int v = 0; v < ir->count; v++)
        if (is_carried(&loop, v))
            kn_append(code, "        float tile%d[%d];\n", v, TILE);
    for (int part = 0; part < loop.n_parts; part++)
        write_part(code, &loop, part);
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
