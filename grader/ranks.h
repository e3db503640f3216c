/// RANKS=: a program that runs as several processes under MPI.
#pragma once

#include "build.h"

/// RANKS, or 0 if it was not given.
int ranks_option(void);

/// With RANKS=, adds MPI to the recipe. Dies if this machine has none, or the recipe leaves out the
/// stretch exercises.
void add_ranks(Recipe *recipe);

/// Runs the program on our own input and output, as RANKS processes if that was given. Returns its
/// status as kn_run does.
int run_on_ranks(const char *program);
