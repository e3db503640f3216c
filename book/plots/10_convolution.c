#include "convolution.h"
#include "figures.h"
#include "formats/csv.h"
#include "losses.h"
#include "optimizers.h"

enum { SIDE = 8, WIDTH = 8, BLOCKS = 12, BATCH = 16, POINTS = 12, STEPS_A_POINT = 10 };

static void draw_edges(KnTensor *digit) {
    // Each filter has a 1 in its middle, and a -1 on one side of it. The first has only the 1.
    static const int SIDES[] = {3, 5, 1};
    KnTensor *filters = kn_zeros(KN_SHAPE(4, 1, 3, 3));
    float *taps = kn_data(filters);
    for (int f = 0; f < 4; f++) {
        taps[9 * f + 4] = 1;
        if (f > 0)
            taps[9 * f + SIDES[f - 1]] = -1;
    }
    KnTensor *found = kn_relu(kn_conv2d(digit, filters, NULL, (KnConvOptions){.padding = {1, 1}}));
    kn_plot_images((KnImageGrid){"Edges that three filters find", figure("10_edges"),
                                 kn_data(found), .count = 4, .height = SIDE, .width = SIDE,
                                 .captions = (const char *[]){"image", "left", "right", "top"}});
}

// The same block, with no shortcut.
static KnModule *main_path_of(KnModule *block) {
    KnModule *relu = kn_activation_new(kn_relu);
    return kn_sequential_new(
        KN_MODULES(kn_get_submodule(block, "conv1"), kn_get_submodule(block, "bn1"), relu,
                   kn_get_submodule(block, "conv2"), kn_get_submodule(block, "bn2"), relu));
}

static KnModule *deep_network(bool shortcuts) {
    kn_manual_seed(0);
    KnModule *layers[BLOCKS + 3];
    layers[0] = kn_conv2d_new(1, WIDTH, KN_SQUARE(3), (KnConvOptions){.padding = {1, 1}}, true);
    for (int i = 1; i <= BLOCKS; i++) {
        KnModule *block = kn_basic_block_new(WIDTH, WIDTH, 1);
        layers[i] = shortcuts ? block : main_path_of(block);
    }
    layers[BLOCKS + 1] = kn_flatten_new();
    layers[BLOCKS + 2] = kn_linear_new((int64_t)WIDTH * SIDE * SIDE, 10, true);
    return kn_sequential_new((KnModules){.at = layers, .count = BLOCKS + 3});
}

// Each point is the mean loss of a few steps.
static void train(KnModule *model, KnTensor *images, KnTensor *labels, double *losses) {
    KnOptimizer *optimizer = kn_adamw(kn_parameters(model), 1e-3, KN_ADAMW_DEFAULTS);
    for (int step = 0; step < POINTS * STEPS_A_POINT; step++) {
        KnScope scope = kn_scope_open();
        int64_t first = (int64_t)step * BATCH % (labels->shape.size[0] - BATCH);
        KnTensor *scores = kn_forward(model, kn_raw_slice(images, 0, first, first + BATCH, 1));
        KnTensor *loss = kn_cross_entropy(scores, kn_raw_slice(labels, 0, first, first + BATCH, 1));
        kn_zero_grad(optimizer);
        kn_backward(loss);
        kn_step(optimizer);
        losses[step / STEPS_A_POINT] += kn_item(loss) / STEPS_A_POINT;
        kn_scope_close(scope);
    }
}

static void draw_shortcuts(KnTensor *images, KnTensor *labels) {
    double steps[POINTS], plain[POINTS] = {0}, residual[POINTS] = {0};
    for (int i = 0; i < POINTS; i++)
        steps[i] = (i + 1) * STEPS_A_POINT;
    train(deep_network(false), images, labels, plain);
    train(deep_network(true), images, labels, residual);
    KnSeries curves[] = {{"no shortcuts", steps, plain, .count = POINTS},
                         {"shortcuts", steps, residual, .count = POINTS}};
    kn_plot_lines((KnLinePlot){"Training 25 layers", figure("10_shortcuts"), "step", "loss",
                               .series = curves, .n_series = 2});
}

void draw(void) {
    KnError error;
    KnTable *digits = kn_read_csv("datasets/digits.csv", (KnCsvOptions){0}, &error);
    kn_require(digits, "figures", "%s", error.message);
    int64_t count = digits->labels->shape.size[0];
    KnTensor *images =
        kn_tensor(digits->features->data, KN_SHAPE(count, 1, SIDE, SIDE), KN_FLOAT32);
    images = kn_mul_scalar(images, 1.0F / 16);
    draw_edges(kn_raw_slice(images, 0, 0, 1, 1));
    draw_shortcuts(images, kn_tensor(digits->labels->data, KN_SHAPE(count), KN_INT64));
}
