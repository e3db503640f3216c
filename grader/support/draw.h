/// Seeded draws, from a stream that the code under test cannot disturb. They depend on SEED, the
/// test's title and the case, and early cases are small, so that the first failure is a simple one.
///
/// C leaves the order of arguments open: never put two draws in one call or initialiser.
#pragma once

#include "tensor.h"

/// From `low` to `high`, both included.
int draw_int(int low, int high);

double draw_real(double low, double high);

bool draw_bool(void);

/// A size from 1 up: often 1, often prime, and at most 7.
int64_t draw_size(void);

/// A shape of least_ndim to most_ndim dimensions and at most about 100 elements.
KnShape draw_shape(int least_ndim, int most_ndim);

/// Likewise, but one case in eight has a size of 0.
KnShape draw_shape_or_empty(int least_ndim, int most_ndim);

/// `dim` as it is, or counted from the end.
int draw_spelling(int dim, int ndim);

/// 0 to count - 1 in a drawn order.
KnDims draw_permutation(int count);

/// The strides that a drawn tensor may have.
typedef enum {
    ANY_LAYOUT, ///< row-major, transposed, sliced or broadcast
    NO_REPEATS, ///< not broadcast, so it can be written, or nudged one element at a time
    ROW_MAJOR,  ///< contiguous, though often at an offset
} Layout;

typedef struct {
    KnShape shape;
    KnDType dtype;    ///< float32 if left out
    double low, high; ///< an integer type includes `high`; for floats, -2 and 2 if left out
    Layout layout;
} Draw;

/// A tensor on the test's device: draw_tensor(.shape = shape, .low = 1, .high = 3). The gaps in its
/// storage hold NaN.
#define draw_tensor(...) draw_tensor_as((Draw){__VA_ARGS__})
KnTensor *draw_tensor_as(Draw draw);

/// t's values under drawn strides, not broadcast.
KnTensor *draw_layout(const KnTensor *t);
