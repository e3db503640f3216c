#include "checkpoint.h"

#include <stdlib.h>

// Not kn_full and kn_item: they pass through a double, which holds only 53 of the 64 bits.
static void set_int(KnDict *dict, const char *name, int64_t value) {
    kn_dict_set(dict, name, kn_tensor(&value, KN_SCALAR, KN_INT64));
}

static int64_t get_int(const KnDict *dict, const char *name) {
    return *(const int64_t *)kn_data(kn_dict_get(dict, name));
}

static void set_real(KnDict *dict, const char *name, double value) {
    kn_dict_set(dict, name, kn_tensor(&value, KN_SCALAR, KN_FLOAT64));
}

static void set_all(KnDict *dict, const char *prefix, const KnDict *part) {
    for (int i = 0; i < part->count; i++)
        kn_dict_set(dict, kn_scope_format("%s%s", prefix, part->entries[i].name),
                    part->entries[i].value);
}

static KnDict *group_settings(const KnGroup *group) {
    KnDict *settings = kn_dict_new();
    set_real(settings, "lr", group->lr);
    if (group->method.update == kn_sgd_update) {
        const KnSgdOptions *sgd = group->options;
        set_real(settings, "momentum", sgd->momentum);
        set_real(settings, "weight_decay", sgd->weight_decay);
        set_int(settings, "nesterov", sgd->nesterov);
    } else if (group->method.update == kn_adam_update) {
        const KnAdamOptions *adam = group->options;
        set_real(settings, "beta1", adam->beta1);
        set_real(settings, "beta2", adam->beta2);
        set_real(settings, "eps", adam->eps);
        set_real(settings, "weight_decay", adam->weight_decay);
        set_int(settings, "decoupled_weight_decay", adam->decoupled_weight_decay);
    }
    return settings;
}

// The optimizer's state goes by slot numbers, so what each number stands for must be kept too.
static void set_optimizer(KnDict *settings, const KnOptimizer *optimizer, KnTensors parameters) {
    for (int s = 0; s < optimizer->n_slots; s++) {
        KnSlot slot = optimizer->slots[s];
        set_int(settings, kn_scope_format("slot.%d.parameter", s),
                kn_find_tensor(parameters, slot.parameter));
        set_int(settings, kn_scope_format("slot.%d.group", s), slot.group);
    }
    for (int g = 0; g < optimizer->n_groups; g++)
        set_all(settings, kn_scope_format("group.%d.", g), group_settings(&optimizer->groups[g]));
}

KnDict *kn_run_settings(const KnTrainer *trainer) {
    const KnTrainerOptions *run = &trainer->options;
    KnScope scope = kn_scope_open();
    KnDict *settings = kn_dict_new();
    set_int(settings, "batch_size", run->loader->options.batch_size);
    set_int(settings, "shuffle", run->loader->options.shuffle);
    set_int(settings, "drop_last", run->loader->options.drop_last);
    set_int(settings, "seed", (int64_t)run->loader->options.seed);
    set_int(settings, "dataset_length", run->loader->dataset->length);
    set_int(settings, "micro_batches", run->micro_batches);
    set_real(settings, "max_grad_norm", run->recipe.max_grad_norm);
    set_int(settings, "schedule.warmup_steps", run->recipe.schedule.warmup_steps);
    set_int(settings, "schedule.total_steps", run->recipe.schedule.total_steps);
    set_real(settings, "schedule.min_factor", run->recipe.schedule.min_factor);
    set_optimizer(settings, run->optimizer, kn_parameters(run->model));
    return kn_scope_return(scope, settings);
}

KnDict *kn_checkpoint_dict(const KnTrainer *trainer) {
    const KnTrainerOptions *run = &trainer->options;
    KnScope scope = kn_scope_open();
    KnDict *all = kn_dict_new();
    set_all(all, "model.", kn_state_dict(run->model));
    set_all(all, "optimizer.", kn_optimizer_state(run->optimizer));
    set_all(all, "settings.", kn_run_settings(trainer));
    set_int(all, "step", trainer->step);
    set_int(all, "data.epoch", run->loader->position.epoch);
    set_int(all, "data.batch", run->loader->position.batch);
    set_int(all, "rng.seed", (int64_t)kn_get_rng_state().seed);
    set_int(all, "rng.offset", (int64_t)kn_get_rng_state().offset);
    return kn_scope_return(scope, all);
}

