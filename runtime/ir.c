#include "ir.h"

#include <stdio.h>

#include "tensor.h" // for the struct's fields only: the runtime calls no module

static void destroy_ir(void *object) {
    KnIr *ir = object;
    kn_free(ir->at);
    kn_free(ir->outputs);
}

KnIr *kn_ir_new(void) {
    return kn_object_new(sizeof(KnIr), destroy_ir);
}

static void make_row_major(KnInstruction *instruction) {
    int64_t stride = 1;
    for (int d = instruction->shape.ndim - 1; d >= 0; d--) {
        instruction->strides[d] = stride;
        stride *= instruction->shape.size[d] > 0 ? instruction->shape.size[d] : 1;
    }
}

int kn_ir_add(KnIr *ir, KnInstruction instruction) {
    kn_require(ir->count < KN_IR_LIMIT, "compile", "the function has over %d instructions",
               KN_IR_LIMIT);
    kn_require(instruction.dtype == KN_FLOAT32 || instruction.dtype == KN_BOOL, "compile",
               "a tensor is %s, and only float32 and bool can be compiled",
               kn_dtype_name(instruction.dtype));
    if (instruction.kind != KN_IR_INPUT && instruction.kind != KN_IR_VIEW)
        make_row_major(&instruction);
    instruction.stage = ir->count > 0 ? ir->at[ir->count - 1].stage + 1 : 0;
    instruction.stored = true;
    ir->at = kn_realloc(ir->at, (ir->count + 1) * sizeof *ir->at);
    ir->at[ir->count] = instruction;
    return ir->count++;
}

void kn_ir_output(KnIr *ir, int value) {
    ir->outputs = kn_realloc(ir->outputs, (ir->n_outputs + 1) * sizeof *ir->outputs);
    ir->outputs[ir->n_outputs++] = value;
}

bool kn_ir_is_elementwise(const KnInstruction *instruction) {
    return instruction->kind >= KN_IR_COPY;
}

bool kn_ir_is_slow(const KnInstruction *instruction) {
    enum { LAST_MAP = 1, FIRST_ACTIVATION = 1, FIRST_BACKWARD = 3 }; // log, sigmoid and silu
    switch (instruction->kind) {
    case KN_IR_MAP: return instruction->variant <= LAST_MAP;
    case KN_IR_ACTIVATION: return instruction->variant >= FIRST_ACTIVATION;
    case KN_IR_ACTIVATION_BACKWARD: return instruction->variant >= FIRST_BACKWARD;
    default: return false;
    }
}

static bool is_in_plain_loop(const KnInstruction *instruction) {
    return kn_ir_is_elementwise(instruction) && instruction->frame.ndim == 0;
}

bool kn_ir_same_loop(const KnIr *ir, int a, int b) {
    const KnInstruction *x = &ir->at[a], *y = &ir->at[b];
    return x->stage == y->stage && is_in_plain_loop(x) && is_in_plain_loop(y) &&
           kn_shape_equal(x->shape, y->shape);
}

bool kn_ir_same_row_loop(const KnIr *ir, int a, int b) {
    const KnInstruction *x = &ir->at[a], *y = &ir->at[b];
    return x->stage == y->stage && x->frame.ndim > 0 && kn_shape_equal(x->frame, y->frame);
}

static bool run_together(const KnIr *ir, int a, int b) {
    return kn_ir_same_loop(ir, a, b) || kn_ir_same_row_loop(ir, a, b);
}

static bool comes_first(const KnIr *ir, int value) {
    for (int earlier = value - 1; earlier >= 0; earlier--)
        if (run_together(ir, earlier, value))
            return false;
    return true;
}

bool kn_ir_starts_loop(const KnIr *ir, int value) {
    return is_in_plain_loop(&ir->at[value]) && comes_first(ir, value);
}

bool kn_ir_starts_row_loop(const KnIr *ir, int value) {
    return ir->at[value].frame.ndim > 0 && comes_first(ir, value);
}

