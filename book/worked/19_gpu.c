// This runs on the emulator. It also holds the diagrams of the fragments and of the swizzle to the
// reference's own index functions.
#include <jansson.h>

#include "19_gpu_kernels.h"
#include "cuda_images.h"
#include "formats/file.h"
#include "gpu.h"
#include "worked.h"

enum { MULTIPROCESSORS = 132, SECTOR = 32, LINE = 128, BANKS = 32, MOST_DIAGRAM_BYTES = 1 << 16 };

static const char *diagram(const char *name) {
    KnError error;
    const char *path = kn_scope_format("book/diagrams/19_%s.svg", name);
    KnArray *file = kn_read_file(path, MOST_DIAGRAM_BYTES, &error);
    kn_require(file, "worked", "%s", error.message);
    return file->data;
}

static void shows(const char *svg, const char *text) {
    kn_require(strstr(svg, text), "worked", "a diagram of chapter 19 lacks %s", text);
}

static const char *label(int x, int y, const char *text) {
    return kn_scope_format("<text x=\"%d\" y=\"%d\">%s</text>", x, y, text);
}

static const char *first_of(const KnTensor *t, int count, const char *separator) {
    return elements(kn_raw_to(kn_raw_slice(t, 0, 0, count, 1), KN_CPU), "%g", separator);
}

static const char *thousands(int64_t n) {
    return n < 1000 ? kn_scope_format("%d", (int)n)
                    : kn_scope_format("%d,%03d", (int)(n / 1000), (int)(n % 1000));
}

// A weight costs 6 operations for each token, and causal attention half as much for each key.
static void opening(void) {
    double weights = 12 * 12 * 768.0 * 768 + 50257 * 768.0, keys = 12 * 1024 * 768.0;
    double operations = 16 * 1024 * 6 * (weights + keys);
    says("about %.0f million million", operations / 1e12);
    says("at 500 GFLOP/s would need %.0f seconds", operations / 500e9);

    int64_t waits = kn_cuda_stalls().waits;
    KnModule *model = kn_to(kn_linear_new(3, 2, true), KN_CUDA);
    KnTensor *x = kn_raw_to(kn_ones(KN_SHAPE(4, 3)), KN_CUDA);
    kn_backward(kn_sum(kn_forward(model, x), KN_ALL_DIMS, false));
    KnTensor *grad = kn_raw_to(kn_parameters(model).at[0]->grad, KN_CPU);

    says("`grad` is (%s)", elements(grad, "%g", ", "));
    HOLDS(kn_cuda_stalls().waits == waits + 1);
}

// How many units of memory of this size a warp reaches, if its lanes read floats `step` apart.
static int units_reached(int step, int bytes) {
    int count = 1;
    for (int lane = 1; lane < KN_WARP; lane++)
        count += lane * step * 4 / bytes != (lane - 1) * step * 4 / bytes;
    return count;
}

static void threads(void) {
    KnTensor *x = kn_full(KN_SHAPE(257), 6, KN_FLOAT32, KN_CUDA);
    launch_halve(kn_data(x), 257);
    HOLDS(kn_item(kn_raw_reduce(KN_SUM, x, KN_ALL_DIMS, false)) == 3 * 257);
    int blocks = (int)kn_parts(10, 4);
    says("That takes %d blocks, and the last %d threads", blocks, blocks * 4 - 10);

    launch_deal(kn_data(x), 10, 2, 2);
    shows(diagram("grid"), kn_scope_format(">%s<", first_of(x, 10, "")));
    int64_t taken[10];
    int count = 0;
    for (int i = 0; i < 10; i++)
        if (kn_at(x, KN_INDEX(i)) == 1)
            taken[count++] = i;
    says("thread 1 takes elements %s.", integers(taken, count));

    says("neighbouring floats, that is %d sectors", units_reached(1, SECTOR));
    says("the others', it is %d sectors", units_reached(1000, SECTOR));
    says("asks for %d lines at each step, and the second, which is coalesced, for %d",
         units_reached(4096, LINE) + 1, units_reached(1, LINE) + 1);
    says("piece %d: count is %d", 19 / 8, kn_piece(16, 19 - 16, false).count);
}

