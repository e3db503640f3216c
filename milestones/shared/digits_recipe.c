#include "digits_recipe.h"

Result train_on_digits(const char *milestone) {
    KnError error;
    KnTable *table = kn_read_csv("datasets/digits.csv", (KnCsvOptions){0}, &error);
    if (!table)
        exit_with(&error);
    int64_t count = table->labels->shape.size[0];
    kn_require_shape(milestone, "digits.csv", table->features->shape, KN_SHAPE(count, 64));
    table->features->shape = KN_SHAPE(count, 1, 8, 8);
    Task task = hold_out_a_fifth((Examples){table->features, table->labels, NULL}, table->n_classes,
                                 (const char *const *)table->class_names, kn_option_seed());
    kn_manual_seed(kn_option_seed());
    return run_classifier((Classifier){milestone, task, mlp_new(KN_SHAPE(64, 64, 10)), .epochs = 30,
                                       .batch_size = 32, .lr = 1e-2});
}