bool kn_save_checkpoint(const KnTrainer *trainer, const char *path, KnError *error) {
    KnScope scope = kn_scope_open();
    KnMetadata version = {KN_CHECKPOINT_KEY, KN_CHECKPOINT_VERSION};
    bool saved = kn_save_file(kn_checkpoint_dict(trainer), path, &version, 1, error);
    kn_scope_close(scope);
    return saved;
}

static bool check_version(const KnSafetensors *file, const char *path, KnError *error) {
    const char *version = kn_safetensors_metadata(file, KN_CHECKPOINT_KEY);
    if (!version)
        return kn_file_error(error, path, "is not a checkpoint: it has no format version");
    if (strcmp(version, KN_CHECKPOINT_VERSION) != 0)
        return kn_file_error(error, path,
                             "has checkpoint format version %s, but this release reads version %s",
                             version, KN_CHECKPOINT_VERSION);
    return true;
}

// Two values that differ must look different. 17 digits always do, but turn 0.1 into
// 0.10000000000000001, so they are used only where 15 are too few.
static const char *setting_text(const KnTensor *t) {
    if (t->dtype == KN_INT64)
        return kn_scope_format("%lld", (long long)*(const int64_t *)kn_data(t));
    double value = kn_item(t);
    const char *brief = kn_scope_format("%.15g", value);
    return strtod(brief, NULL) == value ? brief : kn_scope_format("%.17g", value);
}

static bool check_settings(const KnTrainer *trainer, const KnDict *saved, const char *path,
                           KnError *error) {
    const KnDict *settings = kn_run_settings(trainer);
    for (int i = 0; i < settings->count; i++) {
        const char *name = settings->entries[i].name;
        const KnTensor *now = settings->entries[i].value;
        const KnTensor *then = kn_dict_get(saved, kn_scope_format("settings.%s", name));
        if (!kn_same_bits(then, now))
            return kn_file_error(error, path, "is from a run with %s = %s, but this one has %s",
                                 name, setting_text(then), setting_text(now));
    }
    return true;
}

static bool check_range(const KnDict *saved, const char *name, long long most, const char *path,
                        KnError *error) {
    long long value = get_int(saved, name);
    return (value >= 0 && value <= most) ||
           kn_file_error(error, path, "'%s' is %lld, expected 0 to %lld", name, value, most);
}

// Every check comes before the first change.
static bool restore(KnTrainer *trainer, const KnDict *saved, const char *path, KnError *error) {
    KnLoader *loader = trainer->options.loader;
    const KnDict *own = kn_checkpoint_dict(trainer);
    if (!kn_check_state(own, saved, path, error) || !check_settings(trainer, saved, path, error) ||
        !check_range(saved, "step", INT64_MAX, path, error) ||
        !check_range(saved, "data.epoch", INT64_MAX, path, error) ||
        !check_range(saved, "data.batch", kn_loader_length(loader), path, error) ||
        !kn_restore_state(own, saved, path, error))
        return false;
    trainer->step = get_int(saved, "step");
    kn_loader_seek(loader, (KnPosition){.epoch = get_int(saved, "data.epoch"),
                                        .batch = get_int(saved, "data.batch")});
    kn_set_rng_state((KnRandom){.seed = (uint64_t)get_int(saved, "rng.seed"),
                                .offset = (uint64_t)get_int(saved, "rng.offset")});
    return true;
}

bool kn_load_checkpoint(KnTrainer *trainer, const char *path, KnError *error) {
    KnScope scope = kn_scope_open();
    const KnSafetensors *file = kn_safetensors_open(path, error);
    bool readable = file && check_version(file, path, error);
    const KnDict *saved = readable ? kn_read_tensors(file, "", error) : NULL;
    bool loaded = saved && restore(trainer, saved, path, error);
    kn_scope_close(scope);
    return loaded;
}

static KnDict *read_weights(const KnSafetensors *file, const char *path, KnError *error) {
    if (!kn_safetensors_metadata(file, KN_CHECKPOINT_KEY))
        return kn_read_tensors(file, "", error);
    return check_version(file, path, error) ? kn_read_tensors(file, "model.", error) : NULL;
}

bool kn_load_weights(KnModule *model, const char *path, KnError *error) {
    KnScope scope = kn_scope_open();
    const KnSafetensors *file = kn_safetensors_open(path, error);
    const KnDict *weights = file ? read_weights(file, path, error) : NULL;
    bool loaded = weights && kn_restore_state(kn_state_dict(model), weights, path, error);
    kn_scope_close(scope);
    return loaded;
}
