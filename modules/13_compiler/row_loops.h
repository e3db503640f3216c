/// Stretch: fusing reductions. A *row loop* takes one row at a time, a line along the last
/// dimension, and does all its work on that row before it goes on. For a *frame* of (B, T, n), it
/// computes four sorts of value:
///
///     wide             elementwise, of the shape (B, T, n)
///     row reduction    a sum or a maximum of (B, T, n) into (B, T, 1)
///     narrow           elementwise, of the shape (B, T, 1)
///     column sum       a sum of (B, T, n) into (1, 1, n), complete after the last row
///
/// These passes choose the row loops, and row_code.h writes them. They keep to passes.h's rules.
#pragma once

#include "passes.h"

// Exercise: broadcasts

/// Makes each elementwise instruction read x in place of a view that only broadcasts x. The views
/// stay in the list, and nothing but `args` changes. Activations and their backward instructions
/// keep their args, since those two kernels do not broadcast.
///
/// A view only broadcasts x if its offset is 0, x is no view and has no more dimensions, and in
/// each of the view's dimensions, with the two shapes lined up at their ends,
///
///   - where x has size 1 or no such dimension, the view has size 1 or stride 0;
///   - elsewhere the view has x's size and x's stride.
void kn_bypass_broadcasts(KnIr *ir);

// Exercise: frames

enum {
    KN_LONGEST_ROW = 1 << 18, ///< one thread does a whole row
    KN_MOST_COLUMNS = 1 << 14 ///< the totals of column sums are on the stack
};

/// An array from kn_scope_alloc with the frame in which each value could be computed, or KN_SCALAR
/// for none. It does not read the schedule.
///
///   - An elementwise value has its own shape. But if its last size is 1, and an arg of the same
///     shape has a frame that is not that shape, it is narrow, and has the first such arg's frame.
///   - A reduction can have a frame only if its arg has elements, in rows of 2 to KN_LONGEST_ROW.
///     The frame is the arg's shape. It has it if it is a row reduction.
///   - It also has it if it is a column sum of two rows or more, no elementwise instruction of the
///     frame's shape reads it, and it brings the elements of the column sums that have frames, in
///     the order of the list, to no more than KN_MOST_COLUMNS.
///   - No other value has one.
KnShape *kn_frames(const KnIr *ir);

// Exercise: fuse_rows

/// Sets each `stage`, `stored` and `frame`, whatever they held, and nothing else, in a program with
/// no dead instructions.
///
/// The stages and `stored` keep kn_fuse's rules, if a reduction with a frame from kn_frames is
/// counted as elementwise, and each value's frame as its shape. Also, if values of one frame read
/// only inputs, constants and each other, and nothing else reads them, they are one loop.
///
/// Such a loop is a row loop if any of its values is a reduction or is narrow, and then all of them
/// get their `frame`. Every other value gets KN_SCALAR, so a loop that has only wide values remains
/// one for kn_generate_c.
void kn_fuse_rows(KnIr *ir);
