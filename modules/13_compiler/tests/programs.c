#include "programs.h"

Program *new_program(void) {
    Program *p = kn_scope_alloc(sizeof *p);
    p->ir = kn_ir_new();
    return p;
}

KnTensors inputs_of(const Program *p) {
    return (KnTensors){p->n_inputs, p->inputs};
}

int input(Program *p, KnTensor *t) {
    KnInstruction made = {KN_IR_INPUT, p->n_inputs, .dtype = t->dtype, .shape = t->shape};
    memcpy(made.strides, t->strides, t->shape.ndim * sizeof *t->strides);
    p->inputs[p->n_inputs++] = t;
    return kn_ir_add(p->ir, made);
}

int constant(Program *p, KnShape shape, float value) {
    return kn_ir_add(p->ir, (KnInstruction){KN_IR_CONSTANT, .scalar = value, .shape = shape});
}

static int elementwise(Program *p, KnInstruction made) {
    for (int k = 0; k < made.n_args; k++)
        made.shape = kn_broadcast_shapes("test", made.shape, p->ir->at[made.args[k]].shape);
    return kn_ir_add(p->ir, made);
}

int map(Program *p, KnMapOp op, int x, float number) {
    return elementwise(p, (KnInstruction){KN_IR_MAP, op, 1, {x}, .scalar = number});
}

int zip(Program *p, KnZipOp op, int a, int b) {
    return elementwise(p, (KnInstruction){KN_IR_ZIP, op, 2, .args = {a, b}});
}

int compare(Program *p, KnCompareOp op, int a, int b) {
    return elementwise(p, (KnInstruction){KN_IR_COMPARE, op, 2, {a, b}, .dtype = KN_BOOL});
}

int where(Program *p, int condition, int a, int b) {
    return elementwise(p, (KnInstruction){KN_IR_WHERE, 0, 3, .args = {condition, a, b}});
}

int activation(Program *p, KnActivation id, int x) {
    return elementwise(p, (KnInstruction){KN_IR_ACTIVATION, id, 1, .args = {x}});
}

int cast(Program *p, int x, KnDType dtype) {
    return elementwise(p, (KnInstruction){KN_IR_COPY, 0, 1, {x}, .dtype = dtype});
}

int transposed(Program *p, int matrix) {
    KnInstruction m = p->ir->at[matrix];
    KnShape shape = KN_SHAPE(m.shape.size[1], m.shape.size[0]);
    return kn_ir_add(p->ir, (KnInstruction){KN_IR_VIEW, 0, 1, .args = {matrix}, .shape = shape,
                                            .strides = {m.strides[1], m.strides[0]}});
}

int row(Program *p, int matrix, int64_t index) {
    KnInstruction m = p->ir->at[matrix];
    return kn_ir_add(p->ir,
                     (KnInstruction){KN_IR_VIEW, 0, 1, .args = {matrix},
                                     .shape = KN_SHAPE(m.shape.size[1]), .strides = {m.strides[1]},
                                     .offset = index * m.strides[0]});
}

int column_sums(Program *p, int matrix) {
    KnShape shape = KN_SHAPE(1, p->ir->at[matrix].shape.size[1]);
    return reduce(p, KN_SUM, matrix, shape);
}

int reduce(Program *p, KnReduceOp op, int x, KnShape shape) {
    return kn_ir_add(p->ir, (KnInstruction){KN_IR_REDUCE, op, 1, {x}, .shape = shape});
}

int by_row(Program *p, KnReduceOp op, int x) {
    KnShape shape = p->ir->at[x].shape;
    shape.size[shape.ndim - 1] = 1;
    return reduce(p, op, x, shape);
}

int by_column(Program *p, int x) {
    KnShape shape = p->ir->at[x].shape;
    for (int d = 0; d < shape.ndim - 1; d++)
        shape.size[d] = 1;
    return reduce(p, KN_SUM, x, shape);
}

