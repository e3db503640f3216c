// A network for Fashion-MNIST is made smaller in six ways, or eight with the stretch exercises.
// Each version is measured as it comes back from its file.
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "benchmark.h"
#include "display/plot.h"
#include "versions.h"

#define NAME "shrink"
#define MOST_POINTS_LOST 0.5
#define MOST_PER_CENT_OF_BYTES 30.0
#define LEAST_ACCURACY 80.0 // or a model that never learned would have nothing to lose

typedef struct {
    int count; // of versions
    double kilobytes[MOST_VERSIONS], accuracy[MOST_VERSIONS];
    double single[MOST_VERSIONS], batched[MOST_VERSIONS]; // µs for 1 image, and for 128
} Figures;

static KnModule *through_a_file(Version version, Original original, const char *path) {
    KnError error;
    KnModule *model = version.make(original), *fresh = mlp_new(widths_of(model));
    if (version.prepare)
        version.prepare(fresh);
    KnDict *state = kn_save_file(kn_state_dict(model), path, NULL, 0, &error)
                        ? kn_load_file(path, &error)
                        : NULL;
    if (!state || !kn_load_compressed(fresh, state, &error))
        exit_with(&error);
    return kn_eval(fresh);
}

static double kilobytes_of(const char *path) {
    struct stat file;
    kn_require(stat(path, &file) == 0, NAME, "%s: %s", path, strerror(errno));
    return 1e-3 * (double)file.st_size;
}

// A tie or a NaN is wrong.
static bool is_right(const float *logits, int n_classes, int label) {
    int beaten = 0;
    for (int c = 0; c < n_classes; c++)
        beaten += logits[label] > logits[c];
    return beaten == n_classes - 1;
}

static double accuracy_of(KnModule *model, Task task, KnTensor *images) {
    KnTensor *logits = kn_forward(model, images);
    kn_require_shape(NAME, "the model's output", logits->shape,
                     KN_SHAPE(count_of(task.test), task.n_classes));
    const float *rows = kn_cpu_elements(logits);
    double right = 0;
    for (int64_t i = 0; i < count_of(task.test); i++)
        right += is_right(rows + i * task.n_classes, task.n_classes, label_of(task.test, i));
    return 100 * right / (double)count_of(task.test);
}

typedef struct {
    KnModule *model;
    KnTensor *x;
} Request;

static void answer(void *context) {
    const Request *request = context;
    kn_forward(request->model, request->x);
}

static double microseconds(KnModule *model, const KnTensor *images, int count) {
    Request request = {model, kn_raw_slice(images, 0, 0, count, 1)};
    KnBenchmarkOptions options = {.warmup = 10, .samples = 50, .calls = count == 1 ? 50 : 2};
    return 1e6 * kn_benchmark(answer, &request, options).median;
}

static void measure(Figures *figures, int i, Original original, Task task, KnTensor *images) {
    KnScope scope = kn_scope_open();
    const char *path = output_path(NAME, kn_scope_format("%s.safetensors", versions[i].name));
    KnModule *model = through_a_file(versions[i], original, path);
    figures->kilobytes[i] = kilobytes_of(path);
    figures->accuracy[i] = accuracy_of(model, task, images);
    figures->single[i] = microseconds(model, images, 1);
    figures->batched[i] = microseconds(model, images, 128);
    kn_scope_close(scope);
}

static void print_table(const Figures *f, const bool *on_front) {
    printf("\n%-16s %9s %11s %11s %9s\n", "", "file", "1 image", "128 images", "accuracy");
    for (int i = 0; i < f->count; i++)
        printf("%-16s %6.0f kB %8.1f µs %8.0f µs %8.2f%%%s\n", versions[i].name, f->kilobytes[i],
               f->single[i], f->batched[i], f->accuracy[i], on_front[i] ? "  *" : "");
    puts("* on the Pareto front: nothing else is as small, as quick on 1 image and as accurate.\n");
}

static void plot(const Figures *f, const bool *on_front, const double *x, KnLinePlot picture) {
    const char *labels[2][MOST_VERSIONS];
    double xs[2][MOST_VERSIONS], ys[2][MOST_VERSIONS];
    KnSeries series[] = {{"on the Pareto front", xs[0], ys[0], labels[0], .marks = KN_POINTS},
                         {"beaten", xs[1], ys[1], labels[1], .marks = KN_POINTS}};
    for (int i = 0; i < f->count; i++) {
        int side = !on_front[i], at = series[side].count++;
        labels[side][at] = versions[i].name;
        xs[side][at] = x[i];
        ys[side][at] = f->accuracy[i];
    }
    picture.y_label = "accuracy (%)";
    picture.log_x = true;
    picture.series = series;
    picture.n_series = series[1].count > 0 ? 2 : 1;
    kn_plot_lines(picture);
}

static void report(const Figures *f) {
    double costs[MOST_VERSIONS][3];
    bool on_front[MOST_VERSIONS];
    for (int i = 0; i < f->count; i++)
        memcpy(costs[i], (double[]){f->kilobytes[i], f->single[i], 100 - f->accuracy[i]},
               sizeof costs[i]);
    kn_pareto_front((const double *)costs, f->count, 3, on_front);
    plot(f, on_front, f->kilobytes,
         (KnLinePlot){"Accuracy and size", output_path(NAME, "size.png"), .x_label = "file (kB)"});
    plot(f, on_front, f->single,
         (KnLinePlot){"Accuracy and latency", output_path(NAME, "latency.png"),
                      .x_label = "one image (µs)"});
    print_table(f, on_front);
}

static int gate(const Figures *f) {
    double before = f->accuracy[FLOAT32_VERSION], after = f->accuracy[INT8_VERSION];
    double share = 100 * f->kilobytes[INT8_VERSION] / f->kilobytes[FLOAT32_VERSION];
    bool met = before >= LEAST_ACCURACY && before - after <= MOST_POINTS_LOST + 1e-9 &&
               share < MOST_PER_CENT_OF_BYTES;
    return report_gate(met,
                       "int8 gets %.2f%% right to float32's %.2f%%, in %.1f%% of the bytes. It may "
                       "lose %g points from %g%% or more, in under %g%%",
                       after, before, share, MOST_POINTS_LOST, LEAST_ACCURACY,
                       MOST_PER_CENT_OF_BYTES);
}

int main(void) {
    Task task = fashion_mnist();
    kn_manual_seed(kn_option_seed());
    KnModule *model = mlp_new(KN_SHAPE(784, 256, 128, 10));
    run_classifier((Classifier){NAME, task, model, .epochs = 6, .batch_size = 128, .lr = 2e-3});
    kn_set_grad_enabled(false);

    KnDataset *train = dataset_of(task.train);
    KnTransforms standard = {.normalize = kn_channel_stats(train)};
    KnDataset *test = kn_transformed(dataset_of(task.test), standard);
    KnTensor *images = kn_fetch(test, kn_arange(test->length), (KnRandom){0}).x;
    Original original = {model, kn_transformed(train, standard)};
    Figures figures = {.count = kn_option_stretch() ? MOST_VERSIONS : CORE_VERSIONS};
    for (int i = 0; i < figures.count; i++)
        measure(&figures, i, original, task, images);
    report(&figures);
    return gate(&figures);
}
