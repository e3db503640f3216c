/// Stretch: im2col and col2im for any number of axes, made of views. Include convolution.h.
///
///     x          (N, C, in..., rest...)
///     columns    (N, C, taps, out..., rest...)
///
/// `in...` and `out...` are the sizes of the window's axes. The dimensions `rest...`, of which
/// there may be none, are carried along as they are. The taps are numbered with the last axis
/// fastest. So with two axes and no rest, row-major columns hold kn_im2col's matrix for each image.
///
/// Both tensors are float32, with any strides and on any one device, and they do not overlap.
/// Nothing here checks their shapes.
#pragma once

#include "kernels.h"
#include "window.h"

/// The columns of this many axes have KN_MAX_DIMS dimensions.
enum { KN_MAX_AXES = KN_MAX_DIMS - 3 };

typedef struct {
    int count; ///< from 1 to KN_MAX_AXES
    KnAxis axis[KN_MAX_AXES];
} KnWindowNd;

/// Two views of one shape, (N, C, span..., rest...), whose elements belong together one by one.
typedef struct {
    KnTensor *cells;  ///< of the columns
    KnTensor *pixels; ///< of x
} KnTapViews;

// Exercise: tap_views

/// The product of the axes' kernels.
int64_t kn_count_taps(KnWindowNd window);

/// The part of this tap's columns that is not padding, and the elements of x that lie under the tap
/// there. Along each axis their size is the length of kn_tap_span, which may be 0. It copies
/// nothing, and may leave other views in the caller's scope.
KnTapViews kn_tap_views(const KnTensor *columns, const KnTensor *x, KnWindowNd window, int64_t tap);

// Exercise: unfold

/// Writes every element of `columns`: what lies under that tap at that position, or 0 for padding.
/// Like torch.nn.functional.unfold, which has only two axes.
///
/// This and kn_fold record nothing, compute only through launchers, make no tensors but views, and
/// leave nothing in the caller's scope.
void kn_unfold(KnTensor *columns, const KnTensor *x, KnWindowNd window);

/// The way back: *adds* each element of `columns` to the element of x that kn_unfold takes it from,
/// and drops those that stand for padding.
void kn_fold(KnTensor *x, const KnTensor *columns, KnWindowNd window);
