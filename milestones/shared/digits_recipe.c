#include "digits_recipe.h"

Task digits_task(uint64_t seed) {
    KnError error;
    KnTable *table = kn_read_csv("datasets/digits.csv", (KnCsvOptions){0}, &error);
    if (!table)
        exit_with(&error);
    int64_t count = table->labels->shape.size[0];
    kn_require_shape("digits", "digits.csv", table->features->shape, KN_SHAPE(count, 64));
    table->features->shape = KN_SHAPE(count, 1, 8, 8);
    return hold_out_a_fifth((Examples){table->features, table->labels, NULL}, table->n_classes,
                            (const char *const *)table->class_names, seed);
}

KnModule *digits_model_new(void) {
    return mlp_new(KN_SHAPE(64, 64, 10));
}

Result train_on_digits(const char *milestone) {
    Task task = digits_task(kn_option_seed());
    kn_manual_seed(kn_option_seed());
    return run_classifier((Classifier){milestone, task, digits_model_new(), .epochs = 30,
                                       .batch_size = 32, .lr = 1e-2});
}
