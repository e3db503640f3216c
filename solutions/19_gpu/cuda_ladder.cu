#include "cuda_ladder.h"

static __device__ __forceinline__ void one_element(KnTile t, int i, int j) {
    if (i >= t.m || j >= t.n)
        return;
    float sum = 0;
    for (int64_t k = 0; k < t.k; k++)
        sum += kn_entry(t.a, i, k) * kn_entry(t.b, k, j);
    kn_put_sum(t, i, j, sum);
}

static __global__ void naive(KnCudaProduct p) {
    one_element(kn_my_tile(&p, KN_WARP, KN_THREADS / KN_WARP), (int)threadIdx.x, (int)threadIdx.y);
}

void kn_gemm_naive(const KnCudaProduct *p) {
    KN_LAUNCH(naive, kn_tile_grid(p, KN_WARP, KN_THREADS / KN_WARP),
              kn_dim3(KN_WARP, KN_THREADS / KN_WARP, 1), *p);
}

static __global__ void coalesced(KnCudaProduct p) {
    one_element(kn_my_tile(&p, KN_THREADS / KN_WARP, KN_WARP), (int)threadIdx.y, (int)threadIdx.x);
}

void kn_gemm_coalesced(const KnCudaProduct *p) {
    KN_LAUNCH(coalesced, kn_tile_grid(p, KN_THREADS / KN_WARP, KN_WARP),
              kn_dim3(KN_WARP, KN_THREADS / KN_WARP, 1), *p);
}

// a, or b transposed. Either way it has a row for each of the tile's rows or columns, and a column
// for each term. The rungs take it a *slab* of DEPTH columns at a time.
typedef struct {
    KnCudaMatrix matrix;
    int rows;
    int64_t columns;
} Operand;

enum { DEPTH = 16 };

static __device__ __forceinline__ Operand left_of(KnTile t) {
    Operand a = {t.a, (int)t.m, t.k};
    return a;
}

static __device__ __forceinline__ Operand right_of(KnTile t) {
    Operand b = {kn_flipped(t.b), (int)t.n, t.k};
    return b;
}

// Zeros past the edges add nothing to a sum, so only the loads and the stores test for them.
static __device__ __forceinline__ float entry_or_zero(Operand x, int i, int64_t k) {
    return i < x.rows && k < x.columns ? kn_entry(x.matrix, i, k) : 0;
}

// In shared memory a slab lies by terms: element (i, k) is at k * (side + PAD) + i. The padding
// spreads the terms of one row over the banks, and keeps each term's run aligned for a float4.
enum { PAD = 4 };

// Neighbouring threads take neighbours in memory, whichever way those run.
static __device__ __forceinline__ void copy_slab(float *slab, int side, Operand x, int64_t first) {
    bool along_k = x.matrix.across == 1;
#pragma unroll
    for (int n = 0; n < side * DEPTH / KN_THREADS; n++) {
        int e = n * KN_THREADS + (int)threadIdx.x;
        int i = along_k ? e / DEPTH : e % side, k = along_k ? e % DEPTH : e / side;
        slab[k * (side + PAD) + i] = entry_or_zero(x, i, first + k);
    }
}

enum { SMALL = 16 };

static __global__ void shared_tiles(KnCudaProduct p) {
    __shared__ float a[DEPTH * (SMALL + PAD)], b[DEPTH * (SMALL + PAD)];
    KnTile t = kn_my_tile(&p, SMALL, SMALL);
    int i = (int)threadIdx.x / SMALL, j = (int)threadIdx.x % SMALL;
    float sum = 0;
    for (int64_t first = 0; first < t.k; first += DEPTH) {
        copy_slab(a, SMALL, left_of(t), first);
        copy_slab(b, SMALL, right_of(t), first);
        __syncthreads();
        for (int k = 0; k < DEPTH; k++)
            sum += a[k * (SMALL + PAD) + i] * b[k * (SMALL + PAD) + j];
        __syncthreads(); // or a quick thread would overwrite what a slow one has yet to read
    }
    if (i < t.m && j < t.n)
        kn_put_sum(t, i, j, sum);
}

