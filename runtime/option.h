/// The variables of the make command that started this program. The Makefile passes each
/// NAME=value as KN_NAME in the environment, so that no value goes through a shell.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/// The value of `name`, or `fallback` if it is missing or empty.
const char *kn_option(const char *name, const char *fallback);

/// Likewise, as a number. Fails unless it is a whole one from `least` to `most`.
int64_t kn_option_number(const char *name, int64_t fallback, int64_t least, int64_t most);

/// SEED, or 0.
uint64_t kn_option_seed(void);

/// Whether this program was built with the stretch exercises. The grader sets it for a milestone.
bool kn_option_stretch(void);
