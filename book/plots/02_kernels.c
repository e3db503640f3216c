#include "figures.h"
#include "kernels.h"

enum { COUNTS = 11, LENGTHS = 6, ELEMENTS = 1 << 20 };

static void sums(void) {
    double millions[COUNTS], errors[2][COUNTS];
    KnTensor *tenth = kn_full(KN_SCALAR, 0.1, KN_FLOAT32, KN_CPU);
    for (int i = 0; i < COUNTS; i++) {
        // With a round count the sum can be exact, and an error of 0 has no place on this axis.
        int64_t n = 10 * llround(70 * pow(10, i / 2.0)) + 1;
        KnTensor *x = kn_raw_expand(tenth, KN_SHAPE(n));
        float total = 0;
        for (int64_t k = 0; k < n; k++)
            total += 0.1F;
        millions[i] = (double)n / 1e6;
        errors[0][i] = fabs(total / ((double)n / 10) - 1);
        errors[1][i] =
            fabs(kn_item(kn_raw_reduce(KN_SUM, x, KN_ALL_DIMS, false)) / ((double)n / 10) - 1);
    }
    KnSeries curves[] = {{"total in a float", millions, errors[0], .count = COUNTS},
                         {"in a double", millions, errors[1], .count = COUNTS}};
    kn_plot_lines((KnLinePlot){"Adding up 0.1", figure("02_sum"), "millions of terms",
                               "relative error", curves, 2, .log_x = true, .log_y = true});
}

// A broadcast row keeps the two dimensions from merging, so each run is one row.
static void run_lengths(void) {
    double lengths[LENGTHS], times[LENGTHS];
    for (int i = 0; i < LENGTHS; i++) {
        int64_t length = 2 << 2 * i;
        KnTensor *x = kn_rand(KN_SHAPE(ELEMENTS / length, length));
        KnTensor *row = kn_rand(KN_SHAPE(length));
        MEASURE_INTO(&times[i], "add a row", kn_raw_zip(KN_ADD, x, row));
        lengths[i] = (double)length;
        times[i] *= 1e9 / ELEMENTS;
    }
    KnSeries curve = {NULL, lengths, times, .count = LENGTHS, .marks = KN_LINE_AND_POINTS};
    kn_plot_lines((KnLinePlot){"Short runs are slow", figure("02_runs"), "length of a run",
                               "ns per addition", &curve, 1, .log_x = true, .log_y = true});
}

void draw(void) {
    sums();
    run_lengths();
}
