#include "schedules.h"

static int view(Program *p, int x, KnShape shape, KnShape strides, int64_t offset) {
    KnInstruction made = {KN_IR_VIEW, 0, 1, {x}, .shape = shape, .offset = offset};
    memcpy(made.strides, strides.size, sizeof made.strides);
    return kn_ir_add(p->ir, made);
}

// Gives each of the views a user, and checks whether the pass sends that past it.
static void expect_bypassed(Program *p, const int *views, int count, bool bypassed) {
    int half = constant(p, KN_SCALAR, 0.5f);
    for (int i = 0; i < count; i++)
        kn_ir_output(p->ir, zip(p, KN_SUB, half, views[i]));
    expect_same_after(kn_bypass_broadcasts, p);
    for (int i = 0; i < count; i++) {
        int user = half + 1 + i, want = bypassed ? p->ir->at[views[i]].args[0] : views[i];
        expect(p->ir->at[user].args[1] == want, "v%d should read v%d", user, want);
    }
}

EXAMPLE(broadcasts, "a view that only repeats its argument is bypassed") {
    Program *p = new_program();
    int sums = input(p, counting(KN_SHAPE(2, 1))), x = input(p, counting(KN_SHAPE(2, 3)));
    const int views[] = {
        expanded(p, sums, KN_SHAPE(2, 3)),
        expanded(p, x, KN_SHAPE(2, 2, 3)),
        view(p, sums, KN_SHAPE(1, 2, 1), KN_SHAPE(7, 1, 7), 0),
        expanded(p, input(p, scalar(5)), widest_shape()),
    };
    expect_bypassed(p, views, 4, true);
}

EXAMPLE(broadcasts, "a view that picks, moves or regroups elements stays") {
    Program *p = new_program();
    int x = input(p, counting(KN_SHAPE(2, 2))), sums = input(p, counting(KN_SHAPE(2, 1)));
    int flat = input(p, counting(KN_SHAPE(1, 2)));
    int window = input(p, kn_raw_slice(counting(KN_SHAPE(2, 4)), 1, 0, 1, 1));
    const int views[] = {
        transposed(p, x),
        view(p, x, KN_SHAPE(1, 2), KN_SHAPE(2, 1), 0),
        view(p, x, KN_SHAPE(2, 2), KN_SHAPE(0, 1), 0),
        view(p, sums, KN_SHAPE(2, 2), KN_SHAPE(0, 1), 0),
        view(p, flat, KN_SHAPE(2), KN_SHAPE(1), 0),
        view(p, window, KN_SHAPE(2, 1), KN_SHAPE(4, 1), 1),
        view(p, window, KN_SHAPE(1, 2, 2), KN_SHAPE(0, 4, 1), 0),
        expanded(p, transposed(p, x), KN_SHAPE(3, 2, 2)),
        map(p, KN_EXP, x, 0),
    };
    hint("transpose-bypassed");
    expect_bypassed(p, views, 9, false);
}

EXAMPLE(broadcasts, "activations, reductions and outputs keep the view") {
    Program *p = new_program();
    KnShape shape = KN_SHAPE(2, 3);
    int wide = expanded(p, input(p, counting(KN_SHAPE(2, 1))), shape);
    activation(p, KN_TANH, wide);
    kn_ir_add(p->ir,
              (KnInstruction){KN_IR_ACTIVATION_BACKWARD, KN_TANH, 2, {wide, wide}, .shape = shape});
    by_row(p, KN_SUM, wide);
    kn_ir_output(p->ir, wide);
    const char *before = kn_ir_text(p->ir)->text;
    kn_bypass_broadcasts(p->ir);
    expect_text(kn_ir_text(p->ir)->text, before);
}

SEEDED(broadcasts, "the outputs stay, and no maximum reads an expanded value") {
    Program *p = draw_row_program();
    expect_same_after(kn_bypass_broadcasts, p);
    for (int v = 0; v < p->ir->count; v++)
        if (p->ir->at[v].kind == KN_IR_ZIP)
            expect(p->ir->at[p->ir->at[v].args[0]].kind != KN_IR_VIEW, "v%d still reads a view", v);
}

static void expect_frame(const KnIr *ir, int v, KnShape want) {
    forget_given();
    show_program("the program", ir);
    check_shape(SITE(kn_scope_format("the frame of v%d", v)), kn_frames(ir)[v], want);
}

