/// Makes a case in which two programs disagree as small as it can, by dictating the whole numbers
/// that the case draws: its sizes, layouts and settings.
#pragma once

#include "../comparison.h"

typedef struct {
    Cases cases; ///< the one case
    Outcome
        outcome; ///< which fails in the same way as the first did, and which the reference passes
    int first_draws, draws; ///< how many numbers the case drew, tensors' elements too
} Shrunk;

/// It stops when no step helps, or after a fixed number of runs, so a seed gives one result.
Shrunk shrink(const Grade *grade, const Grade *reference, int exercise, uint64_t seed,
              Comparison found);
