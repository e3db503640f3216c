#include "cuda_grid.h"

dim3 kn_grid_for(int64_t items) {
    int64_t most = (int64_t)KN_BLOCKS_PER_MULTIPROCESSOR * kn_cuda_multiprocessors();
    return kn_dim3(kn_between(1, kn_parts(items, KN_THREADS), most), 1, 1);
}

// Draw i depends on i alone, so it does not matter which thread makes it, or when.
static __global__ void draw_kernel(KnFloats out, int64_t n, bool normal, float shift, float scale,
                                   KnCudaRandom stream) {
    KnRandom random = kn_random_here(stream);
    KN_FOR_GRID(i, n) {
        float draw = normal ? kn_random_normal(random, i) : kn_random_uniform(random, i);
        kn_put(out, i, shift + scale * draw);
    }
}

static void draw(KnTensor *out, bool normal, float shift, float scale, KnRandom random) {
    int64_t n = kn_numel(out->shape);
    KN_LAUNCH(draw_kernel, kn_grid_for(n), KN_FLAT_BLOCK, kn_floats(out), n, normal, shift, scale,
              kn_cuda_random(random));
}

void kn_uniform_cuda(KnTensor *out, float low, float high, KnRandom random) {
    draw(out, false, low, high - low, random);
}

void kn_normal_cuda(KnTensor *out, float mean, float std, KnRandom random) {
    draw(out, true, mean, std, random);
}

static __global__ void sgd_kernel(float *weights, float *buffer, KnFloats grad, int64_t n, float lr,
                                  KnSgdOptions options) {
    float momentum = (float)options.momentum, decay = (float)options.weight_decay;
    KN_FOR_GRID(i, n) {
        float weight = weights[i], step = kn_get(grad, i) + decay * weight;
        if (buffer) {
            float velocity = momentum * buffer[i] + step;
            buffer[i] = velocity;
            step = options.nesterov ? step + momentum * velocity : velocity;
        }
        weights[i] = weight - lr * step;
    }
}

void kn_sgd_cuda(KnTensor *parameter, KnTensor *buffer, const KnTensor *grad, double lr,
                 KnSgdOptions options) {
    int64_t n = kn_numel(parameter->shape);
    KN_LAUNCH(sgd_kernel, kn_grid_for(n), KN_FLAT_BLOCK, (float *)kn_data(parameter),
              (float *)kn_floats(buffer).data, kn_floats(grad), n, (float)lr, options);
}

// All four loads come before the first store, so the thread waits for memory only once.
static __global__ void adam_kernel(float *weights, float *exp_avg, float *exp_avg_sq, KnFloats grad,
                                   int64_t n, KnAdamFactors factors) {
    KN_FOR_GRID(i, n) {
        KnAdamElement before = {weights[i], exp_avg[i], exp_avg_sq[i]};
        KnAdamElement after = kn_adam_formula(factors, before, kn_get(grad, i));
        weights[i] = after.weight;
        exp_avg[i] = after.exp_avg;
        exp_avg_sq[i] = after.exp_avg_sq;
    }
}

void kn_adam_cuda(KnTensor *parameter, KnTensor *exp_avg, KnTensor *exp_avg_sq,
                  const KnTensor *grad, double lr, int64_t step, KnAdamOptions options) {
    int64_t n = kn_numel(parameter->shape);
    KN_LAUNCH(adam_kernel, kn_grid_for(n), KN_FLAT_BLOCK, (float *)kn_data(parameter),
              (float *)kn_data(exp_avg), (float *)kn_data(exp_avg_sq), kn_floats(grad), n,
              kn_adam_factors(lr, step, options));
}

bool kn_can_go_wide(int64_t length, KnOperands tensors) {
    for (int k = 0; k < tensors.count; k++)
        if (tensors.at[k] && (uintptr_t)kn_data(tensors.at[k]) % 16 != 0)
            return false;
    return length % 8 == 0;
}

static __global__ void dropout_kernel(KnFloats out, KnFloats x, int64_t n, bool wide, float p,
                                      float scale, KnCudaRandom stream) {
    KnRandom random = kn_random_here(stream);
    KN_FOR_GRID(i, kn_parts(n, 8)) {
        KnPiece piece = kn_piece(8 * i, n - 8 * i, wide);
        KnEight values = kn_get_piece(x, piece, 0);
        for (int k = 0; k < 8; k++)
            values.at[k] = kn_random_uniform(random, 8 * i + k) < p ? 0 : values.at[k] * scale;
        kn_put_piece(out, piece, values);
    }
}

void kn_dropout_cuda(KnTensor *out, const KnTensor *x, float p, KnRandom random) {
    int64_t n = kn_numel(x->shape);
    KnOperands both = {2, {out, x}};
    KN_LAUNCH(dropout_kernel, kn_grid_for(kn_parts(n, 8)), KN_FLAT_BLOCK, kn_floats(out),
              kn_floats(x), n, kn_can_go_wide(n, both), p, 1 / (1 - p), kn_cuda_random(random));
}
