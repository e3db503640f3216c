/// A window that slides over an image, and the two loops that lay its positions out as a matrix.
///
/// Each cell of the window is a *tap*. Along either axis, with the window at output position o,
///
///     tap t lies on input position  o × stride + t × dilation - padding
///
/// and a position outside 0 to in - 1 is *padding*, which is never stored.
#pragma once

#include "tensor.h"

/// One axis of an image, and how the window moves along it.
typedef struct {
    int64_t in;       ///< the image's size
    int64_t kernel;   ///< the number of taps
    int64_t stride;   ///< the step from one position of the window to the next
    int64_t padding;  ///< added at each end
    int64_t dilation; ///< the step from one tap to the next
    int64_t out;      ///< the number of positions: what kn_window_positions gives
} KnAxis;

typedef struct {
    KnAxis height, width;
} KnWindow;

/// A setting for both axes: {3, 5}, or KN_SQUARE(3).
typedef struct {
    int height, width;
} KnPair;

#define KN_SQUARE(n) ((KnPair){(n), (n)})

/// The numbers from `first` up to but not including `end`.
typedef struct {
    int64_t first, end;
} KnSpan;

// Exercise: window

/// How many positions the window can take, from o = 0 on, with every tap on the image or its
/// padding. It ignores axis.out.
///
/// Fails, naming `op`, if there is none, if padding < 0, or if another field is below 1.
int64_t kn_window_positions(const char *op, KnAxis axis);

/// The output positions at which `tap` lies on the image and not on padding, worked out with no
/// loop over them. Always 0 <= first <= end <= axis.out; if there are none, first == end.
KnSpan kn_tap_span(KnAxis axis, int64_t tap);

// Exercise: im2col

/// Writes every element of a matrix that has a row for each channel and tap, and a column for each
/// position of the window. Like torch.nn.functional.unfold of one image.
///
///   image    (channels, height.in, width.in)
///   columns  (channels, height.kernel, width.kernel) by (height.out, width.out): what lies under
///            that tap at that position, or 0 for padding
///
/// Both are row-major arrays, and `channels` is at least 1. This and kn_col2im are for kernels to
/// call: they allocate nothing and keep no state, so several threads may run them at once.
void kn_im2col(float *restrict columns, const float *restrict image, int64_t channels,
               KnWindow window);

// Exercise: col2im

/// The way back: *adds* each element of `columns` to the element of `image` that kn_im2col takes it
/// from, and drops those that stand for padding. On zeros, like torch.nn.functional.fold.
void kn_col2im(float *restrict image, const float *restrict columns, int64_t channels,
               KnWindow window);
