#include <sys/stat.h>
#include <unistd.h>

#include "runs.h"

// What `watch` is to do, and what it saw after each step.
typedef struct {
    int64_t stop_at;   ///< the step after which it stops the run
    int64_t poison_at; ///< the step after which it makes w NaN
    int64_t block_at;  ///< the step after which it puts a folder in the checkpoint's place
    bool draws;        ///< it takes a draw from the default generator
    int n_calls;
    KnStepReport reports[MOST_CALLS];
    int64_t live_bytes[MOST_CALLS];
    int64_t saved_step[MOST_CALLS]; ///< of the checkpoint on disk
} Watcher;

static int64_t step_in(const char *path) {
    KnScope scope = kn_scope_open();
    int64_t step = (int64_t)get(entry(contents_of(path), "step"), 0);
    kn_scope_close(scope);
    return step;
}

static bool watch(KnTrainer *trainer, KnStepReport report, void *context) {
    Watcher *watcher = context;
    const char *path = trainer->options.checkpoint_path;
    int call = watcher->n_calls++;
    expect(call < MOST_CALLS, "the run does not end");
    expect(!watcher->block_at || report.step <= watcher->block_at,
           "kn_fit took step %d, but should have returned false when the save before it failed",
           (int)report.step);
    watcher->reports[call] = report;
    watcher->live_bytes[call] = live_bytes();
    watcher->saved_step[call] = path && !watcher->draws ? step_in(path) : -1;
    kn_scope_alloc(100);
    if (watcher->draws)
        kn_random_reserve(1);
    if (report.step == watcher->poison_at)
        set(kn_get_parameter(trainer->options.model, "w"), 0, NAN);
    if (path && report.step == watcher->block_at)
        expect(unlink(path) == 0 && mkdir(path, 0700) == 0, "the test cannot replace %s", path);
    return report.step != watcher->stop_at;
}

static KnTrainer *watched(KnTrainerOptions options, Watcher *watcher) {
    options.after_step = watch;
    options.context = watcher;
    return kn_trainer(options);
}

// A probe's run, whose checkpoint_path is in the scratch folder.
static KnTrainerOptions saving_run(const char *file, int64_t steps, int64_t every) {
    KnTrainerOptions options = probe_options(probe_new(0), 4, 2);
    given("steps = %lld, checkpoint_every = %lld", (long long)steps, (long long)every);
    options.steps = steps;
    options.checkpoint_path = scratch_path(file);
    options.checkpoint_every = every;
    return options;
}

EXAMPLE(fit, "a run takes its steps, stops when asked, and goes on when called again") {
    KnTrainerOptions options = probe_options(probe_new(0), 4, 2);
    options.epochs = 3;
    given("epochs = 3, and after_step returns false at step 4");
    Watcher watcher = {.stop_at = 4};
    KnTrainer *trainer = watched(options, &watcher);
    expect_success(kn_fit(trainer, fresh_error()));
    expect_int(trainer->step, 4);
    given("then kn_fit is called twice more");
    expect_success(kn_fit(trainer, fresh_error()));
    expect_success(kn_fit(trainer, fresh_error()));
    expect_int(trainer->step, 6);
    expect(watcher.n_calls == 6, "after_step was called %d times, expected 6", watcher.n_calls);
    expect_int(watcher.reports[5].epoch, 2);
    hint("callback-piles-up");
    int64_t bytes_gained_per_epoch = watcher.live_bytes[3] - watcher.live_bytes[1];
    expect_int(bytes_gained_per_epoch, 0);
    hint(NULL);
    given("then a new trainer, with no after_step, is fitted");
    trainer = kn_trainer(options);
    expect_success(kn_fit(trainer, fresh_error()));
    expect_int(trainer->step, 6);
}

EXAMPLE(fit, "a run that is past its end takes no step") {
    KnTrainerOptions options = probe_options(probe_new(0), 4, 2);
    options.steps = 3;
    Watcher watcher = {.stop_at = 6};
    KnTrainer *trainer = watched(options, &watcher);
    trainer->step = 5;
    given("steps = 3, and the trainer is at step 5");
    hint("runs-past-the-end");
    expect_success(kn_fit(trainer, fresh_error()));
    expect_int(trainer->step, 5);
}

EXAMPLE(fit, "it saves at the start, at each multiple of checkpoint_every, and at the end") {
    Watcher watcher = {0};
    KnTrainer *trainer = watched(saving_run("run.safetensors", 3, 2), &watcher);
    hint("when-to-save");
    expect_success(kn_fit(trainer, fresh_error()));
    KnTensor *step_on_disk_during_each_callback = filled(KN_SHAPE(3), KN_INT64, 0);
    for (int i = 0; i < 3; i++)
        set(step_on_disk_during_each_callback, i, (double)watcher.saved_step[i]);
    expect_tensor(step_on_disk_during_each_callback, ints(KN_SHAPE(3), 0, 0, 2));
    int64_t step_on_disk_at_the_end = step_in(trainer->options.checkpoint_path);
    expect_int(step_on_disk_at_the_end, 3);
}

// Puts a checkpoint of this trainer at its path, with `step` in place of its own.
static void plant(const KnTrainer *trainer, int64_t step, const char *version) {
    KnDict *checkpoint = changed(kn_checkpoint_dict(trainer), "step", int_scalar(step));
    file_of("run.safetensors", checkpoint, version);
}

