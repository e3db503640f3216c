// Windows and images for tests, worked out without any module's code.
#pragma once

#include "test.h"
#include "window.h"

/// The input position under a tap, which may be on padding.
static inline int64_t position_under(KnAxis axis, int64_t o, int64_t tap) {
    return o * axis.stride + tap * axis.dilation - axis.padding;
}

/// The element of a plane that lies under a tap, or -1 for padding. Positions and taps are numbered
/// row by row.
static inline int64_t pixel_under(KnWindow window, int64_t position, int64_t tap) {
    KnAxis h = window.height, w = window.width;
    int64_t row = position_under(h, position / w.out, tap / w.kernel);
    int64_t column = position_under(w, position % w.out, tap % w.kernel);
    return row < 0 || row >= h.in || column < 0 || column >= w.in ? -1 : row * w.in + column;
}

/// `axis` with its `out`, found by sliding the window until it falls off.
static inline KnAxis counted(KnAxis axis) {
    axis.out = 0;
    while (position_under(axis, axis.out, axis.kernel - 1) < axis.in + axis.padding)
        axis.out++;
    return axis;
}

static inline void show_axis(const char *name, KnAxis a) {
    given("%s: in %d, kernel %d, stride %d, padding %d, dilation %d, out %d", name, (int)a.in,
          (int)a.kernel, (int)a.stride, (int)a.padding, (int)a.dilation, (int)a.out);
}

static inline KnWindow shown_window(KnAxis height, KnAxis width) {
    KnWindow window = {counted(height), counted(width)};
    show_axis("height", window.height);
    show_axis("width", window.width);
    return window;
}

/// The same on both axes, with a dilation of 1.
static inline KnWindow square_window(int64_t in, int64_t kernel, int64_t stride, int64_t padding) {
    KnAxis axis = {in, kernel, stride, padding, .dilation = 1};
    return shown_window(axis, axis);
}

static inline KnAxis draw_axis(int most_in, bool pooling) {
    KnAxis axis = {0};
    while (axis.out == 0) {
        axis.in = draw_int(1, most_in);
        axis.kernel = draw_int(1, 3);
        axis.stride = draw_bool() ? 1 : draw_int(2, 3);
        axis.padding = draw_int(0, pooling ? (int)axis.kernel / 2 : 2);
        axis.dilation = pooling ? 1 : draw_int(1, 2);
        axis = counted(axis);
    }
    return axis;
}

/// Over an image of at most `most_in` each way. Above 4, the last few cases are up to 40 wide.
static inline KnWindow draw_window(int most_in, bool pooling) {
    KnAxis height = draw_axis(most_in, pooling);
    return shown_window(height,
                        draw_axis(most_in > 4 && case_number() > 36 ? 40 : most_in, pooling));
}

static inline int64_t taps_in(KnWindow window) {
    return window.height.kernel * window.width.kernel;
}

static inline int64_t positions_in(KnWindow window) {
    return window.height.out * window.width.out;
}

static inline int64_t pixels_in(KnWindow window) {
    return window.height.in * window.width.in;
}

static inline KnShape input_shape(int64_t batch, int64_t channels, KnWindow window) {
    return KN_SHAPE(batch, channels, window.height.in, window.width.in);
}

static inline KnShape output_shape(int64_t batch, int64_t channels, KnWindow window) {
    return KN_SHAPE(batch, channels, window.height.out, window.width.out);
}

/// One or two images, and at times none.
static inline int64_t draw_batch(void) {
    return case_number() % 13 == 12 ? 0 : draw_int(1, 2);
}

/// A kernel's input: contiguous, and often at an offset.
static inline KnTensor *drawn(const char *name, KnShape shape) {
    return shown(name, draw_tensor(.shape = shape, .layout = ROW_MAJOR));
}
