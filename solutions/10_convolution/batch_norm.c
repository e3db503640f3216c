#include "batch_norm.h"

// Where one channel's m elements lie: in a run of `length` in each image, `step` apart.
typedef struct {
    int64_t first, end, step, length, m;
} Channel;

static Channel channel_of(KnShape shape, int64_t c) {
    int64_t length = 1, batch = shape.size[0];
    for (int d = 2; d < shape.ndim; d++)
        length *= shape.size[d];
    int64_t step = shape.size[1] * length;
    return (Channel){c * length, batch * step, step, length, batch * length};
}

static float *entry(const KnTensor *vector, int64_t c) {
    return (float *)kn_data(vector) + c;
}

static float entry_or(const KnTensor *vector, int64_t c, float absent) {
    return vector ? *entry(vector, c) : absent;
}

// The sums of a - a_centre, and of that times b - b_centre, in double: a channel may have millions
// of elements. Every sum that batch norm needs has this form.
typedef struct {
    double plain, product;
} Sums;

static inline Sums sums_over(Channel channel, const float *a, float a_centre, const float *b,
                             float b_centre) {
    double plain = 0, product = 0;
    for (int64_t run = channel.first; run < channel.end; run += channel.step)
#pragma omp simd reduction(+ : plain, product)
        for (int64_t i = run; i < run + channel.length; i++) {
            plain += a[i] - a_centre;
            product += (a[i] - a_centre) * (b[i] - b_centre);
        }
    return (Sums){plain, product};
}

static void blend(float *running, double value, float momentum) {
    *running = (1 - momentum) * *running + momentum * (float)value;
}

void kn_batch_stats_cpu(KnTensor *mean, KnTensor *var, KnTensor *running_mean,
                        KnTensor *running_var, const KnTensor *x, float momentum) {
    const float *from = kn_data(x);
    for (int64_t c = 0; c < x->shape.size[1]; c++) {
        Channel channel = channel_of(x->shape, c);
        double m = (double)channel.m;
        float centre = (float)(sums_over(channel, from, 0, from, 0).plain / m);
        double squares = sums_over(channel, from, centre, from, centre).product;
        *entry(mean, c) = centre;
        *entry(var, c) = (float)(squares / m);
        if (running_mean) {
            blend(entry(running_mean, c), centre, momentum);
            blend(entry(running_var, c), squares / (m - 1), momentum);
        }
    }
}

void kn_batch_norm_cpu(KnTensor *out, const KnTensor *x, const KnTensor *mean, const KnTensor *var,
                       const KnTensor *weight, const KnTensor *bias, float eps) {
    const float *from = kn_data(x);
    float *restrict to = kn_data(out);
    for (int64_t c = 0; c < x->shape.size[1]; c++) {
        Channel channel = channel_of(x->shape, c);
        float scale = entry_or(weight, c, 1) / sqrtf(*entry(var, c) + eps);
        float centre = *entry(mean, c), shift = entry_or(bias, c, 0);
        for (int64_t run = channel.first; run < channel.end; run += channel.step)
            for (int64_t i = run; i < run + channel.length; i++)
                to[i] = (from[i] - centre) * scale + shift;
    }
}

// With z = (x - mean) rstd:  dx = weight rstd (grad - average(grad) - z average(grad z)).
// The two averages come through mean and var, so evaluation lacks them.
void kn_batch_norm_backward_cpu(KnTensor *grad_x, KnTensor *grad_weight, KnTensor *grad_bias,
                                const KnTensor *grad, const KnTensor *x, const KnTensor *mean,
                                const KnTensor *var, const KnTensor *weight, bool training,
                                float eps) {
    const float *g = kn_data(grad), *from = kn_data(x);
    float *restrict to = grad_x ? kn_data(grad_x) : NULL;
    for (int64_t c = 0; c < x->shape.size[1]; c++) {
        Channel channel = channel_of(x->shape, c);
        float centre = *entry(mean, c), rstd = 1 / sqrtf(*entry(var, c) + eps);
        Sums sums = sums_over(channel, g, 0, from, centre);
        float sum_g = (float)sums.plain, sum_gz = (float)sums.product * rstd;
        if (grad_weight)
            *entry(grad_weight, c) = sum_gz;
        if (grad_bias)
            *entry(grad_bias, c) = sum_g;
        float m = (float)channel.m, scale = entry_or(weight, c, 1) * rstd;
        float shift = training ? sum_g / m : 0, stretch = training ? rstd * sum_gz / m : 0;
        for (int64_t run = channel.first; to && run < channel.end; run += channel.step)
            for (int64_t i = run; i < run + channel.length; i++)
                to[i] = scale * (training ? g[i] - shift - (from[i] - centre) * stretch : g[i]);
    }
}

static void check_per_channel(const char *what, const KnTensor *t, const KnTensor *x) {
    if (!t)
        return;
    kn_require_dtype("batch_norm", what, t->dtype, KN_FLOAT32);
    kn_require_shape("batch_norm", what, t->shape, KN_SHAPE(x->shape.size[1]));
}

