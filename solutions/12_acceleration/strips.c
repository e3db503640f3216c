#include "strips.h"

// A contiguous tensor is a row of blocks, each a matrix whose columns are the lines.
typedef struct {
    float *out;
    const float *x, *grad; // backward, x holds y
    int64_t blocks, length, columns;
    bool take_log;
} Lines;

// Columns of one block. Row i starts `at` + i * columns floats into each tensor.
typedef struct {
    int64_t at, width;
} Strip;

static Lines lines_of(KnTensor *out, const KnTensor *x, int dim, bool take_log) {
    int64_t strides[KN_MAX_DIMS];
    kn_contiguous_strides(x->shape, strides);
    return (Lines){.out = kn_data(out),
                   .x = kn_data(x),
                   .blocks = kn_numel(x->shape) > 0 ? kn_count_rows(x, dim) : 0,
                   .length = x->shape.size[dim],
                   .columns = strides[dim],
                   .take_log = take_log};
}

typedef void StripKernel(const Lines *lines, Strip strip);

static void run_strips(StripKernel *kernel, const Lines *lines, int64_t per_block, KnRange range) {
    for (int64_t s = range.begin; s < range.end; s++) {
        int64_t block = s / per_block, first = s % per_block * KN_STRIP;
        kernel(lines, (Strip){.at = block * lines->length * lines->columns + first,
                              .width = kn_min(KN_STRIP, lines->columns - first)});
    }
}

static void share_strips(StripKernel *kernel, const Lines *lines) {
    int64_t per_block = kn_round_up(lines->columns, KN_STRIP) / KN_STRIP;
    KN_SHARE_OUT(mine, lines->blocks * per_block,
                 4 * lines->blocks * lines->length * lines->columns,
                 run_strips(kernel, lines, per_block, mine));
}

static void column_maxima(float *restrict largest, const Lines *lines, Strip strip) {
    kn_fill_floats(largest, -INFINITY, strip.width);
    for (int64_t i = 0; i < lines->length; i++) {
        const float *x = lines->x + strip.at + i * lines->columns;
        for (int64_t j = 0; j < strip.width; j++)
            largest[j] = x[j] > largest[j] ? x[j] : largest[j];
    }
}

// Writes exp(x - shift) to `out`, and adds it to each column's total.
static void exponentiate(double *totals, const float *shifts, const Lines *lines, Strip strip) {
    for (int64_t i = 0, n = strip.width; i < lines->length; i++) {
        float *out = lines->out + strip.at + i * lines->columns;
        const float *x = lines->x + strip.at + i * lines->columns;
        for (int64_t j = 0; j < n; j += KN_LANES) {
            KnVec shifted = kn_vec_load_part(x + j, n - j) - kn_vec_load_part(shifts + j, n - j);
            kn_vec_store_part(out + j, kn_vec_exp(shifted), n - j);
        }
        for (int64_t j = 0; j < n; j++)
            totals[j] += out[j];
    }
}

static void softmax_strip(const Lines *lines, Strip strip) {
    float shifts[KN_STRIP], norms[KN_STRIP];
    double totals[KN_STRIP] = {0};
    bool take_log = lines->take_log;
    column_maxima(shifts, lines, strip);
    exponentiate(totals, shifts, lines, strip);
    for (int64_t j = 0; j < strip.width; j++)
        norms[j] = (float)(take_log ? log(totals[j]) : 1 / totals[j]);
    for (int64_t i = 0; i < lines->length; i++) {
        float *out = lines->out + strip.at + i * lines->columns;
        const float *x = lines->x + strip.at + i * lines->columns;
        for (int64_t j = 0; j < strip.width; j++)
            out[j] = take_log ? (x[j] - shifts[j]) - norms[j] : out[j] * norms[j];
    }
}

void kn_faster_softmax_cpu(KnTensor *out, const KnTensor *x, int dim, bool take_log) {
    Lines lines = lines_of(out, x, dim, take_log);
    if (dim == x->shape.ndim - 1)
        kn_fast_softmax_cpu(out, x, dim, take_log);
    else
        share_strips(softmax_strip, &lines);
}

