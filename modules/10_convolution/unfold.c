// Yours to write. unfold.h says what each function must do,
// and `make check MODULE=10` grades them.
#include "unfold.h"

// Exercise: tap_views

int64_t kn_count_taps(KnWindowNd window) {
    kn_todo("kn_count_taps");
}

KnTapViews kn_tap_views(const KnTensor *columns, const KnTensor *x, KnWindowNd window, int64_t tap) {
    kn_todo("kn_tap_views");
}

// Exercise: unfold

void kn_unfold(KnTensor *columns, const KnTensor *x, KnWindowNd window) {
    kn_todo("kn_unfold");
}

void kn_fold(KnTensor *x, const KnTensor *columns, KnWindowNd window) {
    kn_todo("kn_fold");
}
