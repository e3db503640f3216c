// Yours to write. replicas.h says what each function must do,
// and `make check MODULE=09` grades them.
#include "replicas.h"

// Exercise: average_gradients

double kn_average_gradients(const KnWorld *world, KnTensors parameters, double loss, double share) {
    kn_todo("kn_average_gradients");
}

// Exercise: parallel_step

double kn_accumulate_parallel(KnModule *model, KnBatches batches, KnRecipe recipe) {
    kn_todo("kn_accumulate_parallel");
}

// Exercise: parallel_fit

void kn_sync_trainer(KnTrainer *trainer, const KnWorld *world) {
    kn_todo("kn_sync_trainer");
}

bool kn_fit_parallel(KnTrainer *trainer, const KnWorld *world, KnError *error) {
    kn_todo("kn_fit_parallel");
}
