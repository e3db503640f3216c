// Yours to write. step.h says what each function must do,
// and `make check MODULE=09` grades them.
#include "step.h"

// Exercise: accumulate

double kn_accumulate_gradients(KnModule *model, KnBatches batches, KnRecipe recipe) {
    kn_todo("kn_accumulate_gradients");
}

// Exercise: step

KnStepResult kn_train_step(KnModule *model, KnOptimizer *optimizer, KnBatches batches,
                           KnRecipe recipe, int64_t step) {
    kn_todo("kn_train_step");
}
