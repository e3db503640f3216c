// Yours to write. compression.h says what each function must do,
// and `make check MODULE=14` grades them.
#include "compression.h"

// Exercise: distill

KnTensor *kn_distillation_loss(KnTensor *student, KnTensor *teacher, KnTensor *targets,
                               float temperature, float alpha) {
    kn_todo("kn_distillation_loss");
}

// Exercise: load

bool kn_load_compressed(KnModule *model, const KnDict *state, KnError *error) {
    kn_todo("kn_load_compressed");
}
