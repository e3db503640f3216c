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
    return run * chunks + (chunk ^ (run & 7));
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

// Four warps, two by two, share a square tile. Its `side` is SMALL or LARGE, and is a constant in
// each copy of the functions below, as is the way in which each operand lies.
enum { THREADS = 4 * KN_WARP, SMALL = 64, LARGE = 128, MOST_SQUARES = LARGE / 2 / 16 };
enum { DEPTH = 64, STEPS = DEPTH / 16, STAGES = 3, CHUNK_BYTES = 16, PAD = 8 };

typedef struct {
    const uint16_t *data;
    int64_t stride; // from run to run
    int rows, terms;
    bool along_k, is_b;
} Operand;

// A stage is a slab of a and then a slab of b.
typedef struct {
    Operand a, b;
    uint32_t stages;
    int side;
} Job;

static __device__ __forceinline__ Operand operand_of(KnTile t, bool along_k, bool is_b) {
    KnCudaMatrix m = is_b ? kn_flipped(t.b) : t.a;
    Operand x = {.data = (const uint16_t *)m.floats.data,
                 .stride = along_k ? m.down : m.across,
                 .rows = (int)(is_b ? t.n : t.m),
                 .terms = (int)t.k,
                 .along_k = along_k,
                 .is_b = is_b};
    return x;
}

static __device__ __forceinline__ int chunks_in_run(Job job, Operand x) {
    return (x.along_k ? DEPTH : job.side) / KN_CHUNK;
}

static __device__ __forceinline__ uint32_t address_of(Job job, Operand x, int stage, int run,
                                                      int chunk) {
    int slab = (2 * stage + x.is_b) * job.side * DEPTH / KN_CHUNK;
    return job.stages + CHUNK_BYTES * (slab + kn_swizzled_chunk(run, chunk, chunks_in_run(job, x)));
}

// Starts to copy one of the STEPS parts of the slab that begins at term `first`. A thread's runs
// are a multiple of 8 apart, so they are swizzled alike.
static __device__ __forceinline__ void fetch_part(Job job, Operand x, int stage, int first,
                                                  int part) {
    int chunks = chunks_in_run(job, x), run = threadIdx.x / chunks, chunk = threadIdx.x % chunks;
    int runs = x.along_k ? x.rows : x.terms - first, length = x.along_k ? x.terms - first : x.rows;
    const uint16_t *from = x.data + first * (x.along_k ? 1 : x.stride) + chunk * KN_CHUNK;
    uint32_t to = address_of(job, x, stage, run, chunk);
    int each = job.side * DEPTH / KN_CHUNK / THREADS / STEPS;
#pragma unroll
    for (int n = part * each; n < (part + 1) * each; n++) {
        int further = n * THREADS / chunks;
        kn_cp_async(to + n * THREADS * CHUNK_BYTES, from + run * x.stride + further * x.stride,
                    run + further < runs && chunk * KN_CHUNK < length);
    }
}

static __device__ __forceinline__ void fetch_parts(Job job, int stage, int first, int part) {
    fetch_part(job, job.a, stage, first, part);
    fetch_part(job, job.b, stage, first, part);
}

// The first of the operand's rows that this warp uses. It uses half of them.
static __device__ __forceinline__ int warp_start(int side, bool is_b) {
    return (is_b ? threadIdx.x / KN_WARP % 2 : threadIdx.x / KN_WARP / 2) * side / 2;
}

// A warp's squares of one operand, for 16 terms.
typedef struct {
    uint32_t at[MOST_SQUARES][4];
} Squares;

static __device__ __forceinline__ Squares load_squares(Job job, Operand x, int stage, int step) {
    KnSpot spot = kn_chunk_spot(threadIdx.x % KN_WARP, x.along_k, x.is_b);
    Squares squares;
#pragma unroll
    for (int i = 0; i < job.side / 2 / 16; i++) {
        unsigned row = warp_start(job.side, x.is_b) + 16 * i + spot.row;
        unsigned term = 16 * step + spot.column;
        if (x.along_k)
            kn_ldmatrix(squares.at[i], address_of(job, x, stage, row, term / KN_CHUNK));
        else
            kn_ldmatrix_trans(squares.at[i], address_of(job, x, stage, term, row / KN_CHUNK));
    }
    return squares;
}

// A warp's quarter of the tile, as results of 16 by 8.
typedef struct {
    float at[MOST_SQUARES][2 * MOST_SQUARES][4];
} Sums;

static __device__ __forceinline__ void add_step(Sums *sums, Squares a, Squares b, int side) {
#pragma unroll
    for (int i = 0; i < side / 2 / 16; i++)
#pragma unroll
        for (int j = 0; j < side / 2 / 8; j++)
            kn_mma(sums->at[i][j], a.at[i], b.at[j / 2][j % 2 * 2], b.at[j / 2][j % 2 * 2 + 1]);
}

static __device__ __forceinline__ void fill_stages(Job job) {
#pragma unroll
    for (int stage = 0; stage < STAGES - 1; stage++) {
#pragma unroll
        for (int part = 0; part < STEPS; part++)
            fetch_parts(job, stage, stage * DEPTH, part);
        kn_cp_async_commit();
    }
}

