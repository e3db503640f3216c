/// The commands of the learner's loop (docs/loop.md), and what they share.
#pragma once

#include "../grade.h"

bool blame_command(void);
bool compare_command(void);
bool debug_command(void);
bool diff_command(void);
bool editor_command(void);
bool hint_command(void);
bool reset_command(void);
bool update_command(void);
bool watch_command(void);

/// Compares and prints as `make compare` does, under `rounds` seeds unless ROUNDS is given. Returns
/// whether something is written, and all that is written agrees.
bool compare_module(Request request, int rounds, bool with_costs);

/// Brings compile_commands.json up to date for the files in `folder`. False if it cannot.
bool write_compile_commands(const char *folder, KnError *error);

/// Dies unless the module's reference is here, as it may not be in a handout.
void require_reference(const Module *module);
