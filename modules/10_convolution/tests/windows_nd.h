// What the tests of the stretch exercises share.
#pragma once

#include "windows.h"

/// A tensor of one image and one channel: volume((2, 1, 2), 1, 2, 3, 4).
#define SIZES(...) __VA_ARGS__
#define volume(sizes, ...) floats(KN_SHAPE(1, 1, SIZES sizes), __VA_ARGS__)

static inline KnShape appended(KnShape shape, KnShape more) {
    for (int d = 0; d < more.ndim; d++)
        shape.size[shape.ndim++] = more.size[d];
    return shape;
}

/// A window's sizes, each as a shape.
typedef struct {
    KnShape in, kernel, out;
} Sizes;

static inline Sizes sizes_of(KnWindowNd window) {
    Sizes s = {{.ndim = window.count}, {.ndim = window.count}, {.ndim = window.count}};
    for (int a = 0; a < window.count; a++) {
        s.in.size[a] = window.axis[a].in;
        s.kernel.size[a] = window.axis[a].kernel;
        s.out.size[a] = window.axis[a].out;
    }
    return s;
}

/// Like pixel_under: the number of an element among `in...`, or -1 for padding.
static inline int64_t element_under(const KnWindowNd *window, const Sizes *sizes, int64_t position,
                                    int64_t tap) {
    Index o = index_of(sizes->out, position), t = index_of(sizes->kernel, tap), under = {0};
    for (int a = 0; a < window->count; a++) {
        under.at[a] = position_under(window->axis[a], o.at[a], t.at[a]);
        if (under.at[a] < 0 || under.at[a] >= window->axis[a].in)
            return -1;
    }
    return number_of(sizes->in, under);
}

/// Of 1 to KN_MAX_AXES axes, most often three, with at most `most` positions times taps.
static inline KnWindowNd draw_window_nd(int64_t most, bool pooling) {
    static const int COUNTS[] = {1, 3, 2, 3, 4, 3, KN_MAX_AXES};
    KnWindowNd window = {.count = COUNTS[case_number() % 7]};
    int64_t cells = 1, pixels = 1;
    KnDims order = draw_permutation(window.count);
    for (int i = 0; i < window.count; i++) {
        KnAxis *axis = &window.axis[order.at[i]];
        do
            *axis = draw_axis(4, pooling);
        while (cells * axis->out * axis->kernel > most || pixels * axis->in > most / 2);
        cells *= axis->out * axis->kernel;
        pixels *= axis->in;
    }
    for (int a = 0; a < window.count; a++)
        show_axis(kn_scope_format("axis %d", a), window.axis[a]);
    return window;
}

/// Copies a TORCH case's list into a list of options.
static inline void read_torch_list(int *list, const char *name) {
    KnShape values = torch_shape(name);
    for (int a = 0; a < values.ndim; a++)
        list[a] = (int)values.size[a];
}

/// Checks that a call leaves nothing in the scope but the tensor that it returns.
#define expect_no_temporaries(call)                                                                \
    do {                                                                                           \
        KnScope call_scope = kn_scope_open();                                                      \
        KnTensor *call_result = (call);                                                            \
        int64_t live_after = live_bytes();                                                         \
        kn_scope_return(call_scope, call_result);                                                  \
        expect(live_bytes() == live_after, #call " left temporaries in the caller's scope");       \
    } while (0)
