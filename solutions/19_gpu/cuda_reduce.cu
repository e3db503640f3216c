#include "cuda_reduce.h"

// A contiguous tensor seen as (outer, length, inner): `length` is the size that goes away.
typedef struct {
    int64_t outer, length, inner;
} Sizes;

// For dimensions `first` up to but not including `end`.
static Sizes sizes_around(KnShape shape, int first, int end) {
    Sizes sizes = {1, 1, 1};
    for (int d = 0; d < shape.ndim; d++)
        *(d < first ? &sizes.outer : d < end ? &sizes.length : &sizes.inner) *= shape.size[d];
    return sizes;
}

typedef struct {
    float value;
    int64_t index;
} Candidate;

// The lanes meet in no particular order, so a tie is settled by the indices.
static __device__ __forceinline__ Candidate winner(Candidate a, Candidate b) {
    bool tie = a.value == b.value || (isnan(a.value) && isnan(b.value));
    return (tie ? a.index < b.index : a.value > b.value || isnan(a.value)) ? a : b;
}

static __global__ void argmax_kernel(int64_t *out, KnFloats x, Sizes sizes) {
    KN_FOR_GRID(i, sizes.outer * sizes.inner * KN_WARP) {
        int64_t line = i / KN_WARP, lane = i % KN_WARP;
        int64_t first = line / sizes.inner * sizes.length * sizes.inner + line % sizes.inner;
        Candidate best = {-INFINITY, sizes.length};
        for (int64_t j = lane; j < sizes.length; j += KN_WARP) {
            Candidate next = {kn_get(x, first + j * sizes.inner), j};
            best = winner(best, next);
        }
        for (int distance = KN_WARP / 2; distance > 0; distance /= 2) {
            Candidate other = {__shfl_xor_sync(KN_ALL_LANES, best.value, distance), 0};
            other.index = __shfl_xor_sync(KN_ALL_LANES, best.index, distance);
            best = winner(best, other);
        }
        if (lane == 0)
            out[line] = best.index;
    }
}

void kn_argmax_cuda(KnTensor *out, const KnTensor *x, int dim) {
    KnScope scope = kn_scope_open();
    KnTensor *found = kn_is_contiguous(out) ? out : kn_empty_like(out);
    KN_LAUNCH(argmax_kernel, kn_grid_for(kn_numel(out->shape) * KN_WARP), KN_FLAT_BLOCK,
              (int64_t *)kn_data(found), kn_floats(kn_raw_contiguous(x)),
              sizes_around(x->shape, dim, dim + 1));
    if (found != out)
        kn_copy_cuda(out, found);
    kn_scope_close(scope);
}

// KnFloats, or doubles.
typedef struct {
    KnFloats floats;
    bool doubles;
} Numbers;

static Numbers numbers_of(const KnTensor *t) {
    Numbers numbers = {{t ? kn_data(t) : NULL, t && t->dtype == KN_BFLOAT16},
                       t && t->dtype == KN_FLOAT64};
    return numbers;
}

typedef struct {
    KnReduceOp op;
    Sizes sizes;
    Numbers x, out, second;
    unsigned tiles;  // the blocks across each line
    bool wide;       // each thread takes eight columns
    bool squares;    // of x's elements
    bool accumulate; // into `out`, which holds doubles
    bool split;      // there are two lines, and the second goes to `second`
} Fold;

static __device__ __forceinline__ double folded(KnReduceOp op, double total, double value) {
    return op == KN_SUM ? total + value : value > total || isnan(value) ? value : total;
}

// Folds the element, or the eight, at i into `totals`, unless the row is only a stand-in.
static __device__ __forceinline__ void fold_row(Fold f, int64_t i, bool real, double *totals) {
    if (f.wide) {
        KnEight values = kn_get8(f.x.floats, i);
        for (int k = 0; k < 8; k++)
            totals[k] += real ? values.at[k] : 0;
        return;
    }
    double value = f.x.doubles ? ((double *)f.x.floats.data)[i] : kn_get(f.x.floats, i);
    totals[0] = real ? folded(f.op, totals[0], value * (f.squares ? value : 1)) : totals[0];
}

