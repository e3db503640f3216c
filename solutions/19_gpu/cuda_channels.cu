#include "cuda_channels.h"

// Forward, a position adds what lies under its taps. Backward, a pixel adds the positions over it.
static __global__ void average_kernel(KnFloats to, KnFloats from, int64_t n, KnWindow window,
                                      bool backward) {
    float taps = (float)(window.height.kernel * window.width.kernel);
    KN_FOR_GRID(i, n) {
        KnPixel at = backward ? kn_input_pixel(window, i) : kn_output_pixel(window, i);
        float sum = 0;
        KN_FOR_TAPS(window) {
            int64_t j = backward ? kn_over_input(window, at, u, v) : kn_under_tap(window, at, u, v);
            sum += j < 0 ? 0 : kn_get(from, j);
        }
        kn_put(to, i, sum / taps);
    }
}

static void average(KnTensor *to, const KnTensor *from, KnWindow window, bool backward) {
    int64_t n = kn_numel(to->shape);
    KN_LAUNCH(average_kernel, kn_grid_for(n), KN_FLAT_BLOCK, kn_floats(to), kn_floats(from), n,
              window, backward);
}

void kn_avg_pool2d_cuda(KnTensor *out, const KnTensor *x, KnWindow window) {
    average(out, x, window, false);
}

void kn_avg_pool2d_backward_cuda(KnTensor *grad_x, const KnTensor *grad, KnWindow window) {
    average(grad_x, grad, window, true);
}

// A batch as `planes` runs of `length`, whose channels come round in turn. Each channel has m.
typedef struct {
    int64_t planes, channels, length;
    float m;
} Batch;

static Batch batch_of(const KnTensor *x) {
    Batch batch = {x->shape.size[0] * x->shape.size[1], x->shape.size[1], 1, 0};
    for (int d = 2; d < x->shape.ndim; d++)
        batch.length *= x->shape.size[d];
    batch.m = (float)(x->shape.size[0] * batch.length);
    return batch;
}

static float *floats_of(const KnTensor *t) {
    return (float *)kn_floats(t).data;
}

// With d = x - centre, and a = grad or, if there is none, d: each plane's sums of a and of a d.
static __global__ void plane_sums_kernel(float *partials, KnFloats x, KnFloats grad,
                                         const float *centres, Batch batch) {
    KN_FOR_GRID(i, batch.planes * KN_WARP) {
        int64_t plane = i / KN_WARP, end = (plane + 1) * batch.length;
        float centre = centres ? centres[plane % batch.channels] : 0, plain = 0, product = 0;
        for (int64_t j = plane * batch.length + i % KN_WARP; j < end; j += KN_WARP) {
            float d = kn_get(x, j) - centre, a = grad.data ? kn_get(grad, j) : d;
            plain += a;
            product += a * d;
        }
        for (int distance = KN_WARP / 2; distance > 0; distance /= 2) {
            plain += __shfl_down_sync(KN_ALL_LANES, plain, distance);
            product += __shfl_down_sync(KN_ALL_LANES, product, distance);
        }
        if (i % KN_WARP == 0) {
            partials[plane] = plain;
            partials[batch.planes + plane] = product;
        }
    }
}

// Those sums for each channel, in the caller's scope.
typedef struct {
    const float *plain, *product;
} Sums;

static Sums channel_sums(const KnTensor *x, const KnTensor *grad, const KnTensor *centres) {
    Batch batch = batch_of(x);
    KnShape by_plane = {3, {2, x->shape.size[0], batch.channels}},
            by_channel = {1, {batch.channels}};
    KnTensor *partials = kn_empty(by_plane, KN_FLOAT32, KN_CUDA);
    KnTensor *plain = kn_empty(by_channel, KN_FLOAT32, KN_CUDA), *product = kn_empty_like(plain);
    KN_LAUNCH(plane_sums_kernel, kn_grid_for(batch.planes * KN_WARP), KN_FLAT_BLOCK,
              floats_of(partials), kn_floats(x), kn_floats(grad), floats_of(centres), batch);
    kn_sum_partials_cuda(plain, product, partials);
    Sums sums = {floats_of(plain), floats_of(product)};
    return sums;
}

// `sums` are about `mean`, or about 0 if there is no `var` yet. What they show of the mean's error
// corrects both.
static __global__ void moments_kernel(float *mean, float *var, Sums sums, Batch batch) {
    KN_FOR_GRID(c, batch.channels) {
        float error = sums.plain[c] / batch.m;
        mean[c] = var ? mean[c] + error : error;
        if (var) {
            float spread = sums.product[c] / batch.m - error * error;
            var[c] = spread < 0 ? 0 : spread;
        }
    }
}

