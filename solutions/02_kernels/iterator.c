#include "iterator.h"

// Dimension `back` counts from the end, where shapes line up: 1 is the last.
static int64_t size_from_end(const KnShape *shape, int back) {
    return back <= shape->ndim ? shape->size[shape->ndim - back] : 1;
}

KnShape kn_broadcast_shapes(const char *op, KnShape a, KnShape b) {
    KnShape shape = {.ndim = a.ndim > b.ndim ? a.ndim : b.ndim};
    for (int back = 1; back <= shape.ndim; back++) {
        int64_t of_a = size_from_end(&a, back), of_b = size_from_end(&b, back);
        kn_require(of_a == of_b || of_a == 1 || of_b == 1, op, "%s and %s do not broadcast",
                   kn_shape_text(a).text, kn_shape_text(b).text);
        shape.size[shape.ndim - back] = of_a == 1 ? of_b : of_a;
    }
    return shape;
}

void kn_broadcast_strides(const KnTensor *t, KnShape shape, int64_t *strides) {
    for (int back = 1; back <= shape.ndim; back++) {
        bool repeats = size_from_end(&t->shape, back) == 1;
        strides[shape.ndim - back] = repeats ? 0 : t->strides[t->shape.ndim - back];
    }
}

// Whether dimension d of `layout` carries on where the last one of `merged` leaves off.
static bool continues(const KnLayout *merged, const KnLayout *layout, int d) {
    int last = merged->shape.ndim - 1;
    for (int k = 0; k < layout->count; k++)
        if (merged->strides[k][last] != layout->strides[k][d] * layout->shape.size[d])
            return false;
    return true;
}

KnLayout kn_merge_dims(KnLayout layout) {
    KnLayout merged = {.count = layout.count};
    for (int d = 0; d < layout.shape.ndim; d++) {
        if (layout.shape.size[d] == 1)
            continue;
        if (merged.shape.ndim == 0 || !continues(&merged, &layout, d))
            merged.shape.size[merged.shape.ndim++] = 1;
        int last = merged.shape.ndim - 1;
        merged.shape.size[last] *= layout.shape.size[d];
        for (int k = 0; k < layout.count; k++)
            merged.strides[k][last] = layout.strides[k][d];
    }
    if (merged.shape.ndim == 0)
        merged.shape = KN_SHAPE(1);
    return merged;
}

static KnLayout layout_of(KnOperands operands) {
    KnLayout layout = {.shape = operands.at[0]->shape, .count = operands.count};
    for (int k = 1; k < operands.count; k++)
        layout.shape = kn_broadcast_shapes("iterate", layout.shape, operands.at[k]->shape);
    for (int k = 0; k < operands.count; k++)
        kn_broadcast_strides(operands.at[k], layout.shape, layout.strides[k]);
    return layout;
}

// The usual case is contiguous operands of one shape. They make one run, and on a small tensor
// working that out by merging would cost more than the run.
static bool plan_one_run(KnIterator *it, const KnOperands *operands) {
    const KnShape *shape = &operands->at[0]->shape;
    int64_t numel = 1;
    for (int k = 0; k < operands->count; k++) {
        const KnTensor *t = operands->at[k];
        if (t->shape.ndim != shape->ndim)
            return false;
        numel = 1;
        for (int d = shape->ndim - 1; d >= 0; numel *= shape->size[d--])
            if (t->shape.size[d] != shape->size[d] || t->strides[d] != numel)
                return false;
        it->layout.strides[k][0] = 1;
    }
    it->layout.count = operands->count;
    it->layout.shape.ndim = 1;
    it->layout.shape.size[0] = numel;
    it->runs = numel > 0;
    return true;
}

static void plan_runs(KnIterator *it, KnOperands operands) {
    KnLayout layout = layout_of(operands);
    int64_t numel = kn_numel(layout.shape);
    if (numel == 0)
        return;
    it->layout = kn_merge_dims(layout);
    it->runs = numel / it->layout.shape.size[it->layout.shape.ndim - 1];
}

KnIterator kn_iterate(KnOperands operands) {
    KnIterator it = {.layout.shape.ndim = 1};
    if (!plan_one_run(&it, &operands))
        plan_runs(&it, operands);
    int last = it.layout.shape.ndim - 1;
    it.length = it.layout.shape.size[last];
    for (int k = 0; k < operands.count; k++) {
        it.start[k] = kn_data(operands.at[k]);
        it.width[k] = kn_dtype_size(operands.at[k]->dtype);
        it.step[k] = it.layout.strides[k][last];
    }
    return it;
}

// The index is an odometer over every dimension but the last.
bool kn_next_run(KnIterator *it) {
    if (it->runs_done == it->runs)
        return false;
    const KnLayout *layout = &it->layout;
    int outer = layout->shape.ndim - 1;
    for (int k = 0; k < layout->count; k++) {
        int64_t position = 0;
        for (int d = 0; d < outer; d++)
            position += it->index[d] * layout->strides[k][d];
        it->data[k] = it->start[k] + position * it->width[k];
    }
    for (int d = outer - 1; d >= 0 && ++it->index[d] == layout->shape.size[d]; d--)
        it->index[d] = 0;
    it->runs_done++;
    return true;
}
