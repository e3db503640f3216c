// A small network learns one column of the user's own CSV file from the others.
#include <stdio.h>

#include "classifier.h"
#include "display/plot.h"

enum { FEWEST_ROWS = 10, HIDDEN = 64, STEPS_WANTED = 1000 };

static KnTable *read_table(void) {
    KnError error;
    const char *path = kn_option("DATA", NULL);
    kn_require(path, "table",
               "name a CSV file: make milestone NAME=table DATA=datasets/digits.csv");
    KnCsvOptions options = {kn_option("LABEL", NULL), kn_option("IGNORE", NULL),
                            kn_option("TEXT", NULL), kn_option("DECIMAL", NULL),
                            kn_option("HEADER", NULL)};
    KnTable *table = kn_read_csv(path, options, &error);
    if (table && table->labels->shape.size[0] >= FEWEST_ROWS)
        return table;
    if (table)
        kn_file_error(&error, path,
                      "has %lld rows; it takes %d to train on some and test on others",
                      (long long)table->labels->shape.size[0], FEWEST_ROWS);
    exit_with(&error);
}

// The accuracy of always giving the answer that is most common in the training set.
static double majority_baseline(Task task) {
    int64_t *counts = kn_scope_alloc(task.n_classes * sizeof *counts), right = 0;
    for (int64_t i = 0; i < count_of(task.train); i++)
        counts[label_of(task.train, i)]++;
    int majority = 0;
    for (int c = 0; c < task.n_classes; c++)
        majority = counts[c] > counts[majority] ? c : majority;
    for (int64_t i = 0; i < count_of(task.test); i++)
        right += label_of(task.test, i) == majority;
    return 100 * (double)right / (double)count_of(task.test);
}

// About the same number of steps for any table: a small one is seen often, a large one in large
// batches.
static Classifier plan_for(Task task, int n_features) {
    int64_t rows = count_of(task.train), batch_size = rows < 20000 ? 32 : 256;
    double epochs = (double)(STEPS_WANTED * batch_size) / (double)rows;
    KnModule *model = mlp_new(KN_SHAPE(n_features, HIDDEN, HIDDEN, task.n_classes));
    return (Classifier){"table",
                        task,
                        model,
                        .epochs = (int64_t)fmin(fmax(epochs, 5), 100),
                        .batch_size = batch_size,
                        .lr = 3e-3};
}

int main(void) {
    KnTable *table = read_table();
    printf("%sPredicting \"%s\" from %d features; LABEL= chooses another column.\n", table->notes,
           table->label_name, table->n_features);
    if (table->n_missing)
        printf("%lld missing cells count as their column's mean in the training rows.\n",
               (long long)table->n_missing);
    Task task = hold_out_a_fifth((Examples){table->features, table->labels, NULL}, table->n_classes,
                                 (const char *const *)table->class_names, kn_option_seed());
    kn_manual_seed(kn_option_seed());
    Result result = run_classifier(plan_for(task, table->n_features));
    double scores[] = {result.accuracy, majority_baseline(task)};
    kn_plot_bars((KnBarPlot){"Test accuracy", output_path("table", "baseline.png"), "%",
                             (const char *[]){"the model", "the majority class"}, scores, 2});
    if (scores[0] <= scores[1])
        puts(
            "\nThe model is no better than always giving the most common answer. Either the other\n"
            "columns say little about this one, or there are too few rows.");
    return report_gate(result.memory_is_flat, "trained, %.1f%% right beside a baseline of %.1f%%%s",
                       scores[0], scores[1], result.memory_is_flat ? "" : "; but memory grew");
}
