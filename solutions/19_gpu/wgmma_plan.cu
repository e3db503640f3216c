#include "wgmma_plan.h"

static bool has_boxes(KnCudaMatrix m, int64_t columns) {
    return kn_rows_aligned(m) && m.down >= columns;
}

static bool is_operand(KnCudaMatrix m, int64_t rows, int64_t columns) {
    return m.floats.bf16 && (has_boxes(m, columns) || has_boxes(kn_flipped(m), rows));
}

// The copy engine's coordinates are 32-bit, and a tile may reach past the edge.
static bool is_in_range(int64_t size) {
    return size >= 1 && size <= 1 << 30;
}

static bool is_bias(KnCudaMatrix bias) {
    return !bias.floats.data || (!bias.floats.bf16 && bias.down == 0 && kn_rows_aligned(bias));
}

bool kn_wgmma_takes(const KnCudaProduct *p, int capability) {
    const KnTile *t = &p->first;
    bool sizes = is_in_range(t->m) && is_in_range(t->n) && is_in_range(t->k) && t->n % 8 == 0;
    bool result = has_boxes(t->c, t->n) && !(t->accumulate && t->c.floats.bf16);
    return capability == 90 && kn_numel(p->batch) == 1 && sizes && result && is_bias(t->bias) &&
           is_operand(t->a, t->m, t->k) && is_operand(t->b, t->k, t->n);
}

static int64_t count_tiles(const KnTile *t, KnTiling tiling) {
    return kn_parts(t->m, kn_tile_rows(tiling)) * kn_parts(t->n, tiling.columns);
}

int64_t kn_wgmma_time(const KnTile *t, KnWgmmaPlan plan, int processors) {
    KnTiling tiling = kn_tiling(plan.tiling);
    int64_t rows = kn_tile_rows(tiling), area = rows * tiling.columns, edge = rows + tiling.columns;
    int64_t slices = kn_parts(kn_parts(t->k, KN_STEP), plan.depth);
    int64_t waves = kn_parts(count_tiles(t, tiling) * slices, processors);
    int64_t multiplying = area / 64 + edge / 2, loading = 3 * edge / 2;
    int64_t step = multiplying > loading ? multiplying : loading;
    int64_t writing = area / 14 * (tiling.turns ? 1 : waves);
    int64_t adding_up = slices > 1 ? 3000 + slices * t->m * t->n / 500 : 0;
    return waves * plan.depth * step + writing + adding_up;
}

static KnWgmmaPlan faster(const KnTile *t, KnWgmmaPlan first, KnWgmmaPlan second, int processors) {
    bool beaten = kn_wgmma_time(t, second, processors) < kn_wgmma_time(t, first, processors);
    return beaten ? second : first;
}

KnWgmmaPlan kn_wgmma_plan(const KnTile *t, KnEpilogueKind kind, int processors) {
    int steps = (int)kn_parts(t->k, KN_STEP);
    KnWgmmaPlan best = {0, steps};
    for (int number = 0; number < KN_TILINGS; number++) {
        KnTiling tiling = kn_tiling(number);
        if (kind >= KN_THEN_GELU_GRAD && tiling.slots < 2)
            continue;
        int64_t room = kind >= KN_THEN_GELU ? 1 : processors / count_tiles(t, tiling);
        KnWgmmaPlan whole = {number, steps};
        KnWgmmaPlan sliced = {number, (int)kn_parts(steps, room > 1 ? room : 1)};
        best = faster(t, faster(t, best, whole, processors), sliced, processors);
    }
    return best;
}