int expanded(Program *p, int x, KnShape shape) {
    KnInstruction base = p->ir->at[x], view = {KN_IR_VIEW, 0, 1, {x}, .shape = shape};
    for (int d = 0; d < base.shape.ndim; d++)
        if (base.shape.size[d] > 1)
            view.strides[d + shape.ndim - base.shape.ndim] = base.strides[d];
    return kn_ir_add(p->ir, view);
}

int product(Program *p, int a, int b) {
    KnShape shape = KN_SHAPE(p->ir->at[a].shape.size[0], p->ir->at[b].shape.size[1]);
    return kn_ir_add(p->ir, (KnInstruction){KN_IR_MATMUL, 0, 2, {a, b}, .shape = shape});
}

// Every result broadcasts to `full`. Products are squashed, so that rounding errors stay small.
static int draw_step(Program *p, int a, int b, KnShape full) {
    bool is_matrix = kn_shape_equal(p->ir->at[a].shape, full);
    switch (draw_int(0, is_matrix ? 9 : 6)) {
    case 0: return constant(p, p->ir->at[a].shape, (float)draw_int(-1, 2) / 2);
    case 1: return map(p, KN_ADD_SCALAR, a, (float)draw_int(1, 2) / 4);
    case 2: return zip(p, KN_SUB, a, b);
    case 3: return zip(p, KN_MAXIMUM, a, b);
    case 4: return activation(p, KN_TANH, zip(p, KN_MUL, a, b));
    case 5: return where(p, compare(p, KN_LT, a, b), a, b);
    case 6: return activation(p, KN_SIGMOID, a);
    case 7: return activation(p, KN_TANH, column_sums(p, a));
    case 8: return row(p, a, draw_int(0, (int)full.size[0] - 1));
    default: return activation(p, KN_TANH, product(p, a, product(p, transposed(p, a), a)));
    }
}

void draw_instructions(Program *p, int64_t rows, int64_t columns, int count) {
    KnShape full = KN_SHAPE(rows, columns);
    int *values = kn_scope_alloc((count + 4) * sizeof *values), n = 0;
    values[n++] = constant(p, KN_SCALAR, 0.5f);
    values[n++] = input(p, draw_tensor(.shape = KN_SHAPE(columns), .low = -1, .high = 1));
    values[n++] = input(p, draw_tensor(.shape = KN_SHAPE(rows, 1), .low = -1, .high = 1));
    values[n++] = input(p, draw_tensor(.shape = full, .low = -1, .high = 1));
    for (int a = values[3], b = values[1]; n < count + 4; n++) {
        if (draw_int(0, 3) > 0) {
            a = values[draw_int(n > 5 ? n - 5 : 0, n - 1)];
            b = values[draw_int(0, n - 1)];
        }
        values[n] = draw_step(p, a, b, full);
    }
    kn_ir_output(p->ir, values[n - 1]);
    kn_ir_output(p->ir, KN_IR_NONE);
    kn_ir_output(p->ir, values[draw_int(0, n - 1)]);
    kn_ir_output(p->ir, values[draw_int(n - 3, n - 1)]);
}

Program *draw_program(void) {
    Program *p = new_program();
    int64_t rows = draw_size(), columns = draw_size();
    draw_instructions(p, rows, columns, 1 + case_number() / 3);
    return p;
}

static int draw_row_step(Program *p, int a, int b, KnShape frame) {
    bool is_wide = kn_shape_equal(p->ir->at[a].shape, frame);
    switch (draw_int(0, is_wide ? 8 : 4)) {
    case 0: return map(p, KN_ADD_SCALAR, a, 0.25f);
    case 1: return zip(p, KN_SUB, a, b);
    case 2: return activation(p, KN_TANH, zip(p, KN_MUL, b, a));
    case 3: return where(p, compare(p, KN_LT, a, b), a, b);
    case 4: return zip(p, KN_MAXIMUM, expanded(p, b, frame), a);
    case 5: return by_row(p, KN_MAX, a);
    case 6: return map(p, KN_MUL_SCALAR, by_column(p, a), 0.125f);
    default: return map(p, KN_MUL_SCALAR, by_row(p, KN_SUM, a), 0.125f);
    }
}

