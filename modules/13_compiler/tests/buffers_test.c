#include "schedules.h"

static void expect_lifetime(const KnLifetime *lives, int v, int first, int last) {
    expect(lives[v].first == first && lives[v].last == last,
           "v%d lives from stage %d to %d, expected %d to %d", v, lives[v].first, lives[v].last,
           first, last);
}

// In the examples each value has the stage that kn_ir_add gave it, which is its number.
EXAMPLE(lifetimes, "a value lives until the latest stage that reads it, and an output for ever") {
    Program *p = new_program();
    int x = input(p, scalar(1)), late = map(p, KN_EXP, x, 0), early = map(p, KN_SQRT, x, 0);
    kn_ir_output(p->ir, KN_IR_NONE);
    kn_ir_output(p->ir, early);
    p->ir->at[late].stage = 3;
    show_program("the program", p->ir);
    const KnLifetime *lives = kn_lifetimes(p->ir);
    hint("last-in-the-list");
    expect_lifetime(lives, x, 0, 3);
    hint(NULL);
    expect_lifetime(lives, late, 3, 3);
    expect_lifetime(lives, early, 2, KN_FOREVER);
}

EXAMPLE(lifetimes, "a view keeps its argument alive") {
    Program *p = new_program();
    int x = input(p, counting(KN_SHAPE(2, 2))), square = product(p, x, x);
    int cube = product(p, transposed(p, transposed(p, square)), x);
    kn_ir_output(p->ir, row(p, cube, 1));
    show_program("the program", p->ir);
    const KnLifetime *lives = kn_lifetimes(p->ir);
    hint("view-outlives-base");
    expect_lifetime(lives, square, 1, 4);
    expect_lifetime(lives, cube, 4, KN_FOREVER);
}

static Program *draw_scheduled(void) {
    Program *p = new_program();
    for (int i = 0; i <= case_number() / 10; i++) {
        int64_t rows = draw_size(), columns = draw_int(1, 24);
        draw_instructions(p, rows, columns, 2 + case_number() / 4);
    }
    kn_remove_dead(p->ir);
    show_program("the program, in which each value's stage is its place in the list", p->ir);
    return p;
}

// Whether anything needs v's elements in this stage or a later one.
static bool is_needed(const KnIr *ir, int v, int stage) {
    bool needed = is_output(ir, v) || ir->at[v].stage >= stage;
    for (int u = v + 1; u < ir->count; u++)
        if (reads(&ir->at[u], v))
            needed |=
                ir->at[u].kind == KN_IR_VIEW ? is_needed(ir, u, stage) : ir->at[u].stage >= stage;
    return needed;
}

SEEDED(lifetimes, "a value is needed in its last stage, and not after it") {
    const KnIr *ir = draw_scheduled()->ir;
    const KnLifetime *lives = kn_lifetimes(ir);
    for (int v = 0; v < ir->count; v++) {
        int last = lives[v].last;
        expect(lives[v].first == ir->at[v].stage, "v%d starts in stage %d", v, lives[v].first);
        expect(is_needed(ir, v, last), "v%d lives until stage %d, and is not needed then", v, last);
        expect(last == KN_FOREVER || !is_needed(ir, v, last + 1), "v%d is needed after stage %d", v,
               last);
        emit_number("last", last);
    }
}

static void expect_place(const KnIr *ir, int v, int64_t place) {
    expect(ir->at[v].in_arena && ir->at[v].place == place, "v%d should be at byte %lld", v,
           (long long)place);
}

static void plan(const Program *p) {
    kn_plan_buffers(p->ir);
    show_program("planned", p->ir);
}

// x times itself, `count` times over, as v1 and on.
static Program *powers(KnTensor *x, int count) {
    Program *p = new_program();
    int first = input(p, x), power = first;
    for (int i = 0; i < count; i++)
        power = product(p, power, first);
    kn_ir_output(p->ir, power);
    return p;
}

EXAMPLE(plan, "a chain takes turns in two blocks") {
    Program *p = powers(counting(KN_SHAPE(4, 4)), 5);
    plan(p);
    expect_place(p->ir, 1, 0);
    hint("reused-while-read");
    expect_place(p->ir, 2, 64);
    hint(NULL);
    expect_place(p->ir, 3, 0);
    expect_place(p->ir, 4, 64);
    expect_int(p->ir->arena_bytes, 128);
}

EXAMPLE(plan, "the largest goes first, and a block is its bytes rounded up to 64") {
    Program *p = new_program();
    int small = constant(p, KN_SCALAR, 1), large = constant(p, KN_SHAPE(17), 2);
    int empty = constant(p, KN_SHAPE(0, 1), 3), mask = compare(p, KN_LT, small, large);
    kn_ir_output(p->ir, where(p, mask, large, zip(p, KN_ADD, small, empty)));
    p->ir->at[mask + 1].stored = false;
    plan(p);
    hint("blocks-misaligned");
    expect(p->ir->arena_bytes % 64 == 0, "the arena has %lld bytes", (long long)p->ir->arena_bytes);
    hint("placed-in-list-order");
    expect_place(p->ir, large, 0);
    hint(NULL);
    expect_place(p->ir, small, 128);
    expect_place(p->ir, mask, 192);
    expect_place(p->ir, empty, 0);
    expect_int(p->ir->arena_bytes, 256);
}

