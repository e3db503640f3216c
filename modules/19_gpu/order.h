/// Which tasks must wait for which. A graph runs all the others side by side.
#pragma once

#include "cuda/kernel.h"

KN_C_BEGIN

/// A kernel or a copy, in a list that is in the order of their launches.
typedef struct {
    KnTouches touches;
    int n_waits;
    int *waits; ///< the places in the list of the earlier tasks that it waits for
} KnTask;

// Exercise: hazards

/// Whether the order of two tasks matters: one writes a byte that the other reads or writes. It
/// always does if either has no touches.
bool kn_conflict(KnTouches a, KnTouches b);

/// Sets `waits`, which has room for `last` numbers, and `n_waits` of tasks[last]. Those before it
/// have theirs already.
///
/// Following waits from task to task must reach every earlier task that it conflicts with. It
/// waits only for such tasks, and for none that it reaches through another. Any order will do.
void kn_find_waits(KnTask *tasks, int last);

KN_C_END
