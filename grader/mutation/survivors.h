/// solutions/MODULE/survivors.tsv: each mutant that passes every test, and why. A row is its id,
/// its class, its description and the reason, with tabs between them.
#pragma once

#include "mutants.h"

typedef enum {
    EQUIVALENT,   ///< no caller could tell it from the solution
    OUTSIDE,      ///< it differs only in what the header leaves open, such as speed
    GAP,          ///< it breaks the contract, and no test notices
    UNCLASSIFIED, ///< which counts as a gap
    N_CLASSES,
} Class;

/// Each id -> [class, reason]. Empty if there is no file. Dies on a row that is not well formed.
json_t *read_survivors(const Module *module);

/// UNCLASSIFIED for a mutant that has no row.
Class class_of(const json_t *survivors, const Mutant *mutant);

/// Keeps a mutant's row, or adds it as unclassified, if it has survived. Otherwise removes it.
void note_result(json_t *survivors, const Mutant *mutant, bool survived);

/// Writes the rows that belong to one of `all`.
void write_survivors(const Module *module, const json_t *survivors, Mutants all);
