#include "unfold.h"

int64_t kn_count_taps(KnWindowNd window) {
    int64_t taps = 1;
    for (int a = 0; a < window.count; a++)
        taps *= window.axis[a].kernel;
    return taps;
}

// Where tap number `tap` of the whole window stands along axis a.
static int64_t tap_along(KnWindowNd window, int a, int64_t tap) {
    for (int later = a + 1; later < window.count; later++)
        tap /= window.axis[later].kernel;
    return tap % window.axis[a].kernel;
}

// Axis a is dimension 2 + a of both views. Each axis narrows them once.
KnTapViews kn_tap_views(const KnTensor *columns, const KnTensor *x, KnWindowNd window,
                        int64_t tap) {
    KnTapViews views = {kn_raw_select(columns, 2, tap), kn_alias(x)};
    for (int a = 0; a < window.count; a++) {
        KnAxis axis = window.axis[a];
        int64_t t = tap_along(window, a, tap);
        KnSpan span = kn_tap_span(axis, t);
        int64_t start = span.first * axis.stride + t * axis.dilation - axis.padding;
        int64_t end = start + (span.end - span.first) * axis.stride;
        views.cells = kn_raw_slice(views.cells, 2 + a, span.first, span.end, 1);
        views.pixels = kn_raw_slice(views.pixels, 2 + a, start, end, axis.stride);
    }
    return views;
}

// Only the margins are cleared, so that the cells between them are written once.
static void clear_padding(KnTensor *columns, KnWindowNd window, int64_t tap) {
    KnTensor *cells = kn_raw_select(columns, 2, tap);
    for (int a = 0; a < window.count; a++) {
        KnSpan span = kn_tap_span(window.axis[a], tap_along(window, a, tap));
        kn_launch_fill(kn_raw_slice(cells, 2 + a, 0, span.first, 1), 0);
        kn_launch_fill(kn_raw_slice(cells, 2 + a, span.end, KN_END, 1), 0);
    }
}

void kn_unfold(KnTensor *columns, const KnTensor *x, KnWindowNd window) {
    for (int64_t tap = 0; tap < kn_count_taps(window); tap++) {
        KnScope scope = kn_scope_open();
        KnTapViews views = kn_tap_views(columns, x, window, tap);
        clear_padding(columns, window, tap);
        kn_launch_copy(views.cells, views.pixels);
        kn_scope_close(scope);
    }
}

// Taps overlap one another, but no single tap lies on a pixel twice. So each is a plain addition.
void kn_fold(KnTensor *x, const KnTensor *columns, KnWindowNd window) {
    for (int64_t tap = 0; tap < kn_count_taps(window); tap++) {
        KnScope scope = kn_scope_open();
        KnTapViews views = kn_tap_views(columns, x, window, tap);
        kn_launch_zip(KN_ADD, views.pixels, views.pixels, views.cells);
        kn_scope_close(scope);
    }
}
