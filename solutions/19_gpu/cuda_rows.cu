#include "cuda_rows.h"

static __device__ __forceinline__ float combined(KnReduceOp op, float a, float b) {
    return op == KN_SUM ? a + b : fmaxf(a, b);
}

// Replaces each of one or two values by the team's total, the same in every thread. Where a team is
// more than a warp, every thread of the block has to call. The first barrier lets the slowest of
// them finish reading the last call's totals.
static __device__ __forceinline__ void team_totals(KnReduceOp op, float *values, int count) {
    __shared__ float totals[KN_THREADS / KN_WARP][2];
    for (int distance = KN_WARP / 2; distance > 0; distance /= 2)
        for (int k = 0; k < count; k++)
            values[k] = combined(op, values[k], __shfl_xor_sync(KN_ALL_LANES, values[k], distance));
    unsigned warps = blockDim.x / KN_WARP, first = threadIdx.y * warps;
    if (warps == 1)
        return;
    __syncthreads();
    for (int k = 0; k < count; k++) {
        if (threadIdx.x % KN_WARP == 0)
            totals[first + threadIdx.x / KN_WARP][k] = values[k];
        values[k] = op == KN_SUM ? 0 : -INFINITY;
    }
    __syncthreads();
#pragma unroll 1
    for (unsigned w = first; w < first + warps; w++)
        for (int k = 0; k < count; k++)
            values[k] = combined(op, values[k], totals[w][k]);
}

static __device__ __forceinline__ float team_total(KnReduceOp op, float value) {
    team_totals(op, &value, 1);
    return value;
}

// `count` rows of `length` elements that lie `step` apart. Only a softmax has a step other than 1.
typedef struct {
    int64_t count, step;
    int length;
    bool wide;
} Rows;

static Rows rows_along(KnShape shape, int dim) {
    kn_require(shape.size[dim] <= KN_CUDA_ROW_LIMIT, "cuda", "a row of %lld is longer than %d",
               (long long)shape.size[dim], KN_CUDA_ROW_LIMIT);
    Rows rows = {0, 1, (int)shape.size[dim], false};
    rows.count = rows.length > 0 ? kn_numel(shape) / rows.length : 0;
    for (int d = dim + 1; d < shape.ndim; d++)
        rows.step *= shape.size[d];
    return rows;
}

// The last dimension's rows, of the first tensor and of those that are read or written with it.
static Rows rows_of(KnOperands tensors) {
    Rows rows = rows_along(tensors.at[0]->shape, tensors.at[0]->shape.ndim - 1);
    rows.wide = kn_can_go_wide(rows.length, tensors);
    return rows;
}

// A warp for a short row, which needs no barrier, and a whole block for a long one. So a team with
// no row is always a warp, and may leave at once.
static dim3 teams_for(Rows rows) {
    return rows.length <= 1024 ? kn_dim3(KN_WARP, 4, 1) : KN_FLAT_BLOCK;
}

static dim3 grid_for(Rows rows) {
    return kn_dim3(rows.count > 0 ? kn_parts(rows.count, teams_for(rows).y) : 1, 1, 1);
}

static __device__ __forceinline__ int64_t my_row(void) {
    return (int64_t)blockIdx.x * blockDim.y + threadIdx.y;
}

// Counts `j` through this thread's places in a row, which are `lanes` elements long.
#define FOR_ROW(rows, lanes)                                                                       \
    for (int j = (int)threadIdx.x * (lanes); j < (rows).length; j += (int)blockDim.x * (lanes))

static __device__ __forceinline__ int64_t start_of(Rows rows, int64_t row) {
    return row / rows.step * rows.length * rows.step + row % rows.step;
}

static __global__ void softmax_kernel(KnFloats out, KnFloats x, Rows rows, bool take_log) {
    if (my_row() >= rows.count)
        return;
    int64_t first = start_of(rows, my_row());
    float shift = -INFINITY, sum = 0;
    FOR_ROW(rows, 1) shift = fmaxf(shift, kn_get(x, first + j * rows.step));
    shift = team_total(KN_MAX, shift);
    FOR_ROW(rows, 1) sum += expf(kn_get(x, first + j * rows.step) - shift);
    sum = team_total(KN_SUM, sum);
    float last_step = take_log ? logf(sum) : 1 / sum;
    FOR_ROW(rows, 1) {
        float shifted = kn_get(x, first + j * rows.step) - shift;
        kn_put(out, first + j * rows.step,
               take_log ? shifted - last_step : expf(shifted) * last_step);
    }
}