void draw_row_instructions(Program *p, KnShape frame, int count) {
    KnShape narrow = frame;
    narrow.size[frame.ndim - 1] = 1;
    const KnShape shapes[] = {KN_SHAPE(frame.size[frame.ndim - 1]), narrow, frame};
    int *values = kn_scope_alloc((count + 4) * sizeof *values), n = 0;
    values[n++] = constant(p, KN_SCALAR, 0.5f);
    for (int i = 0; i < 3; i++)
        values[n++] = input(p, draw_tensor(.shape = shapes[i], .low = -1, .high = 1));
    for (; n < count + 4; n++) {
        int b = values[draw_int(0, n - 1)];
        values[n] = draw_row_step(p, values[draw_int(n > 5 ? n - 3 : 3, n - 1)], b, frame);
    }
    int last = zip(p, KN_ADD, values[n - 1], values[3]);
    kn_ir_output(p->ir, zip(p, KN_SUB, values[n - 2], by_row(p, KN_MAX, last)));
    kn_ir_output(p->ir, KN_IR_NONE);
    kn_ir_output(p->ir, by_column(p, last));
    kn_ir_output(p->ir, values[draw_int(0, n - 1)]);
    kn_remove_dead(p->ir);
}

Program *draw_row_program(void) {
    Program *p = new_program();
    KnShape frame = draw_shape(1, 3);
    draw_row_instructions(p, frame, 2 + case_number() / 2);
    return p;
}

void show_program(const char *title, const KnIr *ir) {
    given("%s:\n%.1100s", title, kn_ir_text(ir)->text);
}

KnTensor *tensor_for(const Program *p, int v, KnTensor *const *values) {
    const KnInstruction *value = &p->ir->at[v];
    if (value->kind == KN_IR_INPUT)
        return p->inputs[value->variant];
    return kn_ir_evaluate(value, values, test_device());
}

Outputs interpreted(const KnIr *ir, KnTensors inputs) {
    for (int v = 0; v < ir->count; v++)
        for (int k = 0; k < ir->at[v].n_args; k++)
            expect(ir->at[v].args[k] >= 0 && ir->at[v].args[k] < v,
                   "v%d reads v%d, which is not an earlier value", v, ir->at[v].args[k]);
    for (int i = 0; i < ir->n_outputs; i++)
        expect(ir->outputs[i] >= KN_IR_NONE && ir->outputs[i] < ir->count,
               "output %d is v%d, which does not exist", i, ir->outputs[i]);
    Outputs outputs = {.count = ir->n_outputs};
    kn_interpret(ir, inputs, outputs.at);
    return outputs;
}

void expect_outputs(Outputs got, Outputs want) {
    expect(got.count == want.count, "there are %d outputs, expected %d", got.count, want.count);
    for (int i = 0; i < want.count; i++) {
        expect(!got.at[i] == !want.at[i], "output %d should be %s", i,
               want.at[i] ? "a tensor" : "absent");
        if (want.at[i])
            check_tensor(SITE(kn_scope_format("output %d", i)), got.at[i], want.at[i], CLOSE);
    }
}

void emit_outputs(Outputs outputs) {
    for (int i = 0; i < outputs.count; i++)
        if (outputs.at[i])
            emit(kn_scope_format("output %d", i), outputs.at[i]);
}

int count_kind(const KnIr *ir, KnIrKind kind) {
    int count = 0;
    for (int v = 0; v < ir->count; v++)
        count += ir->at[v].kind == kind;
    return count;
}

int count_loops(const KnIr *ir) {
    int count = 0;
    for (int v = 0; v < ir->count; v++)
        count += kn_ir_starts_loop(ir, v);
    return count;
}

void use_scratch_cache(void) {
    kn_jit_configure((KnJitOptions){.folder = scratch_path("cache"), .flags = "-O0"});
}

static int launches;

static void count_one(void *context, const KnLaunch *launch) {
    (void)context, (void)launch;
    launches++;
}

static KnObserver counter = {.before = count_one};

void count_launches(void) {
    launches = 0;
    kn_add_observer(&counter);
}

int stop_counting(void) {
    kn_remove_observer(&counter);
    return launches;
}
