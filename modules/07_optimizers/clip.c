// Yours to write. clip.h says what each function must do,
// and `make check MODULE=07` grades them.
#include "clip.h"

// Exercise: clip

void kn_add_squares_cpu(KnTensor *total, const KnTensor *x) {
    kn_todo("kn_add_squares_cpu");
}

double kn_clip_grad_norm(KnTensors parameters, double max_norm) {
    kn_todo("kn_clip_grad_norm");
}
