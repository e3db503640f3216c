// What module 16's test files share.
#pragma once

#include "embeddings.h"
#include "gradients.h"
#include "measures.h"

/// `shape` with one more dimension at its end.
static inline KnShape rows_of(KnShape shape, int64_t width) {
    shape.size[shape.ndim++] = width;
    return shape;
}

/// Up to two dimensions of up to 3, and at times an empty one.
static inline KnShape draw_tokens(void) {
    KnShape shape = draw_shape_or_empty(0, 2);
    for (int d = 0; d < shape.ndim; d++)
        shape.size[d] = shape.size[d] > 3 ? 3 : shape.size[d];
    return shape;
}

/// The paths of a module's parameters and buffers, joined by spaces.
static inline const char *state_of(KnModule *module) {
    const KnDict *named = kn_named_tensors(module, (KnListing){true, true, true});
    const char *text = "";
    for (int i = 0; i < named->count; i++)
        text = kn_scope_format("%s%s%s", text, i ? " " : "", named->entries[i].name);
    return text;
}

/// A new (50, 40) layer's weight is standard normal, within six standard errors, and is its own.
static inline void expect_new_table(KnModule *layer) {
    const KnTensor *weight = kn_get_parameter(layer, "weight");
    expect_shape(weight->shape, KN_SHAPE(50, 40));
    double mean = 0, mean_square = 0, largest = 0;
    for (int i = 0; i < 2000; i++) {
        mean += get(weight, i) / 2000;
        mean_square += pow(get(weight, i), 2) / 2000;
        largest = fmax(largest, fabs(get(weight, i)));
    }
    expect_number_within(mean, 0, ((Tolerance){.absolute = 0.14}));
    expect_number_within(mean_square, 1, ((Tolerance){.absolute = 0.19}));
    expect(largest > 2.2, "no element is beyond %g: is the distribution normal?", largest);
    expect(kn_references(weight) == 1, "the caller's scope holds the weight too");
    expect_text(state_of(layer), "weight");
}
