// Trains the digits network again on the fast kernels, then checks and times the ladder. The gate
// asks for right answers: speed is shown, and never judged.
#include <stdio.h>

#include "digits_recipe.h"
#include "openblas.h"
#include "profile.h"
#include "rungs.h"

// A linear layer, which multiplies in three ways: y = x Wᵀ, dx = dy W and dW = dyᵀ x.
typedef struct {
    int64_t batch, in, out;
} Layer;

typedef enum { FORWARD, GRAD_X, GRAD_WEIGHT, PASSES } Pass;

static const Layer SQUARE = {768, 768, 768};
static const Layer LAYERS[] = {{512, 512, 512}, {257, 253, 255},  {128, 784, 256}, {768, 128, 384},
                               {128, 128, 10},  {16, 1024, 1024}, {1, 784, 256}};
enum { N_LAYERS = sizeof LAYERS / sizeof *LAYERS };

static int wrong_products;

// Small whole numbers, so that every order of addition gives the same floats.
static KnMatrix matrix_new(int64_t rows, int64_t columns) {
    float *data = kn_data(kn_empty(KN_SHAPE(rows, columns), KN_FLOAT32, KN_CPU));
    KnRandom random = kn_random_reserve(rows * columns);
    for (int64_t i = 0; i < rows * columns; i++)
        data[i] = floorf(7 * kn_random_uniform(random, i)) - 3;
    return kn_matrix(data, rows, columns, columns, 1);
}

static KnProduct product_new(Layer layer, Pass pass) {
    KnMatrix x = matrix_new(layer.batch, layer.in), weight = matrix_new(layer.out, layer.in);
    KnMatrix y = matrix_new(layer.batch, layer.out);
    if (pass == FORWARD)
        return (KnProduct){y, x, kn_transposed(weight), .alpha = 1};
    if (pass == GRAD_X)
        return (KnProduct){x, y, weight, .alpha = 1};
    return (KnProduct){weight, kn_transposed(y), x, .alpha = 1};
}

static double *times_vector(KnMatrix m, const double *v) {
    double *out = kn_scope_alloc(m.rows * sizeof *out);
    for (int64_t i = 0; i < m.rows; i++)
        for (int64_t j = 0; j < m.columns; j++)
            out[i] += *kn_element(m, i, j) * v[j];
    return out;
}

// Freivalds' check: if c is a b, then c v is a (b v), which takes far less work to find.
static bool is_right(const KnProduct *p) {
    double *v = kn_scope_alloc(p->c.columns * sizeof *v);
    KnRandom random = kn_random_reserve(p->c.columns);
    for (int64_t j = 0; j < p->c.columns; j++)
        v[j] = 1 + floorf(65536 * kn_random_uniform(random, j));
    const double *got = times_vector(p->c, v), *wanted = times_vector(p->a, times_vector(p->b, v));
    for (int64_t i = 0; i < p->c.rows; i++)
        if (got[i] != wanted[i])
            return false;
    return true;
}

static double flops_of(Layer layer) {
    return 2 * (double)(layer.batch * layer.in * layer.out);
}

// The best of as many batches as fit in a twentieth of a second.
static double gflops(Rung rung, Layer layer, Pass pass) {
    KnScope scope = kn_scope_open();
    KnProduct p = product_new(layer, pass);
    int calls = 1 + (int)(2e6 / flops_of(layer));
    double best = INFINITY;
    for (double began = kn_now(), start = began; start - began < 0.05; start = kn_now()) {
        for (int call = 0; call < calls; call++)
            rung.multiply(&p);
        best = fmin(best, (kn_now() - start) / calls);
    }
    if (!is_right(&p)) {
        printf("%s is wrong for %lld by %lld with K = %lld\n", rung.name, (long long)p.c.rows,
               (long long)p.c.columns, (long long)p.a.columns);
        wrong_products++;
    }
    kn_scope_close(scope);
    return flops_of(layer) / best / 1e9;
}

typedef struct {
    double at[N_LAYERS][PASSES];
} Speeds;

