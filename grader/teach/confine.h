/// The steps of the warden that only Linux has. Elsewhere they fail.
#pragma once

#include "warden.h"

/// Makes this process the parent of every orphan below it, and closes it to debuggers.
bool take_charge(void);

/// Puts this process, and all that it starts, under the rules for good.
bool confine(const Rules *rules);