// A thread has every row that is a whole grid's height from its last. It takes them four at a time
// with no branch in between, so that the four loads are on their way together.
static __device__ __forceinline__ void fold_rows(Fold f, int64_t first, double *totals) {
    int64_t height = (int64_t)gridDim.y * blockDim.y;
    int64_t top = (int64_t)blockIdx.y * blockDim.y + threadIdx.y;
#pragma unroll 1
    for (; top < f.sizes.length; top += 4 * height)
        for (int k = 0; k < 4; k++) {
            bool real = top + k * height < f.sizes.length;
            fold_row(f, first + (real ? top + k * height : top) * f.sizes.inner, real, totals);
        }
}

static __device__ __forceinline__ void put_total(Fold f, int64_t line, int64_t column,
                                                 double total) {
    Numbers out = f.split && line == 1 ? f.second : f.out;
    int64_t i = ((f.split ? 0 : line) * gridDim.y + blockIdx.y) * f.sizes.inner + column;
    double *doubles = (double *)out.floats.data;
    if (out.doubles)
        doubles[i] = f.accumulate ? doubles[i] + total : total;
    else if (out.floats.data)
        kn_put(out.floats, i, (float)total);
}

// Folds a table of `cells`, in rows of `width`, until one row is left. Halving it would do, but an
// eighth at a time takes a third as many barriers.
static __device__ __forceinline__ void fold_table(KnReduceOp op, double *table, int cells,
                                                  int width, int t) {
    __syncthreads();
    while (cells > width) {
        int left = cells / 8 > width ? cells / 8 : width;
        if (t < left) {
            double total = table[t];
            for (int k = 1; k < 8; k++)
                total = t + k * left < cells ? folded(op, total, table[t + k * left]) : total;
            table[t] = total;
        }
        __syncthreads();
        cells = left;
    }
}

// A block has `width` columns of one line, and its threads leave their totals in a table.
static __device__ __forceinline__ void fold_tile(Fold f) {
    __shared__ double table[KN_THREADS * 8];
    int lanes = f.wide ? 8 : 1, width = (int)blockDim.x * lanes;
    int t = (int)(threadIdx.y * blockDim.x + threadIdx.x);
    int64_t line = blockIdx.x / f.tiles, first = (int64_t)(blockIdx.x % f.tiles) * width;
    int64_t column = first + (int64_t)threadIdx.x * lanes;
    double totals[8] = {f.op == KN_SUM ? 0 : -(double)INFINITY};
    if (column < f.sizes.inner)
        fold_rows(f, line * f.sizes.length * f.sizes.inner + column, totals);
    for (int k = 0; k < lanes; k++)
        table[t * lanes + k] = totals[k];
    fold_table(f.op, table, width * (int)blockDim.y, width, t);
    if (t < width && first + t < f.sizes.inner)
        put_total(f, line, first + t, table[t]);
}

static __global__ void fold_kernel(Fold f) {
    f.wide = false;
    fold_tile(f);
}

// The common sums. The assignments change nothing, but leave the compiler no choices in the loop.
static __global__ void sum_kernel(Fold f) {
    f.wide = f.x.floats.bf16 = false;
    f.op = KN_SUM;
    fold_tile(f);
}

static __global__ void wide_sum_kernel(Fold f) {
    f.wide = true;
    f.op = KN_SUM;
    fold_tile(f);
}

// Up to this length, one launch is quicker than two.
enum { ONE_STAGE = 1024 };

static int power_of_two(int64_t wanted, int most) {
    int power = 1;
    while (power < wanted && power < most)
        power *= 2;
    return power;
}

// Neighbouring threads read neighbouring columns, and there are at least as many threads as
// columns. One stage over many rows can keep the GPU busy only with many narrow blocks.
static dim3 block_for(Fold f) {
    int lanes = f.wide ? 8 : 1;
    bool narrow = f.sizes.length > 64 && f.sizes.length <= ONE_STAGE;
    int across = power_of_two(f.sizes.inner / lanes, !narrow ? 16 : f.wide ? 1 : 4);
    int64_t down = kn_between(lanes, kn_parts(f.sizes.length, 4), KN_THREADS);
    return kn_dim3(across, power_of_two(down, KN_THREADS / across), 1);
}

static int64_t tiles_of(Fold f) {
    return kn_parts(f.sizes.inner, (int64_t)block_for(f).x * (f.wide ? 8 : 1));
}

