/// Cuts a C file into its top-level definitions. It reads comments, literals and brackets, which is
/// enough for any layout, but not the preprocessor: both sides of an #if count.
#pragma once

#include "../text.h"

typedef struct {
    const char *name;  ///< of the function, type, variable or macro; "" if it has none
    const char *text;  ///< with the comments above it
    size_t start, end; ///< in the file, without those comments
    bool is_function;  ///< with a body
} Definition;

typedef struct {
    Definition *at;
    int count;
} Definitions;

Definitions find_definitions(const char *code);

/// NULL if the file has no body for it.
const Definition *find_body(Definitions definitions, const char *function);

/// Whether the code has this identifier, outside its comments and literals.
bool uses_name(const char *code, const char *name);