void kn_softmax_cuda(KnTensor *out, const KnTensor *x, int dim, bool take_log) {
    Rows rows = rows_along(x->shape, dim);
    KN_LAUNCH(softmax_kernel, grid_for(rows), teams_for(rows), kn_floats(out), kn_floats(x), rows,
              take_log);
}

static __global__ void softmax_backward_kernel(KnFloats out, KnFloats grad, KnFloats y, Rows rows,
                                               bool take_log) {
    if (my_row() >= rows.count)
        return;
    int64_t first = start_of(rows, my_row());
    float sum = 0;
    FOR_ROW(rows, 1) {
        int64_t i = first + j * rows.step;
        sum += kn_get(grad, i) * (take_log ? 1 : kn_get(y, i));
    }
    sum = team_total(KN_SUM, sum);
    FOR_ROW(rows, 1) {
        int64_t i = first + j * rows.step;
        float g = kn_get(grad, i), value = kn_get(y, i);
        kn_put(out, i, take_log ? g - expf(value) * sum : value * (g - sum));
    }
}

void kn_softmax_backward_cuda(KnTensor *out, const KnTensor *grad, const KnTensor *y, int dim,
                              bool take_log) {
    Rows rows = rows_along(y->shape, dim);
    KN_LAUNCH(softmax_backward_kernel, grid_for(rows), teams_for(rows), kn_floats(out),
              kn_floats(grad), kn_floats(y), rows, take_log);
}

static __device__ __forceinline__ KnPiece piece_of(Rows rows, int64_t row, int j) {
    return kn_piece(row * rows.length + j, rows.length - j, rows.wide);
}

// What both passes of cross-entropy are given.
typedef struct {
    KnFloats logits;
    Rows rows;
    const int64_t *targets;
    double *logsumexps;
    int64_t ignore_index;
    float smoothing;
} Classes;

// sum(exp(x)) is `sum` times exp(shift).
typedef struct {
    float shift, sum;
} Exponentials;

// One pass: when a larger logit turns up, the sum so far is scaled down to match. The shift starts
// finite, since -inf minus -inf would be NaN.
static __device__ __forceinline__ Exponentials exponentials_of(Classes c, int64_t row) {
    float shift = -FLT_MAX, sum = 0;
    FOR_ROW(c.rows, 8) {
        KnEight x = kn_get_piece(c.logits, piece_of(c.rows, row, j), -INFINITY);
        float before = shift;
        for (int k = 0; k < 8; k++)
            shift = fmaxf(shift, x.at[k]);
        sum *= __expf(before - shift);
        for (int k = 0; k < 8; k++)
            sum += __expf(x.at[k] - shift);
    }
    Exponentials all = {team_total(KN_MAX, shift), 0};
    all.sum = team_total(KN_SUM, sum * __expf(shift - all.shift));
    return all;
}

// Distances below the largest logit stay accurate, however large the logits are.
static __device__ __forceinline__ float row_loss(Classes c, int64_t row, Exponentials e) {
    int64_t first = row * c.rows.length;
    float below = e.shift - kn_get(c.logits, first + c.targets[row]), all_below = 0;
    if (c.smoothing == 0)
        return below + logf(e.sum);
    FOR_ROW(c.rows, 1) all_below += e.shift - kn_get(c.logits, first + j);
    float average = team_total(KN_SUM, all_below) / (float)c.rows.length;
    return (1 - c.smoothing) * below + c.smoothing * average + logf(e.sum);
}

static __global__ void cross_entropy_kernel(float *losses, float *counted, Classes c,
                                            KnFault *fault) {
    int64_t row = my_row();
    if (row >= c.rows.count)
        return;
    int64_t target = c.targets[row];
    bool ignored = target == c.ignore_index, valid = target >= 0 && target < c.rows.length;
    Exponentials e = {0, 1};
    float loss = 0;
    if (valid && !ignored) {
        e = exponentials_of(c, row);
        loss = row_loss(c, row, e);
    }
    if (threadIdx.x > 0)
        return;
    if (!valid && !ignored)
        kn_report_index(fault, "cross_entropy", target, c.rows.length);
    losses[row] = loss;
    counted[row] = ignored ? 0 : 1;
    c.logsumexps[row] = (double)e.shift + logf(e.sum);
}

