#include "figures.h"
#include "formats/file.h"
#include "profiling.h"
#include "threads.h"
#include "tokenization.h"
#include "transformer.h"

enum { DEPTH = 24, CONTEXT = 16, BATCH = 16, POINTS = 20, STEPS_A_POINT = 20, WIDTHS = 6 };

static double root_mean_square(KnTensor *x) {
    KnTensor *flat = kn_reshape(x, KN_SHAPE(-1));
    return sqrt(kn_item(kn_matmul(flat, flat)) / (double)kn_numel(x->shape));
}

// The size of the stream after each block of a new model, whose branches end `gain` times larger.
static void measure_stream(double *sizes, float gain) {
    KnModule *model = kn_transformer_new((KnTransformerConfig){
        .vocabulary = 64, .context = 64, .width = 128, .layers = DEPTH, .heads = 4});
    KnTensor *x = kn_forward(kn_get_submodule(model, "tokens"), kn_unsqueeze(kn_arange(64), 0));
    for (int i = 0; i < DEPTH; i++) {
        KnModule *block = kn_get_submodule(model, kn_scope_format("blocks.%d", i));
        KnTensor *ends[] = {kn_get_parameter(block, "attention.o_proj.weight"),
                            kn_get_parameter(block, "mlp.down.weight")};
        for (int e = 0; e < 2; e++)
            kn_set_data(ends[e], kn_mul_scalar(ends[e], gain));
        x = kn_forward(block, x);
        sizes[i] = root_mean_square(x);
    }
}

static void draw_stream(void) {
    double sizes[2][DEPTH];
    kn_set_grad_enabled(false);
    measure_stream(sizes[0], sqrtf(2 * DEPTH));
    measure_stream(sizes[1], 1);
    kn_set_grad_enabled(true);
    KnSeries curves[] = {{"all at 0.02", .y = sizes[0], .count = DEPTH},
                         {"branches scaled down", .y = sizes[1], .count = DEPTH}};
    kn_plot_lines((KnLinePlot){"The stream of a new model", figure("20_stream"), "block",
                               "root mean square", curves, .n_series = 2});
}

static KnDataset *shakespeare(void) {
    KnError error;
    const KnArray *file = kn_read_file("datasets/tinyshakespeare.txt", 2 << 20, &error);
    kn_require(file, "figures", "%s", error.message);
    KnByteSpan text = {file->data, (int64_t)file->bytes};
    KnTokenizer *tokenizer = kn_char_tokenizer(kn_char_vocabulary(text));
    return kn_text_windows(kn_encode(tokenizer, text, (KnEncodeOptions){0}), CONTEXT, CONTEXT);
}

static KnModule *small_model(int64_t width) {
    kn_manual_seed(0);
    return kn_transformer_new((KnTransformerConfig){
        .vocabulary = 65, .context = CONTEXT, .width = width, .layers = 2, .heads = 2});
}

// Trains for `steps`, and gives the mean loss in each of `points` equal parts of the run. No window
// comes twice, so these are losses on text that the model has not seen.
static void train(KnModule *model, KnDataset *text, int64_t steps, double *losses, int points) {
    KnOptimizer *optimizer = kn_transformer_adamw(model, 5e-3, KN_ADAMW_DEFAULTS);
    KnLoader *loader = kn_loader(text, (KnLoaderOptions){.batch_size = BATCH, .shuffle = true});
    KnRecipe recipe = {.loss = kn_cross_entropy,
                       .max_grad_norm = 1,
                       .schedule = {steps / 10, steps, .min_factor = 0.1}};
    for (int64_t point = 0, step = 0; point < points; point++) {
        KnAverage loss = {0};
        for (; step < (point + 1) * steps / points; step++) {
            KnScope scope = kn_scope_open();
            KnBatch batch = kn_batch_at(loader, (KnPosition){0, step});
            KnStepResult result = kn_train_step(model, optimizer, KN_BATCHES(batch), recipe, step);
            kn_average_add(&loss, result.loss, 1);
            kn_scope_close(scope);
        }
        losses[point] = kn_average_value(loss);
    }
}

static void draw_mistakes(KnDataset *text) {
    KnModule *models[] = {small_model(32), small_model(32), small_model(32)};
    const char *names[] = {"right", "embedding starts at 1", "not causal"};
    kn_init_normal(kn_get_parameter(models[1], "tokens.weight"), 0, 1);
    for (int i = 0; i < 2; i++) {
        KnModule *layer = kn_get_submodule(models[2], kn_scope_format("blocks.%d.attention", i));
        ((KnSelfAttention *)layer)->options.causal = false;
    }
    double steps[POINTS], losses[3][POINTS];
    KnSeries curves[3];
    for (int i = 0; i < POINTS; i++)
        steps[i] = (i + 1) * STEPS_A_POINT;
    for (int c = 0; c < 3; c++) {
        train(models[c], text, (int64_t)POINTS * STEPS_A_POINT, losses[c], POINTS);
        curves[c] = (KnSeries){names[c], steps, losses[c], .count = POINTS};
    }
    kn_plot_lines((KnLinePlot){"Two mistakes, as the loss shows them", figure("20_mistakes"),
                               "step", "loss", curves, .n_series = 3, .log_y = true});
}

// For the capstone. A step costs about 6 × weights × tokens.
static void draw_budget(KnDataset *text) {
    const int64_t widths[WIDTHS] = {6, 10, 16, 24, 32, 48};
    const char *labels[WIDTHS];
    double weights[WIDTHS], losses[WIDTHS], tenths[10];
    for (int i = 0; i < WIDTHS; i++) {
        KnModule *model = small_model(widths[i]);
        weights[i] = (double)kn_count_parameters(model).total;
        int64_t steps = (int64_t)(10e9 / (6 * weights[i] * BATCH * CONTEXT));
        train(model, text, steps, tenths, 10);
        losses[i] = tenths[9];
        labels[i] = kn_scope_format("%lld", (long long)steps);
    }
    KnSeries curve = {NULL, weights, losses, labels, WIDTHS, KN_LINE_AND_POINTS};
    kn_plot_lines((KnLinePlot){"10 GFLOP each, and the steps it buys", figure("20_budget"),
                               "weights", "final loss", &curve, .n_series = 1, .log_x = true});
}

void draw(void) {
    kn_set_num_threads(1); // so that the sums do not depend on the number of cores
    KnDataset *text = shakespeare();
    draw_stream();
    draw_mistakes(text);
    draw_budget(text);
}
