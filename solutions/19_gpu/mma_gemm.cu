#include "mma_gemm.h"

KN_HOST_DEVICE KnSpot kn_sum_spot(int lane, int index) {
    KnSpot spot = {lane / 4 + index / 2 * 8, lane % 4 * 2 + index % 2};
    return spot;
}

KN_HOST_DEVICE KnSpot kn_chunk_spot(int lane, bool along_k, bool is_b) {
    int quick = lane / 8 % 2 * 8, slow = lane / 16 * 8; // the corner of this lane's block
    KnSpot spot = {(is_b ? slow : quick) + (along_k ? lane % 8 : 0),
                   (is_b ? quick : slow) + (along_k ? 0 : lane % 8)};
    return spot;
}

KN_HOST_DEVICE int kn_swizzled_chunk(int run, int chunk, int chunks) {
    return run * chunks + (chunk ^ (chunks == 4 ? (run >> 1) & 3 : run & 7));
}

bool kn_can_fetch_a(const KnCudaProduct *p) {
    KnTile t = p->first;
    for (int d = 0; d < p->batch.ndim; d++)
        if (p->strides[d].a % KN_CHUNK != 0)
            return false;
    return t.a.across == 1 ? kn_rows_aligned(t.a) && t.k % KN_CHUNK == 0
                           : kn_rows_aligned(kn_flipped(t.a)) && t.m % KN_CHUNK == 0;
}

// A thread for each of the `count` chunks of `copy`, which is (products, runs, padded length).
static __global__ void pad_runs(KnFloats copy, int64_t count, KnCudaProduct p, bool along_k) {
    int64_t n = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (n >= count)
        return;
    int64_t runs = along_k ? p.first.m : p.first.k, length = along_k ? p.first.k : p.first.m;
    int64_t chunks = kn_parts(length, KN_CHUNK), run = n / chunks, start = n % chunks * KN_CHUNK;
    KnCudaMatrix a = kn_product_number(&p, (unsigned)(run / runs)).a;
    KnCudaMatrix by_runs = along_k ? a : kn_flipped(a);
    by_runs.floats.bf16 = true; // as in KN_BY_DTYPE
    KnEight chunk;
    for (int e = 0; e < KN_CHUNK; e++)
        chunk.at[e] = start + e < length ? kn_entry(by_runs, run % runs, start + e) : 0;
    kn_put8(copy, n * KN_CHUNK, chunk);
}

KnCudaProduct kn_with_fetchable_a(const KnCudaProduct *p) {
    if (kn_can_fetch_a(p))
        return *p;
    KnTile t = p->first;
    bool along_k = t.a.across <= t.a.down;
    int64_t length = kn_parts(along_k ? t.k : t.m, KN_CHUNK) * KN_CHUNK;
    KnShape shape = {3, {kn_numel(p->batch), along_k ? t.m : t.k, length}};
    KnTensor *copy = kn_empty(shape, KN_BFLOAT16, KN_CUDA);
    int64_t count = kn_numel(shape) / KN_CHUNK, stride = copy->strides[0];
    KN_LAUNCH(pad_runs, kn_dim3(kn_parts(count, KN_THREADS), 1, 1), KN_FLAT_BLOCK, kn_floats(copy),
              count, *p, along_k);
    KnCudaProduct padded = *p;
    padded.first.a = along_k ? kn_cuda_matrix(copy) : kn_flipped(kn_cuda_matrix(copy));
    for (int d = p->batch.ndim - 1; d >= 0; stride *= p->batch.size[d--])
        padded.strides[d].a = stride;
    return padded;
}

#ifdef __CUDACC__

#include "cuda/ptx.h"

// Four stages of the large tile are 96 KB, which sm_86 and sm_89 still have for a block.
enum { DEPTH = 32, STEPS = DEPTH / 16, STAGES = 4, CHUNK_BYTES = 16, MOST_SQUARES = 4 };

// A block's warps stand in `down` rows of two, and each has `reach` by `reach` of the tile. These
// are constants in each copy of the functions below, as is the way in which each operand lies.
typedef struct {
    int reach, down;
} Team;

// For tiles of 256 by 128, or of 64 by 64.
static KN_HOST_DEVICE Team team_of(bool large) {
    Team team = {large ? 64 : 32, large ? 4 : 2};
    return team;
}

static KN_HOST_DEVICE int threads_of(Team team) {
    return 2 * team.down * KN_WARP;
}

// The tile's rows, or its columns.
static KN_HOST_DEVICE int side_of(Team team, bool is_b) {
    return team.reach * (is_b ? 2 : team.down);
}

