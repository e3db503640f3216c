#include "probes.h"

int rule_calls;

KnTensor *times(const KnTensor *t, double factor) {
    KnTensor *result = writable(copy_of(t));
    for (int64_t i = 0; i < elements(t->shape); i++)
        set(result, i, factor * get(t, i));
    return result;
}

static void weighted_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    rule_calls++;
    for (int i = 0; i < node->n_inputs; i++)
        grads[i] = times(grad, *(const double *)node->args);
}

KnTensor *weighted(double weight, KnTensors inputs) {
    KnTensor *out = filled(inputs.at[0]->shape, KN_FLOAT32, 0);
    for (int k = 0; k < inputs.count; k++)
        for (int64_t i = 0; i < elements(out->shape); i++)
            set(out, i, get(out, i) + weight * get(inputs.at[k], i));
    return kn_record(
        out, (KnRecord){"weighted", weighted_backward, .inputs = inputs, .args = KN_ARGS(weight)});
}

KnTensor *through(KnBackward *rule, KnTensor *x, KnTensors saved) {
    return kn_record(copy_of(x),
                     (KnRecord){"probe", rule, .inputs = KN_TENSORS(x), .saved = saved});
}

KnShape draw_narrower(KnShape shape) {
    int dropped = draw_bool() ? 0 : draw_int(0, shape.ndim);
    KnShape narrower = {.ndim = shape.ndim - dropped};
    for (int d = 0; d < narrower.ndim; d++)
        narrower.size[d] = draw_int(0, 2) ? shape.size[d + dropped] : 1;
    return narrower;
}

void draw_broadcast_pair(KnShape *a, KnShape *b) {
    KnShape full = draw_shape_or_empty(0, 3);
    while (elements(full) > 30)
        full.size[draw_int(0, full.ndim - 1)] = 2;
    *a = draw_narrower(full);
    *b = draw_narrower(full);
}
