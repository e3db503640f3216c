// No straight line separates (0, 1) and (1, 0) from (0, 0) and (1, 1), so a perceptron must get one
// of the four wrong. With a hidden layer the boundary can bend. This uses modules 01 to 07 only.
#include <stdio.h>

#include "display/plot.h"
#include "display/progress.h"
#include "layers.h"
#include "losses.h"
#include "milestone.h"
#include "optimizers.h"

enum { STEPS = 300, HIDDEN = 8, GRID = 60 };

static const float inputs[4][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
static const float answers[4] = {0, 1, 1, 0};

static void train(const char *name, KnModule *model, double losses[STEPS]) {
    KnTensor *x = kn_tensor(inputs, KN_SHAPE(4, 2), KN_FLOAT32);
    KnTensor *y = kn_tensor(answers, KN_SHAPE(4, 1), KN_FLOAT32);
    KnOptimizer *optimizer = kn_adam(kn_parameters(model), 0.05, KN_ADAM_DEFAULTS);
    KnProgress progress = kn_progress_start(name, STEPS);
    for (int i = 0; i < STEPS; i++) {
        KnScope step = kn_scope_open();
        KnTensor *loss = kn_binary_cross_entropy_with_logits(kn_forward(model, x), y);
        kn_zero_grad(optimizer);
        kn_backward(loss);
        kn_step(optimizer);
        losses[i] = kn_item(loss);
        kn_progress_update(&progress, i + 1, "loss %.4f", losses[i]);
        kn_scope_close(step);
    }
    kn_progress_finish(&progress);
}

// The probability of the answer 1, at each of `count` points.
static const float *predict(KnModule *model, const void *points, int count) {
    KnTensor *logits = kn_forward(model, kn_tensor(points, KN_SHAPE(count, 2), KN_FLOAT32));
    kn_require_shape("xor", "the model's output", logits->shape, KN_SHAPE(count, 1));
    return kn_data(kn_sigmoid(logits));
}

// An answer counts if the model gives it more than 60%. A perceptron ends at 50% for all four.
static int count_right(KnModule *model) {
    const float *probabilities = predict(model, inputs, 4);
    int right = 0;
    for (int i = 0; i < 4; i++)
        right += fabsf(probabilities[i] - answers[i]) < 0.4F;
    return right;
}

static void plot_boundary(const char *title, const char *file, KnModule *model) {
    static float points[GRID][GRID][2];
    for (int row = 0; row < GRID; row++)
        for (int column = 0; column < GRID; column++) {
            points[row][column][0] = -0.5F + 2 * ((float)column + 0.5F) / GRID;
            points[row][column][1] = 1.5F - 2 * ((float)row + 0.5F) / GRID;
        }
    KnSeries corners[] = {{"answer 0", (double[]){0, 1}, (double[]){0, 1}, .count = 2},
                          {"answer 1", (double[]){0, 1}, (double[]){1, 0}, .count = 2}};
    kn_plot_heat_map((KnHeatMap){title, output_path("xor", file),
                                 .values = predict(model, points, GRID * GRID), .rows = GRID,
                                 .columns = GRID, .low = 0, .high = 1,
                                 .box = {-0.5, 1.5, -0.5, 1.5}, .series = corners, .n_series = 2});
}

int main(void) {
    kn_manual_seed(kn_option_seed());
    KnModule *perceptron = kn_linear_new(2, 1, true);
    KnModule *first = kn_linear_new(2, HIDDEN, true), *second = kn_linear_new(HIDDEN, 1, true);
    KnModule *network = kn_sequential_new(KN_MODULES(first, kn_activation_new(kn_tanh), second));
    static double losses[2][STEPS];
    train("perceptron", perceptron, losses[0]);
    train("hidden layer", network, losses[1]);
    KnSeries curves[] = {{"perceptron", .y = losses[0], .count = STEPS},
                         {"hidden layer", .y = losses[1], .count = STEPS}};
    kn_plot_lines((KnLinePlot){"Loss", output_path("xor", "loss.png"), .x_label = "step",
                               .series = curves, .n_series = 2});
    plot_boundary("The perceptron's probability of 1", "perceptron.png", perceptron);
    plot_boundary("The hidden layer's probability of 1", "boundary.png", network);
    int straight = count_right(perceptron), bent = count_right(network);
    return report_gate(straight < 4 && bent == 4,
                       "the perceptron has learnt %d of the 4 answers, and the hidden layer %d",
                       straight, bent);
}
