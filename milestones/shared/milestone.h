/// What every milestone uses. A milestone is a program whose exit status is its gate, and it works
/// the gate out itself, from the raw outputs of the framework under test.
#pragma once

#include "formats/file.h"
#include "option.h"
#include "runtime.h"

/// The path of one of a milestone's files, in its folder under OUT (by default, out/).
const char *output_path(const char *milestone, const char *file);

/// KN_CUDA with DEVICE=cuda or DEVICE=emulator, for which the grader links module 19. Otherwise
/// KN_CPU.
KnDevice device_option(void);

/// Prints the error's line and exits.
KN_NORETURN void exit_with(const KnError *error);

/// Runs one of the project's fetch scripts and returns the folder that it prints. `command` is a
/// fixed text, which a shell reads. Exits if it fails, which the script has explained.
const char *fetch(const char *command);

/// Prints whether the gate is met, and what it asks. Returns main's exit status.
KN_PRINTF(2) int report_gate(bool met, const char *format, ...);

/// Where a run keeps its checkpoint until it ends. The name comes from the framework, the seed, the
/// run's other `settings` and its `count` blocks of data, so only the same run ever finds it.
const char *unfinished_path(const char *milestone, const char *settings, const KnBytes *data,
                            int count);

/// Renames the checkpoint of a run that has ended to model.safetensors, and returns that path.
const char *keep_model(const char *milestone, const char *checkpoint);