static void check_batch(const KnTensor *x, bool training) {
    kn_require_dtype("batch_norm", "x", x->dtype, KN_FLOAT32);
    kn_require(x->shape.ndim >= 2 && channel_of(x->shape, 0).step > 0, "batch_norm",
               "x has shape %s, expected (N, C, ...), of which only N may be 0",
               kn_shape_text(x->shape).text);
    kn_require(!training || channel_of(x->shape, 0).m >= 2, "batch_norm",
               "x has shape %s, but training needs 2 or more values in each channel",
               kn_shape_text(x->shape).text);
}

static void check_running(const KnTensor *mean, const KnTensor *var, const KnTensor *x,
                          bool training) {
    check_per_channel("running_mean", mean, x);
    check_per_channel("running_var", var, x);
    kn_require((mean && var) || (!mean && !var && training), "batch_norm",
               "expected both running statistics, or in training neither");
    kn_require(!mean || (kn_is_contiguous(mean) && kn_is_contiguous(var)), "batch_norm",
               "the running statistics are not contiguous");
}

typedef struct {
    bool training;
    float eps;
} Settings;

KnTensor *kn_batch_norm(KnTensor *x, KnTensor *running_mean, KnTensor *running_var,
                        KnTensor *weight, KnTensor *bias, bool training, float momentum,
                        float eps) {
    check_batch(x, training);
    check_running(running_mean, running_var, x, training);
    check_per_channel("the weight", weight, x);
    check_per_channel("the bias", bias, x);
    kn_require(eps > 0, "batch_norm", "eps is %g, expected more than 0", eps);
    kn_require(momentum >= 0 && momentum <= 1, "batch_norm", "the momentum is %g, expected 0 to 1",
               momentum);
    KnScope scope = kn_scope_open();
    KnTensor *batch = kn_raw_contiguous(x), *out = kn_empty_like(x);
    KnTensor *gain = weight ? kn_raw_contiguous(weight) : NULL;
    KnTensor *mean = kn_empty(KN_SHAPE(x->shape.size[1]), KN_FLOAT32, x->device);
    KnTensor *var = kn_empty_like(mean);
    if (training) {
        kn_launch_batch_stats(mean, var, running_mean, running_var, batch, momentum);
    } else { // copies, since training may go on before this call's backward
        kn_copy(mean, running_mean);
        kn_copy(var, running_var);
    }
    kn_launch_batch_norm(out, batch, mean, var, gain, bias ? kn_raw_contiguous(bias) : NULL, eps);
    Settings settings = {training, eps};
    kn_record(out,
              (KnRecord){"batch_norm", kn_batch_norm_backward, KN_TENSORS(x, weight, bias),
                         .saved = KN_TENSORS(batch, mean, var, gain), .args = KN_ARGS(settings)});
    return kn_scope_return(scope, out);
}

void kn_batch_norm_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    const Settings *settings = node->args;
    for (int input = 0; input < 3; input++)
        if (kn_input_needs_grad(node, input))
            grads[input] = kn_empty(node->inputs[input].shape, KN_FLOAT32, grad->device);
    kn_launch_batch_norm_backward(grads[0], grads[1], grads[2], kn_raw_contiguous(grad),
                                  kn_saved(node, 0), kn_saved(node, 1), kn_saved(node, 2),
                                  kn_saved(node, 3), settings->training, settings->eps);
}

static KnTensor *batch_norm_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)extras;
    const KnBatchNorm *norm = (const KnBatchNorm *)self;
    KnTensor *out = kn_batch_norm(
        x, kn_get_buffer(self, "running_mean"), kn_get_buffer(self, "running_var"),
        kn_dict_get(self->parameters, "weight"), kn_dict_get(self->parameters, "bias"),
        self->training, norm->momentum, norm->eps);
    KnTensor *count = kn_get_buffer(self, "num_batches_tracked");
    if (self->training)
        kn_launch_fill(count, kn_item(count) + 1);
    return out;
}

KnModule *kn_batch_norm_new(int64_t channels, KnNormOptions options) {
    kn_require(channels >= 1 && options.eps >= 0, "batch_norm_new",
               "got %lld channels and an eps of %g, expected 1 or more and 0 or more",
               (long long)channels, options.eps);
    KnScope scope = kn_scope_open();
    KnBatchNorm *norm = kn_module_new(sizeof *norm, "BatchNorm", batch_norm_forward, NULL);
    KnModule *layer = &norm->module;
    norm->eps = options.eps == 0 ? 1e-5F : options.eps;
    norm->momentum = 0.1F;
    if (!options.no_affine) {
        kn_register_parameter(layer, "weight", kn_ones(KN_SHAPE(channels)));
        if (!options.no_bias)
            kn_register_parameter(layer, "bias", kn_zeros(KN_SHAPE(channels)));
    }
    kn_register_buffer(layer, "running_mean", kn_zeros(KN_SHAPE(channels)));
    kn_register_buffer(layer, "running_var", kn_ones(KN_SHAPE(channels)));
    kn_register_buffer(layer, "num_batches_tracked", kn_full(KN_SCALAR, 0, KN_INT64, KN_CPU));
    return kn_scope_return(scope, layer);
}
