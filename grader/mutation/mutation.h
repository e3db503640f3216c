/// The mechanical half of `make audit`. docs/audit.md has the method.
#pragma once

#include "survivors.h"

/// What became of the mutants that can run.
typedef struct {
    int killed;
    int survived[N_CLASSES];
    Strings unclassified; ///< the description of each such survivor
    Strings stale;        ///< after a sample: ids in survivors.tsv that no mutant has, or no class
} Tally;

/// MUTANTS= is the size of a seeded sample, or asks for a census: "all" runs every mutant, "listed"
/// those in survivors.tsv, "gaps" those of them that count as gaps, and the names of source files
/// those in them. A census counts the others as survivors.tsv has them, and brings that file up to
/// date.
bool is_census(void);

Tally run_mutants(const Module *module);

/// "812 mutants: 700 killed (86.2%), ...".
const char *tally_text(Tally tally);

/// Of the mutants that break the contract, the share that is killed.
double contract_rate(Tally tally);
