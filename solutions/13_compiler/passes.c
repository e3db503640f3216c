#include "passes.h"

static bool is_foldable(const KnIr *ir, const KnInstruction *instruction) {
    bool foldable = kn_ir_is_elementwise(instruction) || instruction->kind == KN_IR_VIEW;
    for (int k = 0; k < instruction->n_args; k++)
        foldable &= ir->at[instruction->args[k]].kind == KN_IR_CONSTANT;
    return foldable;
}

// One element, from the instruction's own kernel, so that folding cannot disagree with eager mode.
static float folded_element(const KnIr *ir, KnInstruction instruction) {
    if (instruction.kind == KN_IR_VIEW)
        return ir->at[instruction.args[0]].scalar;
    KnScope scope = kn_scope_open();
    KnTensor *elements[3];
    for (int k = 0; k < instruction.n_args; k++) {
        const KnInstruction *constant = &ir->at[instruction.args[k]];
        elements[k] = kn_full(KN_SCALAR, constant->scalar, constant->dtype, KN_CPU);
        instruction.args[k] = k;
    }
    instruction.shape = KN_SCALAR;
    float element = (float)kn_item(kn_ir_evaluate(&instruction, elements, KN_CPU));
    kn_scope_close(scope);
    return element;
}

void kn_fold_constants(KnIr *ir) {
    for (int v = 0; v < ir->count; v++) {
        KnInstruction old = ir->at[v];
        if (!is_foldable(ir, &old))
            continue;
        float element = folded_element(ir, old);
        if (element == 0 && signbit(element))
            continue;
        ir->at[v] = (KnInstruction){
            .kind = KN_IR_CONSTANT,
            .scalar = element,
            .dtype = old.dtype,
            .shape = old.shape,
            .stage = old.stage,
            .stored = true,
        };
        kn_contiguous_strides(old.shape, ir->at[v].strides);
    }
}

static void rename_args(KnInstruction *instruction, const int *names) {
    for (int k = 0; k < instruction->n_args; k++)
        instruction->args[k] = names[instruction->args[k]];
}

static void rename_outputs(KnIr *ir, const int *names) {
    for (int i = 0; i < ir->n_outputs; i++)
        if (ir->outputs[i] != KN_IR_NONE)
            ir->outputs[i] = names[ir->outputs[i]];
}

// With ==, 0 would be -0 and a NaN would not be itself.
static bool same_bits(float a, float b) {
    return (KnElement){.float32 = a}.int32 == (KnElement){.float32 = b}.int32;
}

static bool are_alike(const KnInstruction *a, const KnInstruction *b) {
    return a->kind == b->kind && a->variant == b->variant && a->dtype == b->dtype &&
           memcmp(a->args, b->args, a->n_args * sizeof *a->args) == 0 &&
           same_bits(a->scalar, b->scalar) && kn_shape_equal(a->shape, b->shape) &&
           a->offset == b->offset &&
           memcmp(a->strides, b->strides, a->shape.ndim * sizeof *a->strides) == 0;
}

// first[v] is the earliest value that is like v. The search ends at v itself, if not before.
void kn_merge_common(KnIr *ir) {
    int *first = kn_alloc_zeroed(ir->count * sizeof *first);
    for (int v = 0; v < ir->count; v++) {
        rename_args(&ir->at[v], first);
        while (!are_alike(&ir->at[first[v]], &ir->at[v]))
            first[v]++;
    }
    rename_outputs(ir, first);
    kn_free(first);
}

// Users come after their args, so one sweep from the end reaches everything.
static bool *find_live(const KnIr *ir) {
    bool *live = kn_alloc_zeroed(ir->count * sizeof *live);
    for (int i = 0; i < ir->n_outputs; i++)
        if (ir->outputs[i] != KN_IR_NONE)
            live[ir->outputs[i]] = true;
    for (int v = ir->count - 1; v >= 0; v--)
        for (int k = 0; live[v] && k < ir->at[v].n_args; k++)
            live[ir->at[v].args[k]] = true;
    return live;
}

void kn_remove_dead(KnIr *ir) {
    bool *live = find_live(ir);
    int *names = kn_alloc(ir->count * sizeof *names), kept = 0;
    for (int v = 0; v < ir->count; v++) {
        if (!live[v])
            continue;
        rename_args(&ir->at[v], names);
        names[v] = kept;
        ir->at[kept++] = ir->at[v];
    }
    ir->count = kept;
    rename_outputs(ir, names);
    kn_free(names);
    kn_free(live);
}

// How many stages must lie between an arg and its user: none if one loop can compute both.
static int gap(const KnInstruction *arg, const KnInstruction *user) {
    return !(kn_ir_is_elementwise(arg) && kn_ir_is_elementwise(user) &&
             kn_shape_equal(arg->shape, user->shape));
}

static void schedule_early(KnIr *ir) {
    for (KnInstruction *user = ir->at; user < ir->at + ir->count; user++) {
        user->stage = 0;
        for (int k = 0; k < user->n_args; k++) {
            const KnInstruction *arg = &ir->at[user->args[k]];
            if (user->stage < arg->stage + gap(arg, user))
                user->stage = arg->stage + gap(arg, user);
        }
    }
}

// Moves each value that has users as late as they allow, which is into their loop where possible.
static void delay(KnIr *ir) {
    bool *used = kn_alloc_zeroed(ir->count * sizeof *used);
    for (int v = ir->count - 1; v >= 0; v--) {
        const KnInstruction *user = &ir->at[v];
        for (int k = 0; k < user->n_args; k++) {
            KnInstruction *arg = &ir->at[user->args[k]];
            int latest = user->stage - gap(arg, user);
            if (!used[user->args[k]] || latest < arg->stage)
                arg->stage = latest;
            used[user->args[k]] = true;
        }
    }
    kn_free(used);
}

static bool reads_from_memory(const KnIr *ir, int user, int arg) {
    if (ir->at[arg].kind == KN_IR_CONSTANT)
        return !kn_ir_is_elementwise(&ir->at[user]);
    return !kn_ir_same_loop(ir, user, arg);
}

static void mark_stored(KnIr *ir) {
    for (int v = 0; v < ir->count; v++) {
        ir->at[v].stored = false;
        for (int k = 0; k < ir->at[v].n_args; k++)
            ir->at[ir->at[v].args[k]].stored |= reads_from_memory(ir, v, ir->at[v].args[k]);
    }
    for (int i = 0; i < ir->n_outputs; i++)
        if (ir->outputs[i] != KN_IR_NONE)
            ir->at[ir->outputs[i]].stored = true;
}

void kn_fuse(KnIr *ir) {
    schedule_early(ir);
    delay(ir);
    mark_stored(ir);
}
