#include "embeddings.h"
#include "figures.h"
#include "formats/file.h"
#include "training.h"

enum { POSITIONS = 64, WIDTH = 32, DISTANCES = 41, LETTERS = 26, TOKENS = LETTERS + 1 };

static void draw_sinusoids(void) {
    KnTensor *waves = kn_sinusoids(kn_arange(POSITIONS), WIDTH, 100);
    kn_plot_heat_map((KnHeatMap){"Sinusoids: D = 32, theta = 100", figure("16_sinusoids"),
                                 "16 sines, then 16 cosines", "position", kn_cpu_elements(waves),
                                 .rows = POSITIONS, .columns = WIDTH});
}

// The dot product of q at one position with k at another.
static double score(KnTensor *q, int64_t q_at, KnTensor *k, int64_t k_at, bool rotary) {
    KnTensor *(*place)(KnTensor *, KnTensor *) = rotary ? kn_rotary : kn_add;
    q = place(q, kn_sinusoids(kn_tensor(&q_at, KN_SCALAR, KN_INT64), WIDTH, 10000));
    k = place(k, kn_sinusoids(kn_tensor(&k_at, KN_SCALAR, KN_INT64), WIDTH, 10000));
    return kn_item(kn_matmul(q, k));
}

static void draw_distances(void) {
    KnTensor *q = kn_randn(KN_SHAPE(WIDTH)), *k = kn_randn(KN_SHAPE(WIDTH));
    double x[DISTANCES], y[4][DISTANCES];
    const char *names[] = {"turned, k at 0", "turned, k at 500", "added, k at 0",
                           "added, k at 500"};
    KnSeries curves[4];
    for (int c = 0; c < 4; c++) {
        int64_t start = c % 2 ? 500 : 0;
        for (int i = 0; i < DISTANCES; i++) {
            x[i] = i;
            y[c][i] = score(q, start + i, k, start, c < 2);
        }
        curves[c] = (KnSeries){names[c], x, y[c], .count = DISTANCES, c == 1 ? KN_POINTS : KN_LINE};
    }
    kn_plot_lines((KnLinePlot){"One q and one k, at many positions", figure("16_distances"),
                               "how far q is after k", "q · k", curves, .n_series = 4});
}

// Shakespeare's first characters, as a to z and one token for all the rest.
static KnTensor *read_letters(int64_t count) {
    KnError error;
    const KnArray *file = kn_read_file("datasets/tinyshakespeare.txt", 2 << 20, &error);
    kn_require(file, "figures", "%s", error.message);
    KnTensor *ids = kn_empty(KN_SHAPE(count), KN_INT64, KN_CPU);
    for (int64_t i = 0; i < count; i++) {
        int letter = (((const char *)file->data)[i] | ' ') - 'a'; // in lower case
        ((int64_t *)kn_data(ids))[i] = letter >= 0 && letter < LETTERS ? letter : LETTERS;
    }
    return ids;
}

// A table of two numbers a token, trained to predict the next one through a linear layer.
static const float *learn_table(void) {
    KnModule *table = kn_embedding_new(TOKENS, 2);
    KnModule *model = kn_sequential_new(KN_MODULES(table, kn_linear_new(2, TOKENS, true)));
    KnOptimizer *optimizer = kn_adamw(kn_parameters(model), 0.1, KN_ADAMW_DEFAULTS);
    KnTensor *ids = read_letters(20000), *next = kn_raw_slice(ids, 0, 1, KN_END, 1);
    for (int step = 0; step < 200; step++) {
        KnScope scope = kn_scope_open();
        kn_zero_grad(optimizer);
        kn_backward(kn_cross_entropy(kn_forward(model, kn_raw_slice(ids, 0, 0, -1, 1)), next));
        kn_step(optimizer);
        kn_scope_close(scope);
    }
    return kn_cpu_elements(kn_get_parameter(table, "weight"));
}

static void draw_table(void) {
    const char *letters[] = {"aeiou", "bcdfghklmnprstvwy"}; // the other four are too rare to settle
    const char *labels[2][LETTERS];
    double x[2][LETTERS], y[2][LETTERS];
    const float *table = learn_table();
    KnSeries groups[2];
    for (int g = 0; g < 2; g++) {
        int count = (int)strlen(letters[g]);
        for (int i = 0; i < count; i++) {
            int64_t id = letters[g][i] - 'a';
            x[g][i] = table[2 * id];
            y[g][i] = table[2 * id + 1];
            labels[g][i] = kn_scope_format("%c", letters[g][i]);
        }
        groups[g] =
            (KnSeries){g ? "consonants" : "vowels", x[g], y[g], labels[g], count, KN_POINTS};
    }
    kn_plot_lines((KnLinePlot){"Each letter's row, after training", figure("16_letters"),
                               "first number", "second number", groups, .n_series = 2});
}

void draw(void) {
    draw_sinusoids();
    draw_distances();
    draw_table();
}
