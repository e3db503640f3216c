// What the tests of the twins that are bound by memory share.
#pragma once

#include "cuda_twins.h"
#include "drawn_windows.h"
#include "gpu.h"

/// Compares a twin with the CPU's kernel. `setup` is the fields of its Twins, in brackets.
#define expect_twin(setup, name, ...)                                                              \
    do {                                                                                           \
        Twins twin_runs = {UNBRACKETED setup};                                                     \
        expect_cuda_twins(twin_runs, name, __VA_ARGS__);                                           \
    } while (0)
#define UNBRACKETED(...) __VA_ARGS__

static inline KnTensor *blank(KnShape shape) {
    return unwritten(shape, KN_FLOAT32, ROW_MAJOR);
}

/// Row-major from the start of its storage, where wide accesses are allowed.
static inline KnTensor *aligned(const char *name, KnShape shape) {
    return shown(name, copy_of(draw_tensor(.shape = shape, .layout = ROW_MAJOR)));
}

/// Row-major, and mostly aligned.
static inline KnTensor *dense(const char *name, KnShape shape) {
    return draw_int(0, 3) ? aligned(name, shape) : drawn(name, shape);
}

/// Likewise for a result.
static inline KnTensor *dense_blank(KnShape shape) {
    int64_t strides[KN_MAX_DIMS];
    kn_contiguous_strides(shape, strides);
    return draw_int(0, 3) ? blank(shape) : writable(strided(shape, KN_FLOAT32, strides, 1));
}

/// `yes` in two cases of three, and otherwise NULL.
static inline KnTensor *mostly(KnTensor *yes) {
    return draw_int(0, 2) ? yes : NULL;
}

/// A length that is a multiple of 8 in half the cases. Every tenth case has one of about `large`.
static inline int64_t draw_length(int large) {
    int64_t eights = case_number() % 10 == 9 ? large / 8 : draw_int(1, 1 + case_number() / 8);
    return 8 * eights - (draw_bool() ? 0 : draw_int(1, 7));
}

/// Up to two small dimensions, now and then an empty one, and then `length`.
static inline KnShape draw_rows_of(int64_t length) {
    KnShape shape = {.ndim = case_number() % 3};
    for (int d = 0; d < shape.ndim; d++)
        shape.size[d] = case_number() % 16 == 13 ? 0 : draw_int(1, length > 99 ? 2 : 3);
    shape.size[shape.ndim++] = length;
    return shape;
}

static inline KnShape without_last(KnShape shape) {
    shape.ndim--;
    return shape;
}

/// In one case of three, an element becomes NaN or infinite. Returns t.
static inline KnTensor *spoiled(KnTensor *t) {
    static const double odd[] = {-INFINITY, -INFINITY, INFINITY, NAN};
    if (elements(t->shape) == 0 || draw_int(0, 2) > 0)
        return t;
    int at = draw_int(0, (int)elements(t->shape) - 1);
    set(t, at, odd[draw_int(0, 3)]);
    given("element %d is then set to %g", at, get(t, at));
    return t;
}

/// Waits for the device after `call`, which is when a kernel's report is heard.
#define and_wait(call) ((call), kn_cuda_synchronize())
