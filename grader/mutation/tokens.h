/// Just enough of C's syntax to find the functions in a file that clang-format has laid out.
#pragma once

#include "../text.h"

/// Tokens lie in an array, with one whose text is "" at each end.
typedef struct {
    const char *text; ///< a copy
    const char *at;   ///< in the source
} Token;

/// All but the comments, the preprocessor's lines and what only nvcc sees. Returns the first.
const Token *tokenize(const char *code);

bool is_token(const Token *token, const char *text);

/// `words` has a space before and after each one.
bool is_one_of(const Token *token, const char *words);

bool is_identifier(const Token *token);

/// The place in the source just after it.
const char *end_of(const Token *token);

/// The other bracket of a pair, for any of ( ) [ ] { }.
__attribute__((returns_nonnull)) const Token *partner_of(const Token *bracket);

typedef struct {
    const Token *first, *name, *open, *close; ///< the last two are the body's braces
} FunctionTokens;

/// The first function at or after `from`, which is outside any braces. `first` is NULL if there is
/// none.
FunctionTokens next_function(const Token *from);

/// The names of its parameters, with commas between them.
const char *parameter_names(FunctionTokens function);
