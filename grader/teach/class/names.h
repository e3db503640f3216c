/// People's names, which two systems seldom spell alike.
///
///     names_agree("García, José", "jose_garcia", LOOSELY)   // true
///     names_agree("García, José", "jose_garcia", STRICTLY)  // false: the accents differ
#pragma once

#include "../items.h"

typedef enum { STRICTLY, LOOSELY } Strictness;

/// `shown`, with each accent joined to its letter, whichever of Unicode's forms it came in.
const char *tidy_name(const char *name);

/// In lower case, with full-width and other special forms as the ordinary characters.
const char *plain_form(const char *text);

/// The runs of letters and digits, in lower case. LOOSELY, they lose their accents too.
Strings words_of(const char *name, Strictness strictness);

/// Whether `other` is the words of `name` in their order, starting from any of them, with anything
/// or nothing between them. So the family name may come first or last.
bool names_agree(const char *name, const char *other, Strictness strictness);
