/// Strides on a GPU. The iterator of module 02 goes from one run to the next, but a thread has to
/// jump straight to item number i. So the host merges the dimensions, and hands the kernel a
/// KnWalk by value:
///
///     the address of item (i, j) in operand k  =  data[k] + i × steps[k][0] + j × steps[k][1]
#pragma once

#include "cuda_grid.h"

KN_C_BEGIN

enum { KN_WALK_OPERANDS = 4 };

typedef struct {
    int64_t items; ///< the product of the sizes
    int count;     ///< of operands; the entries after theirs are 0
    char *data[KN_WALK_OPERANDS];
    KnDType dtype[KN_WALK_OPERANDS];
    KnShape shape;                                ///< at least one dimension
    int64_t steps[KN_WALK_OPERANDS][KN_MAX_DIMS]; ///< in bytes
} KnWalk;

// Exercise: walk

/// The walk in which an item is one element. The operands, KN_WALK_OPERANDS at most, broadcast to
/// the shape of the first, and the dimensions are those that kn_merge_dims leaves. With no elements
/// the shape is (0), with any steps.
KnWalk kn_walk(KnOperands operands);

/// Makes each item `lanes` neighbouring elements and returns true, if every operand can then be
/// read 16 bytes at a time. Otherwise it changes nothing. It can if
///
///   - the last size is a multiple of `lanes`, and the last step is one element in every operand;
///   - every other step, and every address in `data`, is a multiple of 16.
bool kn_widen(KnWalk *walk, int lanes);

KN_C_END
