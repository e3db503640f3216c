/// Broadcasting, and the one loop over strided tensors that the other kernels share:
///
///     for (KnIterator it = kn_iterate(KN_OPERANDS(out, x)); kn_next_run(&it);) {
///         float *to = it.data[0];
///         const float *from = it.data[1];
///         for (int64_t i = 0; i < it.length; i++)
///             to[i * it.step[0]] = 2 * from[i * it.step[1]];
///     }
#pragma once

#include "tensor.h"

// Exercise: broadcast

/// The shape that both `a` and `b` expand to. Like torch.broadcast_shapes.
///
/// The shapes line up at their last dimensions, and a missing size counts as 1. Fails, naming `op`
/// and both shapes (as kn_shape_text writes them), if two sizes differ and neither is 1.
KnShape kn_broadcast_shapes(const char *op, KnShape a, KnShape b);

/// Writes the shape.ndim strides under which t has `shape`, to which it can be expanded: 0 where t
/// has size 1 or lacks the dimension, and t's own stride elsewhere.
void kn_broadcast_strides(const KnTensor *t, KnShape shape, int64_t *strides);

// Exercise: merge

enum { KN_MAX_OPERANDS = 6 };

/// One shape, and the strides of `count` tensors that are walked through it together.
typedef struct {
    KnShape shape;
    int count;
    int64_t strides[KN_MAX_OPERANDS][KN_MAX_DIMS];
} KnLayout;

/// The layout with the fewest dimensions that visits the same positions in the same order.
///
/// Dimensions of size 1 go. Two neighbours become one if, for every operand, a step in the outer
/// one is as long as a whole pass through the inner one. If no dimension is left, the result has
/// one of size 1, with any strides. It keeps `count`. No size in `layout` is 0.
KnLayout kn_merge_dims(KnLayout layout);

// Exercise: iterator

/// From 1 to KN_MAX_OPERANDS borrowed tensors: KN_OPERANDS(out, a, b).
typedef struct {
    int count;
    const KnTensor *at[KN_MAX_OPERANDS];
} KnOperands;

#define KN_OPERANDS(...) ((KnOperands){KN_COUNT(const KnTensor *, __VA_ARGS__), {__VA_ARGS__}})

/// A walk in *runs*: stretches of elements that are evenly spaced in every operand.
typedef struct {
    // The current run. Element i of operand k is step[k] * i elements after data[k].
    int64_t length;
    void *data[KN_MAX_OPERANDS];
    int64_t step[KN_MAX_OPERANDS];

    // Where the walk has got to. Only your two functions use these, as they see fit.
    KnLayout layout;
    char *start[KN_MAX_OPERANDS];
    size_t width[KN_MAX_OPERANDS];
    int64_t index[KN_MAX_DIMS];
    int64_t runs_done, runs;
} KnIterator;

/// Counts `i` through the current run of the iterator that `run` points to, if you like it short:
///
///     KN_FOR_RUN(&it) to[i * to_step] = 2 * from[i * from_step];
///
/// It reads the length once, which helps the compiler to vectorise the loop.
#define KN_FOR_RUN(run) for (int64_t i = 0, length = (run)->length; i < length; i++)

/// An iterator that stands before the first run. It allocates nothing.
///
/// The operands, of any dtypes, are all broadcast to one shape, the first operand too. The runs
/// cover that shape in row-major order, and each is the whole last dimension of the merged layout.
/// A scalar has one run of length 1, and a shape with no elements has no runs.
KnIterator kn_iterate(KnOperands operands);

/// Moves to the next run and sets `length`, `data` and `step`, or returns false if there is none,
/// after which it is not called again. In a run of length 1 the steps are yours to choose.
bool kn_next_run(KnIterator *it);
