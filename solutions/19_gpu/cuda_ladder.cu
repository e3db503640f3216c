#include "cuda_ladder.h"

static __device__ __forceinline__ float add_terms(KnTile t, int i, int j) {
    float sum = 0;
#pragma unroll 8
    for (int64_t k = 0; k < t.k; k++)
        sum += kn_entry(t.a, i, k) * kn_entry(t.b, k, j);
    return sum;
}

static __device__ __forceinline__ void one_element(KnTile t, int i, int j) {
    if (i < t.m && j < t.n)
        KN_BY_DTYPE(t, kn_put_sum(t, i, j, add_terms(t, i, j)));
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
// for each term. The rungs take it a *slab* of a few columns at a time.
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

typedef struct {
    int i, k;
} Place;

// Element number e of a slab of `side` rows, in the order of memory. So neighbouring threads take
// neighbours, whichever way those run.
static __device__ __forceinline__ Place place_of(unsigned e, unsigned side, unsigned depth,
                                                 bool along_k) {
    Place place = {(int)(along_k ? e / depth : e % side), (int)(along_k ? e % depth : e / side)};
    return place;
}

static __device__ __forceinline__ void copy_slab(float *slab, int side, Operand x, int64_t first) {
#pragma unroll
    for (int n = 0; n < side * DEPTH / KN_THREADS; n++) {
        Place at = place_of(n * KN_THREADS + threadIdx.x, side, DEPTH, x.matrix.across == 1);
        slab[at.k * (side + PAD) + at.i] = entry_or_zero(x, at.i, first + at.k);
    }
}

enum { SMALL = 16 };

static __device__ __forceinline__ float add_small_slabs(KnTile t, int i, int j) {
    __shared__ float a[DEPTH * (SMALL + PAD)], b[DEPTH * (SMALL + PAD)];
    float sum = 0;
    for (int64_t first = 0; first < t.k; first += DEPTH) {
        copy_slab(a, SMALL, left_of(t), first);
        copy_slab(b, SMALL, right_of(t), first);
        __syncthreads();
        for (int k = 0; k < DEPTH; k++)
            sum += a[k * (SMALL + PAD) + i] * b[k * (SMALL + PAD) + j];
        __syncthreads(); // or a quick thread would overwrite what a slow one has yet to read
    }
    return sum;
}

static __global__ void shared_tiles(KnCudaProduct p) {
    KnTile t = kn_my_tile(&p, SMALL, SMALL);
    int i = (int)threadIdx.x / SMALL, j = (int)threadIdx.x % SMALL;
    float sum;
    KN_BY_DTYPE(t, sum = add_small_slabs(t, i, j));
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

// To and fro, so that each multiply-add shares a factor with the one before. The processor keeps
// that one at hand, and reads a register fewer.
static __device__ __forceinline__ void add_outer_product(Patch *sums, float4 column, float4 row) {
    const float a[4] = {column.x, column.y, column.z, column.w};
    const float b[4] = {row.x, row.y, row.z, row.w};
#pragma unroll
    for (int i = 0; i < 4; i++)
#pragma unroll
        for (int n = 0; n < 4; n++) {
            int j = i % 2 ? 3 - n : n;
            sums->at[i][j] += a[i] * b[j];
        }
}

// The threads stand in a square of TEAM by TEAM, and neighbours have neighbouring patches.
enum { TEAM = 16 };

static __device__ __forceinline__ int my_row(void) {
    return (int)(threadIdx.x / TEAM);
}

static __device__ __forceinline__ int my_column(void) {
    return (int)(threadIdx.x % TEAM);
}

// `row` and `column` count patches.
static __device__ __forceinline__ void put_patch(KnTile t, int row, int column, const Patch *sums) {
#pragma unroll
    for (int i = 0; i < 4; i++)
        kn_put_four_sums(t, 4 * row + i, 4 * column, sums->at[i]);
}

enum { MEDIUM = 4 * TEAM, MEDIUM_FOURS = (MEDIUM + PAD) / 4 };

static __device__ __forceinline__ void add_medium_slabs(Patch *sums, KnTile t) {
    __shared__ float4 a[DEPTH][MEDIUM_FOURS], b[DEPTH][MEDIUM_FOURS];
    for (int64_t first = 0; first < t.k; first += DEPTH) {
        copy_slab((float *)a, MEDIUM, left_of(t), first);
        copy_slab((float *)b, MEDIUM, right_of(t), first);
        __syncthreads();
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
            add_outer_product(sums, a[k][my_row()], b[k][my_column()]);
        __syncthreads();
    }
}

static __global__ void __launch_bounds__(KN_THREADS, 3) register_tiles(KnCudaProduct p) {
    KnTile t = kn_my_tile(&p, MEDIUM, MEDIUM);
    Patch sums = {{{0}}};
    KN_BY_DTYPE(t, add_medium_slabs(&sums, t));
    put_patch(t, my_row(), my_column(), &sums);
}

void kn_gemm_registers(const KnCudaProduct *p) {
    KN_LAUNCH(register_tiles, kn_tile_grid(p, MEDIUM, MEDIUM), KN_FLAT_BLOCK, *p);
}

// In rung 5 a thread has a patch in each quarter of the tile. Its 64 sums leave registers for only
// half as deep a slab.
enum { HALF = DEPTH / 2 };
enum { LARGE = 2 * MEDIUM, LARGE_FOURS = (LARGE + PAD) / 4, LOADS = LARGE * HALF / 4 / KN_THREADS };

// How a block reads an operand: four neighbours in memory at a time.
typedef struct {
    Operand x;
    bool along_k; // the four are terms of one row, and not one term of four rows
    bool whole;   // they always exist, and are an aligned float4
} Reader;

static __device__ __forceinline__ Place place_of_four(Reader r, int n) {
    return place_of(4 * (n * KN_THREADS + threadIdx.x), LARGE, HALF, r.along_k);
}

static __device__ __forceinline__ float4 load_four(Reader r, int i, int64_t k) {
    KnCudaMatrix m = r.x.matrix;
    if (r.whole)
        return *(const float4 *)((const float *)m.floats.data + i * m.down + k * m.across);
    float four[4];
    for (int e = 0; e < 4; e++)
        four[e] = entry_or_zero(r.x, r.along_k ? i : i + e, r.along_k ? k + e : k);
    return make_float4(four[0], four[1], four[2], four[3]);
}

static __device__ __forceinline__ void load_fours(float4 fours[LOADS], Reader r, int64_t first) {
#pragma unroll
    for (int n = 0; n < LOADS; n++)
        fours[n] = load_four(r, place_of_four(r, n).i, first + place_of_four(r, n).k);
}

static __device__ __forceinline__ void store_fours(float4 slab[HALF][LARGE_FOURS], Reader r,
                                                   const float4 fours[LOADS]) {
#pragma unroll
    for (int n = 0; n < LOADS; n++) {
        Place at = place_of_four(r, n);
        const float terms[4] = {fours[n].x, fours[n].y, fours[n].z, fours[n].w};
        if (r.along_k)
            for (int e = 0; e < 4; e++)
                ((float *)slab[at.k + e])[at.i] = terms[e];
        else
            slab[at.k][at.i / 4] = fours[n];
    }
}

typedef struct {
    float4 a[HALF][LARGE_FOURS], b[HALF][LARGE_FOURS];
} Slabs;

// What a thread needs of one term.
typedef struct {
    float4 a[2], b[2];
} Term;

static __device__ __forceinline__ Term read_term(const Slabs *slabs, int k) {
    Term term = {{slabs->a[k][my_row()], slabs->a[k][my_row() + TEAM]},
                 {slabs->b[k][my_column()], slabs->b[k][my_column() + TEAM]}};
    return term;
}

static __device__ __forceinline__ void add_term(Patch sums[4], Term term) {
#pragma unroll
    for (int quarter = 0; quarter < 4; quarter++)
        add_outer_product(&sums[quarter], term.a[quarter / 2], term.b[quarter % 2]);
}

// The slab that is on its way, in registers, and the number of its first term.
typedef struct {
    float4 a[LOADS], b[LOADS];
    int64_t first;
} Coming;

static __device__ __forceinline__ void send_for_slab(Coming *coming, Reader a, Reader b) {
    load_fours(coming->a, a, coming->first);
    load_fours(coming->b, b, coming->first);
}

// The loads stand before the barrier, or the compiler may put them off until they are needed.
static __device__ __forceinline__ void refill(Slabs *buffer, Coming *coming, Reader a, Reader b) {
    store_fours(buffer->a, a, coming->a);
    store_fours(buffer->b, b, coming->b);
    coming->first += HALF;
    if (coming->first < a.x.columns)
        send_for_slab(coming, a, b);
    __syncthreads();
}

// Shared memory is slow too, so each term is read one step ahead. The barrier then comes before a
// slab's last term, and that term's arithmetic hides the wait for the next slab's first.
static __device__ __forceinline__ void add_large_slabs(Patch sums[4], Reader a, Reader b) {
    __shared__ Slabs buffers[2];
    Coming coming = {.first = 0};
    send_for_slab(&coming, a, b);
    refill(&buffers[0], &coming, a, b);
    Term term = read_term(&buffers[0], 0);
    for (int turn = 0; coming.first - HALF < a.x.columns;)
#pragma unroll
        for (int k = 1; k <= HALF; k++) {
            if (k == HALF) {
                turn ^= 1;
                refill(&buffers[turn], &coming, a, b);
            }
            Term next = read_term(&buffers[turn], k % HALF);
            add_term(sums, term);
            term = next;
        }
}

// With constants for the last three, each call becomes a loop of its own with no tests in it.
static __device__ __forceinline__ void add_read_as(Patch sums[4], KnTile t, bool a_along_k,
                                                   bool b_along_k, bool whole) {
    Reader a = {left_of(t), a_along_k, whole}, b = {right_of(t), b_along_k, whole};
    add_large_slabs(sums, a, b);
}

static __device__ __forceinline__ bool is_whole(Operand x) {
    return x.rows == LARGE && x.columns > 0 && x.columns % HALF == 0 &&
           (kn_has_float4_rows(x.matrix) || kn_has_float4_rows(kn_flipped(x.matrix)));
}

static __device__ __forceinline__ void add_large_tile(Patch sums[4], KnTile t) {
    bool a_along_k = t.a.across == 1, b_along_k = t.b.down == 1;
    if (!is_whole(left_of(t)) || !is_whole(right_of(t)))
        KN_BY_DTYPE(t, add_read_as(sums, t, a_along_k, b_along_k, false));
    else if (a_along_k && b_along_k)
        add_read_as(sums, t, true, true, true);
    else if (a_along_k)
        add_read_as(sums, t, true, false, true);
    else if (b_along_k)
        add_read_as(sums, t, false, true, true);
    else
        add_read_as(sums, t, false, false, true);
}

static __global__ void __launch_bounds__(KN_THREADS, 2) pipelined(KnCudaProduct p) {
    KnTile t = kn_my_tile(&p, LARGE, LARGE);
    Patch sums[4] = {{{{0}}}};
    add_large_tile(sums, t);
#pragma unroll
    for (int quarter = 0; quarter < 4; quarter++)
        put_patch(t, my_row() + quarter / 2 * TEAM, my_column() + quarter % 2 * TEAM,
                  &sums[quarter]);
}

void kn_gemm_pipelined(const KnCudaProduct *p) {
    KN_LAUNCH(pipelined, kn_tile_grid(p, LARGE, LARGE), KN_FLAT_BLOCK, *p);
}
