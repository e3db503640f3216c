#include "row_loops.h"

static bool broadcasts_dim(const KnInstruction *view, const KnInstruction *x, int dim) {
    int own = dim - (view->shape.ndim - x->shape.ndim);
    if (own < 0 || x->shape.size[own] == 1)
        return view->shape.size[dim] == 1 || view->strides[dim] == 0;
    return view->shape.size[dim] == x->shape.size[own] && view->strides[dim] == x->strides[own];
}

static bool only_broadcasts(const KnIr *ir, const KnInstruction *view) {
    if (view->kind != KN_IR_VIEW || view->offset != 0)
        return false;
    const KnInstruction *x = &ir->at[view->args[0]];
    bool broadcasts = x->kind != KN_IR_VIEW && x->shape.ndim <= view->shape.ndim;
    for (int d = 0; broadcasts && d < view->shape.ndim; d++)
        broadcasts = broadcasts_dim(view, x, d);
    return broadcasts;
}

void kn_bypass_broadcasts(KnIr *ir) {
    for (KnInstruction *user = ir->at; user < ir->at + ir->count; user++) {
        bool is_activation =
            user->kind == KN_IR_ACTIVATION || user->kind == KN_IR_ACTIVATION_BACKWARD;
        if (!kn_ir_is_elementwise(user) || is_activation)
            continue;
        for (int k = 0; k < user->n_args; k++)
            if (only_broadcasts(ir, &ir->at[user->args[k]]))
                user->args[k] = ir->at[user->args[k]].args[0];
    }
}

// 0 for a scalar, which has no rows.
static int64_t row_length(KnShape shape) {
    return shape.ndim > 0 ? shape.size[shape.ndim - 1] : 0;
}

static KnShape elementwise_frame(const KnIr *ir, const KnShape *frames, int v) {
    KnShape shape = ir->at[v].shape;
    for (int k = 0; row_length(shape) == 1 && k < ir->at[v].n_args; k++) {
        int arg = ir->at[v].args[k];
        if (kn_shape_equal(ir->at[arg].shape, shape) && row_length(frames[arg]) > 1)
            return frames[arg];
    }
    return shape;
}

static bool is_read_within(const KnIr *ir, int v, KnShape frame) {
    for (const KnInstruction *user = &ir->at[v]; user < ir->at + ir->count; user++)
        for (int k = 0; k < user->n_args; k++)
            if (user->args[k] == v && kn_ir_is_elementwise(user) &&
                kn_shape_equal(user->shape, frame))
                return true;
    return false;
}

// `columns` counts the elements of the column sums that have been accepted.
static bool fits_row_loop(const KnIr *ir, int v, int64_t *columns) {
    KnShape result = ir->at[v].shape, frame = ir->at[ir->at[v].args[0]].shape;
    int64_t n = row_length(frame);
    if (kn_numel(frame) == 0 || n < 2 || n > KN_LONGEST_ROW)
        return false;
    int64_t rows = kn_numel(frame) / n;
    if (row_length(result) == 1)
        return kn_numel(result) == rows;
    bool is_column_sum = ir->at[v].variant == KN_SUM && kn_numel(result) == n && rows > 1;
    if (!is_column_sum || *columns + n > KN_MOST_COLUMNS || is_read_within(ir, v, frame))
        return false;
    *columns += n;
    return true;
}

KnShape *kn_frames(const KnIr *ir) {
    KnShape *frames = kn_scope_alloc(ir->count * sizeof *frames);
    int64_t columns = 0;
    for (int v = 0; v < ir->count; v++) {
        if (kn_ir_is_elementwise(&ir->at[v]))
            frames[v] = elementwise_frame(ir, frames, v);
        else if (ir->at[v].kind == KN_IR_REDUCE && fits_row_loop(ir, v, &columns))
            frames[v] = ir->at[ir->at[v].args[0]].shape;
    }
    return frames;
}

// The same graph, in which whatever has a frame looks like an elementwise value of that shape.
static KnIr *disguised(const KnIr *ir, const KnShape *frames) {
    KnIr *copy = kn_ir_new();
    for (int v = 0; v < ir->count; v++) {
        KnInstruction value = ir->at[v];
        value.frame = KN_SCALAR;
        if (frames[v].ndim > 0) {
            value.kind = KN_IR_COPY;
            value.shape = frames[v];
        }
        kn_ir_add(copy, value);
    }
    for (int i = 0; i < ir->n_outputs; i++)
        kn_ir_output(copy, ir->outputs[i]);
    return copy;
}

// Whether v's loop in the disguised program has a value whose shape is not what it seems there.
static bool needs_rows(const KnIr *ir, const KnIr *copy, int v) {
    for (int u = 0; u < ir->count; u++)
        if (kn_ir_same_loop(copy, u, v) && !kn_shape_equal(ir->at[u].shape, copy->at[u].shape))
            return true;
    return false;
}

void kn_fuse_rows(KnIr *ir) {
    KnScope scope = kn_scope_open();
    const KnShape *frames = kn_frames(ir);
    KnIr *copy = disguised(ir, frames);
    kn_fuse(copy);
    for (int v = 0; v < ir->count; v++) {
        ir->at[v].stage = copy->at[v].stage;
        ir->at[v].stored = copy->at[v].stored;
        ir->at[v].frame = needs_rows(ir, copy, v) ? frames[v] : KN_SCALAR;
    }
    kn_scope_close(scope);
}
