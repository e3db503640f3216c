#include "runs.h"

static KnTrainer *trainer_after(Setup setup, int steps) {
    KnTrainer *trainer = kn_trainer(options_for(setup, 9));
    for (int i = 0; i < steps; i++)
        kn_advance(trainer);
    return trainer;
}

static const char *checkpoint_of(const KnTrainer *trainer) {
    return file_of("run.safetensors", kn_checkpoint_dict(trainer), "1");
}

// settings

#define expect_setting(name, want) check_setting(SITE("kn_run_settings"), settings, name, want)

static void check_setting(Site site, const KnDict *settings, const char *name, KnTensor *want) {
    check_dict(site, dict_of(name, entry(settings, name)), dict_of(name, want));
    expect(entry(settings, name)->device == KN_CPU, "'%s' is not on the CPU", name);
}

EXAMPLE(settings, "a plain run has these settings and no others") {
    KnTrainerOptions options = probe_options(probe_new(1), 10, 4);
    options.steps = 5;
    given("plain SGD with lr = 0.001, and no other option");
    KnTrainer *trainer = kn_trainer(options);
    KnDict *settings = only_result(kn_run_settings(trainer));
    KnTensor *zero = int_scalar(0), *none = real_scalar(0);
    KnDict *want = dict_of("batch_size", int_scalar(4), "shuffle", zero, "drop_last", zero, //
                           "seed", zero, "dataset_length", int_scalar(10),                  //
                           "micro_batches", int_scalar(1), "max_grad_norm", none,           //
                           "schedule.warmup_steps", zero, "schedule.total_steps", zero,     //
                           "schedule.min_factor", none, "slot.0.group", zero,               //
                           "slot.0.parameter", zero, "group.0.lr", real_scalar(1e-3),       //
                           "group.0.momentum", none, "group.0.weight_decay", none,          //
                           "group.0.nesterov", zero);
    expect_dict(settings, want);
}

EXAMPLE(settings, "a seed keeps all its 64 bits") {
    Setup setup = usual_setup();
    setup.loader.seed = (1ULL << 53) + 1;
    given("the loader's seed is 2^53 + 1");
    hint("through-a-double");
    KnDict *settings = kn_run_settings(trainer_after(setup, 0));
    expect_setting("seed", int_scalar((1LL << 53) + 1));
}

static void keep_nothing(KnDict *state, const KnTensor *parameter, const void *options) {
    (void)state, (void)parameter, (void)options;
}

static void stand_still(KnUpdate update) {
    (void)update;
}

EXAMPLE(settings, "a method of the user's own has only its learning rate") {
    Probe *probe = probe_new(1);
    KnTrainerOptions options = probe_options(probe, 2, 2);
    options.steps = 1;
    options.optimizer = kn_optimizer_new();
    kn_add_param_group(options.optimizer, KN_TENSORS(probe->w), 2,
                       (KnMethod){keep_nothing, stand_still}, (KnArgs){0});
    KnDict *settings = kn_run_settings(kn_trainer(options));
    expect_setting("group.0.lr", real_scalar(2));
    expect(settings->count == 13, "expected 13 settings, got: %s", names_of(settings));
}

SEEDED(settings, "each setting comes from its own place") {
    if (skip_case(4))
        return;
    Setup setup = draw_setup();
    setup.loader.shuffle = !setup.loader.drop_last;
    setup.adam = (KnAdamOptions){0.8, 0.9, 1e-7, 0.3, case_number() % 2 == 0};
    setup.sgd = (KnSgdOptions){0.6, 0.2, case_number() % 2 == 1};
    given("group 0 is Adam on parameters 0 and 2, group 1 is SGD on 1 and 3; one step is done");
    KnDict *settings = kn_run_settings(trainer_after(setup, 1));
    expect_setting("batch_size", int_scalar(setup.loader.batch_size));
    expect_setting("shuffle", int_scalar(setup.loader.shuffle));
    expect_setting("drop_last", int_scalar(setup.loader.drop_last));
    expect_setting("seed", int_scalar((int64_t)setup.loader.seed));
    expect_setting("dataset_length", int_scalar(setup.examples));
    expect_setting("micro_batches", int_scalar(setup.micro_batches));
    expect_setting("max_grad_norm", real_scalar(1));
    expect_setting("schedule.warmup_steps", int_scalar(2));
    expect_setting("schedule.total_steps", int_scalar(9));
    expect_setting("schedule.min_factor", real_scalar(0.25));
    expect_setting("slot.1.parameter", int_scalar(2));
    expect_setting("slot.2.parameter", int_scalar(1));
    expect_setting("slot.3.group", int_scalar(1));
    expect_setting("group.0.lr", real_scalar(setup.lr));
    expect_setting("group.0.beta1", real_scalar(0.8));
    expect_setting("group.0.beta2", real_scalar(0.9));
    expect_setting("group.0.eps", real_scalar(1e-7));
    expect_setting("group.0.weight_decay", real_scalar(0.3));
    expect_setting("group.0.decoupled_weight_decay", int_scalar(setup.adam.decoupled_weight_decay));
    expect_setting("group.1.lr", real_scalar(0.25));
    expect_setting("group.1.momentum", real_scalar(0.6));
    expect_setting("group.1.weight_decay", real_scalar(0.2));
    expect_setting("group.1.nesterov", int_scalar(setup.sgd.nesterov));
    expect_int(settings->count, 28);
    emit("batch_size", entry(settings, "batch_size"));
}