void kn_gemm_shared(const KnCudaProduct *p) {
    KN_LAUNCH(shared_tiles, kn_tile_grid(p, SMALL, SMALL), KN_FLAT_BLOCK, *p);
}

// A thread's 4 by 4 elements of c. Indexed only by constants, once the loops are unrolled, they
// stay in registers.
typedef struct {
    float at[4][4];
} Patch;

static __device__ __forceinline__ void add_outer_product(Patch *sums, float4 column, float4 row) {
    const float a[4] = {column.x, column.y, column.z, column.w};
    const float b[4] = {row.x, row.y, row.z, row.w};
#pragma unroll
    for (int i = 0; i < 4; i++)
#pragma unroll
        for (int j = 0; j < 4; j++)
            sums->at[i][j] += a[i] * b[j];
}

static __device__ __forceinline__ void put_patch(KnTile t, int top, int left, const Patch *sums) {
#pragma unroll
    for (int i = 0; i < 4; i++)
#pragma unroll
        for (int j = 0; j < 4; j++)
            if (top + i < t.m && left + j < t.n)
                kn_put_sum(t, top + i, left + j, sums->at[i][j]);
}

enum { MEDIUM = 64, MEDIUM_FOURS = (MEDIUM + PAD) / 4 };

static __global__ void __launch_bounds__(KN_THREADS) register_tiles(KnCudaProduct p) {
    __shared__ float4 a[DEPTH * MEDIUM_FOURS], b[DEPTH * MEDIUM_FOURS];
    KnTile t = kn_my_tile(&p, MEDIUM, MEDIUM);
    int i = (int)threadIdx.x / 16, j = (int)threadIdx.x % 16; // in patches
    Patch sums = {{{0}}};
    for (int64_t first = 0; first < t.k; first += DEPTH) {
        copy_slab((float *)a, MEDIUM, left_of(t), first);
        copy_slab((float *)b, MEDIUM, right_of(t), first);
        __syncthreads();
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
            add_outer_product(&sums, a[k * MEDIUM_FOURS + i], b[k * MEDIUM_FOURS + j]);
        __syncthreads();
    }
    put_patch(t, 4 * i, 4 * j, &sums);
}

void kn_gemm_registers(const KnCudaProduct *p) {
    KN_LAUNCH(register_tiles, kn_tile_grid(p, MEDIUM, MEDIUM), KN_FLAT_BLOCK, *p);
}

// Rung 5. The threads form a grid of TEAM_ROWS by TEAM_COLUMNS, which is laid over the tile DOWN by
// ACROSS times. A thread has one patch in each.
enum { LARGE = 128, LARGE_FOURS = (LARGE + PAD) / 4, DOWN = 2, ACROSS = 4 };
enum { TEAM_ROWS = LARGE / 4 / DOWN, TEAM_COLUMNS = LARGE / 4 / ACROSS };
enum { TEAM = TEAM_ROWS * TEAM_COLUMNS, LOADS = LARGE * DEPTH / 4 / TEAM };

// How a block reads an operand: four neighbours in memory at a time.
typedef struct {
    Operand x;
    bool along_k; // the four are terms of one row, and not one term of four rows
    bool whole;   // they always exist, and are an aligned float4
} Reader;

typedef struct {
    int i, k;
} Place;

// Where in a slab this thread's load number n starts.
static __device__ __forceinline__ Place place_of_four(Reader r, int n) {
    unsigned e = 4 * (n * TEAM + threadIdx.x);
    Place place = {(int)(r.along_k ? e / DEPTH : e % LARGE),
                   (int)(r.along_k ? e % DEPTH : e / LARGE)};
    return place;
}

static __device__ __forceinline__ float4 load_four(Reader r, int i, int64_t k) {
    KnCudaMatrix m = r.x.matrix;
    if (r.whole)
        return *(const float4 *)((const float *)m.floats.data + i * m.down + k * m.across);
    float four[4];
    for (int e = 0; e < 4; e++)
        four[e] = r.along_k ? entry_or_zero(r.x, i, k + e) : entry_or_zero(r.x, i + e, k);
    return make_float4(four[0], four[1], four[2], four[3]);
}

static __device__ __forceinline__ void load_fours(float4 fours[LOADS], Reader r, int64_t first) {
#pragma unroll
    for (int n = 0; n < LOADS; n++)
        fours[n] = load_four(r, place_of_four(r, n).i, first + place_of_four(r, n).k);
}

