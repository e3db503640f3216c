/// From a scheduled program to machine code, by way of C.
#pragma once

#include "jit.h"
#include "passes.h"

// Exercise: generate

/// Appends to `code`, which holds kn_ir_prelude's text already, a KnLoop for each loop of the
/// program. The one that starts at value 7 is
///
///     void loop_7(void *const *data)
///
///   - It loads the args that are made outside it, under their strides and broadcast to its shape.
///     It writes the values in it that are stored, and nothing else. A bool is one byte in memory.
///   - Constants and scalars are in the code, exactly: data[v] is not read for a constant.
///   - The code includes no header, and the same program always gives the same text.
///
/// For speed, which is not graded: merge dimensions where every operand allows it, put
/// `#pragma omp simd` on the innermost loop, share the outermost between threads from
/// KN_PARALLEL_ELEMENTS on, and split a long body as the chapter shows.
void kn_generate_c(KnString *code, const KnIr *ir);

enum { KN_PARALLEL_ELEMENTS = 1 << 16 };

// Exercise: run

/// A program that is ready to run: a counted object.
typedef struct {
    KnObject object;
    KnIr *ir;            ///< retained
    KnLoop **loops;      ///< owned: for each value, the loop that starts there, or NULL
    bool differentiable; ///< for kn_call; it starts false
} KnProgram;

/// Generates, builds and loads all the loops of a scheduled program, with one kn_jit_load, or with
/// none if it has no loop. Fails with the KnError's message if that fails.
KnProgram *kn_build(KnIr *ir);

/// Sets `outputs` as kn_interpret does, but stage by stage and with one kn_ir_launch for each loop.
/// Only stored values get a tensor.
void kn_run_program(const KnProgram *program, KnTensors inputs, KnTensor **outputs);
