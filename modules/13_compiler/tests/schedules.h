/// Checks of passes, schedules and generated code, which the core and the stretch tests share.
#pragma once

#include "programs.h"

/// Runs the pass, checks that the outputs are what they were, and emits them.
void expect_same_after(void (*pass)(KnIr *), const Program *p);

bool is_output(const KnIr *ir, int v);
bool reads(const KnInstruction *user, int v);

/// Checks kn_fuse's rules, or kn_fuse_rows's if `frames` is not NULL.
void expect_schedule(const KnIr *ir, const KnShape *frames);

/// Builds and loads the prelude and what `generate` appends to it.
void *build_code(const KnIr *ir, void (*generate)(KnString *, const KnIr *));
KnLoop *loop_at(void *library, int first);

/// Runs each loop that `starts` finds, alone, and checks what it stores. It emits the outputs.
void expect_library(const Program *p, void *library, bool (*starts)(const KnIr *, int));

Outputs outputs_of(void (*run)(const KnProgram *, KnTensors, KnTensor **), const KnProgram *program,
                   const Program *p);

/// kn_call as a KnFunction, whose context is the KnCompiled.
KnTensor *call(KnTensors in, void *compiled);

/// What was printed to a file that was opened with "w+".
const char *close_log(FILE *log);