// checkpoint

static KnDict *expected_checkpoint(const KnTrainer *trainer) {
    KnDict *all = snapshot(trainer), *settings = kn_run_settings(trainer);
    for (int i = 0; i < settings->count; i++)
        kn_dict_set(all, kn_scope_format("settings.%s", settings->entries[i].name),
                    settings->entries[i].value);
    return all;
}

EXAMPLE(checkpoint, "a checkpoint holds the model, the optimizer, the step and both positions") {
    given("a run of 4 batches an epoch, after 6 steps");
    KnTrainer *trainer = trainer_after(usual_setup(), 6);
    given("the default generator has the seed 2^64 - 3 and the offset 2^53 + 1");
    kn_set_rng_state((KnRandom){UINT64_MAX - 2, (1ULL << 53) + 1});
    KnDict *want = expected_checkpoint(trainer);
    KnDict *checkpoint = only_result(kn_checkpoint_dict(trainer));
    expect_dict(checkpoint, want);
    expect(entry(checkpoint, "model.1.bias") == kn_get_parameter(trainer->options.model, "1.bias"),
           "the dict should hold the model's own tensors");
}

EXAMPLE(checkpoint, "the file has that dict and the format's version, and the run is undisturbed") {
    KnTrainer *trainer = trainer_after(usual_setup(), 1);
    KnDict *want = expected_checkpoint(trainer);
    const char *path = scratch_path("run.safetensors");
    int64_t before = live_bytes();
    expect_success(kn_save_checkpoint(trainer, path, fresh_error()));
    expect(live_bytes() == before, "something was left in the caller's scope");
    expect_dict(contents_of(path), want);
    expect_dict(kn_checkpoint_dict(trainer), want);
    const KnSafetensors *file = kn_safetensors_open(path, fresh_error());
    expect_text(kn_safetensors_metadata(file, "kindling.checkpoint"), "1");
    const char *in_no_folder = scratch_path("no-such-folder/run.safetensors");
    hint("failure-swallowed");
    expect_error_from(kn_save_checkpoint(trainer, in_no_folder, fresh_error()), "run.safetensors");
}

TORCH(checkpoint, "version-1", "the layout is that of a version 1 file written from Python") {
    KnTrainer *trainer = kn_trainer(torch_options());
    KnDict *stored = contents_of(VERSION_1_FILE);
    expect_success(kn_check_state(kn_checkpoint_dict(trainer), stored, "the file", fresh_error()));
}

SEEDED(checkpoint, "the dict follows the run") {
    if (skip_case(4))
        return;
    Setup setup = draw_setup();
    int steps = draw_int(0, 3);
    given("after %d steps", steps);
    KnTrainer *trainer = trainer_after(setup, steps);
    KnDict *checkpoint = kn_checkpoint_dict(trainer);
    expect_dict(checkpoint, expected_checkpoint(trainer));
    emit("data.batch", entry(checkpoint, "data.batch"));
}

// resume

EXAMPLE(resume, "loading puts back all that the run had changed") {
    given("the checkpoint is from step 6, with 4 batches an epoch, and is loaded into a new run");
    KnTrainer *first = trainer_after(usual_setup(), 6);
    kn_set_rng_state((KnRandom){UINT64_MAX - 2, (1ULL << 53) + 1});
    KnDict *saved = snapshot(first);
    const char *path = checkpoint_of(first);
    kn_manual_seed(1);
    KnTrainer *second = kn_trainer(options_for(usual_setup(), 2));
    kn_optimizer_state(second->options.optimizer);
    int64_t before = live_bytes();
    expect_success(kn_load_checkpoint(second, path, fresh_error()));
    expect(live_bytes() == before, "something was left in the caller's scope");
    hint("something-forgotten");
    KnDict *the_resumed_run = snapshot(second);
    expect_dict(the_resumed_run, saved);
}

