#include "losses.h"
#include "worked.h"

static KnTensor *scalar(float value) {
    return leaf(&value, KN_SCALAR);
}

static KnTensor *our_row(void) {
    return leaf((float[]){0, logf(2), logf(5)}, KN_SHAPE(3));
}

static KnTensor *loss_of(KnTensor *row, int target, float smoothing) {
    KnCrossEntropyOptions options = KN_CROSS_ENTROPY_DEFAULTS;
    options.label_smoothing = smoothing;
    return kn_cross_entropy_with(row, kn_full(KN_SCALAR, target, KN_INT64, KN_CPU), options);
}

static void opening(void) {
    KnTensor *logits = kn_tensor((float[]){0, logf(2), logf(5)}, KN_SHAPE(1, 3), KN_FLOAT32);
    KnTensor *targets = kn_tensor((int64_t[]){1}, KN_SHAPE(1), KN_INT64);
    kn_set_requires_grad(logits, true);
    KnTensor *loss = kn_cross_entropy(logits, targets);
    kn_backward(loss);

    says("The loss is %.2f, and the gradient of the scores is (%s)", kn_item(loss),
         elements(logits->grad, "%.3g", ", "));
    says("p = (%s) and the target is 1, so that is (%s)",
         elements(kn_mul_scalar(kn_softmax(logits, 1), 8), "%.3g/8", ", "),
         elements(kn_mul_scalar(logits->grad, 8), "%.3g/8", ", "));
}

static void reductions(void) {
    KnTensor *losses = leaf((float[]){1, 2, 3, 4, 5, 9}, KN_SHAPE(2, 3));
    says("| mean | %g |", kn_item(kn_reduce_loss(losses, KN_REDUCTION_MEAN)));
    says("| sum | %g |", kn_item(kn_reduce_loss(losses, KN_REDUCTION_SUM)));
    says("| batch mean | %g |", kn_item(kn_reduce_loss(losses, KN_REDUCTION_BATCHMEAN)));

    KnTensor *targets = kn_select(losses, 0, 0);
    KnTensor *differences = kn_sub(kn_unsqueeze(targets, 1), targets);
    says("1 %s 2 - 1 2 3 = %s 3 %s", elements(kn_select(differences, 0, 0), "%g", " "),
         elements(kn_select(differences, 0, 1), "%g", " "),
         elements(kn_select(differences, 0, 2), "%g", " "));
}

static void squared_error(void) {
    KnTensor *x = leaf((float[]){2, 1}, KN_SHAPE(2));
    KnTensor *loss = kn_mse_loss(x, leaf((float[]){1, 4}, KN_SHAPE(2)));
    kn_backward(loss);
    says("(1 + 9) / 2 = %g", kn_item(loss));
    says("2 × error / N = (%s)", elements(x->grad, "%g", ", "));
}

static void yes_or_no(void) {
    KnTensor *no = scalar(0), *x = scalar(logf(3));
    says("%.2f for p = 1/2", kn_item(kn_binary_cross_entropy_with_logits(scalar(0), no)));
    says("rounds p to exactly %.9g, and", kn_sigmoid_value(20));
    says("it should cost %g", kn_item(kn_binary_cross_entropy_with_logits(scalar(20), no)));
    HOLDS(isinf(kn_item(kn_exp(scalar(100)))));
    KnTensor *loss = kn_binary_cross_entropy_with_logits(x, no);
    kn_backward(loss);
    says("p is %.3g/4. If the answer is no, the loss is log %.3g and the slope is %.3g/4",
         4 * kn_item(kn_sigmoid(x)), exp(kn_item(loss)), 4 * kn_item(x->grad));
}

static void divergence(void) {
    KnTensor *t = leaf((float[]){0.5F, 0.5F}, KN_SHAPE(2));
    KnTensor *p = leaf((float[]){0.25F, 0.75F}, KN_SHAPE(2));
    says("/ 2 = %.3f. Swapped, they give %.3f", kn_item(kn_kl_div(kn_log(p), t, KN_REDUCTION_SUM)),
         kn_item(kn_kl_div(kn_log(t), p, KN_REDUCTION_SUM)));

    KnTensor *late = scalar(0), *early = scalar(0), *absent = kn_compare(KN_EQ, late, scalar(0));
    kn_backward(kn_where(absent, scalar(0), kn_log(late)));
    kn_backward(kn_log(kn_where(absent, scalar(1), early)));
    HOLDS(isnan(kn_item(late->grad)));
    says("sees 1 and the gradient is %g]", kn_item(early->grad));
}

static void cross_entropy(void) {
    says("log 8 = %.2f if class 0 is right, and log(8/5) = %.2f", kn_item(loss_of(our_row(), 0, 0)),
         kn_item(loss_of(our_row(), 2, 0)));
    says("%.2f for ten", kn_item(loss_of(kn_zeros(KN_SHAPE(10)), 0, 0)));
    says("stalls at %.2f", kn_item(loss_of(leaf((float[10]){1}, KN_SHAPE(10)), 0, 0)));
    says("1,024 words take %.0f MB", 1024.0 * 50257 * (double)kn_dtype_size(KN_FLOAT32) / 1e6);
}

// Against class 0, the logits (0, log(exp(L) - 1)) lose L.
static void ignoring(void) {
    KnTensor *logits =
        leaf((float[]){0, logf(expm1f(2)), 0, 0, 0, logf(expm1f(4))}, KN_SHAPE(3, 2));
    KnTensor *targets = kn_tensor((int64_t[]){0, KN_IGNORE_INDEX, 0}, KN_SHAPE(3), KN_INT64);
    says("lose 2, nothing and 4, the mean is %.3g", kn_item(kn_cross_entropy(logits, targets)));
    says("*ignore index*, %d", KN_IGNORE_INDEX);
}

static void smoothing(void) {
    KnTensor *x = our_row(), *loss = loss_of(x, 2, 0.3F);
    says("0.7 × %.3f + 0.3 × %.3f = %.3f", kn_item(loss_of(x, 2, 0)), kn_item(loss_of(x, 2, 1)),
         kn_item(loss));
    kn_backward(loss);
    says("p - q, here (%s)", elements(x->grad, "%.3g", ", "));
    says("q is (%s)", elements(kn_sub(kn_softmax(x, 0), x->grad), "%.3g", ", "));
}

void work(void) {
    opening();
    reductions();
    squared_error();
    yes_or_no();
    divergence();
    cross_entropy();
    ignoring();
    smoothing();
}
