// Yours to write. training.h says what each function must do,
// and `make check MODULE=09` grades them.
#include "training.h"

// Exercise: fit

bool kn_fit(KnTrainer *trainer, KnError *error) {
    kn_todo("kn_fit");
}
