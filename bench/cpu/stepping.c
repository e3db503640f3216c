#include "stepping.h"

void prepare_steps(Training *self, const json_t *work) {
    (void)work;
    self->device = kn_scope_alloc(sizeof(KnStepResult));
}

void take_step(void *training) {
    Training *self = training;
    KnBatch batch = self->batches[self->steps % BATCHES];
    KnRecipe recipe = {.loss = kn_cross_entropy};
    KnStepResult *result = self->device;
    *result = kn_train_step(self->model, self->optimizer, KN_BATCHES(batch), recipe, self->steps++);
    kn_require(!result->diverged, "bench", "the loss is %g, so the update was skipped",
               result->loss);
}

double latest_loss(const Training *self) {
    return ((const KnStepResult *)self->device)->loss;
}

Subject without_host(Subject subject) {
    return subject;
}

void wait_for_device(void) {
}
