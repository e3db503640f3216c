#include <unistd.h>

#include "runs.h"

// trainer

EXAMPLE(trainer, "a last step with too few batches is still a step") {
    KnTrainerOptions options = probe_options(probe_new(1), 10, 2);
    expect_int(kn_steps_per_epoch(options.loader, 0), 5);
    suspect_number("short-step-dropped", 2);
    expect_int(kn_steps_per_epoch(options.loader, 2), 3);
    given("micro_batches = 2, epochs = 4");
    options.micro_batches = 2;
    options.epochs = 4;
    KnTrainer *trainer = kn_trainer(options);
    expect_int(trainer->total_steps, 12);
    expect_int(trainer->step, 0);
}

EXAMPLE(trainer, "a tensor is found by its pointer") {
    KnTensor *a = scalar(1), *b = scalar(1);
    given("a and b are two tensors with the same value");
    expect_int(kn_find_tensor(KN_TENSORS(a, b, b), b), 1);
    expect_int(kn_find_tensor(KN_TENSORS(a, b), a), 0);
    expect_int(kn_find_tensor(KN_TENSORS(a), kn_alias(a)), -1);
}

EXAMPLE(trainer, "a trainer keeps its parts alive, and copies its path") {
    KnScope scope = kn_scope_open();
    KnTrainerOptions options = probe_options(probe_new(1), 4, 2);
    char path[] = "no-such-folder/run.safetensors";
    options.checkpoint_path = path;
    options.steps = 3;
    hint("parts-not-kept");
    KnTrainer *trainer = kn_scope_return(scope, kn_trainer(options));
    given("then the caller's scope closes, and it writes over its own string");
    path[0] = 'X';
    expect_text(trainer->options.checkpoint_path, "no-such-folder/run.safetensors");
    expect_int(kn_references(trainer->options.model), 1);
    expect_int(kn_references(trainer->options.optimizer), 1);
    expect_int(kn_references(trainer->options.loader), 1);
}