// A stage is a slab of a and then a slab of b.
static KN_HOST_DEVICE int stage_bytes(Team team) {
    return (side_of(team, false) + side_of(team, true)) * DEPTH * 2;
}

// The first of the tile's rows, or columns, that this warp has.
static __device__ __forceinline__ int warp_start(Team team, bool is_b) {
    return (is_b ? threadIdx.x / KN_WARP % 2 : threadIdx.x / KN_WARP / 2) * team.reach;
}

// An operand as one thread sees it.
typedef struct {
    Team team;
    bool along_k, is_b;
    uint32_t slab;    // its address in the first stage
    const char *from; // the thread's first chunk of the next slab to fetch
    int64_t stride;   // in bytes, from run to run
    int rows, terms;  // how many there are from that chunk on
} Operand;

static __device__ __forceinline__ int chunks_in_run(const Operand *x) {
    return (x->along_k ? DEPTH : side_of(x->team, x->is_b)) / KN_CHUNK;
}

static __device__ __forceinline__ uint32_t address_of(const Operand *x, int run, int chunk) {
    return x->slab + CHUNK_BYTES * kn_swizzled_chunk(run, chunk, chunks_in_run(x));
}

static __device__ __forceinline__ Operand operand_of(KnTile t, Team team, void *shared,
                                                     bool along_k, bool is_b) {
    KnCudaMatrix m = is_b ? kn_flipped(t.b) : t.a;
    Operand x = {team, along_k, is_b,
                 kn_shared_address(shared) + is_b * side_of(team, false) * DEPTH * 2};
    int run = threadIdx.x / chunks_in_run(&x), start = threadIdx.x % chunks_in_run(&x) * KN_CHUNK;
    x.stride = 2 * (along_k ? m.down : m.across);
    x.from = (const char *)m.floats.data + run * x.stride + 2 * start;
    x.rows = (int)(is_b ? t.n : t.m) - (along_k ? run : start);
    x.terms = (int)t.k - (along_k ? start : run);
    return x;
}

// Starts to copy the next slab to the stage that lies `stage` bytes after the first. A thread's
// runs are a multiple of 8 apart, so they are swizzled alike.
static __device__ __forceinline__ void fetch_slab(Operand *x, int stage) {
    int chunks = chunks_in_run(x), threads = threads_of(x->team);
    int runs = x->along_k ? side_of(x->team, x->is_b) : DEPTH;
    uint32_t to = address_of(x, threadIdx.x / chunks, threadIdx.x % chunks) + stage;
#pragma unroll
    for (int run = 0; run < runs; run += threads / chunks)
        kn_cp_async(to + run * chunks * CHUNK_BYTES, x->from + run * x->stride,
                    x->rows > (x->along_k ? run : 0) && x->terms > (x->along_k ? 0 : run));
    x->from += DEPTH * (x->along_k ? 2 : x->stride);
    x->terms -= DEPTH;
}

static __device__ __forceinline__ void fetch_stage(Operand *a, Operand *b, int stage) {
    fetch_slab(a, stage);
    fetch_slab(b, stage);
    kn_cp_async_commit();
}

// A warp's squares of one operand, for 16 terms.
typedef struct {
    uint32_t at[MOST_SQUARES][4];
} Squares;

static __device__ __forceinline__ Squares load_squares(const Operand *x, int stage, int step) {
    KnSpot spot = kn_chunk_spot(threadIdx.x % KN_WARP, x->along_k, x->is_b);
    unsigned row = warp_start(x->team, x->is_b) + spot.row, term = spot.column;
    int sixteen_runs = 16 * chunks_in_run(x) * CHUNK_BYTES;
    Squares squares;
#pragma unroll
    for (int i = 0; i < x->team.reach / 16; i++)
        if (x->along_k)
            kn_ldmatrix(squares.at[i],
                        address_of(x, row, 2 * step + term / KN_CHUNK) + stage + i * sixteen_runs);
        else
            kn_ldmatrix_trans(squares.at[i], address_of(x, term, 2 * i + row / KN_CHUNK) + stage +
                                                 step * sixteen_runs);
    return squares;
}

// A warp's part of the tile, as results of 16 by 8.
typedef struct {
    float at[MOST_SQUARES][2 * MOST_SQUARES][4];
} Sums;

// Down one column of results and up the next, so that each mma shares an operand with the last.
static __device__ __forceinline__ void add_step(Sums *sums, Squares a, Squares b, int reach) {
#pragma unroll
    for (int j = 0; j < reach / 8; j++)
#pragma unroll
        for (int n = 0; n < reach / 16; n++) {
            int i = j % 2 ? reach / 16 - 1 - n : n;
            kn_mma(sums->at[i][j], a.at[i], b.at[j / 2][j % 2 * 2], b.at[j / 2][j % 2 * 2 + 1]);
        }
}