// Each column's sum of grad, times y unless `take_log`.
static void column_totals(double *totals, const Lines *lines, Strip strip) {
    bool take_log = lines->take_log;
    for (int64_t i = 0; i < lines->length; i++) {
        int64_t at = strip.at + i * lines->columns;
        const float *grad = lines->grad + at, *y = lines->x + at;
        for (int64_t j = 0; j < strip.width; j++)
            totals[j] += take_log ? grad[j] : grad[j] * y[j];
    }
}

static void gradient_strip(const Lines *lines, Strip strip) {
    double totals[KN_STRIP] = {0};
    float rounded[KN_STRIP];
    column_totals(totals, lines, strip);
    for (int64_t j = 0; j < strip.width; j++)
        rounded[j] = (float)totals[j];
    for (int64_t i = 0, n = strip.width; i < lines->length; i++)
        for (int64_t j = 0; j < n; j += KN_LANES) {
            int64_t at = strip.at + i * lines->columns + j;
            KnVec grad = kn_vec_load_part(lines->grad + at, n - j);
            KnVec y = kn_vec_load_part(lines->x + at, n - j);
            KnVec total = kn_vec_load_part(rounded + j, n - j);
            KnVec dx = lines->take_log ? grad - kn_vec_exp(y) * total : y * (grad - total);
            kn_vec_store_part(lines->out + at, dx, n - j);
        }
}

// A block of one column is a row, whose own neighbours fill the lanes.
static void log_gradient_row(const Lines *lines, Strip strip) {
    float *out = lines->out + strip.at;
    const float *grad = lines->grad + strip.at;
    int64_t n = lines->length;
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int64_t i = 0; i < n; i++)
        total += grad[i];
    kn_exp_sum(out, lines->x + strip.at, 0, n);
    for (int64_t i = 0; i < n; i++)
        out[i] = grad[i] - out[i] * (float)total;
}

void kn_faster_softmax_backward_cpu(KnTensor *out, const KnTensor *grad, const KnTensor *y, int dim,
                                    bool take_log) {
    Lines lines = lines_of(out, y, dim, take_log);
    lines.grad = kn_data(grad);
    if (lines.columns > 1)
        share_strips(gradient_strip, &lines);
    else if (take_log)
        share_strips(log_gradient_row, &lines);
    else
        kn_fast_softmax_backward_cpu(out, grad, y, dim, take_log);
}

KN_INLINE void sum_columns(float *out, const float *x, const Lines *lines, int64_t width) {
    double totals[KN_STRIP] = {0};
    for (int64_t i = 0; i < lines->length; i++)
        for (int64_t j = 0; j < width; j++)
            totals[j] += x[i * lines->columns + j];
    for (int64_t j = 0; j < width; j++)
        out[j] = (float)totals[j];
}

// `out` has one row for each block. Given a constant width, the totals can stay in registers.
static void sum_strip(const Lines *lines, Strip strip) {
    int64_t block = strip.at / (lines->length * lines->columns);
    float *out = lines->out + block * lines->columns + strip.at % lines->columns;
    if (strip.width == KN_STRIP)
        sum_columns(out, lines->x + strip.at, lines, KN_STRIP);
    else
        sum_columns(out, lines->x + strip.at, lines, strip.width);
}

// The dimension in which the shapes differ, or -1 unless there is just one.
static int only_reduced_dim(KnShape out, KnShape x) {
    int dim = -1, count = 0;
    for (int d = 0; d < x.ndim; d++)
        if (out.size[d] != x.size[d]) {
            dim = d;
            count++;
        }
    return count == 1 ? dim : -1;
}

void kn_strip_reduce_cpu(KnReduceOp op, KnTensor *out, const KnTensor *x) {
    int dim = only_reduced_dim(out->shape, x->shape);
    bool suits = op == KN_SUM && dim >= 0 && kn_is_contiguous(out) && kn_is_contiguous(x);
    Lines lines = suits ? lines_of(out, x, dim, false) : (Lines){0};
    bool tall = lines.blocks == 1 && lines.length >= KN_TALL;
    if (lines.blocks > 0 && lines.columns >= KN_LANES && !tall)
        share_strips(sum_strip, &lines);
    else
        kn_below_strip_reduce(op, out, x);
}