static Classes classes_of(KnOperands logits, const KnTensor *logsumexps, const KnTensor *targets,
                          int64_t ignore_index, float smoothing) {
    Classes c = {.logits = kn_floats(logits.at[0]),
                 .rows = rows_of(logits),
                 .targets = (const int64_t *)kn_data(targets),
                 .logsumexps = (double *)kn_data(logsumexps),
                 .ignore_index = ignore_index,
                 .smoothing = smoothing};
    return c;
}

void kn_cross_entropy_cuda(KnTensor *losses, KnTensor *logsumexps, KnTensor *counted,
                           const KnTensor *logits, const KnTensor *targets, int64_t ignore_index,
                           float smoothing) {
    KnOperands read = {1, {logits}};
    Classes c = classes_of(read, logsumexps, targets, ignore_index, smoothing);
    KN_LAUNCH(cross_entropy_kernel, grid_for(c.rows), teams_for(c.rows), (float *)kn_data(losses),
              (float *)kn_data(counted), c, kn_cuda_fault());
}

// Most GPUs are slow at doubles, so the logsumexp is split into a float and what that leaves out.
static __global__ void cross_entropy_backward_kernel(KnFloats out, const float *grad, Classes c) {
    int64_t row = my_row();
    if (row >= c.rows.count)
        return;
    float high = (float)c.logsumexps[row], low = (float)(c.logsumexps[row] - high);
    float scale = grad[row], share = c.smoothing / (float)c.rows.length;
    int target = (int)kn_between(-1, c.targets[row], c.rows.length);
    bool ignored = c.targets[row] == c.ignore_index;
    const KnEight zeros = {{0}};
    FOR_ROW(c.rows, 8) {
        KnEight x = kn_get_piece(c.logits, piece_of(c.rows, row, j), 0);
        for (int k = 0; k < 8; k++) {
            float wanted = k == target - j ? share + (1 - c.smoothing) : share;
            x.at[k] = scale * (__expf(x.at[k] - high - low) - wanted);
        }
        kn_put_piece(out, piece_of(c.rows, row, j), ignored ? zeros : x);
    }
}

void kn_cross_entropy_backward_cuda(KnTensor *out, const KnTensor *grad, const KnTensor *logsumexps,
                                    const KnTensor *logits, const KnTensor *targets,
                                    int64_t ignore_index, float smoothing) {
    KnOperands both = {2, {logits, out}};
    Classes c = classes_of(both, logsumexps, targets, ignore_index, smoothing);
    KN_LAUNCH(cross_entropy_backward_kernel, grid_for(c.rows), teams_for(c.rows), kn_floats(out),
              (const float *)kn_data(grad), c);
}

// What the passes of a norm are given. In the backward one, `out` is the gradient of x.
typedef struct {
    Rows rows;
    KnFloats x, out, weight, bias, grad;
    float *mean, *rstd;
} Norm;

// `tensors` are x, out, weight, bias and grad.
static Norm norm_of(KnOperands tensors, const KnTensor *mean, const KnTensor *rstd) {
    const KnTensor **t = tensors.at;
    Norm n = {rows_of(tensors),
              kn_floats(t[0]),
              kn_floats(t[1]),
              kn_floats(t[2]),
              kn_floats(t[3]),
              kn_floats(t[4]),
              (float *)kn_floats(mean).data,
              (float *)kn_data(rstd)};
    return n;
}

// The case that mixed precision makes. The kernels for it start with as_usual, which changes
// nothing, but lets the compiler drop the code for every other case.
static bool is_usual(Norm n) {
    return n.rows.wide && n.x.bf16 && n.out.bf16 && (n.grad.bf16 || !n.grad.data) &&
           !n.weight.bf16 && !n.bias.bf16;
}

static __device__ __forceinline__ Norm as_usual(Norm n) {
    n.rows.wide = n.x.bf16 = n.out.bf16 = n.grad.bf16 = true;
    n.weight.bf16 = n.bias.bf16 = false;
    return n;
}

// Eight of a weight or bias, with `absent` where there is none.
static __device__ __forceinline__ KnEight parameter(KnFloats vector, Rows rows, int j,
                                                    float absent) {
    bool exists = vector.data && j < rows.length;
    KnPiece nothing = {0, 0, false};
    return exists ? kn_get_piece(vector, piece_of(rows, 0, j), absent)
                  : kn_get_piece(vector, nothing, absent);
}

