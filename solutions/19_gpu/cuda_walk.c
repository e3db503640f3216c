#include "cuda_walk.h"

static KnLayout merged_layout(KnOperands operands) {
    KnLayout layout = {.shape = operands.at[0]->shape, .count = operands.count};
    if (kn_numel(layout.shape) == 0)
        return (KnLayout){.shape = KN_SHAPE(0)};
    for (int k = 0; k < operands.count; k++)
        kn_broadcast_strides(operands.at[k], layout.shape, layout.strides[k]);
    return kn_merge_dims(layout);
}

KnWalk kn_walk(KnOperands operands) {
    KnLayout layout = merged_layout(operands);
    KnWalk walk = {.items = kn_numel(layout.shape), .count = operands.count, .shape = layout.shape};
    for (int k = 0; k < operands.count; k++) {
        walk.data[k] = kn_data(operands.at[k]);
        walk.dtype[k] = operands.at[k]->dtype;
        for (int d = 0; d < layout.shape.ndim; d++)
            walk.steps[k][d] = layout.strides[k][d] * (int64_t)kn_dtype_size(walk.dtype[k]);
    }
    return walk;
}

static bool has_aligned_runs(const KnWalk *walk, int k) {
    int last = walk->shape.ndim - 1;
    for (int d = 0; d < last; d++)
        if (walk->steps[k][d] % 16 != 0)
            return false;
    return walk->steps[k][last] == (int64_t)kn_dtype_size(walk->dtype[k]) &&
           (uintptr_t)walk->data[k] % 16 == 0;
}

bool kn_widen(KnWalk *walk, int lanes) {
    int last = walk->shape.ndim - 1;
    bool can = walk->shape.size[last] % lanes == 0;
    for (int k = 0; k < walk->count; k++)
        can = can && has_aligned_runs(walk, k);
    if (!can)
        return false;
    walk->items /= lanes;
    walk->shape.size[last] /= lanes;
    for (int k = 0; k < walk->count; k++)
        walk->steps[k][last] *= lanes;
    return true;
}
