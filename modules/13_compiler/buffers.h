/// Stretch: buffer planning. The values that a program stores on the way to its outputs share one
/// block of memory, the *arena*, and those that are never needed together get the same bytes.
///
///     kn_optimize(ir, NULL);
///     kn_plan_buffers(ir);
///     kn_run_planned(kn_build(ir), inputs, outputs);
///
/// All three functions take a program that has its schedule.
#pragma once

#include <limits.h>

#include "codegen.h"

// Exercise: lifetimes

/// The stages in which a value must be intact, both included.
typedef struct {
    int first, last;
} KnLifetime;

enum { KN_FOREVER = INT_MAX };

/// An array from kn_scope_alloc with the lifetime of each value, stored or not.
///
/// `first` is the value's stage. `last` is the latest of that, its users' stages, and the `last` of
/// any view of it. For an output it is KN_FOREVER.
KnLifetime *kn_lifetimes(const KnIr *ir);

// Exercise: plan

enum { KN_ARENA_ALIGNMENT = 64 };

/// Sets each `in_arena` and `place`, and ir->arena_bytes, whatever they held, and nothing else.
///
///   - A value is in the arena if it is stored, is neither an input nor a view, and does not last
///     for ever. Any other has the place 0.
///   - Its *block* is the bytes of its elements, rounded up to a multiple of KN_ARENA_ALIGNMENT.
///   - The largest block is placed first, and among equals that of the earliest value. Each gets
///     the lowest place at which it shares no byte with a block, placed before it, whose lifetime
///     has a stage in common with its own.
///   - The arena ends where the last byte of any block does. With no blocks it has 0 bytes.
void kn_plan_buffers(KnIr *ir);

// Exercise: run_planned

/// As kn_run_program, with these differences.
///
///   - Each call makes one storage of arena_bytes on the inputs' device. A value that is in the
///     arena is a row-major tensor at its place there, and no other memory is made for it.
///   - A value that has a frame is left to its loop, as an elementwise one is, even if it is a
///     reduction. kn_fuse_rows (row_loops.h) makes such values.
///
/// A program that has not been planned runs too, since none of its values is in the arena.
void kn_run_planned(const KnProgram *program, KnTensors inputs, KnTensor **outputs);