static __device__ __forceinline__ void await_stage(void) {
    kn_cp_async_wait(STAGES - 2);
    __syncthreads();
}

// The squares are loaded one step ahead, so the barrier comes before a slab's last step, and the
// tensor cores have that step to do while the next slab's first squares arrive.
static __device__ __forceinline__ void add_slabs(Sums *sums, Operand a, Operand b, int terms) {
    int bytes = stage_bytes(a.team), stage = 0, spare = (STAGES - 1) * bytes;
#pragma unroll
    for (int early = 0; early < spare; early += bytes)
        fetch_stage(&a, &b, early);
    await_stage();
    Squares of_a = load_squares(&a, 0, 0), of_b = load_squares(&b, 0, 0);
#pragma unroll 1
    for (; terms > 0; terms -= DEPTH)
#pragma unroll
        for (int step = 1; step <= STEPS; step++) {
            if (step == STEPS) {
                await_stage();
                spare = stage;
                stage = stage == (STAGES - 1) * bytes ? 0 : stage + bytes;
            }
            Squares next_a = load_squares(&a, stage, step % STEPS);
            Squares next_b = load_squares(&b, stage, step % STEPS);
            if (step == 1)
                fetch_stage(&a, &b, spare);
            add_step(sums, of_a, of_b, a.team.reach);
            of_a = next_a;
            of_b = next_b;
        }
    kn_cp_async_wait(0); // the last copies are zeros, and must not land on the sums
    __syncthreads();
}

// A lane's sums are scattered pairs. So a warp lays out a *strip* of its rows in shared memory.
enum { STRIP = 32, PAD = 8 };

static __device__ __forceinline__ void lay_out_strip(float *strip, const Sums *sums, int number,
                                                     int reach) {
#pragma unroll
    for (int i = 0; i < STRIP / 8; i++)
#pragma unroll
        for (int j = 0; j < reach / 8; j++) {
            KnSpot spot = kn_sum_spot(threadIdx.x % KN_WARP, i % 2 * 2);
            const float *pair = &sums->at[number * STRIP / 16 + i / 2][j][i % 2 * 2];
            *(float2 *)&strip[(i / 2 * 16 + spot.row) * (reach + PAD) + 8 * j + spot.column] =
                make_float2(pair[0], pair[1]);
        }
}

// Eight neighbours for each lane. It keeps to the same columns, and reads their bias once.
static __device__ __forceinline__ void put_eights(KnTile t, KnFloats strip, int top, int left,
                                                  int reach) {
    int lanes = reach / 8, j = threadIdx.x % lanes * 8, first = threadIdx.x % KN_WARP / lanes;
    if (left + j >= t.n)
        return;
    KnEight bias = {{0}};
    if (t.bias.floats.data)
        bias = kn_get8(t.bias.floats, left + j);
#pragma unroll
    for (int n = 0; n < STRIP; n += KN_WARP / lanes) {
        int i = first + n;
        int64_t at = (top + i) * t.c.down + left + j;
        KnEight sums = kn_get8(strip, i * (reach + PAD) + j), old = {{0}};
        if (t.accumulate && top + i < t.m)
            old = kn_get8(t.c.floats, at);
        for (int e = 0; e < 8; e++)
            sums.at[e] = sums.at[e] + bias.at[e] + old.at[e];
        if (top + i < t.m)
            kn_put8(t.c.floats, at, sums);
    }
}

static __device__ __forceinline__ void put_singly(KnTile t, KnFloats strip, int top, int left,
                                                  int reach) {
    for (int j = threadIdx.x % KN_WARP; j < reach && left + j < t.n; j += KN_WARP)
#pragma unroll 8
        for (int i = 0; i < min(STRIP, (int)t.m - top); i++)
            kn_put_sum(t, top + i, left + j, kn_get(strip, i * (reach + PAD) + j));
}

// The last branch is the one before it again, with what kn_put_sum may skip spelt out.
static __device__ __forceinline__ void put_strip(KnTile t, KnFloats strip, int top, int left,
                                                 int reach) {
    bool plain_bias = !t.bias.floats.data || (t.bias.down == 0 && kn_rows_aligned(t.bias));
    if (kn_rows_aligned(t.c) && t.n % 8 == 0 && plain_bias) {
        put_eights(t, strip, top, left, reach);
    } else if (t.bias.floats.data || t.accumulate) {
        put_singly(t, strip, top, left, reach);
    } else {
        t.bias.floats.data = NULL;
        t.accumulate = false;
        put_singly(t, strip, top, left, reach);
    }
}

