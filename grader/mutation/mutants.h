/// Mutants: a solution with one small mechanical change. docs/audit.md lists the changes.
#pragma once

#include "../course.h"
#include "tokens.h"

typedef struct {
    const char *source; ///< "tensor.c"
    FunctionTokens function;
    const char *start, *end; ///< the text that goes
    const char *replacement;
    const char *description; ///< "views.c kn_alias: for (int d = 0; d «< → <=» ndim; d++)"
    const char *id;          ///< eight hex digits, which outlive edits to other lines
} Mutant;

typedef struct {
    int count;
    Mutant *at; ///< in the order of the files and of their text
} Mutants;

/// All that a module's solution has, but for the files that need a real GPU.
Mutants find_mutants(const Module *module);

void add_mutant(Mutants *list, Mutant mutant);
