/// The whole pipeline behind one call, with a cache in front of it. Like torch.compile.
#pragma once

#include <stdio.h>

#include "codegen.h"

/// A counted object, for one thread at a time.
typedef struct {
    KnObject object;
    KnFunction *f;
    void *context;
    KnDict *programs; ///< retained: each KnProgram made so far, under a key of your choosing
    FILE *log;        ///< NULL, until the caller sets it: where kn_optimize is to print

    // The pipeline's steps, which the caller may replace before the first call.
    void (*optimize)(KnIr *ir, FILE *log); ///< kn_optimize at first
    KnProgram *(*build)(KnIr *ir);         ///< kn_build
    void (*run)(const KnProgram *program, KnTensors inputs, KnTensor **outputs); ///< kn_run_program
} KnCompiled;

// Exercise: compile

/// Folds, merges, removes dead code and fuses. Unless `log` is NULL, it prints there kn_ir_text of
/// the program as it came and after each pass, and then what kn_generate_c appends, under any
/// titles.
void kn_optimize(KnIr *ir, FILE *log);

/// Nothing is traced until the first call. `context` is borrowed for as long as the result lives.
///
/// f runs only when it is traced, so any plain C value that it reads, in `context` or elsewhere,
/// becomes part of the program and must not change. Pass what changes as a tensor among the inputs.
KnCompiled *kn_compile(KnFunction *f, void *context);

/// f(inputs, context), up to rounding. The result is a new KnTensor even where f returns an input,
/// whose storage it may then share. Nothing else that the call makes is left alive, but the program
/// in `programs`.
///
/// It traces, optimises and builds unless an earlier call had the same number of inputs, each with
/// the same dtype, shape, strides, device and kn_needs_grad, and recording on or off alike. Offsets
/// and elements make no difference. It optimises, builds and runs through the steps in `compiled`.
///
/// Fails as kn_trace and kn_build do, if there are no inputs, if one is NULL, or if they are not
/// all on one device.
KnTensor *kn_call(KnCompiled *compiled, KnTensors inputs);

// Exercise: gradients

/// kn_call's rule. If f's result would require a gradient, kn_call records one node, which keeps
/// `compiled` alive and saves the inputs and nothing else.
///
/// The rule runs the program of kn_trace_backward, which goes through the same steps and cache as
/// the forward one, the gradient's strides being part of its key. An input that f gives no gradient
/// gets none. Only the gradients that are awaited are traced, and recording is off again
/// afterwards.
void kn_call_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);
