#include "rows.h"

// An exponential costs about as much as this many additions.
enum { EXP_WORK = 4 };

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

void kn_fast_row_norm_cpu(KnTensor *out, KnTensor *mean, KnTensor *rstd, const KnTensor *x,
                          const KnTensor *weight, const KnTensor *bias, float eps) {
    int lead = rstd->shape.ndim;
    int64_t rows = kn_numel(rstd->shape);
    KN_SHARE_OUT(mine, rows, 2 * kn_numel(x->shape),
                 kn_row_norm_cpu(KN_ROWS(out, lead, mine), KN_ROWS(mean, lead, mine),
                                 KN_ROWS(rstd, lead, mine), KN_ROWS(x, lead, mine),
                                 KN_WHOLE(weight), KN_WHOLE(bias), eps));
}

void kn_fast_row_norm_backward_cpu(KnTensor *grad_x, KnTensor *grad_weight, KnTensor *grad_bias,
                                   const KnTensor *grad, const KnTensor *x, const KnTensor *mean,
                                   const KnTensor *rstd, const KnTensor *weight) {
    KnScope scope = kn_scope_open();
    KnTensor *weights = kn_partials_new(grad_weight), *biases = kn_partials_new(grad_bias);
    int lead = rstd->shape.ndim;
    int64_t rows = kn_numel(rstd->shape);
    KN_SHARE_OUT(mine, rows, 4 * kn_numel(x->shape),
                 kn_row_norm_backward_cpu(KN_ROWS(grad_x, lead, mine), KN_MY_PARTIAL(weights),
                                          KN_MY_PARTIAL(biases), KN_ROWS(grad, lead, mine),
                                          KN_ROWS(x, lead, mine), KN_ROWS(mean, lead, mine),
                                          KN_ROWS(rstd, lead, mine), KN_WHOLE(weight)));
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
