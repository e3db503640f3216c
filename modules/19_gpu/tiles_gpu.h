/// Given: tiles.h on tensor cores. Include that, not this.
///
/// Shared memory holds the tiles, each stage's notes, and on Hopper three barriers. A tile's row
/// takes 128 bytes whatever its size, with the swizzle that ldmatrix and `wgmma` both want.
#pragma once

#include "cuda/hopper.h"

enum { KN_TILE_ROW_BYTES = 128, KN_TILE_BYTES = KN_TILE * KN_TILE_ROW_BYTES };
enum { KN_NOTES_BYTES = KN_TILE_NOTES * sizeof(float), KN_OWN_BARRIER = 2 };

extern __shared__ __align__(1024) char kn_tile_memory[];

static inline KN_HOST_DEVICE int kn_notes_offset(int own, int stage) {
    return (4 + own) * KN_TILE_BYTES + stage * KN_NOTES_BYTES;
}

static inline KN_HOST_DEVICE int kn_barrier_offset(int own, int barrier) {
    return kn_notes_offset(own, 2) + 8 * barrier;
}

/// Where 16 bytes of a row lie.
KN_TILE_CODE uint32_t kn_chunk_offset(int tile, unsigned row, unsigned chunk) {
    return tile * KN_TILE_BYTES + row * KN_TILE_ROW_BYTES + (chunk ^ row % 8) * 16;
}

KN_TILE_CODE uint32_t kn_tile_address(uint32_t offset) {
    return kn_shared_address(kn_tile_memory) + offset;
}

// Launches

#define KN_IN_PLACE const __grid_constant__

// Without the barriers, two blocks just fit in the 100 KB of a consumer card's multiprocessor.
#define KN_LAUNCH_TILES(kernel, grid, own, hopper, job)                                            \
    KN_LAUNCH_EARLY(kernel, grid, KN_TILE_THREADS, kn_barrier_offset(own, (hopper) ? 3 : 0), job)

/// The copy engine has three dimensions, so the heads must merge with the columns or the batch.
static inline bool kn_can_map(KnStack s) {
    return s.row_stride > 0 && s.head_stride > 0 && s.batch_stride > 0 &&
           (s.side_by_side || s.batch_stride == s.heads * s.head_stride);
}

static inline CUtensorMap kn_stack_map(KnStack s, int64_t batch) {
    KnBoxes boxes = {.data = s.data,
                     .bf16 = true,
                     .columns = s.side_by_side ? s.heads * KN_TILE : KN_TILE,
                     .rows = s.rows,
                     .matrices = s.side_by_side ? batch : batch * s.heads,
                     .row_stride = s.row_stride,
                     .matrix_stride = s.side_by_side ? s.batch_stride : s.head_stride,
                     .box_rows = KN_TILE};
    return kn_tensor_map(boxes);
}

/// Fills the job's maps, if Hopper's variant can take it and there is more than a tile of queries.
static inline bool kn_map_for_hopper(KnTileJob *job) {
    if (kn_cuda_capability() != 90 || job->size != KN_TILE || job->band.rows <= KN_TILE)
        return false;
    for (int role = 0; role < KN_FETCHED_ROLES && job->stacks[role].data; role++) {
        if (!kn_can_map(job->stacks[role]))
            return false;
        CUtensorMap map = kn_stack_map(job->stacks[role], job->batch);
        memcpy(job->maps[role], &map, sizeof map);
    }
    return true;
}

// Hopper. Elsewhere its variant is left empty, and is never launched.

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#define KN_ON_HOPPER(call) call

KN_TILE_CODE bool kn_is_built(KnVariant variant) {
    return true;
}

/// kn_tma_load for bytes that lie in a row.
KN_TILE_CODE void kn_bulk_load(uint32_t to, const void *from, int bytes, uint32_t barrier) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1], %2, [%3];" ::"r"(to),
                 "l"(from), "r"(bytes), "r"(barrier)
                 : "memory");
}

#define KN_WGMMA_64 "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 {" KN_NAMES_32 "}, "