#define expect_refused(change)                                                                     \
    do {                                                                                           \
        KnTrainerOptions options = valid;                                                          \
        (void)(change);                                                                            \
        forget_given();                                                                            \
        given("valid options with steps = 3, and then %s", #change);                               \
        expect_failure(kn_trainer(options), "");                                                   \
    } while (0)

EXAMPLE(trainer, "options that make no sense are refused") {
    KnTrainerOptions valid = probe_options(probe_new(1), 4, 2);
    valid.steps = 3;
    KnLoader *loader_with_no_batches =
        kn_loader(valid.loader->dataset, (KnLoaderOptions){.batch_size = 5, .drop_last = true});
    KnOptimizer *optimizer_with_an_extra_parameter = descent(valid.model, 1);
    kn_add_sgd_group(optimizer_with_an_extra_parameter, KN_TENSORS(scalar(1)), 1,
                     (KnSgdOptions){0});
    expect_refused(options.model = NULL);
    expect_refused(options.optimizer = NULL);
    expect_refused(options.loader = NULL);
    expect_refused(options.loader = loader_with_no_batches);
    expect_refused(options.optimizer = optimizer_with_an_extra_parameter);
    expect_refused(options.optimizer = descent(&probe_new(1)->module, 1));
    expect_refused(options.steps = 0);
    expect_refused(options.epochs = 1);
    expect_refused(options.epochs = -1);
    expect_refused((options.steps = -1, options.epochs = 1));
    expect_refused(options.micro_batches = -1);
    expect_refused(options.checkpoint_every = 5);
    expect_refused((options.checkpoint_path = "run", options.checkpoint_every = -1));
}

SEEDED(trainer, "a run is as long as its steps or its epochs say") {
    int examples = draw_int(1, 12), size = draw_int(1, 4), micro_batches = draw_int(0, 4);
    KnTrainerOptions options = probe_options(probe_new(1), examples, size);
    options.micro_batches = micro_batches;
    int64_t length = draw_int(1, 3);
    *(draw_bool() ? &options.steps : &options.epochs) = length;
    given("micro_batches = %d, steps = %lld, epochs = %lld", micro_batches,
          (long long)options.steps, (long long)options.epochs);
    KnTrainer *trainer = kn_trainer(options);
    expect_int(trainer->options.micro_batches, micro_batches ? micro_batches : 1);
    int per_epoch = 0;
    while (per_epoch * size * trainer->options.micro_batches < examples)
        per_epoch++;
    expect_int(trainer->total_steps, options.steps ? length : length * per_epoch);
    emit_number("total_steps", (double)trainer->total_steps);
}

// advance

EXAMPLE(advance, "steps take the batches in turn, and go on into the next epoch") {
    Probe *probe = probe_new(0);
    KnTrainerOptions options = probe_options(probe, 3, 2);
    options.steps = 1;
    given("x = y = [0, 1, 2], the loss is the MSE, and total_steps = 1");
    KnTrainer *trainer = kn_trainer(options);
    KnStepReport first = kn_advance(trainer);
    expect_number(first.result.loss, 0.5);
    expect_int(first.step, 1);
    expect_bool(first.ends_epoch, false);
    KnStepReport second = kn_advance(trainer);
    expect_int(second.epoch, 0);
    expect_bool(second.ends_epoch, true);
    hint("epoch-boundary");
    KnStepReport third = kn_advance(trainer);
    expect(probe->n_calls == 3, "three steps ran the model %d times", probe->n_calls);
    expect_int(third.epoch, 1);
    expect_int(trainer->step, 3);
}

EXAMPLE(advance, "the first step is number 0 of the schedule") {
    Probe *probe = probe_new(0);
    KnTrainerOptions options = probe_options(probe, 2, 2);
    options.steps = 9;
    options.recipe.schedule.warmup_steps = 4;
    given("warmup_steps = 4, and one step is taken");
    kn_advance(kn_trainer(options));
    suspect_number("step-counted-early", 0.5);
    expect_number(options.optimizer->lr_scale, 0.25);
}

static bool never_called(KnTrainer *trainer, KnStepReport report, void *context) {
    (void)trainer, (void)report, (void)context;
    fail_at((Site){0}, "after_step was called");
}

EXAMPLE(advance, "a step that diverges is counted, and nothing is called back or saved") {
    KnTrainerOptions options = probe_options(probe_new(NAN), 2, 2);
    options.steps = options.checkpoint_every = 1;
    options.checkpoint_path = scratch_path("run.safetensors");
    options.after_step = never_called;
    KnTrainer *trainer = kn_trainer(options);
    expect_bool(kn_advance(trainer).result.diverged, true);
    expect_int(trainer->step, 1);
    expect(access(options.checkpoint_path, F_OK) != 0, "a checkpoint was saved");
}

SEEDED(advance, "each epoch's batches are used once, and no step spans two epochs") {
    if (skip_case(10))
        return;
    int length = draw_int(1, 5), micro_batches = draw_int(1, 3);
    Probe *probe = probe_new(0);
    KnTrainerOptions options = probe_options(probe, length, 1);
    options.steps = 4;
    options.micro_batches = micro_batches;
    KnPosition at = {.epoch = 7, .batch = draw_int(0, length)};
    given("micro_batches = %d, from batch %lld of epoch 7", micro_batches, (long long)at.batch);
    kn_loader_seek(options.loader, at);
    KnTrainer *trainer = kn_trainer(options);
    for (int64_t step = 1, call = 0, before = 0; step <= 4; step++, before = live_bytes()) {
        KnStepReport report = kn_advance(trainer);
        expect(step == 1 || live_bytes() == before, "step %d left something in the caller's scope",
               (int)step);
        at = at.batch == length ? (KnPosition){.epoch = at.epoch + 1} : at;
        for (int i = 0; i < micro_batches && at.batch < length; i++, at.batch++)
            expect(probe->calls[call++].first == (double)at.batch, "step %d did not get batch %d",
                   (int)step, (int)at.batch);
        expect_int(probe->n_calls, call);
        expect_int(report.step, step);
        expect_int(report.epoch, at.epoch);
        expect_bool(report.ends_epoch, at.batch == length);
        expect_int(options.loader->position.epoch, at.epoch);
        expect_int(options.loader->position.batch, at.batch);
    }
    emit("w", probe->w);
}