static __device__ __forceinline__ void put_sums(KnTile t, const Sums *sums, Team team,
                                                float *shared) {
    float *strip = shared + threadIdx.x / KN_WARP * STRIP * (team.reach + PAD);
    KnFloats floats = {strip, false};
#pragma unroll
    for (int number = 0; number < team.reach / STRIP; number++) {
        lay_out_strip(strip, sums, number, team.reach);
        __syncwarp();
        put_strip(t, floats, warp_start(team, false) + number * STRIP, warp_start(team, true),
                  team.reach);
        __syncwarp();
    }
}

static __device__ __forceinline__ void add_lying(Sums *sums, KnTile t, Team team, void *shared,
                                                 bool a_along_k, bool b_along_k) {
    add_slabs(sums, operand_of(t, team, shared, a_along_k, false),
              operand_of(t, team, shared, b_along_k, true), (int)t.k);
}

static __device__ __forceinline__ void multiply_tile(const KnCudaProduct *p, Team team) {
    extern __shared__ __align__(128) float shared[];
    KnTile t = kn_my_tile(p, side_of(team, false), side_of(team, true));
    Sums sums = {{{{0}}}};
    if (t.a.across == 1 && t.b.down == 1)
        add_lying(&sums, t, team, shared, true, true);
    else if (t.a.across == 1)
        add_lying(&sums, t, team, shared, true, false);
    else if (t.b.down == 1)
        add_lying(&sums, t, team, shared, false, true);
    else
        add_lying(&sums, t, team, shared, false, false);
    put_sums(t, &sums, team, shared);
}

static __global__ void __launch_bounds__(256, 1) large_tiles(KnCudaProduct p) {
    multiply_tile(&p, team_of(true));
}

static __global__ void __launch_bounds__(128, 4) small_tiles(KnCudaProduct p) {
    multiply_tile(&p, team_of(false));
}

static int64_t count_tiles(const KnCudaProduct *p, Team team) {
    return kn_count_tiles(p, side_of(team, false), side_of(team, true));
}

static void launch(const KnCudaProduct *p, void (*kernel)(KnCudaProduct), Team team) {
    KN_LAUNCH_SHARED(kernel, kn_dim3(count_tiles(p, team), 1, 1), kn_dim3(threads_of(team), 1, 1),
                     STAGES * stage_bytes(team), *p);
}

static void launch_large(const KnCudaProduct *p) {
    launch(p, large_tiles, team_of(true));
}

static void launch_small(const KnCudaProduct *p) {
    launch(p, small_tiles, team_of(false));
}

// Large tiles, if they are three quarters full and there is the work to fill the card with them.
static void multiply_fetchable(const KnCudaProduct *p) {
    int64_t cores = kn_cuda_multiprocessors(), k = p->first.k;
    int64_t large = count_tiles(p, team_of(true)), small = count_tiles(p, team_of(false));
    if (small >= 6 * large && (large >= cores || large * k >= cores * 1024))
        kn_gemm_split(p, kn_slice_depth(k, large, cores, 1024), launch_large);
    else
        kn_gemm_split(p, kn_slice_depth(k, small, 3 * cores, 1024), launch_small);
}

static bool suits_tensor_cores(const KnCudaProduct *p) {
    KnTile t = p->first;
    return t.a.floats.bf16 && t.b.floats.bf16 && kn_cuda_capability() >= 80 && t.m > 1 && t.n > 1 &&
           t.k > 0 && t.k < 1 << 30 && kn_numel(p->batch) > 0;
}

void kn_gemm_mma(const KnCudaProduct *p) {
    if (!suits_tensor_cores(p)) {
        kn_gemm_cuda(p);
        return;
    }
    KnScope scope = kn_scope_open();
    KnCudaProduct ready = *p;
    for (int operand = 0; operand < 2; operand++) { // b is the a of the flipped product
        ready = kn_with_fetchable_a(&ready);
        ready = kn_flipped_product(&ready);
    }
    multiply_fetchable(&ready);
    kn_scope_close(scope);
}

#else

void kn_gemm_mma(const KnCudaProduct *p) {
    kn_gemm_cuda(p);
}

#endif

void kn_mma_matmul_cuda(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate) {
    KnCudaProduct p = kn_cuda_product(out, a, b, accumulate);
    kn_gemm_mma(&p);
}

void kn_mma_linear_cuda(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                        const KnTensor *bias) {
    KnCudaProduct p = kn_cuda_linear_product(out, x, weight, bias);
    kn_gemm_mma(&p);
}
