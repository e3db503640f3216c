#include "autograd.h"
#include "figures.h"

enum { POINTS = 10, SUMS = 500 };

static double spread_of_sums(int terms) {
    KnTensor *sums = kn_sum(kn_randn(KN_SHAPE(SUMS, terms)), KN_DIMS(1), false);
    return sqrt(kn_item(kn_mean(kn_pow(sums, 2), KN_ALL_DIMS, false)));
}

void draw(void) {
    double terms[POINTS], measured[POINTS], roots[POINTS];
    for (int i = 0; i < POINTS; i++) {
        terms[i] = (i + 1) * (i + 1);
        measured[i] = spread_of_sums((int)terms[i]);
        roots[i] = sqrt(terms[i]);
    }
    KnSeries curves[] = {{"√n", terms, roots, .count = POINTS},
                         {"500 sums", terms, measured, .count = POINTS, .marks = KN_POINTS}};
    kn_plot_lines((KnLinePlot){"The spread of a sum", figure("mathematics_spread"), "terms, n", "σ",
                               curves, .n_series = 2});
}
