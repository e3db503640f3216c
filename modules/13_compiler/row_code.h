/// Stretch: the C for row loops (row_loops.h). A row loop goes along each row several times, since
/// what reads a reduction must wait until the whole row has gone into it. Each time is a *pass*.
#pragma once

#include "codegen.h"
#include "row_loops.h"

// Exercise: row_passes

/// An array from kn_scope_alloc with each value's pass, in a program that kn_fuse_rows scheduled.
///
/// That is the earliest pass, from 0, that is no earlier than the pass of any arg in the value's
/// own row loop, and later than that of any such arg that is a reduction. So it is 0 for a value
/// that is in no row loop.
int *kn_row_passes(const KnIr *ir);

// Exercise: generate_rows

enum { KN_MOST_KEPT = 1 << 16 };

/// As kn_generate_c, for each row loop (kn_ir_starts_row_loop) and for no other loop. The one that
/// starts at value 7 is loop_7.
///
///   - Sums are added up in double, in any order, and rounded once. A maximum is NaN if any of its
///     elements is. A NaN in one row reaches no other, except through a column sum.
///   - It takes no memory but the stack: none from the heap, and no static array, so that calls may
///     overlap. A thread's arrays hold at most KN_MOST_KEPT floats and two doubles for each element
///     of a column sum, however long the rows and the program are.
///   - With the same number of threads, it gives the same bits every time, whichever is ahead.
///
/// For speed, which is not graded: put `#pragma omp simd` on each pass, keep for later passes what
/// fits and compute the rest again, and share rows between threads from KN_PARALLEL_ELEMENTS on.
void kn_generate_rows(KnString *code, const KnIr *ir);
