// What both of module 01's test files draw and check.
#pragma once

#include "test.h"

/// A tensor of any shape and layout, in one of the dtypes, which have four different widths.
static inline KnTensor *draw_sample(int least_ndim, Layout layout) {
    static const KnDType dtypes[] = {KN_FLOAT32, KN_INT64, KN_FLOAT32, KN_UINT8, KN_INT16};
    KnShape shape = draw_shape_or_empty(least_ndim, 5);
    KnDType dtype = dtypes[draw_int(0, 4)];
    return draw_tensor(.shape = shape, .dtype = dtype, .low = 0, .high = 99, .layout = layout);
}

/// The gradient fields of a new tensor are clear.
static inline void expect_no_history(const KnTensor *t) {
    expect(!t->requires_grad && !t->grad && !t->node,
           "the result's requires_grad, grad and node should be false, NULL and NULL");
}

static inline void expect_row_major(const KnTensor *t) {
    expect(is_row_major(t), "the result's strides are not row-major");
}