/// kn_wgmma for 64 columns, which overwrites the sums unless `add`.
KN_TILE_CODE void kn_wgmma_64(float *sums, uint64_t a, uint64_t b, bool add) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %34, 0;" KN_WGMMA_64 "%32, %33, p, 1, 1, 0, 0; }"
                 : KN_SUMS_32(sums)
                 : "l"(a), "l"(b), "r"((int)add));
}

/// kn_wgmma for 64 columns, with b across, and with a held in registers as kn_mma takes it.
KN_TILE_CODE void kn_wgmma_64_held(float *sums, const uint32_t *a, uint64_t b) {
    asm volatile(KN_WGMMA_64 "{%32, %33, %34, %35}, %36, 1, 1, 1, 1;"
                 : KN_SUMS_32(sums)
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

KN_TILE_CODE uint32_t kn_tile_barrier(const KnTiles *tiles, int barrier) {
    return kn_tile_address(kn_barrier_offset(tiles->own, barrier));
}

KN_TILE_CODE void kn_fetch_box(int tile, KnHead from, int row, uint32_t barrier) {
    kn_tma_load(kn_tile_address(tile * KN_TILE_BYTES), (const CUtensorMap *)from.map, barrier,
                from.column, row, from.matrix);
}

KN_TILE_CODE void kn_open_boxes(const KnTiles *tiles, const KnHead *heads, int row) {
    if (!kn_elect())
        return;
    KN_UNROLLED
    for (int barrier = 0; barrier <= KN_OWN_BARRIER; barrier++)
        kn_barrier_init(kn_tile_barrier(tiles, barrier), 1);
    kn_async_fence();
    kn_barrier_expect(kn_tile_barrier(tiles, KN_OWN_BARRIER), tiles->own * KN_TILE_BYTES);
    KN_UNROLLED
    for (int i = 0; i < tiles->own; i++)
        kn_fetch_box(kn_own_tile(i), heads[i], row, kn_tile_barrier(tiles, KN_OWN_BARRIER));
}

KN_TILE_CODE void kn_fetch_boxes(const KnTiles *tiles, KnHead first, KnHead second, int row,
                                 const float *notes) {
    if (!kn_elect())
        return;
    int stage = tiles->turn & 1;
    uint32_t barrier = kn_tile_barrier(tiles, stage);
    kn_barrier_expect(barrier, 2 * KN_TILE_BYTES + (notes ? KN_NOTES_BYTES : 0));
    kn_fetch_box(2 * stage, first, row, barrier);
    kn_fetch_box(2 * stage + 1, second, row, barrier);
    if (notes)
        kn_bulk_load(kn_shared_address(kn_free_notes(tiles)), notes, KN_NOTES_BYTES, barrier);
}

KN_TILE_CODE void kn_await_boxes(const KnTiles *tiles, bool pair) {
    if (tiles->turn == 0)
        kn_barrier_wait(kn_tile_barrier(tiles, KN_OWN_BARRIER), 0);
    if (pair)
        kn_barrier_wait(kn_tile_barrier(tiles, tiles->turn & 1), tiles->turn >> 1 & 1);
}

/// A swizzled tile for `wgmma`, in units of 16 bytes: eight rows take 64 of them.
KN_TILE_CODE uint64_t kn_tile_descriptor(int tile) {
    return (uint64_t)(1U << 30 | 64) << 32 |
           (kn_tile_address(tile * KN_TILE_BYTES) / 16 + (64 << 16));
}

KN_TILE_CODE void kn_wgmma_dots(KnSums *dots, int a, int b) {
    kn_wgmma_fence();
    KN_UNROLLED
    for (int k = 0; k < 4; k++)
        kn_wgmma_64(dots->at, kn_tile_descriptor(a) + 2 * k, kn_tile_descriptor(b) + 2 * k, k > 0);
    kn_wgmma_commit();
}

KN_TILE_CODE void kn_wgmma_mix(KnSums *sums, const uint32_t *weights, int b) {
    kn_wgmma_pin(sums->at, KN_LANE_SUMS);
    kn_wgmma_fence();
    KN_UNROLLED
    for (int k = 0; k < 4; k++)
        kn_wgmma_64_held(sums->at, weights + 4 * k, kn_tile_descriptor(b) + k * KN_TILE_ROW_BYTES);
    kn_wgmma_commit();
}

#else

#define KN_ON_HOPPER(call) __trap()

KN_TILE_CODE bool kn_is_built(KnVariant variant) {
    return !variant.hopper;
}

#endif

// Every card from sm_80 on

KN_TILE_CODE void kn_fetch_chunks(int size, int tile, KnHead from, int first) {
    unsigned chunks = size / 8, row = threadIdx.x / chunks, chunk = threadIdx.x % chunks;
    const uint16_t *start = from.data + (int64_t)(first + (int)row) * from.stride + chunk * 8;
    uint32_t to = kn_tile_address(kn_chunk_offset(tile, row, chunk));
    KN_UNROLLED
    for (int down = 0; down < KN_TILE; down += KN_TILE_THREADS / chunks)
        kn_cp_async(to + down * KN_TILE_ROW_BYTES, start + (int64_t)down * from.stride,
                    first + (int)row + down < from.rows);
}

/// Each warp has 16 rows of a, and reads the whole of b.
KN_TILE_CODE void kn_mma_dots(int size, KnSums *dots, int a, int b) {
    unsigned warp = threadIdx.x / KN_WARP, lane = threadIdx.x % KN_WARP;
    KN_UNROLLED
    for (int i = 0; i < KN_LANE_SUMS; i++)
        dots->at[i] = 0;
    KN_UNROLLED
    for (int k = 0; k < size / 16; k++) {
        uint32_t left[4], right[4];
        uint32_t of_b = kn_chunk_offset(b, lane / 16 * 8 + lane % 8, 2 * k + lane / 8 % 2);
        kn_ldmatrix(left,
                    kn_tile_address(kn_chunk_offset(a, warp * 16 + lane % 16, 2 * k + lane / 16)));
        KN_UNROLLED
        for (int j = 0; j < 4; j++) {
            kn_ldmatrix(right, kn_tile_address(of_b + 16 * j * KN_TILE_ROW_BYTES));
            kn_mma(dots->at + 8 * j, left, right[0], right[1]);
            kn_mma(dots->at + 8 * j + 4, left, right[2], right[3]);
        }
    }
}

KN_TILE_CODE void kn_mma_mix(int size, KnSums *sums, const uint32_t *weights, int b) {
    unsigned lane = threadIdx.x % KN_WARP;
    KN_UNROLLED
    for (int k = 0; k < 4; k++) {
        KN_UNROLLED
        for (int j = 0; j < size / 16; j++) {
            uint32_t right[4], of_b = kn_chunk_offset(b, lane % 16, 2 * j + lane / 16);
            kn_ldmatrix_trans(right, kn_tile_address(of_b + 16 * k * KN_TILE_ROW_BYTES));
            kn_mma(sums->at + 8 * j, weights + 4 * k, right[0], right[1]);
            kn_mma(sums->at + 8 * j + 4, weights + 4 * k, right[2], right[3]);
        }
    }
}

// The functions of tiles.h

KN_TILE_CODE KnTiles kn_open_tiles(KnVariant variant, int count, const KnHead *heads, int row) {
    KnTiles tiles = {variant, count, 0};
    // The shuffle shows nvcc that the answer is the same throughout a warp.
    tiles.fetches = variant.hopper && __shfl_sync(KN_ALL_LANES, threadIdx.x / KN_WARP, 0) == 0;
    if (tiles.fetches)
        KN_ON_HOPPER(kn_open_boxes(&tiles, heads, row));
    KN_UNROLLED
    for (int i = 0; i < count && !variant.hopper; i++)
        kn_fetch_chunks(variant.size, kn_own_tile(i), heads[i], row);
    return tiles;
}

KN_TILE_CODE float *kn_free_notes(const KnTiles *tiles) {
    return (float *)(kn_tile_memory + kn_notes_offset(tiles->own, tiles->turn & 1));
}

KN_TILE_CODE void kn_fetch_pair(KnTiles *tiles, KnHead first, KnHead second, int row,
                                const float *notes) {
    if (tiles->fetches)
        KN_ON_HOPPER(kn_fetch_boxes(tiles, first, second, row, notes));
    if (tiles->variant.hopper)
        return;
    kn_fetch_chunks(tiles->variant.size, 2 * (tiles->turn & 1), first, row);
    kn_fetch_chunks(tiles->variant.size, 2 * (tiles->turn & 1) + 1, second, row);
    unsigned mine = 4 * threadIdx.x;
    if (notes && mine < KN_TILE_NOTES)
        kn_cp_async(kn_shared_address(kn_free_notes(tiles) + mine), notes + mine, true);
}

KN_TILE_CODE void kn_await_tiles(const KnTiles *tiles, bool pair) {
    if (!tiles->variant.hopper) {
        kn_cp_async_commit();
        kn_cp_async_wait(0);
    }
    __syncthreads();
    if (tiles->variant.hopper)
        KN_ON_HOPPER(kn_await_boxes(tiles, pair));
}

KN_TILE_CODE KnTilePair kn_await_pair(KnTiles *tiles) {
    kn_await_tiles(tiles, true);
    KnTilePair pair = {2 * (tiles->turn & 1), 2 * (tiles->turn & 1) + 1, kn_free_notes(tiles)};
    tiles->turn++;
    return pair;
}

KN_TILE_CODE void kn_close_tiles(const KnTiles *tiles) {
    kn_await_tiles(tiles, false);
}

KN_TILE_CODE void kn_start_dots(KnVariant variant, KnSums *dots, int a, int b) {
    if (variant.hopper)
        KN_ON_HOPPER(kn_wgmma_dots(dots, a, b));
    else
        kn_mma_dots(variant.size, dots, a, b);
}

// A thread's sums, packed in pairs, are just its share of the next product's left operand.
KN_TILE_CODE void kn_start_mix(KnVariant variant, KnSums *sums, const KnSums *weights, int b) {
    uint32_t packed[KN_LANE_SUMS / 2];
    KN_UNROLLED
    for (int i = 0; i < KN_LANE_SUMS; i += 2)
        packed[i / 2] = kn_pack_bf16(weights->at[i], weights->at[i + 1]);
    if (variant.hopper)
        KN_ON_HOPPER(kn_wgmma_mix(sums, packed, b));
    else
        kn_mma_mix(variant.size, sums, packed, b);
}

KN_TILE_CODE void kn_finish(KnVariant variant, KnSums *sums, int later) {
    if (!variant.hopper)
        return;
    KN_ON_HOPPER(kn_wgmma_wait(later));
    KN_ON_HOPPER(kn_wgmma_pin(sums->at, KN_LANE_SUMS));
}

// A thread has 4 bytes here and 4 there. By way of shared memory, a warp writes whole rows.
KN_TILE_CODE void kn_store_sums(KnVariant variant, KnHead to, int row, const KnSums *sums, int own,
                                float upper, float lower) {
    KN_UNROLLED
    for (int i = 0; i < variant.size / 2; i += 2) {
        float factor = kn_sum_row(i) ? lower : upper;
        uint32_t chunk = kn_chunk_offset(kn_own_tile(own), kn_first_row() + kn_sum_row(i), i / 4);
        *(uint32_t *)(kn_tile_memory + chunk + 2 * kn_first_column()) =
            kn_pack_bf16(sums->at[i] * factor, sums->at[i + 1] * factor);
    }
    __syncwarp();
    unsigned chunks = variant.size / 8, chunk = threadIdx.x % chunks;
    int top = (int)(threadIdx.x / KN_WARP * 16 + threadIdx.x % KN_WARP / chunks);
    uint16_t *start = to.data + (int64_t)(row + top) * to.stride + chunk * 8;
    KN_UNROLLED
    for (int down = 0; down < 16; down += KN_WARP / chunks) {
        uint4 eight =
            *(uint4 *)(kn_tile_memory + kn_chunk_offset(kn_own_tile(own), top + down, chunk));
        if (row + top + down < to.rows)
            *(uint4 *)(start + (int64_t)down * to.stride) = eight;
    }
}
