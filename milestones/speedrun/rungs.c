#include "rungs.h"

static const KnBlocks PANELS = {64L * KN_TILE_ROWS, KN_TILE_COLUMNS, KN_PANEL_DEPTH};

static void textbook(const KnProduct *p) {
    for (int64_t i = 0; i < p->c.rows; i++)
        for (int64_t j = 0; j < p->c.columns; j++) {
            float sum = 0;
            for (int64_t k = 0; k < p->a.columns; k++)
                sum += *kn_element(p->a, i, k) * *kn_element(p->b, k, j);
            float *to = kn_element(p->c, i, j);
            *to = p->alpha * sum + (p->accumulate ? *to : 0);
        }
}

static void blocked(const KnProduct *p) {
    kn_gemm_blocks(p, (KnBlocks){64, 384, 16}, kn_gemm_loops);
}

static void packed_loops(const KnProduct *p) {
    kn_gemm_packed(p, kn_gemm_loops);
}

static void packed(const KnProduct *p) {
    kn_gemm_blocks(p, PANELS, packed_loops);
}

static void packed_tiles(const KnProduct *p) {
    kn_gemm_packed(p, kn_gemm_tile);
}

static void tiled(const KnProduct *p) {
    kn_gemm_blocks(p, PANELS, packed_tiles);
}

static void threaded(const KnProduct *p) {
    kn_gemm_threads(p, tiled);
}

static void chosen(const KnProduct *p) {
    kn_parallel_gemm(p->c, p->a, p->b, p->alpha, p->accumulate);
}

const Rung rungs[RUNGS] = {{"three loops", textbook}, {"loop order", kn_gemm_loops},
                           {"blocks", blocked},       {"packing", packed},
                           {"microkernel", tiled},    {"threads", threaded},
                           {"top rung", chosen}};
