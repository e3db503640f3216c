// A 64-64-10 network reads 8×8 handwritten digits.
#include "classifier.h"

int main(void) {
    KnError error;
    KnTable *table = kn_read_csv("datasets/digits.csv", (KnCsvOptions){0}, &error);
    if (!table)
        exit_with(&error);
    int64_t count = table->labels->shape.size[0];
    kn_require_shape("digits", "digits.csv", table->features->shape, KN_SHAPE(count, 64));
    table->features->shape = KN_SHAPE(count, 1, 8, 8);
    Task task = hold_out_a_fifth((Examples){table->features, table->labels, NULL}, table->n_classes,
                                 (const char *const *)table->class_names, kn_option_seed());
    kn_manual_seed(kn_option_seed());
    Result result = run_classifier((Classifier){"digits", task, mlp_new(KN_SHAPE(64, 64, 10)),
                                                .epochs = 30, .batch_size = 32, .lr = 1e-2});
    return gate_on_accuracy(result, 95);
}