static void says_walk(const char *name, KnWalk walk) {
    int n = walk.shape.ndim;
    says("| %s | (%s) | (%s) | (%s) |", name, integers(walk.shape.size, n),
         integers(walk.steps[0], n), integers(walk.steps[1], n));
}

static void walks(void) {
    KnTensor *turned = kn_raw_transpose(kn_empty(KN_SHAPE(3, 4), KN_FLOAT32, KN_CUDA), 0, 1);
    KnWalk walk = kn_walk(KN_OPERANDS(turned));
    int down = (int)walk.steps[0][0], across = (int)walk.steps[0][1];
    says("With steps of (%d, %d) bytes", down, across);
    says("lies %d × %d + %d × %d = %d bytes in", 7 / 3, down, 7 % 3, across,
         7 / 3 * down + 7 % 3 * across);

    KnTensor *a = kn_empty(KN_SHAPE(2, 3, 8), KN_FLOAT32, KN_CUDA);
    KnTensor *b = kn_empty(KN_SHAPE(3, 8), KN_FLOAT32, KN_CUDA);
    walk = (KnWalk){.shape = a->shape};
    kn_broadcast_strides(a, a->shape, walk.steps[0]);
    kn_broadcast_strides(b, a->shape, walk.steps[1]);
    for (int i = 0; i < 6; i++)
        walk.steps[i / 3][i % 3] *= sizeof(float);
    says_walk("broadcast", walk);
    walk = kn_walk(KN_OPERANDS(a, b));
    says_walk("merged", walk);
    HOLDS(kn_widen(&walk, 8));
    says_walk("widened by 8", walk);
}

static void reductions(void) {
    KnTensor *v = kn_tensor((float[KN_WARP]){1, 2, 3, 4}, KN_SHAPE(KN_WARP), KN_FLOAT32);
    v = kn_raw_to(v, KN_CUDA);
    launch_round(kn_data(v), 2);
    says("have (%s) after one round", first_of(v, 4, ", "));
    launch_round(kn_data(v), 1);
    says("end with (%s)", first_of(v, 4, ", "));

    double sum = exp(0 - 2) + 1;
    says("| 2 | 2 | 1 × e⁻² + 1 = %.3f | | 1 | 2 | %.3f + e⁻¹ = %.3f |", sum, sum,
         sum + exp(1 - 2));
    says("are %.0f KB for each row and %.1f GB in all", floor(50257 * 2 / 1e3),
         16384 * 50257.0 * 2 / 1e9);

    KnAxis axis = {.in = 5, .out = 2, .stride = 2, .dilation = 1};
    says("tap 2 of position %d and tap 0 of position %d", kn_position_over(axis, 2, 2),
         kn_position_over(axis, 2, 0));
}

// A warp stores 16 terms of each of two rows, in a slab that has `width` floats for each term.
static int turns_to_store(int width) {
    int wanted[BANKS] = {0}, most = 0;
    for (int lane = 0; lane < KN_WARP; lane++) {
        int bank = (lane % 16 * width + lane / 16) % BANKS;
        most = ++wanted[bank] > most ? wanted[bank] : most;
    }
    return most;
}

static void products(void) {
    says("writes %.0f00 MB, and does %.0f billion", 3 * 4 * pow(4096, 2) / 1e8, pow(4096, 3) / 1e9);
    KnTensor *a = kn_tensor((float[]){1, 2, 0, 1}, KN_SHAPE(4, 1), KN_FLOAT32);
    KnTensor *b = kn_tensor((float[]){5, 6, 7, 8}, KN_SHAPE(1, 4), KN_FLOAT32);
    KnTensor *c = kn_raw_to(kn_matmul(kn_raw_to(a, KN_CUDA), kn_raw_to(b, KN_CUDA)), KN_CPU);
    says("sums gains (%s)", elements(kn_raw_slice(c, 0, 1, 2, 1), "%g", ", "));
    says("takes %d turns. With `[16][68]` it takes %d", turns_to_store(64), turns_to_store(68));
    int tiles = (int)(kn_parts(384, 128) * kn_parts(384, 128));
    says("is %d large tiles, and %d of", tiles, MULTIPROCESSORS - tiles);
    says("64 by 68 floats are %d KB", 2 * 64 * 68 * 4 / 1024);
}

