#include "autograd.h"

typedef struct {
    KnFunction *f;
    KnTensors copies; // of the inputs: row-major leaves that are ours to nudge
    void *context;
} Probe;

static double evaluate_at(Probe probe, KnTensor *element, double value) {
    KnScope scope = kn_scope_open();
    kn_launch_fill(element, value);
    double result = kn_item(probe.f(probe.copies, probe.context));
    kn_scope_close(scope);
    return result;
}

static KnTensor *element_of(const KnTensor *t, int64_t i) {
    return kn_raw_select(kn_raw_reshape(t, KN_SHAPE(-1)), 0, i);
}

static double error_at(Probe probe, const KnTensor *input, int64_t i, float step) {
    KnScope scope = kn_scope_open();
    KnTensor *element = element_of(input, i);
    double x = kn_item(element);
    double above = evaluate_at(probe, element, x + step);
    double below = evaluate_at(probe, element, x - step);
    kn_launch_fill(element, x);
    double from_backward = input->grad ? kn_item(element_of(input->grad, i)) : 0;
    kn_scope_close(scope);
    return fabs(from_backward - (above - below) / (2 * step));
}

double kn_gradcheck(KnFunction *f, KnTensors inputs, void *context, float step) {
    KnScope scope = kn_scope_open();
    KnTensor **copies = kn_scope_alloc(inputs.count * sizeof *copies);
    for (int k = 0; k < inputs.count; k++)
        copies[k] = kn_set_requires_grad(kn_raw_clone(inputs.at[k]), true);
    Probe probe = {f, {inputs.count, copies}, context};
    kn_backward(f(probe.copies, context));
    double worst = 0;
    for (int k = 0; k < inputs.count; k++)
        for (int64_t i = 0; i < kn_numel(copies[k]->shape); i++) {
            double error = error_at(probe, copies[k], i, step);
            worst = error > worst || isnan(error) ? error : worst;
        }
    kn_scope_close(scope);
    return worst;
}
