#include "figures.h"
#include "layers.h"

enum { DEPTH = 20, WIDTH = 256, STARTS = 4, MEANS = 17, ROWS = 64 };

static double root_mean_square(const KnTensor *t) {
    const float *values = kn_data(t);
    double squares = 0; // a float would overflow
    for (int64_t i = 0; i < kn_numel(t->shape); i++)
        squares += (double)values[i] * values[i];
    return sqrt(squares / (double)kn_numel(t->shape));
}

static void depth(void) {
    const char *names[STARTS] = {"std 1", "Kaiming", "default", "std 0.01"};
    double sizes[STARTS][DEPTH];
    KnSeries curves[STARTS];
    for (int s = 0; s < STARTS; s++) {
        KnTensor *x = kn_randn(KN_SHAPE(ROWS, WIDTH));
        for (int i = 0; i < DEPTH; i++) {
            KnModule *layer = kn_linear_new(WIDTH, WIDTH, false);
            KnTensor *weight = kn_get_parameter(layer, "weight");
            if (s == 1)
                kn_init_kaiming_normal(weight, 0, KN_FAN_IN);
            else if (s != 2)
                kn_init_normal(weight, 0, s == 0 ? 1 : 0.01F);
            x = kn_relu(kn_forward(layer, x));
            sizes[s][i] = root_mean_square(x);
        }
        curves[s] = (KnSeries){names[s], .y = sizes[s], .count = DEPTH};
    }
    kn_plot_lines((KnLinePlot){"The signal in an untrained network", figure("05_depth"), "layer",
                               "root mean square", curves, STARTS, .log_y = true});
}

static KnTensor *row_means(KnTensor *x) {
    return kn_mean(x, KN_DIMS(1), true);
}

static KnTensor *variance_in_one_pass(KnTensor *x) {
    return kn_sub(row_means(kn_pow(x, 2)), kn_pow(row_means(x), 2));
}

static KnTensor *variance_from_kernel(KnTensor *x) {
    KnTensor *mean = kn_zeros(KN_SHAPE(ROWS)), *rstd = kn_zeros(KN_SHAPE(ROWS));
    kn_launch_row_norm(kn_empty_like(x), mean, rstd, x, NULL, NULL, FLT_MIN);
    return kn_unsqueeze(kn_pow(rstd, -2), 1);
}

static void large_means(void) {
    double means[MEANS], errors[2][MEANS];
    KnTensor *noise = kn_randn(KN_SHAPE(ROWS, WIDTH));
    for (int i = 0; i < MEANS; i++) {
        means[i] = pow(10, i / 4.0);
        KnTensor *x = kn_add_scalar(noise, (float)means[i]);
        KnTensor *truth = variance_in_one_pass(kn_add_scalar(x, (float)-means[i]));
        errors[0][i] = root_mean_square(kn_sub(variance_in_one_pass(x), truth));
        errors[1][i] = root_mean_square(kn_sub(variance_from_kernel(x), truth));
    }
    KnSeries curves[] = {{"one pass", means, errors[0], .count = MEANS},
                         {"mean first", means, errors[1], .count = MEANS}};
    kn_plot_lines((KnLinePlot){"Two ways to a variance of 1", figure("05_mean"), "mean of the row",
                               "error", curves, 2, .log_x = true, .log_y = true});
}

void draw(void) {
    depth();
    large_means();
}
