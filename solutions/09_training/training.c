#include "training.h"

#include <unistd.h>

static bool open_run(KnTrainer *trainer, KnError *error) {
    const char *path = trainer->options.checkpoint_path;
    if (!path || trainer->step > 0)
        return true;
    return access(path, F_OK) == 0 ? kn_load_checkpoint(trainer, path, error)
                                   : kn_save_checkpoint(trainer, path, error);
}

// Returns whether the run is to go on.
static bool call_back(KnTrainer *trainer, KnStepReport report) {
    const KnTrainerOptions *run = &trainer->options;
    KnScope scope = kn_scope_open();
    bool go_on = !run->after_step || run->after_step(trainer, report, run->context);
    kn_scope_close(scope);
    return go_on;
}

static bool save_if_due(const KnTrainer *trainer, bool last, KnError *error) {
    const KnTrainerOptions *run = &trainer->options;
    bool due = last || (run->checkpoint_every > 0 && trainer->step % run->checkpoint_every == 0);
    return !run->checkpoint_path || !due ||
           kn_save_checkpoint(trainer, run->checkpoint_path, error);
}

bool kn_fit(KnTrainer *trainer, KnError *error) {
    if (!open_run(trainer, error))
        return false;
    for (bool more = trainer->step < trainer->total_steps; more;) {
        KnStepReport report = kn_advance(trainer);
        if (report.result.diverged)
            return kn_file_error(error, "fit",
                                 "step %lld diverged, with a loss of %g: check the data for NaNs, "
                                 "or lower the learning rate",
                                 (long long)report.step, report.result.loss);
        more = call_back(trainer, report) && trainer->step < trainer->total_steps;
        if (!save_if_due(trainer, !more, error))
            return false;
    }
    return true;
}
