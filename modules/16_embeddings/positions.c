// Yours to write. positions.h says what each function must do,
// and `make check MODULE=16` grades them.
#include "positions.h"

// Exercise: positions

KnTensor *kn_positions(const KnTensor *x, KnExtras extras) {
    kn_todo("kn_positions");
}

// Exercise: learned

KnModule *kn_learned_positions_new(int64_t count, int64_t width) {
    kn_todo("kn_learned_positions_new");
}

// Exercise: sinusoids

void kn_sinusoids_cpu(KnTensor *out, const KnTensor *positions, double theta) {
    kn_todo("kn_sinusoids_cpu");
}

KnTensor *kn_sinusoids(const KnTensor *positions, int64_t width, double theta) {
    kn_todo("kn_sinusoids");
}

KnModule *kn_sinusoidal_positions_new(void) {
    kn_todo("kn_sinusoidal_positions_new");
}
