// Yours to write. gradcheck.h says what each function must do,
// and `make check MODULE=03` grades them.
#include "gradcheck.h"

// Exercise: gradcheck

double kn_gradcheck(KnFunction *f, KnTensors inputs, void *context, float step) {
    kn_todo("kn_gradcheck");
}
