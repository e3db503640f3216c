/// Given: the product that every rung of the GPU's ladder computes, and its division among blocks.
///
///     // On the host: one block for each tile of 64 by 64, in every matrix of the batch.
///     KN_LAUNCH(my_kernel, kn_tile_grid(p, 64, 64), kn_dim3(256, 1, 1), *p);
///
///     // In the kernel: this block's rows of a, columns of b and tile of c.
///     KnTile tile = kn_my_tile(&p, 64, 64);
///     kn_put_sum(tile, i, j, sum);
#pragma once

#include "cuda_grid.h"

KN_C_BEGIN

/// Borrowed device memory. Element (i, j) is number i * down + j * across of `floats`.
typedef struct {
    KnFloats floats;
    int64_t down, across;
} KnCudaMatrix;

/// c = a b + bias, or c += a b + bias if `accumulate`. a is m by k, b is k by n, and c and the bias
/// are m by n. If the bias's data is NULL, there is none.
///
/// Unless a contract says otherwise: each matrix is float32 or bfloat16, with any strides; no two
/// elements of c share an address, and c overlaps nothing else; m and n are at least 1, and k may
/// be 0. Unless `accumulate`, c may hold anything. The terms are added in any order, in float32,
/// and none is skipped for being 0. Nothing outside the four matrices is read or written.
typedef struct {
    KnCudaMatrix c, a, b, bias;
    int64_t m, n, k;
    bool accumulate;
} KnTile;

/// A batch of at least one such product. They share the bias.
typedef struct {
    KnTile first;
    KnShape batch;
    struct {
        int64_t c, a, b;
    } strides[KN_MAX_DIMS]; ///< of each dimension of the batch
    /// If not 0, the batch's last dimension counts the slices of a sum of this many terms. Each has
    /// first.k of them, except that the last has those that are left.
    int64_t sliced_k;
} KnCudaProduct;

/// Any function that launches a product.
typedef void KnCudaMultiply(const KnCudaProduct *p);

/// The last two dimensions of `t`.
static inline KnCudaMatrix kn_cuda_matrix(const KnTensor *t) {
    KnCudaMatrix m = {kn_floats(t), t->strides[t->shape.ndim - 2], t->strides[t->shape.ndim - 1]};
    return m;
}

/// The product that kn_matmul_cpu would compute from these arguments.
static inline KnCudaProduct kn_cuda_product(KnTensor *out, const KnTensor *a, const KnTensor *b,
                                            bool accumulate) {
    int last = out->shape.ndim - 1;
    KnCudaProduct p = {.first = {.c = kn_cuda_matrix(out),
                                 .a = kn_cuda_matrix(a),
                                 .b = kn_cuda_matrix(b),
                                 .m = out->shape.size[last - 1],
                                 .n = out->shape.size[last],
                                 .k = a->shape.size[last],
                                 .accumulate = accumulate},
                       .batch = out->shape};
    p.batch.ndim -= 2;
    for (int d = 0; d < p.batch.ndim; d++) {
        p.strides[d].c = out->strides[d];
        p.strides[d].a = a->strides[d];
        p.strides[d].b = b->strides[d];
    }
    return p;
}

/// The view that starts `elements` further on in memory.
static inline KN_HOST_DEVICE KnCudaMatrix kn_moved(KnCudaMatrix m, int64_t elements) {
    m.floats.data = (char *)m.floats.data + elements * (m.floats.bf16 ? 2 : 4);
    return m;
}

static inline KN_HOST_DEVICE KnCudaMatrix kn_flipped(KnCudaMatrix m) {
    KnCudaMatrix transpose = {m.floats, m.across, m.down};
    return transpose;
}

