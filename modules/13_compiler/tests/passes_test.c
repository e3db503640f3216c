#include "schedules.h"

static const KnInstruction *output(const Program *p, int i) {
    return &p->ir->at[p->ir->outputs[i]];
}

// The values that the outputs depend on.
static void mark(const KnIr *ir, int v, bool *needed) {
    if (v == KN_IR_NONE || needed[v])
        return;
    needed[v] = true;
    for (int k = 0; k < ir->at[v].n_args; k++)
        mark(ir, ir->at[v].args[k], needed);
}

static const bool *needed_values(const KnIr *ir) {
    bool *needed = kn_scope_alloc(ir->count);
    for (int i = 0; i < ir->n_outputs; i++)
        mark(ir, ir->outputs[i], needed);
    return needed;
}

EXAMPLE(fold, "a chain of constants becomes one constant") {
    Program *p = new_program();
    input(p, scalar(0));
    int two = constant(p, KN_SHAPE(2, 3), 2), five = map(p, KN_ADD_SCALAR, two, 3);
    int flipped = transposed(p, zip(p, KN_SUB, five, two));
    kn_ir_output(p->ir, flipped);
    kn_ir_output(p->ir, compare(p, KN_GT, five, two));
    kn_ir_output(p->ir, column_sums(p, five));
    expect_same_after(kn_fold_constants, p);
    expect(output(p, 0)->kind == KN_IR_CONSTANT && output(p, 1)->kind == KN_IR_CONSTANT,
           "the first two outputs should now be constants");
    hint("folded-view-keeps-strides");
    expect(output(p, 0)->strides[0] == 2 && output(p, 0)->strides[1] == 1,
           "a constant of shape (3, 2) should have the row-major strides (2, 1)");
}

EXAMPLE(fold, "no rule of algebra is used that NaN, infinity or -0 would break") {
    Program *p = new_program();
    int x = input(p, shown("input 0", floats(KN_SHAPE(3), INFINITY, -0.0, -1)));
    int zero = constant(p, KN_SCALAR, 0), one = constant(p, KN_SCALAR, 1);
    kn_ir_output(p->ir, zip(p, KN_MAXIMUM, zip(p, KN_DIV, zero, zero), one));
    kn_ir_output(p->ir, map(p, KN_MUL_SCALAR, x, 0));
    kn_ir_output(p->ir, zip(p, KN_MUL, x, zero));
    kn_ir_output(p->ir, zip(p, KN_DIV, one, zip(p, KN_ADD, x, zero)));
    hint("school-algebra");
    expect_same_after(kn_fold_constants, p);
}

EXAMPLE(fold, "a result of -0 is not folded") {
    Program *p = new_program();
    int one = input(p, shown("input 0", scalar(1)));
    int minus_zero = map(p, KN_MUL_SCALAR, constant(p, KN_SCALAR, 0), -1);
    kn_ir_output(p->ir, zip(p, KN_DIV, one, minus_zero));
    hint("minus-zero-folded");
    expect_same_after(kn_fold_constants, p);
}

EXAMPLE(fold, "a large constant is folded as one element") {
    Program *p = new_program();
    kn_ir_output(p->ir, map(p, KN_SQRT, constant(p, KN_SHAPE(100000), 9), 0));
    show_program("before", p->ir);
    int64_t before = allocated_bytes();
    kn_fold_constants(p->ir);
    expect(allocated_bytes() - before < 100000, "folding made a tensor of the whole shape");
    expect_number(output(p, 0)->scalar, 3);
}

SEEDED(fold, "the outputs stay, and nothing is left to fold") {
    Program *p = draw_program();
    expect_same_after(kn_fold_constants, p);
    KnTensor **values = kn_scope_alloc(p->ir->count * sizeof *values);
    for (int v = 0; v < p->ir->count; v++) {
        const KnInstruction *value = &p->ir->at[v];
        values[v] = tensor_for(p, v, values);
        if (get(values[v], 0) == 0 && signbit(get(values[v], 0)))
            continue;
        int constants = 0;
        for (int k = 0; k < value->n_args; k++)
            constants += p->ir->at[value->args[k]].kind == KN_IR_CONSTANT;
        if (kn_ir_is_elementwise(value) || value->kind == KN_IR_VIEW)
            expect(constants < value->n_args, "v%d has only constants for args", v);
    }
}

EXAMPLE(cse, "merging two values makes their users alike too") {
    Program *p = new_program();
    int x = input(p, floats(KN_SHAPE(2), 1, 2));
    for (int i = 0; i < 2; i++)
        kn_ir_output(p->ir, activation(p, KN_TANH, map(p, KN_EXP, x, 0)));
    expect_same_after(kn_merge_common, p);
    hint("compared-before-renaming");
    expect(p->ir->outputs[0] == p->ir->outputs[1], "the two outputs should be one value");
}

