// What module 02's test files draw and check.
#pragma once

#include "kernels.h"
#include "test.h"

/// One of five dtypes, which have four different widths.
static inline KnDType draw_dtype(void) {
    static const KnDType dtypes[] = {KN_FLOAT32, KN_INT64, KN_UINT8, KN_INT16, KN_FLOAT64};
    return dtypes[draw_int(0, 4)];
}

/// A shape that expands to `full`: some sizes are 1, and some in front may be missing.
static inline KnShape draw_smaller(KnShape full) {
    int missing = draw_bool() ? 0 : draw_int(0, full.ndim);
    KnShape shape = {.ndim = full.ndim - missing};
    for (int d = 0; d < shape.ndim; d++)
        shape.size[d] = draw_int(0, 3) == 0 ? 1 : full.size[d + missing];
    return shape;
}

/// Writes `count` shapes that together broadcast to exactly `full`.
static inline void draw_parts(KnShape full, int count, KnShape *parts) {
    int longest = draw_int(0, count - 1);
    parts[longest] = full;
    for (int k = 0; k < count; k++) {
        if (k == longest)
            continue;
        parts[k] = draw_smaller(full);
        for (int d = 0, at = full.ndim - parts[k].ndim; d < parts[k].ndim; d++, at++)
            if (parts[k].size[d] != 1 && draw_int(0, 2) == 0)
                parts[longest].size[at] = 1;
    }
}

/// The number of the element of `part` that stands at element i when it is expanded to `full`.
static inline int64_t number_under(KnShape part, KnShape full, int64_t i) {
    Index index = index_of(full, i);
    for (int d = 0; d < part.ndim; d++)
        index.at[d] = index.at[d + full.ndim - part.ndim] % part.size[d];
    return number_of(part, index);
}

static inline double get_expanded(const KnTensor *t, KnShape full, int64_t i) {
    return get(t, number_under(t->shape, full, i));
}

/// A kernel's `out`, in any layout that can be written. It holds values from 50 to 99.
static inline KnTensor *draw_out(KnShape shape, KnDType dtype) {
    KnTensor *out =
        draw_tensor(.shape = shape, .dtype = dtype, .low = 50, .high = 99, .layout = NO_REPEATS);
    return shown("out", writable(out));
}

/// A row-major float32 `out` that is full of NaN.
static inline KnTensor *unwritten(KnShape shape) {
    return writable(filled(shape, KN_FLOAT32, NAN));
}

/// t's values in row-major order, but `step` elements apart, with NaN in the gaps.
static inline KnTensor *spaced(int64_t step, const KnTensor *t) {
    int64_t strides[KN_MAX_DIMS] = {0};
    for (int d = t->shape.ndim - 1; d >= 0; step *= t->shape.size[d--])
        strides[d] = step;
    return assign(strided(t->shape, t->dtype, strides, 0), t);
}

/// An `out` of 99s, with a gap after each.
static inline KnTensor *spaced_out(KnShape shape) {
    return shown("out", writable(spaced(2, filled(shape, KN_FLOAT32, 99))));
}

/// What every raw op promises of its result, besides the values.
static inline void expect_new(const KnTensor *result, KnTensors arguments) {
    for (int i = 0; i < arguments.count; i++)
        expect(result->storage != arguments.at[i]->storage,
               "the result shares an argument's storage; it should be a new tensor");
    expect(is_row_major(result), "the result's strides are not row-major");
    expect(!result->requires_grad && !result->grad && !result->node,
           "the result's requires_grad, grad and node should be false, NULL and NULL");
}

/// Since allocated_bytes() was `before`, there was room for `result` and some views, but no more.
static inline void expect_no_copy(int64_t before, const KnTensor *result) {
    int64_t used = allocated_bytes() - before, needed = elements(result->shape) * 4;
    expect(used < needed + 12000, "%lld bytes were allocated for a result of %lld bytes",
           (long long)used, (long long)needed);
}
