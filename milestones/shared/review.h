/// Marks a model's answers to a Task's test set, with no module's code.
#pragma once

#include "examples.h"

/// Draws the confusion matrix and the most confident wrong guesses, and returns the accuracy in per
/// cent. `logits` is (examples, classes). A row with a NaN, or a tie for first place, is wrong.
double review_guesses(const char *milestone, Task task, const float *logits);
