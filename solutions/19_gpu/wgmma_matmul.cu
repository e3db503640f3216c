#include "wgmma_matmul.h"

#ifdef __CUDACC__
#include "cuda/hopper.h"
#endif

enum { THREADS = 128 };

// What is left to add up after the product: either count may be 0.
typedef struct {
    KnTile t;
    float *partials, *row_partials, *row_sums;
    int slices, row_parts;
} Leftovers;

// A warp for every 8 rows.
static __device__ __forceinline__ void add_up_rows(const Leftovers *left, int64_t item) {
    int64_t row = item / KN_WARP * 8 + item % 8;
    float sum = 0;
#pragma unroll 8
    for (int part = (int)(item % KN_WARP / 8); part < left->row_parts && row < left->t.m; part += 4)
        sum += left->row_partials[part * left->t.m + row];
    sum += __shfl_down_sync(KN_ALL_LANES, sum, 16);
    sum += __shfl_down_sync(KN_ALL_LANES, sum, 8);
    if (item % KN_WARP < 8 && row < left->t.m)
        left->row_sums[row] = sum;
}

// A thread for every 4 elements of c.
static __device__ __forceinline__ void add_up_slices(const Leftovers *left, int64_t item) {
    int64_t across = left->t.n / 4, size = left->t.m * across;
    if (item >= size)
        return;
    float4 sum = {0, 0, 0, 0};
#pragma unroll 8
    for (int slice = 0; slice < left->slices; slice++)
        sum = kn_add_fours(sum, ((const float4 *)left->partials)[slice * size + item]);
    float sums[] = {sum.x, sum.y, sum.z, sum.w};
    kn_put_four_sums(left->t, (int)(item / across), (int)(item % across * 4), sums);
}

static __host__ __device__ __forceinline__ int64_t row_blocks(const Leftovers *left) {
    return left->row_parts ? kn_parts(4 * left->t.m, THREADS) : 0;
}

static __global__ void add_up(Leftovers left) {
    kn_await_earlier_kernels();
    if (blockIdx.x < row_blocks(&left))
        add_up_rows(&left, (int64_t)blockIdx.x * THREADS + threadIdx.x);
    else
        add_up_slices(&left, (blockIdx.x - row_blocks(&left)) * THREADS + threadIdx.x);
}

static void finish(Leftovers left) {
    int64_t items = left.slices ? left.t.m * left.t.n / 4 : 0;
    dim3 grid = kn_dim3(row_blocks(&left) + kn_parts(items, THREADS), 1, 1);
    KN_LAUNCH_EARLY(add_up, grid, kn_dim3(THREADS, 1, 1), 0, left);
}

static float *scratch(int64_t count) {
    KnShape shape = {1, {count}};
    return (float *)kn_data(kn_empty(shape, KN_FLOAT32, KN_CUDA));
}

// Sends the results to scratch memory, and leaves the bias and c itself to add_up.
static void divert_slices(KnTile *t, Leftovers *left, int slices) {
    left->slices = slices;
    left->partials = scratch(slices * t->m * t->n);
    t->c = (KnCudaMatrix){{left->partials, false}, t->n, 1};
    t->bias.floats.data = NULL;
    t->accumulate = false;
}

// Left to the first tile of each row, the sums would make it a quarter slower than the others.
static void divert_row_sums(KnEpilogue *epilogue, Leftovers *left, int64_t parts) {
    left->row_parts = (int)parts;
    left->row_sums = (float *)epilogue->out;
    epilogue->out = left->row_partials = scratch(parts * left->t.m);
    epilogue->shares_rows = true;
}

void kn_gemm_wgmma(const KnTile *t, KnEpilogue epilogue, KnWgmmaPlan plan) {
    enum { LONG = 32 * KN_STEP }; // terms, beside which a second kernel costs little
    KnScope scope = kn_scope_open();
    KnTile first = *t;
    Leftovers left = {.t = *t};
    int slices = (int)kn_parts(kn_parts(t->k, KN_STEP), plan.depth);
    if (slices > 1)
        divert_slices(&first, &left, slices);
    if (epilogue.kind == KN_THEN_ROW_SUMS && (slices > 1 || t->k > LONG))
        divert_row_sums(&epilogue, &left, slices * kn_parts(t->n, kn_tiling(plan.tiling).columns));
    kn_launch_wgmma(&first, epilogue, plan);
    if (left.slices || left.row_parts)
        finish(left);
    kn_scope_close(scope);
}

static void multiply_any(KnCudaProduct p) {
    KnEpilogue none = {.kind = KN_NO_EPILOGUE};
    if (kn_wgmma_takes(&p, kn_cuda_capability()))
        kn_gemm_wgmma(&p.first, none,
                      kn_wgmma_plan(&p.first, none.kind, kn_cuda_multiprocessors()));
    else
        kn_gemm_mma(&p);
}

void kn_wgmma_matmul_cuda(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate) {
    multiply_any(kn_cuda_product(out, a, b, accumulate));
}

void kn_wgmma_linear_cuda(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                          const KnTensor *bias) {
    multiply_any(kn_cuda_linear_product(out, x, weight, bias));
}

void kn_gemm_then(const KnTile *t, KnEpilogue epilogue) {
    kn_gemm_wgmma(t, epilogue, kn_wgmma_plan(t, epilogue.kind, kn_cuda_multiprocessors()));
}
