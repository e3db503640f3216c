// Yours to write. window.h says what each function must do,
// and `make check MODULE=10` grades them.
#include "window.h"

// Exercise: window

int64_t kn_window_positions(const char *op, KnAxis axis) {
    kn_todo("kn_window_positions");
}

KnSpan kn_tap_span(KnAxis axis, int64_t tap) {
    kn_todo("kn_tap_span");
}

// Exercise: im2col

void kn_im2col(float *restrict columns, const float *restrict image, int64_t channels,
               KnWindow window) {
    kn_todo("kn_im2col");
}

// Exercise: col2im

void kn_col2im(float *restrict image, const float *restrict columns, int64_t channels,
               KnWindow window) {
    kn_todo("kn_col2im");
}
