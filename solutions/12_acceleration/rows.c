#include "rows.h"

// An exponential costs about as much as this many additions.
enum { EXP_WORK = 4 };

// Of a norm: few enough to stay in the first-level cache from one pass to the next.
enum { ROWS_AT_ONCE = 8 };

static int64_t row_length(const KnTensor *t) {
    return t->shape.size[t->shape.ndim - 1];
}

// The lanes past the end keep what they had: the zeros loaded there could win.
float kn_largest(const float *x, int64_t n) {
    KnVec best = kn_vec_splat(x[0]);
    for (int64_t i = 0; i < n; i += KN_LANES) {
        KnVec v = kn_vec_load_part(x + i, n - i);
        best = kn_vec_select(kn_vec_first(n - i) & (v > best), v, best);
    }
    return kn_vec_largest(best);
}

// to = (from - shift) * scale - less. `to` may be `from`.
static void rescale(float *to, const float *from, int64_t n, float shift, float scale, float less) {
    for (int64_t i = 0; i < n; i += KN_LANES)
        kn_vec_store_part(to + i, (kn_vec_load_part(from + i, n - i) - shift) * scale - less,
                          n - i);
}

static void softmax_slice(KnTensor *out, const KnTensor *x, int dim, bool take_log) {
    if (dim != x->shape.ndim - 1) {
        kn_softmax_cpu(out, x, dim, take_log);
        return;
    }
    float *to = kn_data(out);
    const float *row = kn_data(x), *end = row + kn_numel(x->shape);
    for (int64_t n = row_length(x); row < end; row += n, to += n) {
        float shift = kn_largest(row, n);
        if (take_log)
            rescale(to, row, n, shift, 1, (float)log(kn_exp_sum(NULL, row, shift, n)));
        else
            rescale(to, to, n, 0, (float)(1 / kn_exp_sum(to, row, shift, n)), 0);
    }
}

void kn_fast_softmax_cpu(KnTensor *out, const KnTensor *x, int dim, bool take_log) {
    int64_t rows = kn_count_rows(x, dim);
    KN_SHARE_OUT(mine, rows, EXP_WORK * kn_numel(x->shape),
                 softmax_slice(KN_ROWS(out, dim, mine), KN_ROWS(x, dim, mine), dim, take_log));
}

void kn_fast_softmax_backward_cpu(KnTensor *out, const KnTensor *grad, const KnTensor *y, int dim,
                                  bool take_log) {
    int64_t rows = kn_count_rows(y, dim);
    KN_SHARE_OUT(mine, rows, 2 * kn_numel(y->shape),
                 kn_softmax_backward_cpu(KN_ROWS(out, dim, mine), KN_ROWS(grad, dim, mine),
                                         KN_ROWS(y, dim, mine), dim, take_log));
}

// What both kernels of a norm know about their rows. `mean`, `weight` and `bias` may be NULL.
typedef struct {
    const float *x, *weight, *bias;
    float *mean, *rstd;
    int64_t n;
} Norm;

KN_INLINE float centre_of(Norm norm, int64_t r) {
    return norm.mean ? norm.mean[r] : 0;
}

// The vector at column j of a weight or bias, or `absent` in every lane if there is none.
KN_INLINE KnVec part_or(float absent, const float *vector, int64_t j, int64_t n) {
    return vector ? kn_vec_load_part(vector + j, n - j) : kn_vec_splat(absent);
}

// The average of x - centre, or of its square.
KN_INLINE float moment(const float *x, int64_t n, float centre, bool squared) {
    KnVec sums = {0};
    for (int64_t j = 0; j < n; j += KN_LANES) {
        KnVec v = kn_vec_load_part(x + j, n - j) - centre;
        if (n - j < KN_LANES)
            v = kn_vec_select(kn_vec_first(n - j), v, (KnVec){0});
        sums += squared ? v * v : v;
    }
    return kn_vec_sum(sums) / (float)n;
}