static __device__ __forceinline__ void store_fours(float4 *slab, Reader r,
                                                   const float4 fours[LOADS]) {
#pragma unroll
    for (int n = 0; n < LOADS; n++) {
        Place at = place_of_four(r, n);
        if (!r.along_k) {
            slab[at.k * LARGE_FOURS + at.i / 4] = fours[n];
            continue;
        }
        const float terms[4] = {fours[n].x, fours[n].y, fours[n].z, fours[n].w};
        for (int e = 0; e < 4; e++)
            ((float *)slab)[(at.k + e) * (LARGE + PAD) + at.i] = terms[e];
    }
}

typedef struct {
    float4 a[DEPTH * LARGE_FOURS], b[DEPTH * LARGE_FOURS];
} Slabs;

// Where the thread's patch (i, j) lies, counted in patches.
static __device__ __forceinline__ int patch_row(int i) {
    return (int)(threadIdx.x / TEAM_COLUMNS) + i * TEAM_ROWS;
}

static __device__ __forceinline__ int patch_column(int j) {
    return (int)(threadIdx.x % TEAM_COLUMNS) + j * TEAM_COLUMNS;
}

static __device__ __forceinline__ void add_term(Patch sums[DOWN][ACROSS], const Slabs *slabs,
                                                int k) {
    float4 a[DOWN];
#pragma unroll
    for (int i = 0; i < DOWN; i++)
        a[i] = slabs->a[k * LARGE_FOURS + patch_row(i)];
#pragma unroll
    for (int j = 0; j < ACROSS; j++) {
        float4 b = slabs->b[k * LARGE_FOURS + patch_column(j)];
#pragma unroll
        for (int i = 0; i < DOWN; i++)
            add_outer_product(&sums[i][j], a[i], b);
    }
}

static __device__ __forceinline__ void add_slabs(Patch sums[DOWN][ACROSS], Slabs buffers[2],
                                                 Reader a, Reader b) {
    float4 next_a[LOADS], next_b[LOADS];
    load_fours(next_a, a, 0);
    load_fours(next_b, b, 0);
    int turn = 0;
    for (int64_t first = 0; first < a.x.columns; first += DEPTH, turn ^= 1) {
        store_fours(buffers[turn].a, a, next_a);
        store_fours(buffers[turn].b, b, next_b);
        __syncthreads();
        if (first + DEPTH < a.x.columns) {
            load_fours(next_a, a, first + DEPTH);
            load_fours(next_b, b, first + DEPTH);
        }
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
            add_term(sums, &buffers[turn], k);
    }
}

static __device__ __forceinline__ bool is_whole(Operand x) {
    return x.rows == LARGE && x.columns > 0 && x.columns % DEPTH == 0 && !x.matrix.floats.bf16 &&
           (kn_rows_aligned(x.matrix) || kn_rows_aligned(kn_flipped(x.matrix)));
}

static __device__ __forceinline__ Reader reader_of(Operand x, bool whole) {
    Reader r = {x, x.matrix.across == 1, whole};
    return r;
}

static __global__ void __launch_bounds__(TEAM, 2) pipelined(KnCudaProduct p) {
    __shared__ Slabs buffers[2];
    KnTile t = kn_my_tile(&p, LARGE, LARGE);
    Operand a = left_of(t), b = right_of(t);
    Patch sums[DOWN][ACROSS] = {{{{{0}}}}};
    if (is_whole(a) && is_whole(b))
        add_slabs(sums, buffers, reader_of(a, true), reader_of(b, true));
    else
        add_slabs(sums, buffers, reader_of(a, false), reader_of(b, false));
#pragma unroll
    for (int i = 0; i < DOWN; i++)
#pragma unroll
        for (int j = 0; j < ACROSS; j++)
            put_patch(t, 4 * patch_row(i), 4 * patch_column(j), &sums[i][j]);
}

void kn_gemm_pipelined(const KnCudaProduct *p) {
    KN_LAUNCH(pipelined, kn_tile_grid(p, LARGE, LARGE), kn_dim3(TEAM, 1, 1), *p);
}
