/// The commands of the learner's loop (docs/loop.md), and what they share.
#pragma once

#include "../grade.h"

bool compare_command(void);
bool hint_command(void);

/// Compares and prints, as `make compare` does. Returns whether all that is written agrees.
bool compare_module(Request request, bool with_costs);