EXAMPLE(fit, "a run that is finished on disk takes no step") {
    Watcher watcher = {0};
    KnTrainer *trainer = watched(saving_run("run.safetensors", 3, 0), &watcher);
    given("the path holds a checkpoint from step 5");
    plant(trainer, 5, "1");
    hint("checkpoint-overwritten");
    expect_success(kn_fit(trainer, fresh_error()));
    expect_int(trainer->step, 5);
    expect(watcher.n_calls == 0, "after_step was called");
}

EXAMPLE(fit, "a trainer that has taken steps does not load the file") {
    KnTrainer *trainer = kn_trainer(saving_run("run.safetensors", 1, 0));
    given("the trainer is at step 1, and the path holds a checkpoint from step 7");
    plant(trainer, 7, "1");
    trainer->step = 1;
    hint("loaded-again");
    expect_success(kn_fit(trainer, fresh_error()));
    expect_int(trainer->step, 1);
}

EXAMPLE(fit, "a file that cannot be loaded stops the run, and is left as it is") {
    KnTrainer *trainer = kn_trainer(saving_run("run.safetensors", 3, 0));
    given("the path holds a checkpoint from step 2 in a newer format");
    plant(trainer, 2, "9001");
    hint("checkpoint-overwritten");
    expect_error(kn_fit(trainer, fresh_error()), "9001");
    expect_int(trainer->step, 0);
    int64_t step_on_disk = step_in(trainer->options.checkpoint_path);
    expect_int(step_on_disk, 2);
}

EXAMPLE(fit, "a save that fails stops the run") {
    KnTrainer *trainer = kn_trainer(saving_run("no-such-folder/run.safetensors", 3, 1));
    given("the path is in a folder that does not exist, so kn_fit should return false at step 0");
    hint("failure-swallowed");
    expect_error_from(kn_fit(trainer, fresh_error()), "run.safetensors");
    expect_int(trainer->step, 0);
    forget_given();
    Watcher watcher = {.block_at = 1};
    trainer = watched(saving_run("run.safetensors", 3, 1), &watcher);
    plant(trainer, 0, "1");
    given("the path cannot be written from step 1 on, so kn_fit should return false there");
    expect_error_from(kn_fit(trainer, fresh_error()), "run.safetensors");
    expect_int(trainer->step, 1);
}

EXAMPLE(fit, "a step that diverges ends the run, and the last good checkpoint stays") {
    Watcher watcher = {.poison_at = 41};
    KnTrainer *trainer = watched(saving_run("run.safetensors", 50, 2), &watcher);
    given("the trainer is at step 40, the file is from step 7, and w becomes NaN after step 41");
    plant(trainer, 7, "1");
    trainer->step = 40;
    hint("divergence-ignored");
    expect_error(kn_fit(trainer, fresh_error()), "diverged");
    expect_mention("42");
    expect(watcher.n_calls == 1, "after_step was called %d times, expected once", watcher.n_calls);
    int64_t step_on_disk = step_in(trainer->options.checkpoint_path);
    expect_int(step_on_disk, 7);
}

EXAMPLE(fit, "with no checkpoint too, the error for a diverged step is from \"fit\"") {
    KnTrainerOptions options = probe_options(probe_new(NAN), 4, 2);
    options.steps = 3;
    KnTrainer *trainer = kn_trainer(options);
    hint("error-without-a-path");
    expect_error(kn_fit(trainer, fresh_error()), "diverged");
    expect_path("fit");
}

TORCH(fit, "training", "a whole run follows PyTorch's loss curve") {
    Watcher watcher = {0};
    KnTrainer *trainer = watched(torch_options(), &watcher);
    expect_success(kn_fit(trainer, fresh_error()));
    KnTensor *losses = filled(KN_SHAPE(6), KN_FLOAT32, 0);
    for (int i = 0; i < 6; i++)
        set(losses, i, watcher.reports[i].result.loss);
    expect_torch(losses, "out");
    expect_torch_parameters(trainer->options.model, false);
}

static KnTrainer *fitted(Setup setup, uint64_t seed, const char *path, int64_t stop_at) {
    kn_manual_seed(seed);
    KnTrainerOptions options = options_for(setup, 4);
    options.checkpoint_path = path;
    Watcher watcher = {.stop_at = stop_at, .draws = true};
    KnTrainer *trainer = watched(options, &watcher);
    expect_success(kn_fit(trainer, fresh_error()));
    return trainer;
}

SEEDED(fit, "a run that is stopped and started again ends with the same bits") {
    if (skip_case(2))
        return;
    Setup setup = draw_setup();
    int stop = draw_int(1, 3);
    given("a run of 4 steps with dropout, shuffling and augmentation stops after %d", stop);
    given("after_step takes a random draw, and the second start has another seed");
    KnDict *uninterrupted = snapshot(fitted(setup, 1, NULL, 0));
    const char *path = scratch_path("run.safetensors");
    fitted(setup, 1, path, stop);
    hint("when-to-save");
    int64_t step_on_disk = step_in(path);
    expect_int(step_on_disk, stop);
    KnDict *the_resumed_run = snapshot(fitted(setup, 2, path, 0));
    expect_dict(the_resumed_run, uninterrupted);
    emit("step", entry(the_resumed_run, "step"));
}
