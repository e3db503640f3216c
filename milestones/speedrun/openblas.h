/// OpenBLAS as a yardstick. It is loaded while the program runs, so nothing needs it to be there.
#pragma once

#include "matrix.h"

/// Looks for the file that OPENBLAS names, and fails if that is not OpenBLAS. Without the option it
/// tries the usual names, and returns whether one was found.
bool load_openblas(void);

void set_openblas_threads(int count);

/// A KnMultiply, for a row-major c, and an a and b that are row-major or column-major.
void openblas_multiply(const KnProduct *p);
