#include "figures.h"
#include "losses.h"

enum { POINTS = 161, STEPS = 300, SMOOTHINGS = 3 };

static KnTensor *leaf(const KnTensor *values) {
    return kn_set_requires_grad(kn_detach(values), true);
}

static void slopes(void) {
    double x[POINTS], slope[2][POINTS];
    KnTensor *no = kn_zeros(KN_SCALAR);
    for (int i = 0; i < POINTS; i++) {
        x[i] = -8 + 16.0 * i / (POINTS - 1);
        KnTensor *a = leaf(kn_full_like(no, x[i])), *b = leaf(a);
        kn_backward(kn_binary_cross_entropy_with_logits(a, no));
        kn_backward(kn_mse_loss(kn_sigmoid(b), no));
        slope[0][i] = kn_item(a->grad);
        slope[1][i] = kn_item(b->grad);
    }
    KnSeries curves[] = {{"cross-entropy", x, slope[0], .count = POINTS},
                         {"squared error", x, slope[1], .count = POINTS}};
    kn_plot_lines((KnLinePlot){"The slope when the answer is no", figure("06_slopes"), "logit",
                               "slope of the loss", curves, .n_series = 2});
}

static void descend(double *leads, float smoothing) {
    KnCrossEntropyOptions options = KN_CROSS_ENTROPY_DEFAULTS;
    options.label_smoothing = smoothing;
    KnTensor *logits = kn_zeros(KN_SHAPE(3)), *target = kn_full(KN_SCALAR, 2, KN_INT64, KN_CPU);
    for (int i = 0; i < STEPS; i++) {
        leads[i] = kn_at(logits, KN_INDEX(2)) - kn_at(logits, KN_INDEX(0));
        logits = leaf(logits);
        kn_backward(kn_cross_entropy_with(logits, target, options));
        logits = kn_raw_zip(KN_SUB, logits, logits->grad);
    }
}

static void smoothings(void) {
    const float shares[SMOOTHINGS] = {0, 0.1F, 0.3F};
    double leads[SMOOTHINGS][STEPS];
    KnSeries curves[SMOOTHINGS];
    for (int s = 0; s < SMOOTHINGS; s++) {
        descend(leads[s], shares[s]);
        curves[s] = (KnSeries){kn_scope_format("ε = %g", shares[s]), .y = leads[s], .count = STEPS};
    }
    kn_plot_lines((KnLinePlot){"Smoothing gives the logits a goal", figure("06_smoothing"), "step",
                               "the target's lead", curves, .n_series = SMOOTHINGS});
}

void draw(void) {
    slopes();
    smoothings();
}
