#include "router.h"

void kn_check_routing(const char *op, const KnTensor *logits, int64_t k) {
    kn_require_dtype(op, "the logits", logits->dtype, KN_FLOAT32);
    kn_require(logits->shape.ndim == 2 && k >= 1 && k <= logits->shape.size[1], op,
               "the logits are %s and k is %lld, expected (tokens, experts) and 1 to experts",
               kn_shape_text(logits->shape).text, (long long)k);
}

// Each round takes the largest logit that is left in every row, and strikes it out.
KnRouting kn_route(KnTensor *logits, int64_t k) {
    kn_check_routing("route", logits, k);
    KnTensor *numbers = kn_raw_to(kn_arange(logits->shape.size[1]), logits->device);
    KnTensor *struck = kn_full(KN_SCALAR, -INFINITY, KN_FLOAT32, logits->device), *left = logits;
    KnTensor **rounds = kn_scope_alloc(k * sizeof(KnTensor *));
    for (int64_t j = 0; j < k; j++) {
        if (j > 0)
            left = kn_raw_where(kn_compare(KN_EQ, numbers, rounds[j - 1]), struck, left);
        rounds[j] = kn_argmax(left, 1, true);
    }
    KnTensor *experts = kn_raw_cat((KnTensors){(int)k, rounds}, 1);
    return (KnRouting){experts, kn_softmax(kn_gather(logits, 1, experts), 1)};
}

// An insertion sort that keeps only its first k. An expert passes only smaller ones, so ties stay
// in order, and the first k always get a place, even if they are NaN.
static void choose(int64_t *chosen, float *best, int64_t k, const float *logits, int64_t count) {
    for (int64_t expert = 0; expert < count; expert++) {
        float logit = logits[expert];
        if (expert >= k && !(logit > best[k - 1]))
            continue;
        int64_t place = kn_min(expert, k - 1);
        for (; place > 0 && logit > best[place - 1]; place--) {
            best[place] = best[place - 1];
            chosen[place] = chosen[place - 1];
        }
        best[place] = logit;
        chosen[place] = expert;
    }
}

// In place. The first is the largest, so no exponent is positive.
static void softmax_of_sorted(float *x, int64_t k) {
    float sum = 1;
    for (int64_t j = 1; j < k; j++) {
        x[j] = expf(x[j] - x[0]);
        sum += x[j];
    }
    x[0] = 1;
    for (int64_t j = 0; j < k; j++)
        x[j] /= sum;
}

void kn_route_cpu(KnTensor *experts, KnTensor *gates, const KnTensor *logits) {
    int64_t *chosen = kn_data(experts), k = experts->shape.size[1], count = logits->shape.size[1];
    float *to = kn_data(gates), *from = kn_data(logits);
    for (int64_t token = 0; token < logits->shape.size[0]; token++) {
        choose(chosen + token * k, to + token * k, k, from + token * count, count);
        softmax_of_sorted(to + token * k, k);
    }
}

// Softmax's rule, y × (g - g · y), with each result put where its logit came from.
static void route_grad_row(float *to, const int64_t *chosen, const float *g, const float *y,
                           int64_t k) {
    float dot = 0;
    for (int64_t j = 0; j < k; j++)
        dot += g[j] * y[j];
    for (int64_t j = 0; j < k; j++)
        to[chosen[j]] = y[j] * (g[j] - dot);
}

void kn_route_backward_cpu(KnTensor *grad_logits, const KnTensor *grad, const KnTensor *experts,
                           const KnTensor *gates) {
    int64_t *chosen = kn_data(experts), k = experts->shape.size[1];
    float *to = kn_data(grad_logits), *g = kn_data(grad), *y = kn_data(gates);
    kn_fill_cpu(grad_logits, 0);
    for (int64_t token = 0; token < experts->shape.size[0]; token++)
        route_grad_row(to + token * grad_logits->shape.size[1], chosen + token * k, g + token * k,
                       y + token * k, k);
}

KnRouting kn_fused_route(KnTensor *logits, int64_t k) {
    kn_check_routing("fused_route", logits, k);
    KnShape shape = KN_SHAPE(logits->shape.size[0], k);
    KnTensor *experts = kn_empty(shape, KN_INT64, logits->device);
    KnTensor *gates = kn_empty(shape, KN_FLOAT32, logits->device);
    KnScope scope = kn_scope_open();
    kn_launch_route(experts, gates, kn_raw_contiguous(logits));
    kn_record(gates, (KnRecord){"fused_route", kn_fused_route_backward,
                                .inputs = KN_TENSORS(logits), .saved = KN_TENSORS(experts, gates)});
    kn_scope_close(scope);
    return (KnRouting){experts, gates};
}

void kn_fused_route_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    grads[0] = kn_empty(node->inputs[0].shape, KN_FLOAT32, grad->device);
    kn_launch_route_backward(grads[0], kn_raw_contiguous(grad), kn_saved(node, 0),
                             kn_saved(node, 1));
}

// (count): how often each expert was chosen.
static KnTensor *times_chosen(const KnTensor *experts, int64_t count) {
    KnTensor *choices = kn_raw_reshape(experts, KN_SHAPE(kn_numel(experts->shape)));
    KnTensor *times = kn_full(KN_SHAPE(count), 0, KN_FLOAT32, experts->device);
    kn_launch_scatter_add(times, 0, choices, kn_full(choices->shape, 1, KN_FLOAT32, times->device));
    return times;
}

KnTensor *kn_balance_loss(KnTensor *logits, const KnTensor *experts) {
    const char *op = "balance_loss";
    kn_require(experts->dtype == KN_INT64 && experts->shape.ndim == 2, op,
               "the experts are %s %s, expected an int64 matrix", kn_dtype_name(experts->dtype),
               kn_shape_text(experts->shape).text);
    kn_check_routing(op, logits, experts->shape.size[1]);
    int64_t tokens = logits->shape.size[0], count = logits->shape.size[1];
    kn_require_shape(op, "the experts", experts->shape, KN_SHAPE(tokens, experts->shape.size[1]));
    KnScope scope = kn_scope_open();
    KnTensor *chances = kn_sum(kn_softmax(logits, 1), KN_DIMS(0), false);
    KnTensor *sum = kn_matmul(times_chosen(experts, count), chances);
    float pairs = (float)(tokens * kn_numel(experts->shape)); // turns both sums into means
    return kn_scope_return(scope, kn_mul_scalar(sum, tokens ? (float)count / pairs : 0));
}
