#include "compression.h"
#include "figures.h"
#include "formats/csv.h"

enum { CURVES = 3, BLOCKS = 8, PIXELS = 64, ROUNDS = 7 };

static double size_of(const KnTensor *t) {
    return sqrt(kn_item(kn_raw_reduce(KN_SUM, kn_raw_zip(KN_MUL, t, t), KN_ALL_DIMS, false)));
}

static double per_cent_off(const KnTensor *got, const KnTensor *exact) {
    return 100 * size_of(kn_raw_zip(KN_SUB, got, exact)) / size_of(exact);
}

// The outlier's weights are 0, so all that it does is set a scale.
static void outliers(void) {
    static const char *const names[CURVES] = {"no outlier", "10 times", "100 times"};
    static const double blocks[BLOCKS] = {4, 8, 16, 32, 64, 128, 256, 768};
    KnTensor *x = kn_randn(KN_SHAPE(64, 768)), *weight = kn_randn(KN_SHAPE(256, 768));
    kn_launch_fill(kn_raw_select(weight, 1, 0), 0);
    KnTensor *exact = kn_linear(x, weight, NULL);
    double errors[CURVES][BLOCKS];
    KnSeries curves[CURVES];
    for (int c = 0; c < CURVES; c++) {
        kn_launch_fill(kn_raw_select(x, 1, 0), pow(10, c));
        for (int b = 0; b < BLOCKS; b++)
            errors[c][b] = per_cent_off(
                kn_forward(kn_quantized_linear_new(weight, NULL, (int64_t)blocks[b]), x), exact);
        curves[c] =
            (KnSeries){names[c], blocks, errors[c], .count = BLOCKS, .marks = KN_LINE_AND_POINTS};
    }
    kn_plot_lines((KnLinePlot){"Int8 beside an outlier", figure("14_outliers"), "length of a block",
                               "error (%)", curves, CURVES, .log_x = true, .log_y = true});
}

static double error_at(KnSvd svd, const KnTensor *a, int64_t rank) {
    KnTensor *scaled = kn_raw_slice(kn_raw_zip(KN_MUL, svd.u, svd.s), 1, 0, rank, 1);
    return per_cent_off(kn_raw_matmul(scaled, kn_raw_slice(svd.vh, 0, 0, rank, 1)), a);
}

static void ranks(const KnTensor *digits) {
    const KnTensor *matrices[] = {digits, kn_randn(digits->shape)};
    double errors[2][PIXELS];
    for (int m = 0; m < 2; m++) {
        KnSvd svd = kn_svd(matrices[m]);
        for (int rank = 1; rank <= PIXELS; rank++)
            errors[m][rank - 1] = error_at(svd, matrices[m], rank);
    }
    KnSeries curves[] = {{"digits", .y = errors[0], .count = PIXELS},
                         {"random", .y = errors[1], .count = PIXELS}};
    kn_plot_lines((KnLinePlot){"What a low rank leaves out", figure("14_ranks"), "rank",
                               "error (%)", curves, .n_series = 2});
}

// Every point of a curve starts from the same draws. What is within rounding of 0 is left out.
static void rounds(const KnTensor *digits) {
    enum { RANK = 10 };
    static const char *const names[CURVES] = {"none spare", "4 spare", "12 spare"};
    static const int spare[CURVES] = {0, 4, 12};
    double least = error_at(kn_svd(digits), digits, RANK), x[ROUNDS], excess[CURVES][ROUNDS];
    KnSeries curves[CURVES];
    for (int c = 0; c < CURVES; c++) {
        for (int niter = 0; niter < ROUNDS; niter++) {
            kn_manual_seed(0);
            double error = error_at(kn_svd_lowrank(digits, RANK + spare[c], niter), digits, RANK);
            x[niter] = niter;
            excess[c][niter] = error > least * (1 + 1e-6) ? 100 * (error / least - 1) : NAN;
        }
        curves[c] =
            (KnSeries){names[c], x, excess[c], .count = ROUNDS, .marks = KN_LINE_AND_POINTS};
    }
    kn_plot_lines((KnLinePlot){"Finding rank 10 of the digits", figure("14_rounds"), "rounds",
                               "above the least error (%)", curves, CURVES, .log_y = true});
}

void draw(void) {
    kn_set_grad_enabled(false);
    outliers();
    KnError error;
    const KnTable *table = kn_read_csv("datasets/digits.csv", (KnCsvOptions){0}, &error);
    kn_require(table, "figures", "%s", error.message);
    KnTensor *digits = kn_tensor(table->features->data, table->features->shape, KN_FLOAT32);
    ranks(digits);
    rounds(digits);
}