// The average of x - centre, or of its square. Only the first pass over a row waits for memory:
// the later ones find it in the multiprocessor's cache.
static __device__ __forceinline__ float average_about(Norm n, int64_t row, float centre,
                                                      bool squared) {
    float sum = 0;
    FOR_ROW(n.rows, 8) {
        KnEight x = kn_get_piece(n.x, piece_of(n.rows, row, j), centre);
        for (int k = 0; k < 8; k++)
            sum += (x.at[k] - centre) * (squared ? x.at[k] - centre : 1);
    }
    return team_total(KN_SUM, sum) / (float)n.rows.length;
}

static __device__ __forceinline__ void normalise(Norm n, float eps) {
    int64_t row = my_row();
    if (row >= n.rows.count)
        return;
    float mean = n.mean ? average_about(n, row, 0, false) : 0;
    float rstd = rsqrtf(average_about(n, row, mean, true) + eps);
    FOR_ROW(n.rows, 8) {
        KnEight x = kn_get_piece(n.x, piece_of(n.rows, row, j), 0);
        KnEight weight = parameter(n.weight, n.rows, j, 1), bias = parameter(n.bias, n.rows, j, 0);
        for (int k = 0; k < 8; k++)
            x.at[k] = (x.at[k] - mean) * rstd * weight.at[k] + bias.at[k];
        kn_put_piece(n.out, piece_of(n.rows, row, j), x);
    }
    if (threadIdx.x == 0 && n.mean)
        n.mean[row] = mean;
    if (threadIdx.x == 0)
        n.rstd[row] = rstd;
}

static __global__ void norm_kernel(Norm n, float eps) {
    normalise(n, eps);
}

static __global__ void usual_norm_kernel(Norm n, float eps) {
    kn_take_turn();
    normalise(as_usual(n), eps);
}

void kn_row_norm_cuda(KnTensor *out, KnTensor *mean, KnTensor *rstd, const KnTensor *x,
                      const KnTensor *weight, const KnTensor *bias, float eps) {
    KnOperands tensors = {5, {x, out, weight, bias, NULL}};
    Norm n = norm_of(tensors, mean, rstd);
    if (is_usual(n))
        KN_LAUNCH_EARLY(usual_norm_kernel, grid_for(n.rows), teams_for(n.rows), 0, n, eps);
    else
        KN_LAUNCH(norm_kernel, grid_for(n.rows), teams_for(n.rows), n, eps);
}

// One piece of a row's gradient, and of the row as it was normalised.
typedef struct {
    KnEight grad, z;
    float rstd;
    bool exists; // past the last row or the end of a row, all is 0
} Terms;

static __device__ __forceinline__ Terms terms_at(Norm n, int64_t row, int j) {
    Terms t = {{{0}}, {{0}}, 0, row < n.rows.count && j < n.rows.length};
    if (!t.exists)
        return t;
    float mean = n.mean ? n.mean[row] : 0;
    t.rstd = n.rstd[row];
    t.grad = kn_get_piece(n.grad, piece_of(n.rows, row, j), 0);
    t.z = kn_get_piece(n.x, piece_of(n.rows, row, j), mean);
    for (int k = 0; k < 8; k++)
        t.z.at[k] = (t.z.at[k] - mean) * t.rstd;
    return t;
}

// With g = grad × weight, sums[0] is that of g and sums[1] that of g z.
static __device__ __forceinline__ void add_terms(float *sums, Terms t, KnEight weight) {
    for (int k = 0; k < 8; k++) {
        sums[0] += t.grad.at[k] * weight.at[k];
        sums[1] += t.grad.at[k] * weight.at[k] * t.z.at[k];
    }
}

// dx = rstd (g - average(g) - z average(g z)), for the thread's own piece. A row that is longer
// than a team's pieces has a block for each stretch, and each of those needs all of the row's sums.
static __device__ __forceinline__ void put_grad_x(Norm n, int64_t row, int own, Terms t,
                                                  KnEight weight, bool stretches) {
    float sums[2] = {0, 0}, share = 1 / (float)n.rows.length;
    add_terms(sums, t, weight);
    FOR_ROW(n.rows, 8) {
        if (stretches && j != own)
            add_terms(sums, terms_at(n, row, j), parameter(n.weight, n.rows, j, 1));
    }
    team_totals(KN_SUM, sums, 2);
    float shift = n.mean ? sums[0] * share : 0, slope = sums[1] * share;
    for (int k = 0; k < 8; k++)
        t.grad.at[k] = t.rstd * (t.grad.at[k] * weight.at[k] - shift - t.z.at[k] * slope);
    if (t.exists)
        kn_put_piece(n.out, piece_of(n.rows, row, own), t.grad);
}