static void fragments(void) {
    const char *svg = diagram("fragments");
    for (int i = 0; i < 4 * KN_WARP; i++) {
        KnSpot spot = kn_sum_spot(i / 4, i % 4);
        shows(svg,
              label(56 + spot.column / 2 * 32, 56 + spot.row * 15, kn_scope_format("%d", i / 4)));
    }
    for (int block = 0; block < 4; block++) {
        KnSpot a = kn_chunk_spot(8 * block, true, false), b = kn_chunk_spot(8 * block, true, true);
        shows(svg, label(244 + 8 * a.column, 88 + 8 * a.row, kn_scope_format("a[%d]", block)));
        shows(svg, label(244 + 8 * b.column, 264, kn_scope_format("b%d", block % 2)));
    }
    says("lane 6 has columns %d and %d of row %d and of row %d", kn_sum_spot(6, 0).column,
         kn_sum_spot(6, 1).column, kn_sum_spot(6, 0).row, kn_sum_spot(6, 2).row);
    says("That is %s multiply-adds", thousands((int64_t)16 * 16 * 8));
}

static void swizzle(void) {
    const char *svg = diagram("swizzle");
    for (int run = 0; run < 8; run++) {
        char places[9] = "";
        for (int chunk = 0; chunk < 8; chunk++)
            places[kn_swizzled_chunk(run, chunk, 8) - 8 * run] = (char)('0' + chunk);
        shows(svg, kn_scope_format("339\" y=\"%d\">%s<", 72 + 20 * run, places));
    }
    int offset = kn_box_offset(11, 20);
    says("lands at %d × 128 + %d × 16 + %d", offset / 128, offset % 128 / 16, offset % 16);
}

static void units(void) {
    int numbers[18][3] = {{0}};
    for (int i = 0; i < 18 * 3; i++) {
        KnUnit unit = kn_unit_number((KnUnits){18, 3, .steps = 1, .depth = 1}, i);
        numbers[unit.row][unit.column] = i;
    }
    for (int row = 0; row < 18; row = row == 1 ? 15 : row + 1)
        says("%d %d %d", numbers[row][0], numbers[row][1], numbers[row][2]);
}

static void says_plan(int m, int n, int k) {
    KnWgmmaPlan plan =
        kn_wgmma_plan(&(KnTile){.m = m, .n = n, .k = k}, KN_NO_EPILOGUE, MULTIPROCESSORS);
    KnTiling tiling = kn_tiling(plan.tiling);
    int slices = (int)kn_parts(k / KN_STEP, plan.depth);
    says("%d, %d, %d | %d × %d%s |", m, n, k, kn_tile_rows(tiling), tiling.columns,
         slices > 1 ? kn_scope_format(", %d slices", slices) : "");
}

static void plans(void) {
    KnTile small = {.m = 384, .n = 192, .k = (int64_t)10 * KN_STEP};
    int64_t time = kn_wgmma_time(&small, (KnWgmmaPlan){2, 10}, 2);
    int64_t shorter = kn_wgmma_time(&(KnTile){.m = 384, .n = 192, .k = (int64_t)9 * KN_STEP},
                                    (KnWgmmaPlan){2, 9}, 2);
    says("2 waves of 10 steps at %d ns", (int)(time - shorter) / 2);
    says("nothing hides: %s ns", thousands(time));
    int tiles = 384 / 64 * (384 / 128), slices = MULTIPROCESSORS / tiles;
    says("only %d tiles of 64 by 128", tiles);
    says("Cut into %d slices it has %d units", slices, slices * tiles);
    says("which is %.0f MB", 16384 * 1536 * 2 / 1e6);
    says_plan(16384, 1536, 384);
    says_plan(16384, 384, 1536);
    says_plan(384, 384, 16384);
    says_plan(768, 3072, 16384);
    says_plan(16384, 50304, 768);
}

