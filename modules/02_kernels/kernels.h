/// Module 02: arithmetic on tensors. The chapter is book/02_kernels.md.
///
/// Most exercises are a pair: a kernel that loops, and a raw op that checks its arguments,
/// allocates the result and launches the kernel. The rules at the top of tensor.h hold, and:
///   - A raw op returns a new row-major tensor, and records nothing for gradients. Views that it
///     made on the way may stay in the caller's scope: they hold no elements of their own.
///   - A kernel here accepts any strides for each of its tensors, `out` included, but no two
///     elements of `out` share an address. It overlaps no input unless its header allows that.
///   - A `dim` passed to an op may be negative, and the op fails if it is out of range. A kernel's
///     `dim` is from 0 to ndim - 1.
#pragma once

#include "iterator.h"

#include "elementwise.h"

#include "reduce.h"

#include "gather.h"

#include "matmul.h"
