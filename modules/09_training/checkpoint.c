// Yours to write. checkpoint.h says what each function must do,
// and `make check MODULE=09` grades them.
#include "checkpoint.h"

// Exercise: settings

KnDict *kn_run_settings(const KnTrainer *trainer) {
    kn_todo("kn_run_settings");
}

// Exercise: checkpoint

KnDict *kn_checkpoint_dict(const KnTrainer *trainer) {
    kn_todo("kn_checkpoint_dict");
}

bool kn_save_checkpoint(const KnTrainer *trainer, const char *path, KnError *error) {
    kn_todo("kn_save_checkpoint");
}

// Exercise: resume

bool kn_load_checkpoint(KnTrainer *trainer, const char *path, KnError *error) {
    kn_todo("kn_load_checkpoint");
}

bool kn_load_weights(KnModule *model, const char *path, KnError *error) {
    kn_todo("kn_load_weights");
}
