/// The variables of a make command. The Makefile passes each NAME=value as KN_NAME in the
/// environment, so that no value goes through a shell.
#pragma once

#include "runtime.h"

/// The value of `name`, or `fallback` if it is missing or empty.
const char *option(const char *name, const char *fallback);

/// Whether `name` is `yes` rather than `no`, which is the default. Dies on any other value.
bool option_is(const char *name, const char *yes, const char *no);

/// SEED, a whole number; 0 if it is missing.
uint64_t seed_option(void);

/// SRC, a folder laid out like modules/, which is the default. Dies if it does not exist.
const char *source_option(void);
