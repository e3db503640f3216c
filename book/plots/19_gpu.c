// Nothing here needs a GPU. The ladder's figures are those that `make costs` recorded on an H100.
#include <jansson.h>

#include "figures.h"
#include "gpu.h"

#define RECORDED "book/figures/19_gemm.json"

enum { MOST_RUNGS = 16, STEPS = 1000, MULTIPROCESSORS = 132 };

static void ladder(void) {
    json_error_t error;
    json_t *recorded = json_load_file(RECORDED, 0, &error);
    kn_require(recorded, "figures", "%s: %s", RECORDED, error.text);
    const json_t *rungs = json_object_get(recorded, "rungs");
    const char *labels[MOST_RUNGS];
    double shares[MOST_RUNGS];
    int count = (int)kn_at_most((int64_t)json_array_size(rungs), MOST_RUNGS);
    for (int i = 0; i < count; i++) {
        int failed = json_unpack(json_array_get(rungs, i), "{s:s, s:F}", "name", &labels[i],
                                 "percent", &shares[i]);
        kn_require(!failed, "figures", "rung %d lacks a name or a figure", i + 1);
        shares[i] = round(shares[i]);
    }
    kn_plot_bars(
        (KnBarPlot){"Share of cuBLAS's speed", figure("19_gemm"), "%", labels, shares, count});
    json_decref(recorded);
}

// The modelled time of a product of m by 384, with 1,536 terms, as m grows.
static void waves(void) {
    enum { POINTS = 160, CURVES = 3 };
    static const int tilings[CURVES] = {0, 1, 2};
    double rows[POINTS], times[CURVES][POINTS];
    KnSeries curves[CURVES];
    for (int c = 0; c < CURVES; c++) {
        for (int i = 0; i < POINTS; i++) {
            KnTile t = {.m = 64 * (int64_t)(i + 1), .n = 384, .k = 1536};
            KnWgmmaPlan whole = {tilings[c], (int)(t.k / KN_STEP)};
            rows[i] = (double)t.m;
            times[c][i] = (double)kn_wgmma_time(&t, whole, MULTIPROCESSORS) / 1000;
        }
        KnTiling tiling = kn_tiling(tilings[c]);
        const char *name = kn_scope_format("%d × %d", kn_tile_rows(tiling), tiling.columns);
        curves[c] = (KnSeries){name, rows, times[c], .count = POINTS};
    }
    kn_plot_lines((KnLinePlot){"The model's time for three tiles", figure("19_waves"), "rows of c",
                               "µs", .series = curves, .n_series = CURVES});
}

static void lost_updates(void) {
    static double wide[STEPS], narrow[STEPS];
    float in_float32 = 0, in_bfloat16 = 0;
    for (int i = 0; i < STEPS; i++) {
        wide[i] = in_float32 += 0.001F;
        narrow[i] = in_bfloat16 = kn_low_bf16(kn_round_bf16(in_bfloat16 + 0.001F));
    }
    KnSeries curves[] = {{"float32", .y = wide, .count = STEPS},
                         {"bfloat16", .y = narrow, .count = STEPS}};
    kn_plot_lines((KnLinePlot){"Adding 0.001 at each step", figure("19_updates"), "step", "weight",
                               .series = curves, .n_series = 2});
}

void draw(void) {
    ladder();
    waves();
    lost_updates();
}