EXAMPLE(plan, "inputs, views, outputs and what is not stored stay out, whatever was there before") {
    Program *p = new_program();
    int x = input(p, counting(KN_SHAPE(2, 2))), unstored = map(p, KN_EXP, transposed(p, x), 0);
    kn_ir_output(p->ir, row(p, map(p, KN_SQRT, unstored, 0), 0));
    p->ir->at[unstored].stored = false;
    for (int v = 0; v < p->ir->count; v++) {
        p->ir->at[v].in_arena = true;
        p->ir->at[v].place = p->ir->arena_bytes = 64;
    }
    plan(p);
    for (int v = 0; v < p->ir->count; v++)
        expect(!p->ir->at[v].in_arena && p->ir->at[v].place == 0, "v%d should have no place", v);
    expect_int(p->ir->arena_bytes, 0);
}

static int64_t block_of(const KnInstruction *value) {
    int64_t bytes = elements(value->shape) * (value->dtype == KN_BOOL ? 1 : 4);
    return bytes % 64 ? bytes + 64 - bytes % 64 : bytes;
}

// Whether v, if it were at `place`, would be in the way of a block that is placed before it.
static bool collides(const KnIr *ir, const KnLifetime *lives, int v, int64_t place) {
    int64_t size = block_of(&ir->at[v]);
    for (int u = 0; u < ir->count; u++) {
        int64_t other = block_of(&ir->at[u]), start = ir->at[u].place;
        bool goes_before = ir->at[u].in_arena && (other > size || (other == size && u < v));
        bool apart = lives[u].last < lives[v].first || lives[v].last < lives[u].first;
        if (goes_before && !apart && start < place + size && place < start + other)
            return true;
    }
    return false;
}

SEEDED(plan, "each block is at the lowest place that is free for all of its lifetime") {
    Program *p = draw_scheduled();
    const KnIr *ir = p->ir;
    plan(p);
    const KnLifetime *lives = kn_lifetimes(ir);
    int64_t end = 0;
    for (int v = 0; v < ir->count; v++) {
        const KnInstruction *value = &ir->at[v];
        bool wanted = value->kind != KN_IR_INPUT && value->kind != KN_IR_VIEW;
        expect_bool(value->in_arena, wanted && lives[v].last < KN_FOREVER);
        for (int64_t place = 0; value->in_arena && place <= value->place; place += 64)
            expect(collides(ir, lives, v, place) == (place < value->place),
                   "byte %lld is %s for v%d", (long long)place,
                   place < value->place ? "free" : "not free", v);
        if (value->in_arena && end < value->place + block_of(value))
            end = value->place + block_of(value);
        emit_number("place", (double)value->place);
    }
    expect_int(ir->arena_bytes, end);
}

EXAMPLE(run_planned, "ten products use the memory of three") {
    Program *p = powers(filled(KN_SHAPE(50, 50), KN_FLOAT32, 0.02), 10);
    plan(p);
    KnProgram *program = kn_build(p->ir);
    int64_t before = live_bytes();
    hint("place-in-elements");
    count_launches();
    Outputs got = outputs_of(kn_run_planned, program, p);
    int launches = stop_counting();
    int64_t bytes = live_bytes() - before;
    expect_outputs(got, (Outputs){1, {p->inputs[0]}});
    hint("arena-unused");
    expect(bytes < 39000, "the call holds %lld bytes, and a matrix has 10000", (long long)bytes);
    hint(NULL);
    expect_int(launches, 10);
    expect(got.at[0]->storage->bytes == 10000, "the output should have a storage of its own");
}

static void *addresses[4];

static void note_addresses(void *const *data) {
    memcpy(addresses, data, sizeof addresses);
}

EXAMPLE(run_planned,
        "a loop finds values at their places, and a reduction with a frame is its own") {
    Program *p = new_program();
    int x = input(p, counting(KN_SHAPE(2, 3))), sum = by_row(p, KN_SUM, x);
    int mask = compare(p, KN_LT, x, sum), unstored = map(p, KN_EXP, x, 0);
    for (int v = sum; v <= unstored; v++) {
        p->ir->at[v].frame = KN_SHAPE(2, 3);
        p->ir->at[v].stage = p->ir->count;
        p->ir->at[v].stored = v != unstored;
    }
    plan(p);
    KnProgram program = {.ir = p->ir, .loops = (KnLoop *[]){NULL, note_addresses, NULL, NULL}};
    count_launches();
    outputs_of(kn_run_planned, &program, p);
    int launches = stop_counting();
    expect_int(launches, 1);
    expect(!addresses[unstored], "v%d is not stored, but has a tensor", unstored);
    int64_t bytes_from_v1_to_v2 = (char *)addresses[mask] - (char *)addresses[sum];
    suspect_number("bool-place-in-floats", 16);
    expect_int(bytes_from_v1_to_v2, 64);
}

SEEDED(run_planned, "a large drawn program gives what the interpreter gives, planned or not") {
    if (case_number() != 1) // one compilation, for the guarded device
        return;
    use_scratch_cache();
    Program *p = new_program();
    int halves = constant(p, KN_SHAPE(3, 3), 0.5f),
        x = input(p, draw_tensor(.shape = KN_SHAPE(3, 3)));
    int bent = activation(p, KN_TANH, product(p, x, halves));
    kn_ir_output(p->ir, KN_IR_NONE);
    kn_ir_output(p->ir, by_row(p, KN_MAX, product(p, bent, x)));
    for (int i = 0; i < 3; i++)
        draw_instructions(p, 5 + i, 6 - 2 * i, 10);
    kn_remove_dead(p->ir);
    kn_fuse(p->ir);
    KnProgram *program = kn_build(p->ir);
    Outputs want = interpreted(p->ir, inputs_of(p));
    expect_outputs(outputs_of(kn_run_planned, program, p), want);
    plan(p);
    Outputs got = outputs_of(kn_run_planned, program, p);
    expect_outputs(got, want);
    emit_outputs(got);
}