// The copies are spread among the steps, so that the tensor cores work while they are issued.
static __device__ __forceinline__ void add_slabs(Sums *sums, Job job) {
    fill_stages(job);
    int stage = 0, spare = STAGES - 1;
    for (int first = 0; first < job.a.terms; first += DEPTH) {
        kn_cp_async_wait(STAGES - 2);
        __syncthreads();
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            Squares a = load_squares(job, job.a, stage, step);
            Squares b = load_squares(job, job.b, stage, step);
            fetch_parts(job, spare, first + (STAGES - 1) * DEPTH, step);
            add_step(sums, a, b, job.side);
        }
        kn_cp_async_commit();
        spare = stage;
        stage = stage + 1 == STAGES ? 0 : stage + 1;
    }
    kn_cp_async_wait(0); // the last copies are zeros, and must not land on the sums
    __syncthreads();
}

// `tile` is shared memory, with rows of side + PAD.
static __device__ __forceinline__ void gather_sums(float *tile, const Sums *sums, int side) {
#pragma unroll
    for (int i = 0; i < side / 2 / 16; i++)
#pragma unroll
        for (int j = 0; j < side / 2 / 8; j++)
#pragma unroll
            for (int index = 0; index < 4; index += 2) {
                KnSpot spot = kn_sum_spot(threadIdx.x % KN_WARP, index);
                int row = warp_start(side, false) + 16 * i + spot.row;
                int column = warp_start(side, true) + 8 * j + spot.column;
                *(float2 *)&tile[row * (side + PAD) + column] =
                    make_float2(sums->at[i][j][index], sums->at[i][j][index + 1]);
            }
    __syncthreads();
}

// Either way, a warp writes neighbours.
static __device__ __forceinline__ void put_tile(KnTile t, float *tile, int side) {
    KnFloats floats = {tile, false};
    if (kn_rows_aligned(t.c)) {
#pragma unroll 2
        for (int e = threadIdx.x * 8; e < side * side; e += THREADS * 8)
            kn_put_sums(t, e / side, e % side, kn_get8(floats, e / side * (side + PAD) + e % side));
        return;
    }
    for (int j = threadIdx.x % KN_WARP; j < t.n; j += KN_WARP)
#pragma unroll 4
        for (int i = threadIdx.x / KN_WARP; i < t.m; i += THREADS / KN_WARP)
            kn_put_sum(t, i, j, tile[i * (side + PAD) + j]);
}

static __device__ __forceinline__ Job job_of(KnTile t, float *shared, int side, bool a_along_k,
                                             bool b_along_k) {
    Job job = {operand_of(t, a_along_k, false), operand_of(t, b_along_k, true),
               kn_shared_address(shared), side};
    return job;
}

static __device__ __forceinline__ void multiply_tile(const KnCudaProduct *p, int side) {
    extern __shared__ __align__(128) float shared[];
    KnTile t = kn_my_tile(p, side, side);
    Sums sums = {{{{0}}}};
    if (t.a.across == 1 && t.b.down == 1)
        add_slabs(&sums, job_of(t, shared, side, true, true));
    else if (t.a.across == 1)
        add_slabs(&sums, job_of(t, shared, side, true, false));
    else if (t.b.down == 1)
        add_slabs(&sums, job_of(t, shared, side, false, true));
    else
        add_slabs(&sums, job_of(t, shared, side, false, false));
    gather_sums(shared, &sums, side);
    put_tile(t, shared, side);
}

static __global__ void __launch_bounds__(THREADS, 2) large_tiles(KnCudaProduct p) {
    multiply_tile(&p, LARGE);
}

static __global__ void __launch_bounds__(THREADS, 3) small_tiles(KnCudaProduct p) {
    multiply_tile(&p, SMALL);
}

// Of the stages. The tile's sums need less.
static int shared_bytes(int side) {
    return STAGES * 2 * side * DEPTH / KN_CHUNK * CHUNK_BYTES;
}

static void launch_large(const KnCudaProduct *p) {
    KN_LAUNCH_SHARED(large_tiles, kn_tile_grid(p, LARGE, LARGE), kn_dim3(THREADS, 1, 1),
                     shared_bytes(LARGE), *p);
}

static void launch_small(const KnCudaProduct *p) {
    KN_LAUNCH_SHARED(small_tiles, kn_tile_grid(p, SMALL, SMALL), kn_dim3(THREADS, 1, 1),
                     shared_bytes(SMALL), *p);
}

static void multiply_fetchable(const KnCudaProduct *p) {
    int64_t cores = kn_cuda_multiprocessors(), k = p->first.k;
    int64_t large = kn_count_tiles(p, LARGE, LARGE), small = kn_count_tiles(p, SMALL, SMALL);
    if (large >= cores || large * k >= cores * 1024)
        kn_gemm_split(p, kn_slice_depth(k, large, 2 * cores, 512), launch_large);
    else
        kn_gemm_split(p, kn_slice_depth(k, small, 3 * cores, 512), launch_small);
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
