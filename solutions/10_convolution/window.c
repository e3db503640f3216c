#include "window.h"

int64_t kn_window_positions(const char *op, KnAxis axis) {
    kn_require(axis.in >= 1 && axis.kernel >= 1 && axis.stride >= 1 && axis.dilation >= 1, op,
               "got size %lld, kernel %lld, stride %lld and dilation %lld, expected 1 or more",
               (long long)axis.in, (long long)axis.kernel, (long long)axis.stride,
               (long long)axis.dilation);
    kn_require(axis.padding >= 0, op, "the padding is %lld, expected 0 or more",
               (long long)axis.padding);
    int64_t reach = (axis.kernel - 1) * axis.dilation + 1, padded = axis.in + 2 * axis.padding;
    kn_require(reach <= padded, op,
               "a window that spans %lld does not fit in %lld, padding included", (long long)reach,
               (long long)padded);
    return (padded - reach) / axis.stride + 1;
}

// The input position that `tap` lies on at output position 0.
static int64_t start_of(KnAxis axis, int64_t tap) {
    return tap * axis.dilation - axis.padding;
}

// The first output position at which a tap has moved `distance` or more, or axis.out if none is.
static int64_t first_past(KnAxis axis, int64_t distance) {
    int64_t steps = distance > 0 ? (distance + axis.stride - 1) / axis.stride : 0;
    return steps < axis.out ? steps : axis.out;
}

KnSpan kn_tap_span(KnAxis axis, int64_t tap) {
    int64_t start = start_of(axis, tap);
    return (KnSpan){first_past(axis, -start), first_past(axis, axis.in - start)};
}

// The part of one row of the matrix that is not padding: a rectangle of positions.
typedef struct {
    int64_t rows, length;
    int64_t in_columns, in_plane; // where its first element lies in each
    int64_t down, across;         // the steps in the plane from one position to the next
} Patch;

static Patch patch_of(KnWindow window, int64_t tap) {
    KnAxis h = window.height, w = window.width;
    int64_t u = tap / w.kernel, v = tap % w.kernel;
    KnSpan rows = kn_tap_span(h, u), run = kn_tap_span(w, v);
    int64_t top = rows.first * h.stride + start_of(h, u);
    int64_t left = run.first * w.stride + start_of(w, v);
    return (Patch){.rows = run.first < run.end ? rows.end - rows.first : 0,
                   .length = run.end - run.first,
                   .in_columns = rows.first * w.out + run.first,
                   .in_plane = top * w.in + left,
                   .down = h.stride * w.in,
                   .across = w.stride};
}

// The taps are the outer loop, so that the bounds are worked out once for all the channels.
void kn_im2col(float *restrict columns, const float *restrict image, int64_t channels,
               KnWindow window) {
    KnAxis h = window.height, w = window.width;
    int64_t taps = h.kernel * w.kernel, positions = h.out * w.out, plane = h.in * w.in;
    if (h.padding > 0 || w.padding > 0)
        memset(columns, 0, (size_t)(channels * taps * positions) * sizeof *columns);
    for (int64_t tap = 0; tap < taps; tap++) {
        Patch patch = patch_of(window, tap);
        for (int64_t c = 0; c < channels; c++)
            for (int64_t i = 0; i < patch.rows; i++) {
                float *run = columns + (c * taps + tap) * positions + patch.in_columns + i * w.out;
                const float *pixels = image + c * plane + patch.in_plane + i * patch.down;
                for (int64_t j = 0; j < patch.length; j++)
                    run[j] = pixels[j * patch.across];
            }
    }
}

void kn_col2im(float *restrict image, const float *restrict columns, int64_t channels,
               KnWindow window) {
    KnAxis h = window.height, w = window.width;
    int64_t taps = h.kernel * w.kernel, positions = h.out * w.out, plane = h.in * w.in;
    for (int64_t tap = 0; tap < taps; tap++) {
        Patch patch = patch_of(window, tap);
        for (int64_t c = 0; c < channels; c++)
            for (int64_t i = 0; i < patch.rows; i++) {
                const float *run =
                    columns + (c * taps + tap) * positions + patch.in_columns + i * w.out;
                float *pixels = image + c * plane + patch.in_plane + i * patch.down;
                for (int64_t j = 0; j < patch.length; j++)
                    pixels[j * patch.across] += run[j];
            }
    }
}
