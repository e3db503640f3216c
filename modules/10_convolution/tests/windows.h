// What module 10's test files share.
#pragma once

#include <stdio.h>

#include "convolution.h"
#include "drawn_windows.h"
#include "gradients.h"

/// One image of one channel: image(2, 2, 1, 2, 3, 4).
#define image(height, width, ...) floats(KN_SHAPE(1, 1, height, width), __VA_ARGS__)

/// An op's input, in any layout that can have a gradient.
static inline KnTensor *drawn_strided(const char *name, KnShape shape) {
    return shown(name, draw_tensor(.shape = shape, .layout = NO_REPEATS));
}

/// A kernel's result: contiguous, at an offset, and with every bit set, which is NaN.
static inline KnTensor *unwritten_as(KnShape shape, KnDType dtype) {
    int64_t strides[KN_MAX_DIMS];
    kn_contiguous_strides(shape, strides);
    return writable(strided(shape, dtype, strides, 1));
}

static inline KnTensor *unwritten(KnShape shape) {
    return unwritten_as(shape, KN_FLOAT32);
}

static inline KnPair torch_pair(const char *name) {
    KnShape pair = torch_shape(name);
    return (KnPair){(int)pair.size[0], (int)pair.size[1]};
}

/// The window of a TORCH case, over the last two dimensions of x.
static inline KnWindow torch_window(KnShape x, KnPair kernel) {
    KnPair stride = torch_pair("stride"), padding = torch_pair("padding");
    KnPair dilation = torch_has("dilation") ? torch_pair("dilation") : KN_SQUARE(1);
    KnAxis h = {x.size[x.ndim - 2], kernel.height, stride.height, padding.height,
                .dilation = dilation.height};
    KnAxis w = {x.size[x.ndim - 1], kernel.width, stride.width, padding.width,
                .dilation = dilation.width};
    return (KnWindow){counted(h), counted(w)};
}

/// A TORCH case's tensor as a kernel needs it.
static inline KnTensor *torch_contiguous(const char *name) {
    use_device(KN_CPU);
    return shown(name, torch_tensor(name));
}

/// Likewise, or NULL for None.
static inline KnTensor *torch_optional(const char *name) {
    return torch_has(name) ? torch_contiguous(name) : NULL;
}

/// A gradient is right if it gives the same answer as the forward pass to "how much does
/// sum(grad × out) change along this direction?". These sums are such answers.
static inline double dot(const KnTensor *a, const KnTensor *b) {
    double sum = 0;
    for (int64_t i = 0, n = elements(a->shape); i < n; i++)
        sum += get(a, i) * get(b, i);
    return sum;
}

#define LONG_SUM ((Tolerance){1e-3, 1e-4})

/// Zeros for the tests that count bytes.
static inline KnTensor *zeros_named(const char *name, KnShape shape) {
    given("%s has the shape %s", name, kn_shape_text(shape).text);
    return kn_zeros(shape);
}

/// Fails if `bytes` is more than `count` floats take, with room for structs and nodes.
#define expect_floats(what, bytes, count)                                                          \
    expect((bytes) <= 4 * (int64_t)(count) + 8000, "%s: %lld bytes, expected about %lld", what,    \
           (long long)(bytes), 4 * (long long)(count))

/// Checks the most memory that a statement has live at once.
#define expect_peak(count, ...)                                                                    \
    do {                                                                                           \
        kn_reset_peak_memory();                                                                    \
        int64_t live_before = live_bytes();                                                        \
        __VA_ARGS__;                                                                               \
        expect_floats("the most memory in use during " #__VA_ARGS__,                               \
                      kn_memory_stats().peak_bytes - live_before, count);                          \
    } while (0)

