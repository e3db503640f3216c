/// The digits milestone's run, which the speedrun repeats on the fast kernels.
#pragma once

#include "classifier.h"

/// The least accuracy, in per cent, that both ask for.
enum { DIGITS_ACCURACY = 95 };

/// The 8×8 digits, with pixels from 0 to 16. The seed chooses the fifth that is held out.
Task digits_task(uint64_t seed);

/// A 64-64-10 network.
KnModule *digits_model_new(void);

/// Trains that network on those digits, with its files in the folder of that milestone.
Result train_on_digits(const char *milestone);
