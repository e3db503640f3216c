/// Data-parallel training for a milestone whose milestone.json has "ranks". With RANKS=, every rank
/// runs the program as far as its trainer, and only rank 0 goes on from there.
#pragma once

#include "training.h"

/// kn_fit, or with RANKS= kn_fit_parallel, after which all the ranks but 0 exit. So a program can
/// call it only once.
bool fit_on_all_ranks(KnTrainer *trainer, KnError *error);