/// Checks what a statement leaves live.
#define expect_kept(count, ...)                                                                    \
    do {                                                                                           \
        int64_t live_before = live_bytes();                                                        \
        __VA_ARGS__;                                                                               \
        expect_floats("still in use after " #__VA_ARGS__, live_bytes() - live_before, count);      \
    } while (0)

/// Checks what the graph keeps once an op's result itself is gone.
#define expect_graph_keeps(count, result)                                                          \
    do {                                                                                           \
        int64_t live_before = live_bytes();                                                        \
        KnScope result_scope = kn_scope_open();                                                    \
        kn_scope_return(result_scope, kn_sum(result, KN_ALL_DIMS, false));                         \
        expect_floats("kept by the graph of " #result, live_bytes() - live_before, count);         \
    } while (0)

/// For the result of an op on leaves.
static inline void expect_one_node(const KnTensor *out) {
    expect(out->node, "the result has no node: was it recorded?");
    for (int i = 0; i < out->node->n_inputs; i++)
        expect(!out->node->inputs[i].node, "the op records more than one node");
    expect(is_row_major(out), "the result is not row-major");
}

/// t's values as a leaf with a gap after every element.
static inline KnTensor *gapped_leaf(const char *name, const KnTensor *t) {
    int64_t strides[KN_MAX_DIMS];
    kn_contiguous_strides(t->shape, strides);
    for (int d = 0; d < t->shape.ndim; d++)
        strides[d] *= 2;
    return leaf(shown(name, assign(strided(t->shape, KN_FLOAT32, strides, 0), t)));
}

static inline void check_contiguous(void *family, const KnLaunch *launch) {
    for (int i = 0; strstr(launch->kernel, family) && i < launch->n_arguments; i++) {
        const KnArgument *argument = &launch->arguments[i];
        expect(!argument->tensor || kn_is_contiguous(argument->tensor),
               "kn_launch_%s was given a `%s` that is not contiguous", launch->kernel,
               argument->name);
    }
}

/// Runs both passes of an op, and checks what reaches the kernels with `family` in their names.
/// Values would not show it, since the student's own kernels may happen to follow strides.
static inline void expect_contiguous_launches(const char *family, KnFunction *op, KnTensors inputs,
                                              void *context) {
    static KnObserver observer = {.before = check_contiguous};
    observer.context = (void *)family;
    given("backward starts from kn_sum of the result, whose gradient has strides of 0");
    kn_add_observer(&observer);
    kn_backward(kn_sum(op(inputs, context), KN_ALL_DIMS, false));
    kn_remove_observer(&observer);
}

/// The keys of a layer's state dict: "weight, bias". Each tensor must have the layer as its only
/// owner.
static inline const char *state_names(KnModule *layer) {
    KnScope scope = kn_scope_open();
    KnDict *state = kn_named_tensors(layer, (KnListing){true, true, true});
    char names[KN_MESSAGE_SIZE] = "";
    for (int i = 0, used = 0; i < state->count && used < KN_MESSAGE_SIZE; i++) {
        const KnEntry *entry = &state->entries[i];
        used += snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "", entry->name);
        expect(kn_references(entry->value) == 2,
               "%s has an owner besides its layer: was it made in a scope of its own?",
               entry->name);
    }
    kn_scope_close(scope);
    return kn_scope_format("%s", names);
}

/// Of 400 uniform draws, some are all but certain to fall in each tenth of the range.
static inline void expect_uniform_within(const KnTensor *t, double bound) {
    int tenths[10] = {0};
    for (int64_t i = 0; i < 400; i++) {
        double value = get(t, i);
        expect(fabs(value) <= bound * 1.0001, "an element is %g, beyond ±%g", value, bound);
        tenths[(int)((value / bound + 1.0001) * 4.999)]++;
    }
    for (int i = 0; i < 10; i++)
        expect(tenths[i] > 0, "the elements do not fill the range ±%g", bound);
}

/// A row-major copy of t or NULL. Later tensors are made on the CPU too.
static inline KnTensor *on_cpu(const KnTensor *t) {
    use_device(KN_CPU);
    return t ? assign(filled(t->shape, KN_FLOAT32, 0), t) : NULL;
}
