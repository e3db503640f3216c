#include "training.h"
#include "worked.h"

void work(void) {
    KnModule *hidden = kn_linear_new(4, 16, true);
    KnModule *head = kn_linear_new(16, 1, true);
    KnModule *model = kn_sequential_new(KN_MODULES(hidden, kn_activation_new(kn_relu), head));
    KnOptimizer *optimizer = kn_adamw(kn_parameters(model), 0.01, KN_ADAMW_DEFAULTS);
    for (int i = 0; i < 300; i++) {
        KnScope step = kn_scope_open();
        KnTensor *x = kn_randn(KN_SHAPE(32, 4));
        KnTensor *loss = kn_mse_loss(kn_forward(model, x), kn_sum(x, KN_DIMS(1), true));
        kn_zero_grad(optimizer);
        kn_backward(loss);
        kn_step(optimizer);
        kn_scope_close(step); // frees this step's tensors
    }

    KnTensor *x = kn_tensor((float[]){1, 0.5F, -1, 1.5F}, KN_SHAPE(1, 4), KN_FLOAT32);
    says("Afterwards, (%s) gives about %.0f", elements(x, "%g", ", "),
         kn_item(kn_forward(model, x)));
}