static __global__ void blend_kernel(float *running, const float *value, int64_t n, float kept,
                                    float added) {
    KN_FOR_GRID(c, n) running[c] = kept * running[c] + added * value[c];
}

void kn_batch_stats_cuda(KnTensor *mean, KnTensor *var, KnTensor *running_mean,
                         KnTensor *running_var, const KnTensor *x, float momentum) {
    KnScope scope = kn_scope_open();
    Batch batch = batch_of(x);
    dim3 grid = kn_grid_for(batch.channels);
    for (int pass = 0; pass < 2; pass++) {
        Sums sums = channel_sums(x, NULL, pass == 0 ? NULL : mean);
        KN_LAUNCH(moments_kernel, grid, KN_FLAT_BLOCK, floats_of(mean),
                  floats_of(pass == 0 ? NULL : var), sums, batch);
    }
    if (running_mean) {
        KN_LAUNCH(blend_kernel, grid, KN_FLAT_BLOCK, floats_of(running_mean), floats_of(mean),
                  batch.channels, 1 - momentum, momentum);
        KN_LAUNCH(blend_kernel, grid, KN_FLAT_BLOCK, floats_of(running_var), floats_of(var),
                  batch.channels, 1 - momentum, momentum * batch.m / (batch.m - 1));
    }
    kn_scope_close(scope);
}

// What both passes of batch norm are given.
typedef struct {
    Batch batch;
    KnFloats x, weight;
    const float *mean, *var;
    float eps;
} Norm;

static Norm norm_of(const KnTensor *x, const KnTensor *mean, const KnTensor *var,
                    const KnTensor *weight, float eps) {
    Norm n = {batch_of(x), kn_floats(x), kn_floats(weight), floats_of(mean), floats_of(var), eps};
    return n;
}

static __device__ __forceinline__ float scale_of(Norm n, int64_t c) {
    return (n.weight.data ? kn_get(n.weight, c) : 1) * rsqrtf(n.var[c] + n.eps);
}

static __global__ void batch_norm_kernel(KnFloats out, KnFloats bias, Norm n) {
    KN_FOR_GRID(i, n.batch.planes * n.batch.length) {
        int64_t c = i / n.batch.length % n.batch.channels;
        float shift = bias.data ? kn_get(bias, c) : 0;
        kn_put(out, i, (kn_get(n.x, i) - n.mean[c]) * scale_of(n, c) + shift);
    }
}

void kn_batch_norm_cuda(KnTensor *out, const KnTensor *x, const KnTensor *mean, const KnTensor *var,
                        const KnTensor *weight, const KnTensor *bias, float eps) {
    KN_LAUNCH(batch_norm_kernel, kn_grid_for(kn_numel(x->shape)), KN_FLAT_BLOCK, kn_floats(out),
              kn_floats(bias), norm_of(x, mean, var, weight, eps));
}

static __global__ void grad_x_kernel(KnFloats grad_x, KnFloats grad, Norm n, Sums sums,
                                     bool training) {
    KN_FOR_GRID(i, n.batch.planes * n.batch.length) {
        int64_t c = i / n.batch.length % n.batch.channels;
        float g = kn_get(grad, i);
        if (training) {
            float slope = sums.product[c] / (n.var[c] + n.eps);
            g -= (sums.plain[c] + (kn_get(n.x, i) - n.mean[c]) * slope) / n.batch.m;
        }
        kn_put(grad_x, i, g * scale_of(n, c));
    }
}

static __global__ void grad_parameters_kernel(KnFloats grad_weight, KnFloats grad_bias, Norm n,
                                              Sums sums) {
    KN_FOR_GRID(c, n.batch.channels) {
        if (grad_weight.data)
            kn_put(grad_weight, c, sums.product[c] * rsqrtf(n.var[c] + n.eps));
        if (grad_bias.data)
            kn_put(grad_bias, c, sums.plain[c]);
    }
}

void kn_batch_norm_backward_cuda(KnTensor *grad_x, KnTensor *grad_weight, KnTensor *grad_bias,
                                 const KnTensor *grad, const KnTensor *x, const KnTensor *mean,
                                 const KnTensor *var, const KnTensor *weight, bool training,
                                 float eps) {
    KnScope scope = kn_scope_open();
    Norm n = norm_of(x, mean, var, weight, eps);
    Sums sums = channel_sums(x, grad, mean);
    KN_LAUNCH(grad_parameters_kernel, kn_grid_for(n.batch.channels), KN_FLAT_BLOCK,
              kn_floats(grad_weight), kn_floats(grad_bias), n, sums);
    if (grad_x)
        KN_LAUNCH(grad_x_kernel, kn_grid_for(kn_numel(x->shape)), KN_FLAT_BLOCK, kn_floats(grad_x),
                  kn_floats(grad), n, sums, training);
    kn_scope_close(scope);
}
