#include "dropout.h"

void kn_dropout_cpu(KnTensor *out, const KnTensor *x, float p, KnRandom random) {
    float *restrict to = kn_data(out);
    const float *from = kn_data(x);
    float scale = 1 / (1 - p); // infinite only when nothing is kept
    for (int64_t i = 0, n = kn_numel(x->shape); i < n; i++)
        to[i] = kn_random_uniform(random, i) < p ? 0 : from[i] * scale;
}

// All that it takes to make a mask again.
typedef struct {
    float p;
    KnRandom random;
} Mask;

static KnTensor *masked(const KnTensor *x, Mask mask) {
    KnScope scope = kn_scope_open();
    KnTensor *out = kn_empty_like(x);
    kn_launch_dropout(out, kn_raw_contiguous(x), mask.p, mask.random);
    return kn_scope_return(scope, out);
}

static void check_probability(float p) {
    kn_require(p >= 0 && p <= 1, "dropout", "p is %g, expected a probability from 0 to 1", p);
}

KnTensor *kn_dropout(KnTensor *x, float p, bool training) {
    kn_require_float("dropout", "x", x);
    check_probability(p);
    if (!training || p == 0)
        return x;
    Mask mask = {p, kn_random_reserve(kn_numel(x->shape))};
    return kn_record(masked(x, mask), (KnRecord){"dropout", kn_dropout_backward,
                                                 .inputs = KN_TENSORS(x), .args = KN_ARGS(mask)});
}

void kn_dropout_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    const Mask *mask = node->args;
    grads[0] = masked(grad, *mask);
}

static KnTensor *dropout_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)extras;
    return kn_dropout(x, ((KnDropout *)self)->p, self->training);
}

KnModule *kn_dropout_new(float p) {
    check_probability(p);
    KnDropout *layer = kn_module_new(sizeof *layer, "Dropout", dropout_forward, NULL);
    layer->p = p;
    return &layer->module;
}