// Each row is in the order of its kernel's enum.
const char *kn_ir_name(const KnInstruction *instruction) {
    static const char *const names[][6] = {
        [KN_IR_CONSTANT] = {"constant"},
        [KN_IR_VIEW] = {"view"},
        [KN_IR_MATMUL] = {"matmul"},
        [KN_IR_REDUCE] = {"sum", "amax"},
        [KN_IR_MAP] = {"exp", "log", "sqrt", "pow", "add_scalar", "mul_scalar"},
        [KN_IR_ZIP] = {"add", "sub", "mul", "div", "maximum"},
        [KN_IR_COMPARE] = {"eq", "lt", "gt"},
        [KN_IR_WHERE] = {"where"},
        [KN_IR_ACTIVATION] = {"relu", "sigmoid", "tanh", "silu", "gelu", "gelu_tanh"},
        [KN_IR_ACTIVATION_BACKWARD] = {"relu_backward", "sigmoid_backward", "tanh_backward",
                                       "silu_backward", "gelu_backward", "gelu_tanh_backward"},
    };
    if (instruction->kind == KN_IR_INPUT)
        return "input";
    if (instruction->kind == KN_IR_COPY)
        return instruction->dtype == KN_BOOL ? "to_bool" : "copy";
    unsigned variant = instruction->variant;
    const char *name = variant < 6 ? names[instruction->kind][variant] : NULL;
    return name ? name : "unknown";
}

static void append_operands(KnString *text, const KnInstruction *instruction) {
    enum { FIRST_MAP_WITH_SCALAR = 3 };
    KnIrKind kind = instruction->kind;
    for (int k = 0; k < instruction->n_args; k++)
        kn_append(text, " v%d", instruction->args[k]);
    if (kind == KN_IR_INPUT)
        kn_append(text, " %d", instruction->variant);
    if (kind == KN_IR_CONSTANT ||
        (kind == KN_IR_MAP && instruction->variant >= FIRST_MAP_WITH_SCALAR))
        kn_append(text, " %.9g", instruction->scalar);
    if (kind == KN_IR_VIEW) {
        KnShape strides = instruction->shape;
        memcpy(strides.size, instruction->strides, sizeof strides.size);
        kn_append(text, " +%lld by %s", (long long)instruction->offset,
                  kn_shape_text(strides).text);
    }
}

static void append_schedule(KnString *text, const KnInstruction *instruction) {
    kn_append(text, "  stage %d", instruction->stage);
    if (instruction->frame.ndim > 0)
        kn_append(text, ", rows of %s", kn_shape_text(instruction->frame).text);
    if (instruction->in_arena)
        kn_append(text, ", at byte %lld", (long long)instruction->place);
    kn_append(text, "%s\n", instruction->stored ? "" : ", not stored");
}

KnString *kn_ir_text(const KnIr *ir) {
    enum { WIDTH = 28 };
    KnString *text = kn_string_new();
    for (int v = 0; v < ir->count; v++) {
        const KnInstruction *instruction = &ir->at[v];
        size_t start = text->length;
        kn_append(text, "v%d = %s", v, kn_ir_name(instruction));
        append_operands(text, instruction);
        int used = (int)(text->length - start);
        kn_append(text, "%*s %s%s", used < WIDTH ? WIDTH - used : 0, "",
                  instruction->dtype == KN_BOOL ? "bool " : "",
                  kn_shape_text(instruction->shape).text);
        append_schedule(text, instruction);
    }
    kn_append(text, "return");
    for (int i = 0; i < ir->n_outputs; i++)
        kn_append(text, ir->outputs[i] == KN_IR_NONE ? " none" : " v%d", ir->outputs[i]);
    return text;
}

// A launch's arguments, each listed once, and their addresses by value.
typedef struct {
    KnTensor *const *values;
    KnArgument *arguments;
    int count;
    void **data;
} Operands;

static void add_operand(Operands *operands, int value, bool written) {
    const KnTensor *t = operands->values[value];
    if (!t || operands->data[value])
        return;
    operands->data[value] = (char *)t->storage->data + t->offset * kn_dtype_size(t->dtype);
    operands->arguments[operands->count++] =
        (KnArgument){written ? "out" : "x", .tensor = t, .written = written};
}

void kn_ir_launch(const KnIr *ir, int first, KnLoop *loop, KnTensor *const *values) {
    KnScope scope = kn_scope_open();
    Operands operands = {values, .arguments = kn_scope_alloc(ir->count * sizeof(KnArgument)),
                         .data = kn_scope_alloc(ir->count * sizeof(void *))};
    for (int v = first; v < ir->count; v++) {
        if (!run_together(ir, first, v))
            continue;
        for (int k = 0; k < ir->at[v].n_args; k++)
            add_operand(&operands, ir->at[v].args[k], false);
        add_operand(&operands, v, true);
    }
    KnLaunch launch = {"fused", operands.arguments, .n_arguments = operands.count};
    kn_launch_begin(&launch);
    kn_require(launch.device == KN_CPU || launch.device == KN_GUARDED, "compile",
               "generated C cannot run on device %s", kn_device_name(launch.device));
    loop(operands.data);
    kn_launch_end(&launch);
    kn_scope_close(scope);
}
