#include "channels.h"

// Batch norm is shared out by images, as the convolutions around it are, so that each thread finds
// its part of x in its own cache.
#define IMAGES(t) KN_ROWS(t, 1, mine)
#define SHARE_IMAGES(x, statement)                                                                 \
    KN_SHARE_OUT(mine, (x)->shape.size[0], kn_numel((x)->shape), statement)

static int64_t per_channel(const KnTensor *x) {
    return kn_numel(x->shape) / x->shape.size[1];
}

// Each thread's statistics, as partials, and the fraction of the batch that they describe.
typedef struct {
    KnTensor *means, *vars;
    double *fractions;
} Shares;

static void measure_share(Shares shares, const KnTensor *x, KnRange mine) {
    kn_batch_stats_cpu(KN_MY_PARTIAL(shares.means), KN_MY_PARTIAL(shares.vars), NULL, NULL,
                       IMAGES(x), 0);
    shares.fractions[kn_thread_number()] = (double)kn_length(mine) / (double)x->shape.size[0];
}

// The whole variance is the average of the shares' variances, plus the variance of their means.
static void join_shares(float *mean, float *var, Shares shares, int64_t c) {
    const float *means = kn_data(shares.means), *vars = kn_data(shares.vars);
    int64_t threads = shares.means->shape.size[0], channels = shares.means->shape.size[1];
    double centre = 0, spread = 0;
    for (int64_t t = 0; t < threads; t++)
        centre += shares.fractions[t] * means[t * channels + c];
    for (int64_t t = 0; t < threads; t++) {
        double gap = means[t * channels + c] - centre;
        spread += shares.fractions[t] * (vars[t * channels + c] + gap * gap);
    }
    mean[c] = (float)centre;
    var[c] = (float)spread;
}

static void blend(KnTensor *running, const KnTensor *fresh, double factor, float momentum) {
    float *to = kn_data(running);
    const float *from = kn_data(fresh);
    for (int64_t c = 0; c < running->shape.size[0]; c++)
        to[c] = (1 - momentum) * to[c] + momentum * (float)(factor * from[c]);
}

void kn_fast_batch_stats_cpu(KnTensor *mean, KnTensor *var, KnTensor *running_mean,
                             KnTensor *running_var, const KnTensor *x, float momentum) {
    int64_t m = per_channel(x), threads = kn_threads_for(kn_numel(x->shape));
    if (threads == 1 || m < 2 * threads) { // a share needs two values in each channel
        kn_batch_stats_cpu(mean, var, running_mean, running_var, x, momentum);
        return;
    }
    KnScope scope = kn_scope_open();
    Shares shares = {kn_partials_new(mean), kn_partials_new(var),
                     kn_alloc_zeroed(threads * sizeof(double))};
    SHARE_IMAGES(x, measure_share(shares, x, mine));
    for (int64_t c = 0; c < x->shape.size[1]; c++)
        join_shares(kn_data(mean), kn_data(var), shares, c);
    if (running_mean) {
        blend(running_mean, mean, 1, momentum);
        blend(running_var, var, (double)m / (double)(m - 1), momentum);
    }
    kn_free(shares.fractions);
    kn_scope_close(scope);
}

void kn_fast_batch_norm_cpu(KnTensor *out, const KnTensor *x, const KnTensor *mean,
                            const KnTensor *var, const KnTensor *weight, const KnTensor *bias,
                            float eps) {
    SHARE_IMAGES(x, kn_batch_norm_cpu(IMAGES(out), IMAGES(x), mean, var, weight, bias, eps));
}

// For each channel. With z = (x - mean) rstd, the sums over the whole batch are of grad z and grad.
typedef struct {
    const float *mean, *var, *weight, *sum_gz, *sum_g;
    float m, eps;
} Channels;

static void through_statistics(KnTensor *grad_x, const KnTensor *grad, const KnTensor *x,
                               Channels all) {
    const float *g = kn_data(grad), *from = kn_data(x);
    float *restrict to = kn_data(grad_x);
    int64_t planes = kn_count_rows(x, 2), length = kn_numel(x->shape) / planes;
    for (int64_t plane = 0; plane < planes; plane++) {
        int64_t c = plane % x->shape.size[1];
        float rstd = 1 / sqrtf(all.var[c] + all.eps),
              scale = all.weight ? all.weight[c] * rstd : rstd;
        float centre = all.mean[c], shift = all.sum_g[c] / all.m,
              stretch = rstd * all.sum_gz[c] / all.m;
        for (int64_t i = plane * length; i < (plane + 1) * length; i++)
            to[i] = scale * (g[i] - shift - (from[i] - centre) * stretch);
    }
}

// In training grad_x needs sums over every share, so it waits for a second pass.
void kn_fast_batch_norm_backward_cpu(KnTensor *grad_x, KnTensor *grad_weight, KnTensor *grad_bias,
                                     const KnTensor *grad, const KnTensor *x, const KnTensor *mean,
                                     const KnTensor *var, const KnTensor *weight, bool training,
                                     float eps) {
    KnScope scope = kn_scope_open();
    KnTensor *sum_gz = grad_weight ? grad_weight : kn_empty_like(mean),
             *gzs = kn_partials_new(mean);
    KnTensor *sum_g = grad_bias ? grad_bias : kn_empty_like(mean), *gs = kn_partials_new(mean);
    SHARE_IMAGES(x, kn_batch_norm_backward_cpu(training ? NULL : IMAGES(grad_x), KN_MY_PARTIAL(gzs),
                                               KN_MY_PARTIAL(gs), IMAGES(grad), IMAGES(x), mean,
                                               var, weight, false, eps));
    kn_sum_partials(sum_gz, gzs);
    kn_sum_partials(sum_g, gs);
    Channels all = {kn_data(mean),
                    kn_data(var),
                    kn_data_or_null(weight),
                    kn_data(sum_gz),
                    kn_data(sum_g),
                    (float)per_channel(x),
                    eps};
    if (training && grad_x && all.m > 0)
        SHARE_IMAGES(x, through_statistics(IMAGES(grad_x), IMAGES(grad), IMAGES(x), all));
    kn_scope_close(scope);
}