/// The product that kn_linear_cpu would compute: out = x weightᵀ + bias.
static inline KnCudaProduct kn_cuda_linear_product(KnTensor *out, const KnTensor *x,
                                                   const KnTensor *weight, const KnTensor *bias) {
    KnCudaProduct p = kn_cuda_product(out, x, weight, false);
    p.first.b = kn_flipped(p.first.b);
    p.first.bias.floats = kn_floats(bias);
    p.first.bias.across = bias ? bias->strides[0] : 0;
    return p;
}

/// The same work, stated as cᵀ = bᵀ aᵀ.
static inline KnCudaProduct kn_flipped_product(const KnCudaProduct *p) {
    KnCudaProduct flipped = *p;
    flipped.first.c = kn_flipped(p->first.c);
    flipped.first.a = kn_flipped(p->first.b);
    flipped.first.b = kn_flipped(p->first.a);
    flipped.first.bias = kn_flipped(p->first.bias);
    flipped.first.m = p->first.n;
    flipped.first.n = p->first.m;
    for (int d = 0; d < p->batch.ndim; d++) {
        flipped.strides[d].a = p->strides[d].b;
        flipped.strides[d].b = p->strides[d].a;
    }
    return flipped;
}

/// Whether each row is contiguous and starts at a multiple of 16 bytes, as a vector access needs.
static inline KN_HOST_DEVICE bool kn_rows_aligned(KnCudaMatrix m) {
    return m.across == 1 && m.down % (m.floats.bf16 ? 8 : 4) == 0 &&
           (uintptr_t)m.floats.data % 16 == 0;
}

static inline KN_HOST_DEVICE bool kn_has_float4_rows(KnCudaMatrix m) {
    return !m.floats.bf16 && kn_rows_aligned(m);
}

static inline KN_HOST_DEVICE int64_t kn_at_most(int64_t count, int64_t limit) {
    return count < limit ? count : limit;
}

/// The number of tiles of `rows` by `columns` in the whole batch.
static inline int64_t kn_count_tiles(const KnCudaProduct *p, int rows, int columns) {
    return kn_numel(p->batch) * kn_parts(p->first.m, rows) * kn_parts(p->first.n, columns);
}

/// A grid with one block for each. It is a line, since only x may exceed 65,535.
static inline dim3 kn_tile_grid(const KnCudaProduct *p, int rows, int columns) {
    return kn_dim3(kn_count_tiles(p, rows, columns), 1, 1);
}

/// Product number `number` of the batch, in row-major order.
static __device__ __forceinline__ KnTile kn_product_number(const KnCudaProduct *p,
                                                           unsigned number) {
    KnTile t = p->first;
    for (int d = p->batch.ndim - 1; d >= 0; d--) {
        unsigned size = (unsigned)p->batch.size[d], index = number % size;
        number /= size;
        t.c = kn_moved(t.c, index * p->strides[d].c);
        t.a = kn_moved(t.a, index * p->strides[d].a);
        t.b = kn_moved(t.b, index * p->strides[d].b);
        if (p->sliced_k && d == p->batch.ndim - 1)
            t.k = kn_at_most(t.k, p->sliced_k - index * t.k);
    }
    return t;
}

/// Where a block's tile lies: in which product of the batch, and from which row and column of c.
typedef struct {
    unsigned product;
    int64_t row, column;
} KnTilePlace;

/// Blocks go down a band of 8 tiles before they go across. So those that run at the same time cover
/// a patch of c and not a strip, and find more of a and b in the cache.
static __device__ __forceinline__ KnTilePlace kn_my_place(const KnCudaProduct *p, int rows,
                                                          int columns) {
    unsigned down = (unsigned)kn_parts(p->first.m, rows);
    unsigned across = (unsigned)kn_parts(p->first.n, columns);
    unsigned number = blockIdx.x % (down * across), top = number / across / 8 * 8;
    unsigned height = down - top < 8 ? down - top : 8, in_band = number - top * across;
    KnTilePlace place = {blockIdx.x / (down * across), (int64_t)(top + in_band % height) * rows,
                         (int64_t)(in_band / height) * columns};
    return place;
}