// Each pass over a row waits for the sum of the one before. So a pass takes several rows, whose
// sums the processor can work on side by side, before the next pass starts.
static void normalise(float *out, Norm norm, float eps, KnRange rows) {
    int64_t n = norm.n;
    for (int64_t r = rows.begin; norm.mean && r < rows.end; r++)
        norm.mean[r] = moment(norm.x + r * n, n, 0, false);
    for (int64_t r = rows.begin; r < rows.end; r++)
        norm.rstd[r] = 1 / sqrtf(moment(norm.x + r * n, n, centre_of(norm, r), true) + eps);
    for (int64_t r = rows.begin; r < rows.end; r++) {
        float centre = centre_of(norm, r), scale = norm.rstd[r];
        for (int64_t j = 0; j < n; j += KN_LANES) {
            KnVec z = (kn_vec_load_part(norm.x + r * n + j, n - j) - centre) * scale;
            z = z * part_or(1, norm.weight, j, n) + part_or(0, norm.bias, j, n);
            kn_vec_store_part(out + r * n + j, z, n - j);
        }
    }
}

static void normalise_share(float *out, Norm norm, float eps, KnRange share) {
    for (int64_t r = share.begin; r < share.end; r += ROWS_AT_ONCE)
        normalise(out, norm, eps, (KnRange){r, kn_min(r + ROWS_AT_ONCE, share.end)});
}

void kn_fast_row_norm_cpu(KnTensor *out, KnTensor *mean, KnTensor *rstd, const KnTensor *x,
                          const KnTensor *weight, const KnTensor *bias, float eps) {
    Norm norm = {kn_data(x),
                 kn_data_or_null(weight),
                 kn_data_or_null(bias),
                 kn_data_or_null(mean),
                 kn_data(rstd),
                 row_length(x)};
    KN_SHARE_OUT(mine, kn_numel(rstd->shape), 2 * kn_numel(x->shape),
                 normalise_share(kn_data(out), norm, eps, mine));
}

// Where one thread's gradients go. Any may be NULL.
typedef struct {
    float *x, *weight, *bias;
} NormGrads;

static NormGrads my_grads(KnTensor *grad_x, KnTensor *weights, KnTensor *biases) {
    return (NormGrads){kn_data_or_null(grad_x), kn_data_or_null(KN_MY_PARTIAL(weights)),
                       kn_data_or_null(KN_MY_PARTIAL(biases))};
}

KN_INLINE void add_part(float *vector, int64_t j, int64_t n, KnVec v) {
    if (vector)
        kn_vec_store_part(vector + j, kn_vec_load_part(vector + j, n - j) + v, n - j);
}

// With z the normalised row and g = grad × weight:  dx = rstd (g - average(g) - z average(g z)).
// The spare lanes of `grad` are 0, which keeps them out of both sums.
KN_INLINE void row_backward(NormGrads to, const float *grad, Norm norm, int64_t r) {
    int64_t n = norm.n;
    const float *x = norm.x + r * n, *dy = grad + r * n;
    float centre = centre_of(norm, r), scale = norm.rstd[r];
    KnVec sum_g = {0}, sum_gz = {0};
    for (int64_t j = 0; j < n; j += KN_LANES) {
        KnVec d = kn_vec_load_part(dy + j, n - j), g = d * part_or(1, norm.weight, j, n);
        KnVec centred = kn_vec_load_part(x + j, n - j) - centre;
        sum_g += g;
        sum_gz += g * scale * centred;
        add_part(to.weight, j, n, d * scale * centred);
        add_part(to.bias, j, n, d);
    }
    float shift = norm.mean ? kn_vec_sum(sum_g) / (float)n : 0;
    float stretch = kn_vec_sum(sum_gz) / (float)n;
    for (int64_t j = 0; to.x && j < n; j += KN_LANES) {
        KnVec g = kn_vec_load_part(dy + j, n - j) * part_or(1, norm.weight, j, n);
        KnVec z = (kn_vec_load_part(x + j, n - j) - centre) * scale;
        kn_vec_store_part(to.x + r * n + j, scale * (g - shift - z * stretch), n - j);
    }
}

static void rows_backward(NormGrads to, const float *grad, Norm norm, KnRange share) {
    for (int64_t r = share.begin; r < share.end; r++)
        row_backward(to, grad, norm, r);
}

void kn_fast_row_norm_backward_cpu(KnTensor *grad_x, KnTensor *grad_weight, KnTensor *grad_bias,
                                   const KnTensor *grad, const KnTensor *x, const KnTensor *mean,
                                   const KnTensor *rstd, const KnTensor *weight) {
    KnScope scope = kn_scope_open();
    KnTensor *weights = kn_partials_new(grad_weight), *biases = kn_partials_new(grad_bias);
    Norm norm = {kn_data(x),   kn_data_or_null(weight), NULL, kn_data_or_null(mean), kn_data(rstd),
                 row_length(x)};
    KN_SHARE_OUT(mine, kn_numel(rstd->shape), 4 * kn_numel(x->shape),
                 rows_backward(my_grads(grad_x, weights, biases), kn_data(grad), norm, mine));
    kn_sum_partials(grad_weight, weights);
    kn_sum_partials(grad_bias, biases);
    kn_scope_close(scope);
}

