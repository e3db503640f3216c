/// Given: a block of 128 threads that fetches and multiplies tiles of 64 rows. It is what you wrote
/// for the matrix products, so that attention can be about attention. The same calls run on
/// `mma.sync` and cp.async, on Hopper's `wgmma` and copy engine (tiles_gpu.h), and on the emulator.
///
/// A block keeps one or two tiles of its *own*, and pairs of others pass through two *stages*:
///
///     static __device__ __forceinline__ void body(const KnTileJob *job, KnVariant variant) {
///         KnTiles tiles = kn_open_tiles(variant, 1, &q, row);
///         kn_fetch_pair(&tiles, k, v, 0, NULL);
///         KnTilePair pair = kn_await_pair(&tiles);
///         KnSums scores, sums = {.at = {0}};
///         kn_start_dots(variant, &scores, kn_own_tile(0), pair.first);
///         kn_finish(variant, &scores, 0);
///         kn_start_mix(variant, &sums, &scores, pair.second);
///         kn_finish(variant, &sums, 0);
///         kn_close_tiles(&tiles);
///         kn_store_sums(variant, out, row, &sums, 0, 1, 1);
///     }
///     KN_TILE_KERNELS(body, 1, 4, 5)   // and on the host: launch_body(job, grid)
///
/// All the block's threads make each call, with the same tiles. Index a KnSums only by the counter
/// of a KN_UNROLLED loop, or it will leave the registers.
#pragma once

#include "tile_job.h"

#define KN_TILE_CODE static __device__ __forceinline__

enum { KN_TILE_THREADS = 128, KN_LANE_SUMS = 32 };

/// Constants, in each copy of a body.
typedef struct {
    int size; ///< a tile's columns: 32 or 64
    bool hopper;
    bool dropout; ///< the job's threshold is not 0
} KnVariant;

/// A thread's share of 64 by 64 floats: at[i] is in row kn_first_row() + kn_sum_row(i) and column
/// kn_first_column() + kn_sum_column(i). So it has two rows, each shared among four neighbouring
/// lanes. With `size` columns, only the first size / 2 are in use.
typedef struct {
    float at[KN_LANE_SUMS];
#ifndef __CUDACC__
    float coming[KN_LANE_SUMS]; ///< what kn_finish will bring
#endif
} KnSums;

KN_TILE_CODE int kn_first_row(void) {
    return (int)(threadIdx.x / KN_WARP * 16 + threadIdx.x % KN_WARP / 4);
}

KN_TILE_CODE int kn_first_column(void) {
    return (int)(threadIdx.x % 4 * 2);
}

static inline KN_HOST_DEVICE int kn_sum_row(int i) {
    return i / 2 % 2 * 8;
}

static inline KN_HOST_DEVICE int kn_sum_column(int i) {
    return i / 4 * 8 + i % 2;
}

typedef struct {
    KnVariant variant;
    int own;      ///< how many
    int turn;     ///< how many pairs have been awaited
    bool fetches; ///< on Hopper, this is the warp that drives the copy engine
} KnTiles;

/// Tiles have numbers: 0 to 3 are the stages', and the block's own follow.
typedef struct {
    int first, second;
    const float *notes; ///< in shared memory, on a multiple of 16 bytes
} KnTilePair;

KN_TILE_CODE int kn_own_tile(int number) {
    return 4 + number;
}

/// Starts to fetch the block's own tiles, which are there after the first kn_await_pair: 64 rows
/// from `row` on, of `count` heads. In any tile, rows past a head's last are zeros.
KN_TILE_CODE KnTiles kn_open_tiles(KnVariant variant, int count, const KnHead *heads, int row);

/// Starts to fetch a pair into the free stage, with KN_TILE_NOTES floats unless `notes` is NULL.
/// Each pair must be awaited before the next is fetched, and before the tiles are closed.
KN_TILE_CODE void kn_fetch_pair(KnTiles *tiles, KnHead first, KnHead second, int row,
                                const float *notes);

/// The free stage's notes, which the block may write itself if it fetches none.
KN_TILE_CODE float *kn_free_notes(const KnTiles *tiles);

/// Waits for the pair, and for the whole block. The pair before it is then free, so every product
/// must have been finished.
KN_TILE_CODE KnTilePair kn_await_pair(KnTiles *tiles);

/// Waits for the whole block, after which the own tiles are room for kn_store_sums.
KN_TILE_CODE void kn_close_tiles(const KnTiles *tiles);

/// Starts dots = a bᵀ: each row of tile a with each row of tile b.
KN_TILE_CODE void kn_start_dots(KnVariant variant, KnSums *dots, int a, int b);

/// Starts sums += weights b, with the weights rounded to bfloat16. They may be changed at once.
KN_TILE_CODE void kn_start_mix(KnVariant variant, KnSums *sums, const KnSums *weights, int b);

/// Waits for the product that writes `sums`, which may not be touched until then. `later`, a
/// constant, is 1 if another was started after it and need not be waited for, and otherwise 0.
KN_TILE_CODE void kn_finish(KnVariant variant, KnSums *sums, int later);

/// Writes those of the 64 rows from `row` on that the head has, through own tile number `own`,
/// which serves once. This thread's upper row is multiplied by `upper`, and its lower by `lower`.
KN_TILE_CODE void kn_store_sums(KnVariant variant, KnHead to, int row, const KnSums *sums, int own,
                                float upper, float lower);

#ifdef __CUDACC__
#include "tiles_gpu.h"
#else
#include "tiles_emulated.h"
#endif

/// Makes kernels of `body`, one for each variant, and `static void launch_body(KnTileJob job, dim3
/// grid)`, which picks one. The body has `own` tiles of its own, and is held to few enough
/// registers for `blocks` blocks on a multiprocessor, or `hopper_blocks` with `wgmma`.
#define KN_TILE_KERNELS(body, own, blocks, hopper_blocks)                                          \
    KN_TILE_KERNEL(body##_32, body, 32, false, blocks)                                             \
    KN_TILE_KERNEL(body##_64, body, 64, false, blocks)                                             \
    KN_TILE_KERNEL(body##_hopper, body, 64, true, hopper_blocks)                                   \
    static void launch_##body(KnTileJob job, dim3 grid) {                                          \
        if (kn_map_for_hopper(&job))                                                               \
            KN_LAUNCH_TILES(body##_hopper, grid, own, true, job);                                  \
        else if (job.size == 64)                                                                   \
            KN_LAUNCH_TILES(body##_64, grid, own, false, job);                                     \
        else                                                                                       \
            KN_LAUNCH_TILES(body##_32, grid, own, false, job);                                     \
    }

#define KN_TILE_KERNEL(name, body, size, hopper, blocks)                                           \
    static __global__ void __launch_bounds__(KN_TILE_THREADS, blocks)                              \
        name(KN_IN_PLACE KnTileJob job) {                                                          \
        const KnVariant plain = {size, hopper, false}, dropping = {size, hopper, true};            \
        kn_take_turn();                                                                            \
        if (!kn_is_built(plain))                                                                   \
            return;                                                                                \
        if (job.threshold)                                                                         \
            body(&job, dropping);                                                                  \
        else                                                                                       \
            body(&job, plain);                                                                     \
    }
