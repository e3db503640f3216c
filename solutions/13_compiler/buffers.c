#include "buffers.h"

#include <stdlib.h>

// Users come after their args, so from the end each lifetime is complete before it is passed on.
KnLifetime *kn_lifetimes(const KnIr *ir) {
    KnLifetime *lives = kn_scope_alloc(ir->count * sizeof *lives);
    for (int v = 0; v < ir->count; v++)
        lives[v] = (KnLifetime){ir->at[v].stage, ir->at[v].stage};
    for (int i = 0; i < ir->n_outputs; i++)
        if (ir->outputs[i] != KN_IR_NONE)
            lives[ir->outputs[i]].last = KN_FOREVER;
    for (int v = ir->count - 1; v >= 0; v--) {
        const KnInstruction *user = &ir->at[v];
        int until = user->kind == KN_IR_VIEW ? lives[v].last : user->stage;
        for (int k = 0; k < user->n_args; k++)
            if (lives[user->args[k]].last < until)
                lives[user->args[k]].last = until;
    }
    return lives;
}

typedef struct {
    int value;
    int64_t bytes, place;
    KnLifetime life;
} Block;

static int64_t block_bytes(const KnInstruction *value) {
    int64_t bytes = kn_numel(value->shape) * (int64_t)kn_dtype_size(value->dtype);
    return (bytes + KN_ARENA_ALIGNMENT - 1) / KN_ARENA_ALIGNMENT * KN_ARENA_ALIGNMENT;
}

static int largest_first(const void *first, const void *second) {
    const Block *a = first, *b = second;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return a->value - b->value;
}

static bool live_together(KnLifetime a, KnLifetime b) {
    return a.first <= b.last && b.first <= a.last;
}

// `placed` is in order of place, so the first gap that is large enough is the lowest.
static int64_t lowest_place(Block block, const Block *placed, int count) {
    int64_t place = 0;
    for (const Block *other = placed; other < placed + count; other++) {
        int64_t end = other->place + other->bytes;
        if (live_together(block.life, other->life) && other->place < place + block.bytes &&
            place < end)
            place = end;
    }
    return place;
}

// An insertion sort: the blocks before i have their places, and are in order of them. The largest
// keeps the place 0, so nothing slides past it.
static void place_blocks(Block *blocks, int count) {
    qsort(blocks, count, sizeof *blocks, largest_first);
    for (int i = 1; i < count; i++) {
        Block block = blocks[i];
        block.place = lowest_place(block, blocks, i);
        int slot = i;
        for (; blocks[slot - 1].place > block.place; slot--)
            blocks[slot] = blocks[slot - 1];
        blocks[slot] = block;
    }
}

// Marks the values that are in the arena, writes a block for each, and returns how many there are.
static int list_blocks(KnIr *ir, Block *blocks) {
    const KnLifetime *lives = kn_lifetimes(ir);
    int count = 0;
    for (int v = 0; v < ir->count; v++) {
        KnInstruction *value = &ir->at[v];
        bool has_memory = value->stored && value->kind != KN_IR_INPUT && value->kind != KN_IR_VIEW;
        value->in_arena = has_memory && lives[v].last != KN_FOREVER;
        value->place = 0;
        if (value->in_arena)
            blocks[count++] = (Block){v, block_bytes(value), .life = lives[v]};
    }
    return count;
}

void kn_plan_buffers(KnIr *ir) {
    KnScope scope = kn_scope_open();
    Block *blocks = kn_scope_alloc(ir->count * sizeof *blocks);
    int count = list_blocks(ir, blocks);
    place_blocks(blocks, count);
    ir->arena_bytes = 0;
    for (const Block *block = blocks; block < blocks + count; block++) {
        ir->at[block->value].place = block->place;
        if (ir->arena_bytes < block->place + block->bytes)
            ir->arena_bytes = block->place + block->bytes;
    }
    kn_scope_close(scope);
}

typedef struct {
    const KnProgram *program;
    KnTensors inputs;
    KnStorage *arena;
    KnTensor **values;
} Run;

static KnTensor *room_for(const KnInstruction *value, KnStorage *arena) {
    if (!value->in_arena)
        return kn_empty(value->shape, value->dtype, arena->device);
    KnTensor *t = kn_from_storage(arena, value->shape, value->dtype);
    t->offset = value->place / (int64_t)kn_dtype_size(value->dtype);
    return t;
}

// The tensor of a stored value, which is filled unless that is the work of a loop.
static KnTensor *make_value(const Run *run, const KnInstruction *value) {
    KnTensor *const *values = run->values;
    if (value->kind == KN_IR_INPUT)
        return run->inputs.at[value->variant];
    if (value->kind == KN_IR_VIEW)
        return kn_ir_evaluate(value, values, run->arena->device);
    KnTensor *out = room_for(value, run->arena);
    if (value->kind == KN_IR_CONSTANT)
        kn_launch_fill(out, value->scalar);
    else if (value->kind == KN_IR_MATMUL)
        kn_launch_matmul(out, values[value->args[0]], values[value->args[1]], false);
    else if (value->kind == KN_IR_REDUCE && value->frame.ndim == 0)
        kn_launch_reduce(value->variant, out, values[value->args[0]]);
    return out;
}

// Returns the next stage that has a value, or KN_FOREVER.
static int run_stage(const Run *run, int stage) {
    const KnIr *ir = run->program->ir;
    int next = KN_FOREVER;
    for (int v = 0; v < ir->count; v++) {
        if (ir->at[v].stage == stage && ir->at[v].stored)
            run->values[v] = make_value(run, &ir->at[v]);
        if (ir->at[v].stage > stage && ir->at[v].stage < next)
            next = ir->at[v].stage;
    }
    for (int v = 0; v < ir->count; v++)
        if (ir->at[v].stage == stage && run->program->loops[v])
            kn_ir_launch(ir, v, run->program->loops[v], run->values);
    return next;
}

void kn_run_planned(const KnProgram *program, KnTensors inputs, KnTensor **outputs) {
    const KnIr *ir = program->ir;
    Run run = {program, inputs, .arena = kn_storage_new(ir->arena_bytes, inputs.at[0]->device),
               .values = kn_scope_alloc(ir->count * sizeof(KnTensor *))};
    for (int stage = 0; stage != KN_FOREVER;)
        stage = run_stage(&run, stage);
    for (int i = 0; i < ir->n_outputs; i++)
        outputs[i] = ir->outputs[i] == KN_IR_NONE ? NULL : run.values[ir->outputs[i]];
}
