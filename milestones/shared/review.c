#include "review.h"

#include <stdio.h>
#include <stdlib.h>

#include "display/plot.h"
#include "milestone.h"

enum { IMAGES_SHOWN = 24, ROWS_SHOWN = 5 };

// A wrong guess, and by how much its logit beat the right answer's.
typedef struct {
    int64_t example;
    int guess;
    float margin;
} Miss;

static int most_confident_first(const void *left, const void *right) {
    const Miss *a = left, *b = right;
    if (a->margin != b->margin)
        return a->margin < b->margin ? 1 : -1;
    return a->example < b->example ? -1 : 1;
}

// The best class other than `label`.
static int best_rival(const float *logits, int n_classes, int label) {
    int best = label == 0 ? 1 : 0;
    for (int c = 0; c < n_classes; c++)
        if (c != label && (logits[c] > logits[best] || isnan(logits[c])))
            best = c;
    return best;
}

static void show_images(const char *milestone, Task task, const Miss *misses, int count) {
    const KnArray *x = task.test.x;
    int height = (int)x->shape.size[2], width = (int)x->shape.size[3], area = height * width;
    float *pixels = kn_scope_alloc((size_t)count * area * sizeof *pixels);
    const char *truths[IMAGES_SHOWN], *guesses[IMAGES_SHOWN];
    for (int i = 0; i < count; i++) {
        const char *image = (char *)x->data + misses[i].example * area * kn_dtype_size(x->dtype);
        for (int p = 0; p < area; p++)
            pixels[i * area + p] = (float)kn_load(image + p * kn_dtype_size(x->dtype), x->dtype);
        truths[i] =
            kn_scope_format("is %s", task.class_names[label_of(task.test, misses[i].example)]);
        guesses[i] = kn_scope_format("said %s", task.class_names[misses[i].guess]);
    }
    kn_plot_images((KnImageGrid){"The most confident wrong guesses",
                                 output_path(milestone, "wrong.png"), pixels, count, height, width,
                                 truths, guesses});
}

static void show_rows(Task task, const Miss *misses, int count) {
    puts("\nThe most confident wrong guesses, by row of data:");
    for (int i = 0; i < count; i++)
        printf("  row %lld is %s, but the model said %s\n",
               (long long)task.test.numbers[misses[i].example] + 1,
               task.class_names[label_of(task.test, misses[i].example)],
               task.class_names[misses[i].guess]);
}

static void show_misses(const char *milestone, Task task, Miss *misses, int64_t count) {
    qsort(misses, (size_t)count, sizeof *misses, most_confident_first);
    if (count == 0)
        remove(output_path(milestone, "wrong.png")); // an earlier run's
    else if (task.test.x->shape.ndim == 4)
        show_images(milestone, task, misses, count < IMAGES_SHOWN ? (int)count : IMAGES_SHOWN);
    else
        show_rows(task, misses, count < ROWS_SHOWN ? (int)count : ROWS_SHOWN);
}

double review_guesses(const char *milestone, Task task, const float *logits) {
    int n = task.n_classes;
    int64_t count = count_of(task.test), n_misses = 0;
    float *confusion = kn_scope_alloc((size_t)n * n * sizeof *confusion);
    Miss *misses = kn_scope_alloc(count * sizeof *misses);
    for (int64_t i = 0; i < count; i++) {
        const float *row = logits + i * n;
        int label = label_of(task.test, i), rival = best_rival(row, n, label);
        bool right = row[label] > row[rival];
        confusion[label * n + (right ? label : rival)]++;
        if (!right)
            misses[n_misses++] = (Miss){i, rival, fmaxf(row[rival] - row[label], 0)};
    }
    kn_plot_heat_map((KnHeatMap){"Confusion matrix", output_path(milestone, "confusion.png"),
                                 .x_label = "guess", .y_label = "truth", .values = confusion,
                                 .rows = n, .columns = n, .row_labels = task.class_names,
                                 .column_labels = task.class_names, .numbers = true});
    show_misses(milestone, task, misses, n_misses);
    return 100 * (double)(count - n_misses) / (double)count;
}
