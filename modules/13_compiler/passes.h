/// Passes: each rewrites a program in place, and leaves every output with the same dtype, shape and
/// elements for all inputs. That includes NaN, the infinities and the sign of a zero.
///
/// Afterwards each instruction's args still come before it, and KN_IR_NONE outputs are still that.
/// The first three run before kn_fuse, and need not keep the schedule.
#pragma once

#include "trace.h"

// Exercise: fold

/// Turns each view or elementwise instruction whose args are all constants, or become so, into a
/// row-major KN_IR_CONSTANT of its shape and dtype. The memory that it uses does not grow with the
/// shapes.
///
/// One whose elements would be -0 stays as it is, since a constant cannot be -0.
void kn_fold_constants(KnIr *ir);

// Exercise: cse

/// Where two instructions are alike in all but their schedule, makes every user of the second, and
/// any output, use the first. Users that thereby become alike are merged too. Scalars are alike if
/// their bits are. It may leave the unused copies in the list.
void kn_merge_common(KnIr *ir);

// Exercise: dce

/// Removes each instruction that no output depends on, inputs included, and renumbers the rest.
void kn_remove_dead(KnIr *ir);

// Exercise: fuse

/// Sets each `stage` and `stored`, and nothing else, in a program with no dead instructions.
/// Elementwise instructions of one stage and one shape are one loop (kn_ir_same_loop).
///
///   - Stages are from 0 to ir->count. An instruction is in a later stage than each of its args,
///     except that two elementwise ones of the same shape may share a stage.
///   - They do share it if the arg has no other user, and is not an output.
///   - Elementwise instructions of one shape that read only inputs and each other are one loop, if
///     nothing else reads them but reductions whose results are outputs.
///   - Inputs and outputs are stored. A constant is otherwise stored only if an instruction that is
///     not elementwise reads it, and any other value only if one outside its loop does.
void kn_fuse(KnIr *ir);