// Adds up the teams' sums for each of the block's columns, as one row of `partials`.
static __device__ __forceinline__ void put_partial(float *partials, int length, KnEight sums) {
    __shared__ float table[KN_THREADS * 8];
    int width = (int)blockDim.x * 8, first = (int)blockIdx.y * width;
    int t = (int)(threadIdx.y * blockDim.x + threadIdx.x), threads = (int)(blockDim.x * blockDim.y);
    __syncthreads();
    for (int k = 0; k < 8; k++)
        table[t * 8 + k] = sums.at[k];
    __syncthreads();
    for (int j = t; j < width && first + j < length; j += threads) {
        float sum = 0;
        for (int i = j; i < threads * 8; i += width)
            sum += table[i];
        partials[(int64_t)blockIdx.x * length + first + j] = sum;
    }
}

// A thread keeps to the same eight columns in row after row, so the parameters' gradients add up in
// its registers. The teams share barriers, and so all go round as often as the first.
static __device__ __forceinline__ void norm_backward(Norm n, float *partials, bool stretches) {
    int own = (int)(blockIdx.y * blockDim.x + threadIdx.x) * 8;
    KnEight weight = parameter(n.weight, n.rows, own, 1), for_weight = {{0}}, for_bias = {{0}};
    int64_t teams = (int64_t)gridDim.x * blockDim.y;
    for (int64_t row = my_row(); row - threadIdx.y < n.rows.count; row += teams) {
        Terms t = terms_at(n, row, own);
        for (int k = 0; k < 8; k++) {
            for_weight.at[k] += t.grad.at[k] * t.z.at[k];
            for_bias.at[k] += t.grad.at[k];
        }
        if (n.out.data)
            put_grad_x(n, row, own, t, weight, stretches);
    }
    put_partial(partials, n.rows.length, for_weight);
    put_partial(partials + (int64_t)gridDim.x * n.rows.length, n.rows.length, for_bias);
}

static __global__ void norm_backward_kernel(Norm n, float *partials) {
    norm_backward(n, partials, gridDim.y > 1);
}

static __global__ void __launch_bounds__(KN_THREADS, 4)
    usual_norm_backward_kernel(Norm n, float *partials) {
    kn_take_turn();
    norm_backward(as_usual(n), partials, false);
}

// No more blocks than run at once, at 1024 threads on a multiprocessor: each costs two partials.
void kn_row_norm_backward_cuda(KnTensor *grad_x, KnTensor *grad_weight, KnTensor *grad_bias,
                               const KnTensor *grad, const KnTensor *x, const KnTensor *mean,
                               const KnTensor *rstd, const KnTensor *weight) {
    KnOperands tensors = {5, {x, grad_x, weight, NULL, grad}};
    Norm n = norm_of(tensors, mean, rstd);
    int64_t team = kn_between(1, kn_parts(kn_parts(n.rows.length, 8), KN_WARP), 8) * KN_WARP;
    int64_t teams = KN_THREADS / team, most = 1024 / (team * teams) * kn_cuda_multiprocessors();
    int64_t blocks = kn_between(1, kn_parts(n.rows.count, teams), most);
    dim3 grid = kn_dim3(blocks, kn_parts(n.rows.length, 8 * team), 1);
    KnScope scope = kn_scope_open();
    KnShape shape = {3, {2, blocks, n.rows.length}};
    KnTensor *partials = kn_empty(shape, KN_FLOAT32, KN_CUDA);
    float *sums = (float *)kn_data(partials);
    if (is_usual(n) && grid.y == 1)
        KN_LAUNCH_EARLY(usual_norm_backward_kernel, grid, kn_dim3(team, teams, 1), 0, n, sums);
    else
        KN_LAUNCH(norm_backward_kernel, grid, kn_dim3(team, teams, 1), n, sums);
    if (grad_weight || grad_bias)
        kn_sum_partials_cuda(grad_weight, grad_bias, partials);
    kn_scope_close(scope);
}