EXAMPLE(cse, "0 is not -0, and a NaN is itself") {
    Program *p = new_program();
    int x = input(p, shown("input 0", scalar(1)));
    const float scalars[] = {0, -0.0f, NAN, NAN};
    for (int i = 0; i < 4; i++)
        kn_ir_output(p->ir, zip(p, KN_DIV, x, map(p, KN_MUL_SCALAR, x, scalars[i])));
    hint("scalars-compared-as-floats");
    expect_same_after(kn_merge_common, p);
    expect(p->ir->outputs[2] == p->ir->outputs[3], "the last two outputs should be one value");
}

EXAMPLE(cse, "instructions that differ in any one field stay apart") {
    Program *p = new_program();
    int x = input(p, counting(KN_SHAPE(2, 2))), y = input(p, floats(KN_SHAPE(2, 2), 4, 1, 0, 2));
    KnInstruction whole = {KN_IR_VIEW, 0, 1, {x}, .shape = KN_SHAPE(2, 2), .strides = {2, 1}};
    const int values[] = {
        row(p, x, 0),
        row(p, x, 1),
        transposed(p, x),
        kn_ir_add(p->ir, whole),
        zip(p, KN_SUB, x, y),
        zip(p, KN_SUB, y, x),
        zip(p, KN_ADD, x, y),
        compare(p, KN_EQ, x, y),
        map(p, KN_EXP, x, 0),
        activation(p, KN_RELU, x),
        cast(p, x, KN_BOOL),
        cast(p, x, KN_FLOAT32),
        constant(p, KN_SHAPE(2), 1),
        constant(p, KN_SHAPE(3), 1),
    };
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        kn_ir_output(p->ir, values[i]);
    hint("field-not-compared");
    expect_same_after(kn_merge_common, p);
}

SEEDED(cse, "a program that is written out twice shares everything") {
    Program *p = draw_program();
    int count = p->ir->count, n_outputs = p->ir->n_outputs;
    for (int v = 0; v < count; v++) {
        KnInstruction again = p->ir->at[v];
        for (int k = 0; k < again.n_args; k++)
            again.args[k] += count;
        kn_ir_add(p->ir, again);
    }
    for (int i = 0; i < n_outputs; i++)
        kn_ir_output(p->ir, p->ir->outputs[i] + (p->ir->outputs[i] == KN_IR_NONE ? 0 : count));
    expect_same_after(kn_merge_common, p);
    for (int i = 0; i < n_outputs; i++)
        expect(p->ir->outputs[i] == p->ir->outputs[i + n_outputs],
               "outputs %d and %d should be one value", i, i + n_outputs);
}

EXAMPLE(dce, "a value whose only user is dead is dead too") {
    Program *p = new_program();
    int unused = input(p, scalar(1)), x = input(p, scalar(4));
    activation(p, KN_TANH, map(p, KN_EXP, unused, 0));
    kn_ir_output(p->ir, map(p, KN_SQRT, x, 0));
    expect_same_after(kn_remove_dead, p);
    hint("dead-users-count");
    expect_int(p->ir->count, 2);
}

SEEDED(dce, "the outputs stay, and depend on all that is left") {
    Program *p = draw_program();
    expect_same_after(kn_remove_dead, p);
    const bool *needed = needed_values(p->ir);
    for (int v = 0; v < p->ir->count; v++)
        expect(needed[v], "no output depends on v%d", v);
}

static void expect_fused(const Program *p) {
    expect_same_after(kn_fuse, p);
    expect_schedule(p->ir, NULL);
}

EXAMPLE(fuse, "a chain is one loop, which broadcasts its inputs and stores only its end") {
    Program *p = new_program();
    int x = input(p, counting(KN_SHAPE(2, 3))), bias = input(p, counting(KN_SHAPE(3)));
    int hidden = activation(p, KN_TANH, zip(p, KN_ADD, x, bias));
    kn_ir_output(p->ir, zip(p, KN_MUL, hidden, constant(p, KN_SCALAR, 2)));
    expect_fused(p);
    expect_int(count_loops(p->ir), 1);
}

EXAMPLE(fuse, "a reduction splits a chain, and a value waits for its user") {
    Program *p = new_program();
    int x = input(p, counting(KN_SHAPE(2, 3)));
    int weights = map(p, KN_EXP, x, 0), bent = activation(p, KN_TANH, x);
    kn_ir_output(p->ir, zip(p, KN_ADD, zip(p, KN_DIV, weights, column_sums(p, weights)), bent));
    expect_fused(p);
    expect_int(count_loops(p->ir), 2);
}

EXAMPLE(fuse, "several outputs come from one loop, as in a backward pass") {
    Program *p = new_program();
    int x = input(p, counting(KN_SHAPE(2, 3))), shared = activation(p, KN_TANH, x);
    kn_ir_output(p->ir, map(p, KN_MUL_SCALAR, map(p, KN_EXP, shared, 0), 2));
    kn_ir_output(p->ir, column_sums(p, zip(p, KN_MUL, shared, x)));
    kn_ir_output(p->ir, activation(p, KN_RELU, x));
    expect_fused(p);
    expect_int(count_loops(p->ir), 1);
}

SEEDED(fuse, "the schedule keeps every rule") {
    Program *p = draw_program();
    kn_remove_dead(p->ir);
    expect_fused(p);
}
