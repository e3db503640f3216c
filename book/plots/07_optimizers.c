#include "07_optimizers_race.h"
#include "figures.h"
#include "optimizers.h"

enum { STEPS = 42 };

typedef struct {
    double x[STEPS + 1], y[STEPS + 1];
} Path;

// Down the chapter's opening loss, (x² + 100 y²) / 2.
static Path descend(double momentum) {
    KnTensor *w = kn_set_requires_grad(kn_ones(KN_SHAPE(2)), true);
    KnTensor *scales = kn_tensor((float[]){0.5F, 50}, KN_SHAPE(2), KN_FLOAT32);
    KnOptimizer *optimizer = kn_sgd(KN_TENSORS(w), 0.019, (KnSgdOptions){.momentum = momentum});
    Path path;
    for (int step = 0; step <= STEPS; step++) {
        path.x[step] = kn_at(w, KN_INDEX(0));
        path.y[step] = kn_at(w, KN_INDEX(1));
        kn_zero_grad(optimizer);
        kn_backward(kn_sum(kn_mul(scales, kn_mul(w, w)), KN_ALL_DIMS, false));
        kn_step(optimizer);
    }
    return path;
}

void draw(void) {
    Path plain = descend(0), heavy = descend(0.75);
    KnSeries paths[] = {{"SGD", plain.x, plain.y, .count = STEPS + 1},
                        {"momentum 0.75", heavy.x, heavy.y, .count = STEPS + 1}};
    kn_plot_lines((KnLinePlot){"42 steps from (1, 1) towards (0, 0)", figure("07_paths"), "x", "y",
                               paths, .n_series = 2});
    race_optimizers();
}
