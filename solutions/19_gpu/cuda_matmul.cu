#include "cuda_matmul.h"

enum { WARPS = KN_THREADS / KN_WARP };

static __device__ __forceinline__ float add_my_terms(KnTile t, int lane, int j) {
    float sum = 0;
#pragma unroll 8
    for (int64_t k = lane; k < t.k; k += KN_WARP)
        sum += kn_entry(t.a, 0, k) * kn_entry(t.b, k, j);
    return sum;
}

static __global__ void dots(KnCudaProduct p) {
    KnTile t = kn_my_tile(&p, 1, WARPS);
    int lane = (int)threadIdx.x, j = (int)threadIdx.y;
    if (j >= t.n)
        return;
    float sum;
    KN_BY_DTYPE(t, sum = add_my_terms(t, lane, j));
    for (int distance = KN_WARP / 2; distance > 0; distance /= 2)
        sum += __shfl_down_sync(KN_ALL_LANES, sum, distance);
    if (lane == 0)
        kn_put_sum(t, 0, j, sum);
}

void kn_gemm_warps(const KnCudaProduct *p) {
    KN_LAUNCH(dots, kn_tile_grid(p, 1, WARPS), kn_dim3(KN_WARP, WARPS, 1), *p);
}

// `partials` is (batch..., slices, m, n).
static __global__ void add_slices(KnCudaProduct p, const float *partials, int slices) {
    KnTile t = kn_my_tile(&p, WARPS, KN_WARP);
    KnTilePlace place = kn_my_place(&p, WARPS, KN_WARP);
    int i = (int)threadIdx.y, j = (int)threadIdx.x;
    if (i >= t.m || j >= t.n)
        return;
    int64_t size = p.first.m * p.first.n;
    const float *mine =
        partials + size * slices * place.product + (place.row + i) * p.first.n + place.column + j;
    float sum = 0;
#pragma unroll 8
    for (int s = 0; s < slices; s++)
        sum += mine[s * size];
    kn_put_sum(t, i, j, sum);
}

// p with one more batch dimension, which walks along k, and with its results in `partials`.
static KnCudaProduct sliced(const KnCudaProduct *p, int64_t depth, const KnTensor *partials) {
    KnCudaProduct slices = *p;
    int last = slices.batch.ndim++;
    slices.batch.size[last] = kn_parts(p->first.k, depth);
    slices.strides[last].a = depth * p->first.a.across;
    slices.strides[last].b = depth * p->first.b.down;
    slices.sliced_k = p->first.k;
    slices.first.k = depth;
    slices.first.c.floats = kn_floats(partials);
    slices.first.c.down = p->first.n;
    slices.first.c.across = 1;
    slices.first.bias.floats.data = NULL;
    slices.first.accumulate = false;
    int64_t stride = p->first.m * p->first.n;
    for (int d = last; d >= 0; stride *= slices.batch.size[d--])
        slices.strides[d].c = stride;
    return slices;
}

void kn_gemm_split(const KnCudaProduct *p, int64_t depth, KnCudaMultiply *next) {
    if (p->first.k <= depth) {
        next(p);
        return;
    }
    KnScope scope = kn_scope_open();
    int count = (int)kn_parts(p->first.k, depth);
    KnShape shape = {4, {kn_numel(p->batch), count, p->first.m, p->first.n}};
    KnTensor *partials = kn_empty(shape, KN_FLOAT32, KN_CUDA);
    KnCudaProduct slices = sliced(p, depth, partials);
    next(&slices);
    KN_LAUNCH(add_slices, kn_tile_grid(p, WARPS, KN_WARP), kn_dim3(KN_WARP, WARPS, 1), *p,
              (const float *)kn_data(partials), count);
    kn_scope_close(scope);
}

int64_t kn_slice_depth(int64_t k, int64_t tiles, int64_t wanted, int64_t least) {
    int64_t depth = kn_parts(k, wanted > tiles ? wanted / tiles : 1);
    return depth <= least ? least : kn_parts(depth, KN_SLICE_STEP) * KN_SLICE_STEP;
}

// Up to this many terms, a second launch costs more than it saves.
enum { SHORT_SUM = 128 };

// Runs `rung`, in slices if there are too few tiles to give each multiprocessor `each` blocks.
static void spread(const KnCudaProduct *p, KnCudaMultiply *rung, int64_t tiles, int each,
                   int64_t least) {
    int64_t k = p->first.k, wanted = (int64_t)each * kn_cuda_multiprocessors();
    kn_gemm_split(p, k <= SHORT_SUM ? SHORT_SUM : kn_slice_depth(k, tiles, wanted, least), rung);
}

// c has few rows, so each element of b is used only a few times, and all that counts is to read b
// in order and with enough threads.
static void multiply_thin(const KnCudaProduct *p) {
    if (p->first.b.down == 1)
        spread(p, kn_gemm_warps, kn_count_tiles(p, 1, WARPS), 4, 4096);
    else
        spread(p, kn_gemm_coalesced, kn_count_tiles(p, WARPS, KN_WARP), 8, 64);
}

// A larger tile is faster, if it is not mostly empty and there is the work to fill the card with
// it.
static void multiply_thick(const KnCudaProduct *p) {
    int64_t large = kn_count_tiles(p, 128, 128), medium = kn_count_tiles(p, 64, 64);
    int64_t cores = kn_cuda_multiprocessors(), k = p->first.k;
    int64_t most_slices = k <= SHORT_SUM ? 1 : k / KN_SLICE_STEP;
    if (medium >= 3 * large && (large >= cores || large * k >= cores * 256))
        spread(p, kn_gemm_pipelined, large, 2, 128);
    else if (p->first.m > 16 && p->first.n > 16 && 3 * medium * most_slices >= cores)
        spread(p, kn_gemm_registers, medium, 3, KN_SLICE_STEP);
    else
        spread(p, kn_gemm_shared, kn_count_tiles(p, 16, 16), 8, 256);
}

void kn_gemm_cuda(const KnCudaProduct *p) {
    enum { FEW = 8 };
    KnCudaProduct flipped = kn_flipped_product(p);
    if (kn_count_tiles(p, 1, 1) == 0)
        return;
    if (p->first.m <= FEW || p->first.n <= FEW)
        multiply_thin(p->first.m <= p->first.n ? p : &flipped);
    else
        multiply_thick(p);
}

void kn_matmul_cuda(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate) {
    KnCudaProduct p = kn_cuda_product(out, a, b, accumulate);
    kn_gemm_cuda(&p);
}

void kn_linear_cuda(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                    const KnTensor *bias) {
    KnCudaProduct p = kn_cuda_linear_product(out, x, weight, bias);
    kn_gemm_cuda(&p);
}