EXAMPLE(frames, "a row's sum, and what is made from it alone, have the frame of the rows") {
    Program *p = new_program();
    KnShape frame = KN_SHAPE(2, 3), narrow = KN_SHAPE(2, 1);
    int x = constant(p, frame, 1), scale = map(p, KN_EXP, constant(p, narrow, 1), 0);
    int sum = by_row(p, KN_SUM, x), mean = zip(p, KN_MUL, scale, sum);
    int other = by_row(p, KN_MAX, constant(p, KN_SHAPE(2, 2), 1));
    expect_frame(p->ir, x, KN_SCALAR);
    expect_frame(p->ir, sum, frame);
    expect_frame(p->ir, scale, narrow);
    hint("narrow-left-out");
    expect_frame(p->ir, mean, frame);
    expect_frame(p->ir, zip(p, KN_ADD, other, mean), KN_SHAPE(2, 2));
    hint(NULL);
    expect_frame(p->ir, zip(p, KN_SUB, x, other), frame);
    expect_frame(p->ir, zip(p, KN_ADD, sum, constant(p, KN_SHAPE(4, 2, 1), 1)), KN_SHAPE(4, 2, 1));
}

EXAMPLE(frames, "a column sum has no frame if the rows wait for it") {
    Program *p = new_program();
    KnShape frame = KN_SHAPE(2, 3);
    int x = constant(p, frame, 1), sums = by_column(p, x);
    expect_frame(p->ir, map(p, KN_EXP, sums, 0), KN_SHAPE(1, 3));
    expanded(p, sums, frame);
    map(p, KN_EXP, x, 0);
    expect_frame(p->ir, sums, frame);
    zip(p, KN_DIV, x, sums);
    hint("column-sum-read-early");
    expect_frame(p->ir, sums, KN_SCALAR);
    int others = by_column(p, x);
    zip(p, KN_DIV, others, x);
    expect_frame(p->ir, others, KN_SCALAR);
}

EXAMPLE(frames, "other reductions, and rows that are too short or too long, have none") {
    const struct {
        KnShape from, to;
        KnReduceOp op;
        bool fits;
    } cases[] = {
        {KN_SHAPE(2), KN_SHAPE(1), KN_MAX, true},
        {KN_SHAPE(2, KN_LONGEST_ROW), KN_SHAPE(2, 1), KN_SUM, true},
        {KN_SHAPE(2, KN_LONGEST_ROW + 1), KN_SHAPE(2, 1), KN_SUM, false},
        {KN_SHAPE(2, 1), KN_SHAPE(2, 1), KN_SUM, false},
        {KN_SHAPE(0, 3), KN_SHAPE(0, 1), KN_SUM, false},
        {KN_SHAPE(3, 0), KN_SHAPE(3, 1), KN_SUM, false},
        {KN_SCALAR, KN_SCALAR, KN_SUM, false},
        {KN_SHAPE(2, 3), KN_SHAPE(1, 1), KN_SUM, false},
        {KN_SHAPE(3, 3, 3), KN_SHAPE(3, 1, 1), KN_SUM, false},
        {KN_SHAPE(2, 2, 3), KN_SHAPE(2, 1, 3), KN_SUM, false},
        {KN_SHAPE(1, 3), KN_SHAPE(1, 3), KN_SUM, false},
        {KN_SHAPE(2, 3), KN_SHAPE(1, 3), KN_MAX, false},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        Program *p = new_program();
        int v = reduce(p, cases[i].op, constant(p, cases[i].from, 1), cases[i].to);
        expect_frame(p->ir, v, cases[i].fits ? cases[i].from : KN_SCALAR);
    }
}

EXAMPLE(frames, "the column sums that have frames hold at most KN_MOST_COLUMNS elements") {
    Program *p = new_program();
    const int64_t widths[] = {4, KN_MOST_COLUMNS - 6, 3, 2, 2};
    for (int i = 0; i < 5; i++) {
        KnShape frame = KN_SHAPE(2, widths[i]);
        int sums = by_column(p, constant(p, frame, 1));
        expect_frame(p->ir, sums, i == 2 || i == 4 ? KN_SCALAR : frame);
    }
}

SEEDED(frames, "a value's frame is its own shape, or comes from an arg") {
    const KnIr *ir = draw_row_program()->ir;
    show_program("the program", ir);
    const KnShape *frames = kn_frames(ir);
    for (int v = 0; v < ir->count; v++) {
        const KnInstruction *value = &ir->at[v];
        KnShape own = kn_ir_is_elementwise(value) ? value->shape : KN_SCALAR;
        bool explained = kn_shape_equal(frames[v], own);
        for (int k = 0; k < value->n_args; k++) {
            int arg = value->args[k];
            KnShape offered = value->kind == KN_IR_REDUCE ? ir->at[arg].shape : frames[arg];
            explained |= value->kind != KN_IR_VIEW && kn_shape_equal(frames[v], offered);
        }
        expect(explained, "v%d has the frame %s", v, kn_shape_text(frames[v]).text);
        emit_number("elements in the frame", (double)elements(frames[v]));
    }
}