// What both kernels of cross-entropy know about their rows.
typedef struct {
    const float *logits;
    const int64_t *targets;
    double *logsumexps;
    int64_t rows, classes, ignore_index;
    float smoothing;
} Batch;

static Batch batch_of(const KnTensor *logits, const KnTensor *targets, const KnTensor *logsumexps,
                      int64_t ignore_index, float smoothing) {
    return (Batch){.logits = kn_data(logits),
                   .targets = kn_data(targets),
                   .logsumexps = kn_data(logsumexps),
                   .rows = kn_numel(targets->shape),
                   .classes = row_length(logits),
                   .ignore_index = ignore_index,
                   .smoothing = smoothing};
}

// It writes the row's logsumexp too.
static float row_loss(const Batch *batch, int64_t r) {
    int64_t n = batch->classes;
    const float *row = batch->logits + r * n;
    float shift = kn_largest(row, n), smoothing = batch->smoothing;
    double lse = shift + log(kn_exp_sum(NULL, row, shift, n)), of_all = 0;
    batch->logsumexps[r] = lse;
    if (smoothing > 0) {
#pragma omp simd reduction(+ : of_all)
        for (int64_t c = 0; c < n; c++)
            of_all += lse - row[c];
    }
    return (float)((1 - smoothing) * (lse - row[batch->targets[r]]) +
                   smoothing * of_all / (double)n);
}

static void write_losses(float *losses, float *counted, const Batch *batch, KnRange range) {
    for (int64_t r = range.begin; r < range.end; r++) {
        bool counts = batch->targets[r] != batch->ignore_index;
        batch->logsumexps[r] = 0;
        losses[r] = counts ? row_loss(batch, r) : 0;
        counted[r] = counts ? 1 : 0;
    }
}

void kn_fast_cross_entropy_cpu(KnTensor *losses, KnTensor *logsumexps, KnTensor *counted,
                               const KnTensor *logits, const KnTensor *targets,
                               int64_t ignore_index, float smoothing) {
    Batch batch = batch_of(logits, targets, logsumexps, ignore_index, smoothing);
    for (int64_t r = 0; r < batch.rows; r++) {
        long long target = batch.targets[r], classes = batch.classes;
        kn_require(target == ignore_index || (target >= 0 && target < classes), "cross_entropy",
                   "target %lld is not one of %lld classes", target, classes);
    }
    KN_SHARE_OUT(mine, batch.rows, EXP_WORK * kn_numel(logits->shape),
                 write_losses(kn_data(losses), kn_data(counted), &batch, mine));
}

// A float cannot hold the logsumexp of large logits, so what rounding drops comes back as a factor.
static void write_gradients(float *out, const float *grad, const Batch *batch, KnRange range) {
    int64_t n = batch->classes;
    for (int64_t r = range.begin; r < range.end; r++) {
        float *to = out + r * n, shift = (float)batch->logsumexps[r];
        if (batch->targets[r] == batch->ignore_index) {
            kn_fill_floats(to, 0, n);
            continue;
        }
        kn_exp_sum(to, batch->logits + r * n, shift, n);
        float scale = grad[r] * expf((float)(shift - batch->logsumexps[r]));
        rescale(to, to, n, 0, scale, grad[r] * batch->smoothing / (float)n);
        to[batch->targets[r]] -= grad[r] * (1 - batch->smoothing);
    }
}

void kn_fast_cross_entropy_backward_cpu(KnTensor *out, const KnTensor *grad,
                                        const KnTensor *logsumexps, const KnTensor *logits,
                                        const KnTensor *targets, int64_t ignore_index,
                                        float smoothing) {
    Batch batch = batch_of(logits, targets, logsumexps, ignore_index, smoothing);
    KN_SHARE_OUT(mine, batch.rows, EXP_WORK * kn_numel(logits->shape),
                 write_gradients(kn_data(out), kn_data(grad), &batch, mine));
}
