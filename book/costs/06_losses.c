#include "costs.h"
#include "losses.h"

enum { ROWS = 256, CLASSES = 50257 };

static KnTensor *from_ops(KnTensor *logits, KnTensor *targets) {
    KnTensor *picked = kn_gather(kn_log_softmax(logits, 1), 1, kn_unsqueeze(targets, 1));
    return kn_neg(kn_mean(picked, KN_ALL_DIMS, false));
}

static KnTensor *smoothed(KnTensor *logits, KnTensor *targets) {
    KnCrossEntropyOptions options = KN_CROSS_ENTROPY_DEFAULTS;
    options.label_smoothing = 0.1f;
    return kn_cross_entropy_with(logits, targets, options);
}

static KnTensor *new_leaf(const KnTensor *t) {
    return kn_set_requires_grad(kn_detach(t), true);
}

int main(void) {
    KnTensor *logits = kn_randn(KN_SHAPE(ROWS, CLASSES)), *targets = kn_arange(ROWS);
    MEASURE("fused, forward", kn_cross_entropy(new_leaf(logits), targets));
    MEASURE("log_softmax and gather, forward", from_ops(new_leaf(logits), targets));
    MEASURE("fused, both passes", kn_backward(kn_cross_entropy(new_leaf(logits), targets)));
    MEASURE("log_softmax and gather, both passes",
            kn_backward(from_ops(new_leaf(logits), targets)));
    MEASURE("fused with smoothing, both passes", kn_backward(smoothed(new_leaf(logits), targets)));
}
