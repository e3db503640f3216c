/// The options that several commands read. runtime/option.h says how they arrive.
#pragma once

#include "option.h"
#include "runtime.h"

/// Whether `name` is `yes` rather than `no`, which is the default. Dies on any other value.
bool option_is(const char *name, const char *yes, const char *no);

/// Expands a leading ~/ in each option that is a path, as not every shell does after NAME=. Call it
/// before any is read. The programs that the grader starts get the same values.
void expand_homes(void);

/// SRC, a folder laid out like modules/, which is the default. Dies if it does not exist.
const char *source_option(void);
