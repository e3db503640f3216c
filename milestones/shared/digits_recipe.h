/// The digits milestone's run, which the speedrun repeats on the fast kernels.
#pragma once

#include "classifier.h"

/// The least accuracy, in per cent, that both ask for.
enum { DIGITS_ACCURACY = 95 };

/// Trains a 64-64-10 network on the 8×8 digits, with its files in the folder of that milestone.
Result train_on_digits(const char *milestone);
