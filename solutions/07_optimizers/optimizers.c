#include "optimizers.h"

// Each test is written so that NaN fails it.
static void require_fraction(const char *op, const char *name, double value) {
    kn_require(value >= 0 && value < 1, op, "%s is %g, expected 0 or more and below 1", name,
               value);
}

static void require_decay(const char *op, double weight_decay) {
    kn_require(isfinite(weight_decay) && weight_decay >= 0, op,
               "weight_decay is %g, expected 0 or more", weight_decay);
}

// Nothing that the loop tests changes inside it, so the compiler makes a vector loop for each case.
void kn_sgd_cpu(KnTensor *parameter, KnTensor *buffer, const KnTensor *grad, double lr,
                KnSgdOptions options) {
    float *restrict w = kn_data(parameter), *restrict velocity = buffer ? kn_data(buffer) : NULL;
    const float *restrict dw = kn_data(grad);
    float rate = (float)lr, momentum = (float)options.momentum, decay = (float)options.weight_decay;
    for (int64_t i = 0, n = kn_numel(parameter->shape); i < n; i++) {
        float g = dw[i] + decay * w[i];
        if (velocity) {
            velocity[i] = momentum * velocity[i] + g;
            g = options.nesterov ? g + momentum * velocity[i] : velocity[i];
        }
        w[i] -= rate * g;
    }
}

void kn_sgd_init_state(KnDict *state, const KnTensor *parameter, const void *options) {
    const KnSgdOptions *sgd = options;
    if (sgd->momentum != 0)
        kn_dict_set(state, "momentum_buffer", kn_full_like(parameter, 0));
}

void kn_sgd_update(KnUpdate update) {
    const KnSgdOptions *options = update.options;
    KnTensor *buffer = kn_dict_get(update.state, "momentum_buffer");
    kn_launch_sgd(update.parameter, buffer, update.parameter->grad, update.lr, *options);
}

void kn_add_sgd_group(KnOptimizer *optimizer, KnTensors parameters, double lr,
                      KnSgdOptions options) {
    require_fraction("sgd", "momentum", options.momentum);
    require_decay("sgd", options.weight_decay);
    kn_require(!options.nesterov || options.momentum > 0, "sgd", "nesterov needs some momentum");
    KnMethod method = {.init_state = kn_sgd_init_state, .update = kn_sgd_update};
    kn_add_param_group(optimizer, parameters, lr, method, KN_ARGS(options));
}

KnOptimizer *kn_sgd(KnTensors parameters, double lr, KnSgdOptions options) {
    KnOptimizer *optimizer = kn_optimizer_new();
    kn_add_sgd_group(optimizer, parameters, lr, options);
    return optimizer;
}

// What is the same for every element. It is worked out in double, where 1 - 0.999 keeps its digits,
// and handed over as float, so that the loop has no double in it.
typedef struct {
    float coupled_decay, shrink; // one of the two has no effect
    float beta1, beta2, rest1, rest2;
    float rate, unbias2, eps;
} AdamFactors;

static AdamFactors adam_factors(double lr, int64_t step, KnAdamOptions options) {
    bool decoupled = options.decoupled_weight_decay;
    return (AdamFactors){
        .coupled_decay = decoupled ? 0 : (float)options.weight_decay,
        .shrink = decoupled ? (float)(1 - lr * options.weight_decay) : 1,
        .beta1 = (float)options.beta1,
        .beta2 = (float)options.beta2,
        .rest1 = (float)(1 - options.beta1),
        .rest2 = (float)(1 - options.beta2),
        .rate = (float)(lr / (1 - pow(options.beta1, (double)step))),
        .unbias2 = (float)(1 / sqrt(1 - pow(options.beta2, (double)step))),
        .eps = (float)options.eps,
    };
}

void kn_adam_cpu(KnTensor *parameter, KnTensor *exp_avg, KnTensor *exp_avg_sq, const KnTensor *grad,
                 double lr, int64_t step, KnAdamOptions options) {
    float *restrict w = kn_data(parameter);
    float *restrict m = kn_data(exp_avg), *restrict v = kn_data(exp_avg_sq);
    const float *restrict dw = kn_data(grad);
    AdamFactors f = adam_factors(lr, step, options);
    for (int64_t i = 0, n = kn_numel(parameter->shape); i < n; i++) {
        float g = dw[i] + f.coupled_decay * w[i];
        m[i] = f.beta1 * m[i] + f.rest1 * g;
        v[i] = f.beta2 * v[i] + f.rest2 * g * g;
        w[i] = f.shrink * w[i] - f.rate * m[i] / (sqrtf(v[i]) * f.unbias2 + f.eps);
    }
}

void kn_adam_init_state(KnDict *state, const KnTensor *parameter, const void *options) {
    (void)options;
    kn_dict_set(state, "exp_avg", kn_full_like(parameter, 0));
    kn_dict_set(state, "exp_avg_sq", kn_full_like(parameter, 0));
}

void kn_adam_update(KnUpdate update) {
    const KnAdamOptions *options = update.options;
    KnTensor *m = kn_dict_get(update.state, "exp_avg");
    KnTensor *v = kn_dict_get(update.state, "exp_avg_sq");
    kn_launch_adam(update.parameter, m, v, update.parameter->grad, update.lr, update.step,
                   *options);
}

void kn_add_adam_group(KnOptimizer *optimizer, KnTensors parameters, double lr,
                       KnAdamOptions options) {
    kn_require(options.beta2 > 0 && options.eps > 0, "adam",
               "beta2 is %g and eps is %g, expected both above 0; start from KN_ADAM_DEFAULTS or "
               "KN_ADAMW_DEFAULTS",
               options.beta2, options.eps);
    require_fraction("adam", "beta1", options.beta1);
    require_fraction("adam", "beta2", options.beta2);
    require_decay("adam", options.weight_decay);
    KnMethod method = {.init_state = kn_adam_init_state, .update = kn_adam_update};
    kn_add_param_group(optimizer, parameters, lr, method, KN_ARGS(options));
}

KnOptimizer *kn_adam(KnTensors parameters, double lr, KnAdamOptions options) {
    KnOptimizer *optimizer = kn_optimizer_new();
    kn_add_adam_group(optimizer, parameters, lr, options);
    return optimizer;
}

void kn_add_adamw_group(KnOptimizer *optimizer, KnTensors parameters, double lr,
                        KnAdamOptions options) {
    options.decoupled_weight_decay = true;
    kn_add_adam_group(optimizer, parameters, lr, options);
}

KnOptimizer *kn_adamw(KnTensors parameters, double lr, KnAdamOptions options) {
    KnOptimizer *optimizer = kn_optimizer_new();
    kn_add_adamw_group(optimizer, parameters, lr, options);
    return optimizer;
}