static Speeds time_layers(Rung rung) {
    Speeds speeds;
    for (int i = 0; i < N_LAYERS; i++)
        for (Pass pass = 0; pass < PASSES; pass++)
            speeds.at[i][pass] = gflops(rung, LAYERS[i], pass);
    return speeds;
}

static void print_layers(const Speeds *ours, const Speeds *theirs) {
    printf("\nkn_parallel_gemm in GFLOP/s%s\n", theirs ? ", and as a share of OpenBLAS" : "");
    printf("  batch    in   out       y = x Wᵀ      dx = dy W     dW = dyᵀ x\n");
    for (int i = 0; i < N_LAYERS; i++) {
        printf("  %5d %5d %5d", (int)LAYERS[i].batch, (int)LAYERS[i].in, (int)LAYERS[i].out);
        for (Pass pass = 0; pass < PASSES; pass++)
            if (theirs)
                printf(" %8.0f %4.0f%%", ours->at[i][pass],
                       100 * ours->at[i][pass] / theirs->at[i][pass]);
            else
                printf(" %14.0f", ours->at[i][pass]);
        printf("\n");
    }
}

// Labels of nearly equal speeds would overprint, so the fastest of such a group gets them all.
static void group_labels(const char **labels, const char **names, const double *speeds, int count) {
    for (int i = 0; i < count; i++) {
        int top = i;
        for (int j = 0; j < count; j++)
            top = speeds[j] > speeds[top] && speeds[j] < 1.3 * speeds[i] ? j : top;
        labels[top] = labels[top] ? kn_scope_format("%s, %s", labels[top], names[i]) : names[i];
    }
}

static void plot_ladder(const char **names, const double *speeds, int count, KnRoofline roof) {
    const char *title =
        kn_scope_format("A product of %d by %d", (int)SQUARE.batch, (int)SQUARE.batch);
    kn_plot_bars(
        (KnBarPlot){title, output_path("speedrun", "ladder.png"), "GFLOP/s", names, speeds, count});
    // Each of the three matrices must pass through memory at least once.
    double intensity[RUNGS + 1];
    for (int i = 0; i < count; i++)
        intensity[i] = flops_of(SQUARE) / (3 * sizeof(float) * (double)(SQUARE.in * SQUARE.out));
    const char *labels[RUNGS + 1] = {0};
    group_labels(labels, names, speeds, count);
    KnSeries points = {"rungs", intensity, speeds, labels, count, KN_POINTS};
    plot_roofline(title, output_path("speedrun", "roofline.png"), roof, &points, 1);
}

// OpenBLAS comes last: its idle threads spin, and would slow ours.
static void climb_ladder(void) {
    const char *names[RUNGS + 1];
    double speeds[RUNGS + 1];
    int count = 0;
    for (; count < RUNGS; count++) {
        names[count] = rungs[count].name;
        speeds[count] = gflops(rungs[count], SQUARE, GRAD_X);
    }
    Speeds ours = time_layers(rungs[RUNGS - 1]), theirs;
    KnRoofline roof = machine_roofline();
    bool found = load_openblas();
    if (found) {
        Rung yardstick = {"OpenBLAS", openblas_multiply};
        set_openblas_threads(kn_get_num_threads());
        names[count] = yardstick.name;
        speeds[count++] = gflops(yardstick, SQUARE, GRAD_X);
        theirs = time_layers(yardstick);
    }
    plot_ladder(names, speeds, count, roof);
    print_layers(&ours, found ? &theirs : NULL);
    if (!found)
        printf("To compare with OpenBLAS, install it, or give its file as OPENBLAS=path.\n");
}

int main(void) {
    Result digits = train_on_digits("speedrun");
    climb_ladder();
    bool as_before = digits.accuracy >= DIGITS_ACCURACY && digits.memory_is_flat;
    return report_gate(wrong_products == 0 && as_before,
                       "%d wrong products, and %.1f%% of the digits right with %s memory; it asks "
                       "for none, and for %d%% with flat memory as before",
                       wrong_products, digits.accuracy, digits.memory_is_flat ? "flat" : "growing",
                       DIGITS_ACCURACY);
}
