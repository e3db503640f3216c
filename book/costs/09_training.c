#include <stdio.h>

#include "costs.h"
#include "training.h"

enum { BATCH = 1024 };

static KnModule *mlp(void) {
    return kn_sequential_new(KN_MODULES(kn_linear_new(784, 256, true), kn_activation_new(kn_relu),
                                        kn_linear_new(256, 128, true), kn_activation_new(kn_relu),
                                        kn_linear_new(128, 10, true)));
}

static KnTrainer *trainer_for(KnModule *model, KnDataset *data, int micro_batches) {
    KnLoaderOptions loading = {.batch_size = BATCH / micro_batches};
    return kn_trainer(
        (KnTrainerOptions){.model = model,
                           .optimizer = kn_adamw(kn_parameters(model), 1e-5, KN_ADAMW_DEFAULTS),
                           .loader = kn_loader(data, loading),
                           .recipe = {.loss = kn_cross_entropy},
                           .steps = 1,
                           .micro_batches = micro_batches});
}

// Gradients from one step would otherwise count as memory that the next had from the start.
static void step(KnTrainer *trainer) {
    kn_advance(trainer);
    kn_zero_grad(trainer->options.optimizer);
}

static void measure_files(KnTrainer *trainer) {
    const char *path = "build/costs.safetensors";
    KnModule *model = trainer->options.model;
    KnError error;
    MEASURE("save a checkpoint",
            kn_require(kn_save_checkpoint(trainer, path, &error), "costs", "%s", error.message));
    MEASURE("load it",
            kn_require(kn_load_checkpoint(trainer, path, &error), "costs", "%s", error.message));
    MEASURE("load only its weights",
            kn_require(kn_load_weights(model, path, &error), "costs", "%s", error.message));
    remove(path);
}

int main(void) {
    KnTensor *labels = kn_argmax(kn_rand(KN_SHAPE(BATCH, 10)), 1, false);
    KnDataset *data = kn_tensor_dataset(kn_rand(KN_SHAPE(BATCH, 784)), labels);
    KnModule *model = mlp();
    KnTrainer *whole = trainer_for(model, data, 1), *pieces = trainer_for(model, data, 8);
    step(whole);
    step(pieces);
    MEASURE("a step on one batch of 1,024", step(whole));
    MEASURE("a step on 8 batches of 128", step(pieces));
    MEASURE("evaluate 8 batches of 128",
            kn_evaluate(model, pieces->options.loader, (KnEvalOptions){.loss = kn_cross_entropy}));
    measure_files(whole);
}
