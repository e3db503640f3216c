// KERNELS=plain measures the same without this module, and OMP_NUM_THREADS=1 on one core.
#include <stdio.h>

#include "acceleration.h"
#include "costs.h"
#include "option.h"

static void train_step(KnModule *model, KnOptimizer *optimizer, KnTensor *x, KnTensor *targets) {
    KnTensor *loss = kn_cross_entropy(kn_forward(model, x), targets);
    kn_zero_grad(optimizer);
    kn_backward(loss);
    kn_step(optimizer);
}

static void measure_training(const char *label, KnModules layers, KnShape batch) {
    KnModule *model = kn_sequential_new(layers);
    KnOptimizer *optimizer = kn_adamw(kn_parameters(model), 1e-6, KN_ADAMW_DEFAULTS);
    KnTensor *x = kn_randn(batch);
    KnTensor *targets = kn_full(KN_SHAPE(batch.size[0]), 1, KN_INT64, KN_CPU);
    train_step(model, optimizer, x, targets); // makes the optimizer's state
    MEASURE(label, train_step(model, optimizer, x, targets));
}

static KnModule *dense(int64_t in, int64_t out) {
    KnModule *linear = kn_linear_new(in, out, true);
    return kn_sequential_new(KN_MODULES(linear, kn_activation_new(kn_relu)));
}

static KnModule *stage(int64_t in, int64_t out) {
    KnModule *conv = kn_conv2d_new(in, out, KN_SQUARE(3), (KnConvOptions){.padding = {1, 1}}, true);
    KnModule *pool = kn_max_pool2d_new(KN_SQUARE(2), (KnPoolOptions){0});
    return kn_sequential_new(KN_MODULES(conv, kn_activation_new(kn_relu), pool));
}

// The length of the error over that of the exact result, in the first row of x weightᵀ.
static double relative_error(KnTensor *x, KnTensor *weight) {
    const float *a = kn_data(x), *b = kn_data(weight), *c = kn_data(kn_linear(x, weight, NULL));
    double errors = 0, squares = 0;
    for (int64_t j = 0, in = x->shape.size[1]; j < weight->shape.size[0]; j++) {
        double exact = 0;
        for (int64_t k = 0; k < in; k++)
            exact += (double)a[k] * b[j * in + k];
        errors += (c[j] - exact) * (c[j] - exact);
        squares += exact * exact;
    }
    return sqrt(errors / squares);
}

static void measure_precisions(int rows, int in, int out) {
    KnScope scope = kn_scope_open();
    KnTensor *x = kn_randn(KN_SHAPE(rows, in)), *weight = kn_randn(KN_SHAPE(out, in));
    for (int bf16 = 1; bf16 >= 0; bf16--) {
        kn_allow_bf16(bf16);
        const char *label = kn_scope_format("%d rows, %d to %d, %s, error %.1e", rows, in, out,
                                            bf16 ? "bf16" : "float32", relative_error(x, weight));
        MEASURE(label, kn_linear(x, weight, NULL));
    }
    kn_scope_close(scope);
}

int main(void) {
    KnTensor *square = kn_randn(KN_SHAPE(512, 512)), *row = kn_randn(KN_SHAPE(512));
    KnTensor *tiny = kn_randn(KN_SHAPE(4, 4));
    MEASURE("matmul, 512 by 512", kn_matmul(square, square));
    MEASURE("that matrix times a vector", kn_matmul(square, row));
    MEASURE("GELU (tanh) of it", kn_gelu_tanh(square));
    MEASURE("softmax of it", kn_softmax(square, -1));
    MEASURE("it plus itself", kn_add(square, square));
    MEASURE("a sum of two 4 by 4", kn_add(tiny, tiny));

    KnModule *mlp[3] = {dense(784, 256)}, *cnn[4] = {stage(1, 16)};
    mlp[1] = dense(256, 128);
    mlp[2] = kn_linear_new(128, 10, true);
    measure_training("a step of a 784-256-128-10 MLP, batch 128", (KnModules){3, mlp},
                     KN_SHAPE(128, 784));
    cnn[1] = stage(16, 32);
    cnn[2] = kn_flatten_new();
    cnn[3] = kn_linear_new(32L * 7 * 7, 10, true);
    measure_training("a step of a two-stage CNN, batch 64", (KnModules){4, cnn},
                     KN_SHAPE(64, 1, 28, 28));

    if (!kn_option_stretch() || kn_option("KERNELS", NULL))
        return 0;
    puts("\nA linear layer, with and without bfloat16 products:");
    measure_precisions(32, 32, 32);
    measure_precisions(768, 128, 512);
    measure_precisions(16, 768, 3072);
    measure_precisions(512, 768, 3072);
    measure_precisions(2048, 2048, 2048);
}
