/// Parameters and gradients for this module's tests.
#pragma once

#include "gradients.h"
#include "optimizers.h"

/// t as a parameter: a leaf that the code under test may write.
static inline KnTensor *parameter(KnTensor *t) {
    return leaf(writable(t));
}

/// Replaces w's gradient with `grad`, which may be NULL. Returns w.
static inline KnTensor *with_grad(KnTensor *w, KnTensor *grad) {
    kn_release(w->grad);
    w->grad = kn_retain(grad);
    return w;
}

/// Any shape, and sometimes a vector that is longer than a few SIMD registers.
static inline KnShape draw_parameter_shape(void) {
    return case_number() % 8 >= 6 && case_number() % 16 < 8 ? KN_SHAPE(draw_int(33, 90))
                                                            : draw_shape_or_empty(0, 3);
}

/// Contiguous, though often at an offset.
static inline KnTensor *draw_flat(KnShape shape) {
    return draw_tensor(.shape = shape, .layout = ROW_MAJOR);
}

static inline void draw_parameters(KnTensor **parameters, int count) {
    for (int i = 0; i < count; i++)
        parameters[i] = parameter(draw_flat(draw_shape_or_empty(0, 2)));
}

/// The tensor called `name`, which must be there.
static inline KnTensor *entry(const KnDict *state, const char *name) {
    expect(state, "the state is NULL");
    KnTensor *t = kn_dict_get(state, name);
    expect(t, "the state has nothing called \"%s\"", name);
    return t;
}

/// A dict's names in order, with spaces between them.
static inline const char *names_in(const KnDict *state) {
    expect(state, "the state is NULL");
    const char *names = "";
    for (int i = 0; i < state->count; i++)
        names = kn_scope_format("%s%s%s", names, i ? " " : "", state->entries[i].name);
    return names;
}