static void bands(void) {
    KnBand band = kn_band(2, 5, (KnAttentionOptions){.causal = true, .window = 3});
    says("low is %d and high is %d", band.low, band.high);
    band = kn_band(1024, 1024, (KnAttentionOptions){.causal = true});
    int tiles = 0, masked = 0;
    for (int row = 0; row < band.rows; row += KN_TILE) {
        KnRowRange keys = kn_band_columns(band, row);
        for (int key = keys.begin; key < keys.end; key += KN_TILE, tiles++)
            masked += !kn_band_covers(band, row, key);
    }
    says("Of the %d tiles that 1,024 tokens need, only %d", tiles, masked);
}

static float in_bfloat16(float x) {
    return kn_low_bf16(kn_round_bf16(x));
}

static void precision(void) {
    says("its neighbours are %.3f apart", kn_low_bf16(kn_round_bf16(1) + 1) - 1);
    says("1 + 0.001 rounds back to %g,", in_bfloat16(1 + 0.001F));
    float sum = 0;
    for (int i = 0; i < 1000; i++)
        sum = in_bfloat16(sum + 0.001F);
    says("stops for good at %g.", sum);

    const int64_t sizes[] = {2500, 128, 1100}, blocks[] = {0, 1, 2, 3, 4, 5};
    for (int i = 0, first = 0; i < 3; i++) {
        int count = (int)kn_parts(sizes[i], 1024);
        says("| %d | %s | %s |", i, thousands(sizes[i]), integers(blocks + first, count));
        first += count;
    }
}

// Each tensor is one byte: x, q, k, v, attention's result and z.
static void graph(void) {
    static const char memory[6];
    const int first_read[] = {0, 0, 0, 1, 4}, reads[] = {1, 1, 1, 3, 1};
    KnTouch touches[5][2];
    KnTask tasks[5];
    int waits[5][4];
    for (int i = 0; i < 5; i++) {
        touches[i][0] = (KnTouch){memory + first_read[i], reads[i], false};
        touches[i][1] = (KnTouch){memory + i + 1, 1, true};
        tasks[i] = (KnTask){{2, touches[i]}, .waits = waits[i]};
        kn_find_waits(tasks, i);
    }
    HOLDS(tasks[2].n_waits == 0 && tasks[3].n_waits == 3 && tasks[4].n_waits == 1);
    says("Task 4 waits for %d, %d, %d, and task 5 for %d alone", waits[3][2] + 1, waits[3][1] + 1,
         waits[3][0] + 1, waits[4][0] + 1);
}

// The table must be the run that the figure is drawn from.
static void recorded_ladder(void) {
    json_t *ladder = json_load_file("book/figures/19_gemm.json", 0, NULL);
    const json_t *rungs = json_object_get(ladder, "rungs");
    HOLDS(json_array_size(rungs) > 0);
    for (size_t i = 0; i < json_array_size(rungs); i++) {
        const char *name;
        double ms, tflops, percent;
        HOLDS(json_unpack(json_array_get(rungs, i), "{s:s, s:F, s:F, s:F}", "name", &name, "ms",
                          &ms, "tflops", &tflops, "percent", &percent) == 0);
        says("| %s | %.3g | %.3g | %.0f%% |", name, ms, tflops, percent);
    }
    json_decref(ladder);
}

void work(void) {
    opening();
    threads();
    walks();
    reductions();
    products();
    fragments();
    swizzle();
    units();
    plans();
    bands();
    precision();
    graph();
    recorded_ladder();
}
