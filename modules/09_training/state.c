// Yours to write. state.h says what each function must do,
// and `make check MODULE=09` grades them.
#include "state.h"

// Exercise: compare

bool kn_same_bits(const KnTensor *a, const KnTensor *b) {
    kn_todo("kn_same_bits");
}

bool kn_check_state(const KnDict *own, const KnDict *found, const char *source, KnError *error) {
    kn_todo("kn_check_state");
}

// Exercise: state_dict

KnDict *kn_state_dict(KnModule *model) {
    kn_todo("kn_state_dict");
}

bool kn_restore_state(const KnDict *own, const KnDict *found, const char *source, KnError *error) {
    kn_todo("kn_restore_state");
}

bool kn_load_state_dict(KnModule *model, const KnDict *state, KnError *error) {
    kn_todo("kn_load_state_dict");
}

// Exercise: save_file

bool kn_save_file(const KnDict *tensors, const char *path, const KnMetadata *metadata,
                  int n_metadata, KnError *error) {
    kn_todo("kn_save_file");
}

// Exercise: load_file

KnDict *kn_read_tensors(const KnSafetensors *file, const char *prefix, KnError *error) {
    kn_todo("kn_read_tensors");
}

KnDict *kn_load_file(const char *path, KnError *error) {
    kn_todo("kn_load_file");
}