// `out` is (outer, bands, inner).
static void launch_fold(Fold f, int64_t bands) {
    f.tiles = (unsigned)tiles_of(f);
    bool plain_sum = f.op == KN_SUM && !f.x.floats.bf16;
    void (*kernel)(Fold) = f.wide ? wide_sum_kernel : plain_sum ? sum_kernel : fold_kernel;
    KN_LAUNCH(kernel, kn_dim3(f.sizes.outer * f.tiles, bands, 1), block_for(f), f);
}

static Fold fold_of(KnReduceOp op, KnTensor *out, const KnTensor *x, Sizes sizes) {
    KnOperands input = {1, {x}};
    bool wide = op == KN_SUM && x->dtype != KN_FLOAT64 && kn_can_go_wide(sizes.inner, input);
    Fold f = {op, sizes, numbers_of(x), numbers_of(out), numbers_of(NULL),
              0,  wide,  false,         false,           false};
    return f;
}

// Enough bands for as many blocks as run at once, as long as each thread gets four rows.
static int64_t bands_for(Fold f) {
    if (f.sizes.length <= ONE_STAGE)
        return 1;
    int64_t wanted =
        (f.wide ? 4 : 8) * (int64_t)kn_cuda_multiprocessors() / (f.sizes.outer * tiles_of(f));
    return kn_between(1, wanted, f.sizes.length / (4 * (int64_t)block_for(f).y));
}

static void fold_in_stages(Fold f) {
    if (f.sizes.outer == 0 || f.sizes.inner == 0)
        return;
    KnScope scope = kn_scope_open();
    int64_t bands = bands_for(f);
    if (bands > 1) {
        KnShape shape = {3, {f.sizes.outer, bands, f.sizes.inner}};
        Fold first = f;
        first.out = f.x = numbers_of(kn_empty(shape, KN_FLOAT64, KN_CUDA));
        first.accumulate = f.squares = f.wide = false;
        f.sizes.length = bands;
        launch_fold(first, bands);
    }
    launch_fold(f, 1);
    kn_scope_close(scope);
}

void kn_fold_cuda(KnReduceOp op, KnTensor *out, const KnTensor *x) {
    fold_in_stages(fold_of(op, out, x, sizes_around(x->shape, 1, 2)));
}

// Takes the last run of dimensions that `kept` reduces out of `shape`, and returns its sizes.
static Sizes take_last_run(KnShape *shape, KnShape kept) {
    int end = shape->ndim;
    while (end > 0 && shape->size[end - 1] == kept.size[end - 1])
        end--;
    int first = end;
    while (first > 0 && kept.size[first - 1] == 1)
        first--;
    Sizes sizes = sizes_around(*shape, first, end);
    for (int d = first; d < end; d++)
        shape->size[d] = 1;
    return sizes;
}

void kn_reduce_cuda(KnReduceOp op, KnTensor *out, const KnTensor *x) {
    KnScope scope = kn_scope_open();
    const KnTensor *rest = kn_raw_contiguous(x);
    KnShape shape = x->shape;
    while (!kn_shape_equal(shape, out->shape)) {
        Sizes sizes = take_last_run(&shape, out->shape);
        bool last = kn_shape_equal(shape, out->shape) && kn_is_contiguous(out);
        KnTensor *totals = last ? out : kn_empty(shape, KN_FLOAT64, KN_CUDA);
        fold_in_stages(fold_of(op, totals, rest, sizes));
        rest = totals;
    }
    if (rest != out)
        kn_cast_cuda(out, rest);
    kn_scope_close(scope);
}

void kn_add_squares_cuda(KnTensor *total, const KnTensor *x) {
    Fold f = fold_of(KN_SUM, total, x, sizes_around(x->shape, 0, x->shape.ndim));
    f.squares = f.accumulate = true;
    fold_in_stages(f);
}

void kn_sum_partials_cuda(KnTensor *first, KnTensor *second, const KnTensor *partials) {
    Fold f = fold_of(KN_SUM, first, partials, sizes_around(partials->shape, 1, 2));
    f.split = true;
    f.second = numbers_of(second);
    KnApart apart = kn_cuda_apart_open(); // in a graph, only what reads these two then waits
    kn_cuda_touch(partials, false);
    kn_cuda_touch(first, true);
    kn_cuda_touch(second, true);
    launch_fold(f, 1);
    kn_cuda_apart_close(apart);
}