// A new trainer, and a checkpoint that would change every part of it.
typedef struct {
    KnTrainer *trainer;
    KnDict *checkpoint, *before;
} Attempt;

static Attempt attempt_on(Setup setup, KnDict *checkpoint) {
    KnTrainer *trainer = trainer_after(setup, 0);
    return (Attempt){trainer, checkpoint, snapshot(trainer)};
}

static KnDict *usual_checkpoint(void) {
    return kn_checkpoint_dict(trainer_after(usual_setup(), 1));
}

static void expect_refused(Attempt attempt, const char *version, const char *mention) {
    const char *path = file_of("run.safetensors", attempt.checkpoint, version);
    KnTrainer *trainer = attempt.trainer;
    int64_t before = live_bytes();
    expect_error(kn_load_checkpoint(trainer, path, fresh_error()), mention);
    expect(live_bytes() == before, "something was left in the caller's scope");
    expect_path("run.safetensors");
    hint("checked-too-late");
    KnDict *the_run_after_the_error = snapshot(trainer);
    expect_dict(the_run_after_the_error, attempt.before);
    hint(NULL);
}

EXAMPLE(resume, "a file of another version, or of none, is refused") {
    Attempt attempt = attempt_on(usual_setup(), usual_checkpoint());
    given("the file's version is \"9001\"");
    hint("version-ignored");
    expect_refused(attempt, "9001", "9001");
    forget_given();
    given("the file's version is \"10\"");
    hint("version-cut-short");
    expect_refused(attempt, "10", "10");
    forget_given();
    given("the file has no version");
    hint("version-ignored");
    expect_refused(attempt, NULL, "");
    forget_given();
    const char *truncated = cut_short(file_of("short.safetensors", attempt.checkpoint, "1"));
    hint("bad-file");
    expect_error_from(kn_load_checkpoint(attempt.trainer, truncated, fresh_error()),
                      "short.safetensors");
}

