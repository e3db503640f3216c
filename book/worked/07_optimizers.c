#include "optimizers.h"
#include "worked.h"

#define VECTOR(...)                                                                                \
    kn_tensor((float[]){__VA_ARGS__}, KN_SHAPE(KN_COUNT(float, __VA_ARGS__)), KN_FLOAT32)

static KnTensor *with_grad(KnTensor *w, KnTensor *grad) {
    w->grad = kn_retain(grad);
    return w;
}

static double state_of(KnOptimizer *optimizer, const char *name) {
    return kn_item(kn_dict_get(kn_parameter_state(optimizer, 0), name));
}

static void listing(void) {
    KnTensor *w = kn_set_requires_grad(kn_ones(KN_SHAPE(2)), true); // x and y
    KnTensor *scales = kn_tensor((float[]){0.5F, 50}, KN_SHAPE(2), KN_FLOAT32);
    KnOptimizer *optimizer = kn_sgd(KN_TENSORS(w), 0.019, (KnSgdOptions){0});
    for (int step = 0; step < 241; step++) {
        KnScope scope = kn_scope_open();
        KnTensor *loss = kn_sum(kn_mul(scales, kn_mul(w, w)), KN_ALL_DIMS, false);
        kn_zero_grad(optimizer);
        kn_backward(loss);
        kn_step(optimizer);
        kn_scope_close(scope);
    }

    says("w ends at (%s)", elements(w, "%.4f", ", "));
}

// The steps after which both weights of the opening loss stay within 0.01 of 0; -1 on overflow.
static int steps_to_settle(double lr, double momentum) {
    KnTensor *w = with_grad(VECTOR(1, 1), VECTOR(0, 0)), *curvatures = VECTOR(1, 100);
    KnOptimizer *optimizer = kn_sgd(KN_TENSORS(w), lr, (KnSgdOptions){.momentum = momentum});
    const float *at = kn_data(w);
    int settled = 0;
    for (int step = 1; step <= 1000; step++) {
        if (fabsf(at[0]) > 0.01F || fabsf(at[1]) > 0.01F)
            settled = step;
        kn_launch_zip(KN_MUL, w->grad, curvatures, w);
        kn_step(optimizer);
    }
    return isfinite(at[1]) ? settled : -1;
}

static void sgd(void) {
    int plain = steps_to_settle(0.019, 0);
    says("It takes %d steps", plain);
    HOLDS(steps_to_settle(0.021, 0) == -1);
    says("cuts the %d steps to %d", plain, steps_to_settle(0.019, 0.75));

    KnTensor *w = with_grad(VECTOR(1), VECTOR(0.5F));
    kn_step(kn_sgd(KN_TENSORS(w), 0.1, (KnSgdOptions){0}));
    says("the new w is %g", kn_item(w));

    w = with_grad(VECTOR(1), VECTOR(0.5F));
    KnOptimizer *optimizer = kn_sgd(KN_TENSORS(w), 0.1, (KnSgdOptions){.momentum = 0.9});
    for (int step = 1; step <= 3; step++) {
        kn_step(optimizer);
        says("| %d | %.4g | %.4g |", step, state_of(optimizer, "momentum_buffer"), kn_item(w));
    }

    w = with_grad(VECTOR(0), VECTOR(0.5F));
    kn_step(kn_sgd(KN_TENSORS(w), 0.1, (KnSgdOptions){.momentum = 0.9, .nesterov = true}));
    says("0.1 × (0.5 + 0.45) = %.4g", -kn_item(w));
}

static void state_names(void) {
    KnOptimizer *optimizer = kn_adam(KN_TENSORS(VECTOR(1), VECTOR(1)), 0.1, KN_ADAM_DEFAULTS);
    const KnDict *state = kn_optimizer_state(optimizer);
    const char *names = "";
    for (int i = 0; i < state->count; i++)
        names = kn_scope_format("%s %s", names, state->entries[i].name);
    says("%s", names);
}

