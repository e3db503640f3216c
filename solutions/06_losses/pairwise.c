#include "pairwise.h"

static KnTensor *batch_mean(KnTensor *losses) {
    int64_t batch = losses->shape.ndim > 0 ? losses->shape.size[0] : 1;
    KnScope scope = kn_scope_open();
    KnTensor *total = kn_sum(losses, KN_ALL_DIMS, false);
    return kn_scope_return(scope, kn_mul_scalar(total, 1 / (float)batch));
}

KnTensor *kn_reduce_loss(KnTensor *losses, KnReduction reduction) {
    switch (reduction) {
    case KN_REDUCTION_MEAN: return kn_mean(losses, KN_ALL_DIMS, false);
    case KN_REDUCTION_SUM: return kn_sum(losses, KN_ALL_DIMS, false);
    case KN_REDUCTION_NONE: return losses;
    case KN_REDUCTION_BATCHMEAN: return batch_mean(losses);
    }
    kn_fail("reduce_loss", "%d is not a KnReduction", (int)reduction);
}

void kn_require_pair(const char *op, const KnTensor *input, const KnTensor *target) {
    kn_require_dtype(op, "the input", input->dtype, KN_FLOAT32);
    kn_require_dtype(op, "the target", target->dtype, KN_FLOAT32);
    kn_require_shape(op, "the target", target->shape, input->shape);
}

KnTensor *kn_mse_loss_with(KnTensor *input, KnTensor *target, KnReduction reduction) {
    kn_require_pair("mse_loss", input, target);
    KnScope scope = kn_scope_open();
    KnTensor *error = kn_sub(input, target);
    return kn_scope_return(scope, kn_reduce_loss(kn_mul(error, error), reduction));
}

KnTensor *kn_mse_loss(KnTensor *input, KnTensor *target) {
    return kn_mse_loss_with(input, target, KN_REDUCTION_MEAN);
}

// log(1 + e), as log1pf gives it but sooner: the second term puts back what the sum rounded away.
static float log_one_plus(float e) {
    float sum = 1 + e;
    return logf(sum) + (e - (sum - 1)) / sum;
}

// log(1 + exp(x)) - x t, arranged so that the exponent is never positive. The two large terms
// cancel before the small one is added.
static float binary_cross_entropy(float x, float t) {
    return (kn_relu_value(x) - x * t) + log_one_plus(expf(-fabsf(x)));
}

void kn_bce_cpu(KnTensor *out, const KnTensor *logits, const KnTensor *targets) {
    for (KnIterator it = kn_iterate(KN_OPERANDS(out, logits, targets)); kn_next_run(&it);) {
        float *losses = it.data[0];
        const float *x = it.data[1], *t = it.data[2];
        for (int64_t i = 0; i < it.length; i++)
            losses[i * it.step[0]] = binary_cross_entropy(x[i * it.step[1]], t[i * it.step[2]]);
    }
}

KnTensor *kn_binary_cross_entropy_with_logits_with(KnTensor *logits, KnTensor *targets,
                                                   KnReduction reduction) {
    const char *name = "binary_cross_entropy_with_logits";
    kn_require_pair(name, logits, targets);
    KnScope scope = kn_scope_open();
    KnTensor *losses = kn_empty_like(logits);
    kn_launch_bce(losses, logits, targets);
    KnTensors both = KN_TENSORS(logits, targets);
    kn_record(losses, (KnRecord){name, kn_bce_backward, .inputs = both, .saved = both});
    return kn_scope_return(scope, kn_reduce_loss(losses, reduction));
}

void kn_bce_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    KnTensor *logits = kn_saved(node, 0), *targets = kn_saved(node, 1);
    if (kn_input_needs_grad(node, 0))
        grads[0] = kn_mul(grad, kn_sub(kn_sigmoid(logits), targets));
    if (kn_input_needs_grad(node, 1))
        grads[1] = kn_neg(kn_mul(grad, logits));
}

KnTensor *kn_binary_cross_entropy_with_logits(KnTensor *logits, KnTensor *targets) {
    return kn_binary_cross_entropy_with_logits_with(logits, targets, KN_REDUCTION_MEAN);
}

// The infinities are replaced before they can meet a 0. Replacing the NaN afterwards would mend
// the loss, but backward would make it again.
KnTensor *kn_kl_div(KnTensor *input, KnTensor *target, KnReduction reduction) {
    kn_require_pair("kl_div", input, target);
    KnScope scope = kn_scope_open();
    KnTensor *zero = kn_full(KN_SCALAR, 0, KN_FLOAT32, target->device);
    KnTensor *absent = kn_compare(KN_EQ, target, zero);
    KnTensor *log_target = kn_log(kn_where(absent, kn_full_like(zero, 1), target));
    KnTensor *log_ratio = kn_sub(log_target, kn_where(absent, zero, input));
    return kn_scope_return(scope, kn_reduce_loss(kn_mul(target, log_ratio), reduction));
}
