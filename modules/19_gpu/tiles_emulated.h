/// Given: tiles.h for the emulator. Include that, not this.
///
/// Nothing is copied: a tile is a view of global memory. The views are in shared memory, so a tile
/// that is used too early is reported, and a product's result is NaN until it is finished.
#pragma once

#define KN_IN_PLACE
#define KN_LAUNCH_TILES(kernel, grid, own, hopper, job)                                            \
    KN_LAUNCH(kernel, grid, KN_TILE_THREADS, job)

// The products stand for instructions, whose every access need not be watched.
#define KN_UNWATCHED __attribute__((no_sanitize("address", "undefined"))) static inline

static inline bool kn_map_for_hopper(KnTileJob *job) {
    (void)job;
    return false;
}

static inline bool kn_is_built(KnVariant variant) {
    return !variant.hopper;
}

static inline float kn_exp2(float x) {
    return x < -126 ? 0 : exp2f(x);
}

typedef struct {
    const uint16_t *data;
    int64_t stride, rows;
} KnTileView;

static inline KnTileView *kn_tile_view(int tile) {
    __shared__ KnTileView tiles[6];
    return &tiles[tile];
}

static inline void kn_view_tile(int tile, KnHead from, int row) {
    bool inside = row < from.rows;
    if (threadIdx.x == 0)
        *kn_tile_view(tile) = (KnTileView){from.data + (inside ? (int64_t)row * from.stride : 0),
                                           from.stride, from.rows - row};
}

KN_TILE_CODE KnTiles kn_open_tiles(KnVariant variant, int count, const KnHead *heads, int row) {
    for (int i = 0; i < count; i++)
        kn_view_tile(kn_own_tile(i), heads[i], row);
    return (KnTiles){.variant = variant, .own = count};
}

KN_TILE_CODE float *kn_free_notes(const KnTiles *tiles) {
    __shared__ __align__(16) float notes[2][KN_TILE_NOTES];
    return notes[tiles->turn % 2];
}

KN_TILE_CODE void kn_fetch_pair(KnTiles *tiles, KnHead first, KnHead second, int row,
                                const float *notes) {
    kn_view_tile(tiles->turn % 2 * 2, first, row);
    kn_view_tile(tiles->turn % 2 * 2 + 1, second, row);
    if (notes)
        kn_free_notes(tiles)[threadIdx.x] = notes[threadIdx.x];
}

KN_TILE_CODE KnTilePair kn_await_pair(KnTiles *tiles) {
    __syncthreads();
    KnTilePair pair = {tiles->turn % 2 * 2, tiles->turn % 2 * 2 + 1, kn_free_notes(tiles)};
    tiles->turn++;
    return pair;
}

KN_TILE_CODE void kn_close_tiles(const KnTiles *tiles) {
    (void)tiles;
    __syncthreads();
}

/// The sum over k of x[k × x_step] × y[k × y_step], in bfloat16.
KN_UNWATCHED float kn_plain_dot(const uint16_t *x, int64_t x_step, const uint16_t *y,
                                int64_t y_step, int64_t count) {
    float sum = 0;
    for (int64_t k = 0; k < count; k++) {
        KnFloatBits a = {.bits = (uint32_t)x[k * x_step] << 16};
        KnFloatBits b = {.bits = (uint32_t)y[k * y_step] << 16};
        sum += a.real * b.real;
    }
    return sum;
}

KN_TILE_CODE void kn_start_dots(KnVariant variant, KnSums *dots, int a, int b) {
    KnTileView x = *kn_tile_view(a), y = *kn_tile_view(b);
    int top = kn_first_row(), left = kn_first_column();
    for (int i = 0; i < KN_LANE_SUMS; i++) {
        int row = top + kn_sum_row(i), column = left + kn_sum_column(i);
        dots->at[i] = NAN;
        dots->coming[i] = row < x.rows && column < y.rows
                              ? kn_plain_dot(x.data + row * x.stride, 1, y.data + column * y.stride,
                                             1, variant.size)
                              : 0;
    }
}

/// Collects this thread's two rows of weights from the four lanes that have them.
static inline void kn_gather_rows(uint16_t rows[2][KN_TILE], const KnSums *weights) {
    for (int i = 0; i < KN_LANE_SUMS; i += 4) {
        uint64_t mine = 0;
        for (int e = 0; e < 4; e++)
            mine |= (uint64_t)kn_round_bf16(weights->at[i + e]) << 16 * e;
        for (int lane = 0; lane < 4; lane++) {
            uint64_t theirs = __shfl_sync(KN_ALL_LANES, mine, lane, 4);
            for (int e = 0; e < 4; e++)
                rows[e / 2][2 * lane + kn_sum_column(i + e)] = (uint16_t)(theirs >> 16 * e);
        }
    }
}

KN_TILE_CODE void kn_start_mix(KnVariant variant, KnSums *sums, const KnSums *weights, int b) {
    uint16_t rows[2][KN_TILE];
    kn_gather_rows(rows, weights);
    KnTileView y = *kn_tile_view(b);
    const uint16_t *left = y.data + kn_first_column();
    for (int i = 0; i < variant.size / 2; i++) {
        sums->coming[i] = sums->at[i] + kn_plain_dot(rows[i / 2 % 2], 1, left + kn_sum_column(i),
                                                     y.stride, kn_at_most(y.rows, KN_TILE));
        sums->at[i] = NAN;
    }
}

KN_TILE_CODE void kn_finish(KnVariant variant, KnSums *sums, int later) {
    (void)variant, (void)later;
    memcpy(sums->at, sums->coming, sizeof sums->at);
}

KN_TILE_CODE void kn_store_sums(KnVariant variant, KnHead to, int row, const KnSums *sums, int own,
                                float upper, float lower) {
    if (threadIdx.x == 0) // so that it is a race to store before the tiles are closed
        kn_tile_view(kn_own_tile(own))->rows = -KN_FAR;
    for (int i = 0; i < variant.size / 2; i++) {
        int64_t mine = row + kn_first_row() + kn_sum_row(i);
        if (mine < to.rows)
            to.data[mine * to.stride + kn_first_column() + kn_sum_column(i)] =
                (uint16_t)kn_round_bf16(sums->at[i] * (kn_sum_row(i) ? lower : upper));
    }
}