#define expect_mismatch(change, mention)                                                           \
    do {                                                                                           \
        Setup setup = usual_setup();                                                               \
        (void)(change);                                                                            \
        forget_given();                                                                            \
        given("this run differs from the file's: %s", &#change[strlen("setup.")]);                 \
        hint("settings-ignored");                                                                  \
        expect_refused(attempt_on(setup, checkpoint), "1", mention);                               \
    } while (0)

EXAMPLE(resume, "a checkpoint from a different run is refused by name") {
    KnDict *checkpoint = usual_checkpoint();
    expect_mismatch(setup.recipe.schedule.total_steps = 7777, "schedule.total_steps");
    hint("values-not-shown");
    expect_mention("7777");
    expect_mismatch(setup.lr = 0.375, "group.0.lr");
    hint("values-not-shown");
    expect_real_mention(0.375);
    expect_real_mention(0.125);
    expect_mismatch(setup.adam.eps = 1e-9, "group.0.eps");
    hint("values-look-alike");
    expect_real_mention(1e-8);
    expect_real_mention(1e-9);
    expect_mismatch(setup.lr = nextafter(0.125, 1), "group.0.lr");
    hint("values-look-alike");
    expect_real_mention(nextafter(0.125, 1));
    expect_mismatch(setup.loader.batch_size = 3, "batch_size");
    expect_mismatch(setup.swapped = true, ".parameter");
    expect_mismatch(setup.all_sgd = true, "");
    expect_mismatch(setup.hidden = 5, "");
}

static void expect_damage_refused(Attempt attempt, const char *name, KnTensor *t) {
    forget_given();
    given("an epoch has 4 batches");
    given("the file's '%s' is %s", name, t ? kn_scope_format("%g", get(t, 0)) : "missing");
    attempt.checkpoint = changed(attempt.checkpoint, name, t);
    hint("file-trusted");
    expect_refused(attempt, "1", name);
}

EXAMPLE(resume, "a checkpoint that cannot be right is an error, and not the end of the program") {
    Attempt attempt = attempt_on(usual_setup(), usual_checkpoint());
    expect_damage_refused(attempt, "data.batch", int_scalar(5));
    expect_damage_refused(attempt, "data.batch", int_scalar(-1));
    expect_damage_refused(attempt, "data.epoch", int_scalar(-1));
    expect_damage_refused(attempt, "step", int_scalar(-1));
    expect_damage_refused(attempt, "step", NULL);
    expect_damage_refused(attempt, "settings.seed", NULL);
}

EXAMPLE(resume, "the end of an epoch is a valid position, and a seed is compared to its last bit") {
    Setup setup = usual_setup();
    setup.loader.seed = 1ULL << 60;
    KnTrainer *trainer = trainer_after(setup, 0);
    given("an epoch has 4 batches, and the file's data.batch is 4");
    KnDict *checkpoint = changed(kn_checkpoint_dict(trainer), "data.batch", int_scalar(4));
    const char *path = file_of("run.safetensors", checkpoint, "1");
    expect_success(kn_load_checkpoint(trainer, path, fresh_error()));
    given("then the file's seed is 2^60 + 1, and the loader's is 2^60");
    checkpoint = changed(checkpoint, "settings.seed", int_scalar((1LL << 60) + 1));
    path = file_of("run.safetensors", checkpoint, "1");
    hint("through-a-double");
    expect_error(kn_load_checkpoint(trainer, path, fresh_error()), "seed");
    hint("values-look-alike");
    expect_mention("1152921504606846976");
    expect_mention("1152921504606846977");
}

EXAMPLE(resume, "the weights alone load from a checkpoint, or from a plain state dict") {
    Probe *probe = probe_new(1);
    KnModule *model = &probe->module;
    KnDict *run = dict_of("model.w", scalar(2), "optimizer.0.m", kn_zeros(KN_SHAPE(1 << 16)));
    const char *checkpoint = file_of("run.safetensors", run, "1");
    const char *plain = file_of("plain.safetensors", dict_of("w", scalar(3)), NULL);
    const char *newer = file_of("newer.safetensors", dict_of("model.w", scalar(4)), "1.9001");
    const char *foreign = file_of("foreign.safetensors", dict_of("model.v", scalar(4)), "1");
    const char *missing = scratch_path("missing.safetensors");
    int64_t before = live_bytes(), allocated = allocated_bytes();
    hint("weights-alone");
    expect_success(kn_load_weights(model, checkpoint, fresh_error()));
    expect(allocated_bytes() - allocated < 1 << 17, "the optimizer's state was read too");
    expect_number(get(probe->w, 0), 2);
    expect_success(kn_load_weights(model, plain, fresh_error()));
    hint("weights-version");
    expect_error(kn_load_weights(model, newer, fresh_error()), "1.9001");
    hint("weights-alone");
    expect_error_from(kn_load_weights(model, foreign, fresh_error()), "foreign.safetensors");
    expect_error_from(kn_load_weights(model, missing, fresh_error()), "missing.safetensors");
    expect_number(get(probe->w, 0), 3);
    expect(live_bytes() == before, "something was left in the caller's scope");
}

TORCH(resume, "version-1", "a version 1 file from step 3 continues along PyTorch's loss curve") {
    KnTrainer *trainer = kn_trainer(torch_options());
    expect_success(kn_load_checkpoint(trainer, VERSION_1_FILE, fresh_error()));
    expect_int((int64_t)kn_get_rng_state().seed, -3);
    expect_int((int64_t)kn_get_rng_state().offset, (1LL << 53) + 1);
    KnTensor *losses = filled(KN_SHAPE(3), KN_FLOAT32, 0);
    for (int i = 0; i < 3; i++)
        set(losses, i, kn_advance(trainer).result.loss);
    expect_torch(losses, "out");
    expect_torch_parameters(trainer->options.model, false);
}

SEEDED(resume, "with dropout, shuffling and augmentation, a resumed run has the same bits") {
    if (skip_case(4))
        return;
    Setup setup = draw_setup();
    int stop = draw_int(0, 3), used = draw_int(0, 1);
    given("a run of 5 steps is saved after %d, and loaded into one that has done %d", stop, used);
    KnTrainer *whole = trainer_after(setup, stop);
    const char *path = checkpoint_of(whole);
    for (int i = stop; i < 5; i++)
        kn_advance(whole);
    KnDict *uninterrupted = snapshot(whole);
    kn_manual_seed(1);
    use_device(draw_bool() ? KN_CPU : KN_GUARDED);
    KnTrainer *trainer = trainer_after(setup, used);
    expect_success(kn_load_checkpoint(trainer, path, fresh_error()));
    for (int i = stop; i < 5; i++)
        kn_advance(trainer);
    hint("something-forgotten");
    KnDict *the_resumed_run = snapshot(trainer);
    expect_dict(the_resumed_run, uninterrupted);
    emit("data.epoch", entry(the_resumed_run, "data.epoch"));
}
