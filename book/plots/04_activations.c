#include "activations.h"
#include "figures.h"

enum { POINTS = 241, CURVES = 4 };

static const char *const NAMES[CURVES] = {"ReLU", "sigmoid", "tanh", "GELU"};
static const KnActivation SHOWN[CURVES] = {KN_RELU, KN_SIGMOID, KN_TANH, KN_GELU};

static void plot(const char *title, const char *name, const double *x, double y[CURVES][POINTS]) {
    KnSeries curves[CURVES];
    for (int c = 0; c < CURVES; c++)
        curves[c] = (KnSeries){NAMES[c], x, y[c], .count = POINTS};
    kn_plot_lines((KnLinePlot){title, figure(name), "x", .series = curves, .n_series = CURVES});
}

void draw(void) {
    double x[POINTS], values[CURVES][POINTS], slopes[CURVES][POINTS];
    for (int i = 0; i < POINTS; i++) {
        x[i] = -3 + 6.0 * i / (POINTS - 1);
        for (int c = 0; c < CURVES; c++) {
            KnTensor *in = kn_set_requires_grad(kn_full(KN_SCALAR, x[i], KN_FLOAT32, KN_CPU), true);
            KnTensor *out = kn_activate(SHOWN[c], in);
            kn_backward(out);
            values[c][i] = kn_item(out);
            slopes[c][i] = kn_item(in->grad);
        }
    }
    plot("Four activations", "04_values", x, values);
    plot("Their slopes, from kn_backward", "04_slopes", x, slopes);
}
