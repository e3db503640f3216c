#include "acceleration.h"
#include "figures.h"

enum { SIZES = 7, METHODS = 3, POINTS = 801 };

static KnMatrix random_square(int64_t n) {
    return kn_matrix(kn_data(kn_randn(KN_SHAPE(n, n))), n, n, n, 1);
}

static void plot_sizes(void) {
    static KnMultiply *const methods[METHODS] = {kn_gemm_loops, kn_gemm_chosen, kn_bf16_gemm};
    static const char *const names[METHODS] = {"loop order", "the ladder", "bfloat16"};
    double sides[SIZES], speeds[METHODS][SIZES];
    KnSeries curves[METHODS];
    for (int s = 0; s < SIZES; s++) {
        int64_t n = 12L << s;
        KnProduct p = {.c = random_square(n), .alpha = 1};
        p.a = random_square(n);
        p.b = random_square(n);
        sides[s] = (double)n;
        for (int m = 0; m < METHODS; m++) {
            double seconds = 0;
            MEASURE_INTO(&seconds, names[m], methods[m](&p));
            speeds[m][s] = 2e-9 * pow(sides[s], 3) / seconds;
            curves[m] = (KnSeries){names[m], sides, speeds[m], .count = SIZES};
        }
    }
    kn_plot_lines((KnLinePlot){"Square products on one core", figure("12_sizes"), "side", "GFLOP/s",
                               curves, METHODS, .log_x = true});
}

// The series of the chapter on x itself, and not on what is left of it after n ln 2.
static double series(double x) {
    return 1 + x * (1 + x / 2 * (1 + x / 3 * (1 + x / 4 * (1 + x / 5 * (1 + x / 6)))));
}

static void plot_exp(void) {
    static double x[POINTS], alone[POINTS], whole[POINTS];
    for (int i = 0; i < POINTS; i++) {
        x[i] = (float)(-2 + 4.0 * i / (POINTS - 1));
        alone[i] = fmax(1e-10, fabs(series(x[i]) / exp(x[i]) - 1));
        whole[i] = fmax(1e-10, fabs(kn_vec_exp(kn_vec_splat((float)x[i]))[0] / exp(x[i]) - 1));
    }
    KnSeries curves[] = {{"kn_vec_exp", x, whole, .count = POINTS},
                         {"the series alone", x, alone, .count = POINTS}};
    kn_plot_lines((KnLinePlot){"The relative error of exp", figure("12_exp"), "x", .series = curves,
                               .n_series = 2, .log_y = true});
}

void draw(void) {
    plot_sizes();
    plot_exp();
}
