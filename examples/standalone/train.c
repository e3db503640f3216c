// Teaches a small network to multiply two numbers, on the installed library.
#include <kindling.h>
#include <stdio.h>

int main(void) {
    kn_manual_seed(1);
    KnModule *hidden = kn_linear_new(2, 32, true), *output = kn_linear_new(32, 1, true);
    KnModule *model = kn_sequential_new(KN_MODULES(hidden, kn_activation_new(kn_tanh), output));
    KnOptimizer *optimizer = kn_adam(kn_parameters(model), 0.02, KN_ADAM_DEFAULTS);

    for (int step = 0; step <= 1000; step++) {
        KnScope scope = kn_scope_open(); // owns every tensor of this step
        KnTensor *pairs = kn_randn(KN_SHAPE(256, 2));
        KnTensor *products = kn_mul(kn_select(pairs, 1, 0), kn_select(pairs, 1, 1));
        KnTensor *loss = kn_mse_loss(kn_forward(model, pairs), kn_unsqueeze(products, 1));
        kn_zero_grad(optimizer);
        kn_backward(loss);
        kn_step(optimizer);
        if (step % 250 == 0)
            printf("step %4d  loss %.4f\n", step, kn_item(loss));
        kn_scope_close(scope);
    }

    KnTensor *pair = kn_tensor((float[]){1.5F, -0.8F}, KN_SHAPE(1, 2), KN_FLOAT32);
    printf("1.5 times -0.8 is about %.2f\n", kn_item(kn_forward(model, pair)));
    return 0;
}
