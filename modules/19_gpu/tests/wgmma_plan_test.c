#include "test.h"
#include "wgmma_plan.h"

// takes

// Only its address is ever used.
static _Alignas(16) char memory[32];

// y = x Wᵀ + b, for x (5, 24) and W (16, 24).
static KnCudaProduct linear(void) {
    return (KnCudaProduct){{.c = {{memory, true}, 16, 1},
                            .a = {{memory, true}, 24, 1},
                            .b = {{memory, true}, 1, 24},
                            .bias = {{memory, false}, 0, 1},
                            .m = 5,
                            .n = 16,
                            .k = 24}};
}

// `change` is made to p, which starts as linear().
#define expect_taken(wanted, change)                                                               \
    do {                                                                                           \
        KnCudaProduct p = linear();                                                                \
        change;                                                                                    \
        check_taken(&p, #change, wanted);                                                          \
    } while (0)

static void check_taken(const KnCudaProduct *p, const char *change, bool wanted) {
    forget_given();
    given("p is x (5, 24) times W (16, 24) transposed, plus a bias, and then %s", change);
    expect_bool(kn_wgmma_takes(p, 90), wanted);
}

EXAMPLE(takes, "a linear layer is taken on sm_90, and on no card before or after it") {
    KnCudaProduct p = linear();
    expect_bool(kn_wgmma_takes(&p, 90), true);
    expect_bool(kn_wgmma_takes(&p, 89), false);
    hint("wgmma-on-later-cards");
    expect_bool(kn_wgmma_takes(&p, 100), false);
}

EXAMPLE(takes, "the sizes must fit the copy engine, and there must be one product") {
    expect_taken(true, p.first.k = 3);
    expect_taken(true, p.first.m = 1);
    expect_taken(true, p.first.m = 1 << 30);
    expect_taken(true, p.batch = KN_SHAPE(1, 1));
    expect_taken(false, p.batch = KN_SHAPE(2));
    expect_taken(false, p.first.m = (1 << 30) + 1);
    expect_taken(false, p.first.m = 0);
    expect_taken(false, p.first.n = 0);
    expect_taken(false, p.first.k = 0);
    expect_taken(false, p.first.n = 12);
}

EXAMPLE(takes, "the operands are bfloat16, the bias is float32, and c may be either") {
    expect_taken(true, p.first.c.floats.bf16 = false);
    expect_taken(true, (p.first.c.floats.bf16 = false, p.first.accumulate = true));
    expect_taken(true, p.first.bias = (KnCudaMatrix){0});
    expect_taken(false, p.first.accumulate = true);
    expect_taken(false, p.first.a.floats.bf16 = false);
    expect_taken(false, p.first.b.floats.bf16 = false);
    expect_taken(false, p.first.bias.floats.bf16 = true);
}

EXAMPLE(takes, "an operand may lie either way, but c and the bias lie in aligned rows") {
    expect_taken(true, (p.first.a.down = 1, p.first.a.across = 8));
    expect_taken(true, (p.first.b.down = 16, p.first.b.across = 1));
    expect_taken(false, (p.first.c.down = 1, p.first.c.across = 8));
    expect_taken(false, p.first.c.floats.data = memory + 8);
    expect_taken(false, p.first.bias.floats.data = memory + 4);
    expect_taken(false, p.first.bias.across = 2);
    expect_taken(false, p.first.bias.down = 16);
}

SEEDED(takes, "an operand's rows are aligned, and do not overlap") {
    KnCudaProduct p = linear();
    bool is_b = draw_bool(), by_rows = draw_bool();
    int stride = 4 * draw_int(0, 8), start = draw_int(0, 3) ? 16 : 8;
    int64_t rows = is_b ? p.first.k : p.first.m, columns = is_b ? p.first.n : p.first.k;
    KnCudaMatrix drawn = {{memory + start, true}, by_rows ? stride : 1, by_rows ? 1 : stride};
    *(is_b ? &p.first.b : &p.first.a) = drawn;
    given("%s is (%d, %d) with strides (%d, %d), and starts %d bytes past a multiple of 16",
          is_b ? "b" : "a", (int)rows, (int)columns, (int)drawn.down, (int)drawn.across,
          start % 16);
    bool aligned = start == 16 && stride % 8 == 0, apart = stride >= (by_rows ? columns : rows);
    hint(NULL);
    if (aligned && !apart)
        hint("rows-overlap");
    expect_bool(kn_wgmma_takes(&p, 90), aligned && apart);
    emit_number("taken", kn_wgmma_takes(&p, 90));
}

// wgmma_plan

static KnTile sized(int64_t m, int64_t n, int64_t k) {
    forget_given();
    given("m = %lld, n = %lld, k = %lld", (long long)m, (long long)n, (long long)k);
    return (KnTile){.m = m, .n = n, .k = k};
}

EXAMPLE(wgmma_plan, "three tiles on two multiprocessors take two waves") {
    KnTile t = sized(384, 192, 640);
    hint("last-wave-not-counted");
    expect_int(kn_wgmma_time(&t, (KnWgmmaPlan){2, 10}, 2), 2 * 10 * 544 + 1755);
    hint(NULL);
    expect_int(kn_wgmma_time(&t, (KnWgmmaPlan){4, 10}, 2), 2L * (10 * 704 + 2340));
    expect_int(kn_wgmma_time(&t, (KnWgmmaPlan){0, 4}, 54), 4 * 192 + 292 + 3000 + 442);
}

EXAMPLE(wgmma_plan, "the time of a vast product does not overflow") {
    KnTile t = sized(1 << 20, 1 << 20, 128);
    expect_int(kn_wgmma_time(&t, (KnWgmmaPlan){0, 1}, 1), (484LL << 29) + 3000 + (2LL << 40) / 500);
}

static void expect_plan(KnTile t, KnEpilogueKind kind, int tiling, int depth) {
    given("epilogue %d, on 132 multiprocessors", kind);
    KnWgmmaPlan plan = kn_wgmma_plan(&t, kind, 132);
    expect(plan.tiling == tiling && plan.depth == depth,
           "got tiling %d at depth %d, expected tiling %d at depth %d", plan.tiling, plan.depth,
           tiling, depth);
}

EXAMPLE(wgmma_plan, "small products get small tiles, and a weight's gradient is sliced") {
    expect_plan(sized(768, 128, 128), KN_NO_EPILOGUE, 0, 2);
    expect_plan(sized(4096, 4096, 4096), KN_NO_EPILOGUE, 4, 64);
    expect_plan(sized(16384, 768, 768), KN_THEN_GELU, 2, 12);
    expect_plan(sized(16384, 768, 768), KN_THEN_ADD, 3, 12);
    expect_plan(sized(3072, 768, 16384), KN_THEN_ROW_SUMS, 5, 128);
    hint("gelu-of-a-slice");
    expect_plan(sized(64, 64, 16384), KN_THEN_GELU, 0, 256);
}

// The least depth with which `tiles` tiles make no more than one wave, or else all the steps.
static int least_depth(const KnTile *t, KnTiling tiling, int processors) {
    int64_t tiles = kn_parts(t->m, kn_tile_rows(tiling)) * kn_parts(t->n, tiling.columns);
    int steps = (int)kn_parts(t->k, KN_STEP), depth = 1;
    while (depth < steps && tiles * kn_parts(steps, depth) > processors)
        depth++;
    return depth;
}

SEEDED(wgmma_plan, "the plan is among those that are allowed, and none of them is faster") {
    int m = draw_int(1, 64 << case_number() % 8), n = draw_int(1, 64 << case_number() % 7);
    KnTile t = sized(m, n, draw_int(1, 20000));
    int processors = draw_int(1, 140), steps = (int)kn_parts(t.k, KN_STEP), found = 0;
    KnEpilogueKind kind = draw_int(KN_NO_EPILOGUE, KN_THEN_ADD);
    given("epilogue %d, on %d multiprocessors", kind, processors);
    KnWgmmaPlan plan = kn_wgmma_plan(&t, kind, processors);
    expect(plan.tiling >= 0 && plan.tiling < KN_TILINGS && plan.depth >= 1, "that is no plan");
    for (int i = 0; i < 2 * KN_TILINGS; i++) {
        KnTiling tiling = kn_tiling(i / 2);
        KnWgmmaPlan rival = {i / 2, i % 2 ? least_depth(&t, tiling, processors) : steps};
        if ((i % 2 && kind >= KN_THEN_GELU) || (kind >= KN_THEN_GELU_GRAD && tiling.slots < 2))
            continue;
        found += rival.tiling == plan.tiling && rival.depth == plan.depth;
        expect(kn_wgmma_time(&t, plan, processors) < kn_wgmma_time(&t, rival, processors) + !!found,
               "got tiling %d at depth %d, but tiling %d at depth %d should win over it",
               plan.tiling, plan.depth, rival.tiling, rival.depth);
    }
    expect(found, "tiling %d at depth %d is not allowed", plan.tiling, plan.depth);
    emit_number("the time", (double)kn_wgmma_time(&t, plan, processors));
}
