#include "figures.h"
#include "tensor.h"

enum { SIZES = 9 };

void draw(void) {
    double sides[SIZES], times[3][SIZES];
    for (int i = 0; i < SIZES; i++) {
        sides[i] = 10 << i;
        KnTensor *t = kn_rand(KN_SHAPE(10 << i, 10 << i));
        MEASURE_INTO(&times[0][i], "view", kn_raw_transpose(t, 0, 1));
        MEASURE_INTO(&times[1][i], "copy", kn_raw_clone(t));
        MEASURE_INTO(&times[2][i], "transposed copy", kn_raw_clone(kn_raw_transpose(t, 0, 1)));
    }
    KnSeries curves[] = {{"view", sides, times[0], .count = SIZES},
                         {"copy", sides, times[1], .count = SIZES},
                         {"transposed copy", sides, times[2], .count = SIZES}};
    kn_plot_lines((KnLinePlot){"A view costs the same at any size", figure("01_views"),
                               "side of the matrix", "seconds", curves, 3, .log_x = true,
                               .log_y = true});
}