/// This block's share of a launch on kn_tile_grid(p, rows, columns), as a product of its own, whose
/// rows and columns count from 0. Its m and n are `rows` and `columns`, or less at the edges of c.
static __device__ __forceinline__ KnTile kn_my_tile(const KnCudaProduct *p, int rows, int columns) {
    KnTilePlace place = kn_my_place(p, rows, columns);
    KnTile t = kn_product_number(p, place.product);
    t.c = kn_moved(t.c, place.row * t.c.down + place.column * t.c.across);
    t.a = kn_moved(t.a, place.row * t.a.down);
    t.b = kn_moved(t.b, place.column * t.b.across);
    if (t.bias.floats.data)
        t.bias = kn_moved(t.bias, place.row * t.bias.down + place.column * t.bias.across);
    t.m = kn_at_most(t.m - place.row, rows);
    t.n = kn_at_most(t.n - place.column, columns);
    return t;
}

/// Element (i, j), which must exist.
static __device__ __forceinline__ float kn_entry(KnCudaMatrix m, int64_t i, int64_t j) {
    return kn_get(m.floats, i * m.down + j * m.across);
}

/// Finishes element (i, j) of c, which must exist, from the sum of its k terms.
static __device__ __forceinline__ void kn_put_sum(KnTile t, int i, int j, float sum) {
    if (t.bias.floats.data)
        sum += kn_entry(t.bias, i, j);
    if (t.accumulate)
        sum += kn_entry(t.c, i, j);
    kn_put(t.c.floats, i * t.c.down + j * t.c.across, sum);
}

static __device__ __forceinline__ float4 kn_add_fours(float4 x, float4 y) {
    return make_float4(x.x + y.x, x.y + y.y, x.z + y.z, x.w + y.w);
}

/// The same for those of the elements (i, j) to (i, j + 3) that exist, as one float4 where it can.
/// j is a multiple of 4.
static __device__ __forceinline__ void kn_put_four_sums(KnTile t, int i, int j,
                                                        const float sums[4]) {
    bool biased = t.bias.floats.data != NULL;
    if (i >= t.m || j + 4 > t.n || !kn_has_float4_rows(t.c) ||
        (biased && !kn_has_float4_rows(t.bias))) {
        for (int e = 0; e < 4; e++)
            if (i < t.m && j + e < t.n)
                kn_put_sum(t, i, j + e, sums[e]);
        return;
    }
    float4 *to = (float4 *)((float *)t.c.floats.data + i * t.c.down + j);
    float4 more = make_float4(0, 0, 0, 0);
    if (biased)
        more = *(float4 *)((float *)t.bias.floats.data + i * t.bias.down + j);
    if (t.accumulate)
        more = kn_add_fours(more, *to);
    // Always added, even as zeros: a sum that is stored as it is has its register dictated, and
    // then often shares a register bank with its two factors.
    *to = kn_add_fours(make_float4(sums[0], sums[1], sums[2], sums[3]), more);
}

/// Runs `statement`, which reads the a and b of the KnTile variable `t`, in one of three copies:
///
///     KN_BY_DTYPE(t, sum = add_terms(t, i, j));
///
/// In the first two the compiler knows the types. Where it does not, each kn_entry waits for its
/// value in case it must widen it, so a thread has only one load on its way at a time.
#define KN_BY_DTYPE(t, statement)                                                                  \
    do {                                                                                           \
        if ((t).a.floats.bf16 != (t).b.floats.bf16) {                                              \
            statement;                                                                             \
        } else if ((t).a.floats.bf16) {                                                            \
            (t).a.floats.bf16 = (t).b.floats.bf16 = true;                                          \
            statement;                                                                             \
        } else {                                                                                   \
            (t).a.floats.bf16 = (t).b.floats.bf16 = false;                                         \
            statement;                                                                             \
        }                                                                                          \
    } while (0)

KN_C_END