// Under a steady gradient g, m / g and v / g² are the shares that the gradients have.
static void bias_correction(void) {
    KnTensor *w = with_grad(VECTOR(1), VECTOR(0.5F));
    KnOptimizer *optimizer = kn_adam(KN_TENSORS(w), 0.1, KN_ADAM_DEFAULTS);
    for (int t = 1; t <= 1000; t++) {
        kn_step(optimizer);
        double m = state_of(optimizer, "exp_avg"), v = state_of(optimizer, "exp_avg_sq");
        if (t == 1) {
            says("m is %g and v is %g", m, v);
            says("%g / %.3g = %.2f and not 1", m, sqrt(v), m / sqrt(v));
            HOLDS(fabs(kn_item(w) - 0.9) < 1e-6);
        }
        if (t <= 2 || t == 10 || t == 1000)
            says("| %d | %.3g | %.3g | %.2f× |", t, m / 0.5, v / 0.25, m / sqrt(v));
    }
    says("1 - 0.999999 is wrong by %.1f%%", 100 * ((1 - 0.999999F) / 1e-6 - 1));
}

static void weight_decay(float start) {
    KnAdamOptions options = KN_ADAM_DEFAULTS;
    options.weight_decay = 0.5;
    KnTensor *a = with_grad(VECTOR(start), VECTOR(0)), *b = with_grad(VECTOR(start), VECTOR(0));
    kn_step(kn_adam(KN_TENSORS(a), 0.1, options));
    kn_step(kn_adamw(KN_TENSORS(b), 0.1, options));
    says("| %g | %.4g | %.4g |", start, kn_item(a), kn_item(b));
}

static void clipping_and_schedule(void) {
    KnTensor *w = with_grad(VECTOR(0, 0), VECTOR(3, -4));
    double norm = kn_clip_grad_norm(KN_TENSORS(w), 1);
    says("√(9 + 16) = %g, and a limit of 1 makes them (%s)", norm, elements(w->grad, "%.3g", ", "));
    const char *factors = "";
    for (int step = 0; step <= 10; step++)
        factors = kn_scope_format("%s%s%.3g", factors, step ? ", " : "",
                                  kn_schedule_factor((KnSchedule){4, 10, 0.2}, step));
    says("the factors for steps 0 to 10 are %s", factors);
}

static KnTensor *column(const KnTensor *vector) {
    return kn_raw_unsqueeze(vector, 1);
}

static void psgd(void) {
    KnTensor *q = VECTOR(1);
    for (int i = 0; i < 100; i++)
        kn_fit_factor(q, kn_factor_times(q, column(VECTOR(4))),
                      kn_factor_solve(q, column(VECTOR(1))), 0.1);
    says("at Q² = 1/%.3g", 1 / pow(kn_item(q), 2));

    KnOptimizer *layer = kn_psgd(KN_TENSORS(kn_zeros(KN_SHAPE(256, 256))), 0.1, KN_PSGD_DEFAULTS);
    const KnDict *state = kn_parameter_state(layer, 0);
    const KnTensor *left = kn_dict_get(state, "left"), *right = kn_dict_get(state, "right");
    int l = (int)kn_numel(left->shape), r = (int)kn_numel(right->shape);
    says("a Q with %.0f billion elements", (double)l * r / 1e9);
    says("%d,%03d numbers", (l + r) / 1000, (l + r) % 1000);

    q = kn_raw_reshape(VECTOR(2, 1, 0, 4), KN_SHAPE(2, 2));
    const float *y = kn_data(kn_factor_solve(q, column(VECTOR(2, 9))));
    says("y₀ = %g, and the second then gives y₁ = (9 - 1) / 4 = %g", y[0], y[1]);

    q = VECTOR(1, 2);
    KnTensor *a = VECTOR(3, 0), *b = VECTOR(1, 2), *aa = kn_mul(a, a), *bb = kn_mul(b, b);
    says("D is (%s) and s is %g", elements(kn_sub(aa, bb), "%g", ", "),
         kn_item(kn_raw_reduce(KN_MAX, kn_add(aa, bb), KN_ALL_DIMS, false)));
    kn_fit_factor(q, column(a), column(b), 0.5);
    says("(1 - 0.4, 2 + 0.4) = (%s)", elements(q, "%.3g", ", "));
}

void work(void) {
    listing();
    sgd();
    state_names();
    bias_correction();
    weight_decay(1);
    weight_decay(-4);
    clipping_and_schedule();
    psgd();
}