static void expect_fused_rows(const Program *p) {
    const KnIr *ir = p->ir;
    expect_same_after(kn_fuse_rows, p);
    const KnShape *frames = kn_frames(ir);
    for (int v = 0; v < ir->count; v++) {
        bool only_wide = true;
        for (int u = 0; u < ir->count; u++)
            if (ir->at[u].stage == ir->at[v].stage && kn_shape_equal(frames[u], frames[v]))
                only_wide &= kn_shape_equal(ir->at[u].shape, frames[u]);
        hint(NULL);
        if (only_wide && frames[v].ndim > 0)
            hint("every-loop-by-rows");
        check_shape(SITE(kn_scope_format("v%d's frame", v)), ir->at[v].frame,
                    only_wide ? KN_SCALAR : frames[v]);
    }
    expect_schedule(ir, frames);
}

// The softmax of the first input, as the program's first output.
static Program *softmax_program(void) {
    Program *p = new_program();
    int x = input(p, counting(KN_SHAPE(2, 3)));
    int weights = map(p, KN_EXP, zip(p, KN_SUB, x, by_row(p, KN_MAX, x)), 0);
    kn_ir_output(p->ir, zip(p, KN_DIV, weights, by_row(p, KN_SUM, weights)));
    return p;
}

EXAMPLE(fuse_rows, "a softmax and its column sums are one row loop, whatever the schedule was") {
    Program *p = softmax_program();
    kn_ir_output(p->ir, by_column(p, zip(p, KN_MUL, 3, constant(p, KN_SCALAR, 2))));
    for (int again = 0; again < 2; again++) {
        forget_given();
        expect_fused_rows(p);
        for (int v = 1; v < p->ir->count; v++)
            expect(p->ir->at[v].kind == KN_IR_CONSTANT || kn_ir_same_row_loop(p->ir, 1, v),
                   "v%d should be in the row loop of v1", v);
    }
}

EXAMPLE(fuse_rows, "a chain with no reduction stays an ordinary loop") {
    Program *p = softmax_program();
    int after = product(p, p->ir->outputs[0], input(p, counting(KN_SHAPE(3, 3))));
    int last = activation(p, KN_TANH, map(p, KN_MUL_SCALAR, after, 2));
    kn_ir_output(p->ir, last);
    p->ir->at[last].frame = KN_SHAPE(2, 3);
    expect_fused_rows(p);
    expect_int(count_loops(p->ir), 1);
}

SEEDED(fuse_rows, "the schedule keeps every rule") {
    expect_fused_rows(draw_row_program());
}

EXAMPLE(row_passes, "a softmax takes three passes, and another loop starts from 0") {
    Program *p = softmax_program();
    int turned = transposed(p, p->ir->outputs[0]);
    int tops = by_row(p, KN_MAX, turned),
        later = zip(p, KN_ADD, expanded(p, 4, KN_SHAPE(3, 2, 1)), 4);
    kn_ir_output(p->ir, zip(p, KN_SUB, turned, tops));
    kn_ir_output(p->ir, later);
    for (int v = 1; v <= 5; v++) {
        p->ir->at[v].stage = 1;
        p->ir->at[v].frame = KN_SHAPE(2, 3);
    }
    int last = p->ir->outputs[1];
    p->ir->at[tops].frame = p->ir->at[last].frame = KN_SHAPE(3, 2);
    p->ir->at[last].stage = p->ir->at[tops].stage;
    show_program("the program", p->ir);
    const int *passes = kn_row_passes(p->ir), want[] = {0, 0, 1, 1, 1, 2, 0, 0, 0, 0, 1};
    for (int v = 0; v < p->ir->count; v++)
        expect(passes[v] == want[v], "v%d is in pass %d, expected %d", v, passes[v], want[v]);
}

SEEDED(row_passes, "each value is in the first pass in which its args are ready") {
    KnIr *ir = draw_row_program()->ir;
    kn_fuse_rows(ir);
    show_program("the program", ir);
    const int *passes = kn_row_passes(ir);
    for (int v = 0; v < ir->count; v++) {
        bool is_first = passes[v] == 0;
        for (int u = 0; u < v; u++) {
            if (!reads(&ir->at[v], u) || !kn_ir_same_row_loop(ir, u, v))
                continue;
            int wait = passes[v] - passes[u], least = ir->at[u].kind == KN_IR_REDUCE ? 1 : 0;
            expect(wait >= least, "v%d is in pass %d, before v%d is ready", v, passes[v], u);
            is_first |= wait == least;
        }
        expect(is_first, "v%d could be in a pass before %d", v, passes[v]);
    }
    emit_number("the first value's pass", passes[0]); // the others depend on the schedule
}
