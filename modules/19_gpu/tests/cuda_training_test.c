// Whole models, on the same ops, gradients and optimizers as on the CPU.
#include "convolution.h"
#include "cuda_cases.h"

enum { STEPS = 4, IMAGES = 3 };

typedef KnModule *ModelNew(void);

static KnModule *mlp_new(void) {
    KnModule *hidden = kn_linear_new(16, 8, true), *head = kn_linear_new(8, 3, true);
    return kn_sequential_new(KN_MODULES(kn_flatten_new(), hidden,
                                        kn_layer_norm_new(8, (KnNormOptions){0}),
                                        kn_activation_new(kn_gelu), kn_dropout_new(0.1F), head));
}

static KnModule *cnn_new(void) {
    KnConvOptions same_size = {.padding = {1, 1}};
    KnModule *first = kn_conv2d_new(1, 2, KN_SQUARE(3), same_size, true);
    KnModule *second = kn_conv2d_new(2, 4, KN_SQUARE(3), same_size, true);
    KnModule *head = kn_linear_new(4, 3, true), *relu = kn_activation_new(kn_relu);
    KnModule *pool = kn_max_pool2d_new(KN_SQUARE(2), (KnPoolOptions){0});
    return kn_sequential_new(
        KN_MODULES(first, relu, pool, second, relu, pool, kn_flatten_new(), head));
}

// The loss of each step, from the same seed on either device.
static KnTensor *losses_on(KnDevice device, ModelNew *model_new) {
    kn_manual_seed(3);
    KnModule *model = kn_to(model_new(), device);
    KnTensor *x = kn_raw_to(kn_randn(KN_SHAPE(IMAGES, 1, 4, 4)), device);
    KnTensor *targets = kn_raw_to(kn_arange(IMAGES), device), *losses = blank(KN_SHAPE(STEPS));
    KnTensors parameters = kn_parameters(model);
    KnOptimizer *optimizer = kn_sgd(parameters, 0.2, (KnSgdOptions){.momentum = 0.5});
    for (int step = 0; step < STEPS; step++) {
        KnScope scope = kn_scope_open();
        KnTensor *loss = kn_cross_entropy(kn_forward(model, x), targets);
        kn_zero_grad(optimizer);
        kn_backward(loss);
        kn_clip_grad_norm(parameters, 1);
        kn_step(optimizer);
        set(losses, step, kn_item(loss));
        kn_scope_close(scope);
    }
    return losses;
}

static void expect_same_training(ModelNew *model_new) {
    allow_seconds(20);
    hint("training-drifts");
    KnTensor *on_the_cpu = losses_on(KN_CPU, model_new),
             *on_the_gpu = losses_on(KN_CUDA, model_new);
    expect_tensor_within(on_the_gpu, on_the_cpu, ((Tolerance){2e-4, 0}));
    expect(get(on_the_gpu, STEPS - 1) < get(on_the_gpu, 0) - 0.02, "the loss went from %g to %g",
           get(on_the_gpu, 0), get(on_the_gpu, STEPS - 1));
}

EXAMPLE(matmul, "an MLP trains on the device, with the CPU's losses") {
    expect_same_training(mlp_new);
}

EXAMPLE(conv_weight, "a CNN trains on the device, with the CPU's losses") {
    expect_same_training(cnn_new);
}
