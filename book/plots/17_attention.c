#include "attention.h"
#include "figures.h"
#include "profiling.h"

enum { SIZES = 9, LENGTHS = 6, PAIRS = 128, HEADS = 64, SIZE = 32 };

static void draw_scale(void) {
    double sizes[SIZES], largest[2][SIZES];
    for (int i = 0; i < SIZES; i++) {
        KnTensor *q = kn_randn(KN_SHAPE(1, 32, 64, 1 << i)), *k = kn_randn(q->shape);
        sizes[i] = 1 << i;
        for (int c = 0; c < 2; c++) {
            KnAttentionOptions options = {.scale = c ? 0 : 1}; // 0 stands for 1 / √D
            KnTensor *most = kn_amax(kn_attention_weights(q, k, NULL, options), KN_DIMS(-1), false);
            largest[c][i] = kn_item(kn_mean(most, KN_ALL_DIMS, false));
        }
    }
    KnSeries curves[] = {{"no scale", sizes, largest[0], .count = SIZES, KN_LINE_AND_POINTS},
                         {"1 / √D", sizes, largest[1], .count = SIZES, KN_LINE_AND_POINTS}};
    kn_plot_lines((KnLinePlot){"The largest weight of 64 random keys", figure("17_scale"),
                               "D, the size of a key", "its mean", curves, 2, .log_x = true});
}

typedef struct {
    KnTensor *x;
    bool flash;
} Pass;

static void both_passes(void *context) {
    const Pass *pass = context;
    KnTensor *t[3];
    for (int i = 0; i < 3; i++)
        t[i] = kn_set_requires_grad(kn_detach(pass->x), true);
    KnTensor *out = (pass->flash ? kn_flash_attention : kn_scaled_dot_product_attention)(
        t[0], t[1], t[2], NULL, (KnAttentionOptions){.causal = true});
    kn_backward_with(out, pass->x);
}

static void draw_memory(void) {
    double tokens[LENGTHS], megabytes[2][LENGTHS];
    for (int i = 0; i < LENGTHS; i++) {
        tokens[i] = 64 << i;
        for (int c = 0; c < 2; c++) {
            Pass pass = {kn_randn(KN_SHAPE(1, 4, 64 << i, SIZE)), .flash = c};
            megabytes[c][i] = (double)kn_measure_memory(both_passes, &pass).peak_bytes / 1e6;
        }
    }
    KnSeries curves[] = {{"plain", tokens, megabytes[0], .count = LENGTHS, KN_LINE_AND_POINTS},
                         {"flash", tokens, megabytes[1], .count = LENGTHS, KN_LINE_AND_POINTS}};
    kn_plot_lines((KnLinePlot){"Peak memory, forward and backward", figure("17_memory"), "tokens",
                               "MB", curves, 2, .log_x = true, .log_y = true});
}

// For each pair, newest first: the root mean square of Sᵀ k - v, over the heads and the elements.
static void recall_errors(double *errors, KnTensor *state, KnTensor *k, KnTensor *v) {
    KnTensor *miss = kn_sub(kn_matmul(k, state), v);
    KnTensor *squares = kn_mean(kn_mul(miss, miss), KN_DIMS(0, 1, 3), false);
    for (int64_t i = 0; i < PAIRS; i++)
        errors[i] = sqrt(kn_at(squares, KN_INDEX(PAIRS - 1 - i)));
}

static void draw_recall(void) {
    KnTensor *v = kn_randn(KN_SHAPE(1, PAIRS, HEADS, SIZE));
    KnTensor *factor = kn_full(KN_SHAPE(SIZE), 1 / sqrt(SIZE), KN_FLOAT32, KN_CPU);
    KnTensor *k = kn_rms_norm(kn_randn(v->shape), factor, 1e-9F); // of length 1
    KnTensor *state = kn_zeros(KN_SHAPE(1, HEADS, SIZE, SIZE));
    kn_delta_rule(k, k, v, kn_ones(k->shape), kn_ones(KN_SHAPE(1, PAIRS, HEADS)), state);

    double errors[2][PAIRS];
    k = kn_transpose(k, 1, 2);
    v = kn_transpose(v, 1, 2);
    recall_errors(errors[0], kn_matmul(kn_transpose(k, 2, 3), v), k, v);
    recall_errors(errors[1], state, k, v);
    KnSeries curves[] = {{"only adding", .y = errors[0], .count = PAIRS},
                         {"the delta rule", .y = errors[1], .count = PAIRS}};
    kn_plot_lines((KnLinePlot){"128 pairs in a 32 × 32 matrix", figure("17_recall"),
                               "the pair's age, in tokens", "error in its value", curves,
                               .n_series = 2});
}

void draw(void) {
    draw_scale();
    draw_memory();
    draw_recall();
}
