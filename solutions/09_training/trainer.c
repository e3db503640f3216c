#include "trainer.h"

int64_t kn_steps_per_epoch(const KnLoader *loader, int micro_batches) {
    int64_t per_step = micro_batches ? micro_batches : 1;
    return (kn_loader_length(loader) + per_step - 1) / per_step;
}

int kn_find_tensor(KnTensors list, const KnTensor *t) {
    for (int i = 0; i < list.count; i++)
        if (list.at[i] == t)
            return i;
    return -1;
}

static void check_parts(KnTrainerOptions options) {
    kn_require(options.model && options.optimizer && options.loader, "trainer",
               "it needs a model, an optimizer and a loader");
    kn_require(kn_loader_length(options.loader) > 0, "trainer", "the loader has no batches");
    KnScope scope = kn_scope_open();
    KnTensors parameters = kn_parameters(options.model);
    for (int i = 0; i < options.optimizer->n_slots; i++)
        kn_require(kn_find_tensor(parameters, options.optimizer->slots[i].parameter) >= 0,
                   "trainer", "the optimizer's parameter %d is not one of the model's", i);
    kn_scope_close(scope);
}

static void check_numbers(KnTrainerOptions options) {
    long long steps = options.steps, epochs = options.epochs, every = options.checkpoint_every;
    kn_require((steps > 0 && epochs == 0) || (epochs > 0 && steps == 0), "trainer",
               "got %lld steps and %lld epochs, expected just one of them, above 0", steps, epochs);
    kn_require(options.micro_batches >= 0, "trainer", "micro_batches is %d, expected 1 or more",
               options.micro_batches);
    kn_require(every >= 0, "trainer", "checkpoint_every is %lld, expected 0 or more", every);
    kn_require(every == 0 || options.checkpoint_path, "trainer",
               "checkpoint_every is %lld, but there is no checkpoint_path", every);
}

static void destroy_trainer(void *object) {
    KnTrainerOptions *options = &((KnTrainer *)object)->options;
    kn_release(options->model);
    kn_release(options->optimizer);
    kn_release(options->loader);
    kn_free((char *)options->checkpoint_path);
}

KnTrainer *kn_trainer(KnTrainerOptions options) {
    check_parts(options);
    check_numbers(options);
    kn_retain(options.model);
    kn_retain(options.optimizer);
    kn_retain(options.loader);
    if (options.checkpoint_path)
        options.checkpoint_path = kn_strdup(options.checkpoint_path);
    if (options.micro_batches == 0)
        options.micro_batches = 1;
    KnTrainer *trainer = kn_object_new(sizeof *trainer, destroy_trainer);
    trainer->options = options;
    int64_t per_epoch = kn_steps_per_epoch(options.loader, options.micro_batches);
    trainer->total_steps = options.steps ? options.steps : options.epochs * per_epoch;
    return trainer;
}

static int64_t batches_left(const KnLoader *loader) {
    return kn_loader_length(loader) - loader->position.batch;
}

// At least one batch and at most `wanted`, all from one epoch, in the innermost scope.
static KnBatches next_batches(KnLoader *loader, int wanted) {
    if (batches_left(loader) == 0)
        kn_loader_seek(loader, (KnPosition){.epoch = loader->position.epoch + 1});
    int count = batches_left(loader) < wanted ? (int)batches_left(loader) : wanted;
    KnBatch *batches = kn_scope_alloc(count * sizeof *batches);
    for (int i = 0; i < count; i++)
        kn_next_batch(loader, &batches[i]);
    return (KnBatches){count, batches};
}

KnStepReport kn_advance(KnTrainer *trainer) {
    const KnTrainerOptions *run = &trainer->options;
    KnScope scope = kn_scope_open();
    KnBatches batches = next_batches(run->loader, run->micro_batches);
    KnStepResult result =
        kn_train_step(run->model, run->optimizer, batches, run->recipe, trainer->step);
    kn_scope_close(scope);
    trainer->step++;
    return (KnStepReport){.result = result,
                          .step = trainer->step,
                          .epoch = run->loader->position.epoch,
                          .ends_epoch = batches_left(run->loader) == 0};
}
